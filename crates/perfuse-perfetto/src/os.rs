//! The calls to the C library that the standard library lacks.

#![allow(unsafe_code)] // Foreign calls, each behind a safe function.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

/// Sleeps until one of `waits` has one of its events, or an error, and says which. A signal ends the wait early.
pub(crate) fn poll<const N: usize>(
    waits: [(BorrowedFd<'_>, libc::c_short); N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut fds = waits.map(|(fd, events)| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 });
    let millis = timeout.map_or(-1, |time| time.as_millis().try_into().unwrap_or(libc::c_int::MAX));
    // SAFETY: the array has `N` entries, and their descriptors are borrowed for the call.
    if unsafe { libc::poll(fds.as_mut_ptr(), N as libc::nfds_t, millis) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(fds.map(|fd| fd.revents != 0))
}

/// Reads from a Unix socket, along with the last descriptor that came with those bytes. Others are closed.
pub(crate) fn receive(socket: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut control = [0usize; 8];
    let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: all zeroes is a header with no buffers.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    header.msg_iov = &raw mut data;
    header.msg_iovlen = 1;
    header.msg_control = control.as_mut_ptr().cast();
    header.msg_controllen = size_of_val(&control) as _;
    // SAFETY: the header describes `buffer` and `control`, which outlive the call.
    let length = unsafe { libc::recvmsg(socket.as_raw_fd(), &mut header, libc::MSG_CMSG_CLOEXEC) };
    let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
    let mut passed = None;
    // SAFETY: the kernel left well-formed messages in `control`, which is aligned for them, and the descriptors in them
    // are new and nobody else's. No socket option is set that would add a second message.
    unsafe {
        let message = libc::CMSG_FIRSTHDR(&header);
        if !message.is_null() && ((*message).cmsg_level, (*message).cmsg_type) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            let bytes: usize = (*message).cmsg_len as _;
            let fds = libc::CMSG_DATA(message).cast::<libc::c_int>();
            for index in 0..(bytes - libc::CMSG_LEN(0) as usize) / size_of::<libc::c_int>() {
                passed = Some(OwnedFd::from_raw_fd(fds.add(index).read_unaligned()));
            }
        }
    }
    Ok((length, passed))
}

/// Whether a shell pattern, in which a backslash is an ordinary character, matches all of `text`.
pub(crate) fn glob_matches(pattern: &CStr, text: &CStr) -> bool {
    // SAFETY: both strings end in NUL.
    unsafe { libc::fnmatch(pattern.as_ptr(), text.as_ptr(), libc::FNM_NOESCAPE) == 0 }
}

/// Hands freed memory back to the kernel. glibc would keep it, and it would count against the next session's guardrail.
pub(crate) fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: takes a number, and locks the allocator itself.
    unsafe {
        libc::malloc_trim(0);
    }
}
