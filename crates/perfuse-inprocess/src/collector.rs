//! Gives the recorder's samples their labels and sums them.

use perfuse::measure::LabelLog;
use perfuse_profile::{Builder, Options, Profile};
use perfuse_recorder::model::ModuleId;
use perfuse_recorder::model::{Context, Label, Loss, Sample, Sink};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Record, SampleId};
use std::io;

/// The name of the thread that unwinds.
pub(crate) const THREAD: &str = "perfuse-unwind";
/// The threads of any profiler.
pub(crate) const OWN_THREADS: [&str; 2] = [THREAD, "perfuse-drain"];
/// For how many nanoseconds labels are kept past the recorder's word that all is delivered, in case a sample is late.
const GRACE: u64 = 50_000_000;

#[derive(Debug)]
pub(crate) struct Collector {
    sums: Builder,
    labels: LabelLog,
    process: u32,
    samples: u64,
}

impl Collector {
    /// It must come before the first sample, whose label would otherwise not be logged.
    pub(crate) fn new(options: &Options) -> Self {
        Self { sums: Builder::new(options), labels: LabelLog::start(), process: std::process::id(), samples: 0 }
    }

    pub(crate) fn finish(self, context: &Context, mut doubts: Vec<Doubt>) -> Profile {
        if self.labels.unknown() > 0 {
            doubts.push(Doubt::new(Kind::LABELS_LOST).part(self.labels.unknown(), self.samples));
        }
        self.sums.finish(context, doubts)
    }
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
        self.samples += 1;
        let scope = self.labels.label_at(task.tid, sample.time.unwrap_or(0));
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
