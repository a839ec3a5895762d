//! What becomes of a record between a source and a sink. Live and recorded data take the same steps: a source puts its
//! records in time order, [`Stages::record`] follows the processes, and [`Stages::unwind`] gives each sample its stack.

mod callchain;
mod root;
pub(crate) mod stored_status;
mod unwind;

pub(crate) use unwind::{Extent, Origin, register_mask};

use crate::model::{Context, EventInfo, Sink, Stack};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Record, SampleId};
use perfuse_sys::Arch;
use std::io;
use std::time::{Duration, Instant};
use unwind::Unwind;

/// How often to look for modules that nothing maps.
const RELEASE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Stages {
    pub(crate) context: Context,
    unwind: Unwind,
    /// For each event.
    tallies: Vec<Tally>,
    is_live_and_monotonic: bool,
    released_at: Instant,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    samples: u64,
    /// Precise samples whose registers and stack are of different moments.
    skidded: u64,
}

impl Stages {
    pub(crate) fn new(context: Context, arch: Option<Arch>, origin: Origin) -> Self {
        let tallies = vec![Tally::default(); context.events.len()];
        let is_live_and_monotonic = origin == Origin::Live && context.events.iter().all(EventInfo::is_monotonic);
        Self { context, unwind: Unwind::new(arch, origin), tallies, is_live_and_monotonic, released_at: Instant::now() }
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
        match origin.time.filter(|_| self.is_live_and_monotonic) {
            Some(time) => tracker.observe_at(record, time),
            None => tracker.observe(record),
        }
        let amended = if let Record::Mmap(mmap) = record { tracker.amended(mmap).map(Record::Mmap) } else { None };
        sink.record(amended.as_ref().unwrap_or(record), origin, &self.context)
    }

    /// Makes the stack of a sample of `event`, and returns how many bytes of a dump it needed, if it had one.
    #[inline]
    pub(crate) fn unwind(
        &mut self,
        event: usize,
        sample: &perfuse_records::Sample,
        extent: Extent,
        stack: &mut Stack,
    ) -> Option<u32> {
        let info = &self.context.events[event];
        if let Some(time) = sample.time().filter(|_| info.is_monotonic()) {
            self.context.tracker.advance(time);
        }
        let outcome = self.unwind.sample(&self.context, info.attr(), sample, extent, stack);
        let tally = &mut self.tallies[event];
        tally.samples += 1;
        tally.skidded += u64::from(outcome.has_skidded);
        outcome.dump_needed
    }

    /// The stack of a thread that is blocked with these two registers. `memory` is its stack from `sp` up.
    pub(crate) fn unwind_blocked(&mut self, pid: u32, pc: u64, sp: u64, memory: &[u8]) -> Stack {
        self.unwind.blocked(&self.context, pid, pc, sp, memory)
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

    pub(crate) fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let events = self.context.events.iter().zip(&self.tallies);
        events.filter(|(_, tally)| tally.skidded > 0).map(|(event, tally)| {
            Doubt::new(Kind::PRECISE_STACKS).event(event.name()).part(tally.skidded, tally.samples)
        })
    }
}
