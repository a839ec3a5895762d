//! Small programs whose stacks and shares are known, in each release.

use super::*;

/// Makes a module of tests for one interpreter.
macro_rules! release {
    ($module:ident, $python:expr) => {
        mod $module {
            use super::*;

            #[testkit::test(Tool($python), Tool("cc"), Arch(X86_64), Native, TimeShares)]
            fn has_the_right_shares_at_the_right_lines() {
                write_programs();
                record($python, "shares.py 0.5");
                assert_shares($python);
            }

            #[testkit::test(Tool($python), Tool("cc"), Arch(X86_64), Native)]
            fn has_no_wrong_caller_line_or_name() {
                write_programs();
                assert_calls($python, "");
                assert_far_lines($python);
                assert_replaced($python);
            }
        }
    };
}

release!(v3_9, "python3.9");
release!(v3_10, "python3.10");
release!(debian, DEBIAN);
release!(v3_12, "python3.12");
release!(v3_13, "python3.13");
release!(v3_13_free_threaded, "python3.13t");
release!(v3_14, "python3.14");
release!(v3_14_free_threaded, "python3.14t");
release!(v3_15, "python3.15");

/// Every way in which `calls.py` reaches native code.
const CHAINS: [&[&str]; 8] = [
    &["alternate", "left", "native_left"],
    &["alternate", "right", "native_right"],
    &["callback", "native_between", "called_back", "left", "native_left"],
    &["generators", "outer_generator", "inner_generator", "left", "native_left"],
    &["coroutines", "outer_coroutine", "inner_coroutine", "right", "native_right"],
    &["constructor", "__init__", "left", "native_left"],
    &["left_worker", "left", "native_left"],
    &["right_worker", "right", "native_right"],
];

#[track_caller]
fn assert_calls(python: &str, options: &str) -> Stacks {
    let ways = "alternate callback generators coroutines constructor threads";
    let stacks = record(python, &format!("{options} calls.py 0.08 {ways}"));
    let mut seen = [0; CHAINS.len()];
    for (frames, samples) in stacks.0.iter().filter(|(frames, _)| frames.last().unwrap().starts_with("native_")) {
        let ours = frames.iter().map(String::as_str).filter(|frame| CHAINS.iter().any(|chain| chain.contains(frame)));
        let ours: Vec<_> = ours.collect();
        match CHAINS.iter().position(|chain| *chain == ours) {
            Some(chain) => seen[chain] += samples,
            None => assert!(ours.iter().all(|frame| frame.starts_with("native_")), "{python}: {frames:?}"),
        }
    }
    assert!(seen.iter().all(|&samples| samples >= 3), "{python}: {seen:?} in {stacks:#?}");
    stacks
}

/// Lines that take the long forms of a line table, forwards and backwards, in a thread that has its own bytecode.
fn assert_far_lines(python: &str) {
    let long_line = format!("    x = {}", ["x"; 300].join(" + "));
    let gap = "\n".repeat(5000);
    let source = format!(
        "import ctypes, threading\nnative = ctypes.CDLL('./libnative.so')\ndef far(x=0):\n{long_line}\n\
         {gap}    native.native_left(30_000_000 + 0 * (\n{gap}    native.native_right(30_000_000)))\n\
         threading.Thread(target=far).start()\n"
    );
    fs::write("far.py", &source).unwrap();
    record(python, "far.py");
    for function in ["native_left", "native_right"] {
        let line = source.lines().position(|line| line.contains(function)).unwrap() + 1;
        let table = report(&format!("--no-inline --sort srcline --through {function}"));
        let places = table["rows"].as_array().unwrap().iter().filter_map(|row| row["srcline"].as_str());
        let lines: Vec<_> = places.filter_map(|place| Some(place.split_once("far.py:")?.1)).collect();
        assert_eq!(lines, [line.to_string()], "{python}: {function}");
    }
}

fn assert_replaced(python: &str) {
    let stacks = record(python, "replaced.py");
    for (function, right, wrong) in
        [("l_made", "native_left", "native_right"), ("r_made", "native_right", "native_left")]
    {
        assert!(stacks.with(&[function, right]) >= 10 && stacks.with(&[function, wrong]) == 0, "{python}: {stacks:#?}");
    }
}

#[track_caller]
fn assert_alternation(stacks: &Stacks) {
    assert_eq!(stacks.with(&["left", "native_right"]) + stacks.with(&["right", "native_left"]), 0, "{stacks:#?}");
    for (function, native) in [("left", "native_left"), ("right", "native_right")] {
        let named = stacks.with(&["<module>", "alternate", function, native]);
        let all = stacks.with(&[native]);
        assert!(named >= 100 && 100 * named >= 95 * all, "{named} of {all} in {stacks:#?}");
    }
}

#[testkit::test(Tool("python3.14"), Tool("cc"), Arch(X86_64), Native, TimeShares)]
fn functions_that_alternate_within_microseconds_keep_their_own_native_code() {
    write_programs();
    assert_alternation(&record("python3.14", "calls.py 1 alternate"));
}

#[testkit::test(Root, File(DEBIAN), Tool("cc"), Arch(X86_64), Native, TimeShares)]
fn functions_that_alternate_keep_their_own_native_code_for_an_ordinary_user() {
    write_programs();
    run(testkit::nobody(crate::common::PERFUSE).args(["record", "--", DEBIAN, "calls.py", "1", "alternate"]));
    assert_alternation(&Stacks::read(""));
}

#[testkit::test(Tool("python3.12"), Tool("python3.14"), Tool("cc"), Arch(X86_64), Native)]
fn stacks_lead_through_the_trampolines_of_x_perf() {
    write_programs();
    for python in ["python3.12", "python3.14"] {
        let stacks = assert_calls(python, "-X perf");
        let whole_names = folded("--no-inline");
        fs::remove_file(format!("/tmp/perf-{}.map", report("--sort pid")["rows"][0]["pid"])).unwrap();
        stacks.assert_path(python, &["__libc_start_main", "<module>", "callback", "native_between", "called_back"]);
        let mut named = whole_names.iter().filter(|(frames, _)| has(frames, &["left", "native_left"]));
        assert!(named.all(|(frames, _)| !frames.iter().any(|frame| frame.starts_with("py::"))), "{whole_names:#?}");
    }
}

#[testkit::test(Tool("python3.10"), Tool("python3.14"), Tool("cc"), Arch(X86_64), Native)]
fn frames_stay_in_order_where_the_native_stack_is_truncated() {
    write_programs();
    for python in ["python3.10", "python3.14"] {
        let stacks = record(python, "calls.py 0.1 truncated");
        let path = ["[truncated]", "<module>", "truncated", "native_deep", "native_between", "called_back", "left"];
        stacks.assert_path(python, &path);
    }
}

#[testkit::test(File(DEBIAN), Tool("python3.12"), Tool("python3.14"), Tool("cc"), Arch(X86_64), Native)]
fn a_subinterpreter_is_below_the_function_that_runs_it() {
    write_programs();
    for python in [DEBIAN, "python3.12", "python3.14"] {
        let stacks = record(python, "calls.py 0.1 subinterpreter");
        stacks.assert_path(python, &["<module>", "subinterpreter", "<module>", "guest"]);
    }
}
