//! Bad input, and programs and recorders that end badly.
#![allow(unsafe_code)]

use super::*;
use std::fs;
use std::os::unix::process::CommandExt;
use testkit::{Running, assert_near, finish, limited, run};

#[testkit::workload]
fn rec_ending(args: &[String]) {
    burn(0.05);
    match args[0].as_str() {
        "exit" => std::process::exit(3),
        "abort" => std::process::abort(),
        // SAFETY: there is one thread, so the child may do anything.
        "fork" if unsafe { libc::fork() } == 0 => burn_later(0.1),
        // SAFETY: the status pointer may be null.
        _ => _ = unsafe { libc::wait(std::ptr::null_mut()) },
    }
}

#[testkit::test]
fn a_program_that_fails_keeps_its_status_and_its_last_samples() {
    for (how, status) in [("exit", 3), ("abort", 128 + libc::SIGABRT)] {
        let done = finish(limited(&mut record("", &format!("rec_ending {how}")), libc::RLIMIT_CORE as _, 0));
        assert_eq!(done.status.code(), Some(status), "{}", done.stderr);
        // The whole run is shorter than the time between two reads of the rings.
        assert!(samples_of(&report(""), "symbol", "burn") >= 30.0);
    }
    assert_eq!(finish(&mut on(perfuse("profile"), "rec_ending exit")).status.code(), Some(3));
    assert!(fs::read_to_string("flamegraph.svg").unwrap().contains("burn"));
}

#[testkit::test(TimeShares)]
fn a_forked_child_has_its_parents_symbols() {
    run(&mut record("", "rec_ending fork"));
    assert_near("the child", share(&folded(""), "burn_later"), 64.0, 15.0);
}

#[testkit::test]
fn a_run_without_samples_is_valid_and_says_so() {
    assert_says(&run(&mut perfuse("record -e cpu-clock -F 1 true")), "no samples");
    let report = report("");
    assert!(report["samples"] == 0 && report["events"] == serde_json::json!([]), "{report}");
    assert_noted(&report, "no samples");
    assert_says(&run(&mut perfuse("profile -e cpu-clock -F 1 true")), "no samples");
}

#[testkit::test]
fn a_rate_above_the_maximum_is_lowered() {
    assert_says(&run(&mut perfuse("record -F 99999999 --call-graph none true")), "perf_event_max_sample_rate");
    assert_noted(&report(""), "perf_event_max_sample_rate");
}

#[testkit::test]
fn a_failure_says_why_starts_nothing_and_keeps_the_old_recording() {
    fs::write("perf.data", "precious").unwrap();
    for (args, status, text) in [
        ("./missing", 127, "not found"),
        ("/etc/passwd", 126, "not executable"),
        ("./perf.data", 2, "would destroy"),
        ("-e page-fualts touch ran", 2, "page-faults"),
        ("-F 0 touch ran", 2, "above 0"),
        ("-F 9 -c 9 touch ran", 2, "cannot be used with"),
        ("--call-graph lbr touch ran", 2, "dwarf"),
        ("--call-graph dwarf,70000 touch ran", 2, "65528"),
        ("-m 0 touch ran", 2, "pages"),
        ("-k sundial touch ran", 2, "monotonic"),
        ("-o nowhere/file touch ran", 125, "nowhere/file"),
        ("-o . touch ran", 125, "folder"),
        ("-o /dev/full touch ran", 125, "space"),
        ("-p 2147483646", 1, "no process"),
        ("--regions -p 1", 2, "--regions"),
        ("", 2, "program"),
    ] {
        let done = finish(&mut perfuse(&format!("record {args}")));
        assert_eq!(done.status.code(), Some(status), "{args}: {}", done.stderr);
        assert_says(&done, text);
        assert_eq!(fs::read_dir(".").unwrap().count(), 1, "{args}");
        assert_eq!(fs::read_to_string("perf.data").unwrap(), "precious", "{args}");
    }
    run(&mut perfuse("record true"));
    assert_eq!(fs::read_to_string("perf.data.old").unwrap(), "precious");
}

#[testkit::test(NoPmu)]
fn a_missing_pmu_is_named() {
    let done = finish(&mut perfuse("record -e instructions touch ran"));
    assert_eq!(done.status.code(), Some(125));
    assert_says(&done, "PMU");
    assert!(!fs::exists("ran").unwrap());
}

#[testkit::test(Root)]
fn a_refused_permission_is_named() {
    let mine = Running::start(Command::new("sleep").arg("60"));
    let done = finish(testkit::nobody(PERFUSE).args(["record", "-p", &mine.pid().to_string()]));
    assert_eq!(done.status.code(), Some(1));
    assert_says(&done, "user");
}

#[testkit::test(Root, Native)]
fn without_locked_memory_a_smaller_ring_serves() {
    run(limited(&mut record_as_nobody("-F 499", "split 0.2"), libc::RLIMIT_MEMLOCK as _, 0));
    assert!(samples_of(&report(""), "symbol", "sixty") > 10.0);
}

#[testkit::test]
fn a_signal_leaves_a_whole_recording() {
    for (signal, to_group) in [(libc::SIGINT, true), (libc::SIGTERM, false)] {
        let mut recorder = Running::start(record("", "rec_forever").process_group(0));
        let pid = pid_of_forever();
        wait_for_cpu(pid, 0.1);
        // SAFETY: takes numbers; the process and its group are ours.
        unsafe { libc::kill(recorder.pid() as i32 * if to_group { -1 } else { 1 }, signal) };
        assert_eq!(recorder.wait().code(), Some(128 + signal));
        assert!(!fs::exists(format!("/proc/{pid}")).unwrap());
        let report = report("");
        assert!(samples_of(&report, "symbol", "burn") > 30.0);
        assert!(!report["notes"].to_string().contains("cut"), "{}", report["notes"]);
        fs::remove_file("pid").unwrap();
    }
}

#[testkit::test]
fn a_killed_recorder_leaves_a_readable_file() {
    for (flags, file) in [("", "plain"), ("-z", "packed")] {
        let mut recorder = Running::start(&mut record(&format!("{flags} -o {file}"), "rec_forever"));
        let pid = pid_of_forever();
        wait_for_cpu(pid, 0.25);
        wait_for_size(file, 2500);
        recorder.signal(libc::SIGKILL);
        recorder.wait();
        fs::remove_file("pid").unwrap();
        let report = report(&format!("-i {file}"));
        assert!(samples_of(&report, "symbol", "burn") > 0.0, "{report}");
        assert_noted(&report, "killed");
    }
}

#[testkit::test]
fn a_recording_outlives_its_binary() {
    let [program, flag] = testkit::program("split");
    fs::copy(program, "copy").unwrap();
    run(&mut perfuse(&format!("record -e cpu-clock ./copy {flag} 0.1")));
    let before = report("");
    assert!(samples_of(&before, "symbol", "sixty") > 20.0);
    fs::copy(PERFUSE, "copy").unwrap();
    assert_eq!(samples_of(&report(""), "symbol", "sixty"), samples_of(&before, "symbol", "sixty"));
}
