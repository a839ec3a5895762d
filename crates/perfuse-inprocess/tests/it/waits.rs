//! Time off the CPU.

use perfuse_inprocess::{Filter, MeasureExt, Profile, Profiler, Waits};
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

const NAP: Duration = Duration::from_millis(400);

#[inline(never)]
fn block_the_worker() -> Duration {
    let start = Instant::now();
    thread::sleep(NAP);
    start.elapsed()
}

#[inline(never)]
fn sleep_outside_a_poll() {
    thread::sleep(black_box(NAP));
    black_box(());
}

fn waited(profile: &Profile, filter: Filter) -> Duration {
    let part = profile.filtered(&filter);
    Duration::from_nanos(part.events().filter(|event| event.is_off_cpu()).map(|event| event.period()).sum())
}

#[testkit::workload]
fn waits_in_and_outside_polls(_: &[String]) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    for waits in [Waits::InPolls, Waits::All] {
        let profiler = Profiler::builder().waits(waits).debug_info(false).start().unwrap();
        let blocking = runtime.spawn(async { block_the_worker() }.labelled("blocking"));
        let polite = runtime.spawn(async { tokio::time::sleep(NAP).await }.labelled("polite"));
        sleep_outside_a_poll();
        let blocked = runtime.block_on(blocking).unwrap();
        runtime.block_on(polite).unwrap();
        let profile = profiler.stop().unwrap();

        let found = waited(&profile, Filter::new().label("blocking").through("block_the_worker"));
        testkit::assert_near(&format!("{:?}", profile.notes()), found.div_duration_f64(blocked), 1.0, 0.05);
        assert!(waited(&profile, Filter::new().label("polite")) < NAP / 4);
        let outside = waited(&profile, Filter::new().through("sleep_outside_a_poll"));
        if waits == Waits::All {
            assert!(outside >= NAP.mul_f64(0.95), "{outside:?}");
        } else {
            assert_eq!(outside, Duration::ZERO);
            assert!(waited(&profile, Filter::new()) < blocked + NAP / 4);
        }
    }
}

#[testkit::test(Native, TimeShares)]
fn a_poll_that_blocks_its_worker_shows_with_its_stack() {
    testkit::run(&mut testkit::command("waits_in_and_outside_polls"));
}

#[testkit::test(Native, TimeShares, Root)]
fn an_ordinary_user_sees_it_too() {
    let [path, flag] = testkit::program("waits_in_and_outside_polls");
    testkit::run(testkit::nobody(path).arg(flag));
}
