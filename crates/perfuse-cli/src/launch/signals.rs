//! Signals as things to wait for.

// `ppoll`, which rustix has only without the mask.
#![allow(unsafe_code)]

use super::dispositions::{ignore_stops_of_children, ignored_at_start};
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::WithRawSiginfo};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, io, os::unix::net::UnixStream, ptr, time::Duration};

const HANDLED: [i32; 5] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP, libc::SIGCHLD];

/// Set when no measurement is under way. A handler cannot be taken back, so this makes it end the process again.
static IDLE: OnceLock<Arc<AtomicBool>> = OnceLock::new();

pub(super) struct Signals(SignalDelivery<UnixStream, WithRawSiginfo>);

/// A signal that asks us to end.
pub(super) struct Request {
    pub(super) signal: i32,
    /// The terminal sent it, to the program as well.
    pub(super) reached_program: bool,
}

impl Signals {
    pub(super) fn take_over() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        // `nohup` must go on working.
        let wanted = HANDLED.into_iter().filter(|&signal| signal != libc::SIGHUP || !ignored_at_start(signal));
        let idle = IDLE.get_or_init(|| {
            let idle = Arc::new(AtomicBool::new(false));
            for signal in wanted.clone().filter(|&signal| signal != libc::SIGCHLD) {
                _ = signal_hook::flag::register_conditional_default(signal, idle.clone());
            }
            idle
        });
        idle.store(false, Ordering::SeqCst);
        let delivery = SignalDelivery::with_pipe(read, write, WithRawSiginfo, wanted)?;
        ignore_stops_of_children();
        Ok(Self(delivery))
    }

    /// Those that have come since the last call.
    pub(super) fn requests_to_end(&mut self) -> impl Iterator<Item = Request> + use<> {
        let asks_to_end = |info: &libc::siginfo_t| info.si_signo != libc::SIGCHLD;
        self.0.pending().filter(asks_to_end).map(|info| Request {
            signal: info.si_signo,
            // A hang-up goes to the leader of the session alone, which we may be.
            reached_program: info.si_code == libc::SI_KERNEL && info.si_signo != libc::SIGHUP,
        })
    }

    /// Sleeps until a signal, the timeout, or `other` being readable, and tells whether it is.
    pub(super) fn sleep(&self, timeout: Option<Duration>, other: Option<BorrowedFd<'_>>) -> io::Result<bool> {
        let mut watched = [self.0.get_read().as_raw_fd(), other.map_or(-1, |fd| fd.as_raw_fd())]
            .map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: all zeroes is a valid time and set of signals, and the pointers are to locals of the lengths given, or null.
        let result = unsafe {
            let timeout = timeout.map(|timeout| {
                let mut time: libc::timespec = std::mem::zeroed();
                time.tv_sec = timeout.as_secs().min(86_400) as _;
                time.tv_nsec = timeout.subsec_nanos() as _;
                time
            });
            // We may have been started with SIGCHLD blocked, which the program is to keep and we cannot.
            let none_blocked: libc::sigset_t = std::mem::zeroed();
            libc::ppoll(watched.as_mut_ptr(), 2, timeout.as_ref().map_or(ptr::null(), ptr::from_ref), &none_blocked)
        };
        match io::Error::last_os_error() {
            error if result < 0 && error.kind() != io::ErrorKind::Interrupted => Err(error),
            _ => Ok(watched[1].revents != 0),
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        if let Some(idle) = IDLE.get() {
            idle.store(true, Ordering::SeqCst);
        }
    }
}

impl fmt::Debug for Signals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Signals")
    }
}
