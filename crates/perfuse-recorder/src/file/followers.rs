//! Leader sampling: events that take no samples, and are read at those of their group's leader.

use super::FileOptions;
use crate::model::{Context, EventInfo, Sample, Value};
use perfuse_sys::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub(super) struct Follower {
    /// The leader's place among the recorder's events.
    pub(super) leader: usize,
    /// Its own place among the counts in the leader's samples.
    pub(super) position: usize,
    pub(super) event: EventInfo,
}

/// The events of a file: the recorder's, and then the followers, whose samples look like their leaders'.
pub(super) fn events_with_followers(context: &Context, options: &FileOptions) -> Vec<EventInfo> {
    let mut events = context.events().to_vec();
    for follower in &options.followers {
        let Some(leader) = context.events().get(follower.leader).map(EventInfo::attr) else { break };
        let mut attr = *follower.event.attr();
        attr.sample_type = leader.sample_type & !PERF_SAMPLE_RAW;
        attr.set_freq(false);
        attr.sample_period = 1;
        attr.set_use_clockid(leader.use_clockid());
        attr.clockid = leader.clockid;
        events.push(EventInfo::new(follower.event.name(), attr));
    }
    events
}

/// Turns the followers' running totals into gains.
#[derive(Clone, Debug)]
pub(super) struct Gains {
    followers: Vec<Follower>,
    /// For each of the recorder's events, whether each thread counts from zero.
    is_inherited: Vec<bool>,
    /// The last total of each of the kernel's ids, by thread where threads have their own.
    totals: FxHashMap<Option<u32>, FxHashMap<u64, u64>>,
}

impl Gains {
    pub(super) fn new(context: &Context, options: &FileOptions) -> Self {
        let is_inherited: Vec<_> = context.events().iter().map(|event| event.attr().inherit()).collect();
        let followers = options.followers.iter().take_while(|follower| follower.leader < is_inherited.len());
        Self { followers: followers.cloned().collect(), is_inherited, totals: FxHashMap::default() }
    }

    /// What the followers have counted up to a sample, since the one before. It must see all samples, in order.
    pub(super) fn of(&mut self, sample: &Sample) -> Vec<Value> {
        let mut values = Vec::new();
        let Some(counts) = sample.record.and_then(|record| record.counts()) else { return values };
        for (event, follower) in (self.is_inherited.len()..).zip(&self.followers) {
            if !sample.values.iter().any(|value| value.event == follower.leader) {
                continue;
            }
            let Some(count) = counts.iter().nth(follower.position) else { continue };
            let thread = sample.task.map(|task| task.tid).filter(|_| self.is_inherited[follower.leader]);
            let before = self.totals.entry(thread).or_default().insert(count.id.unwrap_or(0), count.value);
            let amount = count.value.saturating_sub(before.unwrap_or(0));
            if amount > 0 {
                values.push(Value { event, amount });
            }
        }
        values
    }

    pub(super) fn thread_ended(&mut self, tid: u32) {
        self.totals.remove(&Some(tid));
    }
}
