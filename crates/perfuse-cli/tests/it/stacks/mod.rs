//! Whole stacks and right names, from `record` to `report`.

mod debuginfod;
mod deep;
mod places;
mod runtimes;
mod symbols;
mod untabled;
mod unwinding;

use crate::common::{folded, perfuse, report};
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Command;
use testkit::Running;

/// The architectures that have an unwinder.
const UNWOUND: &[&str] = &["x86_64", "aarch64", "x86", "riscv64"];
const CHAIN: &str = include_str!("programs/chain.c");
/// The stack of `chain`, with and without its debug information.
const INLINED: &[&str] = &["main", "outer", "middle", "inlined", "hot"];
const PLAIN: &[&str] = &["main", "outer", "middle", "hot"];

fn cc(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let source = format!("{}#line 1\n{source}", include_str!("programs/spin.h"));
    testkit::cc(name, &source, &[&["-Wl,--build-id"], flags].concat())
}

/// Runs a line of shell, which must succeed.
#[track_caller]
fn sh(line: &str) -> String {
    testkit::run(Command::new("sh").args(["-ec", line])).stdout
}

fn build_id(file: &str) -> String {
    sh(&format!("readelf -n {file}")).split_once("Build ID: ").expect("a build id").1.lines().next().unwrap().into()
}

/// Samples user mode only: these tests are not about the kernel's frames, and need no privilege.
fn recorder(program: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = perfuse("record -e cpu-clock:u --");
    command.args(program).env_remove("DEBUGINFOD_URLS");
    command
}

#[track_caller]
fn record(program: &str) -> Stacks {
    testkit::run(&mut recorder(program.split(' ')));
    Stacks::read("")
}

/// Records with perf, whose file has stack dumps and no names.
#[track_caller]
fn perf_record(program: &str) {
    let flags = "record -o perf.data -N --no-bpf-event --buildid-mmap -e cpu-clock:u --user-callchains -F 999 --call-graph dwarf --";
    testkit::run(Command::new("perf").args(flags.split(' ')).args(program.split(' ')));
}

/// Waits for the next line that a program prints.
fn next_line(running: &mut Running) -> String {
    let mut line = String::new();
    BufReader::new(running.0.stdout.as_mut().expect("a pipe")).read_line(&mut line).expect("a line");
    line.trim().into()
}

/// The folded stacks of `perf.data`, without their commands.
#[derive(Debug)]
struct Stacks(Vec<(Vec<String>, u64)>);

impl Stacks {
    #[track_caller]
    fn read(args: &str) -> Self {
        Self(folded(args).into_iter().map(|(frames, samples)| (frames[1..].to_vec(), samples)).collect())
    }

    fn count(&self, holds: impl Fn(&[String]) -> bool) -> u64 {
        self.0.iter().filter(|(frames, _)| holds(frames)).map(|(_, samples)| samples).sum()
    }

    /// The samples with a frame that contains this text.
    fn with(&self, text: &str) -> u64 {
        self.count(|frames| has(frames, text))
    }

    /// Asserts that the last function of `path` has samples, and that each of them reaches its thread's start through
    /// exactly that path.
    #[track_caller]
    fn assert_path(&self, path: &[&str]) {
        let leaf = *path.last().unwrap();
        let all = self.count(|frames| frames.iter().any(|frame| frame == leaf));
        let right = self.count(|frames| is_whole(frames) && frames.windows(path.len()).any(|part| part == path));
        assert!(all >= 20 && right == all, "{right} of {all} samples have {path:?} in {self:#?}");
    }

    /// The percentage of the samples with this text in a frame that reach their thread's start.
    #[track_caller]
    fn whole_share(&self, text: &str) -> f64 {
        assert!(self.with(text) >= 20, "too few samples in {text}: {self:#?}");
        100.0 * self.count(|frames| has(frames, text) && is_whole(frames)) as f64 / self.with(text) as f64
    }
}

fn has(frames: &[String], text: &str) -> bool {
    frames.iter().any(|frame| frame.contains(text))
}

fn is_whole(frames: &[String]) -> bool {
    frames[0] != "[truncated]"
}

#[track_caller]
fn notes(args: &str) -> String {
    report(args)["notes"].to_string()
}

/// Waits until a recorder has dealt with all that its program has done, which it shows by sleeping for
/// longer than it ever waits between reads.
fn wait_until_idle(recorder: &Running) {
    let is_resting = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", recorder.pid())).expect("the recorder's threads");
        let mut states = tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("stat")).ok());
        states.all(|stat| stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('S')))
    };
    let mut rests = 0;
    testkit::wait_until("the recorder is idle", || {
        rests += u32::from(is_resting());
        rests >= 80
    });
}
