//! The system calls that the standard library lacks.

// Calls into libc.
#![allow(unsafe_code)]

use std::os::fd::RawFd;
use std::time::Duration;

/// Waits until one of the descriptors can be read, and tells whether the first can. Negative ones are passed over.
pub(crate) fn poll<const N: usize>(descriptors: [RawFd; N], timeout: Duration) -> bool {
    let mut watched = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the array is a local of the length given.
    unsafe { libc::poll(watched.as_mut_ptr(), N as _, timeout.as_millis().min(i32::MAX as u128) as i32) };
    watched[0].revents != 0
}

/// Asks for the calling thread to run soon after it wakes, even when the measured program has every CPU busy: by a
/// short time slice, which anyone may have since Linux 6.12, and by a high priority, which takes privilege.
pub(crate) fn be_prompt() {
    #[repr(C)]
    #[derive(Default)]
    struct SchedAttr {
        size: u32,
        policy: u32,
        flags: u64,
        nice: i32,
        priority: u32,
        runtime: u64,
        deadline: u64,
        period: u64,
    }
    let (mut attr, size) = (SchedAttr::default(), size_of::<SchedAttr>());
    // SAFETY: the structure is the kernel's first version of `sched_attr`, and outlives the calls.
    unsafe {
        if libc::syscall(libc::SYS_sched_getattr, 0usize, &raw mut attr, size, 0usize) != 0 || attr.policy != 0 {
            return;
        }
        attr.runtime = 1_000_000;
        for nice in [attr.nice.min(-15), attr.nice] {
            attr.nice = nice;
            if libc::syscall(libc::SYS_sched_setattr, 0usize, &raw mut attr, 0usize) == 0 {
                break;
            }
        }
    }
}
