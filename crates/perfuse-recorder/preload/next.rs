//! The allocator that the program would have called, and the rest of what is needed of the C library.

use crate::{Pointer, cpu};
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::{MaybeUninit, transmute_copy};
use core::sync::atomic::{AtomicU8, Ordering};

#[repr(C)]
#[derive(Default)]
pub(crate) struct Timespec {
    pub(crate) seconds: i64,
    pub(crate) nanoseconds: i64,
}

#[repr(C)]
struct SymbolInfo {
    file: *const c_char,
    base: *const c_void,
    name: *const c_char,
    address: *const c_void,
}

#[cfg_attr(target_env = "gnu", link(name = "c"), link(name = "dl"))]
unsafe extern "C" {
    pub(crate) static environ: *const *const c_char;
    pub(crate) fn abort() -> !;
    pub(crate) fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
    pub(crate) fn getenv(name: *const c_char) -> *const c_char;
    fn dlsym(handle: isize, name: *const c_char) -> Pointer;
    fn dladdr(address: *const c_void, info: *mut SymbolInfo) -> c_int;
}

const RTLD_DEFAULT: isize = 0;
const RTLD_NEXT: isize = -1;

pub(crate) struct Next {
    pub(crate) malloc: unsafe extern "C" fn(usize) -> Pointer,
    pub(crate) calloc: unsafe extern "C" fn(usize, usize) -> Pointer,
    pub(crate) realloc: unsafe extern "C" fn(Pointer, usize) -> Pointer,
    pub(crate) aligned_alloc: unsafe extern "C" fn(usize, usize) -> Pointer,
    pub(crate) memalign: unsafe extern "C" fn(usize, usize) -> Pointer,
    pub(crate) valloc: unsafe extern "C" fn(usize) -> Pointer,
    pub(crate) posix_memalign: unsafe extern "C" fn(*mut Pointer, usize, usize) -> c_int,
    pub(crate) free: unsafe extern "C" fn(Pointer),
}

const UNKNOWN: u8 = 0;
const BEING_WRITTEN: u8 = 1;
const KNOWN: u8 = 2;

struct Once {
    state: AtomicU8,
    next: UnsafeCell<MaybeUninit<Next>>,
}

// SAFETY: one thread writes `next`, and others read it only once `state` says that it has.
unsafe impl Sync for Once {}

static ONCE: Once = Once { state: AtomicU8::new(UNKNOWN), next: UnsafeCell::new(MaybeUninit::uninit()) };

#[inline(always)]
pub(crate) fn found() -> Option<&'static Next> {
    // SAFETY: it has been written, and never is again.
    (ONCE.state.load(Ordering::Acquire) == KNOWN).then(|| unsafe { (*ONCE.next.get()).assume_init_ref() })
}

/// `None` inside `dlsym`, which tries to allocate in older C libraries, and does without.
pub(crate) fn find() -> Option<&'static Next> {
    let is_searching = &cpu::thread().is_searching;
    if found().is_none() && !is_searching.replace(true) {
        let next = search();
        is_searching.set(false);
        let next = next?;
        if ONCE.state.compare_exchange(UNKNOWN, BEING_WRITTEN, Ordering::Acquire, Ordering::Relaxed).is_ok() {
            // SAFETY: only this thread has got here.
            unsafe { (*ONCE.next.get()).write(next) };
            ONCE.state.store(KNOWN, Ordering::Release);
        }
        while found().is_none() {
            core::hint::spin_loop();
        }
    }
    found()
}

fn search() -> Option<Next> {
    // SAFETY: each field has the type that C gives the function of its name.
    unsafe {
        Some(Next {
            malloc: function(c"malloc")?,
            calloc: function(c"calloc")?,
            realloc: function(c"realloc")?,
            aligned_alloc: function(c"aligned_alloc")?,
            memalign: function(c"memalign")?,
            valloc: function(c"valloc")?,
            posix_memalign: function(c"posix_memalign")?,
            free: function(c"free")?,
        })
    }
}

/// # Safety
/// `F` must be the type of a pointer to the function.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe {
        let address = dlsym(RTLD_NEXT, name.as_ptr());
        (!address.is_null()).then(|| transmute_copy(&address))
    }
}

/// Whether the program's `malloc` is not this library's, as when it defines one itself.
pub(crate) fn is_bypassed() -> bool {
    let file_of = |address: *const c_void| {
        let mut info = MaybeUninit::<SymbolInfo>::zeroed();
        // SAFETY: it writes to the local, for which all zeroes is valid too.
        unsafe {
            dladdr(address, info.as_mut_ptr());
            info.assume_init().base
        }
    };
    // A program that is not position-independent stands in for a function whose address it takes, which is seldom this.
    // SAFETY: the name is a C string.
    let in_use = unsafe { dlsym(RTLD_DEFAULT, c"calloc".as_ptr()) };
    // SAFETY: likewise.
    let malloc = unsafe { dlsym(RTLD_DEFAULT, c"malloc".as_ptr()) };
    let ours = file_of((&raw const ONCE).cast());
    file_of(in_use) != ours && file_of(malloc) != ours
}
