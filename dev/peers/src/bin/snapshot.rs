//! How long it takes to read the in-process profiler while it runs.

#[cfg(feature = "inprocess")]
fn main() {
    use perfuse_inprocess::{Profile, Profiler};
    use std::collections::{BTreeMap, HashMap};
    use std::hint::black_box;
    use std::time::{Duration, Instant};
    use testkit::{Goal, figure};

    const INTERVAL: Duration = Duration::from_millis(100);
    const WARM_UP: usize = 10;
    const READINGS: usize = 50;

    /// Runs through many functions, of the program and of the C library.
    fn work() {
        let start = Instant::now();
        while start.elapsed() < INTERVAL {
            let mut words: Vec<String> = (0..2000).map(|number| format!("{:e}", f64::from(number).sin())).collect();
            words.sort();
            let ordered: BTreeMap<_, _> = words.iter().map(|word| (word.to_uppercase(), word.parse::<f64>())).collect();
            black_box(ordered.into_iter().collect::<HashMap<_, _>>());
        }
    }

    let time = |what: &str, read: fn(&Profiler) -> perfuse::Result<Profile>| {
        let profiler = Profiler::start().unwrap();
        let mut samples = 0;
        let mut reading = || {
            work();
            let start = Instant::now();
            samples = read(&profiler).unwrap().samples();
            1000.0 * start.elapsed().as_secs_f64()
        };
        let mut times: Vec<f64> = std::iter::repeat_with(&mut reading).take(WARM_UP + READINGS).collect();
        let first = times[0];
        let warm = &mut times[WARM_UP..];
        warm.sort_by(f64::total_cmp);
        let (median, slowest) = (warm[READINGS / 2], warm[READINGS - 1]);
        let detail =
            format!("slowest of {READINGS}: {slowest:.1}; the first: {first:.1}; {samples} samples in the last");
        figure(what, median, Goal::AtMost(20.0), &detail);
    };
    time("in-process profiler: `take` every 100 ms, once warm, ms", Profiler::take);
    time("in-process profiler: `snapshot` every 100 ms, once warm, ms", Profiler::snapshot);
}

#[cfg(not(feature = "inprocess"))]
fn main() {
    eprintln!("this benchmark needs `--features inprocess`");
    std::process::exit(2);
}
