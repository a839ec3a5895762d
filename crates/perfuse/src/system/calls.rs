//! The facts that take a call and not a file.

// Calls into libc.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

/// The size of a page, in bytes.
#[doc(hidden)]
pub fn page_size() -> usize {
    // SAFETY: takes a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The kernel's id of the calling thread, as [`Target::Thread`](crate::Target::Thread) takes it.
pub fn thread_id() -> u32 {
    // SAFETY: takes no argument.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The CPU time of all the threads that a process has or had, in nanoseconds. Any user may ask.
#[cfg(feature = "stat")]
pub(crate) fn process_cpu_time(pid: u32) -> Option<u64> {
    let mut clock = 0;
    // SAFETY: all zeroes is a valid time, and both calls write to locals of the right types.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let is_read = libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        is_read.then_some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

/// The CPU time of the calling thread, in nanoseconds.
#[cfg(feature = "measure")]
pub(crate) fn thread_cpu_time() -> u64 {
    // SAFETY: all zeroes is a valid time, which the call overwrites.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// How often a thread has left a CPU.
#[cfg(feature = "measure")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadSwitches {
    /// To sleep.
    pub(crate) voluntary: u64,
    /// Because it was preempted.
    pub(crate) involuntary: u64,
}

/// Those of the calling thread.
#[cfg(feature = "measure")]
pub(crate) fn own_switches() -> ThreadSwitches {
    // SAFETY: all zeroes is a valid usage, which the call overwrites.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    ThreadSwitches { voluntary: usage.ru_nvcsw as u64, involuntary: usage.ru_nivcsw as u64 }
}

fn limits(resource: libc::c_int) -> libc::rlimit {
    let mut limits = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: writes to a local of the right type.
    unsafe { libc::getrlimit(resource as _, &mut limits) };
    limits
}

/// The limits of open descriptors.
pub(crate) struct FileLimits {
    pub(crate) soft: u64,
    pub(crate) hard: u64,
}

pub(crate) fn file_limits() -> FileLimits {
    let limits = limits(libc::RLIMIT_NOFILE as _);
    FileLimits { soft: limits.rlim_cur as _, hard: limits.rlim_max as _ }
}

/// Raises this process's soft limit of open descriptors to the hard one, and tells whether it rose.
///
/// An event takes a descriptor for each thread or CPU. The library never does this by itself, as children inherit the
/// limit and `select` breaks above 1,024.
pub fn raise_file_limit() -> bool {
    let old = limits(libc::RLIMIT_NOFILE as _);
    let new = libc::rlimit { rlim_cur: old.rlim_max, ..old };
    // SAFETY: reads a local of the right type.
    old.rlim_cur < old.rlim_max && unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &new) } == 0
}

/// The bytes that this process may lock (`ulimit -l`), or `None` if there is no limit.
#[doc(hidden)]
pub fn locked_memory_limit() -> Option<u64> {
    let limit = limits(libc::RLIMIT_MEMLOCK as _).rlim_cur;
    (limit != libc::RLIM_INFINITY).then_some(limit as _)
}

#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "newer compilers call `__cpuid` safe")]
pub(super) fn hypervisor_bit() -> bool {
    // SAFETY: every x86-64 CPU has this instruction and this leaf.
    unsafe { std::arch::x86_64::__cpuid(1) }.ecx >> 31 == 1
}

/// Does a little work in user mode, the kernel and the memory system: it writes to a new page, and gives that back.
pub(crate) fn touch_fresh_page() {
    let page = new_page();
    // SAFETY: the page is writable, and nothing else knows of it.
    unsafe {
        page.cast::<u8>().write_volatile(1);
        libc::munmap(page, page_size());
    }
}

fn new_page() -> *mut libc::c_void {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping, at a place of the kernel's choice.
    let page = unsafe { libc::mmap(std::ptr::null_mut(), page_size(), access, kind, -1, 0) };
    if page == libc::MAP_FAILED {
        std::alloc::handle_alloc_error(std::alloc::Layout::new::<u32>());
    }
    page
}

/// A word on a page that the kernel zeroes in the child of a fork, however the fork was made.
static MARK: AtomicPtr<AtomicU32> = AtomicPtr::new(std::ptr::null_mut());
/// The highest generation given out, which a fork does copy.
static LAST_GENERATION: AtomicU32 = AtomicU32::new(0);

/// A number that changes in the child of a fork, where the mappings of events are gone. After the first call it costs
/// two loads.
#[inline]
pub(crate) fn fork_generation() -> u32 {
    // SAFETY: the pointer is null, or to a page that is never unmapped.
    match unsafe { MARK.load(Ordering::Acquire).as_ref() }.map(|mark| mark.load(Ordering::Relaxed)) {
        None | Some(0) => new_generation(),
        Some(generation) => generation,
    }
}

#[cold]
fn new_generation() -> u32 {
    if MARK.load(Ordering::Acquire).is_null() {
        let page = new_page();
        // SAFETY: the page is either published for good, or unmapped before anyone has seen it.
        unsafe {
            if libc::madvise(page, page_size(), libc::MADV_WIPEONFORK) != 0 {
                // A sandbox forbids the advice, which leaves the forks that libc makes.
                libc::pthread_atfork(None, None, Some(wipe));
            }
            if MARK.compare_exchange(std::ptr::null_mut(), page.cast(), Ordering::AcqRel, Ordering::Acquire).is_err() {
                libc::munmap(page, page_size());
            }
        }
    }
    // SAFETY: set above, to a page that is never unmapped.
    let mark = unsafe { &*MARK.load(Ordering::Acquire) };
    let fresh = LAST_GENERATION.fetch_add(1, Ordering::Relaxed) + 1;
    mark.compare_exchange(0, fresh, Ordering::Relaxed, Ordering::Relaxed).err().unwrap_or(fresh)
}

extern "C" fn wipe() {
    // SAFETY: the pointer is null, or to a page that is never unmapped.
    if let Some(mark) = unsafe { MARK.load(Ordering::Acquire).as_ref() } {
        mark.store(0, Ordering::Relaxed);
    }
}
