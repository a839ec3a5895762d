//! Each kind of event, with an exact number of samples.

use super::*;
use std::sync::atomic::{AtomicU32, Ordering};
use testkit::{FreshPages, assert_near, run};

#[unsafe(no_mangle)]
#[inline(never)]
#[allow(unsafe_code, reason = "a probe needs a plain name")]
extern "C" fn rec_probed() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed);
    std::hint::black_box(std::os::unix::process::parent_id());
}

#[testkit::workload]
fn rec_calls(_: &[String]) {
    (0..100).for_each(|_| rec_probed());
    std::thread::spawn(|| (0..100).for_each(|_| rec_probed())).join().unwrap();
}

#[inline(never)]
fn touch_pages(pages: usize) {
    FreshPages::new(pages).touch();
}

#[testkit::workload]
fn rec_faults(args: &[String]) {
    touch_pages(args[0].parse().unwrap());
}

#[testkit::test]
fn a_period_gives_one_sample_in_so_many_events() {
    run(&mut record("-e page-faults -c 10 -d", "rec_faults 2000"));
    let stacks = folded("");
    let all: u64 = stacks.iter().map(|stack| stack.1).sum();
    assert_near("samples", share(&stacks, "touch_pages") * all as f64 / 100.0, 200.0, 3.0);
    assert_eq!(report("")["events"][0]["period"], 10 * all);
}

#[testkit::test]
fn every_member_of_a_group_is_sampled_at_its_own_rate() {
    run(&mut record("-e {page-faults/period=10/,minor-faults/period=20/},cpu-clock", "rec_faults 4000"));
    let events = &report("")["events"];
    assert_near("the leader", number(&events[0]["samples"]), 430.0, 35.0);
    assert_near("the member", number(&events[1]["samples"]), number(&events[0]["samples"]) / 2.0, 4.0);
    assert_eq!(events[2]["name"], "cpu-clock");
}

#[testkit::test(Tracefs, Tool("perf"))]
fn each_hit_of_a_tracepoint_is_a_sample_that_perf_can_read() {
    run(&mut record("-e syscalls:sys_enter_getppid", "rec_calls"));
    assert_eq!(report("")["samples"], 200);
    assert_eq!(share(&folded(""), "rec_probed"), 100.0);
    let script = run(Command::new("perf").args(["script", "-G"])).stdout;
    assert_eq!(script.matches("syscalls:sys_enter_getppid").count(), 200, "{script}");
}

#[testkit::test(Uprobes, Tracefs)]
fn each_call_under_a_uprobe_is_a_sample() {
    let [program, _] = testkit::program("rec_calls");
    run(&mut record(&format!("-e uprobe:{program}:rec_probed"), "rec_calls"));
    assert_eq!(samples_of(&report(""), "symbol", "rec_probed"), 200.0);
}

#[testkit::test(Breakpoints, Tool("cc"))]
fn each_store_under_a_breakpoint_is_a_sample() {
    let source = r#"#include <stdio.h>
        volatile long word;
        int main(int argc, char **argv) { printf("%p", &word); for (int i = 0; i < 300; i++) word = i; }"#;
    let address = run(&mut Command::new(testkit::cc("stores", source, &["-no-pie"]))).stdout;
    run(&mut perfuse(&format!("record -e mem:{address}/4:w:u ./stores")));
    assert_eq!(samples_of(&report(""), "symbol", "main"), 300.0);
}

#[testkit::test(Native)]
fn samples_and_losses_add_up_under_a_flood() {
    run(&mut record("-e page-faults -c 1 --call-graph none -m 4096 -o calm.data", "rec_faults 20000"));
    let done = run(&mut record("-e page-faults -c 1 --call-graph dwarf,60000 -m 16", "rec_faults 20000"));
    let (calm, flooded) = (report("-i calm.data"), report(""));
    assert!(calm["lost"] == 0 && number(&flooded["lost"]) > 0.0);
    assert_near("events", number(&flooded["samples"]) + number(&flooded["lost"]), number(&calm["samples"]), 20.0);
    assert_says(&done, "lost because a ring was full");
}

#[testkit::workload]
fn rec_regions(_: &[String]) {
    for _ in 0..2 {
        burn(0.05);
        let _region = perfuse::measure::region();
        burn_later(0.05);
    }
}

#[testkit::test]
fn only_marked_regions_are_sampled() {
    run(&mut record("--regions", "rec_regions"));
    let report = report("");
    assert!(samples_of(&report, "symbol", "burn_later") > 60.0);
    assert_eq!(samples_of(&report, "symbol", "burn"), samples_of(&report, "symbol", "burn_later"));
    assert_says(&run(&mut record("--regions", "split 0.02")), "no region");
    assert_eq!(super::report("")["samples"], 0);
}
