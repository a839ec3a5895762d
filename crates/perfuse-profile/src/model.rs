//! The aggregated profile.

use crate::code::Code;
use crate::intern::NONE;
use std::fmt;
use std::sync::Arc;

/// The outermost frame of a stack that does not reach its root.
pub(crate) const TRUNCATED: &str = "[truncated]";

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
    pub(crate) notes: Vec<String>,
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
    /// In [`Code::strings`], or [`NONE`].
    pub(crate) label: u32,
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
}

/// One sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    /// Nanoseconds on the recording's clock.
    pub(crate) time: u64,
    pub(crate) period: u64,
    pub(crate) entry: u32,
}

/// An event of a recording, with its totals.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) name: String,
    pub(crate) samples: u64,
    pub(crate) period: u64,
    pub(crate) unit: Unit,
}

/// What an event's period counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Nanoseconds of waiting.
    OffCpuTime,
    /// Cycles, sampled this many times in a second of CPU time.
    CyclesAt(u64),
    Count,
}

impl Event {
    /// The name in the recording.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many samples it has.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The sum of their periods: how many events, or nanoseconds, they stand for.
    pub fn period(&self) -> u64 {
        self.period
    }

    /// Whether the samples stand for time spent waiting.
    pub fn is_off_cpu(&self) -> bool {
        self.unit == Unit::OffCpuTime
    }

    /// Whether the period is in nanoseconds.
    pub fn is_time(&self) -> bool {
        matches!(self.unit, Unit::CpuTime | Unit::OffCpuTime)
    }

    /// The name without the core type of a hybrid CPU, whose events are parts of one whole.
    pub(crate) fn family(&self) -> &str {
        let by_core = |pmu: &str| pmu.starts_with("cpu_") || pmu.starts_with("armv") || pmu.starts_with("apple_");
        self.name.split_once('/').filter(|(pmu, _)| by_core(pmu)).map_or(&self.name, |(_, rest)| rest)
    }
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

    /// Every reason to doubt the numbers, as sentences.
    pub fn notes(&self) -> &[String] {
        &self.notes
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
        let mut labels: Vec<_> =
            self.entries.iter().filter_map(|entry| self.code.strings.get(self.context(entry).label)).collect();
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

    /// Derives all totals from the entries.
    pub(crate) fn add_up(&mut self) {
        (self.samples, self.stacks) = Default::default();
        self.events.iter_mut().for_each(|event| (event.samples, event.period) = (0, 0));
        for entry in &self.entries {
            let context = &self.contexts[entry.context as usize];
            let event = &mut self.events[context.event as usize];
            event.samples += entry.samples;
            event.period = event.period.saturating_add(entry.period);
            if !context.repeat {
                self.samples += entry.samples;
                *match context.reach {
                    Reach::Complete => &mut self.stacks.complete,
                    Reach::Joined => &mut self.stacks.joined,
                    Reach::Truncated => &mut self.stacks.truncated,
                    Reach::None => &mut self.stacks.none,
                } += entry.samples;
            }
        }
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("events", &self.events)
            .field("stacks", &self.stacks)
            .field("lost", &self.lost)
            .field("notes", &self.notes)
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
