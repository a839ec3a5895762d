//! Reports as JSON, which is also the format of baselines.

use crate::machine::Machine;
use crate::{Error, ErrorKind, Measurement, Metric, Report, WALL_TIME};
use perfuse::doubt::{self, Cure, Doubt, Kind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufReader, Read};

/// Rises only when an older reader would misread a baseline. Version 2 has `doubts`, by which a count may be unfit for a
/// verdict; version 1 has only `notes`.
const VERSION: u64 = 2;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Document {
    version: u64,
    machine: Machine,
    results: Vec<StoredResult>,
    #[serde(skip_deserializing)]
    comparisons: Vec<StoredComparison>,
    #[serde(flatten)]
    doubts: StoredDoubts,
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
    #[serde(skip_deserializing)]
    status: &'static str,
    #[serde(flatten)]
    doubts: StoredDoubts,
    values: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct StoredDoubts {
    #[serde(default)]
    notes: Vec<String>,
    doubts: Option<Vec<StoredDoubt>>,
}

/// A doubt as every JSON document has it, and the detail from which its message is made.
#[derive(Serialize, Deserialize)]
struct StoredDoubt {
    code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cure: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    detail: String,
}

impl StoredDoubts {
    fn new(doubts: &[Doubt]) -> Self {
        let store = |doubt: &Doubt| StoredDoubt {
            code: doubt.kind.code().into(),
            event: doubt.event.clone(),
            message: doubt.message(),
            cure: doubt.advice(),
            detail: doubt.detail.clone(),
        };
        Self { notes: doubt::notes(doubts), doubts: Some(doubts.iter().map(store).collect()) }
    }

    fn load(self) -> Vec<Doubt> {
        let load = |stored: StoredDoubt| {
            let mut doubt = match Kind::from_code(&stored.code) {
                Some(kind) => Doubt::new(kind).detail(stored.detail),
                None => Doubt::new(Kind::RECORDED_NOTE).detail(stored.message),
            };
            doubt.event = stored.event;
            doubt.cures = Vec::from_iter(stored.cure.map(Cure::other));
            doubt
        };
        match self.doubts {
            Some(doubts) => doubts.into_iter().map(load).collect(),
            None => self.notes.iter().map(|note| doubt_of_version_1(note)).collect(),
        }
    }
}

/// The sentences of version 1 are part of that format. These are all that leave a metric fit for a verdict.
fn doubt_of_version_1(note: &str) -> Doubt {
    if let Some(why) = note.strip_prefix("kernel mode is left out") {
        return Doubt::new(Kind::KERNEL_MODE_LEFT_OUT).detail(why.trim_start_matches(": "));
    }
    match note {
        "it took turns with other events, so this is an estimate" => Doubt::new(Kind::MULTIPLEXED),
        "the clocks count user and kernel mode together, whichever is asked for" => Doubt::new(Kind::BOTH_MODES),
        "this is an upper limit, as the kernel counts in the small process that starts a command" => {
            Doubt::new(Kind::UPPER_LIMIT)
        }
        _ => Doubt::new(Kind::RECORDED_NOTE).detail(note),
    }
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
            let stored = StoredMetric {
                summary: summary.into(),
                unit: it.unit.clone(),
                status: it.status().as_str(),
                doubts: StoredDoubts::new(&it.doubts),
                values: it.values.clone(),
            };
            (it.name.clone(), stored)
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
            saved: it.is_with_saved(),
        });
        let document = Document {
            version: VERSION,
            machine: self.machine.clone(),
            results: results.collect(),
            comparisons: comparisons.collect(),
            doubts: StoredDoubts::new(&self.doubts),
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
            Some(1..=VERSION) => {}
            Some(other) => {
                return Err(refuse(&format!(
                    "its format is version {other}, and this perfuse reads up to version {VERSION}"
                )));
            }
            None => return Err(refuse(&"it has no format version")),
        }
        let Document { machine, results, doubts, .. } =
            serde_json::from_value(value).map_err(|error| refuse(&error))?;
        let results: Option<Vec<_>> = results.into_iter().map(measurement).collect();
        let results = results
            .filter(|results| !results.is_empty())
            .ok_or_else(|| refuse(&"its runs are missing or out of range"))?;
        Ok(Self { machine, results, comparisons: Vec::new(), pairs: Vec::new(), doubts: doubts.load() })
    }
}

fn measurement(stored: StoredResult) -> Option<Measurement> {
    let runs = stored.metrics.get(WALL_TIME)?.values.len();
    let metric =
        |(name, StoredMetric { unit, doubts, values, .. })| Metric { name, unit, values, doubts: doubts.load() };
    let mut metrics: Vec<_> = stored.metrics.into_iter().map(metric).collect();
    metrics.sort_by_key(|metric| metric.name != WALL_TIME);
    let sound =
        |metric: &Metric| metric.values.len() == runs && metric.values.iter().all(|value| (0.0..1e100).contains(value));
    (runs > 0 && metrics.iter().all(sound)).then_some(Measurement {
        command: stored.command,
        metrics,
        parameters: Vec::new(),
        endings: Vec::new(),
    })
}
