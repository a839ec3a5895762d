//! Summing samples into a profile.

mod adder;
mod read;
mod seen;
mod slices;
mod sums;

pub use slices::Slice;

use crate::filter::Filter;
use crate::intern::{Interner, NONE};
use crate::labels;
use crate::model::{self, Profile};
use crate::options::Options;
use crate::own::OwnCode;
use crate::resolve::{self, Resolver, Strays};
use adder::Adder;
use perfuse_recorder::model::{Context, Loss, Sample, Sink};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Branch, Record, SampleId};
use perfuse_stacks::{ModuleId, Status};
use std::sync::Arc;
use std::{fmt, io, mem};
use sums::{Batch, Queued, Sums};

const RECENT_THREADS: usize = 64;

/// The [`Sink`] that sums samples into a [`Profile`]. The sums can be read, and reset, while samples keep coming.
///
/// ```
/// use perfuse_profile::{Builder, Options};
/// use perfuse_recorder::Config;
///
/// let mut recorder = Config::new().start(&[perfuse::Target::ThisThread])?;
/// let mut sums = Builder::new(&Options::new());
/// for _ in 0..3 {
///     std::hint::black_box((0..1_000_000u64).map(std::hint::black_box).sum::<u64>());
///     recorder.flush(&mut sums)?;
///     println!("{} samples since the last time", sums.take(recorder.context(), Vec::new()).samples());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Builder {
    resolver: Resolver,
    contexts: Interner<model::Context>,
    /// The number of the last context of a few threads.
    recent: [u32; RECENT_THREADS],
    batch: Batch,
    adder: Adder,
    samples: u64,
    lost: u64,
    keeps_timeline: bool,
    keeps_cpus: bool,
    keeps_command_lines: bool,
    keeps_runtime_frames: bool,
    counts_branches: bool,
    self_only: bool,
    filter: Filter,
    own_code: OwnCode,
    charges_own_code: bool,
}

impl Builder {
    /// Sums with no samples yet. Of the options, those about names, filters and what to keep apart apply.
    pub fn new(options: &Options) -> Self {
        Self {
            resolver: Resolver::new(options, Strays::Merged),
            contexts: Interner::default(),
            recent: [NONE; RECENT_THREADS],
            batch: Batch::default(),
            adder: Adder::new(Sums::new(options.timeline)),
            samples: 0,
            lost: 0,
            keeps_timeline: options.timeline,
            keeps_cpus: options.needs_cpus(),
            keeps_command_lines: options.needs_command_lines(),
            keeps_runtime_frames: options.runtime_frames,
            counts_branches: options.branches,
            self_only: !options.has_totals(),
            filter: options.filter.clone(),
            own_code: options.own_code.clone(),
            charges_own_code: options.charge_own_code,
        }
    }

    /// The profile of the samples since the start or the last [`take`](Self::take), which stay in the sums. `context` and
    /// `doubts` are those of the source.
    pub fn snapshot(&mut self, context: &Context, doubts: Vec<Doubt>) -> Profile {
        self.resolver.places.name_new(context.processes());
        let tables = self.settled_sums().tables().clone();
        let profile = Profile {
            code: Arc::new(self.resolver.places.code.clone()),
            contexts: self.contexts.values.clone(),
            ..tables.into_profile()
        };
        self.complete(profile, context, doubts)
    }

    /// As [`snapshot`](Self::snapshot), but the sums start again from nothing. Each sample is in exactly one such profile.
    pub fn take(&mut self, context: &Context, doubts: Vec<Doubt>) -> Profile {
        self.resolver.places.name_new(context.processes());
        let profile = Profile { code: Arc::new(self.resolver.places.code.clone()), ..self.take_sums() };
        let profile = self.complete(profile, context, doubts);
        self.lost = 0;
        profile
    }

    /// As [`take`](Self::take), for the last time.
    pub fn finish(mut self, context: &Context, doubts: Vec<Doubt>) -> Profile {
        let sums = self.take_sums();
        self.resolver.places.name_new(context.processes());
        let profile = Profile { code: Arc::new(mem::take(&mut self.resolver.places.code)), ..sums };
        self.complete(profile, context, doubts)
    }

    /// The sums, with every sample so far in them.
    fn settled_sums(&mut self) -> &mut Sums {
        self.adder.add(&mut self.batch);
        self.adder.settle()
    }

    fn take_sums(&mut self) -> Profile {
        let empty = Sums::new(self.keeps_timeline);
        let tables = mem::replace(self.settled_sums(), empty).into_tables();
        self.recent.fill(NONE);
        Profile { contexts: mem::take(&mut self.contexts).values, ..tables.into_profile() }
    }

    fn complete(&self, profile: Profile, context: &Context, mut doubts: Vec<Doubt>) -> Profile {
        if profile.entries.is_empty() && !doubts.iter().any(|doubt| doubt.kind == Kind::NO_SAMPLES) {
            let kind = if self.counts_branches { Kind::NO_BRANCHES } else { Kind::NO_SAMPLES };
            doubts.push(Doubt::new(kind));
        }
        self.resolver.add_doubts(context.processes(), &mut doubts);
        let events = resolve::events_of(context);
        let mut profile = Profile { events, lost: self.lost, self_only: self.self_only, doubts, ..profile };
        profile.own_code = self.own_code.clone();
        if self.keeps_command_lines {
            profile.doubt_command_lines();
        }
        let profile = profile.finish(&self.filter);
        if self.charges_own_code { profile.charge() } else { profile }
    }

    /// Counts each branch as a stack of its source and its target.
    fn add_branches(&mut self, sample: &Sample, first: model::Context, context: &Context) {
        let branches = sample.record.and_then(|record| record.branches()).into_iter().flat_map(|all| all.iter());
        for (index, branch) in branches.filter(|branch| branch.from() != 0 || branch.to() != 0).enumerate() {
            let outcome = outcome_of(&branch).map(|outcome| (labels::BRANCH, outcome));
            let labels = self.resolver.places.code.intern_labels(outcome);
            let start = self.batch.locations.len();
            self.resolver.locate_branch(context, sample.pid(), &branch, &mut self.batch.locations);
            self.count(model::Context { labels, status: Status::None, repeat: index > 0, ..first }, start, sample, 1);
        }
    }

    /// Queues a sample whose stack is the batch's locations from `start` on.
    #[inline]
    fn count(&mut self, context: model::Context, start: usize, sample: &Sample, period: u64) {
        let recent = &mut self.recent[context.tid as usize % RECENT_THREADS];
        if self.contexts.values.get(*recent as usize) != Some(&context) {
            *recent = self.contexts.intern(context);
        }
        let stack = start..self.batch.locations.len();
        self.batch.samples.push(Queued { context: *recent, stack, time: sample.time.unwrap_or(0), period });
    }
}

fn outcome_of(branch: &Branch) -> Option<&'static str> {
    if branch.is_mispredicted() { Some("mispredicted") } else { branch.is_predicted().then_some("predicted") }
}

impl Sink for Builder {
    #[inline]
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        self.samples += 1;
        if self.batch.is_full() {
            self.adder.add(&mut self.batch);
        }
        let mut first = self.resolver.context_of(sample, context.processes());
        if !self.keeps_cpus {
            first.cpu = NONE;
        }
        if self.counts_branches {
            self.add_branches(sample, first, context);
            return Ok(());
        }
        let start = self.batch.locations.len();
        self.resolver.locate(context, sample.pid(), &sample.stack.frames, &mut self.batch.locations);
        if sample.stack.frames.is_empty() {
            self.resolver.locate(context, sample.pid(), &[sample.stack.leaf()], &mut self.batch.locations);
        }
        for (index, value) in sample.values.iter().enumerate() {
            self.count(
                model::Context { event: value.event as u32, repeat: index > 0, ..first },
                start,
                sample,
                value.amount,
            );
        }
        Ok(())
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.keeps_runtime_frames
    }

    fn record(&mut self, record: &Record<'_>, _: SampleId, _: &Context) -> io::Result<()> {
        self.resolver.observe(record);
        Ok(())
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.resolver.places.release(context.processes(), modules);
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.lost = self.lost.saturating_add(loss.count);
        Ok(())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("samples", &self.samples).finish_non_exhaustive()
    }
}
