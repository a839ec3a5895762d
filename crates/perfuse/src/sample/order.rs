//! Merges the records of many rings by time.
//!
//! The rings are read one after another, and a record is stamped before it is published. So a round of reading may
//! bring a record that is older than one of the round before. Each round therefore has a horizon, a time up to which all
//! is taken to have come, and newer records are held back. One that comes late all the same is passed on and counted.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

/// Past this many bytes, records are passed on without waiting any longer.
const MOST_HELD: usize = 64 << 20;

/// Records that were copied out of their rings. `O` says where each came from.
#[derive(Debug)]
#[allow(clippy::exhaustive_structs, reason = "hidden, and shared with the recorder alone")]
pub struct Round<O> {
    /// The records' bytes.
    pub bytes: Vec<u8>,
    /// One for each record.
    pub spans: Vec<Span<O>>,
}

/// One record of a [`Round`].
#[derive(Clone, Debug)]
#[allow(clippy::exhaustive_structs, reason = "hidden, and shared with the recorder alone")]
pub struct Span<O> {
    /// Its timestamp.
    pub time: u64,
    /// Where it came from.
    pub origin: O,
    /// Its place in the round's bytes.
    pub bytes: Range<usize>,
}

impl<O> Default for Round<O> {
    fn default() -> Self {
        Self { bytes: Vec::new(), spans: Vec::new() }
    }
}

impl<O> Round<O> {
    /// Adds a copy of a record.
    pub fn push(&mut self, time: u64, origin: O, record: &[u8]) {
        self.push_with(time, origin, |bytes| bytes.extend_from_slice(record));
    }

    /// Adds the record that `write` appends.
    pub fn push_with(&mut self, time: u64, origin: O, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.spans.push(Span { time, origin, bytes: start..self.bytes.len() });
    }

    /// Forgets the records, and keeps their memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// Sorts by time. Records of the same time keep their order, and each ring's sorted run is made use of.
    pub(super) fn sort(&mut self) {
        self.spans.sort_by_key(|span| span.time);
    }
}

/// Puts the records of successive rounds in time order.
#[derive(Debug)]
pub struct TimeOrder<O> {
    held: Round<O>,
    newest_passed: u64,
    late: u64,
}

impl<O> Default for TimeOrder<O> {
    fn default() -> Self {
        Self { held: Round::default(), newest_passed: 0, late: 0 }
    }
}

impl<O> TimeOrder<O> {
    /// Leaves in `round` the records up to `horizon`, its own and those that were held, sorted. It holds the others.
    pub fn pass(&mut self, round: &mut Round<O>, horizon: u64) {
        self.late += round.spans.iter().filter(|span| span.time < self.newest_passed).count() as u64;
        let horizon = if self.held.bytes.len() > MOST_HELD { u64::MAX } else { horizon };

        let shift = round.bytes.len();
        round.bytes.append(&mut self.held.bytes);
        let moved = |span: Span<O>| Span { bytes: span.bytes.start + shift..span.bytes.end + shift, ..span };
        round.spans.splice(..0, self.held.spans.drain(..).map(moved));
        round.sort();

        let due = round.spans.partition_point(|span| span.time <= horizon);
        for span in round.spans.drain(due..) {
            self.held.push(span.time, span.origin, &round.bytes[span.bytes]);
        }
        if let Some(last) = round.spans.last() {
            self.newest_passed = self.newest_passed.max(last.time);
        }
    }

    /// The time of the newest record that is held.
    pub fn newest_held(&self) -> Option<u64> {
        self.held.spans.last().map(|span| span.time)
    }
}

/// A [`TimeOrder`] for a reader that cannot read the records' clock: all that is older than a record which was seen a
/// while ago has arrived by now.
#[derive(Debug)]
pub(super) struct DelayedOrder {
    delay: Duration,
    order: TimeOrder<Option<u32>>,
    round: Round<Option<u32>>,
    newest_seen: u64,
    /// The horizons to come, oldest first.
    horizons: VecDeque<Horizon>,
}

#[derive(Clone, Copy, Debug)]
struct Horizon {
    time: u64,
    due: Instant,
}

impl DelayedOrder {
    pub(super) fn new(delay: Duration) -> Self {
        Self { delay, order: TimeOrder::default(), round: Round::default(), newest_seen: 0, horizons: VecDeque::new() }
    }

    /// The number of records that came after a newer one had been passed on.
    pub(super) fn late(&self) -> u64 {
        self.order.late
    }

    /// When the next held records will be ready, if any are held.
    pub(super) fn due(&self) -> Option<Instant> {
        self.horizons.front().map(|horizon| horizon.due)
    }

    /// Forgets what the last round passed on.
    pub(super) fn begin_round(&mut self) {
        self.round.clear();
    }

    /// Takes a record. One without a time stays behind all that came before it.
    pub(super) fn push(&mut self, time: Option<u64>, cpu: Option<u32>, record: &[u8]) {
        let time = time.unwrap_or(self.newest_seen);
        self.newest_seen = self.newest_seen.max(time);
        self.round.push(time, cpu, record);
    }

    /// Returns the records that are ready, which are all of them if no more can come.
    pub(super) fn end_round(&mut self, now: Instant, last: bool) -> &Round<Option<u32>> {
        if self.horizons.back().is_none_or(|horizon| horizon.time < self.newest_seen) {
            self.horizons.push_back(Horizon { time: self.newest_seen, due: now + self.delay });
        }
        let reached = self.horizons.partition_point(|horizon| last || horizon.due <= now);
        let horizon = self.horizons.drain(..reached).next_back().map_or(0, |horizon| horizon.time);
        self.order.pass(&mut self.round, horizon.max(self.order.newest_passed));
        if self.order.newest_held().is_none() {
            self.horizons.clear();
        }
        &self.round
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DELAY: Duration = Duration::from_millis(10);

    fn first_bytes<O>(round: &Round<O>) -> Vec<u8> {
        round.spans.iter().map(|span| round.bytes[span.bytes.start]).collect()
    }

    fn round(order: &mut DelayedOrder, now: Instant, times: &[u8], last: bool) -> Vec<u8> {
        order.begin_round();
        for &time in times {
            order.push(Some(time.into()), None, &[time]);
        }
        first_bytes(order.end_round(now, last))
    }

    #[test]
    fn records_past_the_horizon_wait_for_the_next_round() {
        let mut order = TimeOrder::default();
        let mut pass = |horizon, times: &[u8]| {
            let mut round = Round::default();
            times.iter().for_each(|&time| round.push(time.into(), (), &[time]));
            order.pass(&mut round, horizon);
            first_bytes(&round)
        };
        assert_eq!(pass(10, &[1, 5, 3, 12]), [1, 3, 5]);
        assert_eq!(pass(20, &[11, 15, 13, 22]), [11, 12, 13, 15]);
        assert_eq!(pass(u64::MAX, &[29, 21]), [21, 22, 29]);
    }

    #[test]
    fn records_wait_for_stragglers() {
        let mut order = DelayedOrder::new(DELAY);
        let start = Instant::now();
        assert_eq!(round(&mut order, start, &[5, 9, 3], false), [0; 0]);
        assert_eq!(order.due(), Some(start + DELAY));
        assert_eq!(round(&mut order, start + DELAY / 2, &[12, 4], false), [0; 0]);
        assert_eq!(round(&mut order, start + DELAY, &[10], false), [3, 4, 5, 9]);
        assert_eq!(round(&mut order, start + DELAY * 2, &[], false), [10, 12]);
        assert_eq!((order.due(), order.late()), (None, 0));
    }

    #[test]
    fn a_late_record_is_counted_and_kept() {
        let mut order = DelayedOrder::new(DELAY);
        let start = Instant::now();
        round(&mut order, start, &[5], false);
        assert_eq!(round(&mut order, start + DELAY, &[], false), [5]);
        assert_eq!(round(&mut order, start + DELAY, &[7, 2], false), [2]);
        assert_eq!(round(&mut order, start + DELAY, &[6], true), [6, 7]);
        assert_eq!(order.late(), 1);
    }
}
