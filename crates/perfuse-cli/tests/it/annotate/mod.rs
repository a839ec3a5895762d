//! `perfuse annotate`.

mod absent;
mod code;
mod library;
mod lines;
mod probes;

use crate::common::{json, perfuse};
use serde_json::Value;
use std::fs;
use std::process::Command;
use testkit::run;

const LOOPS_C: &str = include_str!("programs/loops.c");
const DISASSEMBLED: &[&str] = &["x86_64", "aarch64"];

fn sh(line: &str) -> String {
    run(Command::new("sh").args(["-ec", line]).env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null")).stdout
}

/// Builds `loops` here, so that its source can be changed.
fn build_loops(flags: &str) {
    fs::write("loops.c", LOOPS_C).unwrap();
    sh(&format!("cc -O2 -g {flags} loops.c -o loops"));
}

#[track_caller]
fn record(program: &str) {
    run(&mut perfuse(&format!("record -e cpu-clock:u -F 4999 -- {program}")));
}

#[track_caller]
fn text(args: &str) -> String {
    run(&mut perfuse(&format!("annotate {args}"))).stdout
}

#[track_caller]
fn annotate(args: &str) -> Value {
    json(&text(&format!("--format json {args}")))
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().expect("a number")
}

/// The message of the doubt with this code.
fn doubt<'a>(document: &'a Value, code: &str) -> Option<&'a str> {
    items(&document["doubts"]).iter().find(|doubt| doubt["code"] == code)?["message"].as_str()
}

/// The line of a function that has this mark in the source.
#[track_caller]
fn line<'a>(function: &'a Value, source: &str, mark: &str) -> &'a Value {
    let number = source.lines().position(|line| line.contains(mark)).unwrap() + 1;
    let line = items(&function["lines"]).iter().find(|line| line["line"] == number);
    line.unwrap_or_else(|| panic!("no line {number} in {function}"))
}

/// Asserts that every line has its own text.
#[track_caller]
fn assert_quoted(function: &Value, source: &str) {
    let texts: Vec<_> = source.lines().collect();
    assert!(items(&function["lines"]).len() >= 2, "{function}");
    for line in items(&function["lines"]) {
        assert_eq!(line["text"], texts[number(&line["line"]) as usize - 1], "{line}");
    }
}

/// Asserts that a function has lines and no text, and that a doubt says why.
#[track_caller]
fn assert_unquoted(document: &Value, code: &str) {
    let lines = items(&document["functions"][0]["lines"]);
    assert!(!lines.is_empty() && lines.iter().all(|line| line["text"].is_null()), "{document}");
    assert!(doubt(document, code).is_some(), "no {code} in {document}");
}
