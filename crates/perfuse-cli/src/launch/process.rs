//! The calls on a child that the standard library lacks.

// `wait4`, which rustix has only without the usage.
#![allow(unsafe_code)]

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, mem, time::Duration};

/// How a program ended, and what it and the children that it waited for used.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    pub(crate) status: ExitStatus,
    pub(crate) user: Duration,
    pub(crate) system: Duration,
    pub(crate) faults: u64,
    pub(crate) major_faults: u64,
    pub(crate) switches: u64,
    /// In bytes, of any one process.
    pub(crate) most_resident: u64,
}

/// Signals a child that has not been reaped, so that the id is still its own.
pub(super) fn signal(pid: u32, signal: i32) {
    if let (Some(pid), Some(signal)) = (Pid::from_raw(pid as i32), Signal::from_named_raw(signal)) {
        _ = kill_process(pid, signal);
    }
}

/// Whether a process ignores a signal at this moment.
pub(super) fn ignores(pid: u32, signal: i32) -> bool {
    perfuse::system::signal_set(pid, "SigIgn") >> (signal - 1) & 1 != 0
}

/// Any wait also reports the stops of a child that the recorder traces, which are not ours to take.
fn has_ended(pid: u32) -> io::Result<bool> {
    let child = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
    let status = waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)?;
    Ok(status.is_some_and(|status| !status.trapped()))
}

/// Collects a child, if it has ended.
pub(super) fn reap(pid: u32) -> io::Result<Option<Exit>> {
    if !has_ended(pid)? {
        return Ok(None);
    }
    let mut status = 0;
    // SAFETY: all zeroes is a valid usage.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as _, time.tv_usec as u32 * 1000);
    // SAFETY: writes to the two locals.
    match unsafe { libc::wait4(pid as i32, &mut status, libc::WNOHANG, &mut usage) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(Exit {
            status: ExitStatus::from_raw(status),
            user: time(usage.ru_utime),
            system: time(usage.ru_stime),
            faults: usage.ru_minflt as u64 + usage.ru_majflt as u64,
            major_faults: usage.ru_majflt as u64,
            switches: usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64,
            most_resident: usage.ru_maxrss as u64 * 1024,
        })),
    }
}
