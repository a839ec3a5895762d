//! Spends 75 and 25 percent of its time on two lines, all of it in inlined code of the standard library.

use std::hint::black_box;
use std::time::{Duration, Instant};

#[inline(never)]
fn loops(x: u64, turns: u64) -> u64 {
    let x = (0..3 * turns).fold(x, |x, i| x.wrapping_mul(x).wrapping_add(i)); // three quarters
    (0..turns).fold(x, |x, i| x.wrapping_mul(x).wrapping_add(i)) // one quarter
}

fn main() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(600) {
        black_box(loops(black_box(3), black_box(1_000_000)));
    }
}
