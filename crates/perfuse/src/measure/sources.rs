//! Where the count of each event comes from: a group of the kernel's, the thread's CPU clock, or the allocator.

use super::allocator::{self, ProcessCounts};
use super::quota::{Lease, Quota};
use crate::count::{self, Count, Doubt, Group, LocalGroup};
use crate::event::{Event, Heap, Software};
use crate::{Error, Result, Target, doubt, system};

/// A reading has these words after those of the group.
const THREAD_CLOCK: usize = 0;
const ALLOCATIONS: usize = 1;
const ALLOCATED_BYTES: usize = 2;
const OWN_WORDS: usize = 3;

/// What is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Thread,
    Process,
    /// The futures and scopes of a thread. They need its CPU time, with or without perf events.
    Tasks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    /// The member of the group at this position.
    Group(usize),
    ThreadClock,
    /// This one of the words after the group's.
    Allocator(usize),
    Missing,
}

#[derive(Debug)]
enum Counters {
    Thread(LocalGroup),
    Process(Group),
    None,
}

#[derive(Debug)]
enum Allocations {
    Thread,
    Process(ProcessCounts),
}

#[derive(Debug)]
pub(super) struct Sources {
    /// One for each event.
    each: Vec<Source>,
    counters: Counters,
    _lease: Option<Lease>,
    group_words: usize,
    reads_thread_clock: bool,
    allocations: Option<Allocations>,
    generation: u32,
    /// Why none of the kernel's events could be opened.
    pub(super) refusal: Option<Error>,
    /// Why nothing at all is counted.
    pub(super) failure: Option<Error>,
    /// The cause and cure of what is unavailable or left out.
    pub(super) doubts: Vec<doubt::Doubt>,
}

impl Sources {
    /// Opens those of the events that can be opened.
    pub(super) fn open(events: &[Event], subject: Subject, quota: Quota) -> Self {
        let of_kernel: Vec<&Event> = events.iter().filter(|event| Heap::of(event).is_none()).collect();
        // With no events at all, the group has the error that says so.
        let needs_group = !of_kernel.is_empty() || events.is_empty();
        let (counters, lease, refusal) = match needs_group.then(|| Counters::open(&of_kernel, subject, quota)) {
            Some(Ok((counters, lease))) => (counters, Some(lease), None),
            Some(Err(error)) => (Counters::None, None, Some(error)),
            None => (Counters::None, None, None),
        };
        let allocations = (of_kernel.len() < events.len()).then(|| Allocations::open(subject)).transpose();

        let mut doubts = counters.doubts();
        let mut members = 0..;
        let mut source_of = |event: &Event| {
            let error = match (Heap::of(event), &allocations, &refusal) {
                (Some(_), Err(error), _) => error,
                (Some(Heap::Allocations), ..) => return Source::Allocator(ALLOCATIONS),
                (Some(Heap::Bytes), ..) => return Source::Allocator(ALLOCATED_BYTES),
                (None, _, None) => return members.next().map_or(Source::Missing, Source::Group),
                (None, ..) if subject == Subject::Tasks && is_plain_clock(event) => return Source::ThreadClock,
                (None, _, Some(error)) => error,
            };
            doubts.push(doubt::Doubt::from(Doubt::Unavailable).event(event.name()).detail(error.reason()));
            Source::Missing
        };
        let each: Vec<Source> = events.iter().map(&mut source_of).collect();

        let counts_nothing = each.iter().all(|source| *source == Source::Missing);
        let failure = refusal.as_ref().or(allocations.as_ref().err()).filter(|_| counts_nothing).cloned();
        // A pinned group that has lost its place tells no time.
        let group_tells_time = counters.group().is_some() && !of_kernel.iter().any(|event| is_pinned(event));
        Self {
            each,
            group_words: counters.group().map_or(0, Group::raw_len),
            counters,
            _lease: lease,
            reads_thread_clock: subject == Subject::Tasks && !group_tells_time,
            allocations: allocations.ok().flatten(),
            generation: system::fork_generation(),
            refusal,
            failure,
            doubts,
        }
    }

    /// The number of words in a reading. Each only grows.
    pub(super) fn words(&self) -> usize {
        self.group_words + OWN_WORDS
    }

    /// Whether some event has no source, because of the [`refusal`](Self::refusal) or for another reason.
    pub(super) fn lacks_events(&self) -> bool {
        self.each.contains(&Source::Missing)
    }

    pub(super) fn reads_in_user_space(&self) -> bool {
        match &self.counters {
            Counters::Thread(group) => group.reads_in_user_space(),
            Counters::Process(_) => false,
            Counters::None => !self.reads_thread_clock,
        }
    }

    #[inline]
    pub(super) fn read(&self, words: &mut [u64]) -> Result<()> {
        let (of_group, own) = words.split_at_mut(self.group_words);
        match &self.counters {
            Counters::Thread(group) => group.read_raw(of_group)?,
            _ if self.generation != system::fork_generation() => return Err(count::forked()),
            Counters::Process(group) => group.read_raw(of_group)?,
            Counters::None => {}
        }
        if self.reads_thread_clock {
            own[THREAD_CLOCK] = system::thread_cpu_time();
        }
        if let Some(allocations) = &self.allocations {
            let allocated = match allocations {
                Allocations::Thread => allocator::of_thread(),
                Allocations::Process(counts) => counts.read(),
            };
            own[ALLOCATIONS] = allocated.calls;
            own[ALLOCATED_BYTES] = allocated.bytes;
        }
        Ok(())
    }

    /// For [`Subject::Tasks`], the thread's time on a CPU at a reading. A group's time passes only while its thread runs.
    #[inline]
    pub(super) fn cpu_time(&self, words: &[u64]) -> u64 {
        words[if self.reads_thread_clock { self.group_words + THREAD_CLOCK } else { count::TIME_ENABLED_WORD }]
    }

    /// One event's count in a difference of readings.
    #[inline]
    pub(super) fn count_of(&self, event: usize, difference: &[u64]) -> Count {
        let (of_group, own) = difference.split_at(self.group_words);
        match (self.each[event], self.counters.group()) {
            (Source::Group(member), Some(group)) => group.count_of(member, of_group),
            (Source::ThreadClock, _) => Count::from_nanos(own[THREAD_CLOCK], own[THREAD_CLOCK], own[THREAD_CLOCK]),
            (Source::Allocator(word), _) => Count::from_nanos(own[word], 0, 0),
            _ => Count::default().with_doubt(Doubt::Unavailable),
        }
    }

    pub(super) fn is_of_allocator(&self, event: usize) -> bool {
        matches!(self.each[event], Source::Allocator(_))
    }
}

impl Counters {
    fn open(events: &[&Event], subject: Subject, quota: Quota) -> Result<(Self, Lease)> {
        // Each type of core has a copy of the group, and an ordinary user's switches take an event with a ring.
        let copies = events.iter().map(|event| event.encodings().len()).max().unwrap_or(0);
        let rings = usize::from(events.iter().any(|event| event.is_software(Software::ContextSwitches)));
        let lease = quota.lease(events.len() * copies + rings, rings)?;
        let mut builder = Group::builder().skip_unavailable(true).enabled(true);
        for &event in events {
            builder.add(event);
        }
        let counters = match subject {
            Subject::Process => Self::Process(builder.target(Target::ThisProcess).open()?),
            Subject::Thread | Subject::Tasks => Self::Thread(builder.open_local()?),
        };
        Ok((counters, lease))
    }

    #[inline]
    fn group(&self) -> Option<&Group> {
        match self {
            Self::Thread(local) => Some(local.group()),
            Self::Process(group) => Some(group),
            Self::None => None,
        }
    }

    fn doubts(&self) -> Vec<doubt::Doubt> {
        let Some(group) = self.group() else { return Vec::new() };
        let mut doubts: Vec<_> = group.members().flat_map(|member| group.doubts(member)).collect();
        // One cause leaves kernel mode out of all events, and each count says whether it is among them.
        let kernel_mode = doubts.extract_if(.., |doubt| doubt.kind == doubt::Kind::KERNEL_MODE_LEFT_OUT).last();
        doubts.extend(kernel_mode.map(|doubt| doubt::Doubt::new(doubt.kind).detail(doubt.detail)));
        doubts
    }
}

impl Allocations {
    fn open(subject: Subject) -> Result<Self> {
        allocator::check_installed()?;
        if subject == Subject::Process { ProcessCounts::start().map(Self::Process) } else { Ok(Self::Thread) }
    }
}

fn is_plain_clock(event: &Event) -> bool {
    count::is_clock(event) && !event.has_explicit_modes()
}

fn is_pinned(event: &Event) -> bool {
    event.encodings()[0].attr().pinned()
}
