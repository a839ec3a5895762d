//! Recordings made in each guest of the lab, which the lab then brings to the host.

mod cycles;

use crate::common::{folded, perfuse, report, share};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use testkit::{assert_near, program, run};

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).expect("a need of the test").into()
}

/// What must not depend on the machine that reads a recording. The notes do, and so do the names in a library: the
/// reader may have its debug file. Only our own recordings carry names, and say which stacks are whole.
fn numbers(file: &Path, is_ours: bool) -> Value {
    let by = |keys: &str| report(&format!("--sort {keys} -i {}", file.display()));
    let rows = |report: &Value, keep: fn(&Value) -> bool| -> BTreeSet<String> {
        report["rows"].as_array().unwrap().iter().filter(|row| keep(row)).map(Value::to_string).collect()
    };
    let all = by("comm,pid,dso");
    assert!(all["samples"].as_u64().unwrap() > 20, "{all}");
    let mut numbers = json!({"events": all["events"], "lost": all["lost"], "libraries": rows(&all, |_| true)});
    if is_ours {
        let carried = |row: &Value| row["dso"] == "split" || row["dso"] == "[kernel.kallsyms]";
        numbers["functions"] = json!(rows(&by("dso,symbol"), carried));
        numbers["stacks"] = all["stacks"].clone();
        assert!(numbers["functions"].to_string().contains("sixty"));
    }
    numbers
}

#[testkit::test(Guest, TimeShares)]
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
    fs::write(file.with_extension("json"), numbers(&file, true).to_string()).unwrap();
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
    fs::write(file.with_extension("json"), numbers(&file, false).to_string()).unwrap();
}

#[testkit::test(Variable("PERFUSE_GUEST_EXPORT"))]
fn exported_recordings_give_the_guests_numbers() {
    let export = folder("PERFUSE_GUEST_EXPORT");
    let theirs = Some(export.join("perf.data")).filter(|file| file.exists());
    for (file, is_ours) in [(export.join("ours.data"), true)].into_iter().chain(theirs.map(|file| (file, false))) {
        let in_guest: Value = serde_json::from_slice(&fs::read(file.with_extension("json")).unwrap()).unwrap();
        assert_eq!(numbers(&file, is_ours), in_guest, "{}", file.display());
    }
}
