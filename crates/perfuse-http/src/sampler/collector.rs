//! Labels the recorder's samples, and hands them to the open windows and to the metrics.

use super::generation::{Generation, WindowId};
use super::origins::Origins;
use super::usage::Usage;
use perfuse_profile::Options;
use perfuse_recorder::model::{Context, Loss, ModuleId, Sample, Sink, Unit};
use perfuse_records::{CpuMode, Record, SampleId};
use std::io;
use std::time::{Duration, Instant};

const TIDYING_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Collector {
    options: Options,
    /// The youngest is last.
    generations: Vec<Generation>,
    origins: Origins,
    pub(super) usage: Usage,
    tidied_at: Instant,
}

impl Collector {
    pub(super) fn new(options: Options) -> Self {
        let (origins, usage) = Default::default();
        Self { options, generations: Vec::new(), origins, usage, tidied_at: Instant::now() }
    }

    pub(super) fn open(&mut self, id: WindowId) {
        match self.generations.last_mut().filter(|generation| generation.is_young()) {
            Some(generation) => generation.open(id),
            None => {
                let mut generation = Generation::new(&self.options);
                generation.open(id);
                self.generations.push(generation);
            }
        }
    }

    pub(super) fn generation_of(&mut self, id: WindowId) -> Option<&mut Generation> {
        self.generations.iter_mut().find(|generation| generation.has(id))
    }

    fn tidy(&mut self) {
        self.tidied_at = Instant::now();
        self.generations.retain(|generation| generation.is_young() || generation.has_windows());
        self.origins.forget_old();
        self.usage.forget_old();
    }
}

/// A CPU's clock runs on while it has nothing to do. Processes outside our namespace have the id 0 too.
fn is_idle(sample: &Sample) -> bool {
    let has_user_code = || sample.stack.frames.iter().any(|frame| frame.mode() == Some(CpuMode::User));
    sample.pid() == Some(0) && !has_user_code()
}

/// Two clocks would count the same time twice, so only the first counts.
fn cpu_time(sample: &Sample, context: &Context) -> Option<u64> {
    let clock = context.events().iter().position(|event| event.unit() == Unit::CpuTime)?;
    sample.values.iter().find(|value| value.event == clock).map(|value| value.amount)
}

impl Sink for Collector {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        if is_idle(sample) {
            return Ok(());
        }
        let origin = sample.pid().map(|pid| self.origins.of(pid, context)).unwrap_or_default();
        if let Some(nanoseconds) = cpu_time(sample, context) {
            self.usage.add(&origin, nanoseconds);
        }
        let mut labels = origin.sample_labels();
        labels.extend(sample.labels);
        let mut labelled = *sample;
        labelled.labels = &labels;
        self.generations.iter_mut().try_for_each(|generation| generation.sample(&labelled, context))
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.generations.iter_mut().try_for_each(|generation| generation.record(record, origin, context))
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.generations.iter_mut().try_for_each(|generation| generation.lost(loss))
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.generations.iter_mut().for_each(|generation| generation.release(modules, context));
    }

    fn caught_up(&mut self, _: u64) -> io::Result<()> {
        if self.tidied_at.elapsed() >= TIDYING_PERIOD {
            self.tidy();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_recorder::Config;
    use perfuse_recorder::model::{Frame, Stack, Task, Value};

    fn with_context(test: impl FnOnce(&mut Collector, &Context)) {
        let recorder = Config::new().enabled(false).start(&[perfuse::Target::ThisThread]).unwrap();
        test(&mut Collector::new(Options::new()), recorder.context());
    }

    fn add(collector: &mut Collector, pid: u32, mode: CpuMode, context: &Context) {
        let mut stack = Stack::default();
        stack.frames.push(Frame::Instruction { mode, address: 0x1000 });
        let mut sample = Sample::new(&[Value { event: 0, amount: 1 }], &stack);
        sample.task = Some(Task { pid, tid: pid });
        collector.sample(&sample, context).unwrap();
    }

    fn close(collector: &mut Collector, id: WindowId, context: &Context) -> u64 {
        collector.generation_of(id).unwrap().close(id, context, Vec::new()).samples()
    }

    #[test]
    fn an_old_generation_keeps_its_windows_and_goes_with_the_last() {
        with_context(|collector, context| {
            collector.open(1);
            add(collector, std::process::id(), CpuMode::User, context);
            collector.release(&[ModuleId::UNKNOWN; 1000], context);
            collector.open(2);
            collector.tidy();
            add(collector, std::process::id(), CpuMode::User, context);
            assert_eq!(collector.generations.len(), 2);
            assert_eq!([1, 2].map(|id| close(collector, id, context)), [2, 1]);
            collector.tidy();
            assert_eq!(collector.generations.len(), 1);
        });
    }

    #[test]
    fn an_idle_cpu_is_left_out_and_a_process_of_another_namespace_is_not() {
        with_context(|collector, context| {
            for (mode, samples) in [(CpuMode::Kernel, 0), (CpuMode::User, 1)] {
                collector.open(1);
                add(collector, 0, mode, context);
                assert_eq!(close(collector, 1, context), samples);
            }
        });
    }
}
