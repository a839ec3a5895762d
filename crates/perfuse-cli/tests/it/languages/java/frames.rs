//! Small programs whose stacks and shares are known.

use super::*;
use std::io::{BufRead, BufReader, Write};
use testkit::{Running, assert_near, wait_until};

#[track_caller]
fn assert_shares(what: &str) {
    let stacks = Stacks::read();
    let all = stacks.with("demo.Shares.round") as f64;
    let lines = report("--sort srcline");
    for (name, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        let function = format!("demo.Shares.{name}");
        stacks.assert_path(&["demo.Shares.main", "demo.Shares.round", &function]);
        assert_near(&format!("{what}: {name}"), 100.0 * stacks.with(&function) as f64 / all, share, 3.0);

        let line = format!("Shares.java:{}", line_of(SHARES, &format!("long {name}(")) + 1);
        let rows = lines["rows"].as_array().unwrap().iter();
        let rows = rows.filter(|row| row["srcline"].as_str().is_some_and(|place| place.ends_with(&line)));
        let samples: f64 = rows.map(|row| row["samples"].as_f64().unwrap()).sum();
        assert_near(&format!("{what}: {line}"), 100.0 * samples / all, share, 3.0);
    }
}

#[testkit::test(Tool("java"), Tool("java-21"), Tool("java-25"), Arch(X86_64), Native, TimeShares)]
fn each_release_has_the_right_shares_at_the_right_lines() {
    compile("java", &[("Shares", SHARES)]);
    for java in RELEASES {
        record(java, "demo.Shares 700");
        assert_shares(java);
        assert!(is_doubted("approximate_lines"));
    }
}

#[testkit::test(Tool("java"), Arch(X86_64), Native, TimeShares)]
fn lines_are_exact_in_the_interpreter_and_with_all_debug_information() {
    compile("java", &[("Shares", SHARES)]);
    for flags in ["-Xint", "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:TieredStopAtLevel=1"] {
        record("java", &format!("{flags} demo.Shares 1000"));
        assert_shares(flags);
        assert!(!is_doubted("approximate_lines"), "{flags}");
    }
}

#[testkit::test(Root, Tool("java"), Arch(X86_64), Native, TimeShares)]
fn an_ordinary_user_attaches_and_sees_work_and_waits() {
    compile("java", &[("Shares", SHARES)]);
    let mut java = Command::new("setpriv");
    java.args(["--reuid=65534", "--regid=65534", "--clear-groups"]).arg(home("java").join("bin/java"));
    let mut java = Running::piped(java.args(["demo.Shares", "1000", "wait"]));
    let mut output = BufReader::new(java.0.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    let pid = java.pid().to_string();

    run(&mut perfuse(&format!("record --off-cpu --duration 300ms -o waits.data -p {pid}")));
    let waits = Stacks(folded("-i waits.data --weight off-cpu"));
    waits.assert_path(&["demo.Shares.main", "demo.Shares.await", "java.util.concurrent.FutureTask.awaitDone"]);

    let mut recorder = Running::start(testkit::nobody(crate::common::PERFUSE).args(["record", "-p", &pid]));
    wait_until("the recording has begun", || std::path::Path::new("perf.data").exists());
    java.0.stdin.take().unwrap().write_all(b"!").unwrap();
    assert!(java.wait().success() && recorder.wait().success());
    assert_shares("attached");
}

/// Each function of `Calls.java` below `round`, with its callers.
const CALLS: [&[&str]; 10] = [
    &["Calls.virtual", "Calls$A.area", "Calls.a"],
    &["Calls.virtual", "Calls$B.area", "Calls.b"],
    &["Calls.virtual", "Calls$C.area", "Calls.c"],
    &["Calls.adapted", "Calls.interpreted", "Calls.many"],
    &["Calls.thrown", "Calls.fail"],
    &["Calls.copy"],
    &["Calls.lambda", "Calls$$Lambda.applyAsInt", "Calls.lambda$static$0"],
    &["Calls.over(int)"],
    &["Calls.over(long[])"],
    &["Calls.down", "Java_Calls_down", "Calls.up"],
];

#[testkit::test(Tool("java"), Tool("java-21"), Tool("java-25"), Tool("cc"), Arch(X86_64), Native)]
fn no_caller_is_wrong_or_missing_in_prologues_adapters_stubs_and_jni() {
    compile("java", &[("Calls", include_str!("programs/Calls.java"))]);
    let [include, linux] =
        ["include", "include/linux"].map(|folder| format!("-I{}", home("java").join(folder).display()));
    testkit::cc("libcalls.so", include_str!("programs/calls.c"), &["-shared", "-fPIC", &include, &linux]);
    let chains = CALLS.map(|chain| [&["Calls.main", "Calls.round"], chain].concat());
    for java in RELEASES {
        let flags = "-XX:CompileCommand=dontinline,Calls*::* -XX:CompileCommand=exclude,Calls::interpreted";
        let stacks = record(java, &format!("{flags} Calls"));
        let wrong = stacks.count(|frames| {
            let ours =
                frames.iter().map(String::as_str).filter(|frame| chains.iter().any(|chain| chain.contains(frame)));
            let ours: Vec<_> = ours.collect();
            is_whole(frames) && !chains.iter().any(|chain| chain.starts_with(&ours))
        });
        assert_eq!(wrong, 0, "{java}: {stacks:#?}");
        for chain in &chains {
            stacks.assert_path(&chain[..3]);
        }
        stacks.assert_path(&chains[9]);
        assert!(100 * stacks.count(is_whole) >= 96 * stacks.count(|_| true), "{java}: {stacks:#?}");
    }
}

#[testkit::test(Tool("java-25"), Arch(X86_64), Native)]
fn a_stack_leads_through_a_foreign_function_and_its_upcall() {
    compile("java-25", &[("Foreign", include_str!("programs/Foreign.java"))]);
    record("java-25", "Foreign").assert_path(&["Foreign.main", "Foreign.compare"]);
}

#[testkit::test(Tool("java"), Tool("java-21"), Tool("java-25"), Arch(X86_64), Native)]
fn a_deoptimized_frame_keeps_its_inlined_methods() {
    compile("java", &[("Deoptimized", include_str!("programs/Deoptimized.java"))]);
    for java in RELEASES {
        let stacks = record(java, "-Xbatch -XX:TieredStopAtLevel=1 -XX:CompileCommand=exclude,*::inner Deoptimized");
        let path = ["main", "outer", "inlined", "inner", "spin"].map(|name| format!("Deoptimized.{name}"));
        stacks.assert_path(&path.each_ref().map(String::as_str));
    }
}

#[testkit::test(Tool("java"), Tool("java-21"), Tool("java-25"), Arch(X86_64), Native)]
fn unloaded_code_never_gets_the_name_of_what_takes_its_place() {
    compile(
        "java",
        &[("Replaced", include_str!("programs/Replaced.java")), ("Left", include_str!("programs/Left.java"))],
    );
    for (java, flags) in RELEASES.into_iter().zip(["", "-XX:-UsePerfData", ""]) {
        let mut recorder = Running::start(&mut recorder(java, &format!("{flags} Replaced")));
        // Now and then it reads a sample only after several classes have come and gone.
        while recorder.0.try_wait().unwrap().is_none() {
            for (signal, milliseconds) in [(libc::SIGSTOP, 70), (libc::SIGCONT, 100)] {
                recorder.signal(signal);
                std::thread::sleep(std::time::Duration::from_millis(milliseconds));
            }
        }
        assert!(recorder.wait().success());
        let stacks = Stacks::read();
        for (caller, right, wrong) in [("runLeft", "Left", "Rite"), ("runRite", "Rite", "Left")] {
            let calls = |class| {
                stacks.count(|frames| {
                    has(frames, &format!("Replaced.{caller}")) && has(frames, &format!("{class}.applyAsLong"))
                })
            };
            assert!(calls(right) > 0 && calls(wrong) == 0, "{java}: {stacks:#?}");
        }
    }
}
