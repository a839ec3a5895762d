//! Stacks that are deeper than their dump.

use super::{Stacks, UNWOUND, cc, has, next_line, perf_record, record, recorder};
use crate::common::report;
use std::process::Command;
use testkit::Running;

const ROOTS: &str = include_str!("programs/roots.c");
const SESSION: &str = include_str!("programs/session.c");

#[track_caller]
fn assert_no_crossed_pair(stacks: &Stacks) {
    let is = |frames: &[String], name: &str| frames.iter().any(|frame| frame == name);
    assert!(stacks.with("left_leaf") >= 20 && stacks.with("right_leaf") >= 20, "{stacks:#?}");
    let crossed = |f: &[String]| is(f, "left") && is(f, "right_leaf") || is(f, "right") && is(f, "left_leaf");
    assert_eq!(stacks.count(crossed), 0, "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_recursion_never_gets_the_wrong_root() {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    for turns in ["200000", "5000000"] {
        let stacks = record(&format!("./roots recursion {turns} 0.6"));
        assert_no_crossed_pair(&stacks);
        assert!(stacks.with("[truncated]") > 0 && stacks.with("main") > 0, "{stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_giant_frame_never_gets_the_wrong_root() {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    assert_no_crossed_pair(&record("./roots giant 500000 0.6"));
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(UNWOUND))]
fn nor_does_it_in_perfs_dumps() {
    cc("roots", ROOTS, &["-fomit-frame-pointer"]);
    perf_record("./roots recursion 500000 0.5");
    assert_no_crossed_pair(&Stacks::read(""));
}

/// Four of the five depths are within the kernel's limit of 127 frames, and two within a dump.
#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn frame_pointers_take_over_where_the_dump_ends() {
    cc("roots", ROOTS, &["-fno-omit-frame-pointer"]);
    let stacks = record("./roots recursion 500000 0.6");
    assert_no_crossed_pair(&stacks);
    for depth in [45, 90] {
        let is_this_deep = |frames: &[String]| frames.iter().filter(|frame| *frame == "sink").count() == depth + 1;
        assert!(stacks.count(|frames| is_this_deep(frames) && frames[0] == "_start") >= 20, "{depth}: {stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_frame_larger_than_any_dump_is_joined_from_the_live_process() {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    let mut recording = Running::piped(&mut recorder(["./session"]));
    assert_eq!(next_line(&mut recording), "done");
    super::wait_until_idle(&recording);
    drop(recording.0.stdin.take());
    assert!(recording.wait().success());

    let stacks = Stacks::read("");
    assert!(stacks.whole_share("work") >= 80.0, "{stacks:#?}");
    let is_wrong = |frames: &[String]| has(frames, "work") && has(frames, "main") && !has(frames, "start_session");
    assert_eq!(stacks.count(is_wrong), 0);
    let joined = report("")["stacks"]["joined"].as_u64().unwrap();
    assert!(joined >= stacks.count(|frames| has(frames, "work") && has(frames, "main")), "{joined} in {stacks:#?}");
}

/// Its main thread works under a frame of half a megabyte. How many stacks are joined depends on how soon the
/// recorder gets to run, so the exact share is the benchmark's business.
#[testkit::test(Tool("rustc"), Arch(UNWOUND))]
fn rustc_reaches_its_root() {
    let functions = (0..1500).map(|n| format!("pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}\n"));
    std::fs::write("many.rs", functions.collect::<String>()).unwrap();
    let sysroot = testkit::run(Command::new("rustc").args(["--print", "sysroot"])).stdout;
    let stacks = record(&format!("{}/bin/rustc --crate-type=lib --emit=metadata many.rs", sysroot.trim()));
    let share = stacks.whole_share("rustc_");
    assert!(share >= 50.0, "{share}%");
}
