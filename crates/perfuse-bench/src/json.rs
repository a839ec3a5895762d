//! Reports as JSON, which is also the format of baselines.

use crate::machine::Machine;
use crate::{Error, ErrorKind, Measurement, Metric, Report, WALL_TIME};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufReader, Read};

/// Rises only when a field changes its meaning or goes away.
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Document {
    version: u64,
    machine: Machine,
    results: Vec<StoredResult>,
    #[serde(skip_deserializing)]
    comparisons: Vec<StoredComparison>,
    #[serde(default)]
    notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredResult {
    command: String,
    #[serde(skip_deserializing)]
    runs: usize,
    #[serde(skip_deserializing)]
    outliers: Vec<usize>,
    metrics: BTreeMap<String, StoredMetric>,
}

#[derive(Serialize, Deserialize)]
struct StoredMetric {
    #[serde(flatten, skip_deserializing)]
    summary: BTreeMap<&'static str, f64>,
    #[serde(default)]
    unit: String,
    #[serde(default)]
    notes: Vec<String>,
    values: Vec<f64>,
}

#[derive(Serialize)]
struct StoredComparison {
    baseline: String,
    command: String,
    metric: String,
    ratio: Option<f64>,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    verdict: &'static str,
    saved: bool,
}

impl Report {
    /// One JSON document, with every run's values and the machine, so that it can serve as a baseline.
    pub fn to_json(&self) -> String {
        let metric = |it: &Metric| {
            let summary = [
                ("mean", it.mean()),
                ("median", it.median()),
                ("stddev", it.stddev()),
                ("min", it.min()),
                ("max", it.max()),
            ];
            let Metric { name, unit, values, notes } = it.clone();
            (name, StoredMetric { summary: summary.into(), unit, notes, values })
        };
        let results = self.results.iter().map(|result| StoredResult {
            command: result.command.clone(),
            runs: result.runs(),
            outliers: result.outliers(),
            metrics: result.metrics.iter().map(metric).collect(),
        });
        let comparisons = self.comparisons.iter().map(|it| StoredComparison {
            baseline: it.baseline.clone(),
            command: it.command.clone(),
            metric: it.metric.clone(),
            ratio: it.ratio(),
            ci_low: it.interval().map(|interval| *interval.start()),
            ci_high: it.interval().map(|interval| *interval.end()),
            verdict: it.verdict().name(),
            saved: it.saved,
        });
        let (machine, notes) = (self.machine.clone(), self.notes.clone());
        let document = Document {
            version: VERSION,
            machine,
            results: results.collect(),
            comparisons: comparisons.collect(),
            notes,
        };
        serde_json::to_string(&document).expect("every key is a string")
    }

    /// Reads the measurements that [`to_json`](Self::to_json) wrote, from 256 MiB at most. Comparisons are not read.
    pub fn from_json(reader: impl Read) -> Result<Self, Error> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Baseline,
                format!("this is no usable baseline: {why}; make one with `perfuse bench --save FILE`"),
            )
        };
        let mut limited = BufReader::new(reader.take(MAX_BYTES));
        let value: Value = serde_json::from_reader(&mut limited).map_err(|error| match limited.get_ref().limit() {
            0 => refuse(&"it is larger than 256 MiB"),
            _ => refuse(&error),
        })?;
        match value["version"].as_u64() {
            Some(VERSION) => {}
            Some(other) => {
                return Err(refuse(&format!(
                    "its format is version {other}, and this perfuse reads version {VERSION}"
                )));
            }
            None => return Err(refuse(&"it has no format version")),
        }
        let Document { machine, results, notes, .. } = serde_json::from_value(value).map_err(|error| refuse(&error))?;
        let results: Option<Vec<_>> = results.into_iter().map(measurement).collect();
        let results = results
            .filter(|results| !results.is_empty())
            .ok_or_else(|| refuse(&"its runs are missing or out of range"))?;
        Ok(Self { machine, results, comparisons: Vec::new(), notes })
    }
}

fn measurement(stored: StoredResult) -> Option<Measurement> {
    let runs = stored.metrics.get(WALL_TIME)?.values.len();
    let metric = |(name, StoredMetric { unit, notes, values, .. })| Metric { name, unit, values, notes };
    let mut metrics: Vec<_> = stored.metrics.into_iter().map(metric).collect();
    metrics.sort_by_key(|metric| metric.name != WALL_TIME);
    let sound =
        |metric: &Metric| metric.values.len() == runs && metric.values.iter().all(|value| (0.0..1e100).contains(value));
    (runs > 0 && metrics.iter().all(sound)).then_some(Measurement { command: stored.command, metrics })
}
