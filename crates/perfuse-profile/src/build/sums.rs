//! The tree of all stacks, and the sums of their samples.

use super::callers::Callers;
use crate::intern::NONE;
use crate::model::{Amount, Entry, Moment, Node, Profile};
use crate::trie::Trie;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

const RECENT_CONTEXTS: usize = 16;

/// Samples that wait to be added.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) samples: Vec<Queued>,
    /// Their stacks, each leaf first.
    pub(super) locations: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(super) struct Queued {
    pub(super) context: u32,
    pub(super) stack: Located,
    pub(super) time: u64,
    pub(super) amount: Amount,
}

/// A stack in a batch.
#[derive(Clone, Debug)]
pub(super) struct Located {
    /// In the batch's locations. The first is the leaf.
    pub(super) locations: Range<u32>,
    pub(super) callers: Callers,
}

impl Batch {
    /// The stack whose locations have been appended from `start` on.
    #[inline]
    pub(super) fn since(&self, start: usize, callers: Callers) -> Located {
        Located { locations: start as u32..self.locations.len() as u32, callers }
    }

    pub(super) fn is_full(&self) -> bool {
        self.samples.len() >= 2048 || self.locations.len() >= 1 << 15
    }
}

/// A step on the way from the root to a stack.
#[derive(Clone, Copy, Debug)]
struct Step {
    location: u32,
    node: u32,
}

/// What tells entries apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct EntryKey {
    context: u32,
    /// The node of the callers.
    parent: u32,
    location: u32,
}

#[derive(Debug, Default)]
pub(super) struct Sums {
    stacks: Trie,
    entries: Vec<Entry>,
    timeline: Option<Vec<Moment>>,
    entry_numbers: FxHashMap<EntryKey, u32>,
    /// The node of the callers that were introduced under each number.
    introduced: Vec<u32>,
    /// The last listed callers of a few contexts, outermost first. The next ones mostly start alike.
    recent: [Vec<Step>; RECENT_CONTEXTS],
}

impl Sums {
    pub(super) fn new(timeline: bool) -> Self {
        Self { timeline: timeline.then(Vec::new), ..Self::default() }
    }

    /// Adds the samples, and empties the batch.
    ///
    /// The tables outgrow the processor's caches. So each step is run over all samples before the next, and its reads
    /// wait for memory together and not one after the other.
    pub(super) fn add(&mut self, batch: &mut Batch) {
        let entries: Vec<_> = batch.samples.iter().map(|sample| self.entry(sample, &batch.locations)).collect();
        for (sample, &entry) in batch.samples.iter().zip(&entries) {
            self.entries[entry as usize].add(sample.amount);
        }
        if let Some(timeline) = &mut self.timeline {
            let moment =
                |(sample, entry): (&Queued, u32)| Moment { time: sample.time, period: sample.amount.period, entry };
            timeline.extend(batch.samples.iter().zip(entries).map(moment));
        }
        batch.samples.clear();
        batch.locations.clear();
    }

    /// Finds or makes a sample's entry.
    #[inline]
    fn entry(&mut self, sample: &Queued, locations: &[u32]) -> u32 {
        let context = sample.context;
        let Range { start, end } = sample.stack.locations;
        let location = locations[start as usize];
        let listed = || &locations[start as usize + 1..end as usize];
        let parent = match sample.stack.callers {
            Callers::Known(number) => self.introduced[number as usize],
            Callers::Listed => self.enter(context, listed()),
            Callers::Introduced(number) => {
                let node = self.enter(context, listed());
                self.introduced.truncate(number as usize);
                self.introduced.push(node);
                node
            }
        };
        *self.entry_numbers.entry(EntryKey { context, parent, location }).or_insert_with(|| {
            let stack = self.stacks.intern(parent, location);
            self.entries.push(Entry::new(context, stack));
            self.entries.len() as u32 - 1
        })
    }

    /// Finds or makes the node of some callers, frame by frame.
    fn enter(&mut self, context: u32, locations: &[u32]) -> u32 {
        let path = &mut self.recent[context as usize % RECENT_CONTEXTS];
        let shared = path.iter().zip(locations.iter().rev()).take_while(|(known, new)| known.location == **new).count();
        path.truncate(shared);
        let mut node = path.last().map_or(NONE, |step| step.node);
        for &location in locations.iter().rev().skip(shared) {
            node = self.stacks.intern(node, location);
            path.push(Step { location, node });
        }
        node
    }

    /// A profile that has nothing else yet.
    pub(super) fn to_profile(&self) -> Profile {
        profile(&self.stacks, self.entries.clone(), self.timeline.clone())
    }

    /// As [`to_profile`](Self::to_profile).
    pub(super) fn into_profile(self) -> Profile {
        // The indexes go first, to make room for the nodes.
        drop(self.entry_numbers);
        profile(&self.stacks, self.entries, self.timeline)
    }
}

fn profile(stacks: &Trie, entries: Vec<Entry>, timeline: Option<Vec<Moment>>) -> Profile {
    Profile {
        nodes: Arc::new(Node::all_of(stacks)),
        entries,
        timeline: timeline.unwrap_or_default(),
        ..Profile::default()
    }
}
