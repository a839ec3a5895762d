//! A stop that has been asked for. It comes only when the thread next has a CPU, which on a busy machine takes long.

use super::calls;
use crate::model::Task;
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};
use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const ANY_THREAD: WaitIdOptions = WaitIdOptions::from_bits_retain(libc::__WALL as u32);
/// Leaves out the children of this process, which are other threads' to wait for.
const OWN_TRACEES: WaitIdOptions = ANY_THREAD.union(WaitIdOptions::from_bits_retain(libc::__WNOTHREAD as u32));

/// What has come of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    None,
    /// If a signal came first, the thread has stopped on its way to take that.
    Stopped {
        signal: Option<i32>,
    },
    Ended,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub(super) task: Task,
    pub(super) made: Instant,
    /// The process is a child of this one, whose status is not ours to take.
    is_own_child: bool,
}

impl Request {
    pub(super) fn make(task: Task, is_own_child: bool) -> io::Result<Self> {
        calls::seize(task.tid)?;
        // A thread that has taken its leader's id at an `exec` has lost its own. Any other failure means that it has ended.
        _ = calls::interrupt(task.tid).or_else(|_| calls::interrupt(task.pid));
        Ok(Self { task, made: Instant::now(), is_own_child })
    }

    pub(super) fn answer(&mut self) -> Answer {
        let is_leader = self.task.tid == self.task.pid;
        match peek(self.task.tid, OWN_TRACEES) {
            Ok(None) => Answer::None,
            // The upper byte names an event of ptrace's, such as the stop that was asked for.
            Ok(Some(status)) if status.trapped() => {
                Answer::Stopped { signal: status.trapping_signal().filter(|code| code >> 8 == 0) }
            }
            Ok(Some(_)) => {
                if !(is_leader && self.is_own_child) {
                    collect(self.task.tid);
                }
                Answer::Ended
            }
            Err(_) if is_leader => Answer::Ended,
            Err(_) => {
                self.task.tid = self.task.pid;
                self.answer()
            }
        }
    }
}

fn wait(tid: u32, options: WaitIdOptions) -> Result<Option<WaitIdStatus>, Errno> {
    let id = Pid::from_raw(tid as i32).ok_or(Errno::CHILD)?;
    waitid(WaitId::Pid(id), options | WaitIdOptions::EXITED | WaitIdOptions::NOHANG)
}

/// The status stays with the kernel, which therefore still delivers the signal in it if this process is killed.
fn peek(tid: u32, whose: WaitIdOptions) -> Result<Option<WaitIdStatus>, Errno> {
    wait(tid, whose | WaitIdOptions::NOWAIT)
}

/// Takes the status of a tracee or a child that has ended. That of another's child then goes to its parent.
pub(super) fn collect(tid: u32) {
    // It fails if there is nothing left to do.
    _ = wait(tid, ANY_THREAD);
}

/// Collects threads that end while the tracer cannot.
///
/// An `exec` waits until the tracer has collected the other threads, and holds a lock meanwhile for which
/// [`Request::make`] waits. So a tracer that has one thread of a process, and asks for another, needs this beside it.
#[derive(Debug, Default)]
pub(super) struct Collector {
    tids: Mutex<Vec<u32>>,
}

impl Collector {
    /// Names the threads that are traced, but for leaders.
    pub(super) fn watch(&self, tids: Vec<u32>) {
        *self.tids.lock().unwrap_or_else(PoisonError::into_inner) = tids;
    }

    /// Runs until the sender is dropped.
    pub(super) fn run(&self, tracer_lives: Receiver<()>) {
        while tracer_lives.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            for &tid in self.tids.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                if matches!(peek(tid, ANY_THREAD), Ok(Some(status)) if !status.trapped()) {
                    collect(tid);
                }
            }
        }
    }
}
