//! Work with a known cost.

use std::time::Duration;

/// The size of a page, in bytes.
pub fn page_size() -> usize {
    // SAFETY: takes a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The CPU time of the calling thread.
pub fn thread_cpu_time() -> Duration {
    // SAFETY: all zeroes is a valid time, which the call overwrites.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now);
        now
    };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Computes for a number of turns with no call, even unoptimized, so that samples land in the caller.
#[inline(always)]
pub fn spin_turns(mut turns: u64) {
    let mut state = turns;
    while turns > 0 {
        state = (state & 0xffff) * 31 + 7;
        turns -= 1;
        if !cfg!(debug_assertions) {
            state = std::hint::black_box(state);
        }
    }
}

/// Computes in the caller's own frame until the thread has used `time` more CPU time.
#[inline(always)]
pub fn spin(time: Duration) {
    let end = thread_cpu_time() + time;
    while thread_cpu_time() < end {
        spin_turns(50_000);
    }
}

/// Mapped pages, each of which faults exactly once.
#[derive(Debug)]
pub struct FreshPages {
    start: usize,
    pages: usize,
    page_size: usize,
}

impl FreshPages {
    pub fn new(pages: usize) -> Self {
        let page_size = page_size();
        let length = (pages + 1) * page_size;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping, at a place of the kernel's choice.
        let start = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            libc::madvise(start, length, libc::MADV_NOHUGEPAGE);
            start
        };
        Self { start: start as usize, pages, page_size }
    }

    /// The address of the first page.
    pub fn address(&self) -> u64 {
        self.start as u64
    }

    /// Writes to each page.
    #[inline(always)]
    pub fn touch(&mut self) {
        let mut page = 0;
        while page < self.pages {
            // SAFETY: inside the mapping, which is writable and ours alone.
            unsafe { ((self.start + page * self.page_size) as *mut u8).write_volatile(1) };
            page += 1;
        }
    }
}

impl Drop for FreshPages {
    fn drop(&mut self) {
        // SAFETY: exactly the mapping that `new` made.
        unsafe { libc::munmap(self.start as *mut _, (self.pages + 1) * self.page_size) };
    }
}

/// C source of `split [SECONDS] [THREADS]`: 60, 30 and 10% of its time go to `sixty`, `thirty` and `ten`, which are
/// called by `rounds`.
pub const SPLIT_C: &str = include_str!("../workloads/split.c");

/// The same shares in Rust, for one thread. It is also the workload `split [SECONDS]` of every test binary.
pub fn split(total: Duration) {
    // The names must survive as symbols, and identical bodies would be merged.
    macro_rules! burner {
        ($name:ident, $turns:literal) => {
            #[inline(never)]
            fn $name(until: Duration) {
                while thread_cpu_time() < until {
                    spin_turns($turns);
                }
            }
        };
    }
    burner!(sixty, 50_000);
    burner!(thirty, 50_001);
    burner!(ten, 50_002);
    let start = thread_cpu_time();
    for round in 0..3 {
        let at = |part: f64| start + total.mul_f64((f64::from(round) + part) / 3.0);
        sixty(at(0.6));
        thirty(at(0.9));
        ten(at(1.0));
    }
}

mod workload {
    #[crate::workload]
    fn split(args: &[String]) {
        let seconds = args.first().map_or(1.0, |text| text.parse().expect("seconds"));
        super::split(std::time::Duration::from_secs_f64(seconds));
    }
}
