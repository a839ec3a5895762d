//! Recordings made in each guest of the lab, which the lab then brings to the host.

use crate::common::{folded, perfuse, report, share};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};
use testkit::{assert_near, program, run};

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).expect("a need of the test").into()
}

/// What must not depend on the machine that reads a recording. Its notes do: they tell which binaries are not there.
fn numbers(args: &str) -> Value {
    let mut report = report(args);
    report.as_object_mut().unwrap().remove("notes");
    report
}

#[testkit::test(Guest)]
fn a_program_is_recorded_with_its_shares() {
    let file = folder("PERFUSE_GUEST_OUTBOX").join("ours.data");
    let said = run(perfuse("record -F 499 -o").arg(&file).arg("--").args(program("split")).arg("1.5")).stderr;
    let input = format!("-i {}", file.display());
    let stacks = folded(&input);
    for (name, expected) in [("sixty", 60.0), ("thirty", 30.0), ("::ten", 10.0)] {
        // An emulated machine on a busy host misses timer interrupts in bursts.
        assert_near(name, 100.0 * share(&stacks, name) / share(&stacks, "split::"), expected, 12.0);
    }
    let unwinds = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    assert_eq!(said.contains("kernel's call chains"), !unwinds, "{said}");
    fs::write(file.with_extension("json"), numbers(&input).to_string()).unwrap();
}

/// On s390x this makes a big-endian file with perf itself.
#[testkit::test(Guest, Tool("perf"))]
fn perf_and_perfuse_read_each_others_recordings() {
    let file = folder("PERFUSE_GUEST_OUTBOX").join("perf.data");
    let record = "record -g -e cpu-clock -F 499 --no-bpf-event --no-buildid-cache -o";
    run(Command::new("perf").args(record.split(' ')).arg(&file).args(program("split")).arg("0.3"));
    run(perfuse("record -e cpu-clock -o ours.data --").args(program("split")).arg("0.3"));
    for input in [file.to_str().unwrap(), "ours.data"] {
        let lines = run(Command::new("perf").args(["script", "-G", "-F", "tid,period", "-i", input])).stdout;
        let periods: Vec<u64> =
            lines.lines().map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap()).collect();
        let ours = report(&format!("--sort comm -i {input}"));
        assert!(periods.len() > 20, "{lines}");
        assert_eq!(ours["samples"], periods.len());
        assert_eq!(ours["events"][0]["period"], periods.iter().sum::<u64>());
    }
    let by_library = numbers(&format!("--sort comm,pid,dso -i {}", file.display()));
    fs::write(file.with_extension("json"), by_library.to_string()).unwrap();
}

#[testkit::test(Variable("PERFUSE_GUEST_EXPORT"))]
fn exported_recordings_give_the_guests_numbers() {
    let export = folder("PERFUSE_GUEST_EXPORT");
    // perf's file carries no names, and the guest's binaries are gone.
    let theirs = export.join("perf.data").exists().then_some(("perf.data", "--sort comm,pid,dso"));
    for (name, sort) in [("ours.data", "")].into_iter().chain(theirs) {
        let file = export.join(name);
        let in_guest: Value = serde_json::from_slice(&fs::read(file.with_extension("json")).unwrap()).unwrap();
        assert!(in_guest["samples"].as_u64().unwrap() > 20);
        // An empty root, since this machine may have debug files for the guest's C library, and so more names.
        let here = numbers(&format!("{sort} --symfs . -i {}", file.display()));
        for (here, in_guest) in here["rows"].as_array().unwrap().iter().zip(in_guest["rows"].as_array().unwrap()) {
            assert_eq!(here, in_guest, "{name}");
        }
        assert_eq!(here["rows"].as_array().unwrap().len(), in_guest["rows"].as_array().unwrap().len());
        // Without the binaries, it cannot be told whether perf's chains reach their root.
        for field in ["samples", "lost", "events"].into_iter().chain(sort.is_empty().then_some("stacks")) {
            assert_eq!(here[field], in_guest[field], "{name}");
        }
    }
}
