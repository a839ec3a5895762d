//! What the mock PMU shows, confirmed with a real driver.

use crate::common::{folded, perfuse, report, share};
use std::thread;
use testkit::{assert_near, program, run, spin_turns};

const BRIEF_THREADS: u64 = 20;
const BRIEF_TURNS: u64 = 400_000;

#[inline(never)]
fn in_brief_threads() {
    spin_turns(BRIEF_TURNS);
}

#[inline(never)]
fn in_one_thread() {
    spin_turns(BRIEF_THREADS * BRIEF_TURNS);
}

#[testkit::workload]
fn lab_equal_work(_: &[String]) {
    for _ in 0..BRIEF_THREADS {
        thread::spawn(in_brief_threads).join().unwrap();
    }
    thread::spawn(in_one_thread).join().unwrap();
}

#[testkit::test(Pmu)]
fn the_cpu_clock_is_the_default_beside_a_pmu() {
    let said = run(perfuse("record --").args(program("split")).arg("0.2")).stderr;
    let report = report("");
    assert_eq!(report["events"][0]["name"], "cpu-clock");
    assert!(report["events"][1].is_null() && !said.contains("cycles"), "{said}{}", report["events"]);
}

/// Each new thread starts with short periods, so the brief ones get far more samples for the same cycles.
#[testkit::test(EmulatedPmu)]
fn equal_cycles_are_equal_in_folded_stacks() {
    run(perfuse("record -e cycles:u --call-graph fp --").args(program("lab_equal_work")));
    let stacks = folded("");
    let brief = share(&stacks, "in_brief_threads");
    assert_near("the brief threads", 100.0 * brief / (brief + share(&stacks, "in_one_thread")), 50.0, 5.0);
    let cycles: u64 = stacks.iter().map(|(_, weight)| weight).sum();
    assert_eq!(report("")["events"][0]["period"], cycles);
}
