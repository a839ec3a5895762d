//! The program runs as it does alone.

use super::*;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

fn build_calls() {
    testkit::cc("calls", include_str!("programs/calls.c"), &[]);
}

/// Runs these parts of `calls.c` under stops at the highest rate.
fn stress(parts: &str) {
    forbid_events();
    for_each_user(|perfuse| {
        build_calls();
        let done = run(&mut perfuse(&format!("record -F 4999 --call-graph none ./calls 0.4 {parts}")));
        assert!(done.stdout.ends_with("done\n"), "{}", done.stdout);
        assert!(samples_of(&report("--sort dso"), "dso", "libc") > 0.0);
        assert!(doubts("calls_disturbed").is_empty(), "{}", done.stderr);
    });
}

#[testkit::test(Native, Tool("cc"), Arch(WITH_STOPS))]
fn no_wait_is_interrupted_but_by_a_real_signal() {
    stress("semaphores signal_waits sockets alarms");
}

#[testkit::test(Native, Tool("cc"), Arch(&["x86_64"]))]
fn no_transfer_is_cut_short() {
    stress("writes sends reads rings");
}

#[testkit::test(Native, Tool("cc"), Arch(WITH_STOPS))]
fn signals_job_control_execs_and_tracers_are_the_programs_own() {
    stress("signals jobs execs tracing");
}

#[testkit::test(Arch(WITH_STOPS))]
fn the_exit_status_is_the_programs() {
    forbid_events();
    let work = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done";
    for (ending, status) in [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 128 + libc::SIGTERM)] {
        let done = finish(perfuse("record -F 4999 sh -c").arg(format!("{work}; {ending}")));
        assert_eq!(done.status.code(), Some(status), "{}", done.stderr);
    }
    run(&mut record("-F 4999", "rec_polls"));
}

#[testkit::test(Native, Tool("cc"), Arch(WITH_STOPS))]
fn the_program_runs_on_if_we_are_killed() {
    forbid_events();
    build_calls();
    for round in 0..16 {
        let part = ["signals", "stream"][round % 2];
        let mut recorder = Running::piped(&mut perfuse(&format!("record -F 4999 -o {round}.data ./calls 0.1 {part}")));
        let mut lines = BufReader::new(recorder.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().as_deref(), Some(part));
        std::thread::sleep(Duration::from_millis(20 + 3 * round as u64));
        drop(recorder);
        assert_eq!(lines.next().as_deref(), Some("done"), "{part}");
    }
}

#[testkit::test(Root, Native, Tool("cc"), Arch(WITH_STOPS))]
fn a_set_user_id_child_keeps_its_rights_and_is_named() {
    build_calls();
    fs::copy("calls", "privileged").unwrap();
    std::os::unix::fs::chown("privileged", Some(65533), None).unwrap();
    fs::set_permissions("privileged", fs::Permissions::from_mode(0o4755)).unwrap();
    open_folder(".");
    forbid_events();
    run(testkit::nobody(PERFUSE).args("record -F 4999 --call-graph none ./calls 1.5 privileges".split(' ')));
    assert!(doubts("untraceable").iter().any(|doubt| doubt["message"].as_str().unwrap().contains("privileged\"")));
    assert!(doubts("calls_disturbed").is_empty());
}

#[testkit::test(Native, Tool("cc"), Arch(&["x86_64"]))]
fn a_sanitizer_still_finds_its_leak() {
    const LEAKS: &str = "#include <stdlib.h>
        int main(void) { for (int turn = 0; turn < 20000; turn++) { void *volatile block = malloc(77); if (turn) free(block); } }";
    testkit::cc("leaks", LEAKS, &["-fsanitize=leak"]);
    forbid_events();
    for _ in 0..5 {
        assert_says(&finish(&mut perfuse("record --call-graph none ./leaks")), "77 byte(s) leaked in 1 allocation");
    }
}

#[testkit::test(Native, Tool("cc"), Tool("make"), Arch(WITH_STOPS))]
fn a_parallel_build_gives_the_same_files() {
    const RULES: &str = "all: $(foreach n,0 1 2 3 s,$(OUT)$(n).o)\n$(OUT)%.o: ; cc -pipe -O$* -c calls.c -o $@\n";
    fs::write("calls.c", include_str!("programs/calls.c")).unwrap();
    fs::write("Makefile", RULES).unwrap();
    run(Command::new("make").args(["-j4", "OUT=alone"]));
    forbid_events();
    run(&mut perfuse("record --call-graph none make -j4 OUT=sampled"));
    for level in "0123s".chars() {
        assert!(fs::read(format!("alone{level}.o")).unwrap() == fs::read(format!("sampled{level}.o")).unwrap());
    }
    let report = report("--sort comm");
    assert!(samples_of(&report, "comm", "cc1") > 0.6 * number(&report["samples"]), "{report}");
}

#[testkit::test(Native, Tool("python3"), Arch(WITH_STOPS))]
fn a_server_under_load_answers_every_request_whole() {
    let body: Vec<u8> = (0..1u32 << 16).flat_map(u32::to_ne_bytes).collect();
    fs::write("body", &body).unwrap();
    forbid_events();
    let mut command = perfuse("record -F 1999 --call-graph none /usr/bin/python3 -u -m http.server -b 127.0.0.1 0");
    let mut recorder = Running::piped(command.stderr(Stdio::null()));
    let mut banner = String::new();
    BufReader::new(recorder.0.stdout.as_mut().unwrap()).read_line(&mut banner).unwrap();
    let port: u16 = banner.split(' ').skip_while(|word| *word != "port").nth(1).unwrap().parse().unwrap();
    let is_answered = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.write_all(b"GET /body HTTP/1.0\r\n\r\n")?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).map(|_| answer.ends_with(&body))
    };
    let client = || (0..100).filter(|_| is_answered().unwrap_or(false)).count();
    let answered =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(client)).map(|client| client.join().unwrap()));
    recorder.signal(libc::SIGTERM);
    recorder.wait();
    assert_eq!(answered, [100; 4]);
    assert!(samples_of(&report("--sort dso"), "dso", "python") > 20.0);
}
