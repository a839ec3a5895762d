//! The CPU time of tasks that end before their next sample is due.
//!
//! A new task starts with a whole period ahead of it, so one that lives for less is never sampled. But the kernel
//! reports each task's CPU time when it exits. What its samples do not cover is added up by command name, and paid out
//! as whole samples.

use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A task that ran for this many periods on a CPU has only its last, partial period made up for.
const SHORT: u64 = 8;
/// A command is paid nothing until it is owed this many periods: less is within the noise of sampling.
const THRESHOLD: i64 = 5;
/// The most that freeing an exited process is taken to cost, in nanoseconds.
const MAX_TEARDOWN: u64 = 400_000;
const MAX_TASKS: usize = 1 << 18;
const MAX_COMMANDS: usize = 4096;

#[derive(Debug, Default)]
struct Account {
    owed: i64,
    /// Processes that have ended, and the last of them once the threshold has been reached.
    exits: u64,
    paid: Option<Task>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) cpu: u32,
}

#[derive(Debug)]
pub(crate) struct Tails {
    period: u64,
    /// Samples by thread and CPU.
    taken: FxHashMap<(u32, u32), u64>,
    accounts: FxHashMap<Arc<str>, Account>,
}

impl Tails {
    pub(crate) fn new(period_ns: u64) -> Self {
        Self { period: period_ns.clamp(1, 1 << 48), taken: FxHashMap::default(), accounts: FxHashMap::default() }
    }

    pub(crate) fn period(&self) -> u64 {
        self.period
    }

    pub(crate) fn sampled(&mut self, tid: u32, cpu: u32) {
        // Entries whose exits were lost must not pile up.
        if self.taken.len() >= MAX_TASKS {
            self.taken.clear();
        }
        *self.taken.entry((tid, cpu)).or_default() += 1;
    }

    pub(crate) fn process_ended(&mut self, comm: &str) {
        if let Some(account) = self.accounts.get_mut(comm) {
            account.exits += 1;
        }
    }

    /// Takes the time that an ended task spent on one CPU, and returns how many samples to deliver in its name.
    pub(crate) fn ended(&mut self, task: Task, comm: &Arc<str>, nanoseconds: u64) -> u64 {
        let taken = self.taken.remove(&(task.tid, task.cpu)).unwrap_or(0);
        // It can be negative: threads that take turns on a CPU may share one timer.
        let uncovered = match nanoseconds / self.period {
            ..SHORT => nanoseconds as i64 - (taken.min(2 * SHORT) * self.period) as i64,
            _ => (nanoseconds % self.period) as i64,
        };
        if self.accounts.len() >= MAX_COMMANDS && !self.accounts.contains_key(comm) {
            self.accounts.clear();
        }
        let (account, period) = (self.accounts.entry(comm.clone()).or_default(), self.period as i64);
        account.owed = (account.owed + uncovered).max(-(SHORT as i64) * period);
        if account.owed < if account.paid.is_some() { period } else { THRESHOLD * period } {
            return 0;
        }
        account.paid = Some(task);
        let due = account.owed / period;
        account.owed %= period;
        due as u64
    }

    /// Shares out CPU time that no event saw. The kernel detaches a process's events before it frees its memory, which
    /// for a tiny program is a tenth of its life.
    pub(crate) fn teardown(&mut self, unseen_ns: u64) -> Vec<(Task, Arc<str>, u64)> {
        let exits: u64 = self.accounts.values().map(|account| account.exits).sum();
        let each = (unseen_ns / exits.max(1)).min(MAX_TEARDOWN);
        let due =
            |(comm, account): (Arc<str>, Account)| Some((account.paid?, comm, account.exits * each / self.period));
        self.accounts.drain().filter_map(due).filter(|(.., samples)| *samples > 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn task(tid: u32) -> Task {
        Task { pid: tid, tid, cpu: 0 }
    }

    #[test]
    fn time_is_paid_once_whether_it_was_sampled_or_not() {
        let (mut tails, comm) = (Tails::new(MS), Arc::from("true"));
        let mut samples = 0;
        for tid in 0..1000 {
            if tid % 4 == 0 {
                tails.sampled(tid, 0);
                samples += 1;
            }
            samples += tails.ended(task(tid), &comm, 600_000);
            tails.process_ended(&comm);
        }
        assert_eq!(samples, 600);
        assert_eq!(tails.teardown(100 * MS).iter().map(|due| due.2).sum::<u64>(), 100);
        assert!(tails.taken.is_empty());
    }

    #[test]
    fn a_few_long_threads_get_no_made_up_sample() {
        let (mut tails, comm) = (Tails::new(MS), Arc::from("worker"));
        assert_eq!((0..4).map(|tid| tails.ended(task(tid), &comm, 500 * MS + 900_000)).sum::<u64>(), 0);
        assert!(tails.teardown(100 * MS).is_empty());
    }
}
