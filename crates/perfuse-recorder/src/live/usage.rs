//! What the scheduler has counted for a thread.

use crate::model::Task;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The scheduler's account of a thread. While it has a CPU, its time there is as of the last tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    /// Nanoseconds on a CPU.
    pub(super) cpu_time: u64,
    /// Nanoseconds spent waiting for one, in the waits that are over.
    pub(super) queue_time: u64,
    /// How often it has got one.
    pub(super) turns: u64,
}

impl Usage {
    pub(super) fn open(task: Task) -> io::Result<File> {
        File::open(format!("/proc/{}/task/{}/schedstat", task.pid, task.tid))
    }

    pub(super) fn read(schedstat: &File) -> Option<Self> {
        let mut text = [0; 64];
        let length = schedstat.read_at(&mut text, 0).ok()?;
        let mut numbers = str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace();
        let mut next = || numbers.next()?.parse().ok();
        Some(Self { cpu_time: next()?, queue_time: next()?, turns: next()? })
    }
}
