//! `perfuse record` and `perfuse profile`.

mod attached;
mod events;
mod explain;
mod failures;
mod forbidden;
mod guest;
mod harm;
mod long;
mod peers;
mod places;
mod shares;
mod targets;
mod waiting;

use crate::common::{self, PERFUSE, perfuse, share};
use serde_json::Value;
use std::process::Command;
use testkit::Finished;

/// Inlined frames are left out here, as an unoptimized build takes long over those of libc.
#[track_caller]
fn report(args: &str) -> Value {
    common::report(&format!("--no-inline {args}"))
}

#[track_caller]
fn folded(args: &str) -> Vec<(Vec<String>, u64)> {
    common::folded(&format!("--no-inline {args}"))
}

/// `record` with flags, on a workload with arguments.
fn record(flags: &str, workload: &str) -> Command {
    on(perfuse(&recording(flags)), workload)
}

fn record_as_nobody(flags: &str, workload: &str) -> Command {
    let mut command = testkit::nobody(PERFUSE);
    command.args(recording(flags).split_whitespace());
    on(command, workload)
}

/// The right answers are in CPU time, so the clock is sampled unless the flags name an event, also where there is a PMU.
fn recording(flags: &str) -> String {
    format!("record {} {flags}", if flags.contains("-e ") { "" } else { "-e cpu-clock" })
}

/// Runs a test in a folder of its own as whoever we are, and if that is root, again as an ordinary user. It is given the
/// way to make that user's commands.
fn for_each_user(test: impl Fn(&dyn Fn(&str) -> Command)) {
    let as_nobody = |args: &str| {
        let mut command = testkit::nobody(PERFUSE);
        command.args(args.split_whitespace());
        command
    };
    let in_folder = |name, perfuse: &dyn Fn(&str) -> Command| {
        open_folder(name);
        std::env::set_current_dir(name).unwrap();
        test(perfuse);
        std::env::set_current_dir("..").unwrap();
    };
    in_folder("ours", &perfuse);
    if testkit::is_root() {
        in_folder("nobodys", &as_nobody);
    }
}

/// Makes a folder in which every user can write.
fn open_folder(name: &str) {
    std::fs::create_dir_all(name).unwrap();
    std::fs::set_permissions(name, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
}

/// The names in the current folder, sorted.
fn names_here() -> Vec<String> {
    let entries = std::fs::read_dir(".").unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn on(mut command: Command, workload: &str) -> Command {
    let mut words = workload.split(' ');
    command.arg("--").args(testkit::program(words.next().unwrap())).args(words);
    command
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The samples of the rows whose `key` contains `text`.
fn samples_of(report: &Value, key: &str, text: &str) -> f64 {
    let rows = report["rows"].as_array().unwrap().iter().filter(|row| row[key].as_str().unwrap().contains(text));
    rows.map(|row| number(&row["samples"])).sum()
}

#[track_caller]
fn assert_noted(report: &Value, text: &str) {
    assert!(report["notes"].to_string().contains(text), "no {text:?} in {}", report["notes"]);
}

#[track_caller]
fn assert_says(done: &Finished, text: &str) {
    assert!(done.stderr.contains(text), "no {text:?} in:\n{}", done.stderr);
}

/// Waits until the recorder has written that much, which shows that samples are coming.
fn wait_for_size(file: &str, bytes: u64) {
    testkit::wait_until("the recording grows", || std::fs::metadata(file).is_ok_and(|found| found.len() > bytes));
}

#[inline(never)]
fn burn(seconds: f64) {
    testkit::spin(std::time::Duration::from_secs_f64(seconds));
}

#[inline(never)]
fn burn_later(seconds: f64) {
    testkit::spin(std::time::Duration::from_secs_f64(seconds + 1e-6));
}

/// Computes until the file `stop` appears: in `burn`, and once the file `later` is there, in `burn_later`.
#[testkit::workload]
fn rec_forever(_: &[String]) {
    std::fs::write("pid.new", std::process::id().to_string()).and_then(|()| std::fs::rename("pid.new", "pid")).unwrap();
    while !std::fs::exists("stop").unwrap() && std::fs::exists("pid").unwrap() {
        if std::fs::exists("later").unwrap() { burn_later(0.01) } else { burn(0.01) }
    }
}

/// The process id of `rec_forever`, once it runs.
fn pid_of_forever() -> u32 {
    testkit::wait_until("the program runs", || std::fs::exists("pid").unwrap());
    std::fs::read_to_string("pid").unwrap().parse().unwrap()
}

/// Waits until a single-threaded process has used that much more CPU time.
fn wait_for_cpu(pid: u32, seconds: f64) {
    let used = || {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    };
    let start = used();
    testkit::wait_until("the program has worked", || used() >= start + seconds);
}

fn stop_forever() {
    std::fs::write("stop", "").unwrap();
}
