//! What is read from `/proc`.

use perfuse::Target;
use perfuse::system::{Capability, has_capability};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::{self, File};
use std::io::{ErrorKind::PermissionDenied, Read};

/// Longer command lines are cut.
const MAX_COMMAND_LINE: u64 = 4096;

#[derive(Debug, PartialEq)]
struct Stat {
    parent: u32,
    started: u64,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.rsplit_once(") ")?.1.split(' ');
        Some(Self { parent: fields.nth(1)?.parse().ok()?, started: fields.nth(17)?.parse().ok()? })
    }
}

/// A process, told from a later one with the same id by when it started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    pid: u32,
    started: u64,
}

impl Process {
    /// The process with this id, or with a thread that has it.
    pub(crate) fn find(id: u32) -> Option<Self> {
        let pid = perfuse::system::process_of(id)?;
        Some(Self { pid, started: Stat::read(pid)?.started })
    }

    fn exists(&self) -> bool {
        Stat::read(self.pid).is_some_and(|stat| stat.started == self.started)
    }
}

/// Those of `roots` that still run, and all their descendants. Events are inherited only by children yet to come.
pub(crate) fn families(roots: &[Process], notes: &mut Vec<String>) -> Vec<Target> {
    let mut children = FxHashMap::<u32, Vec<u32>>::default();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if let Some(stat) = Stat::read(pid) {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    let mut waiting: Vec<_> = roots.iter().filter(|root| root.exists()).map(|root| root.pid).collect();
    let (mut seen, mut targets) = (FxHashSet::default(), Vec::new());
    while let Some(pid) = waiting.pop() {
        if !seen.insert(pid) {
            continue;
        }
        waiting.extend(children.remove(&pid).unwrap_or_default());
        if !perfuse::system::threads(pid).is_ok_and(|threads| threads.into_iter().any(perfuse::system::is_alive)) {
            continue;
        }
        // Reading this link takes the same right as measuring the process, short of a capability.
        let denied = fs::read_link(format!("/proc/{pid}/exe")).is_err_and(|error| error.kind() == PermissionDenied);
        if denied && !has_capability(Capability::Perfmon) && roots.iter().all(|root| root.pid != pid) {
            notes.push(format!("the child process {pid} is left out: it is privileged, or another user's"));
        } else {
            targets.push(Target::Process(pid));
        }
    }
    targets
}

/// The arguments of a process, if it has any and is still called `name`: otherwise they may be another program's.
pub(crate) fn command_line(pid: u32, name: &str) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    File::open(format!("/proc/{pid}/cmdline")).ok()?.take(MAX_COMMAND_LINE).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_end_matches('\0');
    (!text.is_empty() && perfuse::system::thread_name(pid)? == name)
        .then(|| text.split('\0').map(String::from).collect())
}

/// This process's anonymous memory, resident or swapped, in KiB.
pub(crate) fn private_memory() -> Option<u64> {
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| -> Option<u64> {
        status.lines().find_map(|line| line.strip_prefix(name))?.trim().strip_suffix(" kB")?.parse().ok()
    };
    Some(field("RssAnon:")? + field("VmSwap:").unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let text = "9 (a) S 666 (b) R 41 9 9 0 -1 4194304 81 0 0 0 0 0 0 0 20 0 1 0 123456 5750784 233\n";
        assert_eq!(Stat::parse(text), Some(Stat { parent: 41, started: 123_456 }));
    }
}
