//! The calls into the kernel. As in C, each returns -1 on failure and leaves the cause in `errno`.
#![allow(unsafe_code, reason = "system calls")]

use core::ffi::{c_int, c_long, c_ulong};

use crate::*;

/// Opens an event, and returns its descriptor or -1 with the cause in `errno`.
///
/// `pid` is a thread, 0 for the caller or -1 for all; `cpu` is a CPU or -1 for all; `group_fd` is the group's leader or
/// -1; `flags` are `PERF_FLAG_*` bits.
///
/// # Safety
///
/// `attr` must be readable and writable for its `size` bytes, and any strings that it points to must be readable.
/// `group_fd` must be -1 or a descriptor that the caller may use, and so must `pid` with [`PERF_FLAG_PID_CGROUP`].
#[inline]
pub unsafe fn perf_event_open(attr: *mut perf_event_attr, pid: i32, cpu: c_int, group_fd: c_int, flags: u64) -> c_int {
    let (pid, cpu, group_fd) = (c_long::from(pid), c_long::from(cpu), c_long::from(group_fd));
    // SAFETY: the caller vouches for the pointer and the descriptors.
    unsafe { libc::syscall(libc::SYS_perf_event_open as _, attr, pid, cpu, group_fd, flags as c_ulong) as c_int }
}

/// Starts every event that the calling thread opened, whatever it measures. Returns 0, or -1 with `errno`.
pub fn enable_task_events() -> c_int {
    prctl(PR_TASK_PERF_EVENTS_ENABLE)
}

/// Stops every event that the calling thread opened, whatever it measures. Returns 0, or -1 with `errno`.
pub fn disable_task_events() -> c_int {
    prctl(PR_TASK_PERF_EVENTS_DISABLE)
}

fn prctl(option: c_int) -> c_int {
    const UNUSED: c_ulong = 0;
    // SAFETY: neither option reads its arguments or touches memory.
    unsafe { libc::prctl(option, UNUSED, UNUSED, UNUSED, UNUSED) }
}

/// The ioctls, each with the type of argument that it takes. They return -1 on failure, with the cause in `errno`.
pub mod ioctl {
    use core::ffi::{c_char, c_int, c_ulong};

    use crate::*;

    macro_rules! ioctls {
        ($($name:ident($argument:ident: $type:ty) = $request:ident;)*) => {$(
            #[doc = concat!("Makes the [`", stringify!($request), "`] call.")]
            ///
            /// # Safety
            ///
            /// `fd` must be an event's descriptor that the caller may use. An argument that is a descriptor or a pointer
            /// must be valid for what the request does with it.
            #[inline]
            pub unsafe fn $name(fd: c_int, $argument: $type) -> c_int {
                // SAFETY: the caller vouches for both. The kernel reads a whole `long`, so the argument is widened.
                unsafe { libc::ioctl(fd, $request as _, $argument as c_ulong) }
            }
        )*};
    }

    ioctls! {
        enable(flags: u32) = PERF_EVENT_IOC_ENABLE;
        disable(flags: u32) = PERF_EVENT_IOC_DISABLE;
        refresh(overflows: c_int) = PERF_EVENT_IOC_REFRESH;
        reset(flags: u32) = PERF_EVENT_IOC_RESET;
        period(period: *const u64) = PERF_EVENT_IOC_PERIOD;
        set_output(target: c_int) = PERF_EVENT_IOC_SET_OUTPUT;
        set_filter(filter: *const c_char) = PERF_EVENT_IOC_SET_FILTER;
        id(id: *mut u64) = PERF_EVENT_IOC_ID;
        set_bpf(program: c_int) = PERF_EVENT_IOC_SET_BPF;
        pause_output(pause: u32) = PERF_EVENT_IOC_PAUSE_OUTPUT;
        query_bpf(query: *mut perf_event_query_bpf) = PERF_EVENT_IOC_QUERY_BPF;
        modify_attributes(attr: *mut perf_event_attr) = PERF_EVENT_IOC_MODIFY_ATTRIBUTES;
    }
}
