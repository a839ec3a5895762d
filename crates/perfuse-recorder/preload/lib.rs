//! The library that is preloaded into a program to sample its allocations. `build.rs` compiles it.
//!
//! It stands in front of the `malloc` family and picks allocations at random. It takes no stacks: it writes to a word
//! that the recorder has a breakpoint on, and the kernel takes a sample as for any other event.
//!
//! It never allocates, takes no lock, leaves `errno` alone and has no point of cancellation. Without a recorder it only
//! passes calls on.

#![no_std]
#![deny(clippy::undocumented_unsafe_blocks)]

mod blocks;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;
mod next;
mod protocol;
mod recorder;
mod sampler;

use core::ffi::{c_int, c_void};
use next::Next;

type Pointer = *mut c_void;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it takes no argument.
    unsafe { next::abort() }
}

/// So that a program which allocates nothing is known to have the library.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn at_start() {
        recorder::connect();
    }
    at_start
};

/// Makes an allocation of `size` bytes through `call`, and samples it if its turn has come.
#[inline(always)]
fn allocate(size: usize, call: impl FnOnce(&Next) -> Pointer) -> Pointer {
    match next::found() {
        Some(next) if sampler::passes_over(size) => call(next),
        _ => allocate_and_sample(size, call),
    }
}

#[cold]
#[inline(never)]
fn allocate_and_sample(size: usize, call: impl FnOnce(&Next) -> Pointer) -> Pointer {
    let Some(next) = next::find() else { return core::ptr::null_mut() };
    let address = call(next);
    if !address.is_null() {
        sampler::consider(address.addr(), size);
    }
    address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(size: usize) -> Pointer {
    // SAFETY: here and below, the caller's arguments go to the function that it meant to call.
    allocate(size, move |next| unsafe { (next.malloc)(size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calloc(count: usize, size: usize) -> Pointer {
    // SAFETY: as in `malloc`.
    allocate(count.saturating_mul(size), move |next| unsafe { (next.calloc)(count, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> Pointer {
    // SAFETY: as in `malloc`.
    allocate(size, move |next| unsafe { (next.aligned_alloc)(alignment, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memalign(alignment: usize, size: usize) -> Pointer {
    // SAFETY: as in `malloc`.
    allocate(size, move |next| unsafe { (next.memalign)(alignment, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn valloc(size: usize) -> Pointer {
    // SAFETY: as in `malloc`.
    allocate(size, move |next| unsafe { (next.valloc)(size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut Pointer, alignment: usize, size: usize) -> c_int {
    const ENOMEM: c_int = 12;
    let mut status = ENOMEM;
    // SAFETY: as in `malloc`; on success, that function has written to `out`.
    allocate(size, |next| unsafe {
        status = (next.posix_memalign)(out, alignment, size);
        if status == 0 { *out } else { core::ptr::null_mut() }
    });
    status
}

/// It counts as a free and a new allocation, whether or not the block moves.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(old: Pointer, size: usize) -> Pointer {
    // Once the allocator has the address back, another thread may be given it.
    let Some(block) = blocks::take(old.addr()) else {
        // SAFETY: as in `malloc`.
        return allocate(size, move |next| unsafe { (next.realloc)(old, size) });
    };
    allocate(size, move |next| {
        // SAFETY: as in `malloc`.
        let new = unsafe { (next.realloc)(old, size) };
        let is_still_held = new.is_null() && size != 0 && blocks::put(old.addr(), block);
        if !is_still_held {
            recorder::freed(block);
        }
        new
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(address: Pointer) {
    match next::found() {
        // SAFETY: as in `malloc`.
        Some(next) if !blocks::may_have(address.addr()) => unsafe { (next.free)(address) },
        // SAFETY: as in `malloc`.
        _ => unsafe { free_and_tell(address) },
    }
}

#[cold]
#[inline(never)]
unsafe fn free_and_tell(address: Pointer) {
    if let Some(block) = blocks::take(address.addr()) {
        recorder::freed(block);
    }
    if let Some(next) = next::find() {
        // SAFETY: as in `malloc`.
        unsafe { (next.free)(address) }
    }
}
