//! Gives the recorder's samples their labels and sums them.

use perfuse::measure::LabelLog;
use perfuse_profile::{Builder, Options};
use perfuse_recorder::model::{Context, Frame, Label, Loss, Marker, ModuleId, Sample, Sink, Unit};
use perfuse_records::{Record, SampleId};
use std::io;

/// The name of the thread that unwinds.
pub(crate) const THREAD: &str = "perfuse-unwind";
/// The threads of any profiler.
pub(crate) const OWN_THREADS: [&str; 4] = [THREAD, "perfuse-drain", "perfuse-reader", "perfuse-symbols"];
/// For how many nanoseconds labels are kept past the recorder's word that all is delivered, in case a sample is late.
const GRACE: u64 = 50_000_000;

/// Which of the time that threads spend off the CPU is in a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waits {
    /// None of it.
    #[default]
    None,
    /// That inside the poll of a future, in which its worker could run no other task. The future, or one around it, must
    /// be wrapped by a method of [`MeasureExt`](crate::MeasureExt) or polled through a
    /// [`Call`](perfuse::measure::Call).
    InPolls,
    /// All of it, also that of idle threads.
    All,
}

/// How much has been summed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) samples: u64,
    pub(crate) with_lost_labels: u64,
    pub(crate) wait_ns: u64,
    pub(crate) stackless_wait_ns: u64,
}

impl Counts {
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            samples: self.samples - earlier.samples,
            with_lost_labels: self.with_lost_labels - earlier.with_lost_labels,
            wait_ns: self.wait_ns - earlier.wait_ns,
            stackless_wait_ns: self.stackless_wait_ns - earlier.stackless_wait_ns,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Collector {
    pub(crate) sums: Builder,
    labels: LabelLog,
    waits: Waits,
    process: u32,
    pub(crate) counts: Counts,
}

impl Collector {
    /// It must come before the first sample, whose label would otherwise not be logged.
    pub(crate) fn new(options: &Options, waits: Waits) -> Self {
        let mut labels = LabelLog::start();
        if waits == Waits::InPolls {
            labels.watch_polls();
        }
        Self { sums: Builder::new(options), labels, waits, process: std::process::id(), counts: Counts::default() }
    }
}

/// The nanoseconds of a sample that is a wait.
fn wait_of(sample: &Sample<'_>, context: &Context) -> Option<u64> {
    let value = sample.values.first()?;
    (context.events()[value.event].unit() == Unit::OffCpuTime).then_some(value.amount)
}

impl Sink for Collector {
    fn wants(&mut self, pid: u32, _: &Context) -> bool {
        pid == self.process
    }

    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let Some(task) = sample.task.filter(|task| task.pid == self.process) else { return Ok(()) };
        if context.processes().comm(task.tid).is_some_and(|name| OWN_THREADS.contains(&&**name)) {
            return Ok(());
        }
        // A wait has the time of its end, when the thread has yet to change anything.
        let time = sample.time.unwrap_or(0);
        if let Some(length) = wait_of(sample, context) {
            if self.waits == Waits::InPolls && !self.labels.was_polling(task.tid, time) {
                return Ok(());
            }
            self.counts.wait_ns += length;
            if sample.stack.leaf() == Frame::Marker(Marker::NoStack) {
                self.counts.stackless_wait_ns += length;
            }
        }
        let scope = self.labels.label_at(task.tid, time);
        self.counts.samples += 1;
        self.counts.with_lost_labels = self.labels.unknown();
        let label = scope.as_deref().map(|value| Label { key: Label::SCOPE, value });
        let mut labelled = *sample;
        labelled.labels = label.as_slice();
        self.sums.sample(&labelled, context)
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.sums.record(record, origin, context)
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.sums.lost(loss)
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.sums.release(modules, context);
    }

    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        self.labels.forget_before(time.saturating_sub(GRACE));
        Ok(())
    }
}
