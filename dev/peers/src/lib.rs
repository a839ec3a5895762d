//! What the library benchmarks share. Each program in `bin` prints its figures, with their targets.

use std::time::Duration;

/// Runs the contestants in turn for `rounds` rounds and returns each one's median. A contestant returns the time of
/// its own measured part.
pub fn medians<const N: usize>(rounds: usize, contestants: [&mut dyn FnMut() -> Duration; N]) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        for turn in 0..N {
            let which = (round + turn) % N;
            times[which].push(contestants[which]());
        }
    }
    times.map(|mut times| {
        times.sort();
        times[rounds / 2]
    })
}

/// The thread's CPU time in `work`.
pub fn cpu_time(work: impl FnOnce()) -> Duration {
    let start = testkit::thread_cpu_time();
    work();
    testkit::thread_cpu_time() - start
}
