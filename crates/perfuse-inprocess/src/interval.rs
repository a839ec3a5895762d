//! The samples from some moment on.

use crate::collector::{Collector, Counts};
use perfuse_profile::{Profile, Slice};
use perfuse_recorder::Summary;
use perfuse_recorder::model::Context;
use perfuse_records::doubt::{Doubt, Kind};
use std::time::{Instant, SystemTime};

const WAITS_EVENT: &str = "offcpu-time";

/// A moment at which all samples so far had been delivered, with the accounts as they stood.
#[derive(Clone, Debug)]
pub(crate) struct Boundary {
    date: SystemTime,
    instant: Instant,
    pub(crate) summary: Summary,
    pub(crate) counts: Counts,
}

impl Boundary {
    /// With empty accounts.
    pub(crate) fn now() -> Self {
        Self {
            date: SystemTime::now(),
            instant: Instant::now(),
            summary: Summary::default(),
            counts: Counts::default(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Interval {
    start: Boundary,
    sums: Slice,
}

impl Interval {
    pub(crate) fn new(start: Boundary) -> Self {
        Self { start, sums: Slice::default() }
    }

    pub(crate) fn add(&mut self, slice: &Slice) {
        self.sums.absorb(slice);
    }

    /// Names the samples.
    pub(crate) fn profile(&self, end: &Boundary, collector: &mut Collector, context: &Context) -> Profile {
        let mut profile = collector.sums.join([&self.sums], context, self.doubts(end));
        profile.set_time(self.start.date, end.instant - self.start.instant);
        profile
    }

    /// Their amounts are those of the interval's own time.
    fn doubts(&self, end: &Boundary) -> Vec<Doubt> {
        let counts = end.counts.since(self.start.counts);
        let mut doubts = end.summary.since(&self.start.summary).doubts();
        if counts.with_lost_labels > 0 {
            doubts.push(Doubt::new(Kind::LABELS_LOST).part(counts.with_lost_labels, counts.samples));
        }
        // The recorder's share is of all waits, also those that are not in the profile.
        doubts.retain(|doubt| doubt.kind != Kind::WAITS_WITHOUT_STACK);
        if counts.stackless_wait_ns > counts.wait_ns / 100 {
            let doubt = Doubt::new(Kind::WAITS_WITHOUT_STACK).event(WAITS_EVENT);
            doubts.push(doubt.part(counts.stackless_wait_ns, counts.wait_ns));
        }
        doubts
    }
}
