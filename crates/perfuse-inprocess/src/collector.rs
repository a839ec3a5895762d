//! Gives the recorder's samples their labels and sums them.

use perfuse::measure::LabelLog;
use perfuse_profile::{Builder, Options};
use perfuse_recorder::{Context, EventInfo, Loss, Sample, Sink, Summary};
use perfuse_records::{Layout, Lost, RawRecord, Record};
use std::io;

/// The name of the thread that unwinds.
pub(crate) const THREAD: &str = "perfuse-unwind";
/// The threads of any profiler.
pub(crate) const OWN_THREADS: [&str; 2] = [THREAD, "perfuse-drain"];
/// For how many nanoseconds labels are kept past the recorder's word that all is delivered, in case a sample is late.
const GRACE: u64 = 50_000_000;

pub(crate) struct Collector {
    profile: Builder,
    layouts: Vec<Layout>,
    labels: LabelLog,
    process: u32,
    bytes: Vec<u8>,
}

impl Collector {
    /// It must come before the first sample, whose label would otherwise not be logged.
    pub(crate) fn new(options: &Options) -> Self {
        let (profile, labels) = (Builder::new(options), LabelLog::start());
        Self { profile, layouts: Vec::new(), labels, process: std::process::id(), bytes: Vec::new() }
    }

    pub(crate) fn declare(&mut self, events: &[EventInfo]) {
        for event in events {
            self.profile.add_event(event.name(), event.attr());
            self.layouts.push(Layout::new(event.attr()));
        }
    }

    pub(crate) fn finish(mut self, summary: &Summary) -> Builder {
        summary.notes().into_iter().for_each(|note| self.profile.add_note(note));
        if self.labels.unknown() > 0 {
            self.profile.add_note(format!(
                "{} samples lack their labels, as there were too many labels or changes of them to keep; label \
                 larger pieces of work",
                self.labels.unknown()
            ));
        }
        self.profile
    }
}

impl Sink for Collector {
    fn wants(&mut self, pid: u32, _: &Context) -> bool {
        pid == self.process
    }

    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let is_own = context.processes().comm(sample.tid()).is_some_and(|name| OWN_THREADS.contains(&&**name));
        if is_own || sample.pid() != self.process {
            return Ok(());
        }
        self.bytes.clear();
        sample.encode(&mut self.bytes)?;
        let record = RawRecord::new(&self.bytes, &self.layouts[sample.event()]).and_then(|raw| raw.parse());
        if let Record::Sample(decoded) = record.map_err(io::Error::other)? {
            let label = self.labels.label_at(sample.tid(), sample.time());
            self.profile.add_sample(sample.event(), &decoded, label.as_deref());
        }
        Ok(())
    }

    fn record(&mut self, _: RawRecord<'_>, record: &Record<'_>, _: &Context) -> io::Result<()> {
        self.profile.add_record(0, record);
        Ok(())
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.profile.add_record(0, &Record::Lost(Lost::new(0, loss.count)));
        Ok(())
    }

    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        self.labels.forget_before(time.saturating_sub(GRACE));
        Ok(())
    }
}
