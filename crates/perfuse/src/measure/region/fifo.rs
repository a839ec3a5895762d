//! Named pipes.

// Calls into libc.
#![allow(unsafe_code)]

use crate::sample::milliseconds;
use std::{
    ffi::{CString, OsString},
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::{OsStrExt, OsStringExt},
            fs::{FileTypeExt, OpenOptionsExt},
        },
    },
    path::{Path, PathBuf},
    time::Duration,
};

/// The outcome of a call that may have been cut short by a signal: whether it ran to its end.
fn finished(result: libc::c_int) -> io::Result<bool> {
    match (result < 0).then(io::Error::last_os_error) {
        Some(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        interrupted => Ok(interrupted.is_none()),
    }
}

/// Makes a new folder in `parent` that only this user can enter.
pub(super) fn private_folder(parent: &Path) -> io::Result<PathBuf> {
    let mut name = CString::new(parent.join("perfuse-XXXXXX").as_os_str().as_bytes())?.into_bytes_with_nul();
    // SAFETY: the name ends in a NUL, and the call changes only the six letters before that.
    if unsafe { libc::mkdtemp(name.as_mut_ptr().cast()) }.is_null() {
        return Err(io::Error::last_os_error());
    }
    name.pop();
    Ok(OsString::from_vec(name).into())
}

pub(super) fn create(path: &Path) -> io::Result<File> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a C string.
    finished(unsafe { libc::mkfifo(name.as_ptr(), 0o600) })?;
    open(path, true)
}

/// Opens a pipe without blocking. Anything else is refused, so that a stale name never makes us write to a file.
pub(super) fn open(path: &Path, write: bool) -> io::Result<File> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    if !fs::metadata(path).map_err(named)?.file_type().is_fifo() {
        return Err(named(io::Error::other("not a pipe")));
    }
    File::options().read(true).write(write).custom_flags(libc::O_NONBLOCK).open(path).map_err(named)
}

/// Waits until the pipe can be read, the time is over or a signal comes.
pub(super) fn wait(pipe: &File, timeout: Duration) -> io::Result<()> {
    let mut wanted = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: points to one entry.
    finished(unsafe { libc::poll(&mut wanted, 1, milliseconds(timeout)) }).map(drop)
}

/// A lock on a pipe, against other processes.
pub(super) struct Turn<'a>(&'a File);

impl<'a> Turn<'a> {
    pub(super) fn take(pipe: &'a File) -> io::Result<Self> {
        // SAFETY: takes numbers.
        while !finished(unsafe { libc::flock(pipe.as_raw_fd(), libc::LOCK_EX) })? {}
        Ok(Self(pipe))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // SAFETY: takes numbers.
        unsafe { libc::flock(self.0.as_raw_fd(), libc::LOCK_UN) };
    }
}
