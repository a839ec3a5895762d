//! The scheduling of the recorder's threads.

// Neither rustix nor libc wraps `sched_setattr`.
#![allow(unsafe_code)]

const NORMAL: u32 = libc::SCHED_OTHER as u32;
const FIFO: u32 = libc::SCHED_FIFO as u32;
const ROUND_ROBIN: u32 = libc::SCHED_RR as u32;

/// The kernel's first version of `sched_attr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SchedAttr {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    /// The time slice in nanoseconds, which anyone may shorten since Linux 6.12.
    runtime: u64,
    deadline: u64,
    period: u64,
}

impl SchedAttr {
    /// Those of the calling thread.
    fn current() -> Option<Self> {
        let mut attr = Self::default();
        // SAFETY: the structure has the size that is passed, and outlives the call.
        let result =
            unsafe { libc::syscall(libc::SYS_sched_getattr, 0usize, &raw mut attr, size_of::<Self>(), 0usize) };
        (result == 0).then_some(attr)
    }

    /// Returns whether the kernel has agreed.
    fn apply(mut self) -> bool {
        // SAFETY: the structure states its size, and outlives the call.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0usize, &raw mut self, 0usize) == 0 }
    }
}

/// Asks for the calling thread to run soon after it wakes, even when the measured program has every CPU busy: by a
/// short time slice, and by a high priority, which takes privilege.
pub(super) fn raise() {
    let Some(attr) = SchedAttr::current().filter(|attr| attr.policy == NORMAL) else { return };
    let short = SchedAttr { runtime: 1_000_000, ..attr };
    if !(SchedAttr { nice: attr.nice.min(-15), ..short }).apply() {
        short.apply();
    }
}

/// Whether a thread that wakes takes the CPU from an ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Preemption {
    Certain,
    Likely,
}

/// Asks for the calling thread to run the moment it wakes: by the lowest real-time priority, which takes privilege and
/// delays no real-time thread, or else by the shortest time slice.
pub(super) fn preempt() -> Preemption {
    let Some(attr) = SchedAttr::current() else { return Preemption::Likely };
    if (SchedAttr { policy: FIFO, priority: 1, ..attr }).apply() {
        return Preemption::Certain;
    }
    if ![FIFO, ROUND_ROBIN].contains(&attr.policy) {
        SchedAttr { policy: NORMAL, runtime: 100_000, ..attr }.apply();
    }
    Preemption::Likely
}
