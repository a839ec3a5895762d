//! The samples from some moment on.

use crate::collector::{Collector, Counts};
use perfuse_profile::{Profile, Slice};
use perfuse_recorder::Summary;
use perfuse_recorder::model::Context;
use perfuse_records::doubt::{Doubt, Kind};
use std::time::{Instant, SystemTime};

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

    /// Names the samples. The losses among its doubts are those of its own time.
    pub(crate) fn profile(&self, end: &Boundary, collector: &mut Collector, context: &Context) -> Profile {
        let mut doubts = end.summary.since(&self.start.summary).doubts();
        let with_lost_labels = end.counts.with_lost_labels - self.start.counts.with_lost_labels;
        if with_lost_labels > 0 {
            let samples = end.counts.samples - self.start.counts.samples;
            doubts.push(Doubt::new(Kind::LABELS_LOST).part(with_lost_labels, samples));
        }
        let mut profile = collector.sums.join([&self.sums], context, doubts);
        profile.set_time(self.start.date, end.instant - self.start.instant);
        profile
    }
}
