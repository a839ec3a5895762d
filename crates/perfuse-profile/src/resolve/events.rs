//! What the attributes of events say about their samples.

use crate::model::{Event, Unit};
use perfuse_data::Periods;
use perfuse_records::Sample;
use perfuse_sys::*;

const CLOCK_MONOTONIC: i32 = 1;

#[derive(Debug, Default)]
pub(crate) struct Events {
    pub(crate) all: Vec<Event>,
    traits: Vec<Traits>,
    /// For the samples of a file that read their whole group.
    pub(crate) groups: Option<Periods>,
    /// The events that the sample at hand counts for, with their periods.
    pub(crate) shares: Vec<(usize, u64)>,
}

#[derive(Debug)]
struct Traits {
    /// The period of a sample that states none.
    period: u64,
    monotonic: bool,
    branch_calls: bool,
}

impl Events {
    pub(crate) fn add(&mut self, name: &str, attr: &perf_event_attr) -> usize {
        let event = Event::new(name, attr);
        let period = match (attr.freq(), event.unit) {
            (false, _) => attr.sample_period.max(1),
            (true, Unit::CpuTime) => 1_000_000_000 / attr.sample_period.max(1),
            (true, _) => 1,
        };
        self.traits.push(Traits {
            period,
            monotonic: attr.use_clockid() && attr.clockid == CLOCK_MONOTONIC,
            branch_calls: attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK != 0,
        });
        self.all.push(event);
        self.all.len() - 1
    }

    pub(crate) fn is_monotonic(&self, event: usize) -> bool {
        self.traits[event].monotonic
    }

    pub(crate) fn has_branch_calls(&self, event: usize) -> bool {
        self.traits[event].branch_calls
    }

    /// Fills [`shares`](Self::shares). A sample that reads its group counts for every member, by how much each has
    /// grown since the last one, so this must see all samples, also those that are then left out.
    #[inline]
    pub(crate) fn share_out(&mut self, event: usize, sample: &Sample) {
        self.shares.clear();
        match (&mut self.groups, sample.counts()) {
            (Some(groups), Some(_)) => self.shares.extend(groups.shares(event, sample)),
            _ => self.shares.push((event, sample.period().unwrap_or(self.traits[event].period))),
        }
        if self.shares.is_empty() {
            self.shares.push((event, 0));
        }
    }
}
