//! Reports in the layouts of hyperfine's exports, which have wall time alone.

use crate::{Measurement, Report, stats};
use perfuse::doubt::{self, Doubt};
use perfuse_records::{Printable, text::csv_cell};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The unit of a table's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeUnit {
    /// `µs`.
    Microsecond,
    /// `ms`.
    Millisecond,
    /// `s`.
    Second,
}

#[derive(Serialize)]
struct Document<'a> {
    results: Vec<Times<'a>>,
    notes: Vec<String>,
    doubts: &'a [Doubt],
}

/// All in seconds.
#[derive(Serialize)]
struct Times<'a> {
    command: &'a str,
    mean: f64,
    stddev: Option<f64>,
    median: f64,
    user: Option<f64>,
    system: Option<f64>,
    min: f64,
    max: f64,
    times: Vec<f64>,
    exit_codes: Vec<u8>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parameters: BTreeMap<&'a str, &'a str>,
}

impl<'a> Times<'a> {
    fn new(result: &'a Measurement) -> Self {
        let wall = &result.metrics[0];
        let user: Vec<f64> = result.endings.iter().map(|ending| ending.usage.user.as_secs_f64()).collect();
        let system: Vec<f64> = result.endings.iter().map(|ending| ending.usage.system.as_secs_f64()).collect();
        let mean = |times: &[f64]| (!times.is_empty()).then(|| stats::mean(times));
        Self {
            command: &result.command,
            mean: wall.mean() / 1e9,
            stddev: (result.runs() > 1).then(|| wall.stddev() / 1e9),
            median: wall.median() / 1e9,
            user: mean(&user),
            system: mean(&system),
            min: wall.min() / 1e9,
            max: wall.max() / 1e9,
            times: wall.values.iter().map(|nanos| nanos / 1e9).collect(),
            exit_codes: result.endings.iter().map(|ending| ending.status).collect(),
            parameters: result.parameters.iter().map(|it| (it.name.as_str(), it.value.as_str())).collect(),
        }
    }

    fn relative_error(&self) -> Option<f64> {
        Some(self.stddev? / self.mean)
    }
}

impl Report {
    fn times(&self) -> Vec<Times<'_>> {
        self.results.iter().map(Times::new).collect()
    }

    /// What `hyperfine --export-json` writes, with `notes` and `doubts`.
    pub fn to_hyperfine_json(&self) -> String {
        let document = Document { results: self.times(), notes: doubt::notes(&self.doubts), doubts: &self.doubts };
        serde_json::to_string_pretty(&document).expect("every key is a string") + "\n"
    }

    /// What `hyperfine --export-csv` writes.
    pub fn to_hyperfine_csv(&self) -> String {
        let all = self.times();
        let names: Vec<&str> = all[0].parameters.keys().copied().collect();
        let header = ["command", "mean", "stddev", "median", "user", "system", "min", "max"].map(String::from);
        let mut records = vec![Vec::from(header)];
        records[0].extend(names.iter().map(|name| csv_cell(format!("parameter_{name}"))));
        for times in &all {
            let Times { mean, stddev, median, user, system, min, max, .. } = *times;
            let figures = [Some(mean), stddev.or(Some(0.0)), Some(median), user, system, Some(min), Some(max)];
            let mut record = vec![csv_cell(times.command)];
            record.extend(figures.map(|figure| figure.map(|it| it.to_string()).unwrap_or_default()));
            for value in names.iter().map(|name| times.parameters.get(name).copied().unwrap_or_default()) {
                record.push(if value.parse::<f64>().is_ok() { value.into() } else { csv_cell(value) });
            }
            records.push(record);
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        for record in records {
            writer.write_record(record).expect("all records have the same length");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes any text")).into()
    }

    /// What `hyperfine --export-markdown` writes: means, and their ratios to the lowest.
    pub fn to_hyperfine_markdown(&self, unit: Option<TimeUnit>) -> String {
        let all = self.times();
        let unit = unit.unwrap_or(if all[0].mean < 1.0 { TimeUnit::Millisecond } else { TimeUnit::Second });
        let (name, factor, decimals) = match unit {
            TimeUnit::Microsecond => ("µs", 1e6, 1),
            TimeUnit::Millisecond => ("ms", 1e3, 1),
            TimeUnit::Second => ("s", 1.0, 3),
        };
        let time = |seconds: f64| format!("{:.decimals$}", seconds * factor);
        let fastest = all.iter().min_by(|a, b| a.mean.total_cmp(&b.mean)).unwrap_or(&all[0]);
        let mut text = format!("| Command | Mean [{name}] | Min [{name}] | Max [{name}] | Relative |\n");
        text += "|:---|---:|---:|---:|---:|\n";
        for times in &all {
            let spread = times.stddev.map(|stddev| format!(" ± {}", time(stddev))).unwrap_or_default();
            let ratio = times.mean / fastest.mean;
            let errors = times.relative_error().zip(fastest.relative_error()).filter(|_| !std::ptr::eq(times, fastest));
            let error = errors.map(|(own, other)| format!(" ± {:.2}", ratio * own.hypot(other))).unwrap_or_default();
            let [mean, min, max] = [times.mean, times.min, times.max].map(time);
            _ = writeln!(text, "| {} | {mean}{spread} | {min} | {max} | {ratio:.2}{error} |", code_span(times.command));
        }
        text
    }
}

/// Code in a table's cell, which nothing in it can end.
fn code_span(text: &str) -> String {
    let text = Printable(text).to_string().replace('|', "\\|");
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_ends_a_code_span() {
        assert_eq!(code_span("a | b"), r"`a \| b`");
        assert_eq!(code_span("a ``<b>`"), "``` a ``<b>` ```");
    }
}
