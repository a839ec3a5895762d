//! The processes that a producer is confined to.

use perfuse::Target;
use perfuse::system::{self, Capability, TaskStat};
use perfuse_records::doubt::{Doubt, Kind};

/// A process, told from a later one with the same id by when it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    pid: u32,
    started: u64,
}

impl Process {
    /// The process with this id, or with a thread that has it.
    pub(crate) fn find(id: u32) -> Option<Self> {
        let pid = system::process_of(id)?;
        Some(Self { pid, started: TaskStat::read(pid)?.started })
    }

    fn exists(&self) -> bool {
        TaskStat::read(self.pid).is_some_and(|stat| stat.started == self.started)
    }
}

/// Those of `roots` that still run, and all their descendants. Events are inherited only by children yet to come.
pub(crate) fn families(roots: &[Process], doubts: &mut Vec<Doubt>) -> Vec<Target> {
    let mut pids: Vec<_> = roots.iter().filter(|root| root.exists()).map(|root| root.pid).collect();
    pids.sort_unstable();
    pids.dedup();
    for child in system::descendants(&pids) {
        if system::may_trace(child) || system::has_capability(Capability::Perfmon) {
            pids.push(child);
        } else if is_running(child) {
            doubts.push(Doubt::new(Kind::CHILD_FORBIDDEN).detail(child));
        }
    }
    pids.into_iter().filter(|&pid| is_running(pid)).map(Target::Process).collect()
}

fn is_running(pid: u32) -> bool {
    system::threads(pid).is_ok_and(|threads| threads.into_iter().any(system::is_alive))
}
