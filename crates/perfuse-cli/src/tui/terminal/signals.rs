//! The signals that concern a terminal that has been taken over.

// signal-hook cannot give SIGTSTP its default action back.
#![allow(unsafe_code)]

use crate::launch::dispositions::ignored_at_start;
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::SignalOnly};
use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::{io, mem, ptr};

const HANDLED: [i32; 7] =
    [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP, libc::SIGTSTP, libc::SIGCONT, libc::SIGWINCH];

#[derive(Debug)]
pub(super) struct Signals {
    delivery: SignalDelivery<UnixStream, SignalOnly>,
    pending: VecDeque<i32>,
}

impl Signals {
    pub(super) fn new() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let wanted = HANDLED.into_iter().filter(|&signal| signal != libc::SIGHUP || !ignored_at_start(signal));
        Ok(Self { delivery: SignalDelivery::with_pipe(read, write, SignalOnly, wanted)?, pending: VecDeque::new() })
    }

    /// The next of those that have come.
    pub(super) fn next(&mut self) -> Option<i32> {
        self.pending.extend(self.delivery.pending());
        self.pending.pop_front()
    }
}

/// It can be read when a signal has come.
impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(libc::SIGTSTP, libc::SIG_DFL) };
    }
}

/// Does what Ctrl-Z does to any program. Unlike SIGSTOP, that is nothing where no shell could make it go on.
pub(super) fn stop_self() {
    // SAFETY: all zeroes is the default action, and the handler that is set afterwards is the one that was read.
    unsafe {
        let default: libc::sigaction = mem::zeroed();
        let mut handler: libc::sigaction = mem::zeroed();
        if libc::sigaction(libc::SIGTSTP, &default, &mut handler) == 0 {
            libc::raise(libc::SIGTSTP);
            libc::sigaction(libc::SIGTSTP, &handler, ptr::null_mut());
        }
    }
}
