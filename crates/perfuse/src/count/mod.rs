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
mod family;
mod group;
mod local;
mod page;
mod plan;
mod prctl;
mod reader;
mod reading;
mod silence;
mod site;
mod switches;
mod tap;
mod value;
pub(crate) mod watch;

pub use builder::Builder;
pub use counter::Counter;
pub use counts::{Counts, Member};
pub use group::Group;
pub use local::LocalGroup;
#[doc(hidden)]
pub use plan::is_clock;
pub use prctl::{disable_opened_here, enable_opened_here};
pub use value::{Count, Doubt, Status};
#[cfg(feature = "measure")]
pub(crate) use {reader::forked, reading::ENABLED as TIME_ENABLED_WORD};
