//! One command against another.

use crate::Metric;
use crate::stats::{self, Estimate};
use perfuse::doubt::Kind;
use std::ops::RangeInclusive;

/// What a command is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Against {
    /// The first command, whose runs are from the same rounds.
    First,
    /// The first command, which had all its runs before.
    Earlier,
    Saved,
}

impl Against {
    pub(crate) fn name(self, command: &str) -> String {
        format!("{}{command:?}", if self == Self::Saved { "the saved " } else { "" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pair {
    /// The command's place among the results.
    pub(crate) index: usize,
    pub(crate) against: Against,
}

/// What a comparison shows at 95% confidence. For every metric, less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_enums, reason = "an interval is below, around or above")]
pub enum Verdict {
    /// The command needs less than its baseline.
    Better,
    /// No difference was shown, which does not prove that there is none.
    Same,
    /// The command needs more than its baseline.
    Worse,
}

impl Verdict {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Same => "same",
            Self::Worse => "worse",
        }
    }
}

/// One metric of a command, against that of a baseline.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(crate) baseline: String,
    pub(crate) command: String,
    pub(crate) metric: String,
    pub(crate) pair: Pair,
    /// Whether there were enough runs for a verdict to be possible.
    pub(crate) decided: bool,
    ratio: Option<Estimate>,
    verdict: Verdict,
}

/// Why two metrics cannot be compared, if they cannot.
pub(crate) fn obstacle(old: &Metric, new: &Metric) -> Option<&'static str> {
    if old.lacks_an_unknown_part() || new.lacks_an_unknown_part() {
        Some("a count is partial")
    } else if old.has(Kind::KERNEL_MODE_LEFT_OUT) != new.has(Kind::KERNEL_MODE_LEFT_OUT) {
        Some("only one side counted kernel mode")
    } else if old.has(Kind::FROM_ACCOUNTS) != new.has(Kind::FROM_ACCOUNTS) {
        Some("only one side had perf events")
    } else if old.has(Kind::UPPER_LIMIT) && new.has(Kind::UPPER_LIMIT) {
        Some("both figures are upper limits")
    } else {
        None
    }
}

/// How new values differ from old ones.
pub(crate) struct Change {
    /// On whichever scale suits the values.
    difference: Estimate,
    /// The ratio that the difference stands for.
    pub(crate) ratio: Option<Estimate>,
}

impl Change {
    pub(crate) fn between(old: &[f64], new: &[f64], against: Against) -> Self {
        let difference = |old: &[f64], new: &[f64]| match against {
            Against::First => stats::centre(&old.iter().zip(new).map(|(old, new)| new - old).collect::<Vec<_>>()),
            Against::Earlier | Against::Saved => stats::shift(old, new),
        };
        if old.iter().chain(new).all(|&value| value > 0.0) {
            let logarithms = |values: &[f64]| values.iter().map(|value| value.ln()).collect::<Vec<_>>();
            let difference = difference(&logarithms(old), &logarithms(new));
            return Self { difference, ratio: Some(difference.map(|logarithm| logarithm.exp().min(f64::MAX))) };
        }
        // A rare event is zero in some runs, and zero has no logarithm.
        let difference = difference(old, new);
        let base = stats::mean(old);
        let both_zero = base == 0.0 && stats::mean(new) == 0.0;
        let ratio = difference.map(|difference| if both_zero { 1.0 } else { (1.0 + difference / base).max(0.0) });
        Self { difference, ratio: (base > 0.0 || both_zero).then_some(ratio) }
    }
}

impl Comparison {
    pub(crate) fn new(pair: Pair, baseline: &str, old: &Metric, command: &str, new: &Metric) -> Self {
        let Change { difference, ratio } = Change::between(&old.values, &new.values, pair.against);
        let verdict = match difference.interval {
            Some((low, _)) if low > 0.0 => Verdict::Worse,
            Some((_, high)) if high < 0.0 => Verdict::Better,
            _ => Verdict::Same,
        };
        Self {
            baseline: baseline.into(),
            command: command.into(),
            metric: new.name.clone(),
            pair,
            decided: difference.interval.is_some(),
            ratio,
            verdict,
        }
    }

    /// The text of the command that is compared with.
    pub fn baseline(&self) -> &str {
        &self.baseline
    }

    /// The text of the command that is judged.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// The metric's name.
    pub fn metric(&self) -> &str {
        &self.metric
    }

    /// Whether the baseline is from an earlier report rather than from the same rounds.
    #[doc(hidden)]
    pub fn is_with_saved(&self) -> bool {
        self.pair.against == Against::Saved
    }

    /// The command's typical value over the baseline's. There is none if only the baseline is always zero.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.ratio?.value)
    }

    /// The ratio's 95% confidence interval. A single run gives none.
    pub fn interval(&self) -> Option<RangeInclusive<f64>> {
        self.ratio?.interval.map(|(low, high)| low..=high)
    }

    /// Whether the interval lies below 1, around it or above it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub(crate) fn exceeds(&self, limit: f64) -> bool {
        self.verdict == Verdict::Worse && self.ratio().is_none_or(|ratio| ratio > 1.0 + limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(old: &[f64], new: &[f64], saved: bool) -> (Option<f64>, Verdict) {
        let of = |values: &[f64]| Metric { values: values.into(), ..Metric::new("m", "") };
        let pair = Pair { index: 1, against: if saved { Against::Saved } else { Against::First } };
        let comparison = Comparison::new(pair, "", &of(old), "", &of(new));
        (comparison.ratio().map(|ratio| (ratio * 1e6).round() / 1e6), comparison.verdict())
    }

    #[test]
    fn pairs_see_through_drift() {
        let old: Vec<_> = (1..=10).map(f64::from).collect();
        let new: Vec<_> = old.iter().map(|value| value * 1.1).collect();
        assert_eq!(compared(&old, &new, false), (Some(1.1), Verdict::Worse));
        assert_eq!(compared(&new, &old, false), (Some(0.909091), Verdict::Better));
        assert_eq!(compared(&old, &new, true), (Some(1.1), Verdict::Same));
    }

    #[test]
    fn zeroes_give_no_nan() {
        assert_eq!(compared(&[0.0; 8], &[0.0; 8], false), (Some(1.0), Verdict::Same));
        assert_eq!(compared(&[0.0; 8], &[2.0; 8], false), (None, Verdict::Worse));
        assert_eq!(compared(&[2.0; 8], &[0.0; 8], true), (Some(0.0), Verdict::Better));
        assert_eq!(compared(&[7.0; 8], &[7.0; 8], true), (Some(1.0), Verdict::Same));
    }
}
