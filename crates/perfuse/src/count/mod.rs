//! Counting events.
//!
//! A [`Counter`] counts one event and a [`Group`] several over the same stretches of time, for any
//! [`Target`](crate::Target), however many descriptors that takes. A [`LocalGroup`] stays on its thread and reads the
//! hardware without a system call where the kernel allows. All of them give a [`Count`], which knows how far it can be
//! trusted.

pub(crate) mod attach;
mod builder;
mod counter;
mod counts;
mod group;
mod local;
mod page;
mod plan;
mod prctl;
mod reading;
mod site;
mod switches;
mod tap;
mod value;

pub use builder::Builder;
pub use counter::Counter;
pub use counts::{Counts, Member};
pub use group::Group;
pub use local::LocalGroup;
pub use prctl::{disable_opened_here, enable_opened_here};
pub use value::{Count, Doubt, Status};
