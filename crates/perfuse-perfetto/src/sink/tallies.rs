//! Running totals for each CPU, which is how Perfetto wants counts.

use rustc_hash::FxHashMap;

type ByCpu = FxHashMap<u32, Vec<u64>>;

#[derive(Debug)]
pub(super) struct Tallies {
    totals: ByCpu,
    /// The last readings of each thread, or of thread 0 if the counters are those of whole CPUs.
    readings: FxHashMap<u32, ByCpu>,
    per_thread: bool,
    shortest_period: u64,
    longest_period: u64,
}

impl Tallies {
    pub(super) fn new(per_thread: bool) -> Self {
        Self {
            totals: ByCpu::default(),
            readings: FxHashMap::default(),
            per_thread,
            shortest_period: u64::MAX,
            longest_period: 0,
        }
    }

    /// Takes a sample, and returns its CPU's totals. Without `counts` the timebase grows by `period`.
    pub(super) fn add(&mut self, cpu: u32, tid: u32, counts: &[u64], period: u64) -> &[u64] {
        self.shortest_period = self.shortest_period.min(period);
        self.longest_period = self.longest_period.max(period);
        let totals = self.totals.entry(cpu).or_default();
        totals.resize(totals.len().max(counts.len()).max(1), 0);
        if counts.is_empty() {
            totals[0] = totals[0].saturating_add(period);
            return totals;
        }
        let last = self.readings.entry(if self.per_thread { tid } else { 0 }).or_default().entry(cpu).or_default();
        last.resize(counts.len(), 0);
        for ((total, last), &count) in totals.iter_mut().zip(last).zip(counts) {
            // A count that falls is a new counter's, as on a CPU that has come back.
            *total = total.saturating_add(count.checked_sub(*last).unwrap_or(count));
            *last = count;
        }
        totals
    }

    /// Whether two periods differ by more than a tenth.
    pub(super) fn has_unequal_periods(&self) -> bool {
        self.longest_period - self.longest_period / 10 > self.shortest_period
    }

    pub(super) fn exited(&mut self, tid: u32) {
        if self.per_thread {
            self.readings.remove(&tid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_of_threads_add_up_on_each_cpu() {
        let mut tallies = Tallies::new(true);
        assert_eq!(tallies.add(0, 7, &[10, 1], 0), [10, 1]);
        assert_eq!(tallies.add(0, 8, &[20, 2], 0), [30, 3]);
        assert_eq!(tallies.add(1, 7, &[5, 0], 0), [5, 0]);
        assert_eq!(tallies.add(0, 7, &[15, 1], 0), [35, 3]);
        tallies.exited(8);
        assert_eq!(tallies.add(0, 8, &[40, 4], 0), [75, 7]);
    }

    #[test]
    fn a_sample_without_counts_leaves_the_followers_as_they_are() {
        let mut tallies = Tallies::new(true);
        tallies.add(0, 7, &[10, 3], 10);
        assert_eq!(tallies.add(0, 8, &[], 10), [20, 3]);
    }

    #[test]
    fn the_count_of_a_whole_cpu_never_falls() {
        let mut tallies = Tallies::new(false);
        assert_eq!([(7, 10), (8, 30), (7, 4)].map(|(tid, count)| tallies.add(0, tid, &[count], 0)[0]), [10, 30, 34]);
    }
}
