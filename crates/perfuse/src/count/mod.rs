//! Counting events.
//!
//! A [`Counter`] counts one event and a [`Group`] several over the same stretches of time, for any
//! [`Target`](crate::Target), however many descriptors that takes. A [`LocalGroup`] stays on its thread and reads the
//! hardware without a system call where the kernel allows. All of them give a [`Count`], which knows how far it can be
//! trusted.

mod attach;
mod builder;
mod counter;
mod counts;
mod group;
mod local;
mod page;
mod plan;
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
pub use value::{Count, Doubt, Status};

use crate::{Error, Result};

/// Starts every event that the calling thread opened, with one `prctl`. See [`disable_opened_here`].
pub fn enable_opened_here() -> Result<()> {
    switched(perfuse_sys::enable_task_events())
}

/// Stops every event that the calling thread opened, with one `prctl`.
///
/// It goes by who opened an event, not by whom it measures. So it stops this thread's events on other processes, and
/// does nothing to events on this thread that another thread or a tool such as `perf stat` opened. To steer a tool,
/// mark regions with [`measure`](mod@crate::measure).
#[doc(alias = "PR_TASK_PERF_EVENTS_DISABLE")]
pub fn disable_opened_here() -> Result<()> {
    switched(perfuse_sys::disable_task_events())
}

fn switched(result: i32) -> Result<()> {
    if result < 0 {
        Err(Error::os("cannot switch this thread's events", std::io::Error::last_os_error()))
    } else {
        Ok(())
    }
}
