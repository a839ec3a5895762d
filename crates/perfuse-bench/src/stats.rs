//! Estimates with 95% intervals that assume nothing about the shape of the noise.
//!
//! Run times have long tails, so a mean's interval is wide and a single stall can decide a verdict. These are the
//! Hodges–Lehmann estimates, whose intervals invert Wilcoxon's rank tests.

/// The normal distribution's 97.5% point.
const Z: f64 = 1.959_964;
/// The same point of Student's t, by degrees of freedom from 1.
const T: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
/// With fewer values, ranks cannot reach 95%.
pub(crate) const ENOUGH_FOR_RANKS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    /// A single value gives none.
    pub(crate) interval: Option<(f64, f64)>,
}

impl Estimate {
    /// `change` must keep the order of numbers.
    pub(crate) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), interval: self.interval.map(|(low, high)| (change(low), change(high))) }
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(crate) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let values = sorted(values.iter().copied());
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The places of the values that lie far from the rest: by 3.5 robust deviations, and by a tenth.
pub(crate) fn outliers(values: &[f64]) -> Vec<usize> {
    let middle = median(values);
    let distances: Vec<_> = values.iter().map(|value| (value - middle).abs()).collect();
    let limit = (3.5 * 1.4826 * median(&distances)).max(middle / 10.0);
    (0..values.len()).filter(|&at| values.len() >= ENOUGH_FOR_RANKS && distances[at] > limit).collect()
}

/// The centre of values that scatter evenly around it, as the differences within rounds do.
pub(crate) fn centre(values: &[f64]) -> Estimate {
    let n = values.len();
    if n < ENOUGH_FOR_RANKS {
        return student(mean(values), variance(values) / n as f64, n);
    }
    let halves = sorted(values.iter().map(|value| value / 2.0));
    // The means of all pairs, with each value also paired with itself.
    let at_most = |limit| {
        (sums_at_most(&halves, &halves, limit) + halves.partition_point(|half| half + half <= limit) as u64) / 2
    };
    from_ranks(n as u64 * (n as u64 + 1) / 2, signed_rank_cut(n), &at_most)
}

/// How far `new` lies above `old`, where the two were not measured in pairs.
pub(crate) fn shift(old: &[f64], new: &[f64]) -> Estimate {
    let (m, n) = (old.len() as f64, new.len() as f64);
    let fewest = old.len().min(new.len());
    if fewest < ENOUGH_FOR_RANKS {
        return student(mean(new) - mean(old), variance(old) / m + variance(new) / n, fewest);
    }
    let (old, new) = (sorted(old.iter().map(|value| -value)), sorted(new.iter().copied()));
    let cut = normal_cut(m * n, m * n * (m + n + 1.0) / 12.0);
    from_ranks(old.len() as u64 * new.len() as u64, cut, &|limit| sums_at_most(&old, &new, limit))
}

fn student(value: f64, variance: f64, count: usize) -> Estimate {
    let margin = count.checked_sub(2).map(|index| T[index] * variance.sqrt());
    Estimate { value, interval: margin.map(|margin| (value - margin, value + margin)) }
}

/// The median of `total` numbers, and the interval that leaves out `cut` at each end. There may be billions of them, so
/// they are known only by how many are at most a limit.
fn from_ranks(total: u64, cut: u64, at_most: &dyn Fn(f64) -> u64) -> Estimate {
    // Floats in their order as integers, in which bisection ends on an exact value. The mapping is its own inverse.
    let order = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let float = |place: i64| f64::from_bits(order(place) as u64);
    let nth = |index: u64| {
        let (mut low, mut high) = (order(f64::MIN.to_bits() as i64), order(f64::MAX.to_bits() as i64));
        while low < high {
            let middle = ((i128::from(low) + i128::from(high)) >> 1) as i64;
            if at_most(float(middle)) > index { high = middle } else { low = middle + 1 }
        }
        float(low) + 0.0
    };
    Estimate { value: nth((total - 1) / 2).midpoint(nth(total / 2)), interval: Some((nth(cut), nth(total - 1 - cut))) }
}

/// How many sums of one value from each sorted list are at most `limit`.
fn sums_at_most(first: &[f64], second: &[f64], limit: f64) -> u64 {
    let (mut end, mut count) = (second.len(), 0);
    for value in first {
        while end > 0 && value + second[end - 1] > limit {
            end -= 1;
        }
        count += end as u64;
    }
    count
}

/// The largest sum of signed ranks that chance alone reaches or undercuts in at most 2.5% of cases.
fn signed_rank_cut(n: usize) -> u64 {
    let total = n as f64 * (n as f64 + 1.0) / 2.0;
    if n > 50 {
        return normal_cut(total, total * (2.0 * n as f64 + 1.0) / 12.0);
    }
    let mut ways = vec![0_u64; total as usize + 1];
    ways[0] = 1;
    for rank in 1..=n {
        for sum in (rank..ways.len()).rev() {
            ways[sum] += ways[sum - rank];
        }
    }
    let mut seen = 0;
    let rare = ways.iter().take_while(|&&count| {
        seen += count;
        seen * 40 <= 1 << n
    });
    rare.count() as u64 - 1
}

fn normal_cut(total: f64, variance: f64) -> u64 {
    (total / 2.0 - Z * variance.sqrt() - 0.5) as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use testkit::Random;

    #[test]
    fn cuts_are_those_of_the_published_tables() {
        assert_eq!([6, 7, 10, 20, 30, 50, 100].map(signed_rank_cut), [0, 2, 8, 52, 137, 434, 1954]);
        assert_eq!([6.0, 10.0, 20.0].map(|n| normal_cut(n * n, n * n * (2.0 * n + 1.0) / 12.0)), [5, 23, 127]);
    }

    #[test]
    fn estimates_equal_those_from_listing_every_pair() {
        let mut random = Random(1);
        let mut draw = |count| (0..count).map(|_| random.below(40) as f64 - 25.0).collect::<Vec<_>>();
        let (a, b) = (&draw(10), &draw(10));
        let means = sorted((0..10).flat_map(|i| (i..10).map(move |j| (a[i] + a[j]) / 2.0)));
        assert_eq!(centre(a), Estimate { value: means[27], interval: Some((means[8], means[46])) });
        let differences = sorted(a.iter().flat_map(|a| b.iter().map(move |b| b - a)));
        assert_eq!(
            shift(a, b),
            Estimate { value: median(&differences), interval: Some((differences[23], differences[76])) }
        );
    }

    #[test]
    fn few_or_equal_values_are_no_trouble() {
        assert_eq!(centre(&[3.0]), Estimate { value: 3.0, interval: None });
        assert_eq!(centre(&[1.0, 3.0]), Estimate { value: 2.0, interval: Some((2.0 - 12.706, 2.0 + 12.706)) });
        assert_eq!(centre(&[0.0; 9]), Estimate { value: 0.0, interval: Some((0.0, 0.0)) });
        assert_eq!(shift(&[1.0; 9], &[4.0]), Estimate { value: 3.0, interval: None });
    }

    #[test]
    fn intervals_hold_their_level_and_their_power_under_stalls() {
        let mut random = Random(2);
        // The logarithm of a run time: 10% of jitter, and one run in ten takes up to seven times as long.
        let mut noise = || {
            random.below(1000) as f64 / 1e4 + if random.below(10) == 0 { random.below(2000) as f64 / 1e3 } else { 0.0 }
        };
        let (mut false_alarms, mut detections) = (0, 0);
        for _ in 0..1000 {
            let differences: Vec<_> = (0..40).map(|_| noise() - noise()).collect();
            let (low, high) = centre(&differences).interval.unwrap();
            false_alarms += usize::from(low > 0.0 || high < 0.0);
            detections += usize::from(low + 1.1_f64.ln() > 0.0);
        }
        assert!((30..=65).contains(&false_alarms) && detections >= 930, "{false_alarms} {detections}");
    }

    #[test]
    fn only_far_values_are_outliers() {
        assert_eq!(outliers(&[100.0, 101.0, 300.0, 99.0, 100.0, 108.0, 100.0, 20.0]), [2, 7]);
        assert!(outliers(&[100.0, 100.0, 300.0]).is_empty());
    }
}
