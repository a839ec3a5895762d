//! The system calls of the readers.

// rustix wraps none of them.
#![allow(unsafe_code)]

use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::{mem, ptr};

/// What wakes a reader. It is sent to that thread alone, which has it blocked, so it needs no handler. It does not queue
/// up, and does nothing by default.
pub(super) const SIGNAL: i32 = libc::SIGURG;

fn signal_set() -> libc::sigset_t {
    // SAFETY: the set is plain data, which the calls fill in.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGNAL);
        set
    }
}

pub(super) fn block_signal() {
    // SAFETY: the set outlives the call.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &signal_set(), ptr::null_mut()) };
}

/// It may return early.
pub(super) fn wait_for_signal() {
    // SAFETY: the set outlives the call.
    unsafe { libc::sigwaitinfo(&signal_set(), ptr::null_mut()) };
}

pub(super) fn send_signal(thread: &JoinHandle<()>) {
    // SAFETY: the handle shows that the thread has been neither joined nor detached.
    unsafe { libc::pthread_kill(thread.as_pthread_t() as _, SIGNAL) };
}

/// Confines a thread to these CPUs, unless all are offline or outside our cpuset.
pub(super) fn confine(thread: &JoinHandle<()>, cpus: &[u32]) {
    let bits = libc::c_ulong::BITS;
    let mut mask: Vec<libc::c_ulong> = vec![0; cpus.iter().max().map_or(0, |last| last / bits) as usize + 1];
    for cpu in cpus {
        mask[(cpu / bits) as usize] |= 1 << (cpu % bits);
    }
    // SAFETY: as above, and the mask has the size that is passed.
    unsafe { libc::pthread_setaffinity_np(thread.as_pthread_t() as _, size_of_val(&*mask), mask.as_ptr().cast()) };
}

/// Replaces the contents of `bytes` by a thread's memory, as far as there is any. It is four times as fast as
/// `/proc/PID/mem`, and stops at guard pages and at the memory of devices.
pub(in crate::live) fn read_memory(tid: u32, address: u64, length: usize, bytes: &mut Vec<u8>) {
    bytes.clear();
    let Ok(address) = usize::try_from(address) else { return };
    bytes.reserve_exact(length);
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len: length };
    // SAFETY: the kernel writes only to the room that was reserved, and returns how much of it has been filled.
    unsafe {
        let copied = libc::process_vm_readv(tid as libc::pid_t, &local, 1, &remote, 1, 0);
        bytes.set_len(copied.try_into().unwrap_or(0));
    }
}
