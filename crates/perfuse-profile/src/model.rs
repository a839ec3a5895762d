//! The aggregated profile.

use crate::code::Code;
use crate::event::{Event, HeapPart, wholes};
use crate::filter::Filter;
use crate::function::{self, Title};
use crate::heap::HeapSizes;
use crate::intern::{NONE, Slots, pair};
use crate::own::{CodeKind, OwnCode};
use crate::resolve::{Affected, derive_doubts};
use crate::trie::Trie;
use crate::waits::Waker;
use crate::weight::Weight;
use perfuse_recorder::model::WaitKind;
use perfuse_records::doubt::{self, Doubt, Kind};
use perfuse_stacks::Status;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

/// Samples, summed by thread and call stack, with names for their addresses.
///
/// It comes from [`Profile::open`], [`Profile::read`] or a [`Builder`](crate::Builder). Its size follows the number of
/// distinct stacks, not of samples, unless [`Options::timeline`](crate::Options::timeline) is on.
#[derive(Clone, Default)]
pub struct Profile {
    pub(crate) events: Vec<Event>,
    pub(crate) code: Arc<Code>,
    /// One for each of the code's functions.
    pub(crate) titles: Arc<Vec<Title>>,
    pub(crate) own_code: OwnCode,
    /// What [`Self::kinds`] gives, once it has been asked.
    pub(crate) kinds: OnceLock<Vec<CodeKind>>,
    /// Whether the stacks hold only the user's own code. Their leaves are then mostly calls, and not what was sampled.
    pub(crate) is_charged: bool,
    /// All stacks, as a tree. A parent comes before its children.
    pub(crate) nodes: Arc<Vec<Node>>,
    pub(crate) contexts: Vec<Context>,
    pub(crate) entries: Vec<Entry>,
    /// Every sample in time order, if it was asked for.
    pub(crate) timeline: Vec<Moment>,
    /// The stacks that ended waits, if they were asked for.
    pub(crate) wakers: Arc<Vec<Waker>>,
    pub(crate) heap_sizes: HeapSizes,
    pub(crate) samples: u64,
    pub(crate) lost: u64,
    /// Whether totals are unwanted, so that call stacks may have been left unread.
    pub(crate) self_only: bool,
    pub(crate) stacks: StackCounts,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) includes_source: bool,
    pub(crate) includes_addresses: bool,
    /// What the page opens on, if not on the first event.
    pub(crate) opening_weight: Option<Weight>,
    pub(crate) start: Option<SystemTime>,
    pub(crate) duration: Option<Duration>,
}

/// A stack: its innermost location, and the stack of the callers ([`NONE`] at the outermost frame).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) parent: u32,
    pub(crate) location: u32,
}

impl Node {
    /// The nodes of a tree whose labels are locations.
    pub(crate) fn all_of(stacks: &Trie) -> Vec<Self> {
        stacks.edges().map(|edge| Self { parent: edge.parent, location: edge.label }).collect()
    }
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
    /// In [`Code::command_lines`]; [`NONE`] if it is unknown or was not asked for.
    pub(crate) command_line: u32,
    /// From [`Code::intern_labels`]; [`NONE`] if there are none.
    pub(crate) labels: u32,
    /// In [`Profile::wakers`], or [`NONE`].
    pub(crate) waker: u32,
    pub(crate) activity: Activity,
    pub(crate) status: Status,
    /// One record gives a sample for each member of a group, each branch, or each part of a wait. All but the first are
    /// marked.
    pub(crate) repeat: bool,
}

/// What a sample's thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Activity {
    Running,
    /// The recordings of other tools, and of the first release, have no kinds.
    Waiting(Option<WaitKind>),
    Allocating,
}

impl Context {
    pub(crate) fn wait(&self) -> Option<WaitKind> {
        if let Activity::Waiting(kind) = self.activity { kind } else { None }
    }
}

/// What one sample stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amount {
    pub(crate) period: u64,
    /// As in [`Entry::occurrences`].
    pub(crate) occurrences: u32,
    /// Chance had no say in its being sampled.
    pub(crate) is_certain: bool,
}

impl Amount {
    pub(crate) fn of(period: u64) -> Self {
        Self { period, occurrences: 0, is_certain: false }
    }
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
    /// How many allocations they stand for, or how many waits they are the last pieces of.
    pub(crate) occurrences: u64,
}

impl Entry {
    pub(crate) fn new(context: u32, stack: u32) -> Self {
        Self { context, stack, samples: 0, period: 0, squares: 0.0, occurrences: 0 }
    }

    /// Counts one sample.
    #[inline]
    pub(crate) fn add(&mut self, Amount { period, occurrences, is_certain }: Amount) {
        self.samples += 1;
        self.period = self.period.saturating_add(period);
        self.squares += if is_certain { 0.0 } else { period as f64 * period as f64 };
        self.occurrences += u64::from(occurrences);
    }

    /// Counts the samples of another.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.samples += other.samples;
        self.period = self.period.saturating_add(other.period);
        self.squares += other.squares;
        self.occurrences += other.occurrences;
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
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

    /// When the time that it covers began, if that is known.
    pub fn start(&self) -> Option<SystemTime> {
        self.start
    }

    /// The length of the time that it covers, if that is known. For a file it is from the first sample to the last.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    /// States the time that it covers, which a [`Builder`](crate::Builder) does not know.
    pub fn set_time(&mut self, start: SystemTime, duration: Duration) {
        self.start = Some(start);
        self.duration = Some(duration);
    }

    /// Every reason to doubt the numbers, those that matter most first.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// The doubts, to add to or to word in a program's own terms before they go into a file.
    #[doc(hidden)]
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

    /// Whether some sample is of a thread with this name.
    #[doc(hidden)]
    pub fn has_thread(&self, name: &str) -> bool {
        self.contexts.iter().any(|context| self.code.strings[context.comm] == *name)
    }

    /// Whether the [page](Self::write_html) holds the hottest source text and machine code. By default it does not.
    pub fn include_source(&mut self, include: bool) {
        self.includes_source = include;
    }

    /// Whether the flame graph, the page, pprof and the Firefox profile hold addresses in memory, which give away where
    /// the kernel is. By default they do not, and unnamed code of the kernel or of no file is one frame for each module.
    pub fn include_addresses(&mut self, include: bool) {
        self.includes_addresses = include;
    }

    /// Has the [page](Self::write_html) open on this weight.
    pub fn open_on(&mut self, weight: Weight) {
        self.opening_weight = Some(weight);
    }

    /// Whether a user who typed `wanted` means this function.
    pub(crate) fn is_called(&self, function: usize, wanted: &str) -> bool {
        let title = &self.titles[function];
        *title.in_binary == *wanted || *title.anywhere == *wanted || self.code.functions[function].answers_to(wanted)
    }

    /// The sampled location.
    #[inline]
    pub(crate) fn leaf(&self, entry: &Entry) -> u32 {
        self.nodes[entry.stack as usize].location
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
    pub(crate) fn finish(mut self, filter: &Filter, finds_idle: bool) -> Self {
        self.titles = function::titles(&self.code.functions.iter().collect::<Vec<_>>()).into();
        self.name_waits(finds_idle);
        if *filter != Filter::new() {
            // Whether a period varies is a matter of the whole recording.
            self.add_up();
            self.retain(filter);
        }
        self.join_core_types();
        self.add_up();
        self
    }

    /// Gives each entry another context or stack, and merges those that become alike.
    pub(crate) fn move_entries(&mut self, mut empty_for: impl FnMut(&Entry) -> Entry) {
        let mut merged = Vec::new();
        let mut slots = Slots::default();
        let mut renumbered = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            let number = slots.intern(&mut merged, empty_for(entry), |entry| pair(entry.context, entry.stack));
            merged[number as usize].absorb(entry);
            renumbered.push(number);
        }
        self.entries = merged;
        for moment in &mut self.timeline {
            moment.entry = renumbered[moment.entry as usize];
        }
    }

    /// Says how many samples lack a command line. It is of all samples, as a filter cannot tell whether it wants those.
    pub(crate) fn doubt_command_lines(&mut self) {
        let mut events: Vec<_> =
            self.events.iter().map(|event| Affected { event: &event.name, amount: 0, samples: 0 }).collect();
        for entry in &self.entries {
            let context = &self.contexts[entry.context as usize];
            let event = &mut events[context.event as usize];
            event.samples += entry.samples;
            if context.command_line == NONE {
                event.amount += entry.samples;
            }
        }
        derive_doubts(&mut self.doubts, Kind::NO_COMMAND_LINE, events.into_iter());
    }

    /// Makes one event of those that have samples of the same thing on different core types.
    fn join_core_types(&mut self) {
        let mut is_sampled = vec![false; self.events.len()];
        for entry in &self.entries {
            is_sampled[self.context(entry).event as usize] = true;
        }
        let wholes = wholes(&self.events, |event| is_sampled[event]);
        for doubt in &mut self.doubts {
            if let Some(part) = self.events.iter().position(|event| doubt.event.as_ref() == Some(&event.name)) {
                doubt.event = Some(wholes[part].name.clone());
            }
        }
        for context in &mut self.contexts {
            context.event = wholes[context.event as usize].first as u32;
        }
        for (event, whole) in self.events.iter_mut().zip(wholes) {
            event.name = whole.name;
        }
    }

    fn has_allocations(&self) -> bool {
        self.events().any(|event| event.heap == Some(HeapPart::Allocated))
    }

    /// Derives all totals, and the doubts that are shares of them, from the entries.
    pub(crate) fn add_up(&mut self) {
        let mut tallies = vec![Tally::default(); self.events.len()];
        self.samples = 0;
        self.stacks = StackCounts::default();
        for entry in &self.entries {
            let context = &self.contexts[entry.context as usize];
            let is_estimate = Some(self.leaf(entry)) == self.code.short_lived;
            if self.is_charged && self.kinds()[self.code.function_at(self.leaf(entry)) as usize] != CodeKind::Own {
                tallies[context.event as usize].uncharged += entry.samples;
            }
            let tick = &mut self.events[context.event as usize].tick;
            *tick = tick.filter(|&tick| entry.period.is_multiple_of(tick));
            tallies[context.event as usize].add(entry, context.status, is_estimate);
            if !context.repeat {
                self.samples += entry.samples;
                *self.stacks.of(context.status) += entry.samples;
            }
        }
        for (event, tally) in self.events.iter_mut().zip(&tallies) {
            event.samples = tally.samples;
            event.period = tally.period;
            event.period_varies |= tally.period_varies;
        }
        let has_allocations = self.has_allocations();
        let affected = |amount_of: fn(&Tally) -> u64| {
            // What is held is a part of what was allocated, and has the same doubts.
            let events = self.events.iter().zip(&tallies);
            let events = events.filter(move |(event, _)| !(event.is_held() && has_allocations));
            events.map(move |(event, tally)| Affected {
                event: &event.name,
                amount: amount_of(tally),
                samples: tally.samples,
            })
        };
        derive_doubts(&mut self.doubts, Kind::TRUNCATED, affected(|tally| tally.truncated));
        derive_doubts(&mut self.doubts, Kind::SHORT_LIVED, affected(|tally| tally.estimates));
        derive_doubts(&mut self.doubts, Kind::NO_OWN_CODE, affected(|tally| tally.uncharged));
        Doubt::rank(&mut self.doubts);
    }
}

impl StackCounts {
    fn of(&mut self, status: Status) -> &mut u64 {
        match status {
            Status::Complete => &mut self.complete,
            Status::Joined => &mut self.joined,
            Status::None => &mut self.none,
            _ => &mut self.truncated,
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
    /// In a charged profile, the samples without code of the user's.
    uncharged: u64,
    /// The period of a sample of the first entry.
    first_period: Option<u64>,
    period_varies: bool,
}

impl Tally {
    fn add(&mut self, entry: &Entry, status: Status, is_estimate: bool) {
        self.samples += entry.samples;
        self.period = self.period.saturating_add(entry.period);
        if status == Status::Truncated {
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
