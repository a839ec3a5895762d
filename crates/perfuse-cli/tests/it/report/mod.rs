//! `perfuse report` and `perfuse diff`.

mod corpus;
mod diff;
mod exports;
mod functions;
mod kinds;
pub(crate) mod made;
mod own;
mod programs;
mod sharing;
mod views;
mod weights;
mod widths;

use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;

/// What a command that must succeed prints.
#[track_caller]
fn stdout(args: &str) -> String {
    testkit::run(&mut crate::common::perfuse(args)).stdout
}

fn rows(report: &Value) -> &[Value] {
    report["rows"].as_array().expect("rows")
}

/// The value of `key`, the self and the total samples of each row.
fn counts(report: &Value, key: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    rows(report).iter().map(|row| format!("{} {} {}", text(&row[key]), row["samples"], row["total_samples"])).collect()
}

fn has_note(report: &Value, words: &str) -> bool {
    report["notes"].as_array().expect("notes").iter().any(|note| note.as_str().expect("text").contains(words))
}

/// The doubts with this code.
fn doubts<'a>(report: &'a Value, code: &str) -> Vec<&'a Value> {
    report["doubts"].as_array().expect("doubts").iter().filter(|doubt| doubt["code"] == code).collect()
}

fn tool(name: &str, args: &[&str]) -> String {
    testkit::run(Command::new(testkit::which(name).unwrap()).args(args)).stdout
}

/// What `go tool pprof` says of `out.pprof`.
fn pprof(args: &[&str]) -> String {
    tool("go", &[&["tool", "pprof", "-symbolize=none"], args, &["out.pprof"]].concat())
}

/// The stacks of a Firefox profile with their weights, as folded stacks.
fn firefox_stacks(profile: &Value) -> String {
    let mut stacks = BTreeMap::new();
    for thread in profile["threads"].as_array().unwrap() {
        let at = |table: &str, column: &str, row: &Value| thread[table][column][row.as_u64().unwrap() as usize].clone();
        for (sample, stack) in thread["samples"]["stack"].as_array().unwrap().iter().enumerate() {
            let mut frames = vec![thread["name"].as_str().unwrap().to_owned()];
            let mut stack = stack.clone();
            while !stack.is_null() {
                let name = at("funcTable", "name", &at("frameTable", "func", &at("stackTable", "frame", &stack)));
                frames.insert(1, thread["stringArray"][name.as_u64().unwrap() as usize].as_str().unwrap().into());
                stack = at("stackTable", "prefix", &stack);
            }
            *stacks.entry(frames).or_default() += thread["samples"]["weight"][sample].as_u64().unwrap();
        }
    }
    as_folded(stacks)
}

fn as_folded(stacks: BTreeMap<Vec<String>, u64>) -> String {
    stacks.iter().map(|(frames, weight)| format!("{} {weight}\n", frames.join(";"))).collect()
}
