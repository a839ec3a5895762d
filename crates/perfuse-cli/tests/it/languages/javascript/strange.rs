//! Processes that look like V8 and cannot be read.

use super::*;

#[track_caller]
fn record_imitation(major: u32) -> Stacks {
    testkit::cc("imitation", include_str!("programs/imitation.c"), &["-rdynamic", &format!("-DMAJOR={major}")]);
    run(&mut perfuse("record -e cpu-clock:u -- ./imitation"));
    Stacks::read()
}

#[testkit::test(Tool("cc"), Arch(X86_64))]
fn an_unknown_release_is_named() {
    assert_eq!(record_imitation(99).with("sound"), 0);
    assert!(is_doubted("unknown_runtime"));
    assert!(report("")["notes"].to_string().contains("V8 99.3"));
}

#[testkit::test(Tool("cc"), Arch(X86_64), Native)]
fn a_damaged_heap_names_nothing_and_a_cycle_cuts_the_stack() {
    let stacks = record_imitation(11);
    assert!(is_doubted("language_frames_missing"));
    assert!(stacks.count(|frames| is_whole(frames) && has(frames, "sound")) > 0, "{stacks:#?}");
    assert!(stacks.count(|frames| !is_whole(frames) && has(frames, "sound")) > 0, "{stacks:#?}");
    assert!(stacks.with("wrong") == 0 && stacks.with("(unknown)") > stacks.with("sound"), "{stacks:#?}");
}
