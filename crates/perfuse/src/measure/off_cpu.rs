//! Why a thread was off its CPU during a section.
//!
//! Wall time less CPU time tells how long, and the kernel's counts of the thread's switches tell why. Those take a system
//! call, so they are read only when the two clocks have drifted apart.

use super::Times;
use crate::system::{self, ThreadSwitches};

/// Clocks that differ by fewer nanoseconds do so because they are read one after the other.
const SLACK: u64 = 5_000;

/// A thread's two clocks, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clocks {
    pub(super) wall: u64,
    pub(super) cpu: u64,
}

/// A thread's switches, and when they were read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Switches {
    counts: ThreadSwitches,
    read_at: Clocks,
}

impl Switches {
    pub(super) fn read(now: Clocks) -> Self {
        Self { counts: system::own_switches(), read_at: now }
    }

    /// Whether the thread has been on its CPU ever since. It has no branch, as a section counts its instructions.
    #[inline]
    pub(super) fn hold_at(&self, now: Clocks) -> bool {
        let drift = now.wall.wrapping_sub(self.read_at.wall).wrapping_sub(now.cpu.wrapping_sub(self.read_at.cpu));
        drift.wrapping_add(SLACK) <= 2 * SLACK
    }

    /// The times of a section, at whose start these were current. `read` gives the switches at its end.
    #[inline]
    pub(super) fn split(&self, start: Clocks, end: Clocks, read: impl FnOnce() -> Self) -> Times {
        let wall = end.wall.saturating_sub(start.wall);
        let running = end.cpu.saturating_sub(start.cpu).min(wall);
        let off_cpu = wall - running;
        match (off_cpu > SLACK).then(|| read().counts) {
            Some(now) if now.voluntary != self.counts.voluntary => {
                Times { running, blocked: off_cpu, ..Times::default() }
            }
            Some(now) if now != self.counts => Times { running, preempted: off_cpu, ..Times::default() },
            _ => Times { running: wall, ..Times::default() },
        }
    }
}
