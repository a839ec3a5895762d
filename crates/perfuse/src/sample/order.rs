//! Merges the records of many rings by time.
//!
//! A record is stamped before it is published, so a ring may yet bring one that is older than the newest seen. But all
//! that is older than a record which was seen a while ago has arrived by now. That holds for any clock.

use super::batch::{Copied, Span};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// Past this many bytes, records are passed on without waiting any longer.
const MOST_HELD: usize = 64 << 20;

#[derive(Debug)]
pub(super) struct TimeOrder {
    delay: Duration,
    held: Copied,
    /// How many of the held records were passed on by the last round.
    passed: usize,
    spare: Vec<u8>,
    /// When each round with held records ended, and the newest time seen by then.
    rounds: VecDeque<(Instant, u64)>,
    newest_seen: u64,
    newest_passed: u64,
    late: u64,
}

impl TimeOrder {
    pub(super) fn new(delay: Duration) -> Self {
        let (held, spare, rounds) = Default::default();
        Self { delay, held, passed: 0, spare, rounds, newest_seen: 0, newest_passed: 0, late: 0 }
    }

    /// The number of records that came after a newer one had been passed on.
    pub(super) fn late(&self) -> u64 {
        self.late
    }

    /// When the next held records will be ready, if any are held.
    pub(super) fn due(&self) -> Option<Instant> {
        self.rounds.front().map(|&(ended, _)| ended + self.delay)
    }

    /// Forgets what the last round passed on.
    pub(super) fn begin_round(&mut self) {
        if self.passed == 0 {
            return;
        }
        self.held.spans.drain(..self.passed);
        self.passed = 0;
        self.spare.clear();
        for span in &mut self.held.spans {
            let start = self.spare.len();
            self.spare.extend_from_slice(&self.held.bytes[span.bytes.clone()]);
            span.bytes = start..self.spare.len();
        }
        std::mem::swap(&mut self.held.bytes, &mut self.spare);
    }

    /// Takes a record. One without a time stays behind all that came before it.
    pub(super) fn push(&mut self, time: Option<u64>, cpu: Option<u32>, record: &[u8]) {
        let time = time.unwrap_or(self.newest_seen);
        self.late += u64::from(time < self.newest_passed);
        self.newest_seen = self.newest_seen.max(time);
        self.held.push(time, cpu, record);
    }

    /// Returns the records that are ready, which are all of them if no more can come.
    pub(super) fn end_round(&mut self, now: Instant, last: bool) -> (&[u8], &[Span]) {
        if self.rounds.back().is_none_or(|&(_, newest)| newest < self.newest_seen) {
            self.rounds.push_back((now, self.newest_seen));
        }
        let everything = last || self.held.bytes.len() > MOST_HELD;
        while let Some(&(ended, newest)) = self.rounds.front()
            && (everything || now.duration_since(ended) >= self.delay)
        {
            self.newest_passed = newest;
            self.rounds.pop_front();
        }
        self.held.sort();
        self.passed = self.held.spans.partition_point(|span| span.time <= self.newest_passed);
        if self.passed == self.held.spans.len() {
            self.rounds.clear();
        }
        (&self.held.bytes, &self.held.spans[..self.passed])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DELAY: Duration = Duration::from_millis(10);

    fn round(order: &mut TimeOrder, now: Instant, times: &[u8], last: bool) -> Vec<u8> {
        order.begin_round();
        for &time in times {
            order.push(Some(time.into()), None, &[time]);
        }
        let (bytes, spans) = order.end_round(now, last);
        spans.iter().map(|span| bytes[span.bytes.start]).collect()
    }

    #[test]
    fn records_wait_for_stragglers() {
        let (mut order, start) = (TimeOrder::new(DELAY), Instant::now());
        assert_eq!(round(&mut order, start, &[5, 9, 3], false), []);
        assert_eq!(order.due(), Some(start + DELAY));
        assert_eq!(round(&mut order, start + DELAY / 2, &[12, 4], false), []);
        assert_eq!(round(&mut order, start + DELAY, &[10], false), [3, 4, 5, 9]);
        assert_eq!(round(&mut order, start + DELAY * 2, &[], false), [10, 12]);
        assert_eq!((order.due(), order.late()), (None, 0));
    }

    #[test]
    fn a_late_record_is_counted_and_kept() {
        let (mut order, start) = (TimeOrder::new(DELAY), Instant::now());
        round(&mut order, start, &[5], false);
        assert_eq!(round(&mut order, start + DELAY, &[], false), [5]);
        assert_eq!(round(&mut order, start + DELAY, &[7, 2], false), [2]);
        assert_eq!(round(&mut order, start + DELAY, &[6], true), [6, 7]);
        assert_eq!(order.late(), 1);
    }
}
