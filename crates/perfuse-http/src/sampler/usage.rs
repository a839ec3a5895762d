//! Sampled CPU time by origin, for the metrics.

use super::origins::Origin;
use crate::exposition::{Exposition, seconds};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Each series costs the store memory, and names come and go without end.
const MOST_SERIES: usize = 1000;
const FORGET: Duration = Duration::from_secs(15 * 60);

#[derive(Debug)]
struct Series {
    nanoseconds: u64,
    sampled_at: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Usage {
    series: HashMap<Origin, Series>,
    /// The nanoseconds of the origins that found no room.
    others: u64,
}

impl Usage {
    pub(super) fn add(&mut self, origin: &Origin, nanoseconds: u64) {
        let sampled_at = Instant::now();
        if let Some(series) = self.series.get_mut(origin) {
            *series = Series { nanoseconds: series.nanoseconds + nanoseconds, sampled_at };
        } else if self.series.len() < MOST_SERIES {
            self.series.insert(origin.clone(), Series { nanoseconds, sampled_at });
        } else {
            self.others += nanoseconds;
        }
    }

    pub(super) fn forget_old(&mut self) {
        self.series.retain(|_, series| series.sampled_at.elapsed() < FORGET);
    }

    pub(super) fn write(&self, metrics: &mut Exposition) {
        let mut family = metrics.counter("perfuse_cpu_seconds_total", "CPU time, as estimated from the samples.");
        for (origin, series) in &self.series {
            family.add(&origin.labels(), seconds(series.nanoseconds));
        }
        if self.others > 0 {
            family.add(&[("overflow", "true")], seconds(self.others));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_past_the_limit_of_series_is_kept_in_one() {
        let mut usage = Usage::default();
        for number in (0..MOST_SERIES + 3).chain([0]) {
            usage.add(&Origin { process: number.to_string().into(), ..Origin::default() }, 1_000_000_000);
        }
        let mut metrics = Exposition::default();
        usage.write(&mut metrics);
        let text = metrics.into_text();
        assert_eq!(text.lines().filter(|line| !line.starts_with('#')).count(), MOST_SERIES + 1);
        assert!(text.contains("{process=\"0\"} 2\n") && text.contains("{overflow=\"true\"} 3\n"), "{text}");
    }
}
