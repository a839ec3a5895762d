//! The system calls that rustix lacks.

#![allow(unsafe_code)]

use libc::c_long;
use std::{io, mem};

/// The set of the general registers.
const NT_PRSTATUS: usize = 1;

/// # Safety
/// `data` must be what the request expects: if that is a pointer, one to memory which the kernel may use.
unsafe fn ptrace(request: c_long, tid: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the caller's word.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, tid as c_long, address, data) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Makes the calling thread the tracer of another, which runs on.
pub(super) fn seize(tid: u32) -> io::Result<()> {
    // SAFETY: the data are options.
    unsafe { ptrace(libc::PTRACE_SEIZE as c_long, tid, 0, 0) }
}

/// Makes a tracee stop before it next runs in user mode.
pub(super) fn interrupt(tid: u32) -> io::Result<()> {
    // SAFETY: it takes no data.
    unsafe { ptrace(libc::PTRACE_INTERRUPT as c_long, tid, 0, 0) }
}

/// Lets go of a stopped tracee, with the signal that it was about to take.
pub(super) fn detach(tid: u32, signal: Option<i32>) -> io::Result<()> {
    // SAFETY: the data are a number.
    unsafe { ptrace(libc::PTRACE_DETACH as c_long, tid, 0, signal.unwrap_or(0) as usize) }
}

/// Returns how many words the tracee has filled, which is fewer for a 32-bit program.
pub(super) fn read_registers(tid: u32, words: &mut [u64]) -> io::Result<usize> {
    let mut vector = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
    // SAFETY: the kernel writes to the vector, and within the slice that it describes.
    unsafe { ptrace(libc::PTRACE_GETREGSET as c_long, tid, NT_PRSTATUS, &raw mut vector as usize) }?;
    Ok(vector.iov_len / size_of::<u64>())
}

pub(super) fn write_registers(tid: u32, words: &[u64]) -> io::Result<()> {
    let mut vector = libc::iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: size_of_val(words) };
    // SAFETY: the kernel writes to the vector, and only reads the slice that it describes.
    unsafe { ptrace(libc::PTRACE_SETREGSET as c_long, tid, NT_PRSTATUS, &raw mut vector as usize) }
}

/// The nanoseconds for which all threads of a process have run, each as of its last tick or switch.
pub(super) fn cpu_time_of(pid: u32) -> Option<u64> {
    let mut clock = 0;
    // SAFETY: all zeroes is a valid time, and the calls write to the two locals.
    unsafe {
        let mut time: libc::timespec = mem::zeroed();
        let is_read =
            libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0;
        is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}
