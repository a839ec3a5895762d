//! What takes assembly, on AArch64.

use crate::sampler::Thread;
use core::arch::asm;
use core::sync::atomic::AtomicU64;

pub(crate) enum Call {
    OpenAt = 56,
    Close = 57,
    Nanosleep = 101,
    Mmap = 222,
}

/// The state of the calling thread. It is not `Sync`, so the reference stays with that.
#[inline(always)]
pub(crate) fn thread() -> &'static Thread {
    let address: *const Thread;
    // SAFETY: this is how the ABI finds a variable in the static part of a thread's storage, which starts as zeroes.
    unsafe {
        asm!(
            "adrp {0}, :gottprel:perfuse_heap_thread",
            "ldr {0}, [{0}, :gottprel_lo12:perfuse_heap_thread]",
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) address,
            out(reg) _,
            options(pure, nomem, nostack),
        );
        &*address
    }
}

/// Stores to a word while the registers of a call's arguments hold a message.
#[inline(always)]
pub(crate) fn store_with(word: &AtomicU64, message: [u64; 4]) {
    // SAFETY: an aligned store is atomic.
    unsafe {
        asm!(
            "str x0, [{0}]",
            in(reg) word.as_ptr(),
            in("x0") message[0], in("x1") message[1], in("x2") message[2], in("x3") message[3],
            options(nostack, preserves_flags),
        );
    }
}

/// # Safety
/// That of the system call.
pub(crate) unsafe fn call(call: Call, arguments: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's.
    unsafe {
        asm!(
            "svc 0",
            in("x8") call as usize,
            inlateout("x0") arguments[0] => result,
            in("x1") arguments[1], in("x2") arguments[2], in("x3") arguments[3],
            in("x4") arguments[4], in("x5") arguments[5],
            options(nostack),
        );
    }
    result
}
