//! `stat` and `bench` where perf events are forbidden.

use super::{counter, nudge, result, start, stat, value};
use crate::common::{PERFUSE, json, perfuse};
use serde_json::Value;
use std::fs;
use std::process::Command;
use testkit::{Running, assert_near, finish, forbid_perf, run, wait_until};

fn count(flags: &str, workload: &str, args: &[&str]) -> Value {
    run(forbid_perf(stat(flags).arg("--").args(testkit::program(workload)).args(args)));
    result()
}

#[testkit::test(Native)]
fn a_program_has_its_clock_faults_and_switches() {
    let few = value(&count("", "stat_touches", &["0", "all"]), "page-faults");
    let result = count("", "stat_touches", &["2000", "all"]);
    assert_near("faults", value(&result, "page-faults") - few, 6000.0, 100.0);
    assert_eq!(
        value(&result, "task-clock"),
        result["user_ns"].as_f64().unwrap() + result["system_ns"].as_f64().unwrap()
    );
    for event in ["cpu-migrations", "cycles"] {
        assert!(counter(&result, event)["status"] == "unavailable" && counter(&result, event)["value"].is_null());
    }
    assert!(value(&count("-r 2", "stat_sleeps", &[]), "context-switches") >= 50.0);
}

#[testkit::test(Native, Root)]
fn any_user_gets_one_doubt_with_the_cure() {
    for mut user in [Command::new(PERFUSE), testkit::nobody(PERFUSE)] {
        let done = finish(forbid_perf(user.args(["stat", "sh", "-c", "exit 3"])));
        assert_eq!((done.status.code(), done.stderr.matches("note:").count()), (Some(3), 1), "{}", done.stderr);
        assert!(done.stderr.contains("CPUs utilized") && done.stderr.contains("--cap-add PERFMON"), "{}", done.stderr);
    }
}

#[testkit::test(Native)]
fn what_the_accounts_lack_is_not_made_up() {
    assert_eq!(counter(&count("-e faults,faults:u", "stat_touches", &["0"]), "faults:u")["status"], "unavailable");
    for flags in ["-e cycles", "-a", "-i"] {
        let done = finish(forbid_perf(&mut perfuse(&format!("stat {flags} touch ran"))));
        assert!(done.status.code() == Some(125) && done.stderr.contains("seccomp"), "{flags}: {done:?}");
    }
    assert!(!fs::exists("ran").unwrap());
    assert_eq!(finish(forbid_perf(&mut perfuse("stat -p 2000000000"))).status.code(), Some(1));
}

#[testkit::test(Native)]
fn intervals_add_up_to_the_whole() {
    let result = count("-I 100 -e faults", "stat_touches_late", &[]);
    let intervals = result["intervals"].as_array().unwrap();
    let faults: Vec<f64> = intervals.iter().map(|interval| value(interval, "faults")).collect();
    assert_eq!(faults.iter().sum::<f64>(), value(&result, "faults"));
    assert!(faults[..faults.len() - 1].iter().sum::<f64>() > 3000.0 && value(&result, "faults") > 4000.0, "{faults:?}");
}

#[testkit::test(Native)]
fn a_running_process_is_counted_from_the_attachment() {
    let mut target = start(&mut testkit::command("stat_waits"));
    let mut command = stat(&format!("-e faults,task-clock -p {} -- sh -c", target.pid()));
    let mut counting = Running::piped(forbid_perf(command.arg(": >attached; read line")));
    wait_until("perfuse has attached", || fs::exists("attached").unwrap());
    nudge(&mut target);
    wait_until("the target has ended", || !perfuse::system::is_alive(target.pid()));
    nudge(&mut counting);
    assert!(counting.wait().success());
    assert_near("faults", value(&result(), "faults"), 950.0, 50.0);
    assert!(value(&result(), "task-clock") > 0.0);
}

#[testkit::test(Native)]
fn bench_judges_the_faults_of_the_accounts() {
    let commands = [0, 2000].map(|pages| format!("{} {pages}", testkit::program("stat_touches").join(" ")));
    let report = json(&run(forbid_perf(perfuse("bench -r 6 --format json").args(&commands))).stdout);
    let faults = |index: usize| report["results"][index]["metrics"]["page-faults"]["median"].as_f64().unwrap();
    assert_near("faults", faults(1) - faults(0), 2000.0, 50.0);
    let mut comparisons = report["comparisons"].as_array().unwrap().iter();
    assert!(comparisons.any(|it| it["metric"] == "page-faults" && it["verdict"] == "worse"), "{report}");
    let text = run(forbid_perf(&mut perfuse("bench -r 6 true"))).stderr;
    assert_eq!(text.matches("seccomp").count(), 1, "{text}");
}
