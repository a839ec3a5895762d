//! Programs that look like CPython and cannot be read.

use super::*;

const IMITATION: &str = include_str!("programs/imitation.c");

#[testkit::test(Tool("cc"), Native)]
fn an_unknown_version_is_named() {
    for (version, name) in [("0x036300f0", "CPython 3.99"), ("0x030e00a1", "a pre-release of CPython 3.14")] {
        testkit::cc("imitation", IMITATION, &["-rdynamic", &format!("-DVERSION={version}")]);
        run(&mut perfuse("record -e cpu-clock:u -- ./imitation"));
        assert!(is_doubted("unknown_runtime") && report("")["notes"].to_string().contains(name), "{name}");
        assert_eq!(Stacks::read("").with(&["imitated"]), 0);
    }
}

#[testkit::test(Tool("cc"), Arch(X86_64), Native)]
fn a_cycle_a_wild_pointer_or_a_huge_length_leaves_the_native_stack() {
    testkit::cc("imitation", IMITATION, &["-rdynamic"]);
    let record = |fault: &str| {
        run(&mut perfuse(&format!("record -e cpu-clock:u -- ./imitation {fault}")));
        let stacks = Stacks::read("");
        stacks.assert_path(fault, &["main", "handler"]);
        stacks.with(&["main", "imitated", "handler"])
    };
    for harmless in ["none", "endless-threads"] {
        assert!(record(harmless) >= 10, "{harmless}");
    }
    for fault in ["cycle", "wild", "huge"] {
        assert!(record(fault) == 0 && is_doubted("language_frames_missing"), "{fault}");
    }
}
