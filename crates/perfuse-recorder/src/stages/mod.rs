//! What becomes of a record between a source and a sink. Live and recorded data take the same steps: a source puts its
//! records in time order, [`Stages::record`] follows the processes, and [`Stages::unwind`] gives each sample its stack.

mod callchain;
mod fold;
mod root;
pub(crate) mod stored_detail;
pub(crate) mod stored_frames;
pub(crate) mod stored_status;
mod tally;
mod tee;
mod unwind;
mod weave;

pub use tee::Tee;
pub(crate) use unwind::{Blocked, Capture, Extent, Origin, Outcome, register_mask};

use crate::model::{Context, EventInfo, Sample, Sink, Stack};
use crate::runtimes::Runtimes;
use perfuse_records::doubt::Doubt;
use perfuse_records::{Record, SampleId};
use perfuse_stacks::{Dump, Walked};
use perfuse_sys::Arch;
use std::io;
use std::time::{Duration, Instant};
use stored_frames::StoredFrames;
use tally::Tally;
use unwind::Unwind;

/// How often to look for modules that nothing maps.
const RELEASE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Stages {
    pub(crate) context: Context,
    unwind: Unwind,
    /// For each event.
    tallies: Vec<Tally>,
    origin: Origin,
    is_monotonic: bool,
    /// The sample at hand without its runtime's own frames.
    folded: Stack,
    released_at: Instant,
}

impl Stages {
    pub(crate) fn new(context: Context, arch: Option<Arch>, origin: Origin) -> Self {
        let tallies = vec![Tally::default(); context.events.len()];
        let is_monotonic = context.events.iter().all(EventInfo::is_monotonic);
        Self {
            context,
            unwind: Unwind::new(arch, origin),
            tallies,
            origin,
            is_monotonic,
            folded: Stack::default(),
            released_at: Instant::now(),
        }
    }

    /// Follows a record that is no sample, and hands it on.
    #[inline]
    pub(crate) fn record(
        &mut self,
        record: &Record,
        origin: SampleId,
        sink: &mut (impl Sink + ?Sized),
    ) -> io::Result<()> {
        let tracker = &mut self.context.tracker;
        match origin.time.filter(|_| self.origin == Origin::Live && self.is_monotonic) {
            Some(time) => tracker.observe_at(record, time),
            None => tracker.observe(record),
        }
        if self.origin == Origin::Live {
            self.unwind.runtimes.observe(record, tracker);
        }
        let processes = self.context.processes();
        let amended = if let Record::Mmap(mmap) = record { processes.amended(mmap).map(Record::Mmap) } else { None };
        sink.record(amended.as_ref().unwrap_or(record), origin, &self.context)
    }

    /// Walks the dumps of samples that are about to be [unwound](Self::unwind), on several threads. What is found is kept
    /// until the next call or [`forget_walks`](Self::forget_walks), which must come before other records take their place.
    pub(crate) fn walk_ahead(&mut self, dumps: Vec<Dump>) {
        self.unwind.walk_ahead(&self.context, dumps);
    }

    pub(crate) fn forget_walks(&mut self) {
        self.unwind.crew.forget();
    }

    /// Makes the stack of a sample of `event`, and counts it.
    #[inline]
    pub(crate) fn unwind(
        &mut self,
        event: usize,
        sample: &perfuse_records::Sample,
        capture: Option<&Capture>,
        extent: Extent,
        stack: &mut Stack,
    ) {
        let outcome = self.unwind_uncounted(event, sample, capture, extent, stack);
        self.count(event, stack, outcome);
    }

    /// Makes a stack that is to be [counted](Self::count) each time that it is delivered.
    #[inline]
    pub(crate) fn unwind_uncounted(
        &mut self,
        event: usize,
        sample: &perfuse_records::Sample,
        capture: Option<&Capture>,
        extent: Extent,
        stack: &mut Stack,
    ) -> Outcome {
        let info = &self.context.events[event];
        if let Some(time) = sample.time().filter(|_| info.is_monotonic()) {
            self.context.tracker.advance(time);
        }
        self.unwind.sample(&mut self.context, event, sample, capture, extent, stack)
    }

    /// Like [`unwind_uncounted`](Self::unwind_uncounted), for a thread that is seen from outside.
    pub(crate) fn unwind_blocked(&mut self, thread: Blocked, stack: &mut Stack) -> Outcome {
        self.unwind.blocked(&mut self.context, thread, stack)
    }

    /// Counts a sample of `event` towards the [doubts](Self::doubts).
    #[inline]
    pub(crate) fn count(&mut self, event: usize, stack: &Stack, outcome: Outcome) {
        self.tallies[event].add(stack, outcome);
    }

    /// What was found in the last dump that was unwound.
    pub(crate) fn walked(&self) -> &Walked {
        &self.unwind.walked
    }

    /// Hands a sample on, without its runtime's own frames unless the sink keeps those.
    #[inline]
    pub(crate) fn deliver(&mut self, sample: &Sample, sink: &mut (impl Sink + ?Sized)) -> io::Result<()> {
        let may_fold = !self.context.languages.is_empty() && !sink.keeps_runtime_frames();
        if may_fold && fold::fold(&self.context, sample.pid(), sample.stack, &mut self.folded) {
            return sink.sample(&Sample { stack: &self.folded, ..*sample }, &self.context);
        }
        sink.sample(sample, &self.context)
    }

    /// The runtimes of the living processes.
    pub(crate) fn runtimes(&self) -> &Runtimes {
        &self.unwind.runtimes
    }

    /// Reads the attachment that describes a file's interpreted frames.
    pub(crate) fn read_stored_frames(&mut self, attachment: &[u8]) -> Result<(), String> {
        self.unwind.stored_frames = StoredFrames::decode(attachment, &mut self.context)?;
        Ok(())
    }

    /// Lets go of the modules that nothing has mapped for a while. A live source calls it after each batch.
    pub(crate) fn release(&mut self, sink: &mut dyn Sink) {
        if self.released_at.elapsed() < RELEASE_PERIOD {
            return;
        }
        self.released_at = Instant::now();
        let modules = self.context.tracker.unused_modules();
        if !modules.is_empty() {
            sink.release(&modules, &self.context);
            self.unwind.release(&modules);
            self.context.tracker.release(&modules);
        }
    }

    /// Drops the unwinder's caches.
    pub(crate) fn clear(&mut self) {
        self.unwind.clear();
    }

    pub(crate) fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = self.runtimes().doubts().to_vec();
        for (event, tally) in self.context.events.iter().zip(&self.tallies) {
            doubts.extend(tally.doubts(event.name(), self.origin));
        }
        doubts
    }
}
