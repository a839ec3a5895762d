//! Where wall time went.

use perfuse_records::text::duration;
use std::{fmt, ops, time::Duration};

/// The wall time of a future or a scope, in five parts that add up to it. Unlike counts, they include the cost of
/// measuring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    // All are nanoseconds.
    pub(super) running: u64,
    pub(super) blocked: u64,
    pub(super) preempted: u64,
    pub(super) waiting: u64,
    pub(super) idle: u64,
    pub(super) longest_poll: u64,
}

impl Times {
    /// From when it was wrapped or entered until it ended.
    pub fn wall(&self) -> Duration {
        Duration::from_nanos(self.wall_nanos())
    }

    /// On a CPU.
    pub fn running(&self) -> Duration {
        Duration::from_nanos(self.running)
    }

    /// Inside a poll or a scope, with the thread asleep in the kernel: for a lock, a disk or `thread::sleep`. Its worker
    /// could run no other task meanwhile.
    pub fn blocked(&self) -> Duration {
        Duration::from_nanos(self.blocked)
    }

    /// Inside a poll or a scope, while the kernel gave the CPU to others. In a poll that also slept, this time counts as
    /// [blocked](Self::blocked).
    pub fn preempted(&self) -> Duration {
        Duration::from_nanos(self.preempted)
    }

    /// New or woken, and waiting for the executor to poll it.
    pub fn waiting(&self) -> Duration {
        Duration::from_nanos(self.waiting)
    }

    /// Between polls and not yet woken: waiting for a timer, a socket or another task. An executor whose workers are all
    /// busy notices those late, and that delay is here too.
    pub fn idle(&self) -> Duration {
        Duration::from_nanos(self.idle)
    }

    /// The wall time of its longest poll. It is zero for a guard or a closure, which have none.
    pub fn longest_poll(&self) -> Duration {
        Duration::from_nanos(self.longest_poll)
    }

    /// The five parts, each with the name of its method.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, Duration)> + use<> {
        self.named().into_iter().map(|(name, nanos)| (name, Duration::from_nanos(nanos)))
    }

    pub(super) fn named(&self) -> [(&'static str, u64); 5] {
        [
            ("running", self.running),
            ("blocked", self.blocked),
            ("preempted", self.preempted),
            ("waiting", self.waiting),
            ("idle", self.idle),
        ]
    }

    #[inline]
    pub(super) fn wall_nanos(&self) -> u64 {
        [self.blocked, self.preempted, self.waiting, self.idle].into_iter().fold(self.running, u64::saturating_add)
    }

    pub(super) fn to_json(self) -> String {
        let parts = self.named().map(|(name, nanos)| format!(r#""{name}_ns":{nanos}"#)).join(",");
        format!(r#"{{"wall_ns":{},{parts},"longest_poll_ns":{}}}"#, self.wall_nanos(), self.longest_poll)
    }
}

/// The parts add up, and the longest poll is the longer one.
impl ops::AddAssign for Times {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.running = self.running.saturating_add(other.running);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.preempted = self.preempted.saturating_add(other.preempted);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.idle = self.idle.saturating_add(other.idle);
        self.longest_poll = self.longest_poll.max(other.longest_poll);
    }
}

impl ops::Add for Times {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

/// The parts that are not zero, and the longest poll.
impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.named().into_iter().filter(|&(name, nanos)| nanos > 0 || name == "running");
        let parts: Vec<_> = parts.map(|(name, nanos)| format!("{} {name}", duration(nanos))).collect();
        f.write_str(&parts.join(", "))?;
        if self.longest_poll > 0 {
            write!(f, "; the longest poll took {}", duration(self.longest_poll))
        } else {
            Ok(())
        }
    }
}
