//! `perfuse report` and `perfuse diff`.

mod corpus;
mod diff;
mod exports;
mod kinds;
pub(crate) mod made;
mod programs;
mod views;

use serde_json::Value;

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
