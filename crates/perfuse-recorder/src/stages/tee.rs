//! One stream for two sinks.

use super::fold::fold;
use crate::model::{Context, Loss, Sample, Sink, Stack};
use perfuse_records::doubt::Doubt;
use perfuse_records::{Record, SampleId};
use perfuse_stacks::ModuleId;
use std::{fmt, io};

/// Delivers to two sinks. Each gets a runtime's own frames only if it [keeps them](Sink::keeps_runtime_frames).
#[doc(hidden)]
pub struct Tee<'a> {
    sinks: [&'a mut dyn Sink; 2],
    folded: Stack,
}

impl<'a> Tee<'a> {
    pub fn new(first: &'a mut dyn Sink, second: &'a mut dyn Sink) -> Self {
        Self { sinks: [first, second], folded: Stack::default() }
    }
}

impl Sink for Tee<'_> {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let is_unfolded = !context.languages.is_empty() && self.keeps_runtime_frames();
        for sink in &mut self.sinks {
            let may_fold = is_unfolded && !sink.keeps_runtime_frames();
            if may_fold && fold(context, sample.pid(), sample.stack, &mut self.folded) {
                sink.sample(&Sample { stack: &self.folded, ..*sample }, context)?;
            } else {
                sink.sample(sample, context)?;
            }
        }
        Ok(())
    }

    fn wants(&mut self, pid: u32, context: &Context) -> bool {
        self.sinks.iter_mut().any(|sink| sink.wants(pid, context))
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.sinks.iter().any(|sink| sink.keeps_runtime_frames())
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.sinks.iter_mut().try_for_each(|sink| sink.record(record, origin, context))
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.sinks.iter_mut().try_for_each(|sink| sink.lost(loss))
    }

    fn doubt(&mut self, doubt: &Doubt) {
        self.sinks.iter_mut().for_each(|sink| sink.doubt(doubt));
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.sinks.iter_mut().for_each(|sink| sink.release(modules, context));
    }

    fn caught_up(&mut self, time: u64) -> io::Result<()> {
        self.sinks.iter_mut().try_for_each(|sink| sink.caught_up(time))
    }
}

impl fmt::Debug for Tee<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tee").finish_non_exhaustive()
    }
}
