//! What was counted.

use super::options::Planned;
use crate::count::{self, Count, is_clock};
use crate::{Event, doubt::Doubt};
use perfuse_records::Printable;
use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

/// Whose count a row is. It displays as `perf stat` names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// All the targets together.
    All,
    /// One thread, with those that it has started.
    Thread {
        /// Its id.
        tid: u32,
        /// Its name when it was last seen.
        name: String,
    },
    /// One CPU.
    Cpu(u32),
    /// One cgroup.
    Cgroup(PathBuf),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => Ok(()),
            Self::Thread { tid, name } => write!(f, "{}-{tid}", Printable(name)),
            Self::Cpu(cpu) => write!(f, "CPU{cpu}"),
            Self::Cgroup(path) => Printable(path.as_os_str().as_encoded_bytes()).fmt(f),
        }
    }
}

/// The mean of some figures and their spread, kept up by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    pub(super) figures: u64,
    mean: f64,
    squares: f64,
}

impl Spread {
    pub(super) fn add(&mut self, value: f64) {
        self.figures += 1;
        let before = value - self.mean;
        self.mean += before / self.figures as f64;
        self.squares += before * (value - self.mean);
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// That of a sample. It takes two figures.
    pub fn standard_deviation(&self) -> Option<f64> {
        (self.figures > 1).then(|| (self.squares / (self.figures - 1) as f64).sqrt())
    }

    /// The standard error of the mean, as a percentage of the mean.
    pub fn error_percent(&self) -> Option<f64> {
        let error = self.standard_deviation()? / (self.figures as f64).sqrt();
        Some(if self.mean > 0.0 { 100.0 * error / self.mean } else { 0.0 })
    }
}

/// One event's count for one subject, in one or more runs.
#[derive(Clone, Debug)]
pub struct Row {
    pub(super) subject: Subject,
    pub(super) event: Event,
    /// Which of the groups that were asked for it is from.
    pub(super) group: usize,
    pub(super) count: Count,
    pub(super) runs: u32,
    pub(super) spread: Spread,
    pub(super) doubts: Vec<Doubt>,
}

impl Row {
    pub(super) fn new(subject: Subject, event: &Event, count: Count, doubts: Vec<Doubt>) -> Self {
        Self { subject, event: event.clone(), group: 0, count, runs: 1, spread: Spread::default(), doubts }
    }

    /// Adds the count of an earlier interval or run, and keeps its doubts.
    pub(super) fn absorb(&mut self, earlier: &Self) {
        self.count += earlier.count;
        for doubt in &earlier.doubts {
            if self.doubts.iter().all(|own| own.kind != doubt.kind) {
                self.doubts.push(doubt.clone());
            }
        }
    }

    /// Whose count it is.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// What was counted.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// The sum of all runs, with its status.
    pub fn count(&self) -> Count {
        self.count
    }

    /// The number of runs.
    pub fn runs(&self) -> u32 {
        self.runs
    }

    /// How the runs differ.
    pub fn spread(&self) -> Spread {
        self.spread
    }

    /// The rounded mean of the runs.
    pub fn value(&self) -> Option<u64> {
        let runs = u64::from(self.runs);
        self.count.value().map(|sum| sum.saturating_add(runs / 2) / runs)
    }

    /// The mean of [`Count::time_enabled`].
    pub fn time_enabled(&self) -> Duration {
        self.count.time_enabled() / self.runs
    }

    /// The mean of [`Count::time_running`].
    pub fn time_running(&self) -> Duration {
        self.count.time_running() / self.runs
    }

    /// What the value is in, once it is multiplied by the event's [scale](Event::scale).
    pub fn unit(&self) -> Option<&str> {
        if is_clock(&self.event) { Some("ns") } else { self.event.unit() }
    }

    /// The doubts of any interval or run. Those that concern all events alike name none.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }
}

/// The counts of one stretch of time.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(super) rows: Vec<Row>,
    pub(super) elapsed: Duration,
    pub(super) metrics: Arc<[Planned]>,
}

impl Table {
    /// In the order of the events, and within an event of the subjects.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The time for which the rows were counted.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Adds the next interval of the same counters.
    #[doc(hidden)]
    pub fn extend(&mut self, mut next: Self) {
        for (row, earlier) in next.rows.iter_mut().zip(&self.rows) {
            // Nothing was missed before the first region.
            if !earlier.count.has(count::Doubt::NeverEnabled) {
                row.absorb(earlier);
            }
        }
        *self = Self { elapsed: self.elapsed + next.elapsed, ..next };
    }
}

/// Adds a doubt to a list that does not have it yet.
#[doc(hidden)]
pub fn add_doubt(doubts: &mut Vec<Doubt>, doubt: Doubt) {
    if !doubts.contains(&doubt) {
        doubts.push(doubt);
    }
}

/// A line for each doubt, where those that differ only in their event share one.
#[doc(hidden)]
pub fn shared_notes(doubts: &[Doubt]) -> Vec<String> {
    const MOST_NAMES: usize = 6;
    let mut shared: Vec<(Doubt, Vec<String>)> = Vec::new();
    for mut doubt in doubts.iter().cloned() {
        let event = doubt.event.take();
        match shared.iter_mut().find(|(other, _)| *other == doubt) {
            Some((_, names)) => names.extend(event.filter(|event| !names.contains(event))),
            None => shared.push((doubt, Vec::from_iter(event))),
        }
    }
    let line = |(doubt, names): (Doubt, Vec<String>)| match names.split_at_checked(MOST_NAMES) {
        _ if names.is_empty() => doubt.to_string(),
        Some((first, rest @ [_, ..])) => format!("{} and {} more: {doubt}", first.join(", "), rest.len()),
        _ => format!("{}: {doubt}", names.join(", ")),
    };
    shared.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_is_that_of_a_sample() {
        let mut spread = Spread::default();
        spread.add(2.0);
        assert_eq!(spread.error_percent(), None);
        [4.0, 4.0, 10.0].into_iter().for_each(|value| spread.add(value));
        assert_eq!(spread.mean, 5.0);
        assert!((spread.standard_deviation().unwrap() - 12f64.sqrt()).abs() < 1e-9);
        assert!((spread.error_percent().unwrap() - 10.0 * 12f64.sqrt()).abs() < 1e-9);
    }
}
