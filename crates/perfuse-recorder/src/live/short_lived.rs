//! The CPU time that tasks use after their last sample.
//!
//! The clock measures how much CPU time no sample covers, but not whose it is: counts for each task would cost the
//! program dearly at each context switch. A task that ends before a period is over can have left its whole life
//! uncovered, and any other about one step of the clock that sampled it. The measured time is shared out within those
//! limits, added up by command name, and delivered as whole samples.

use crate::model::Task;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A command gets no estimate until this many periods are due to it: less is within the noise of sampling.
const THRESHOLD: u64 = 5;
/// The most that freeing an exited process is taken to cost, in nanoseconds.
const MAX_TEARDOWN: u64 = 400_000;
const MAX_TASKS: usize = 1 << 18;
const MAX_COMMANDS: usize = 4096;

/// The ended tasks of one name. Times are in nanoseconds.
#[derive(Debug)]
struct Command {
    last_task: Task,
    /// The most that they can have left uncovered since the last settlement.
    limit: u64,
    /// What has been shared out to them and not delivered.
    due: u64,
    has_estimates: bool,
    processes: u64,
}

impl Command {
    fn take_samples(&mut self, period: u64) -> u64 {
        self.has_estimates |= self.due / period >= THRESHOLD;
        let samples = if self.has_estimates { self.due / period } else { 0 };
        self.due -= samples * period;
        samples
    }
}

/// Samples that are due to a command when the recording ends.
#[derive(Debug)]
pub(super) struct Remainder {
    pub(super) task: Task,
    pub(super) name: Arc<str>,
    pub(super) samples: u64,
}

#[derive(Debug)]
pub(super) struct ShortLived {
    period: u64,
    /// The limit for a task that outlives a period.
    tail: u64,
    /// The CPU time without samples that has been shared out, or found to be no ended task's.
    settled: u64,
    births: FxHashMap<u32, u64>,
    commands: FxHashMap<Arc<str>, Command>,
}

impl ShortLived {
    pub(super) fn new(period: u64) -> Self {
        Self { period, tail: period, settled: 0, births: FxHashMap::default(), commands: FxHashMap::default() }
    }

    /// The faster clock leaves less uncovered: half a step on each CPU, of which a short task seldom uses more than two.
    pub(super) fn set_young_factor(&mut self, factor: Option<u64>) {
        self.tail = factor.map_or(self.period, |factor| self.period / factor);
    }

    pub(super) fn born(&mut self, tid: u32, time: u64) {
        // Tasks whose exits were lost must not pile up.
        if self.births.len() >= MAX_TASKS {
            self.births.clear();
        }
        self.births.insert(tid, time);
    }

    /// Returns how many samples to deliver in the task's name, for those of its command that ended earlier.
    pub(super) fn exited(&mut self, task: Task, name: &Arc<str>, time: u64) -> u64 {
        let life = self.births.remove(&task.tid).map_or(u64::MAX, |birth| time.saturating_sub(birth));
        if self.commands.len() >= MAX_COMMANDS && !self.commands.contains_key(name) {
            self.commands.clear();
        }
        let new = Command { last_task: task, limit: 0, due: 0, has_estimates: false, processes: 0 };
        let command = self.commands.entry(name.clone()).or_insert(new);
        command.last_task = task;
        command.limit = command.limit.saturating_add(if life < self.period { life } else { self.tail });
        command.processes += u64::from(task.pid == task.tid);
        command.take_samples(self.period)
    }

    /// The most that the tasks which ended since the last settlement can have left uncovered.
    pub(super) fn unsettled(&self) -> u64 {
        self.commands.values().map(|command| command.limit).fold(0, u64::saturating_add)
    }

    /// Shares out what the samples do not cover of the targets' CPU time so far.
    pub(super) fn settle(&mut self, cpu_time: u64, samples: u64) {
        let uncovered = cpu_time.saturating_sub(samples.saturating_mul(self.period)).saturating_sub(self.settled);
        let part = (uncovered as f64 / self.unsettled().max(1) as f64).min(1.0);
        for command in self.commands.values_mut() {
            command.due += (std::mem::take(&mut command.limit) as f64 * part) as u64;
        }
        self.settled += uncovered;
    }

    /// Also shares out CPU time that no event saw. The kernel detaches a process's events before it frees its memory,
    /// which for a tiny program is a tenth of its life.
    pub(super) fn finish(self, unseen: u64) -> Vec<Remainder> {
        let processes: u64 = self.commands.values().map(|command| command.processes).sum();
        let teardown = (unseen / processes.max(1)).min(MAX_TEARDOWN);
        let remainder = |(name, mut command): (Arc<str>, Command)| {
            command.due += command.processes * teardown;
            Remainder { task: command.last_task, name, samples: command.take_samples(self.period) }
        };
        self.commands.into_iter().map(remainder).filter(|remainder| remainder.samples > 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn run(stage: &mut ShortLived, name: &str, count: u32, life: u64) -> u64 {
        let live = |tid| {
            stage.born(tid, 0);
            stage.exited(Task { pid: tid, tid }, &name.into(), life)
        };
        (0..count).map(live).sum()
    }

    fn remainders(stage: ShortLived, unseen: u64) -> Vec<u64> {
        let mut remainders = stage.finish(unseen);
        remainders.sort_by_key(|remainder| remainder.name.clone());
        remainders.iter().map(|remainder| remainder.samples).collect()
    }

    #[test]
    fn measured_time_is_delivered_once_whether_it_was_sampled_or_not() {
        let mut stage = ShortLived::new(MS);
        assert_eq!(run(&mut stage, "true", 999, MS), 0);
        stage.settle(600 * MS + 1000, 250);
        assert_eq!(run(&mut stage, "true", 1, MS), 350);
        stage.settle(600 * MS + 1000, 250);
        assert_eq!(remainders(stage, 100 * MS), [100]);
    }

    #[test]
    fn no_task_gets_more_than_its_life_or_a_period() {
        let mut stage = ShortLived::new(MS);
        run(&mut stage, "brief", 100, MS / 10);
        run(&mut stage, "long", 100, 50 * MS);
        stage.set_young_factor(Some(8));
        run(&mut stage, "young", 100, 2 * MS);
        stage.settle(10_000 * MS, 0);
        assert_eq!(remainders(stage, 0), [10, 100, 12]);
    }

    #[test]
    fn a_few_long_threads_get_no_estimate() {
        let mut stage = ShortLived::new(MS);
        run(&mut stage, "worker", 4, 500 * MS);
        stage.settle(2000 * MS, 0);
        assert!(stage.finish(0).is_empty());
    }
}
