//! `perfuse stat`.

mod attach;
mod forbidden;
mod formats;
mod habits;
mod machine;
mod metrics;
mod partial;
mod program;

pub(crate) use partial::make_programs;

use crate::common::{json, perfuse};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::{process::Command, thread, time::Duration};
use testkit::{FreshPages, Running};

/// Touches as many pages as it is told, in the main thread, in another, and in a child.
#[testkit::workload]
fn stat_touches(args: &[String]) {
    let pages: usize = args[0].parse().unwrap();
    FreshPages::new(pages).touch();
    if args.len() > 1 {
        thread::spawn(move || FreshPages::new(pages).touch()).join().unwrap();
        let mut words = std::env::args();
        testkit::run(Command::new(words.next().unwrap()).args(words.take(2)));
    }
}

#[testkit::workload]
fn stat_sleeps(_: &[String]) {
    (0..50).for_each(|_| thread::sleep(Duration::from_millis(1)));
}

/// At the first byte of its input, the main thread touches 300 pages and one with a hostile name 600.
#[testkit::workload]
fn stat_waits(_: &[String]) {
    let turn = std::sync::Barrier::new(2);
    thread::scope(|scope| {
        let other = thread::Builder::new().name("=a,\"b\"\n\x1b".into());
        other.spawn_scoped(scope, || (turn.wait(), turn.wait(), FreshPages::new(600).touch())).unwrap();
        turn.wait();
        println!("ready");
        _ = std::io::stdin().read(&mut [0]);
        turn.wait();
        FreshPages::new(300).touch();
    });
}

/// Starts a program with pipes, and waits for its first line.
fn start(command: &mut Command) -> Running {
    let mut running = Running::piped(command);
    BufReader::new(running.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    running
}

fn nudge(running: &mut Running) {
    running.0.stdin.take().unwrap().write_all(b"\n").unwrap();
}

/// `stat` with these flags, writing JSON for [`result`].
fn stat(flags: &str) -> Command {
    perfuse(&format!("stat --format json -o result.json {flags}"))
}

fn result() -> Value {
    json(&std::fs::read_to_string("result.json").unwrap())
}

/// The result of counting a workload, given with its arguments.
#[track_caller]
fn count(flags: &str, workload: &str) -> Value {
    let mut words = workload.split(' ');
    testkit::run(stat(flags).arg("--").args(testkit::program(words.next().unwrap())).args(words));
    result()
}

#[track_caller]
fn counter<'a>(result: &'a Value, event: &str) -> &'a Value {
    let mut counters = result["counters"].as_array().unwrap().iter();
    counters.find(|counter| counter["event"] == event).unwrap_or_else(|| panic!("no {event} in {result}"))
}

#[track_caller]
fn value(result: &Value, event: &str) -> f64 {
    counter(result, event)["value"].as_f64().unwrap_or_else(|| panic!("no value for {event} in {result}"))
}
