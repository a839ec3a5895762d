//! Small programs whose stacks and shares are known.

use super::*;
use std::io::{BufRead, BufReader, Write};
use testkit::{Running, assert_near, wait_until};

const SHARES: &str = include_str!("programs/shares.js");

/// The samples at a line of a file.
fn samples_at(table: &serde_json::Value, place: &str) -> f64 {
    let rows = table["rows"].as_array().unwrap().iter();
    let rows = rows.filter(|row| row["srcline"].as_str().is_some_and(|line| line.ends_with(place)));
    rows.map(|row| row["samples"].as_f64().unwrap()).sum()
}

#[track_caller]
fn assert_shares(what: &str) {
    let stacks = Stacks::read();
    let all = ["sixty", "thirty", "ten"].map(|function| stacks.with(function)).iter().sum::<u64>() as f64;
    let table = report("--sort srcline");
    let times: Vec<f64> = serde_json::from_slice(&fs::read("times.json").unwrap()).unwrap();
    for ((function, head), time) in
        [("sixty", "sixty(x"), ("thirty", "thirty(x"), ("ten", "ten =")].into_iter().zip(&times)
    {
        let share = 100.0 * time / times.iter().sum::<f64>();
        stacks.assert_path(&["__libc_start_main", "Module._compile", "main", "round", function]);
        let own = stacks.count(|frames| frames.last().unwrap() == function);
        assert_near(&format!("{what}: {function}"), 100.0 * own as f64 / all, share, 3.0);
        let place = format!("shares.js:{}", line_of(SHARES, head) + 1);
        assert_near(&format!("{what}: {place}"), 100.0 * samples_at(&table, &place) / all, share, 3.0);
    }
}

#[testkit::test(Tool("node"), Tool("node-22"), Tool("node-24"), Tool("node-26"), Arch(X86_64), Native, TimeShares)]
fn each_release_has_the_right_shares_at_the_right_lines() {
    fs::write("shares.js", SHARES).unwrap();
    for node in RELEASES {
        // The Maglev of Node.js 24 does not say where it has inlined.
        record(node, if node == "node-24" { "--no-maglev shares.js 1500" } else { "shares.js 1500" });
        assert_shares(node);
    }
}

#[testkit::test(Tool("node"), Tool("node-26"), Arch(X86_64), Native, TimeShares)]
fn so_has_each_tier() {
    fs::write("shares.js", SHARES).unwrap();
    for (node, tier) in [
        ("node", "--no-opt --no-sparkplug"),
        ("node", "--no-opt"),
        ("node-26", "--max-opt=0"),
        ("node-26", "--max-opt=1"),
        ("node-26", "--max-opt=2"),
    ] {
        record(node, &format!("{tier} shares.js 1500"));
        assert_shares(&format!("{node} {tier}"));
    }
}

#[testkit::test(Root, Tool("node"), Arch(X86_64), Native, TimeShares)]
fn an_ordinary_user_attaches_and_sees_work_and_waits() {
    fs::write("shares.js", SHARES).unwrap();
    let mut node = Running::piped(testkit::nobody(program("node")).args(["shares.js", "1500", "wait"]));
    let mut output = BufReader::new(node.0.stdout.take().unwrap());
    let mut input = node.0.stdin.take().unwrap();
    let pid = node.pid().to_string();

    output.read_line(&mut String::new()).unwrap();
    run(&mut perfuse(&format!("record --off-cpu --duration 300ms -o waits.data -p {pid}")));
    Stacks(folded("-i waits.data --weight off-cpu")).assert_path(&["__libc_start_main", "main", "pause", "readSync"]);

    let mut recorder = Running::start(testkit::nobody(crate::common::PERFUSE).args(["record", "-p", &pid]));
    wait_until("the recording has begun", || std::path::Path::new("perf.data").exists());
    input.write_all(b"!").unwrap();
    output.read_line(&mut String::new()).unwrap();
    recorder.signal(libc::SIGINT);
    assert!(recorder.wait().success());
    assert_shares("attached");
}

/// Each function of `calls.js` below `round`, with its callers.
const CALLS: [&[&str]; 11] = [
    &["polymorphic", "first", "a"],
    &["polymorphic", "second", "b"],
    &["sorted", "compare"],
    &["varargs", "spread"],
    &["serialize", "toJSON"],
    &["search"],
    &["thrown", "fail"],
    &["generated", "counter"],
    &["closures", "young"],
    &["evaluate", "fromEval"],
    &["toWasm", "fromWasm"],
];

#[testkit::test(Tool("node"), Tool("node-22"), Tool("node-24"), Tool("node-26"), Arch(X86_64), Native)]
fn no_caller_is_wrong_or_missing_in_prologues_builtins_and_calls_from_native_code() {
    fs::write("calls.js", include_str!("programs/calls.js")).unwrap();
    let chains = CALLS.map(|chain| [&["main", "round"], chain].concat());
    for (node, flags) in [
        ("node", ""),
        ("node", "--no-opt --no-sparkplug --perf-prof --interpreted-frames-native-stack"),
        ("node-22", "--no-maglev"),
        ("node-24", "--no-maglev"),
        ("node-26", "--no-maglev"),
        ("node-26", "--max-opt=2 --no-maglev-inlining"),
    ] {
        let stacks = record(node, &format!("{flags} calls.js 1200"));
        let is_named = |frames: &[String]| is_whole(frames) && !has(frames, "(unknown)");
        let is_ours = |frame: &&str| chains.iter().any(|chain| chain.contains(frame));
        let wrong = stacks.0.iter().filter(|(frames, _)| {
            let ours: Vec<_> = frames.iter().map(String::as_str).filter(is_ours).collect();
            is_named(frames) && !chains.iter().any(|chain| chain.starts_with(&ours))
        });
        assert_eq!(wrong.collect::<Vec<_>>(), Vec::<&(_, _)>::new(), "{node} {flags}");
        for function in
            ["compare", "toJSON", "(regular expression)", "fail", "counter", "young", "fromEval", "fromWasm"]
        {
            assert!(stacks.with(function) > 0, "{node} {flags}: no {function} in {stacks:#?}");
        }
        assert!(100 * stacks.count(is_named) >= 85 * stacks.count(|_| true), "{node} {flags}: {stacks:#?}");
    }
}

#[testkit::test(Tool("node"), Tool("node-26"), Arch(X86_64), Native)]
fn workers_and_async_functions_of_a_module_have_their_own_anonymous_functions() {
    let source = include_str!("programs/threads.mjs");
    fs::write("two threads.mjs", source).unwrap();
    fs::write("start.mjs", "import './two threads.mjs';").unwrap();
    for node in ["node", "node-26"] {
        let stacks = record(node, "start.mjs");
        let anonymous = |text| format!("(anonymous) (two threads.mjs:{})", line_of(source, text));
        stacks.assert_path(&["__libc_start_main", "inMain", &anonymous("spin() + 1")]);
        stacks.assert_path(&["start_thread", "inWorker", &anonymous("spin() + 2")]);
    }
}

#[testkit::test(Tool("node"), Tool("node-26"), Arch(X86_64), Native)]
fn a_deoptimized_frame_keeps_its_inlined_functions() {
    fs::write("deoptimized.js", include_str!("programs/deoptimized.js")).unwrap();
    for node in ["node", "node-26"] {
        record(node, "--allow-natives-syntax deoptimized.js").assert_path(&["outer", "inlined", "spin"]);
    }
}

#[testkit::test(Tool("node"), Tool("node-26"), Arch(X86_64), Native)]
fn freed_code_never_gets_the_name_of_what_takes_its_place() {
    fs::write("replaced.js", include_str!("programs/replaced.js")).unwrap();
    for node in ["node", "node-26"] {
        for flags in ["", "--no-opt --no-sparkplug"] {
            let stacks = record(node, &format!("{flags} --expose-gc replaced.js"));
            let calls = |caller, callee| stacks.count(|frames| has(frames, caller) && has(frames, callee));
            assert_eq!(calls("runLeft", "rite") + calls("runRite", "left"), 0, "{node} {flags}: {stacks:#?}");
            assert!(calls("runLeft", "left") + calls("runRite", "rite") > 0, "{node} {flags}: {stacks:#?}");
        }
    }
}
