//! The results for programs.

use super::metrics::{self, Metric};
use super::results::{Row, Subject, Summary, Table};
use serde::Serialize;
use std::io::{self, Write};
use std::time::Duration;

#[derive(Serialize)]
struct Document<'a> {
    command: &'a [String],
    exit_code: u8,
    elapsed_ns: u64,
    user_ns: Option<u64>,
    system_ns: Option<u64>,
    runs: usize,
    counters: Vec<Counter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    intervals: Vec<Interval>,
    notes: &'a [String],
}

#[derive(Serialize)]
pub(super) struct Interval {
    time_ns: u64,
    counters: Vec<Counter>,
}

#[derive(Serialize)]
struct Counter {
    event: String,
    #[serde(flatten)]
    subject: Option<Whose>,
    status: &'static str,
    value: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stddev: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    enabled_ns: u64,
    running_ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    metric: Option<Metric>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Whose {
    Thread { tid: u32, comm: String },
    Cpu { cpu: u32 },
    Cgroup { cgroup: String },
}

impl Interval {
    pub(super) fn new(time: Duration, table: &Table) -> Self {
        Self { time_ns: time.as_nanos() as u64, counters: counters(table) }
    }
}

fn counters(table: &Table) -> Vec<Counter> {
    let counter = |row: &Row| Counter {
        event: row.event.name().into(),
        subject: match &row.subject {
            Subject::All => None,
            Subject::Thread(tid, name) => Some(Whose::Thread { tid: *tid, comm: name.clone() }),
            Subject::Cpu(cpu) => Some(Whose::Cpu { cpu: *cpu }),
            Subject::Cgroup(path) => Some(Whose::Cgroup { cgroup: path.to_string_lossy().into() }),
        },
        status: row.count.status().as_str(),
        value: row.value(),
        stddev: row.spread.standard_deviation(),
        scale: row.event.scale(),
        unit: if row.is_clock() { Some("ns") } else { row.event.unit() }.map(String::from),
        enabled_ns: row.times().0,
        running_ns: row.times().1,
        metric: metrics::of(row, table),
        notes: row.notes(),
    };
    table.rows.iter().map(counter).collect()
}

pub(super) fn document(out: &mut dyn Write, summary: &Summary, intervals: Vec<Interval>) -> io::Result<()> {
    let cpu_time = |index: usize| summary.cpu_times.map(|times| times[index].mean as u64);
    let document = Document {
        command: &summary.command,
        exit_code: summary.exit_code,
        elapsed_ns: summary.elapsed.mean as u64,
        user_ns: cpu_time(0),
        system_ns: cpu_time(1),
        runs: summary.runs(),
        counters: counters(&summary.table),
        intervals,
        notes: &summary.notes,
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}
