//! Programs that the kernel does not count, and children that outlive their program.

use super::{counter, nudge, start};
use crate::common::{PERFUSE, json, perfuse};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::process::{Command, Stdio};
use testkit::{Running, run};

/// Makes `plain`, and the same program as `setuid`, `setgid` and `unreadable`, all of them a third user's.
pub(crate) fn make_programs() {
    const THIRD_USER: u32 = 61_234;
    let plain = testkit::cc("plain", "int main(void) { return 0; }", &[]);
    for (name, mode) in [("setuid", 0o4755), ("setgid", 0o2755), ("unreadable", 0o711)] {
        fs::copy(&plain, name).unwrap();
        chown(name, Some(THIRD_USER), Some(THIRD_USER)).unwrap();
        fs::set_permissions(name, Permissions::from_mode(mode)).unwrap();
    }
}

fn as_each_user() -> [Command; 2] {
    [Command::new(PERFUSE), testkit::nobody(PERFUSE)]
}

/// Counts a clock and faults, which every user gets exactly.
#[track_caller]
fn count(mut command: Command, flags: &str, program: &[&str]) -> Value {
    let flags = format!("stat --format json -e task-clock,faults:u {flags} --");
    json(&run(command.args(flags.split_whitespace()).args(program)).stderr)
}

#[track_caller]
fn assert_partial(result: &Value, code: &str, words: &str) {
    for counter in ["task-clock", "faults:u"].map(|event| counter(result, event)) {
        assert!(counter["status"] == "partial" && counter["metric"].is_null(), "{result}");
        assert_eq!(counter["doubts"][0]["code"], code, "{result}");
    }
    let doubt = &result["doubts"][0];
    assert!(doubt["code"] == code && doubt["message"].as_str().unwrap().contains(words), "{result}");
}

#[track_caller]
fn assert_exact(result: &Value) {
    let clock = counter(result, "task-clock");
    assert!(clock["status"] == "exact" && clock["metric"].is_object(), "{result}");
    assert_eq!(result["doubts"], serde_json::json!([]));
}

#[testkit::test(Root, Tool("cc"))]
fn a_program_that_the_kernel_does_not_count_gives_partial_counts() {
    make_programs();
    for (name, flags) in [("setuid", ""), ("setgid", "-I 1"), ("setuid", "--no-inherit")] {
        for user in as_each_user() {
            assert_partial(&count(user, flags, &[&format!("./{name}")]), "privileged_exec", name);
        }
    }
    assert_partial(&count(testkit::nobody(PERFUSE), "", &["./unreadable"]), "privileged_exec", "unreadable");
    // Root can read it.
    assert_exact(&count(Command::new(PERFUSE), "", &["./unreadable"]));
    for user in as_each_user() {
        assert_exact(&count(user, "", &["./plain"]));
    }
}

#[testkit::test(Root, Tool("cc"))]
fn one_such_grandchild_among_hundreds_is_noticed() {
    make_programs();
    let script = |odd_one| {
        let many = "for n in $(seq 150); do ./plain; done";
        format!("({many}) & {many}; sh -c './{odd_one}; true'; {many}; wait")
    };
    for user in as_each_user() {
        assert_partial(&count(user, "", &["sh", "-c", &script("setuid")]), "privileged_exec", "setuid");
    }
    assert_exact(&count(testkit::nobody(PERFUSE), "", &["sh", "-c", &script("plain")]));
}

#[testkit::test(Root, Tool("cc"))]
fn one_such_run_makes_the_mean_partial_in_every_form() {
    make_programs();
    let second_run_only = ["sh", "-c", "echo >> runs; if [ $(wc -l < runs) = 2 ]; then ./setuid; fi"];
    assert_partial(&count(Command::new(PERFUSE), "-r 3", &second_run_only), "privileged_exec", "setuid");

    let text = run(&mut perfuse("stat -e task-clock ./setuid")).stderr;
    assert!(text.contains("(partial)") && text.contains("set-user-ID") && !text.contains("CPUs utilized"), "{text}");
    let csv = run(&mut perfuse("stat -x, -e task-clock ./setuid")).stderr;
    assert!(csv.contains(",,\n# the result is partial"), "{csv}");
}

#[testkit::test(Root, Tool("cc"))]
fn a_running_process_that_starts_such_a_program_gives_partial_counts() {
    make_programs();
    for (mut shell, mut stat) in [Command::new("/bin/sh"), testkit::nobody("/bin/sh")].into_iter().zip(as_each_user()) {
        let mut target = start(shell.args(["-c", "echo ready; read line; ./setuid; true"]));
        stat.args(["stat", "--format", "json", "-e", "task-clock,faults:u", "-p", &target.pid().to_string()]);
        // Its own program starts once the events are open, and ends with its input.
        let mut stat = start(stat.args(["sh", "-c", "echo ready; read line"]).stderr(fs::File::create("out").unwrap()));
        nudge(&mut target);
        target.wait();
        nudge(&mut stat);
        stat.wait();
        assert_partial(&json(&fs::read_to_string("out").unwrap()), "privileged_exec", "setuid");
    }
}

#[testkit::test(Root)]
fn a_child_that_outlives_the_program_gives_partial_counts() {
    for mut user in as_each_user() {
        // The child lives until its input is closed.
        user.args(["stat", "--format", "json", "-e", "task-clock,faults:u", "sh", "-c", "exec 3<&0; read line <&3 &"]);
        let mut stat = Running::start(user.stdin(Stdio::piped()).stderr(fs::File::create("out").unwrap()));
        let _input = stat.0.stdin.take();
        assert!(stat.wait().success());
        assert_partial(&json(&fs::read_to_string("out").unwrap()), "children_running", "\"sh\" outlived");
    }
    for user in as_each_user() {
        assert_exact(&count(user, "", &["sh", "-c", "true & true & wait"]));
    }
}
