//! Finds running processes by name and by descent. perfuse itself is never among them.

use perfuse::system::{self, Capability};

/// How many bytes of a program's name the kernel keeps.
const KEPT_NAME_LENGTH: usize = 15;
/// Enough of a command line for the paths of an interpreter and of its script.
const COMMAND_BYTES: u64 = 8192;

/// The processes that `ps` lists under this name, or that were started by it.
pub(super) fn named(name: &str) -> Vec<u32> {
    let has_name = |&pid: &u32| {
        let Some(kept) = system::thread_name_bytes(pid) else { return false };
        if kept == name.as_bytes() {
            return true;
        }
        // A script's name is the second word, and the kernel's copy tells it from an argument.
        let is_cut = name.as_bytes().get(..KEPT_NAME_LENGTH) == Some(&kept[..]);
        let words = system::command_line(pid, COMMAND_BYTES).unwrap_or_default();
        words.iter().take(if is_cut { 2 } else { 1 }).any(|word| word.rsplit('/').next() == Some(name))
    };
    system::processes().into_iter().filter(has_name).filter(is_other_and_running).collect()
}

pub(super) fn descendants(roots: &[u32]) -> Vec<u32> {
    system::descendants(roots).into_iter().filter(is_other_and_running).collect()
}

fn is_other_and_running(&pid: &u32) -> bool {
    pid != std::process::id() && !has_ended(pid)
}

/// A process outlives its main thread if it has others.
pub(super) fn has_ended(pid: u32) -> bool {
    !system::is_alive(pid) && !system::threads(pid).is_ok_and(|all| all.into_iter().any(system::is_alive))
}

pub(super) fn may_measure(pid: u32) -> bool {
    system::may_trace(pid) || [Capability::Perfmon, Capability::SysAdmin].into_iter().any(system::has_capability)
}
