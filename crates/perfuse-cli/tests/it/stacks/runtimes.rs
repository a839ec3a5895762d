//! JIT compilers, and Go.

use super::{Stacks, UNWOUND, cc, has, is_whole, next_line, notes, record, recorder, sh, wait_until_idle};
use crate::common::report;
use std::fs;
use testkit::Running;

const JIT: &str = include_str!("programs/jit.c");

/// Removes the perf maps of the recorded processes, which also shows that the recording does not need them.
fn remove_maps() {
    for row in report("--sort pid")["rows"].as_array().unwrap() {
        _ = fs::remove_file(format!("/tmp/perf-{}.map", row["pid"].to_string().trim_matches('"')));
    }
}

fn assert_both_generations(stacks: &Stacks) {
    stacks.assert_path(&["main", "run", "first", "from_first"]);
    stacks.assert_path(&["main", "run", "second", "from_second"]);
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn a_perf_map_names_generated_code() {
    cc("jit", JIT, &[]);
    record("./jit map");
    remove_maps();
    assert_both_generations(&Stacks::read(""));
}

#[testkit::test(Root, Tool("cc"), Tool("setpriv"), Arch(&["x86_64"]))]
fn root_reads_a_users_own_map_and_follows_no_link_of_theirs() {
    cc("jit", JIT, &[]);
    sh("echo 0 7fffffffffffffff secret >private; chmod 600 private; chmod 755 .");
    let as_nobody = |script: &str| {
        let setpriv = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", script];
        let mut recording = Running::piped(&mut recorder(setpriv));
        assert_eq!(next_line(&mut recording), "done");
        wait_until_idle(&recording);
        drop(recording.0.stdin.take());
        assert!(recording.wait().success());
        let read = (Stacks::read(""), notes(""));
        remove_maps();
        read
    };
    assert_both_generations(&as_nobody("exec ./jit map wait").0);
    let (stacks, notes) = as_nobody("ln -s $PWD/private /tmp/perf-$$.map; exec ./jit none wait");
    assert!(stacks.with("from_first") >= 20 && stacks.with("secret") == 0, "{stacks:#?}");
    assert!(notes.contains(".map: not read, as it is a link"), "{notes}");
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn a_jitdump_tells_apart_functions_that_have_had_one_address() {
    cc("jit", JIT, &[]);
    record("./jit dump");
    sh("rm jit-*.dump");
    assert_both_generations(&Stacks::read(""));
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn a_map_names_what_a_broken_jitdump_lacks() {
    cc("jit", JIT, &[]);
    record("./jit broken");
    remove_maps();
    assert_both_generations(&Stacks::read(""));
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(&["x86_64"]))]
fn perfs_recording_of_a_jitdump_needs_no_inject_step() {
    cc("jit", JIT, &[]);
    sh(
        "perf record -o perf.data -N --no-bpf-event -k mono -e cpu-clock:u --user-callchains -F 999 --call-graph dwarf ./jit dump",
    );
    assert_both_generations(&Stacks::read(""));
}

#[testkit::test(Root, Tool("cc"), Tool("unshare"), Arch(&["x86_64"]))]
fn a_map_is_found_under_the_pid_and_the_tmp_of_a_container() {
    cc("jit", JIT, &[]);
    let inside = "mount -t tmpfs none /tmp && exec ./jit map wait";
    let mut recording = Running::piped(&mut recorder(["unshare", "-m", "-p", "-f", "sh", "-c", inside]));
    assert_eq!(next_line(&mut recording), "done");
    wait_until_idle(&recording);
    drop(recording.0.stdin.take());
    assert!(recording.wait().success());
    assert_both_generations(&Stacks::read(""));
}

const SCRIPT: &str = "function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
    function driver() { while (process.cpuUsage().user < 400000) fibonacci(25); }
    driver();";

#[testkit::test(Tool("node"), Arch(UNWOUND))]
fn node_is_named_by_its_map_and_by_its_jitdump() {
    fs::write("hot.js", SCRIPT).unwrap();
    for flag in ["--perf-basic-prof", "--perf-prof"] {
        record(&format!("node {flag} hot.js"));
        remove_maps();
        let stacks = Stacks::read("--no-inline --runtime-frames");
        assert!(stacks.whole_share("fibonacci") >= 90.0, "{flag}: {stacks:#?}");
        assert!(
            stacks.count(|frames| has(frames, "fibonacci") && has(frames, "node::Start")) >= 20,
            "{flag}: {stacks:#?}"
        );
    }
}

#[testkit::test(Tool("node"), Tool("perf"), Arch(UNWOUND))]
fn node_is_asked_for_a_map_only_where_its_frames_were_not_read() {
    fs::write("hot.js", SCRIPT).unwrap();
    assert!(record("node hot.js").with("fibonacci") >= 20);
    let ours = notes("");
    let some_were_not_read = ours.contains("frames of their language");
    assert!(some_were_not_read || !ours.contains("--perf-basic-prof"), "{ours}");
    super::perf_record("node hot.js");
    assert!(notes("").contains("--perf-basic-prof"), "{}", notes(""));
}

/// gofmt is a real Go program, with goroutines, growing stacks and a garbage collector, that need not be compiled.
#[testkit::test(Tool("go"), Tool("strip"), Arch(UNWOUND))]
fn a_go_program_unwinds_and_is_named_even_when_stripped() {
    let root = testkit::run(std::process::Command::new(testkit::which("go").unwrap()).args(["env", "GOROOT"])).stdout;
    sh(&format!("strip -o gofmt {}/bin/gofmt", root.trim()));
    let functions =
        (0..12_000).map(|n| format!("func f{n}(a int) int {{ if a > {n} {{ return (a + 1) * 2 }}; return a }}\n"));
    fs::write("many.go", format!("package many\n{}", functions.collect::<String>())).unwrap();
    let stacks = record("./gofmt -w many.go");
    assert!(stacks.whole_share("go/printer.") >= 90.0, "{stacks:#?}");
    assert!(stacks.whole_share("runtime.") >= 85.0, "{stacks:#?}");
    let has_other_root =
        |frames: &[String]| has(frames, "go/printer.") && is_whole(frames) && !frames[0].starts_with("runtime.goexit");
    assert_eq!(stacks.count(has_other_root), 0, "{stacks:#?}");
    let has_lost_its_goroutine =
        |frames: &[String]| frames[0].starts_with("runtime.morestack") && has(frames, "copystack");
    assert_eq!(stacks.count(has_lost_its_goroutine), 0, "{stacks:#?}");
    assert!(report("--sort srcline")["rows"].to_string().contains("printer.go:"));
}

/// A thread's first samples of this kind show that it needs to be read at their instant, and are truncated.
#[testkit::test(Native, Tool("go"), Arch(&["x86_64"]))]
fn the_growth_of_a_goroutines_stack_is_under_the_function_that_needed_it() {
    fs::write("grow.go", include_str!("programs/grow.go")).unwrap();
    testkit::run(std::process::Command::new(testkit::which("go").unwrap()).args(["build", "grow.go"]));
    let stacks = record("./grow");
    let is_growing = |frames: &[String]| has(frames, "runtime.morestack") && has(frames, "runtime.copystack");
    let whole = stacks.count(|frames| is_growing(frames) && is_whole(frames));
    let right = stacks.count(|frames| {
        let callers = frames.split(|frame| frame.starts_with("runtime.morestack")).next().unwrap();
        is_growing(frames) && frames[0].starts_with("runtime.goexit") && !has(callers, "runtime.newstack")
    });
    let under_descend = stacks.count(|frames| is_growing(frames) && has(frames, "main.descend"));
    assert!(right == whole && under_descend >= 20, "{right} of {whole} are right, {under_descend} are under descend");
}
