//! Processes and threads.

use super::{field, read_text};
use crate::{Error, ErrorKind, Result};
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

/// Nanoseconds in a tick of procfs, which has a hundred a second whatever the kernel's own rate.
const TICK: u64 = 10_000_000;

/// The kernel's `PF_EXITING`.
const EXITING: u64 = 4;
/// The kernel's `PF_FORKNOEXEC`.
const ONLY_FORKED: u64 = 0x40;

/// What the `stat` file of a thread or a process says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskStat {
    /// The letter that `ps` shows.
    pub state: u8,
    /// The parent process.
    pub parent: u32,
    /// Whether it has begun to exit.
    pub is_exiting: bool,
    /// Its time in user and kernel mode, in nanoseconds but only to a hundredth of a second.
    pub cpu_time: u64,
    /// The same for the children that the process has waited for.
    pub children_cpu_time: u64,
    /// Of `cpu_time`, that in user mode.
    pub user_time: u64,
    /// Of `children_cpu_time`, that in user mode.
    pub children_user_time: u64,
    /// Its page faults that read no disk.
    pub minor_faults: u64,
    /// The same for those children.
    pub children_minor_faults: u64,
    /// Its page faults that did.
    pub major_faults: u64,
    /// The same for those children.
    pub children_major_faults: u64,
    /// When it started, in nanoseconds since boot. It tells a task from a later one with the same id.
    pub started: u64,
    /// Whether it has made no `exec` since it was forked or cloned.
    pub is_only_forked: bool,
    /// The first address of its program's code: 0 while there is none, and 1 if the process may not be traced.
    pub code_start: u64,
    /// The stack pointer with which its program began, or 0.
    pub stack_start: u64,
    /// The signal that its parent gets when it ends: 0 for none, and [`NO_LEADER`](Self::NO_LEADER) for a further thread.
    pub exit_signal: i32,
    /// The CPU on which it last ran.
    pub cpu: u32,
}

impl TaskStat {
    /// The exit signal of a thread other than the main one.
    pub const NO_LEADER: i32 = -1;

    /// That of a thread, if it exists.
    pub fn read(tid: u32) -> Option<Self> {
        Self::parse(&read_text(format!("/proc/{tid}/task/{tid}/stat"))?)
    }

    /// That of a main thread, with the CPU time of the whole process.
    pub fn of_process(pid: u32) -> Option<Self> {
        Self::parse(&read_text(format!("/proc/{pid}/stat"))?)
    }

    fn parse(text: &str) -> Option<Self> {
        // The name before these fields may hold anything. proc(5) numbers them from 3.
        let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        let number = |position: usize| fields.get(position - 3)?.parse::<u64>().ok();
        Some(Self {
            state: fields[0].bytes().next()?,
            parent: number(4)? as u32,
            is_exiting: number(9)? & EXITING != 0,
            cpu_time: (number(14)? + number(15)?) * TICK,
            children_cpu_time: (number(16)? + number(17)?) * TICK,
            user_time: number(14)? * TICK,
            children_user_time: number(16)? * TICK,
            minor_faults: number(10)?,
            children_minor_faults: number(11)?,
            major_faults: number(12)?,
            children_major_faults: number(13)?,
            started: number(22)? * TICK,
            is_only_forked: number(9)? & ONLY_FORKED != 0,
            code_start: number(26)?,
            stack_start: number(28)?,
            exit_signal: fields.get(38 - 3)?.parse().ok()?,
            cpu: number(39)? as u32,
        })
    }
}

/// A line of a task's `status` file.
pub(super) fn status_field(tid: u32, name: &str) -> Option<String> {
    field(format!("/proc/{tid}/status"), name)
}

/// The letter that `ps` shows for a thread's state.
pub(crate) fn thread_state(tid: u32) -> Option<u8> {
    // Unlike `stat`, this file does not wait for an exec to finish.
    status_field(tid, "State")?.bytes().next()
}

/// Whether a thread exists and has not ended. One that has ended stays listed until it is waited for.
#[doc(hidden)]
pub fn is_alive(tid: u32) -> bool {
    !matches!(thread_state(tid), None | Some(b'Z' | b'X'))
}

/// A thread's CPU time in nanoseconds as of its last tick or switch, or 0 if it has ended.
pub fn run_time(tid: u32) -> u64 {
    let schedstat = read_text(format!("/proc/{tid}/task/{tid}/schedstat")).unwrap_or_default();
    let precise = schedstat.split(' ').next().and_then(|time| time.parse().ok()).filter(|&time| time > 0);
    precise.or_else(|| Some(TaskStat::read(tid)?.cpu_time)).unwrap_or(0)
}

/// Whether a thread has been on a CPU yet.
pub(crate) fn has_run(tid: u32) -> bool {
    let switched = |name| status_field(tid, name).is_some_and(|switches| switches != "0");
    run_time(tid) > 0 || switched("voluntary_ctxt_switches") || switched("nonvoluntary_ctxt_switches")
}

pub(super) fn ids_in(folder: &str) -> io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder)?;
    let mut ids: Vec<u32> = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// The threads that a process has now, in order of their ids.
///
/// # Errors
/// [`ErrorKind::NoSuchProcess`] if it does not exist.
pub fn threads(pid: u32) -> Result<Vec<u32>> {
    ids_in(&format!("/proc/{pid}/task")).map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH) {
            Error::new(ErrorKind::NoSuchProcess, format!("there is no process {pid}; `ps -e` lists those that run"))
        } else {
            Error::os(&format!("cannot list the threads of process {pid}"), error)
        }
    })
}

/// How many threads a process has, without listing them.
pub(crate) fn thread_count(pid: u32) -> u64 {
    // Each is a folder, which links to this one.
    fs::metadata(format!("/proc/{pid}/task")).map_or(0, |folder| folder.nlink().saturating_sub(2))
}

/// The process that a thread belongs to, if the thread exists.
#[doc(hidden)]
pub fn process_of(tid: u32) -> Option<u32> {
    status_field(tid, "Tgid")?.parse().ok()
}

/// The name of a thread, if it exists. The thread chose it, so it may hold any character.
#[doc(hidden)]
pub fn thread_name(tid: u32) -> Option<String> {
    Some(String::from_utf8_lossy(&thread_name_bytes(tid)?).into())
}

/// The name of a thread as the kernel's records have it.
pub fn thread_name_bytes(tid: u32) -> Option<Vec<u8>> {
    let mut name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    name.pop_if(|last| *last == b'\n');
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let text = "9 (a) S 666 (b) R 41 9 9 0 -1 4194308 81 82 83 84 3 4 5 6 20 0 1 0 123456 5750784 233 \
                    0 4096 8192 70000 0 0 0 0 0 0 0 0 0 -1 3";
        let stat = TaskStat {
            state: b'R',
            parent: 41,
            is_exiting: true,
            cpu_time: 7 * TICK,
            children_cpu_time: 11 * TICK,
            user_time: 3 * TICK,
            children_user_time: 5 * TICK,
            minor_faults: 81,
            children_minor_faults: 82,
            major_faults: 83,
            children_major_faults: 84,
            started: 123_456 * TICK,
            is_only_forked: false,
            code_start: 4096,
            stack_start: 70_000,
            exit_signal: TaskStat::NO_LEADER,
            cpu: 3,
        };
        assert_eq!(TaskStat::parse(text), Some(stat));
    }
}
