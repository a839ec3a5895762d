//! Tasks that a user would expect to be sampled, and that are not.

use perfuse::Target;
use perfuse::system::{self, TaskStat};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Printable, Record};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// How many tasks a doubt names.
const NAMED: usize = 5;
/// Less CPU time than this is within the steps in which procfs counts it.
const NOTICEABLE: u64 = 20_000_000;

/// The children that the target processes had before their events were opened, and that therefore have none.
#[derive(Debug)]
pub(super) struct EarlierChildren {
    targets: Vec<u32>,
    children: Vec<Child>,
    /// The CPU time of them all and of their descendants: at the start, and the most that has been added since.
    before: u64,
    used: u64,
    started: Instant,
    /// They are looked at ever more rarely, for the sake of those that end before the recording does.
    next_look: Duration,
}

#[derive(Debug)]
struct Child {
    pid: u32,
    name: String,
    before: u64,
    used: u64,
}

impl EarlierChildren {
    pub(super) fn find(targets: &[Target]) -> Option<Self> {
        let pid = |target: &Target| if let Target::Process(pid) = *target { Some(pid) } else { None };
        let targets: Vec<u32> = targets.iter().filter_map(pid).collect();
        if targets.is_empty() {
            return None;
        }
        let describe = |pid| Some(Child { pid, name: system::thread_name(pid)?, before: cpu_time_of(pid)?, used: 0 });
        let others = system::descendants(&targets).into_iter().filter(|&pid| pid != std::process::id());
        let children: Vec<_> = others.filter_map(describe).collect();
        let before = children.iter().map(|child| child.before).sum();
        let next_look = Duration::from_millis(100);
        (!children.is_empty()).then(|| Self { targets, children, before, used: 0, started: Instant::now(), next_look })
    }

    pub(super) fn look_if_due(&mut self) {
        if self.started.elapsed() >= self.next_look {
            self.next_look = self.started.elapsed() * 2;
            self.look();
        }
    }

    fn look(&mut self) {
        let pids: Vec<_> = self.children.iter().map(|child| child.pid).collect();
        let is_other = |pid: &u32| *pid != std::process::id() && !self.targets.contains(pid);
        let later = system::descendants(&pids).into_iter().filter(is_other);
        let mut total: u64 = later.filter_map(cpu_time_of).sum();
        for child in &mut self.children {
            let now = cpu_time_of(child.pid).unwrap_or(0);
            child.used = child.used.max(now.saturating_sub(child.before));
            total += now;
        }
        self.used = self.used.max(total.saturating_sub(self.before));
    }

    /// The doubt, if they did a twentieth of the work. `sampled` is the CPU time of the targets, if that is known.
    pub(super) fn doubt(&mut self, sampled: Option<u64>) -> Option<Doubt> {
        self.look();
        if self.used < NOTICEABLE.max(sampled.unwrap_or(0) / 20) {
            return None;
        }
        self.children.sort_by_key(|child| Reverse(child.used));
        let busy = self.children.iter().take_while(|child| child.used > 0).count();
        let busiest = &self.children[..if busy > 0 { busy } else { self.children.len() }];
        let names = busiest.iter().map(|child| format!("{} ({})", Printable(&child.name), child.pid));
        let doubt = Doubt::new(Kind::CHILDREN_LEFT_OUT).detail(list(names));
        Some(match sampled {
            Some(sampled) => doubt.part(self.used, self.used + sampled),
            None => doubt.amount(self.used),
        })
    }
}

/// Finds the tasks whose events the kernel took away at an `exec`, as it does if the program gains privilege or cannot be
/// read. It reports their new name and then their exit, before anything is mapped.
#[derive(Debug, Default)]
pub(super) struct RevokedExecs {
    /// The new name of each thread that has mapped nothing since its `exec`.
    starting: FxHashMap<u32, String>,
    revoked: BTreeSet<String>,
}

impl RevokedExecs {
    pub(super) fn observe(&mut self, record: &Record) {
        match record {
            Record::Comm(comm) if comm.exec => {
                self.starting.insert(comm.tid, format!("\"{}\"", Printable(comm.name)));
            }
            Record::Mmap(mapping) => {
                self.starting.remove(&mapping.tid);
            }
            Record::Exit(task) => {
                let name = self.starting.remove(&task.tid);
                self.revoked.extend(name.filter(|_| self.revoked.len() <= NAMED));
            }
            _ => {}
        }
    }

    /// Mappings may be among the records that were lost.
    pub(super) fn records_lost(&mut self) {
        self.starting.clear();
    }

    pub(super) fn doubt(&self) -> Option<Doubt> {
        (!self.revoked.is_empty()).then(|| Doubt::new(Kind::PRIVILEGED_EXEC).detail(list(self.revoked.iter().cloned())))
    }
}

/// With that of the children that it has waited for.
fn cpu_time_of(pid: u32) -> Option<u64> {
    TaskStat::of_process(pid).map(|stat| stat.cpu_time + stat.children_cpu_time)
}

fn list(mut names: impl Iterator<Item = String>) -> String {
    let first: Vec<_> = names.by_ref().take(NAMED).collect();
    first.join(", ") + if names.next().is_some() { " and more" } else { "" }
}
