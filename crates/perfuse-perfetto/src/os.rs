//! What only the C library has.

#![allow(unsafe_code)] // Foreign calls, each behind a safe function.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// The user who listens at the other end of a Unix socket.
///
/// rustix reads this into a type whose process id cannot be 0, which it is for a peer outside our pid namespace.
pub(crate) fn peer_user(socket: BorrowedFd<'_>) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes to `peer`, for which any are valid.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    if status == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

/// Whether a shell pattern, in which a backslash is an ordinary character, matches all of `text`. Perfetto's configs are
/// written for this very function.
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
