//! Sums that are cut by time and joined again, for a profile of the last seconds.

use super::Builder;
use crate::intern::{Interner, NONE, Slots, pair};
use crate::model::{self, Entry, Node, Profile};
use crate::trie::Trie;
use perfuse_recorder::model::Context;
use perfuse_records::doubt::Doubt;
use std::mem;
use std::sync::Arc;

/// The sums of a stretch of time, without names. Only the [`Builder`] that made it knows what its locations are.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Slice(Profile);

impl Slice {
    /// Adds another slice of the same builder.
    pub fn absorb(&mut self, other: &Self) {
        let mut joined = Joined::default();
        joined.add(&self.0);
        joined.add(&other.0);
        let Joined { stacks, contexts, entries, lost, .. } = joined;
        self.0 = Profile {
            nodes: Arc::new(Node::all_of(&stacks)),
            contexts: contexts.values,
            entries,
            lost,
            ..Profile::default()
        };
    }
}

impl Builder {
    /// The sums since the last call. They start again from nothing.
    #[doc(hidden)]
    pub fn cut(&mut self) -> Slice {
        let lost = mem::take(&mut self.lost);
        Slice(Profile { lost, ..self.take_sums() })
    }

    /// The profile of some of this builder's slices, without a timeline. `context` and `doubts` are those of the source.
    #[doc(hidden)]
    pub fn join<'a>(
        &mut self,
        slices: impl IntoIterator<Item = &'a Slice>,
        context: &Context,
        doubts: Vec<Doubt>,
    ) -> Profile {
        let mut joined = Joined::default();
        slices.into_iter().for_each(|slice| joined.add(&slice.0));
        self.resolver.places.name_new(context.processes());
        let sums = Profile {
            code: Arc::new(self.resolver.places.code.clone()),
            nodes: Arc::new(Node::all_of(&joined.stacks)),
            contexts: joined.contexts.values,
            entries: joined.entries,
            ..Profile::default()
        };
        Profile { lost: joined.lost, ..self.complete(sums, context, doubts) }
    }
}

#[derive(Default)]
struct Joined {
    stacks: Trie,
    contexts: Interner<model::Context>,
    entries: Vec<Entry>,
    entry_slots: Slots,
    lost: u64,
}

impl Joined {
    fn add(&mut self, slice: &Profile) {
        let mut stacks = Vec::with_capacity(slice.nodes.len());
        for node in slice.nodes.iter() {
            let parent = stacks.get(node.parent as usize).copied().unwrap_or(NONE);
            stacks.push(self.stacks.intern(parent, node.location));
        }
        for entry in &slice.entries {
            let empty = Entry::new(self.contexts.intern(*slice.context(entry)), stacks[entry.stack as usize]);
            let number = self.entry_slots.intern(&mut self.entries, empty, |entry| pair(entry.context, entry.stack));
            self.entries[number as usize].absorb(entry);
        }
        self.lost = self.lost.saturating_add(slice.lost);
    }
}
