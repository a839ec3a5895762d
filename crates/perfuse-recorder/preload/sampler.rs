//! Which allocations are sampled.
//!
//! A thread's allocations are one stream of bytes, which is cut into intervals. In each, one byte is picked at random,
//! and the allocation that has it stands for the whole interval. So every byte is as likely to be picked as any other,
//! whatever the pattern of sizes, and a total is off by less than one interval. An allocation that is larger than an
//! interval is always sampled, and stands for itself.

use crate::blocks::{self, Block};
use crate::next::{self, Timespec};
use crate::{cpu, recorder};
use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering};

/// The first intervals are short, so that a program which allocates little has samples too.
const FIRST_INTERVAL: u64 = 16 << 10;
const USUAL_INTERVAL: u64 = 256 << 10;
const LONGEST_INTERVAL: u64 = 64 << 20;
/// A short interval is doubled after this many samples.
const FIRST_STEP: u64 = 64;
/// Any other is doubled after this many, if they came closer together than `SPACING` nanoseconds. So each doubling of a
/// total has this many samples or more, and a long run has few enough to cost little.
const STEP: u64 = 512;
const SPACING: u64 = 5_000_000;
/// It is halved again when they come this many times further apart.
const SLACK: u64 = 4;

/// All zeroes is a thread that has not allocated yet.
#[repr(C)]
pub(crate) struct Thread {
    /// The bytes before the one that is picked.
    before: Cell<u64>,
    /// The length of the interval that it is in.
    interval: Cell<u64>,
    /// The bytes from it to the end of that.
    rest: Cell<u64>,
    pub(crate) is_searching: Cell<bool>,
}

// Rust's own thread-local variables go through a call that may allocate.
core::arch::global_asm!(
    ".pushsection .tbss, \"awT\", %nobits",
    ".p2align 3",
    ".globl perfuse_heap_thread",
    ".hidden perfuse_heap_thread",
    "perfuse_heap_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

// Threads may race on these, which only shifts the moment at which the interval changes.
static INTERVAL: AtomicU64 = AtomicU64::new(FIRST_INTERVAL);
/// The samples of the present step, and when that began.
static SAMPLES: AtomicU64 = AtomicU64::new(0);
static STEP_BEGAN: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub(crate) fn passes_over(size: usize) -> bool {
    let thread = cpu::thread();
    let size = size as u64;
    let passes = size <= thread.before.get() && size < thread.interval.get();
    if passes {
        thread.before.set(thread.before.get() - size);
    }
    passes
}

/// Takes an allocation that was not passed over.
pub(crate) fn consider(address: usize, size: usize) {
    let Some(page) = recorder::connect() else { return };
    let thread = cpu::thread();
    let size = size as u64;
    let now = now();
    if thread.interval.get() == 0 {
        thread.pick(now);
    }
    let is_large = size >= thread.interval.get().max(INTERVAL.load(Ordering::Relaxed));
    let bytes = if is_large { size } else { thread.advance(size, now) };
    if bytes == 0 {
        return;
    }
    let mut block = Block { number: page.last_block.fetch_add(1, Ordering::Relaxed).wrapping_add(1), bytes };
    if block.number != 0 && !blocks::put(address, block) {
        block.number = 0;
    }
    pace(now);
    recorder::allocated(block, size, is_large);
}

impl Thread {
    /// Picks a byte in the interval after the present one.
    fn pick(&self, seed: u64) {
        let interval = INTERVAL.load(Ordering::Relaxed);
        let picked = scramble(seed ^ (&raw const *self).addr() as u64 ^ self.rest.get() << 32) & (interval - 1);
        self.before.set(self.rest.get() + picked);
        self.interval.set(interval);
        self.rest.set(interval - picked);
    }

    /// Moves on by an allocation, and returns the bytes that it stands for.
    fn advance(&self, mut size: u64, now: u64) -> u64 {
        let mut bytes = 0;
        while size > self.before.get() {
            size -= self.before.get();
            bytes += self.interval.get();
            self.pick(now.wrapping_add(bytes));
        }
        self.before.set(self.before.get() - size);
        bytes
    }
}

/// Keeps the cost of sampling small, however fast the program allocates.
fn pace(now: u64) {
    let interval = INTERVAL.load(Ordering::Relaxed);
    let samples = SAMPLES.fetch_add(1, Ordering::Relaxed) + 1;
    let elapsed = now.saturating_sub(STEP_BEGAN.load(Ordering::Relaxed));
    let next = match interval {
        ..USUAL_INTERVAL if samples >= FIRST_STEP => 2 * interval,
        _ if samples >= STEP && elapsed < samples * SPACING => LONGEST_INTERVAL.min(2 * interval),
        _ if samples >= STEP => interval,
        _ if interval > USUAL_INTERVAL && elapsed > samples.max(SLACK) * SLACK * SPACING => interval / 2,
        _ => return,
    };
    INTERVAL.store(next, Ordering::Relaxed);
    SAMPLES.store(0, Ordering::Relaxed);
    STEP_BEGAN.store(now, Ordering::Relaxed);
}

fn now() -> u64 {
    const CLOCK_MONOTONIC: i32 = 1;
    let mut time = Timespec::default();
    // SAFETY: it writes to the local.
    unsafe { next::clock_gettime(CLOCK_MONOTONIC, &mut time) };
    time.seconds as u64 * 1_000_000_000 + time.nanoseconds as u64
}

/// The last step of SplitMix64. The clock is the seed, so that a forked child does not repeat its parent's picks.
fn scramble(seed: u64) -> u64 {
    let mixed = (seed ^ seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Makes this thread pass over all its allocations.
pub(crate) fn give_up() {
    let thread = cpu::thread();
    thread.before.set(u64::MAX);
    thread.interval.set(u64::MAX);
}
