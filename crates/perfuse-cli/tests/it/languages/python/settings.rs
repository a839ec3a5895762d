//! The places in which Python runs, and the users who run it.

use super::*;
use crate::common::PERFUSE;
use std::io::{BufRead, BufReader, Write};
use testkit::{Running, nobody, wait_until};

#[testkit::test(Root, File(DEBIAN), Tool("cc"), Arch(X86_64), Native, TimeShares)]
fn an_ordinary_user_launches_it_in_a_venv() {
    write_programs();
    run(Command::new(DEBIAN).args("-m venv --without-pip --copies venv".split(' ')));
    run(nobody(PERFUSE).args("record -- venv/bin/python shares.py 0.6".split(' ')));
    assert_shares("in a venv");
}

#[testkit::test(Root, File(DEBIAN), Tool("setpriv"), Tool("cc"), Arch(X86_64), Native, TimeShares)]
fn an_ordinary_user_attaches_and_sees_waits_and_work() {
    write_programs();
    let mut python = Command::new("setpriv");
    python.args(["--reuid=65534", "--regid=65534", "--clear-groups", DEBIAN, "shares.py", "0.8", "wait"]);
    let mut python = Running::piped(&mut python);
    BufReader::new(python.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let pid = python.pid().to_string();

    run(nobody(PERFUSE).args("record --off-cpu --duration 1s -o waits.data -p".split(' ')).arg(&pid));
    Stacks::read("-i waits.data --weight off-cpu").assert_path("waits", &["<module>", "wait"]);

    let mut recorder = Running::start(nobody(PERFUSE).args(["record", "-p", &pid]));
    wait_until("the recording has begun", || fs::exists("perf.data").unwrap());
    python.0.stdin.take().unwrap().write_all(b"!").unwrap();
    assert!(python.wait().success() && recorder.wait().success());
    assert_shares("attached");
}

#[testkit::test(Root, File(DEBIAN), Tool("cc"), Arch(X86_64), Native)]
fn the_waits_of_a_launched_program_have_their_functions() {
    let source = "import time\ndef nap(): time.sleep(0.02)\nfor _ in range(10): nap()";
    run(perfuse("record --off-cpu --").args([DEBIAN, "-c", source]));
    let waits = Stacks::read("--weight off-cpu");
    assert!(
        2 * waits.with(&["<module>", "nap"]) > waits.count(|frames| has(frames, &["clock_nanosleep"])),
        "{waits:#?}"
    );
    waits.assert_path("waits", &["<module>", "nap"]);
}

#[testkit::test(Root, File(DEBIAN), Tool("unshare"), Tool("cc"), Arch(X86_64), Native)]
fn threads_are_told_apart_in_other_pid_and_mount_namespaces() {
    write_programs();
    fs::create_dir("inside").unwrap();
    let line = format!("mount -t tmpfs none inside && cp {DEBIAN} inside && inside/python3 calls.py 0.2 threads");
    run(perfuse("record -e cpu-clock:u -- unshare --pid --fork --mount-proc sh -c").arg(line));
    assert_workers("in namespaces", &Stacks::read(""));
}

#[testkit::test(Tool("python3.9"), File(DEBIAN), Tool("python3.14"), Tool("cc"), Arch(X86_64), Native)]
fn the_workers_of_multiprocessing_are_followed_through_fork_and_spawn() {
    write_programs();
    for python in ["python3.9", DEBIAN, "python3.14"] {
        assert_workers(python, &record(python, "calls.py 0.15 processes"));
    }
}

#[track_caller]
fn assert_workers(what: &str, stacks: &Stacks) {
    for (worker, own, other) in
        [("left_worker", "native_left", "native_right"), ("right_worker", "native_right", "native_left")]
    {
        stacks.assert_path(what, &["_bootstrap", "run", worker]);
        assert!(stacks.with(&[worker, own]) >= 10 && stacks.with(&[worker, other]) == 0, "{what}: {stacks:#?}");
    }
}

const STATIC_LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/libpython3.11.a";

#[testkit::test(File(STATIC_LIBRARY), Tool("cc"), Arch(X86_64), Native)]
fn an_application_that_embeds_it_keeps_its_own_functions() {
    let shared = ["-rdynamic", "-lpython3.11"];
    let linked_in = ["-rdynamic", "-no-pie", STATIC_LIBRARY, "-lm", "-lz", "-lexpat"];
    for flags in [&shared[..], &linked_in] {
        testkit::cc("application", include_str!("programs/embedding.c"), flags);
        run(perfuse("record -e cpu-clock:u -- ./application").env("PYTHONHOME", "/usr"));
        let stacks = Stacks::read("");
        stacks.assert_path(flags[1], &["main", "application_script", "<module>", "script"]);
        assert!(stacks.with(&["script", "application_work"]) >= 100, "{flags:?}: {stacks:#?}");
    }
}
