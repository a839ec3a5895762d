//! What the counting allocator adds to a `malloc` and a `free`.

use perfuse::measure::CountingAllocator;
use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::time::Duration;
use testkit::{Goal, figure};

const PAIRS: u32 = 1_000_000;

/// One size and no other work, so that each block comes from the thread's cache and counting weighs the most.
#[inline(never)]
fn pairs(allocator: &impl GlobalAlloc) -> Duration {
    peers::cpu_time(|| {
        for _ in 0..PAIRS {
            let layout = black_box(Layout::new::<[u64; 8]>());
            // SAFETY: the layout is not empty, and the block is freed once, with the same layout.
            unsafe {
                let block = black_box(allocator.alloc(layout));
                assert!(!block.is_null());
                allocator.dealloc(block, layout);
            }
        }
    })
}

fn main() {
    let times = peers::medians(51, [&mut || pairs(&System), &mut || pairs(&CountingAllocator::system())]);
    let [plain, counted] = times.map(|time| time.as_nanos() as f64 / f64::from(PAIRS));
    let detail = format!("{counted:.1} ns; {plain:.1} ns without counting");
    figure(
        "counting allocator: added to a malloc and free, %",
        100.0 * (counted / plain - 1.0),
        Goal::AtMost(10.0),
        &detail,
    );
}
