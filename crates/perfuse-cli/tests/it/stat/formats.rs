//! The forms of the output.

use super::{count, counter};
use crate::common::perfuse;
use std::process::{Command, Stdio};
use testkit::run;

#[testkit::test]
fn the_json_has_the_fields_of_the_contract() {
    let result = count("-e faults:u", "stat_touches 0");
    assert!(result["command"][2] == "0" && result["exit_code"] == 0 && result["elapsed_ns"].is_u64(), "{result}");
    let faults = counter(&result, "faults:u");
    assert!(faults["status"] == "exact" && faults["value"].is_u64() && faults["notes"] == serde_json::json!([]));
    assert!(faults["enabled_ns"].as_u64() > Some(0) && faults["running_ns"] == faults["enabled_ns"]);
}

#[testkit::test(Root, Tool("perf"))]
fn the_csv_has_perfs_columns() {
    for flags in ["-x;", "-x; -r 2"] {
        let line = format!("stat {flags} -e task-clock,page-faults true");
        let theirs = run(Command::new(testkit::which("perf").unwrap()).args(line.split(' '))).stderr;
        let ours = run(&mut perfuse(&line)).stderr;
        // Numbers differ from run to run, and so may the prefix of a rate.
        let shape = |text: &str| -> Vec<String> {
            let shape = text.replace(|c: char| c.is_ascii_digit() || " KM".contains(c), "");
            shape.lines().map(String::from).collect()
        };
        assert_eq!(shape(&ours), shape(&theirs), "{ours}{theirs}");
    }
    let interval = run(&mut perfuse("stat -x; -I 100000 -e task-clock true")).stderr;
    let fields: Vec<&str> = interval.split(';').collect();
    assert!(fields.len() == 8 && fields[0].parse::<f64>().is_ok() && fields[3] == "task-clock", "{interval}");
}

#[testkit::test]
fn nothing_is_divided_by_zero_while_the_program_sleeps() {
    for format in ["text", "csv", "json"] {
        let text = run(&mut perfuse(&format!("stat --format {format} -I 5 sleep 0.05"))).stderr;
        let mut words = text.split(|c: char| !c.is_alphabetic());
        assert!(text.contains("task-clock") && !words.any(|word| word == "NaN" || word == "inf"), "{text}");
    }
}

#[testkit::test]
fn a_closed_pipe_leaves_the_program_and_its_status_alone() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = perfuse("stat -I 5 sh -c");
    assert_eq!(command.arg("sleep 0.05; exit 7").stderr(Stdio::from(writer)).status().unwrap().code(), Some(7));
}
