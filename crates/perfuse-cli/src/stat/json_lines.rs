//! The results in the layout of `perf stat -j`: an object on each line.

use super::results::{Results, Shown, figure_unit, missing_value, shown_unit, shown_value, worded};
use perfuse::doubt::{self, Doubt};
use perfuse::stat::{Figure, Metric, Row, Subject, Table};
use serde::Serialize;
use std::io::{self, Write};
use std::time::Duration;

#[derive(Default, Serialize)]
#[serde(rename_all = "kebab-case")]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<f64>,
    #[serde(flatten)]
    subject: Option<Whose>,
    #[serde(flatten)]
    counter: Option<Counter>,
    metric_value: f64,
    metric_unit: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    doubts: Vec<Doubt>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Whose {
    Thread { thread: String },
    Cpu { cpu: String },
    Cgroup { cgroup: String },
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Counter {
    counter_value: String,
    unit: String,
    event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    variance: Option<f64>,
    event_runtime: u64,
    pcnt_running: f64,
}

impl Line {
    fn of_row(row: &Row, table: &Table) -> Self {
        let value = shown_value(row).or(row.value().map(|value| value as f64));
        let counter = Counter {
            counter_value: value.map_or(missing_value(row).into(), |value| format!("{value:.6}")),
            unit: shown_unit(row).into(),
            event: row.event().name().into(),
            variance: (row.runs() > 1).then(|| row.spread().error_percent().unwrap_or(0.0)),
            event_runtime: row.time_running().as_nanos() as u64,
            pcnt_running: 100.0 * row.count().coverage(),
        };
        let metric = Metric::of(row, table);
        Self {
            subject: whose(row.subject()),
            counter: Some(counter),
            metric_value: metric.map_or(0.0, |metric| metric.value),
            metric_unit: metric.map_or("", |metric| metric.unit.trim_start_matches("% ")).into(),
            doubts: row.doubts().into(),
            ..Self::default()
        }
    }

    /// A figure without a value is `null`.
    fn of_figure(figure: &Figure) -> Self {
        Self {
            subject: whose(&figure.subject),
            metric_value: figure.value.unwrap_or(f64::NAN),
            metric_unit: figure_unit(figure),
            doubts: figure.doubts.clone(),
            ..Self::default()
        }
    }
}

fn whose(subject: &Subject) -> Option<Whose> {
    match subject {
        Subject::Thread { .. } => Some(Whose::Thread { thread: subject.to_string() }),
        Subject::Cpu(cpu) => Some(Whose::Cpu { cpu: cpu.to_string() }),
        Subject::Cgroup(_) => Some(Whose::Cgroup { cgroup: subject.to_string() }),
        _ => None,
    }
}

pub(super) fn rows(out: &mut dyn Write, time: Option<Duration>, shown: &Shown<'_>) -> io::Result<()> {
    write_lines(out, time, shown, &[])
}

/// A line of its own for the doubts about the runs would trip up perf's readers, so every line has them.
pub(super) fn summary(out: &mut dyn Write, results: &Results, shown: &Shown<'_>) -> io::Result<()> {
    write_lines(out, None, shown, results.summary.doubts_about_runs())
}

fn write_lines(out: &mut dyn Write, time: Option<Duration>, shown: &Shown<'_>, shared: &[Doubt]) -> io::Result<()> {
    let rows = shown.rows.iter().map(|row| Line::of_row(row, shown.table));
    for line in rows.chain(shown.figures.iter().map(Line::of_figure)) {
        let doubts = worded([line.doubts.as_slice(), shared].concat());
        let line = Line { interval: time.map(|time| time.as_secs_f64()), notes: doubt::notes(&doubts), doubts, ..line };
        serde_json::to_writer(&mut *out, &line)?;
        writeln!(out)?;
    }
    Ok(())
}
