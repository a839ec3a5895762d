//! Counting, against the real kernel.
#![allow(unsafe_code, reason = "tests cause their events with system calls")]

mod basics;
mod child;
mod exact;
#[cfg(target_arch = "aarch64")]
mod hardware;
mod local;
mod strangers;
mod system;
mod targets;
mod unprivileged;

use perfuse::{Counter, Event, event::Breakpoint, measure::CountingAllocator};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{cell::Cell, fs, panic, path::PathBuf};
use testkit::FreshPages;

/// It also sees the allocations of perfuse, which the wrapper around it leaves out.
struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises hold.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises hold.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator<Counting> = CountingAllocator::new(Counting);

/// How often the calling thread has allocated.
pub(crate) fn allocations() -> usize {
    ALLOCATIONS.get()
}

/// Runs `work` in a fork of this process, which must not panic.
#[track_caller]
pub(crate) fn in_child(work: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the child leaves by `_exit`, and the parent waits for it.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err().into()),
            pid => libc::waitpid(pid, &mut status, 0),
        };
    }
    assert_eq!(status, 0, "the child failed");
}

/// A file of procfs or sysfs with another value, until this is dropped.
pub(crate) struct Setting(PathBuf, String);

impl Setting {
    pub(crate) fn new(path: &str, value: impl ToString) -> Self {
        let old = Self(path.into(), fs::read_to_string(path).unwrap());
        fs::write(path, value.to_string()).unwrap();
        old
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        fs::write(&self.0, &self.1).unwrap();
    }
}

fn running(event: impl Into<Event>) -> Counter {
    Counter::builder(event).enabled(true).open().unwrap()
}

fn touch(pages: usize) {
    FreshPages::new(pages).touch();
}

/// Asserts `pages` faults, and a few more for the code that runs for the first time.
#[track_caller]
fn assert_faults(count: perfuse::Count, pages: u64) {
    assert!(count.value().is_some_and(|faults| (pages..pages + 100).contains(&faults)), "{count:?} for {pages} pages");
}

/// A word whose stores a breakpoint counts. Each has a cache line to itself, as Arm may report a neighbour's.
#[repr(align(64))]
struct Watched(AtomicU32);

impl Watched {
    const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    fn breakpoint(&self) -> Breakpoint {
        Breakpoint::writes_to(self.0.as_ptr())
    }

    fn store(&self, times: u32) {
        (0..times).for_each(|value| self.0.store(value, Ordering::Relaxed));
    }
}

/// The calling thread's context switches, by the scheduler's own accounts.
fn own_switches() -> u64 {
    // SAFETY: all zeroes is a valid usage, which the call overwrites.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64
}

/// Sleeps until the calling thread has been switched out at least this often.
fn be_switched(times: u64) {
    let goal = own_switches() + times;
    while own_switches() < goal {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// The first two CPUs that this thread may use.
fn two_cpus() -> [u32; 2] {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    *perfuse::system::parse_cpu_list(list).unwrap().first_chunk().unwrap()
}
