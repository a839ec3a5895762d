//! Time off the CPU.

use super::*;
use std::time::{Duration, Instant};
use testkit::{Running, assert_near, run};

#[inline(never)]
fn doze() {
    std::thread::sleep(Duration::from_millis(200));
    std::hint::black_box(());
}

/// Computes for 0.5 s and sleeps for 1 s, and prints the microseconds that the sleeps and the whole really took.
#[testkit::workload]
fn rec_waits(_: &[String]) {
    let (start, mut asleep) = (Instant::now(), Duration::ZERO);
    for _ in 0..5 {
        burn(0.1);
        let before = Instant::now();
        doze();
        asleep += before.elapsed();
    }
    println!("{} {}", asleep.as_micros(), start.elapsed().as_micros());
}

fn micros(weight: &str, name: &str) -> f64 {
    let stacks = folded(&format!("--weight {weight}"));
    stacks.iter().filter(|(frames, _)| frames.iter().any(|frame| frame.contains(name))).map(|s| s.1 as f64).sum()
}

fn assert_adds_up(mut command: Command) {
    let truth: Vec<f64> = run(&mut command).stdout.split_whitespace().map(|word| word.parse().unwrap()).collect();
    assert_near("asleep", micros("off-cpu", "doze"), truth[0], truth[0] / 20.0);
    // A busy host stretches the timer's second beyond the thread's own.
    let computing = micros("wall", "burn") - micros("off-cpu", "burn");
    assert!((475e3..=1.05 * (truth[1] - truth[0])).contains(&computing), "{computing}");
    assert_near("wall time", micros("wall", "burn") + micros("wall", "doze"), truth[1], truth[1] / 20.0);
}

#[testkit::test(TimeShares, Root, Arch(&["x86_64", "aarch64"]), Native)]
fn computing_and_sleeping_add_up() {
    assert_adds_up(record("--off-cpu", "rec_waits"));
    assert!(micros("off-cpu", "schedule") > 900e3);
}

#[testkit::test(TimeShares, Root, Arch(&["x86_64"]), Native)]
fn they_add_up_without_privilege_too() {
    assert_adds_up(record_as_nobody("--off-cpu", "rec_waits"));
    assert_noted(&report(""), "kernel frames");
}

#[testkit::workload]
fn rec_asleep(_: &[String]) {
    std::fs::write("asleep", "").unwrap();
    std::thread::park_timeout(Duration::from_secs(60));
}

#[testkit::test(Arch(&["x86_64"]), Native)]
fn a_thread_that_sleeps_throughout_has_its_stack() {
    let target = Running::start(&mut testkit::command("rec_asleep"));
    let state = || std::fs::read_to_string(format!("/proc/{}/stat", target.pid())).unwrap();
    testkit::wait_until("it sleeps", || std::fs::exists("asleep").unwrap() && state().contains(") S "));
    let start = Instant::now();
    run(&mut perfuse(&format!("record -e cpu-clock --off-cpu --duration 300ms -p {}", target.pid())));
    let most = start.elapsed().as_micros() as f64;
    assert!((299e3..most).contains(&micros("off-cpu", "park_timeout")), "{:?}", folded("--weight off-cpu"));
}

/// Sleeps as briefly as it can, until the file `stop` appears or for the seconds given, and prints its life in microseconds.
#[testkit::workload]
fn rec_naps(args: &[String]) {
    let start = Instant::now();
    std::fs::write("/proc/self/timerslack_ns", "1").unwrap();
    std::fs::write("napping", "").unwrap();
    while start.elapsed().as_secs_f64() < args[0].parse().unwrap() && !std::fs::exists("stop").unwrap() {
        std::thread::sleep(Duration::from_micros(25));
    }
    println!("{}", start.elapsed().as_micros());
}

fn assert_wall_time_is_life(mut command: Command) {
    let life: f64 = run(&mut command).stdout.trim().parse().unwrap();
    assert_near("wall time", micros("wall", ""), life, life / 20.0);
}

#[testkit::test(TimeShares, Root, Native)]
fn wall_time_is_a_threads_life_however_often_it_switches() {
    assert_wall_time_is_life(record("--off-cpu --call-graph fp", "rec_naps 0.8"));
}

#[testkit::test(TimeShares, Root, Native)]
fn wall_time_includes_the_kernel_that_an_ordinary_user_cannot_sample() {
    assert_wall_time_is_life(record_as_nobody("--off-cpu", "rec_naps 0.8"));
}

#[testkit::test(Root, Native, Arch(&["x86_64", "aarch64"]))]
fn waits_from_before_the_attachment_are_not_recorded() {
    let target = Running::start(testkit::command("rec_naps").arg("60"));
    testkit::wait_until("it naps", || std::fs::exists("napping").unwrap());
    run(&mut perfuse(&format!("record --off-cpu --duration 100ms -p {}", target.pid())));
    stop_forever();
    let report = report("--event offcpu-time");
    // The first wait may have begun before the events did.
    assert!(
        number(&report["samples"]) > 10.0 && number(&report["stacks"]["none"]) <= 1.0 + number(&report["lost"]),
        "{report}"
    );
}
