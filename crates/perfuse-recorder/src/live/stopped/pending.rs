//! Whether a stop has found a thread at its work.

use super::registers::Abi;
use super::request::Request;
use super::thread::Thread;
use super::tracee::Call;
use crate::live::usage::Usage;
use std::time::{Duration, Instant};

/// What it means that a thread has stopped in a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// It was running there.
    Work,
    /// It may have slept there, and been woken without having a CPU yet.
    Woken,
    /// It had lost its CPU there. Calls that wake a thread or read a CPU clock bring that about, so they are found far
    /// more often than their time deserves.
    Preempted,
}

/// A request for a stop, and how things stood when it was made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pending {
    pub(super) request: Request,
    pub(super) usage: Usage,
    /// When the sampler woke, if its timer took the thread's CPU.
    pub(super) displaced_at: Option<Instant>,
}

impl Pending {
    pub(super) fn had_no_cpu(&self, thread: &Thread) -> bool {
        thread.usage.turns != self.usage.turns
    }

    pub(super) fn finding(&self, thread: &Thread, call: Call, abi: &Abi) -> Finding {
        let has_timed_out =
            call.result == -i64::from(libc::ETIMEDOUT) || call.result == 0 && abi.timed_waits.contains(&call.number);
        let queued = Duration::from_nanos(thread.usage.queue_time.saturating_sub(self.usage.queue_time));
        if !self.had_no_cpu(thread) {
            Finding::Work
        } else if call.was_interrupted() || has_timed_out {
            Finding::Woken
        } else if self.displaced_at.is_some_and(|time| queued <= time.elapsed()) {
            Finding::Work
        } else if thread.sleeps() {
            Finding::Woken
        } else {
            Finding::Preempted
        }
    }
}
