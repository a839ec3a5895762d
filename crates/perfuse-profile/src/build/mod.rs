//! Summing samples into a profile.

mod adder;
mod callers;
mod heap;
mod read;
mod slices;
mod sums;
mod waits;

pub use slices::Slice;

use crate::filter::Filter;
use crate::intern::{Interner, NONE};
use crate::labels;
use crate::model::{self, Activity, Amount, Profile};
use crate::options::Options;
use crate::own::OwnCode;
use crate::resolve::{self, Resolver, Strays};
use crate::waits::Waker;
use adder::Adder;
use callers::{Callers, Fingerprint, KnownCallers};
use perfuse_recorder::model::{Call, Context, Detail, Loss, Sample, Sink, Unit};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Branch, Record, SampleId};
use perfuse_stacks::{ModuleId, Status};
use std::sync::Arc;
use std::{fmt, io, mem};
use sums::{Batch, Located, Queued, Sums};

const RECENT_CONTEXTS: usize = 256;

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
    /// The number of the last context of a few threads, for whole stacks and for truncated ones.
    recent: [u32; RECENT_CONTEXTS],
    callers: KnownCallers,
    batch: Batch,
    adder: Adder,
    heap: heap::Heap,
    /// `None` unless waits are told apart by who ended them.
    wakeups: Option<waits::Wakeups>,
    /// Whether the samples are enough of their threads' lives to tell which waits are idle.
    pub(crate) finds_idle: bool,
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

/// A sample that is counted later.
#[derive(Clone, Debug)]
struct Kept {
    context: model::Context,
    stack: Box<[u32]>,
    time: u64,
    amount: Amount,
}

impl Builder {
    /// Sums with no samples yet. Of the options, those about names, filters and what to keep apart apply.
    pub fn new(options: &Options) -> Self {
        Self {
            resolver: Resolver::new(options, Strays::Merged),
            contexts: Interner::default(),
            recent: [NONE; RECENT_CONTEXTS],
            callers: KnownCallers::default(),
            batch: Batch::default(),
            adder: Adder::new(Sums::new(options.timeline)),
            heap: heap::Heap::default(),
            wakeups: options.wakers.then(waits::Wakeups::default),
            finds_idle: true,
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
        let sums = self.settled_sums().to_profile();
        let profile = Profile {
            code: Arc::new(self.resolver.places.code.clone()),
            contexts: self.contexts.values.clone(),
            ..sums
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

    /// As [`take`](Self::take), for the last time. Only this profile has the memory that was held at the heap's peak, and
    /// that running processes still hold.
    pub fn finish(mut self, context: &Context, doubts: Vec<Doubt>) -> Profile {
        self.finish_heap(context);
        let sums = self.take_sums();
        self.resolver.places.name_new(context.processes());
        let profile = Profile { code: Arc::new(mem::take(&mut self.resolver.places.code)), ..sums };
        self.complete(profile, context, doubts)
    }

    /// The sums, with every sample so far in them.
    fn settled_sums(&mut self) -> &mut Sums {
        self.count_open_waits();
        self.adder.add(&mut self.batch);
        self.adder.settle()
    }

    fn take_sums(&mut self) -> Profile {
        let empty = Sums::new(self.keeps_timeline);
        let sums = mem::replace(self.settled_sums(), empty).into_profile();
        self.callers = KnownCallers::default();
        self.recent.fill(NONE);
        Profile { contexts: mem::take(&mut self.contexts).values, ..sums }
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
        profile.heap_sizes = self.heap.sizes.clone();
        profile.wakers = Arc::new(self.wakeups.as_ref().map(|wakeups| wakeups.wakers.clone()).unwrap_or_default());
        if self.keeps_command_lines {
            profile.doubt_command_lines();
        }
        let profile = profile.finish(&self.filter, self.finds_idle);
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
            let context = model::Context { labels, status: Status::None, repeat: index > 0, ..first };
            self.count(context, start, sample.time.unwrap_or(0), Amount::of(1));
        }
    }

    /// Queues a sample whose stack is the batch's locations from `start` on.
    #[inline]
    fn count(&mut self, context: model::Context, start: usize, time: u64, amount: Amount) {
        self.queue(context, self.batch.since(start, Callers::Listed), time, amount);
    }

    #[inline(always)]
    fn queue(&mut self, context: model::Context, stack: Located, time: u64, amount: Amount) {
        let slot = (context.tid as usize) << 1 | usize::from(context.status == Status::Truncated);
        let recent = &mut self.recent[slot % RECENT_CONTEXTS];
        if self.contexts.values.get(*recent as usize) != Some(&context) {
            *recent = self.contexts.intern(context);
        }
        self.batch.samples.push(Queued { context: *recent, stack, time, amount });
    }

    fn count_kept(&mut self, sample: &Kept, context: model::Context) {
        self.make_room();
        let start = self.batch.locations.len();
        self.batch.locations.extend_from_slice(&sample.stack);
        self.count(context, start, sample.time, sample.amount);
    }

    #[inline]
    fn make_room(&mut self) {
        if self.batch.is_full() {
            self.adder.add(&mut self.batch);
        }
    }

    /// Appends a sample's stack to the batch's locations, and returns where it starts.
    #[inline]
    fn locate(&mut self, sample: &Sample, context: &Context) -> usize {
        let start = self.batch.locations.len();
        self.resolver.locate(context, sample.pid(), &sample.stack.frames, &mut self.batch.locations);
        if sample.stack.frames.is_empty() {
            self.resolver.locate(context, sample.pid(), &[sample.stack.leaf()], &mut self.batch.locations);
        }
        start
    }

    /// As [`locate`](Self::locate), but callers that the sums know already are left out. The stack has to be queued.
    #[inline(always)]
    fn locate_new(&mut self, sample: &Sample, context: &Context) -> Located {
        let outer = sample.stack.frames.get(1..).unwrap_or_default();
        let print = (!outer.is_empty()).then(|| Fingerprint::new(context, sample.pid(), outer));
        // Both look-ups may miss the caches. Next to each other, they wait together.
        let leaf = self.resolver.locate_one(context, sample.pid(), sample.stack.leaf());
        let callers = print.map_or(Callers::Listed, |print| self.callers.look_up(print));
        let start = self.batch.locations.len();
        self.batch.locations.push(leaf);
        if let Callers::Introduced(_) = callers {
            self.resolver.locate(context, sample.pid(), outer, &mut self.batch.locations);
        }
        self.batch.since(start, callers)
    }

    /// From now on, the addresses of a function are not told apart.
    fn merge_functions(&mut self, context: &Context) {
        self.callers.forget();
        self.resolver.merge_functions(context.processes());
    }

    fn add_wakeup(&mut self, sample: &Sample, first: model::Context, woken: u32, context: &Context) {
        let start = self.locate(sample, context);
        let stack = self.batch.locations.drain(start..).collect();
        let waker = Waker { pid: first.pid, tid: first.tid, comm: first.comm, stack };
        if let Some(wakeups) = &mut self.wakeups {
            wakeups.add(woken, sample.time.unwrap_or(0), waker);
        }
    }
}

fn outcome_of(branch: &Branch) -> Option<&'static str> {
    if branch.is_mispredicted() { Some("mispredicted") } else { branch.is_predicted().then_some("predicted") }
}

impl Sink for Builder {
    #[inline]
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        self.samples += 1;
        self.make_room();
        let mut first = self.resolver.context_of(sample, context.processes());
        if !self.keeps_cpus {
            first.cpu = NONE;
        }
        match sample.detail {
            _ if self.counts_branches => self.add_branches(sample, first, context),
            Detail::Wakeup { tid } if self.wakeups.is_some() => self.add_wakeup(sample, first, tid, context),
            Detail::Wakeup { .. } | Detail::Call(Call::Unfinished) => {}
            Detail::Free { block } => self.heap.free(sample, block),
            Detail::Wait(wait) => {
                let start = self.locate(sample, context);
                self.add_wait(sample, first, start, wait);
            }
            Detail::Allocation(block) => {
                let start = self.locate(sample, context);
                self.add_allocation(sample, first, start, block);
            }
            _ if sample.values.is_empty() => {}
            _ => {
                let stack = self.locate_new(sample, context);
                for (index, value) in sample.values.iter().enumerate() {
                    let is_wait = context.events().get(value.event).is_some_and(|it| it.unit() == Unit::OffCpuTime);
                    let activity = if is_wait { Activity::Waiting(None) } else { Activity::Running };
                    let context = model::Context { event: value.event as u32, activity, repeat: index > 0, ..first };
                    self.queue(context, stack.clone(), sample.time.unwrap_or(0), Amount::of(value.amount));
                }
            }
        }
        Ok(())
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.keeps_runtime_frames
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.resolver.observe(record);
        self.follow_heap(record, origin.time, context);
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
