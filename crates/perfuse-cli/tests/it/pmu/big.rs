//! A machine with 192 CPUs, and a process with 2,000 threads, under the usual limits of open files.

use super::{User, list, number, only};
use crate::common::{folded, json, report, share};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::thread;
use std::time::Duration;
use testkit::{Machine, Running, assert_near, run, wait_until};

const THREADS: usize = 2000;
/// The CPU time of each half of the work.
const HALF: Duration = Duration::from_millis(300);

/// Its youngest thread does half of the work each time that `go` is written to, and a new thread the other half.
#[testkit::workload]
fn crowd(_: &[String]) {
    for _ in 2..THREADS {
        let sleep = || thread::sleep(Duration::MAX);
        thread::Builder::new().stack_size(64 << 10).spawn(sleep).unwrap();
    }
    let work = || {
        testkit::spin(HALF / 10);
        fs::write("ready", "").unwrap();
        while fs::read("go").is_ok() {
            testkit::split(HALF);
            thread::spawn(|| testkit::spin(HALF)).join().unwrap();
            fs::write("done", "").unwrap();
        }
    };
    thread::spawn(work).join().unwrap();
}

fn imitate_cpus(count: u32) {
    Machine::ManyCpus.imitate();
    for list in ["online", "possible", "present"] {
        Machine::cover(&format!("/sys/devices/system/cpu/{list}"), &format!("0-{}\n", count - 1));
    }
}

fn start_crowd(user: User) -> Running {
    fs::set_permissions(".", Permissions::from_mode(0o777)).unwrap();
    run(Command::new("mkfifo").args(["-m", "666", "go", "done"]));
    let [path, flag] = testkit::program("crowd");
    let mut command = if user == User::Root { Command::new(path) } else { testkit::nobody(path) };
    let crowd = Running::start(command.arg(flag));
    wait_until("all threads run", || fs::exists("ready").unwrap());
    crowd
}

fn with_file_limit(user: User, args: &str, limit: u64) -> Command {
    let mut command = user.perfuse(args);
    testkit::limited(&mut command, libc::RLIMIT_NOFILE as _, limit);
    command
}

/// Measures the crowd while it does its work once.
fn attach(user: User, args: &str, crowd: &Running, limit: u64) -> String {
    let mut command = with_file_limit(user, &format!("{args} -p {} -- sh -c", crowd.pid()), limit);
    run(command.arg(": >go; cat done")).stderr
}

fn message(doubt: &Value) -> &str {
    doubt["message"].as_str().unwrap()
}

#[testkit::test(MockPmu, Native, TimeShares)]
fn a_recording_of_too_many_threads_has_the_busiest_and_counts_the_rest() {
    imitate_cpus(192);
    let crowd = start_crowd(User::Root);
    for (limit, chosen, needed) in
        [(16_384, "the 2,000 threads that ran", "768,000 descriptors"), (1024, "of 2,000 threads", "4,000 descriptors")]
    {
        attach(User::Root, "record -F 199", &crowd, limit);
        let stacks = folded("");
        assert_near("the share of `sixty`", share(&stacks, "sixty"), 60.0, 15.0);
        let report = report("");
        let doubt = only(&report["doubts"], "code", "threads_left_out");
        assert_near("the share of the new thread", number(&doubt["share"]), 0.5, 0.15);
        assert!(message(doubt).contains(chosen) && message(doubt).contains(needed), "{doubt}");
    }
}

#[testkit::test(MockPmu, Native)]
fn counts_of_too_many_threads_come_from_the_accounts() {
    imitate_cpus(192);
    let crowd = start_crowd(User::Ordinary);
    let args = "stat --format json -e task-clock,context-switches,cpu-migrations";
    for (limit, is_clock_accounted) in [(16_384, false), (1024, true)] {
        let counters = &json(&attach(User::Ordinary, args, &crowd, limit))["counters"];
        let is_accounted = |event| {
            list(&only(counters, "event", event)["doubts"]).iter().any(|doubt| doubt["code"] == "from_accounts")
        };
        let clock = number(&only(counters, "event", "task-clock")["value"]);
        assert!(clock > 1.8 * HALF.as_nanos() as f64, "{counters}");
        assert_eq!((is_accounted("task-clock"), is_accounted("context-switches")), (is_clock_accounted, true));
        let migrations = only(counters, "event", "cpu-migrations");
        assert_eq!(migrations["status"], "unavailable");
        assert!(message(&migrations["doubts"][0]).contains("388,000 descriptors"), "{migrations}");
    }
}

/// Spins under a stack that no dump holds, until its parent has a reader. Then it prints how many.
const DEEP: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int readers(void) {
    char line[99];
    int count = 0;
    snprintf(line, sizeof line, "cat /proc/%d/task/*/comm | grep -c perfuse-reader", getppid());
    FILE *answer = popen(line, "r");
    if (fscanf(answer, "%d", &count) != 1) abort();
    pclose(answer);
    return count;
}
static void spin(void) { for (volatile int turn = 0; turn < 100000000; turn++); }
__attribute__((noinline)) int descend(int depth) {
    volatile char room[1000];
    room[0] = 0;
    if (depth) return descend(depth - 1) + room[0];
    do spin(); while (!readers());
    spin();
    return readers();
}
int main(void) { printf("%d", descend(100)); }
"#;

#[testkit::test(MockPmu, Native)]
fn only_the_cpus_that_have_samples_get_a_reader() {
    imitate_cpus(192);
    testkit::cc("deep", DEEP, &[]);
    let readers = User::Root.run("record -m 512K -- ./deep").stdout;
    assert!(["1", "2"].contains(&readers.as_str()), "{readers} readers");
    assert!(share(&folded(""), "main") > 0.0);
}

#[testkit::test(MockPmu, Native)]
fn a_launched_program_is_whole_within_1024_descriptors_and_keeps_its_limit() {
    imitate_cpus(192);
    testkit::cc("split", testkit::SPLIT_C, &[]);
    for hard_limit in [1024, 4096] {
        let script = format!(
            "ulimit -S -n 1024; ulimit -H -n {hard_limit}; exec \"$0\" record -m 512K -- sh -c 'ulimit -n; ./split >&2'"
        );
        assert_eq!(run(Command::new("sh").args(["-c", &script, crate::common::PERFUSE])).stdout, "1024\n");
        assert!(share(&folded(""), "sixty") > 0.0);
        let report = report("");
        let is_about_limits = |doubt: &Value| doubt["code"] == "threads_left_out" || doubt["code"] == "few_descriptors";
        assert!(!list(&report["doubts"]).iter().any(is_about_limits), "{report}");
    }

    let refused = testkit::finish(&mut with_file_limit(User::Root, "record -- touch ran", 256));
    assert!(refused.stderr.contains("192 CPUs takes 384 descriptors"), "{}", refused.stderr);
    assert_eq!((refused.status.code(), fs::exists("ran").unwrap()), (Some(125), false));
}
