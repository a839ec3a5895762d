//! The flags that people know from `perf stat`.

use super::{count, counter, result, stat, value};
use crate::common::{json, perfuse};
use serde_json::Value;
use std::{fs, process::Command, thread, time::Duration};
use testkit::{FreshPages, assert_near, finish, run};

#[testkit::workload]
fn stat_touches_late(_: &[String]) {
    FreshPages::new(3000).touch();
    thread::sleep(Duration::from_secs(2));
    FreshPages::new(1000).touch();
}

#[testkit::test(Root, Tool("perf"))]
fn json_lines_have_perfs_fields() {
    let shape = |text: &str| -> Vec<Vec<(String, bool)>> {
        let fields =
            |line: Value| line.as_object().unwrap().iter().map(|(key, it)| (key.clone(), it.is_string())).collect();
        text.lines().map(json).map(fields).collect()
    };
    for flags in ["", "-r 2", "-I 100000"] {
        let line = format!("stat -j {flags} -e task-clock,page-faults,duration_time true");
        let theirs = run(Command::new(testkit::which("perf").unwrap()).args(line.split_whitespace())).stderr;
        assert_eq!(shape(&run(&mut perfuse(&line)).stderr), shape(&theirs), "{theirs}");
    }
}

#[testkit::test]
fn the_timers_are_the_times_of_the_run() {
    let result = count("-e duration_time,user_time,system_time", "stat_touches 5000");
    for (event, field) in [("duration_time", "elapsed_ns"), ("user_time", "user_ns"), ("system_time", "system_ns")] {
        assert_eq!(
            (&counter(&result, event)["value"], &counter(&result, event)["status"]),
            (&result[field], &"exact".into())
        );
    }
}

#[testkit::test(Native)]
fn a_delay_leaves_out_the_start() {
    assert_near("faults", value(&count("-D 1000 -e faults:u", "stat_touches_late"), "faults:u"), 1050.0, 50.0);
    assert_eq!(counter(&count("-D 60000 -e faults:u", "stat_touches 0"), "faults:u")["status"], "not_counted");
}

#[testkit::test]
fn each_d_adds_events_and_null_has_none() {
    let rows = |flags| count(flags, "stat_touches 0")["counters"].as_array().unwrap().len();
    assert_eq!(["-n", "-B -v", "-d", "-dd", "-d -d -d"].map(rows), [0, 8, 12, 18, 20]);
}

#[testkit::test]
fn pre_and_post_surround_each_run_uncounted() {
    let heavy = format!("{} 5000; printf '<' >>log", testkit::program("stat_touches").join(" "));
    run(stat("-r 2 -e faults:u").args(["--pre", &heavy, "--post", "printf '>' >>log", "sh", "-c", "printf x >>log"]));
    assert_eq!(fs::read_to_string("log").unwrap(), "<x><x>");
    assert!(value(&result(), "faults:u") < 1000.0 && counter(&result(), "faults:u")["status"] == "exact");

    let done = finish(&mut stat("-r 5 --post false true"));
    assert!(done.status.code() == Some(125) && done.stderr.contains("--post") && result()["runs"] == 1, "{done:?}");
}

#[testkit::test]
fn results_are_appended_in_the_form_that_the_name_asks_for() {
    (0..2).for_each(|_| drop(run(&mut perfuse("stat -e faults:u --append -o all.json true"))));
    let runs: Vec<Value> = fs::read_to_string("all.json").unwrap().lines().map(json).collect();
    assert!(runs.len() == 2 && value(&runs[1], "faults:u") > 0.0);
}

#[testkit::test]
fn a_timeout_or_a_number_of_intervals_ends_the_program() {
    run(&mut stat("--timeout 20 sleep 1000"));
    assert_eq!(result()["doubts"][0]["code"], "program_ended");
    run(&mut stat("-I 200 --interval-count 2 sleep 1000"));
    assert!((1..=2).contains(&result()["intervals"].as_array().unwrap().len()));
}

#[testkit::test]
fn the_rest_is_refused_by_name() {
    for (flags, words) in [("--per-core", "-A"), ("--table", "bench"), ("-D -1", "--regions"), ("--td-level 2", "-M")] {
        let done = finish(&mut perfuse(&format!("stat {flags} true")));
        assert!(done.status.code() == Some(2) && done.stderr.contains(words), "{flags}: {done:?}");
    }
}
