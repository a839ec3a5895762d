//! Other processes: which there are, and what they run.

use crate::system::tasks::{TaskStat, ids_in, status_field};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};

/// Every process that this one can see, in order of their ids.
pub fn processes() -> Vec<u32> {
    ids_in("/proc").unwrap_or_default()
}

/// The children of these processes, their children, and so on, each after its parent.
pub fn descendants(roots: &[u32]) -> Vec<u32> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for pid in processes() {
        if let Some(stat) = TaskStat::read(pid) {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    let mut waiting = roots.to_vec();
    let mut seen: HashSet<u32> = roots.iter().copied().collect();
    let mut found = Vec::new();
    while let Some(parent) = waiting.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            if seen.insert(child) {
                found.push(child);
                waiting.push(child);
            }
        }
    }
    found
}

/// A set of signals in a task's `status` file, such as `SigIgn`. The lowest bit is signal 1.
pub fn signal_set(tid: u32, name: &str) -> u128 {
    status_field(tid, name).and_then(|digits| u128::from_str_radix(&digits, 16).ok()).unwrap_or(0)
}

/// The arguments of a process, cut at `max_bytes`, if it has any.
pub fn command_line(pid: u32, max_bytes: u64) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    File::open(format!("/proc/{pid}/cmdline")).ok()?.take(max_bytes).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_end_matches('\0');
    (!text.is_empty()).then(|| text.split('\0').map(String::from).collect())
}

/// False if a process is another user's or privileged, so that only a capability lets this one measure it.
pub fn may_trace(pid: u32) -> bool {
    // Reading this link takes the same right.
    !fs::read_link(format!("/proc/{pid}/exe")).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_descends_from_its_parent() {
        let own = std::process::id();
        assert!(descendants(&[std::os::unix::process::parent_id()]).contains(&own));
        assert!(!descendants(&[own]).contains(&own));
    }
}
