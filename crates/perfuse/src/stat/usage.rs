//! The kernel's own accounts of a process, which need no perf events.

use crate::system::{self, TaskStat};
use std::time::Duration;

/// What a program and the children that it waited for used, by the kernel's own accounts (`wait4`).
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "the caller waits for the program, and fills this in")]
pub struct Usage {
    /// CPU time in user mode.
    pub user: Duration,
    /// CPU time in the kernel.
    pub system: Duration,
    /// Minor and major page faults.
    pub faults: u64,
    /// The page faults that had to wait for a disk.
    pub major_faults: u64,
    /// Voluntary and involuntary context switches.
    pub switches: u64,
}

/// The same as numbers that only grow. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    /// Procfs has this more finely than its two parts.
    pub(super) clock: u64,
    pub(super) user: u64,
    pub(super) system: u64,
    pub(super) minor_faults: u64,
    pub(super) major_faults: u64,
    pub(super) switches: u64,
}

impl From<Usage> for Totals {
    fn from(usage: Usage) -> Self {
        Self {
            clock: (usage.user + usage.system).as_nanos() as u64,
            user: usage.user.as_nanos() as u64,
            system: usage.system.as_nanos() as u64,
            minor_faults: usage.faults.saturating_sub(usage.major_faults),
            major_faults: usage.major_faults,
            switches: usage.switches,
        }
    }
}

impl Totals {
    /// Those of a thread, without its switches.
    pub(super) fn of_thread(tid: u32) -> Option<Self> {
        let clock = system::run_time(tid);
        Some(Self { clock, ..Self::own(&TaskStat::read(tid)?) })
    }

    /// Those of a process and the children that it has waited for, without their switches.
    pub(super) fn of_process(pid: u32) -> Option<Self> {
        let stat = TaskStat::of_process(pid)?;
        let own = Self { clock: system::process_cpu_time(pid).unwrap_or(stat.cpu_time), ..Self::own(&stat) };
        Some(own.plus(Self {
            clock: stat.children_cpu_time,
            user: stat.children_user_time,
            system: stat.children_cpu_time - stat.children_user_time,
            minor_faults: stat.children_minor_faults,
            major_faults: stat.children_major_faults,
            switches: 0,
        }))
    }

    fn own(stat: &TaskStat) -> Self {
        Self {
            clock: stat.cpu_time,
            user: stat.user_time,
            system: stat.cpu_time - stat.user_time,
            minor_faults: stat.minor_faults,
            major_faults: stat.major_faults,
            switches: 0,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// What each number has grown by, if at all.
    pub(super) fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            clock: operation(self.clock, other.clock),
            user: operation(self.user, other.user),
            system: operation(self.system, other.system),
            minor_faults: operation(self.minor_faults, other.minor_faults),
            major_faults: operation(self.major_faults, other.major_faults),
            switches: operation(self.switches, other.switches),
        }
    }
}
