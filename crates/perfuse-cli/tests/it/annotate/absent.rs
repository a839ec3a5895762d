//! What is missing, changed or hostile.

use super::*;
use crate::report::made;
use testkit::finish;

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED), Native)]
fn what_has_changed_since_the_recording_is_not_shown() {
    build_loops("");
    record("./loops 100");
    fs::write("loops.c", LOOPS_C.replace("three quarters", "edited")).unwrap();
    assert_unquoted(&annotate("loops"), "changed_source");
    assert!(!text("loops").contains("edited"));
    fs::remove_file("loops.c").unwrap();
    assert_unquoted(&annotate("loops"), "missing_source");
    assert!(text("loops").contains("loops.c: not found"));

    // The recording has the lines, and the digest of their source.
    fs::create_dir("kept").unwrap();
    fs::rename("loops", "kept/loops").unwrap();
    for reason in ["not found", "the build id differs"] {
        fs::write("loops.c", LOOPS_C).unwrap();
        let document = annotate("loops");
        let function = &document["functions"][0];
        assert_quoted(function, LOOPS_C);
        assert!(items(&function["instructions"]).iter().all(|instruction| instruction["text"].is_null()), "{function}");
        assert!(doubt(&document, "no_machine_code").unwrap().contains(reason), "{document}");
        build_loops("-O1");
    }
    assert!(annotate("loops --symfs kept")["functions"][0]["instructions"][0]["text"].is_string());
}

#[testkit::test(Tool("cc"), Tool("perf"), Native)]
fn perfs_file_needs_the_binary_and_a_source_that_is_older() {
    build_loops("");
    sh("perf record -N --no-bpf-event -e cpu-clock:u -o perf.data ./loops 100");
    fs::write("loops.c", format!("\n{LOOPS_C}")).unwrap();
    assert_unquoted(&annotate("loops"), "changed_source");
    fs::remove_file("loops").unwrap();
    let done = finish(&mut perfuse("annotate loops"));
    assert_eq!((done.status.code(), &*done.stdout), (Some(1), ""));
    assert!(done.stderr.contains("loops: not found on this machine"), "{done:?}");
}

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED), Native)]
fn a_stripped_function_has_instructions_and_no_lines() {
    build_loops("-s");
    record("./loops 100");
    let document = annotate("--limit 1");
    let function = &document["functions"][0];
    let instructions = items(&function["instructions"]);
    assert!(instructions.len() > 8 && instructions.iter().all(|it| it["text"].is_string()), "{function}");
    assert_eq!(instructions.iter().map(|it| number(&it["samples"])).sum::<u64>(), number(&function["samples"]));
    assert!(doubt(&document, "no_lines").is_some(), "{document}");
}

#[testkit::test]
fn an_unknown_function_is_answered_with_those_that_there_are() {
    made::example();
    for (name, offer) in [("Pars", "in their names are parse"), ("zip", "the hottest are read, ")] {
        let done = finish(&mut perfuse(&format!("annotate {name} -o out.json")));
        assert!(done.status.code() == Some(1) && done.stderr.contains(offer), "{done:?}");
    }
    assert_eq!(finish(perfuse("annotate").arg("")).status.code(), Some(2));
    assert!(!fs::exists("out.json").unwrap());
}

#[testkit::test(Tool("cc"), Native)]
fn names_and_source_stay_text() {
    let is_active = |character: char| character.is_control() && character != '\n' || character == '\u{202e}';
    let source = LOOPS_C.replace("<b>", "\u{1b}[2J\u{9b}\u{202e}\u{202c}\t");
    fs::write("a\u{1b}[1m.c", &source).unwrap();
    sh("cc -O2 -g a*.c -o loops");
    record("./loops 100");
    let shown = text("loops");
    assert!(shown.contains("\\x1b[2J") && !shown.contains(is_active), "{shown:?}");
    assert_quoted(&annotate("loops")["functions"][0], &source);

    let mut made = made::Made::new();
    made.stack(&made::HOSTILE[2..3], 1).write("perf.data");
    assert!(text("").contains("a\\x1b[2J") && !text("").contains(is_active));
}
