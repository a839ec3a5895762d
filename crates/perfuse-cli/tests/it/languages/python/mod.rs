//! CPython.

mod frames;
mod real;
mod settings;
mod strange;
mod views;

use crate::common::{folded, perfuse, report};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use testkit::{assert_near, run};

const X86_64: &[&str] = &["x86_64"];
/// Debian's 3.11, which is stripped.
const DEBIAN: &str = "/usr/bin/python3";
const SHARES: &str = include_str!("programs/shares.py");

/// An interpreter, by the name that `cargo xtask setup` gives it, or by its path.
fn interpreter(name: &str) -> PathBuf {
    testkit::which(name).unwrap().canonicalize().unwrap()
}

/// Puts the programs into the test's folder.
fn write_programs() {
    fs::write("shares.py", SHARES).unwrap();
    fs::write("calls.py", include_str!("programs/calls.py")).unwrap();
    fs::write("replaced.py", include_str!("programs/replaced.py")).unwrap();
    fs::write("unparse.py", include_str!("programs/unparse.py")).unwrap();
    testkit::cc("libnative.so", include_str!("programs/native.c"), &["-shared", "-fPIC"]);
}

#[track_caller]
fn record(python: &str, args: &str) -> Stacks {
    run(perfuse("record -e cpu-clock:u --").arg(interpreter(python)).args(args.split_whitespace()));
    Stacks::read("")
}

/// The folded stacks of `perf.data`, each from its command to its leaf.
#[derive(Debug)]
struct Stacks(Vec<(Vec<String>, u64)>);

impl Stacks {
    /// Functions have neither their classes, which 3.9 and 3.10 do not know, nor the files that tell namesakes apart.
    fn read(args: &str) -> Self {
        let mut stacks = folded(&format!("--no-inline {args}"));
        for frame in stacks.iter_mut().flat_map(|(frames, _)| frames) {
            *frame = frame.split(" (").next().unwrap().rsplit('.').next().unwrap().into();
        }
        Self(stacks)
    }

    fn count(&self, holds: impl Fn(&[String]) -> bool) -> u64 {
        self.0.iter().filter(|(frames, _)| holds(frames)).map(|(_, weight)| weight).sum()
    }

    /// The samples that have these functions in this order.
    fn with(&self, path: &[&str]) -> u64 {
        self.count(|frames| has(frames, path))
    }

    /// Asserts that the last function has samples, and that each of them has these callers.
    #[track_caller]
    fn assert_path(&self, what: &str, path: &[&str]) {
        let all = self.with(&path[path.len() - 1..]);
        assert!(all >= 10 && self.with(path) == all, "{what}: {path:?} in {self:#?}");
    }
}

fn has(frames: &[String], path: &[&str]) -> bool {
    let mut frames = frames.iter();
    path.iter().all(|function| frames.any(|frame| frame == function))
}

/// Checks a recording of `shares.py`.
#[track_caller]
fn assert_shares(what: &str) {
    let stacks = Stacks::read("");
    let all = stacks.with(&["rounds"]) as f64;
    let table = report("--no-inline --sort symbol,srcline");
    for (function, mark, share) in [("sixty", "(sixty)", 60.0), ("thirty", "(thirty)", 30.0), ("十", "(ten)", 10.0)] {
        stacks.assert_path(what, &["__libc_start_main", "<module>", "rounds", function]);
        let line = format!("shares.py:{}", SHARES.lines().position(|line| line.contains(mark)).unwrap() + 1);
        let rows = table["rows"].as_array().unwrap().iter();
        let mut rows = rows.filter(|row| row["srcline"].as_str().is_some_and(|place| place.ends_with(&line)));
        let row = rows.next().unwrap_or_else(|| panic!("{what}: no {line} in {table}"));
        assert!(row["symbol"].as_str().unwrap().ends_with(function), "{what}: {row}");
        assert_near(&format!("{what}: {line}"), 100.0 * row["total_samples"].as_f64().unwrap() / all, share, 3.0);
        let own = stacks.count(|frames| frames.last().unwrap() == function);
        assert!(10 * own >= 8 * stacks.with(&[function]), "{what}: {function} lacks self time in {stacks:#?}");
    }
}

/// Whether the recording has a doubt of this kind.
fn is_doubted(code: &str) -> bool {
    report("")["doubts"].as_array().unwrap().iter().any(|doubt| doubt["code"] == code)
}
