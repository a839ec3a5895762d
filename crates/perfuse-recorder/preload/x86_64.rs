//! What takes assembly, on x86-64.

use crate::sampler::Thread;
use core::arch::asm;
use core::sync::atomic::AtomicU64;

pub(crate) enum Call {
    Close = 3,
    Mmap = 9,
    Nanosleep = 35,
    OpenAt = 257,
}

/// The state of the calling thread. It is not `Sync`, so the reference stays with that.
#[inline(always)]
pub(crate) fn thread() -> &'static Thread {
    let address: *const Thread;
    // SAFETY: this is how the ABI finds a variable in the static part of a thread's storage, which starts as zeroes.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + perfuse_heap_thread@GOTTPOFF]",
            "add {0}, qword ptr fs:[0]",
            out(reg) address,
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
            "mov qword ptr [{0}], rdi",
            // The sample is of this instruction, which must still be in the function.
            "nop",
            in(reg) word.as_ptr(),
            in("rdi") message[0], in("rsi") message[1], in("rdx") message[2], in("rcx") message[3],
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
            "syscall",
            inlateout("rax") call as isize => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}
