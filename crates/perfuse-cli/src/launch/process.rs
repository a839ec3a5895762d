//! The calls on a child that the standard library lacks.

// Calls into libc.
#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{io, mem, ptr, sync::OnceLock, time::Duration};

/// The signals that we handle.
pub(super) const HANDLED: [i32; 5] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP, libc::SIGCHLD];

/// How a program ended, and what it and the children that it waited for used.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    pub(crate) status: ExitStatus,
    pub(crate) user: Duration,
    pub(crate) system: Duration,
    pub(crate) faults: u64,
}

/// What this process was started with and changes, which the program must get unchanged.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    ignored: [bool; HANDLED.len()],
    files: libc::rlimit,
}

impl Inherited {
    pub(super) fn at_first_call() -> Self {
        static FIRST: OnceLock<Inherited> = OnceLock::new();
        // SAFETY: both calls only write to locals, for which all zeroes are valid.
        *FIRST.get_or_init(|| unsafe {
            let (mut action, mut files): (libc::sigaction, _) = mem::zeroed();
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut files);
            let ignored =
                |signal| libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN;
            Self { ignored: HANDLED.map(ignored), files }
        })
    }

    pub(super) fn ignores(&self, signal: i32) -> bool {
        HANDLED.into_iter().zip(self.ignored).any(|pair| pair == (signal, true))
    }

    /// Starts a program with no hook, so that no fork is needed, unless it takes one to restore the signals.
    pub(super) fn spawn_quickly(self, command: &mut Command) -> Option<u32> {
        if self.ignored.contains(&true) {
            return None;
        }
        // SAFETY: reads a field of the right type.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &self.files) };
        let child = command.spawn();
        perfuse::system::raise_file_limit();
        child.ok().map(|child| child.id())
    }

    pub(super) fn restore_in(self, command: &mut Command) {
        // SAFETY: the hook makes plain system calls with its own data, and does not allocate.
        unsafe {
            command.pre_exec(move || {
                for signal in HANDLED {
                    libc::signal(signal, if self.ignores(signal) { libc::SIG_IGN } else { libc::SIG_DFL });
                }
                libc::setrlimit(libc::RLIMIT_NOFILE, &self.files);
                Ok(())
            })
        };
    }
}

/// Signals a child that has not been reaped, so that the id is still its own.
pub(super) fn signal(pid: u32, signal: i32) {
    // SAFETY: takes numbers.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Collects a child that has ended.
pub(super) fn reap(pid: u32, block: bool) -> io::Result<Option<Exit>> {
    // SAFETY: all zeroes is a valid usage.
    let (mut status, mut usage) = (0, unsafe { mem::zeroed::<libc::rusage>() });
    let time = |time: libc::timeval| Duration::new(time.tv_sec as _, time.tv_usec as u32 * 1000);
    // SAFETY: writes to the two locals.
    match unsafe { libc::wait4(pid as i32, &mut status, if block { 0 } else { libc::WNOHANG }, &mut usage) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(Exit {
            status: ExitStatus::from_raw(status),
            user: time(usage.ru_utime),
            system: time(usage.ru_stime),
            faults: usage.ru_minflt as u64 + usage.ru_majflt as u64,
        })),
    }
}
