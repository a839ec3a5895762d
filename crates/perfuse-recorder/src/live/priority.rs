//! The scheduling of the drain thread.

// Neither rustix nor libc wraps `sched_setattr`.
#![allow(unsafe_code)]

/// Asks for the calling thread to run soon after it wakes, even when the measured program has every CPU busy: by a
/// short time slice, which anyone may have since Linux 6.12, and by a high priority, which takes privilege.
pub(super) fn raise() {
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
    let mut attr = SchedAttr::default();
    // SAFETY: the structure is the kernel's first version of `sched_attr`, and outlives the call.
    let result =
        unsafe { libc::syscall(libc::SYS_sched_getattr, 0usize, &raw mut attr, size_of::<SchedAttr>(), 0usize) };
    if result != 0 || attr.policy != 0 {
        return;
    }
    attr.runtime = 1_000_000;
    for nice in [attr.nice.min(-15), attr.nice] {
        attr.nice = nice;
        // SAFETY: as above.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0usize, &raw mut attr, 0usize) } == 0 {
            break;
        }
    }
}
