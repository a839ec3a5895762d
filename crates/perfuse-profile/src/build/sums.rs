//! The tree of all stacks, and the sums of their samples.

use super::seen::{Fingerprint, Seen};
use crate::intern::{NONE, Slots, pair};
use crate::model::{Amount, Entry, Moment, Node, Profile};
use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

/// How many samples have their cache misses overlapped.
const STRIDE: usize = 64;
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
    pub(super) stack: Range<usize>,
    pub(super) time: u64,
    pub(super) amount: Amount,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        self.samples.len() >= 2048 || self.locations.len() >= 1 << 16
    }
}

/// The sums without their indexes.
#[derive(Clone, Debug, Default)]
pub(super) struct Tables {
    nodes: Vec<Node>,
    entries: Vec<Entry>,
    timeline: Option<Vec<Moment>>,
}

impl Tables {
    /// A profile that has nothing else yet.
    pub(super) fn into_profile(self) -> Profile {
        let timeline = self.timeline.unwrap_or_default();
        Profile { nodes: Arc::new(self.nodes), entries: self.entries, timeline, ..Profile::default() }
    }
}

/// A step on the way from the root to a stack.
#[derive(Clone, Copy, Debug)]
struct Step {
    location: u32,
    node: u32,
}

#[derive(Debug, Default)]
pub(super) struct Sums {
    tables: Tables,
    node_slots: Slots,
    entry_slots: Slots,
    seen: Seen,
    /// The last new stack of a few contexts, outermost first. The next one mostly starts alike.
    recent: [Vec<Step>; RECENT_CONTEXTS],
}

impl Sums {
    pub(super) fn new(timeline: bool) -> Self {
        Self { tables: Tables { timeline: timeline.then(Vec::new), ..Tables::default() }, ..Self::default() }
    }

    /// Adds the samples, and empties the batch.
    ///
    /// The tables outgrow the processor's caches. So each step is first run over many samples just for its reads, which
    /// then wait for memory together and not one after the other.
    pub(super) fn add(&mut self, batch: &mut Batch) {
        let stack = |sample: &Queued| &batch.locations[sample.stack.clone()];
        let mut prints = Vec::with_capacity(STRIDE);
        for samples in batch.samples.chunks(STRIDE) {
            prints.clear();
            prints.extend(samples.iter().map(|sample| Fingerprint::new(sample.context, stack(sample))));
            black_box(prints.iter().fold(0, |all, &print| all ^ self.seen.touch(print)));
            let likely = prints.iter().filter_map(|&print| self.tables.entries.get(self.seen.touch(print) as usize));
            black_box(likely.fold(0, |all, entry| all ^ entry.samples));

            for (sample, &print) in samples.iter().zip(&prints) {
                let entry = self.seen.get(print).unwrap_or_else(|| self.enter(print, sample.context, stack(sample)));
                self.tables.entries[entry as usize].add(sample.amount);
                if let Some(timeline) = &mut self.tables.timeline {
                    timeline.push(Moment { time: sample.time, period: sample.amount.period, entry });
                }
            }
        }
        batch.samples.clear();
        batch.locations.clear();
    }

    /// Finds or makes an entry, frame by frame.
    fn enter(&mut self, print: Fingerprint, context: u32, locations: &[u32]) -> u32 {
        let path = &mut self.recent[context as usize % RECENT_CONTEXTS];
        let shared = path.iter().zip(locations.iter().rev()).take_while(|(known, new)| known.location == **new).count();
        path.truncate(shared);
        let mut stack = path.last().map_or(NONE, |step| step.node);
        for &location in locations.iter().rev().skip(shared) {
            let node = Node { parent: stack, location };
            stack = self.node_slots.intern(&mut self.tables.nodes, node, |node| pair(node.parent, node.location));
            path.push(Step { location, node: stack });
        }
        let new = Entry::new(context, stack);
        let entry = self.entry_slots.intern(&mut self.tables.entries, new, |entry| pair(entry.context, entry.stack));
        self.seen.insert(print, entry);
        entry
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.tables
    }

    pub(super) fn into_tables(self) -> Tables {
        self.tables
    }
}
