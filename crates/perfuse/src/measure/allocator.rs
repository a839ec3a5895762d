//! The wrapper for the global allocator, and its counts.

// An allocator is an `unsafe impl`.
#![allow(unsafe_code)]

use crate::{Error, ErrorKind, Result};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
#[cfg(not(target_has_atomic = "64"))]
use std::sync::atomic::AtomicU32 as AtomicCount;
#[cfg(target_has_atomic = "64")]
use std::sync::atomic::AtomicU64 as AtomicCount;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Wraps the global allocator, so that the [`Heap`](crate::event::Heap) events can be measured. They need no PMU, no
/// privilege and no perf events, and are exact: what perfuse allocates for its measuring is left out.
///
/// ```
/// use perfuse::measure::CountingAllocator;
///
/// #[global_allocator]
/// static ALLOCATOR: CountingAllocator = CountingAllocator::system();
///
/// # fn main() -> perfuse::Result<()> {
/// let (_, cost) = perfuse::measure("allocations,allocated-bytes", || vec![0u32; 100])?;
/// cost.assert_at_most("allocations", 1);
/// assert_eq!(cost["allocated-bytes"].exact(), Some(400));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct CountingAllocator<A = System>(A);

impl CountingAllocator {
    /// Wraps the system's allocator.
    pub const fn system() -> Self {
        Self(System)
    }
}

impl<A> CountingAllocator<A> {
    /// Wraps any allocator, such as jemalloc or mimalloc.
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }
}

// SAFETY: every call is passed on unchanged, and counting neither allocates nor panics.
unsafe impl<A: GlobalAlloc> GlobalAlloc for CountingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: the caller's promises hold.
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        // SAFETY: the caller's promises hold.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size);
        // SAFETY: the caller's promises hold.
        unsafe { self.0.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises hold.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Allocated {
    pub(super) calls: u64,
    pub(super) bytes: u64,
}

// Neither has a destructor, so both work for as long as the thread allocates.
thread_local! {
    static OF_THREAD: Cell<Allocated> = const { Cell::new(Allocated { calls: 0, bytes: 0 }) };
    /// False inside [`uncounted`].
    static IS_COUNTING: Cell<bool> = const { Cell::new(true) };
}

/// The number of [`ProcessCounts`]. Threads add to the shared counts only while there is one, as that is slow.
static READERS: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicCount = AtomicCount::new(0);
static BYTES: AtomicCount = AtomicCount::new(0);

#[inline(always)]
fn count(size: usize) {
    if !IS_COUNTING.get() {
        return;
    }
    OF_THREAD.with(|counts| {
        let Allocated { calls, bytes } = counts.get();
        counts.set(Allocated { calls: calls.wrapping_add(1), bytes: bytes.wrapping_add(size as u64) });
    });
    if READERS.load(Relaxed) != 0 {
        count_for_process(size);
    }
}

#[cold]
fn count_for_process(size: usize) {
    CALLS.fetch_add(1, Relaxed);
    BYTES.fetch_add(size as _, Relaxed);
}

/// The calling thread's counts so far.
#[inline]
pub(super) fn of_thread() -> Allocated {
    OF_THREAD.get()
}

/// Does work of perfuse's own, whose allocations no section sees. It takes the same instructions inside another such
/// call, so that a calibration holds outside.
#[inline]
pub(super) fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            IS_COUNTING.set(self.0);
        }
    }
    let _restore = Restore(IS_COUNTING.replace(false));
    work()
}

/// Fails unless the global allocator counts.
pub(super) fn check_installed() -> Result<()> {
    let was_counting = IS_COUNTING.replace(true);
    let before = OF_THREAD.get();
    drop(black_box(Box::new(0u8)));
    IS_COUNTING.set(was_counting);
    let is_installed = OF_THREAD.replace(before) != before;
    if is_installed {
        // Sums over all threads have had it too.
        if READERS.load(Relaxed) != 0 {
            CALLS.fetch_sub(1, Relaxed);
            BYTES.fetch_sub(1, Relaxed);
        }
        return Ok(());
    }
    let message = "allocations are not counted in this program; add `#[global_allocator] static ALLOCATOR: \
                   perfuse::measure::CountingAllocator = perfuse::measure::CountingAllocator::system();`";
    Err(Error::new(ErrorKind::UnsupportedEvent, message))
}

/// The counts of all threads, which grow while one of these exists.
#[derive(Debug)]
pub(super) struct ProcessCounts(());

impl ProcessCounts {
    pub(super) fn start() -> Result<Self> {
        if size_of::<AtomicCount>() < size_of::<u64>() {
            let message = "this CPU has no 64-bit atomics to sum the allocations of all threads; measure one thread";
            return Err(Error::new(ErrorKind::UnsupportedEvent, message));
        }
        READERS.fetch_add(1, Relaxed);
        Ok(Self(()))
    }

    pub(super) fn read(&self) -> Allocated {
        Allocated { calls: CALLS.load(Relaxed) as _, bytes: BYTES.load(Relaxed) as _ }
    }
}

impl Drop for ProcessCounts {
    fn drop(&mut self) {
        READERS.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use crate::{ErrorKind, measure};

    /// This program has the system's allocator.
    #[test]
    fn without_the_wrapper_allocations_are_an_error_and_no_zero() {
        let error = measure("allocations", || vec![1]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnsupportedEvent);
        assert!(error.to_string().contains("#[global_allocator]"), "{error}");
    }
}
