//! Counting what already runs.

use super::{nudge, result, start, stat, value};
use crate::common::perfuse;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use testkit::{Running, run};

fn waiting() -> Running {
    start(&mut testkit::command("stat_waits"))
}

/// Counts the workload's touches. `stat` runs a program that tells when it has attached, and ends when told to.
fn attached(command: &mut Command, mut target: Running) {
    let mut stat = start(command.args(["sh", "-c", "echo; read line"]));
    nudge(&mut target);
    target.wait();
    nudge(&mut stat);
    assert!(stat.wait().success());
}

#[track_caller]
fn assert_faults(faults: f64, pages: f64) {
    assert!((pages..pages + 60.0).contains(&faults), "{faults} faults for {pages} pages");
}

#[testkit::test]
fn a_process_has_all_its_threads_once_and_a_thread_is_alone() {
    for (flags, pages) in [("-p ID", 900.0), ("-p ID,ID -t ID", 900.0), ("-t ID", 300.0)] {
        let target = waiting();
        attached(stat("-e faults").args(flags.replace("ID", &target.pid().to_string()).split(' ')), target);
        assert_faults(value(&result(), "faults"), pages);
    }
}

#[testkit::test]
fn each_thread_has_a_row_and_its_name_stays_text() {
    let target = waiting();
    let pid = target.pid();
    attached(&mut stat(&format!("-e faults --per-thread -p {pid}")), target);
    let result = result();
    let rows = result["counters"].as_array().unwrap();
    let row = |main: bool| rows.iter().find(|row| (row["tid"] == pid) == main).unwrap();
    assert_eq!((rows.len(), row(false)["comm"].as_str()), (2, Some("=a,\"b\"\n\x1b")));
    assert_faults(row(true)["value"].as_f64().unwrap(), 300.0);
    assert_faults(row(false)["value"].as_f64().unwrap(), 600.0);

    let target = waiting();
    let print = |flags| {
        run(&mut perfuse(&format!("stat -e task-clock --per-thread --duration 1ms -p {} {flags}", target.pid()))).stderr
    };
    let (csv, text) = (print("-x,"), print(""));
    assert!(csv.lines().count() == 2 && csv.lines().any(|line| line.starts_with("\"'=a,\"\"b\"\"")), "{csv}");
    assert!(!csv.contains('\x1b') && !text.contains('\x1b') && text.contains("=a,\"b\""), "{text}");
}

#[testkit::test]
fn without_a_program_it_ends_by_time_signal_or_the_end_of_the_target() {
    let mut target = waiting();
    run(&mut stat(&format!("-p {} --duration 30ms", target.pid())));
    assert!(result()["elapsed_ns"].as_u64() >= Some(30_000_000) && result()["exit_code"] == 0);
    assert!(value(&result(), "page-faults") < 60.0);

    let flags = format!("stat -e faults -I 20 -p {}", target.pid());
    for interrupt in [true, false] {
        let mut stat = Running::start(perfuse(&flags).stderr(Stdio::piped()));
        let (mut output, mut text) = (BufReader::new(stat.0.stderr.take().unwrap()), String::new());
        output.read_line(&mut text).unwrap();
        if interrupt {
            stat.signal(libc::SIGINT)
        } else {
            nudge(&mut target)
        }
        output.read_to_string(&mut text).unwrap();
        assert!(stat.wait().success());
        let total = text.split_once("Counts for process").unwrap().1.lines().nth(2).unwrap();
        assert_faults(total.split_whitespace().next().unwrap().parse().unwrap(), if interrupt { 0.0 } else { 900.0 });
    }
}
