//! Whether a reader's waking took the CPU from the sampled thread at once.
//!
//! If the scheduler lets the thread run on, another interrupt may still displace it some microseconds later, and its
//! switch records then look the same. The reader's own account tells the two apart: it has waited for the CPU meanwhile.

use crate::live::usage::Usage;
use crate::model::Task;
use perfuse::system;
use std::fs::File;

/// How many waits the usual one is taken from.
const REMEMBERED: usize = 32;
/// No wait of more nanoseconds is a mere switch, however usual it is.
const LONGEST_SWITCH: u64 = 20_000;
/// A switch takes at most this many times the usual wait.
const SPREAD: u64 = 4;

/// What is known of how a reader came to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waking {
    /// The sample's own interrupt gave it the CPU.
    AtOnce,
    /// It had to wait.
    Late,
    /// Only the switch records can tell.
    Unknown,
}

/// The calling thread's waits for a CPU.
#[derive(Debug)]
pub(super) struct Wakings {
    schedstat: File,
    queue_time: u64,
    waits: Waits,
}

impl Wakings {
    /// `None` if the kernel keeps no such account.
    pub(super) fn of_this_thread() -> Option<Self> {
        let schedstat = Usage::open(Task { pid: std::process::id(), tid: system::thread_id() }).ok()?;
        let queue_time = Usage::read(&schedstat)?.queue_time;
        Some(Self { schedstat, queue_time, waits: Waits::new() })
    }

    /// An ordinary thread calls this after each waking.
    pub(super) fn judge(&mut self) -> Waking {
        let Some(wait) = self.take_wait() else { return Waking::Late };
        self.waits.add(wait);
        if wait <= self.waits.longest_switch() { Waking::AtOnce } else { Waking::Late }
    }

    /// A real-time thread hardly ever waits, so it need not call this each time. A wait may then be an earlier waking's.
    pub(super) fn judge_real_time(&mut self) -> Waking {
        if self.take_wait() == Some(0) { Waking::AtOnce } else { Waking::Unknown }
    }

    /// The nanoseconds that it has waited since the last call.
    pub(super) fn take_wait(&mut self) -> Option<u64> {
        let queue_time = Usage::read(&self.schedstat)?.queue_time;
        Some(queue_time.saturating_sub(std::mem::replace(&mut self.queue_time, queue_time)))
    }
}

/// The latest waits, in nanoseconds.
#[derive(Debug)]
struct Waits {
    latest: [u64; REMEMBERED],
    next: usize,
}

impl Waits {
    fn new() -> Self {
        Self { latest: [LONGEST_SWITCH; REMEMBERED], next: 0 }
    }

    fn add(&mut self, wait: u64) {
        self.latest[self.next] = wait;
        self.next = (self.next + 1) % REMEMBERED;
    }

    /// It is zero on most kernels, which hold the scheduler's clock from a waking that preempts until the switch. Those
    /// with lazy preemption let it run.
    fn longest_switch(&self) -> u64 {
        let mut waits = self.latest;
        let (_, usual, _) = waits.select_nth_unstable(REMEMBERED / 4);
        usual.saturating_mul(SPREAD).min(LONGEST_SWITCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest_switch(pattern: &[u64]) -> u64 {
        let mut waits = Waits::new();
        pattern.iter().cycle().take(100).for_each(|&wait| waits.add(wait));
        waits.longest_switch()
    }

    #[test]
    fn a_switch_is_as_long_as_the_short_waits_of_this_kernel() {
        assert_eq!(longest_switch(&[0, 900_000]), 0);
        assert_eq!(longest_switch(&[1500, 1500, 0, 1500, 1500, 1500, 900_000, 1500]), 6000);
        assert_eq!(longest_switch(&[900_000]), LONGEST_SWITCH);
    }
}
