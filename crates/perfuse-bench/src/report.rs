//! What a benchmark measured.

use crate::compare::{self, Comparison};
use crate::machine::{self, Machine};
use crate::{Error, ErrorKind, stats};

/// The name of the metric for the time from a command's start to its end, in nanoseconds.
pub const WALL_TIME: &str = "wall_ns";
/// The name of the metric for the peak resident memory of a command's largest process, in bytes.
pub const MAX_RSS: &str = "max_rss_bytes";

/// The result of a [`Benchmark`](crate::Benchmark). It displays as a table for a terminal.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) machine: Machine,
    pub(crate) results: Vec<Measurement>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) notes: Vec<String>,
}

/// The runs of one command.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub(crate) command: String,
    /// Wall time is the first.
    pub(crate) metrics: Vec<Metric>,
}

/// One quantity, in every run of a command.
#[derive(Clone, Debug)]
pub struct Metric {
    pub(crate) name: String,
    pub(crate) unit: String,
    /// Never empty, and all finite.
    pub(crate) values: Vec<f64>,
    pub(crate) notes: Vec<String>,
}

impl Report {
    pub(crate) fn new(results: Vec<Measurement>, notes: Vec<String>) -> Self {
        let comparisons = (1..results.len()).flat_map(|index| compare::all(&results[0], &results[index], index, false));
        Self { machine: machine::this(), comparisons: comparisons.collect(), results, notes }
    }

    /// The commands, in the order in which they were given.
    pub fn results(&self) -> &[Measurement] {
        &self.results
    }

    /// Each later command against the first, and then each command against a saved baseline.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// Doubts about the whole. Those about one quantity are in [`Metric::notes`].
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Which of the results here each of `commands` would be compared with, were this the baseline.
    ///
    /// That is the one with the same text. If no text is found here, it is the only result, or else the one in the same
    /// place, provided that there are as many.
    pub fn counterparts(&self, commands: &[&str]) -> Result<Vec<Option<&Measurement>>, Error> {
        let same: Vec<_> = commands.iter().map(|&text| self.results.iter().find(|old| old.command == text)).collect();
        match &self.results[..] {
            _ if same.iter().any(Option::is_some) => Ok(same),
            [only] => Ok(vec![Some(only); commands.len()]),
            all if all.len() == commands.len() => Ok(all.iter().map(Some).collect()),
            all => {
                let known: Vec<_> = all.iter().take(5).map(|old| format!("{:?}", old.command)).collect();
                let message =
                    format!("the baseline has none of these commands; run its own, such as {}", known.join(", "));
                Err(Error::new(ErrorKind::Baseline, message))
            }
        }
    }

    /// Adds a comparison of each command with its [counterpart](Self::counterparts) in an earlier report, and notes on
    /// what else differs between the two.
    pub fn compare_with(&mut self, baseline: &Self) -> Result<(), Error> {
        let commands: Vec<_> = self.results.iter().map(Measurement::command).collect();
        let mut notes = Vec::from_iter(machine::mismatch(&baseline.machine, &self.machine));
        for (index, (old, new)) in baseline.counterparts(&commands)?.into_iter().zip(&self.results).enumerate() {
            let Some(old) = old else {
                notes.push(format!("the baseline does not have the command {:?}", new.command));
                continue;
            };
            self.comparisons.extend(compare::all(old, new, index, true));
            for Metric { name, notes: doubts, .. } in &new.metrics {
                match old.metric(name).map(|old| old.notes.iter().find(|doubt| !doubts.contains(doubt))) {
                    None => notes.push(format!("the baseline does not have the metric {name}")),
                    Some(Some(doubt)) => notes.push(format!("{name} in the baseline: {doubt}")),
                    Some(None) => {}
                }
            }
        }
        notes.push(
            "a saved baseline cannot be interleaved, so its intervals leave out how the machine has drifted since"
                .into(),
        );
        notes.into_iter().for_each(|note| add_note(&mut self.notes, note));
        Ok(())
    }

    /// The comparisons on `metrics` that show a command to be worse, by an estimate of more than `limit` (0.05 for 5%).
    /// If there are comparisons with a saved baseline, only those count.
    ///
    /// It is an error if a metric has no comparison with an interval, as a gate on it could never fail.
    pub fn regressions(&self, metrics: &[&str], limit: f64) -> Result<Vec<&Comparison>, Error> {
        let saved = self.comparisons.iter().any(Comparison::is_with_saved);
        let mut found = Vec::new();
        for &metric in metrics {
            let mut usable =
                self.comparisons.iter().filter(|it| it.saved == saved && it.metric == metric && it.decided).peekable();
            if usable.peek().is_none() {
                let message =
                    format!("cannot judge {metric}: it takes two runs or more that measured it, on both sides");
                return Err(Error::new(ErrorKind::Baseline, message));
            }
            found.extend(usable.filter(|comparison| comparison.exceeds(limit)));
        }
        Ok(found)
    }
}

pub(crate) fn add_note(notes: &mut Vec<String>, note: String) {
    if !notes.contains(&note) {
        notes.push(note);
    }
}

impl Measurement {
    /// The command's text.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// How often it was measured, without the warm-up.
    pub fn runs(&self) -> usize {
        self.metrics[0].values.len()
    }

    /// [`WALL_TIME`], [`MAX_RSS`], and each event that was counted in every run.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// The metric of this name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    /// The indices of the runs whose wall time lies far from the rest. They stay in every figure.
    pub fn outliers(&self) -> Vec<usize> {
        stats::outliers(&self.metrics[0].values)
    }
}

impl Metric {
    pub(crate) fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into(), values: Vec::new(), notes: Vec::new() }
    }

    /// [`WALL_TIME`], [`MAX_RSS`], or an event's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `ns`, `bytes`, a PMU's own unit, or nothing for a count.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// The value in each run, in order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Why the values may not be what their name says.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        stats::mean(&self.values)
    }

    /// The median.
    pub fn median(&self) -> f64 {
        stats::median(&self.values)
    }

    /// The sample's standard deviation, which is 0 for one run.
    pub fn stddev(&self) -> f64 {
        stats::variance(&self.values).sqrt()
    }

    /// The smallest value.
    pub fn min(&self) -> f64 {
        self.values.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The largest value.
    pub fn max(&self) -> f64 {
        self.values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
    }
}
