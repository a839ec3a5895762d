//! The results for programs.

use super::results::{Results, Shown, worded};
use perfuse::doubt::{self, Doubt};
use perfuse::stat::{Figure, Metric, Row, Subject, Table};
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
    metrics: Vec<Computed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    intervals: Vec<Interval>,
    notes: Vec<String>,
    doubts: Vec<Doubt>,
}

#[derive(Serialize)]
pub(super) struct Interval {
    time_ns: u64,
    counters: Vec<Counter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metrics: Vec<Computed>,
}

/// A metric that was asked for.
#[derive(Serialize)]
struct Computed {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pmu: Option<&'static str>,
    #[serde(flatten)]
    subject: Option<Whose>,
    status: &'static str,
    value: Option<f64>,
    unit: &'static str,
    notes: Vec<String>,
    doubts: Vec<Doubt>,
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
    metric: Option<Derived>,
    notes: Vec<String>,
    doubts: Vec<Doubt>,
}

#[derive(Serialize)]
struct Derived {
    name: &'static str,
    value: f64,
    unit: &'static str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Whose {
    Thread { tid: u32, comm: String },
    Cpu { cpu: u32 },
    Cgroup { cgroup: String },
}

impl Interval {
    pub(super) fn new(time: Duration, shown: &Shown<'_>) -> Self {
        Self { time_ns: time.as_nanos() as u64, counters: counters(shown), metrics: metrics(shown) }
    }
}

fn whose(subject: &Subject) -> Option<Whose> {
    match subject {
        Subject::Thread { tid, name } => Some(Whose::Thread { tid: *tid, comm: name.clone() }),
        Subject::Cpu(cpu) => Some(Whose::Cpu { cpu: *cpu }),
        Subject::Cgroup(path) => Some(Whose::Cgroup { cgroup: path.to_string_lossy().into() }),
        _ => None,
    }
}

fn metrics(shown: &Shown<'_>) -> Vec<Computed> {
    let computed = |figure: &Figure| {
        let doubts = worded(figure.doubts.clone());
        Computed {
            name: figure.name.clone(),
            pmu: figure.pmu,
            subject: whose(&figure.subject),
            status: figure.status.as_str(),
            value: figure.value,
            unit: figure.unit,
            notes: doubt::notes(&doubts),
            doubts,
        }
    };
    shown.figures.iter().map(computed).collect()
}

fn counters(shown: &Shown<'_>) -> Vec<Counter> {
    shown.rows.iter().map(|row| counter(row, shown.table)).collect()
}

fn counter(row: &Row, table: &Table) -> Counter {
    let mut doubts = worded(row.doubts().to_vec());
    // The counter names its event already.
    doubts.iter_mut().for_each(|doubt| doubt.event = None);
    Counter {
        event: row.event().name().into(),
        subject: whose(row.subject()),
        status: row.count().status().as_str(),
        value: row.value(),
        stddev: row.spread().standard_deviation(),
        scale: row.event().scale(),
        unit: row.unit().map(String::from),
        enabled_ns: row.time_enabled().as_nanos() as u64,
        running_ns: row.time_running().as_nanos() as u64,
        metric: Metric::of(row, table).map(|Metric { name, value, unit, .. }| Derived { name, value, unit }),
        notes: doubt::notes(&doubts),
        doubts,
    }
}

pub(super) fn document(
    out: &mut dyn Write,
    results: &Results,
    shown: &Shown<'_>,
    intervals: Vec<Interval>,
) -> io::Result<()> {
    let summary = &results.summary;
    let mut doubts = results.doubts();
    // Those of single events are with their counters.
    doubts.retain(|doubt| doubt.event.is_none());
    let document = Document {
        command: &results.command,
        exit_code: results.exit_code,
        elapsed_ns: summary.elapsed().mean() as u64,
        user_ns: summary.user_time().map(|time| time.mean() as u64),
        system_ns: summary.system_time().map(|time| time.mean() as u64),
        runs: summary.runs(),
        counters: counters(shown),
        metrics: metrics(shown),
        intervals,
        notes: doubt::notes(&doubts),
        doubts,
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}
