//! The aggregated profile.

use crate::code::Code;
use crate::event::first_counterparts;
pub(crate) use crate::event::{Event, Unit};
use crate::filter::Filter;
use crate::intern::NONE;
use perfuse_records::doubt::{self, Doubt, Kind};
use std::fmt;
use std::sync::Arc;

/// The outermost frame of a stack that does not reach its root.
pub(crate) const TRUNCATED: &str = "[truncated]";

/// Below this share of an event's samples, truncated stacks and estimates raise no doubt.
const NOTABLE_SHARE: f64 = 0.02;

/// Samples, summed by thread and call stack, with names for their addresses.
///
/// It comes from [`Profile::open`], [`Profile::read`] or a [`Builder`](crate::Builder). Its size follows the number of
/// distinct stacks, not of samples, unless [`Options::timeline`](crate::Options::timeline) is on.
#[derive(Clone, Default)]
pub struct Profile {
    pub(crate) events: Vec<Event>,
    pub(crate) code: Arc<Code>,
    /// All stacks, as a tree. A parent comes before its children.
    pub(crate) nodes: Arc<Vec<Node>>,
    pub(crate) contexts: Vec<Context>,
    pub(crate) entries: Vec<Entry>,
    /// Every sample in time order, if it was asked for.
    pub(crate) timeline: Vec<Moment>,
    pub(crate) samples: u64,
    pub(crate) lost: u64,
    /// Whether call stacks were left unread.
    pub(crate) self_only: bool,
    pub(crate) stacks: StackCounts,
    pub(crate) doubts: Vec<Doubt>,
}

/// A stack: its innermost location, and the stack of the callers ([`NONE`] at the outermost frame).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) parent: u32,
    pub(crate) location: u32,
}

/// All that tells samples apart, but for the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub(crate) event: u32,
    /// [`NONE`] if it was not recorded, as are `tid` and `cpu`.
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) cpu: u32,
    /// The thread's name at the time, in [`Code::strings`].
    pub(crate) comm: u32,
    /// From [`Code::intern_labels`]; [`NONE`] if there are none.
    pub(crate) labels: u32,
    pub(crate) reach: Reach,
    /// One record gives a sample for each member of a group, or each branch. All but the first are marked.
    pub(crate) repeat: bool,
}

/// How far a stack goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reach {
    Complete,
    Joined,
    Truncated,
    /// No stack was recorded: there is only the sampled address.
    None,
}

/// The samples that have one context and one stack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) context: u32,
    pub(crate) stack: u32,
    pub(crate) samples: u64,
    pub(crate) period: u64,
    /// The sum of the squares of the periods, which says how much of `period` is chance.
    pub(crate) squares: f64,
}

impl Entry {
    pub(crate) fn new(context: u32, stack: u32) -> Self {
        Self { context, stack, samples: 0, period: 0, squares: 0.0 }
    }

    /// Counts one sample.
    #[inline]
    pub(crate) fn add(&mut self, period: u64) {
        self.samples += 1;
        self.period = self.period.saturating_add(period);
        self.squares += period as f64 * period as f64;
    }
}

/// One sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// Nanoseconds on the recording's clock.
    pub(crate) time: u64,
    pub(crate) period: u64,
    pub(crate) entry: u32,
}

/// How many samples have which kind of stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackCounts {
    /// The stack reaches the outermost frame of its thread.
    pub complete: u64,
    /// The outer part was inferred from other samples.
    pub joined: u64,
    /// Outer frames are missing, or may be.
    pub truncated: u64,
    /// No stack was recorded.
    pub none: u64,
}

impl Profile {
    /// The number of sample records. One that reads a whole group counts once here, and once for each of its events.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The number of records that were lost while recording.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Every reason to doubt the numbers, those that matter most first.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// The doubts, to add to or to word in a program's own terms before they go into a file.
    pub fn doubts_mut(&mut self) -> &mut Vec<Doubt> {
        &mut self.doubts
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        doubt::notes(&self.doubts)
    }

    /// The events that have samples, in the recording's order.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.samples > 0)
    }

    /// How complete the stacks are.
    pub fn stacks(&self) -> StackCounts {
        self.stacks
    }

    /// The labels that samples carry, sorted.
    pub fn labels(&self) -> Vec<&str> {
        let mut labels: Vec<_> = self
            .entries
            .iter()
            .filter_map(|entry| self.code.strings.get(self.code.label(self.context(entry).labels)))
            .collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    #[inline]
    pub(crate) fn context(&self, entry: &Entry) -> &Context {
        &self.contexts[entry.context as usize]
    }

    /// The locations of a stack, leaf first.
    #[inline]
    pub(crate) fn locations(&self, mut stack: u32) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let node = self.nodes.get(stack as usize)?;
            stack = node.parent;
            Some(node.location)
        })
    }

    /// Makes the sums ready to be read: keeps what passes the filter, and derives all totals and shares.
    pub(crate) fn finish(mut self, filter: &Filter) -> Self {
        self.retain(filter);
        self.join_core_types();
        self.add_up();
        self
    }

    /// Makes one event of those that count the same thing on different core types.
    fn join_core_types(&mut self) {
        let firsts = first_counterparts(&self.events);
        let mut wholes = self.events.clone();
        for (part, &first) in firsts.iter().enumerate().filter(|(part, first)| part != *first) {
            wholes[first].name = self.events[part].name_on_any_core();
        }
        for doubt in &mut self.doubts {
            if let Some(part) = self.events.iter().position(|event| doubt.event.as_ref() == Some(&event.name)) {
                doubt.event = Some(wholes[firsts[part]].name.clone());
            }
        }
        for context in &mut self.contexts {
            context.event = firsts[context.event as usize] as u32;
        }
        self.events = wholes;
    }

    /// Derives all totals, and the doubts that are shares of them, from the entries.
    pub(crate) fn add_up(&mut self) {
        let mut tallies = vec![Tally::default(); self.events.len()];
        self.samples = 0;
        self.stacks = StackCounts::default();
        for entry in &self.entries {
            let context = &self.contexts[entry.context as usize];
            let is_estimate = Some(self.nodes[entry.stack as usize].location) == self.code.short_lived;
            tallies[context.event as usize].add(entry, context.reach, is_estimate);
            if !context.repeat {
                self.samples += entry.samples;
                *self.stacks.of(context.reach) += entry.samples;
            }
        }
        for (event, tally) in self.events.iter_mut().zip(&tallies) {
            event.samples = tally.samples;
            event.period = tally.period;
            event.period_varies = tally.period_varies;
        }
        self.derive_doubts(Kind::TRUNCATED, tallies.iter().map(|tally| tally.truncated));
        self.derive_doubts(Kind::SHORT_LIVED, tallies.iter().map(|tally| tally.estimates));
        Doubt::rank(&mut self.doubts);
    }

    /// Replaces the doubts of a kind by one for each event of which a notable share is affected. The causes and cures
    /// that came with the recording are kept.
    fn derive_doubts(&mut self, kind: Kind, affected: impl Iterator<Item = u64>) {
        let given: Vec<_> = self.doubts.extract_if(.., |doubt| doubt.kind == kind).collect();
        for (event, amount) in self.events.iter().zip(affected) {
            let known = given.iter().find(|doubt| doubt.event.as_ref().is_none_or(|name| *name == event.name));
            let doubt = known.cloned().unwrap_or(Doubt::new(kind)).event(&event.name).part(amount, event.samples);
            if doubt.share().is_some_and(|share| share >= NOTABLE_SHARE) {
                self.doubts.push(doubt);
            }
        }
    }
}

impl StackCounts {
    fn of(&mut self, reach: Reach) -> &mut u64 {
        match reach {
            Reach::Complete => &mut self.complete,
            Reach::Joined => &mut self.joined,
            Reach::Truncated => &mut self.truncated,
            Reach::None => &mut self.none,
        }
    }
}

/// The sums of one event's entries.
#[derive(Clone, Default)]
struct Tally {
    samples: u64,
    period: u64,
    truncated: u64,
    estimates: u64,
    /// The period of a sample of the first entry.
    first_period: Option<u64>,
    period_varies: bool,
}

impl Tally {
    fn add(&mut self, entry: &Entry, reach: Reach, is_estimate: bool) {
        self.samples += entry.samples;
        self.period = self.period.saturating_add(entry.period);
        if reach == Reach::Truncated {
            self.truncated += entry.samples;
        }
        if is_estimate {
            self.estimates += entry.samples;
        }
        let usual = *self.first_period.get_or_insert_with(|| entry.period / entry.samples.max(1));
        self.period_varies |= usual.checked_mul(entry.samples) != Some(entry.period);
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("events", &self.events)
            .field("stacks", &self.stacks)
            .field("lost", &self.lost)
            .field("doubts", &self.doubts)
            .finish_non_exhaustive()
    }
}

/// Converts the profile's stacks into those of another tree, visiting each node once for each root.
#[derive(Debug)]
pub(crate) struct StackMap<'a, T> {
    nodes: &'a [Node],
    /// For each node, the root that it was last converted under, and the result.
    known: Vec<(u32, T)>,
    path: Vec<u32>,
}

impl<'a, T: Copy> StackMap<'a, T> {
    pub(crate) fn new(profile: &'a Profile, filler: T) -> Self {
        Self { nodes: &profile.nodes, known: vec![(NONE, filler); profile.nodes.len()], path: Vec::new() }
    }

    /// Folds `step` over the locations of `stack`, outermost first, from `root`, which `root_id` identifies. Calls for
    /// the same root should come together.
    pub(crate) fn convert(&mut self, stack: u32, root_id: u32, root: T, mut step: impl FnMut(T, u32) -> T) -> T {
        let mut node = stack;
        while node != NONE && self.known[node as usize].0 != root_id {
            self.path.push(node);
            node = self.nodes[node as usize].parent;
        }
        let mut result = if node == NONE { root } else { self.known[node as usize].1 };
        while let Some(node) = self.path.pop() {
            result = step(result, self.nodes[node as usize].location);
            self.known[node as usize] = (root_id, result);
        }
        result
    }
}
