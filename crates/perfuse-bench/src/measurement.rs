//! The runs of one command.

use crate::{Parameter, stats};
use perfuse::count::Status;
use perfuse::doubt::{Doubt, Kind};
use perfuse::stat::Usage;

/// The name of the metric for the time from a command's start to its end, in nanoseconds.
pub const WALL_TIME: &str = "wall_ns";
/// The name of the metric for the peak resident memory of a command's largest process, in bytes.
pub const MAX_RSS: &str = "max_rss_bytes";

/// The runs of one command.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub(crate) command: String,
    /// Wall time is the first.
    pub(crate) metrics: Vec<Metric>,
    /// A baseline has neither these nor the endings.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) endings: Vec<Ending>,
}

/// How one run ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    /// As a shell would give it.
    pub(crate) status: u8,
    pub(crate) usage: Usage,
}

/// One quantity, in every run of a command.
#[derive(Clone, Debug)]
pub struct Metric {
    pub(crate) name: String,
    pub(crate) unit: String,
    /// Never empty, and all finite.
    pub(crate) values: Vec<f64>,
    pub(crate) doubts: Vec<Doubt>,
}

impl Measurement {
    /// The command's name, which by default is its text.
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
        Self { name: name.into(), unit: unit.into(), values: Vec::new(), doubts: Vec::new() }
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
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.doubts.iter().any(|doubt| doubt.kind == kind)
    }

    /// That of its worst run.
    pub fn status(&self) -> Status {
        if self.lacks_an_unknown_part() || self.has(Kind::KERNEL_MODE_LEFT_OUT) || self.has(Kind::FROM_ACCOUNTS) {
            Status::Partial
        } else if self.has(Kind::MULTIPLEXED) {
            Status::Scaled
        } else {
            Status::Exact
        }
    }

    /// Whether some run left out a part of the work that need not be the same for another command.
    pub(crate) fn lacks_an_unknown_part(&self) -> bool {
        let bounded =
            [Kind::MULTIPLEXED, Kind::KERNEL_MODE_LEFT_OUT, Kind::BOTH_MODES, Kind::UPPER_LIMIT, Kind::FROM_ACCOUNTS];
        self.doubts.iter().any(|doubt| !bounded.contains(&doubt.kind))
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
