//! HotSpot.

mod frames;
mod real;
mod strange;

use crate::common::{folded, perfuse, report};
use std::path::PathBuf;
use std::process::Command;
use testkit::run;

const X86_64: &[&str] = &["x86_64"];
/// Debian's is 17.
const RELEASES: [&str; 3] = ["java", "java-21", "java-25"];
const SHARES: &str = include_str!("programs/Shares.java");

/// The folder of the JDK that has this `java`.
fn home(java: &str) -> PathBuf {
    let program = testkit::which(java).unwrap().canonicalize().unwrap();
    program.ancestors().nth(2).unwrap().into()
}

/// Compiles classes, by name and source, into the test's folder.
fn compile(java: &str, classes: &[(&str, &str)]) {
    let mut javac = Command::new(home(java).join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-d", "."]);
    for (name, source) in classes {
        let file = format!("{name}.java");
        std::fs::write(&file, source).unwrap();
        javac.arg(file);
    }
    run(&mut javac);
}

fn recorder(java: &str, args: &str) -> Command {
    let mut command = perfuse("record -e cpu-clock:u --");
    command.arg(home(java).join("bin/java")).args(args.split_whitespace());
    command
}

#[track_caller]
fn record(java: &str, args: &str) -> Stacks {
    run(&mut recorder(java, args));
    Stacks::read()
}

/// The folded stacks of `perf.data`, each from its command to its leaf.
#[derive(Debug)]
struct Stacks(Vec<(Vec<String>, u64)>);

impl Stacks {
    fn read() -> Self {
        Self(folded(""))
    }

    fn count(&self, holds: impl Fn(&[String]) -> bool) -> u64 {
        self.0.iter().filter(|(frames, _)| holds(frames)).map(|(_, weight)| weight).sum()
    }

    fn with(&self, function: &str) -> u64 {
        self.count(|frames| has(frames, function))
    }

    /// Asserts that the last function has samples, that nearly all are whole, and that each whole one has these callers.
    #[track_caller]
    fn assert_path(&self, path: &[&str]) {
        let last = *path.last().unwrap();
        let whole = self.count(|frames| is_whole(frames) && has(frames, last));
        let right = self.count(|frames| {
            let mut frames = frames.iter();
            is_whole(frames.as_slice()) && path.iter().all(|function| frames.any(|frame| frame == function))
        });
        assert!(whole >= 10 && right == whole && 100 * whole >= 90 * self.with(last), "{path:?} in {self:#?}");
    }
}

fn has(frames: &[String], function: &str) -> bool {
    frames.iter().any(|frame| frame == function)
}

fn is_whole(frames: &[String]) -> bool {
    frames[1] != "[truncated]"
}

/// Whether the recording has a doubt of this kind.
fn is_doubted(code: &str) -> bool {
    report("")["doubts"].as_array().unwrap().iter().any(|doubt| doubt["code"] == code)
}

/// The number of the first line of a source that has some text.
fn line_of(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}
