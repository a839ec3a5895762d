//! How a figure is spread over the calls of a scope.

use sketches_ddsketch::DDSketch;
use std::fmt;

/// How one figure, such as wall time, is spread over the calls of a scope that have ended. The least and the greatest are
/// exact, and every other value is within 1%.
#[derive(Clone, Default)]
pub struct Distribution(DDSketch);

impl Distribution {
    /// The number of calls.
    pub fn count(&self) -> u64 {
        self.0.count() as u64
    }

    /// The sum over the calls.
    pub fn sum(&self) -> f64 {
        self.0.sum().unwrap_or(0.0)
    }

    /// The least value that so many percent of the calls do not exceed: 50 gives the median, and 100 the greatest. It is
    /// `None` if there are no calls, or `percent` is not from 0 to 100.
    pub fn percentile(&self, percent: f64) -> Option<u64> {
        if !(0.0..=100.0).contains(&percent) {
            return None;
        }
        let calls = (percent * self.count() as f64 / 100.0).ceil() as u64;
        self.at_rank(calls.saturating_sub(1))
    }

    /// The number of calls whose value is at most this, as in a bucket of a histogram. Like the percentiles it goes by
    /// values that are within 1%, and it never falls as calls are added.
    pub fn count_up_to(&self, value: u64) -> u64 {
        let mut unknown = 0..self.count();
        while !unknown.is_empty() {
            let rank = unknown.start.midpoint(unknown.end - 1);
            if self.estimate(rank).is_some_and(|estimate| estimate <= value as f64) {
                unknown.start = rank + 1;
            } else {
                unknown.end = rank;
            }
        }
        unknown.start
    }

    /// The value of the call that has so many below it.
    fn at_rank(&self, rank: u64) -> Option<u64> {
        let (least, greatest) = self.0.min().zip(self.0.max())?;
        let value = match rank {
            _ if rank + 1 >= self.count() => greatest,
            0 => least,
            _ => self.estimate(rank)?.clamp(least, greatest),
        };
        Some(value as u64)
    }

    /// What the bin of that call stands for.
    fn estimate(&self, rank: u64) -> Option<f64> {
        // The sketch answers for the last rank only with the exact greatest value, so one call is put behind it.
        if rank + 1 >= self.count() {
            let mut padded = self.0.clone();
            padded.add(self.0.max()?);
            return Self::estimate_in(&padded, rank);
        }
        Self::estimate_in(&self.0, rank)
    }

    fn estimate_in(sketch: &DDSketch, rank: u64) -> Option<f64> {
        let quantile = (rank as f64 + 0.5) / (sketch.count() - 1) as f64;
        sketch.quantile(quantile).ok().flatten().map(f64::round)
    }

    pub(super) fn add(&mut self, value: u64) {
        self.0.add(value as f64);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        // It fails only for sketches of different precisions.
        _ = self.0.merge(&other.0);
    }

    pub(super) fn to_json(&self) -> String {
        let field = |(name, percent)| {
            format!(r#""{name}":{}"#, self.percentile(percent).map_or("null".into(), |value| value.to_string()))
        };
        format!("{{{}}}", [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("max", 100.0)].map(field).join(","))
    }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} calls", self.to_json(), self.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Distribution {
        let mut distribution = Distribution::default();
        values.into_iter().for_each(|value| distribution.add(value));
        distribution
    }

    #[test]
    fn percentiles_are_those_of_the_nearest_rank() {
        let small = of([0, 1, 2, 3, 40]);
        assert_eq!([0.0, 20.0, 21.0, 50.0, 80.0, 99.0].map(|at| small.percentile(at)), [0, 0, 1, 2, 3, 40].map(Some));
        assert_eq!([of([]).percentile(50.0), small.percentile(f64::NAN), small.percentile(101.0)], [None; 3]);

        let large = of((1..=1000).map(|number| number * 1_000_000));
        for percent in [1, 50, 90, 99] {
            let error = large.percentile(percent as f64).unwrap().abs_diff(percent * 10_000_000);
            assert!(error <= percent * 100_000, "{error} at {percent}");
        }
    }

    #[test]
    fn buckets_hold_the_calls_up_to_their_bounds() {
        let distribution = of([0, 10, 10, 1000, 5000]);
        assert_eq!([0, 9, 10, 1100, 4000, 5100].map(|bound| distribution.count_up_to(bound)), [1, 1, 3, 4, 4, 5]);
        assert_eq!([of([]).count_up_to(5), of([7]).count_up_to(6), of([7]).count_up_to(7)], [0, 0, 1]);
    }
}
