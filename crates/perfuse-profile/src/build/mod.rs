//! Summing samples into a profile.

mod chains;
mod stacks;

use crate::filter::Filter;
use crate::intern::{Interner, NONE, Slots, pair};
use crate::model::{Context, Entry, Moment, Profile, Reach};
use crate::options::Options;
use crate::resolve::{Resolver, Step};
use crate::source::{self, Item, Source};
use perfuse_data::{Error, Recording};
use perfuse_records::{CpuMode, Record, Sample};
use perfuse_stacks::Search;
use perfuse_sys::{Arch, perf_event_attr};
use stacks::Stacks;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// How many records go by between two reports of progress.
const PROGRESS_STEP: u32 = 1 << 10;

/// Sums the records of a live recording into a [`Profile`].
///
/// Records must come in time order. Files are opened through `/proc` while their processes run, and symbols are read
/// by [`finish`](Self::finish).
pub struct Builder {
    resolver: Resolver,
    stacks: Stacks,
    contexts: Interner<Context>,
    entries: Vec<Entry>,
    slots: Slots,
    timeline: Option<Vec<Moment>>,
    cpus: bool,
    branches: bool,
    filter: Filter,
}

impl Builder {
    /// A builder with no events yet.
    pub fn new(options: &Options) -> Self {
        Self::with(Resolver::new(Search::live(), Arch::HOST, options), Stacks::new(false), options)
    }

    fn with(resolver: Resolver, stacks: Stacks, options: &Options) -> Self {
        Self {
            resolver,
            stacks,
            contexts: Interner::default(),
            entries: Vec::new(),
            slots: Slots::default(),
            timeline: options.timeline.then(Vec::new),
            cpus: options.needs_cpus(),
            branches: options.branches,
            filter: options.filter.clone(),
        }
    }

    /// Declares an event, and returns the number to give with its records: 0 for the first, and so on.
    pub fn add_event(&mut self, name: &str, attr: &perf_event_attr) -> usize {
        self.resolver.events.add(name, attr)
    }

    /// Takes any record: samples are summed, losses counted, and maps and names followed.
    ///
    /// # Panics
    /// If it is a sample, and `event` did not come from [`add_event`](Self::add_event).
    pub fn add_record(&mut self, event: usize, record: &Record) {
        match record {
            Record::Sample(sample) => self.add_sample(event, sample, None),
            _ => self.resolver.observe(record),
        }
    }

    /// Takes a sample, with the label of what its thread was doing.
    ///
    /// # Panics
    /// If `event` did not come from [`add_event`](Self::add_event).
    pub fn add_sample(&mut self, event: usize, sample: &Sample, label: Option<&str>) {
        self.resolver.events.share_out(event, sample);
        if !self.resolver.admits(event, sample) {
            return;
        }
        let (pid, tid) = (sample.pid().unwrap_or(NONE), sample.tid().unwrap_or(NONE));
        let context = Context {
            event: event as u32,
            pid,
            tid,
            cpu: sample.cpu().filter(|_| self.cpus).unwrap_or(NONE),
            comm: self.resolver.comm(tid),
            label: label.map_or(NONE, |label| self.resolver.places.code.strings.intern(label)),
            reach: Reach::None,
            repeat: false,
        };
        let time = sample.time().unwrap_or(0);
        if self.branches {
            return self.add_branches(context, time, sample);
        }
        let stated = self.resolver.trace(event, sample);
        let (stack, reach) = self.stacks.add(&mut self.resolver, pid, tid, stated);
        for index in 0..self.resolver.events.shares.len() {
            let (event, period) = self.resolver.events.shares[index];
            self.count(Context { event: event as u32, reach, repeat: index > 0, ..context }, stack, time, period);
        }
    }

    /// Adds a doubt about the recording to the profile's notes.
    pub fn add_note(&mut self, note: impl Into<String>) {
        self.resolver.given_notes.push(note.into());
    }

    fn add_branches(&mut self, context: Context, time: u64, sample: &Sample) {
        let branches = sample.branches().into_iter().flat_map(|branches| branches.iter());
        for (index, branch) in branches.filter(|branch| branch.from() != 0 || branch.to() != 0).enumerate() {
            let resolver = &mut self.resolver;
            let step = |address| {
                let in_user = resolver.tracker.space(context.pid).mapping(address).is_some();
                let in_kernel = !in_user && resolver.tracker.kernel().mapping(address).is_some();
                Step { address, mode: if in_kernel { CpuMode::Kernel } else { CpuMode::User }, returns: false }
            };
            resolver.steps = [branch.to(), branch.from()].map(step).into();
            let label = match (branch.is_mispredicted(), branch.is_predicted()) {
                (true, _) => resolver.places.code.strings.intern("mispredicted"),
                (_, true) => resolver.places.code.strings.intern("predicted"),
                _ => NONE,
            };
            let (stack, _) = self.stacks.add(resolver, context.pid, context.tid, Some(Reach::None));
            self.count(Context { label, repeat: index > 0, ..context }, stack, time, 1);
        }
    }

    #[inline]
    fn count(&mut self, context: Context, stack: u32, time: u64, period: u64) {
        let new = Entry { context: self.contexts.intern(context), stack, samples: 0, period: 0 };
        let entry = self.slots.intern(&mut self.entries, new, |entry| pair(entry.context, entry.stack));
        let sums = &mut self.entries[entry as usize];
        sums.samples += 1;
        sums.period = sums.period.saturating_add(period);
        if let Some(timeline) = &mut self.timeline {
            timeline.push(Moment { time, period, entry });
        }
    }

    /// Reads the symbols of the distinct addresses, and returns the profile.
    pub fn finish(self) -> Profile {
        let Self { mut resolver, stacks, contexts, entries, slots, timeline, filter, branches, .. } = self;
        let nodes = Arc::new({ stacks }.nodes);
        drop(slots);
        resolver.places.name_new(&resolver.tracker);
        let mut profile = Profile {
            events: std::mem::take(&mut resolver.events.all),
            code: Arc::new(std::mem::take(&mut resolver.places.code)),
            nodes,
            contexts: contexts.values,
            entries,
            timeline: timeline.unwrap_or_default(),
            lost: resolver.lost,
            ..Profile::default()
        };
        profile.add_up();
        if branches && profile.samples == 0 {
            resolver.given_notes.push("there are no samples with branches; record them with `perf record -b`".into());
        }
        profile.notes = resolver.notes(profile.samples, profile.stacks.truncated);
        profile.retain(&filter);
        profile
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("entries", &self.entries.len()).finish_non_exhaustive()
    }
}

impl Profile {
    /// Reads a `perf.data` file.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::read(&Recording::open(path)?, options, |_| {})
    }

    /// Reads a recording, and now and then tells `progress` which part of it is done, from 0 to 1.
    pub fn read(recording: &Recording, options: &Options, mut progress: impl FnMut(f64)) -> Result<Self, Error> {
        read(recording, options, &mut progress)
    }
}

fn read(recording: &Recording, options: &Options, progress: &mut dyn FnMut(f64)) -> Result<Profile, Error> {
    let resolver = source::resolver(recording.header(), options);
    let mut builder = Builder::with(resolver, Stacks::new(!options.needs_lines()), options);
    let mut source = Source::new(recording)?;
    for count in (0..PROGRESS_STEP).cycle() {
        let more = source.next(|event, item| match item {
            Item::Sample(sample) => builder.add_sample(event, sample, None),
            Item::Other(record) => builder.resolver.observe(record),
        })?;
        if !more {
            break;
        } else if count == 0 {
            progress(source.progress());
        }
    }
    builder.resolver.given_notes.extend(source.notes());
    drop(source);
    Ok(builder.finish())
}
