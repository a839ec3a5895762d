//! Stacks that are deeper than their dump.

use super::{Stacks, UNWOUND, cc, has, next_line, perf_record, record, recorder, sh, wait_until_idle};
use crate::common::report;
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
    // With more turns, many deep samples follow one another with no shallow one between them.
    for turns in ["500000", "5000000"] {
        let stacks = record(&format!("./roots recursion {turns} 0.6"));
        assert_no_crossed_pair(&stacks);
        for depth in [45, 90] {
            let is_this_deep = |frames: &[String]| frames.iter().filter(|frame| *frame == "sink").count() == depth + 1;
            assert!(stacks.count(|frames| is_this_deep(frames) && frames[0] == "_start") >= 20, "{depth}: {stacks:#?}");
        }
    }
}

/// Returns the percentage of the stacks that were joined, all of them rightly.
fn joined_share(program: &str) -> f64 {
    cc("session", SESSION, &["-fomit-frame-pointer"]);
    let mut recording = Running::piped(&mut recorder(program.split(' ')));
    assert_eq!(next_line(&mut recording), "done");
    wait_until_idle(&recording);
    drop(recording.0.stdin.take());
    assert!(recording.wait().success());

    let stacks = Stacks::read("");
    let is_wrong = |frames: &[String]| has(frames, "work") && has(frames, "main") && !has(frames, "start_session");
    assert_eq!(stacks.count(is_wrong), 0);
    let joined = report("")["stacks"]["joined"].as_u64().unwrap();
    assert!(joined >= stacks.count(|frames| has(frames, "work") && has(frames, "main")), "{joined} in {stacks:#?}");
    stacks.whole_share("work")
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_frame_larger_than_any_dump_is_joined_from_the_live_process() {
    let share = joined_share("./session");
    assert!(share >= 80.0, "{share}%");
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_recursion_is_joined_only_once_it_has_long_had_one_root() {
    let share = joined_share("./session recursion");
    assert!(share > 0.0 && share < 99.5, "{share}%");
}

/// Its main thread works under a frame of half a megabyte. It is held there, writing to a pipe, until the recorder has
/// caught up; still the share depends on how soon that is, so the exact figure is the benchmark's business.
#[testkit::test(Tool("rustc"), Tool("mkfifo"), Arch(UNWOUND))]
fn rustc_reaches_its_root() {
    let functions = (0..500).map(|n| format!("pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}\n"));
    std::fs::write("many.rs", functions.collect::<String>()).unwrap();
    let rustc = format!("{}/bin/rustc", sh("mkfifo pipe; rustc --print sysroot").trim());
    let mut recording = Running::start(&mut recorder([&rustc, "--crate-type=lib", "--emit=mir=pipe", "many.rs"]));
    let mut pipe = std::fs::File::open("pipe").unwrap();
    wait_until_idle(&recording);
    std::io::copy(&mut pipe, &mut std::io::sink()).unwrap();
    assert!(recording.wait().success());
    let share = Stacks::read("").whole_share("rustc_");
    println!("{share:.1}% are whole");
    assert!(share >= 50.0);
}
