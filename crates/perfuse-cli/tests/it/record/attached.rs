//! Processes that run already.

use super::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Barrier;
use testkit::{Running, run};

/// Starts 300 threads, says so, and after a byte of input has each compute for 4 ms.
#[testkit::workload]
fn rec_service(_: &[String]) {
    let go = Barrier::new(301);
    std::thread::scope(|scope| {
        for number in 0..300 {
            let work = || {
                go.wait();
                burn(0.004);
            };
            std::thread::Builder::new().name(format!("serve-{number}")).spawn_scoped(scope, work).unwrap();
        }
        println!("ready");
        std::io::stdin().read_exact(&mut [0]).unwrap();
        go.wait();
    });
}

#[testkit::test(TimeShares, Native)]
fn hundreds_of_threads_are_sampled_until_they_end() {
    let mut service = Running::piped(&mut testkit::command("rec_service"));
    BufReader::new(service.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let mut recorder = Running::start(&mut perfuse(&format!("record -e cpu-clock -p {}", service.pid())));
    wait_for_size("perf.data", 0);
    service.0.stdin.take().unwrap().write_all(b"!").unwrap();
    assert!(service.wait().success() && recorder.wait().success());
    let stacks = folded("");
    let names: std::collections::BTreeSet<_> = stacks.iter().map(|(frames, _)| &frames[0]).collect();
    assert!(names.iter().filter(|name| name.starts_with("serve-")).count() > 285, "{names:?}");
    assert!(share(&stacks, "burn") > 75.0);
}

#[testkit::test]
fn a_duration_or_a_signal_ends_the_recording_and_not_the_target() {
    let mut target = Running::start(&mut testkit::command("rec_forever"));
    let pid = pid_of_forever();
    run(&mut perfuse(&format!("record -e cpu-clock -t {pid} --duration 300ms -o timed.data")));
    let mut recorder = Running::start(&mut perfuse(&format!("record -e cpu-clock -p {pid}")));
    wait_for_size("perf.data", 10_000);
    recorder.signal(libc::SIGINT);
    assert!(recorder.wait().success());
    assert!(target.0.try_wait().unwrap().is_none());
    for file in ["timed.data", "perf.data"] {
        let stacks = folded(&format!("-i {file}"));
        assert!(share(&stacks, "burn") > 80.0 && stacks.iter().all(|(frames, _)| frames[0] == "rec_forever"));
    }
}

#[testkit::test]
fn busy_children_that_exist_already_are_named_as_the_cause() {
    let mut shell = Command::new("sh");
    let parent = Running::start(shell.args(["-c", "\"$@\"; true", "sh"]).args(testkit::program("rec_forever")));
    let child = pid_of_forever();
    let mut recorder = Running::start(&mut perfuse(&format!("record -p {}", parent.pid())));
    wait_for_size("perf.data", 0);
    wait_for_cpu(child, 0.1);
    recorder.signal(libc::SIGINT);
    assert!(recorder.wait().success());
    stop_forever();
    let report = report("");
    assert_noted(&report, "children that were started before the recording are not sampled");
    assert_noted(&report, &format!("rec_forever ({child})"));
}

#[testkit::test(Tool("cc"))]
fn a_deleted_program_is_closed_once_it_has_ended_and_keeps_its_names() {
    testkit::cc("gone", testkit::SPLIT_C, &[]);
    let script = "./gone 0.1; while [ ! -e stop ]; do sleep 0.1; done";
    let mut recorder = Running::start(perfuse("record sh -c").arg(script));
    let is_open = || {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", recorder.pid())).unwrap().flatten();
        let mut files = descriptors.filter_map(|entry| std::fs::read_link(entry.path()).ok());
        files.any(|file| file.file_name().is_some_and(|name| name == "gone" || name == "gone (deleted)"))
    };
    testkit::wait_until("the recorder has opened the program", is_open);
    std::fs::remove_file("gone").unwrap();
    testkit::wait_until("the recorder has closed it", || !is_open());
    stop_forever();
    assert!(recorder.wait().success());
    assert!(samples_of(&report(""), "symbol", "sixty") > 10.0);
}
