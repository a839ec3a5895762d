//! Summing samples into a profile.

mod adder;
mod seen;
mod sums;

use crate::feed::{Ahead, Feed};
use crate::filter::Filter;
use crate::intern::{Interner, NONE};
use crate::labels;
use crate::model::{Context, Profile, Reach};
use crate::options::Options;
use crate::resolve::Resolver;
use crate::source::{self, Item, Source};
use adder::Adder;
use perfuse_data::{Error, Recording};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, Record, Sample};
use perfuse_stacks::Search;
use perfuse_sys::{Arch, perf_event_attr};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use sums::{Batch, Queued, Sums};

/// How many records go by between two reports of progress.
const PROGRESS_STEP: u32 = 1 << 10;
/// From this many samples on, a file is long enough for more threads, and for merging the addresses of a function.
const MANY_SAMPLES: u64 = 10_000;
const RECENT_THREADS: usize = 64;

/// Sums the records of a live recording into a [`Profile`].
///
/// Records must come in time order. Files are opened through `/proc` while their processes run, and symbols are read
/// by [`finish`](Self::finish).
pub struct Builder {
    resolver: Resolver,
    contexts: Interner<Context>,
    /// The number of the last context of a few threads.
    recent: [u32; RECENT_THREADS],
    batch: Batch,
    adder: Adder,
    samples: u64,
    cpus: bool,
    branches: bool,
    filter: Filter,
}

impl Builder {
    /// A builder with no events yet.
    pub fn new(options: &Options) -> Self {
        Self::with(Resolver::new(Search::live(), Arch::HOST, options), options)
    }

    fn with(mut resolver: Resolver, options: &Options) -> Self {
        resolver.locator.merges_strays = true;
        Self {
            resolver,
            contexts: Interner::default(),
            recent: [NONE; RECENT_THREADS],
            batch: Batch::default(),
            adder: Adder::new(Sums::new(options.timeline)),
            samples: 0,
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
        self.samples += 1;
        if self.batch.is_full() {
            self.adder.add(&mut self.batch);
        }
        let (pid, tid) = (sample.pid().unwrap_or(NONE), sample.tid().unwrap_or(NONE));
        let context = Context {
            event: event as u32,
            pid,
            tid,
            cpu: sample.cpu().filter(|_| self.cpus).unwrap_or(NONE),
            comm: self.resolver.comm(tid),
            labels: label.map_or(NONE, |label| self.resolver.places.code.intern_labels([(labels::SCOPE, label)])),
            reach: Reach::None,
            repeat: false,
        };
        let time = sample.time().unwrap_or(0);
        if self.branches {
            return self.add_branches(context, time, sample);
        }
        let (reach, start) = (self.resolver.trace(event, sample), self.batch.locations.len());
        self.resolver.locate(pid, &mut self.batch.locations);
        for index in 0..self.resolver.events.shares.len() {
            let (event, period) = self.resolver.events.shares[index];
            self.count(Context { event: event as u32, reach, repeat: index > 0, ..context }, start, time, period);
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
            resolver.trace.clear();
            for address in [branch.to(), branch.from()] {
                let in_user = resolver.tracker.space(context.pid).mapping(address).is_some();
                let in_kernel = !in_user && resolver.tracker.kernel().mapping(address).is_some();
                resolver.trace.push(if in_kernel { CpuMode::Kernel } else { CpuMode::User }, &[address]);
            }
            let labels = match (branch.is_mispredicted(), branch.is_predicted()) {
                (true, _) => resolver.places.code.intern_labels([(labels::BRANCH, "mispredicted")]),
                (_, true) => resolver.places.code.intern_labels([(labels::BRANCH, "predicted")]),
                _ => NONE,
            };
            let start = self.batch.locations.len();
            resolver.locate(context.pid, &mut self.batch.locations);
            self.count(Context { labels, repeat: index > 0, ..context }, start, time, 1);
        }
    }

    /// Queues a sample whose stack is the batch's locations from `start` on.
    #[inline]
    fn count(&mut self, context: Context, start: usize, time: u64, period: u64) {
        let recent = &mut self.recent[context.tid as usize % RECENT_THREADS];
        if self.contexts.values.get(*recent as usize) != Some(&context) {
            *recent = self.contexts.intern(context);
        }
        self.batch.samples.push(Queued { context: *recent, stack: start..self.batch.locations.len(), time, period });
    }

    /// Reads the symbols of the distinct addresses, and returns the profile.
    pub fn finish(self) -> Profile {
        let Self { mut resolver, contexts, mut batch, mut adder, filter, branches, .. } = self;
        adder.add(&mut batch);
        let (nodes, entries, timeline) = adder.finish().finish();
        resolver.places.name_new(&resolver.tracker);
        let mut profile = Profile {
            events: std::mem::take(&mut resolver.events.all),
            code: Arc::new(std::mem::take(&mut resolver.places.code)),
            nodes: Arc::new(nodes),
            contexts: contexts.values,
            entries,
            timeline,
            lost: resolver.lost,
            self_only: !resolver.callers,
            ..Profile::default()
        };
        if branches && profile.entries.is_empty() {
            resolver.given_notes.push("there are no samples with branches; record them with `perf record -b`".into());
        }
        let notes = resolver.notes(profile.entries.len() as u64, 0);
        profile.doubts = notes.into_iter().map(|note| Doubt::new(Kind::RECORDED_NOTE).detail(note)).collect();
        profile.finish(&filter)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("samples", &self.samples).finish_non_exhaustive()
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
    let mut builder = Builder::with(source::resolver(recording.header(), options), options);
    let mut source = Source::new(recording.records()?);
    let is_long = builder.read(&mut source, MANY_SAMPLES, progress)?;
    let notes = thread::scope(|scope| {
        if !is_long {
            return Ok(source.notes());
        }
        let has_cpus = thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1);
        let ahead = has_cpus.then(|| Ahead::spawn(scope, recording.header())).flatten();
        if has_cpus {
            builder.adder.spawn();
        }
        if !options.needs_lines() {
            builder.resolver.locator.clear();
            builder.resolver.places.merge_functions(&builder.resolver.tracker);
        }
        match ahead {
            Some(ahead) => builder.read_rest(source.hand_over(ahead), progress),
            None => builder.read_rest(source, progress),
        }
    })?;
    builder.resolver.given_notes.extend(notes);
    Ok(builder.finish())
}

impl Builder {
    /// Reads until there are `enough` samples. Returns false if the file ended first.
    fn read(
        &mut self,
        source: &mut Source<impl Feed>,
        enough: u64,
        progress: &mut dyn FnMut(f64),
    ) -> Result<bool, Error> {
        while self.samples < enough {
            for _ in 0..PROGRESS_STEP {
                let more = source.next(|event, item| match item {
                    Item::Sample(sample) => self.add_sample(event, sample, None),
                    Item::Other(record) => self.resolver.observe(record),
                })?;
                if !more {
                    return Ok(false);
                }
            }
            progress(source.progress());
        }
        Ok(true)
    }

    /// Returns the doubts about the file.
    fn read_rest(
        &mut self,
        mut source: Source<impl Feed>,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Vec<String>, Error> {
        self.read(&mut source, u64::MAX, progress)?;
        Ok(source.notes())
    }
}
