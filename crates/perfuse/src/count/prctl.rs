//! The switch for all of a thread's events.

use crate::{Error, Result, open::Descriptor, system::fork_generation};
use std::cell::RefCell;
use std::sync::{Arc, Weak};

/// A group of more than one event.
struct Opened {
    descriptors: Weak<[Descriptor]>,
    /// The child of a `fork` has a copy of the list, with its parent's groups.
    generation: u32,
}

impl Opened {
    fn upgrade(&self) -> Option<Arc<[Descriptor]>> {
        self.descriptors.upgrade().filter(|_| self.generation == fork_generation())
    }
}

thread_local! {
    /// Those that this thread has opened.
    static GROUPS: RefCell<Vec<Opened>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn remember(group: &Arc<[Descriptor]>) {
    if group.len() > 1 {
        _ = GROUPS.try_with(|groups| {
            let mut groups = groups.borrow_mut();
            if groups.len() == groups.capacity() {
                groups.retain(|group| group.descriptors.strong_count() > 0);
            }
            groups.push(Opened { descriptors: Arc::downgrade(group), generation: fork_generation() });
        });
    }
}

/// Starts every event that the calling thread opened. See [`disable_opened_here`].
pub fn enable_opened_here() -> Result<()> {
    switched(perfuse_sys::enable_task_events())?;
    // The kernel starts a leader before its members, and leaves those of another PMU idle until the group is next
    // scheduled, with nothing to show for it. So each group is scheduled anew.
    let restart = |group: Arc<[Descriptor]>| group[0].disable(false).and_then(|()| group[0].enable(false));
    GROUPS.try_with(|groups| groups.borrow().iter().filter_map(Opened::upgrade).try_for_each(restart)).unwrap_or(Ok(()))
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
