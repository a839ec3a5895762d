//! Fair samples of young tasks.
//!
//! A new task starts with a whole period ahead of it, so a clock never sees its first millisecond, and the kernel has no
//! way to start it at a random phase. So the clock is opened a second time at a multiple of the rate, and switched on
//! only while many tasks end. A young task's samples are then drawn from that clock, one in so many, so that each stands
//! for the usual period. An older task's are those of the usual clock, which has the larger dumps.

use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most that the rate is multiplied by.
const MAX_FACTOR: u64 = 8;
/// The highest rate that the faster clock is given.
const MAX_HERTZ: u64 = 10_000;
/// How many periods of CPU time the end of one task keeps the faster clock on for. Where tasks live longer, the half
/// period that each hides is under 5% of the whole, and not worth what the faster clock costs.
const PERIODS_PER_EXIT: u64 = 10;
/// The faster clock starts once this many periods are due.
const START_AT: u64 = 6 * PERIODS_PER_EXIT;
const MAX_DUE: u64 = 32 * PERIODS_PER_EXIT;
const MAX_TASKS: usize = 1 << 16;

/// By how much a rate can be multiplied for young tasks, if by enough to matter.
pub(super) fn factor_for(hertz: u64, kernel_limit: Option<u64>) -> Option<u64> {
    // The kernel throttles by the tick, and so well before its limit.
    let limit = kernel_limit.map_or(MAX_HERTZ, |limit| MAX_HERTZ.min(limit / 2));
    Some(MAX_FACTOR.min(limit / hertz.max(1))).filter(|&factor| factor >= 2)
}

/// Decides when the faster clock runs, and which samples of the two clocks are kept.
#[derive(Debug)]
pub(super) struct YoungTasks {
    factor: u64,
    /// When the faster clock last ran. It ends at `u64::MAX` while it runs.
    fast: Range<u64>,
    /// The periods of CPU time for which it should go on.
    due: u64,
    /// What this pass over the rings has seen.
    exits: u64,
    kept: u64,
    /// The samples of both clocks in each thread, while both ran.
    ages: FxHashMap<u32, u64>,
    /// Of each run of `factor` samples, one is kept: this is the place in the run, and the place of that one.
    place: u64,
    drawn: u64,
    random: fastrand::Rng,
}

impl YoungTasks {
    pub(super) fn new(factor: u64) -> Self {
        let random = fastrand::Rng::with_seed(factor);
        Self { factor, fast: 0..0, due: 0, exits: 0, kept: 0, ages: FxHashMap::default(), place: 0, drawn: 0, random }
    }

    /// Counts a sample, and tells whether the thread is young. A sample stands for the half period on each side of it,
    /// so the usual clock takes over in the middle between two of its own: after eight and a half periods.
    fn age(&mut self, tid: u32) -> bool {
        // Threads whose exits were lost must not pile up.
        if self.ages.len() >= MAX_TASKS {
            self.ages.clear();
        }
        let age = self.ages.entry(tid).or_default();
        *age += 1;
        *age <= (self.factor + 1) * 17 / 2
    }

    /// Whether to keep a sample of the usual clock.
    pub(super) fn keeps_usual(&mut self, tid: u32, time: u64) -> bool {
        let keep = !(self.fast.contains(&time) && self.age(tid));
        self.kept += u64::from(keep);
        keep
    }

    /// Whether to keep a sample of the faster clock.
    pub(super) fn keeps_fast(&mut self, tid: u32) -> bool {
        if !self.age(tid) {
            return false;
        }
        if self.place == 0 {
            self.drawn = self.random.u64(..self.factor);
        }
        let keep = self.place == self.drawn;
        self.place = (self.place + 1) % self.factor;
        self.kept += u64::from(keep);
        keep
    }

    /// The factor of the faster clock, if that is on.
    pub(super) fn running_factor(&self) -> Option<u64> {
        (self.fast.end == u64::MAX).then_some(self.factor)
    }

    pub(super) fn exited(&mut self, tid: u32) {
        self.ages.remove(&tid);
        self.exits += 1;
    }

    /// Ends a pass over the rings, and returns whether the faster clock must be on or off, if that is a change.
    pub(super) fn end_pass(&mut self, now: u64) -> Option<bool> {
        let earned = std::mem::take(&mut self.exits) * PERIODS_PER_EXIT;
        let spent = std::mem::take(&mut self.kept);
        self.due = (self.due + earned).saturating_sub(spent).min(MAX_DUE);
        let runs = self.running_factor().is_some();
        if runs && self.due == 0 {
            self.fast.end = now;
            Some(false)
        } else if !runs && self.due >= START_AT {
            self.fast = now..u64::MAX;
            Some(true)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a thread for so many ticks of the faster clock, and returns the ticks whose samples were kept.
    fn run(young: &mut YoungTasks, tid: u32, ticks: u64) -> Vec<u64> {
        let mut kept = Vec::new();
        for tick in 1..=ticks {
            if young.fast.contains(&1) && young.keeps_fast(tid) {
                kept.push(tick);
            }
            if tick % 8 == 0 && young.keeps_usual(tid, 1) {
                kept.push(tick);
            }
        }
        young.exited(tid);
        kept
    }

    fn switched_on() -> YoungTasks {
        let mut young = YoungTasks::new(8);
        (0..6).for_each(|tid| young.exited(tid));
        assert_eq!(young.end_pass(0), Some(true));
        young
    }

    #[test]
    fn every_age_is_sampled_alike_even_if_all_tasks_last_one_run() {
        let mut young = switched_on();
        let kept: Vec<_> = (0..8000).flat_map(|tid| run(&mut young, tid, 8)).collect();
        assert_eq!(kept.len(), 8000);
        for age in 1..=8 {
            let count = kept.iter().filter(|&&tick| tick == age).count();
            assert!((900..1100).contains(&count), "{count} at {age}");
        }
    }

    #[test]
    fn the_usual_clock_takes_over_without_gap_or_overlap() {
        let mut young = switched_on();
        let kept: usize = (0..800).map(|tid| run(&mut young, tid, 160 + u64::from(tid % 8)).len()).sum();
        // The mean life is 20.5 periods, less half a tick.
        assert!(kept.abs_diff(800 * 41 / 2) <= 1, "{kept}");
    }

    #[test]
    fn long_lived_tasks_leave_the_faster_clock_off() {
        let mut young = YoungTasks::new(8);
        for tid in 0..100 {
            run(&mut young, tid, 8 * 25);
            assert_eq!(young.end_pass(0), None);
        }
        let mut young = switched_on();
        run(&mut young, 0, 8 * 200);
        assert_eq!(young.end_pass(5), Some(false));
    }

    #[test]
    fn the_faster_clock_stays_within_the_limits() {
        let factors = [(979, None), (4000, None), (8000, None), (979, Some(5000))];
        assert_eq!(factors.map(|(hertz, limit)| factor_for(hertz, limit)), [Some(8), Some(2), None, Some(2)]);
    }
}
