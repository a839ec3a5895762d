//! How much the in-process profiler slows a program at 999 Hz, beside pprof-rs.
//!
//! The time of a fixed piece of work varies by more than the effect. So the program watches the clock and adds up its
//! own short pauses, which are the interrupts and signal handlers. Pauses of over 200 µs are other threads' turns on its
//! CPU and are left out, so the figures hold for a machine with a CPU to spare for the unwinding thread.

#[cfg(feature = "inprocess")]
fn main() {
    use std::{
        hint::black_box,
        time::{Duration, Instant},
    };
    use testkit::{Goal, figure};

    const RUN: Duration = Duration::from_millis(600);

    /// The pauses of a run, under `depth` frames.
    #[inline(never)]
    fn pauses(depth: usize) -> Duration {
        if depth > 0 {
            return black_box(pauses(black_box([depth; 8])[0] - 1));
        }
        let (mut last, mut ran, mut paused) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        while ran < RUN {
            let now = Instant::now();
            let gap = Some(now - last).filter(|gap| gap.as_micros() < 200).unwrap_or_default();
            ran += gap;
            paused += if gap.as_nanos() > 500 { gap } else { Duration::ZERO };
            last = now;
        }
        paused
    }

    let builder = || perfuse_inprocess::Profiler::builder().frequency(999).debug_info(false);
    let mut by_frame_pointers = || {
        let _profiler = builder().frame_pointers().start().unwrap();
        pauses(20)
    };
    let mut ours = || {
        let profiler = builder().start().unwrap();
        let paused = pauses(20);
        OURS.set(profiler.stop().unwrap().samples());
        paused
    };
    let mut theirs = || {
        let profiler = pprof::ProfilerGuard::new(999).unwrap();
        let paused = pauses(20);
        THEIRS.set(profiler.report().build_unresolved().unwrap().data.values().sum::<isize>() as u64);
        paused
    };
    thread_local! {
        static OURS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
        static THEIRS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
    }
    let times = peers::medians(11, [&mut || pauses(20), &mut ours, &mut theirs, &mut by_frame_pointers]);
    let [bare, ours, theirs, by_frame_pointers] = times.map(|paused| 100.0 * paused.as_secs_f64() / RUN.as_secs_f64());
    let (ours, theirs, samples) = (ours - bare, theirs - bare, [OURS.get(), THEIRS.get()]);
    assert!(ours > 0.0 && theirs > 0.0, "the machine is too noisy to tell a profiler from none; run this again");
    let detail = format!("{} samples in {RUN:?}; the machine's own pauses of {bare:.2}% are taken off", samples[0]);
    figure("in-process profiler at 999 Hz: slowdown, %", ours, Goal::AtMost(3.0), &detail);
    // pprof-rs's timer fires at most once a scheduler tick, so it may take fewer samples than it was asked for.
    let detail = format!("{ours:.2}% for {} samples; pprof-rs {theirs:.2}% for {}", samples[0], samples[1]);
    figure(
        "in-process profiler: slowdown over pprof-rs's, both set to 999 Hz",
        ours / theirs,
        Goal::AtMost(1.0),
        &detail,
    );
    let each = (ours / samples[0] as f64) / (theirs / samples[1] as f64);
    figure("in-process profiler: slowdown for each sample over pprof-rs's", each, Goal::AtMost(1.0), &detail);
    // The kernel then copies no stack, and what is left is mostly its timer's interrupt.
    let slowdown = by_frame_pointers - bare;
    figure("the same with `frame_pointers`", each * slowdown / ours, Goal::None, &format!("{slowdown:.2}%"));
}

#[cfg(not(feature = "inprocess"))]
fn main() {
    eprintln!("this benchmark needs `--features inprocess`");
    std::process::exit(2);
}
