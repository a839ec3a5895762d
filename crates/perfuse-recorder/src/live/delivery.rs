//! The last step: hands things to the sink, and keeps the accounts.

use super::existing::Kernel;
use super::streams;
use super::summary::{Account, Summary};
use super::waits::{Activity, Interval, Kinds, WaitStack};
use crate::model::{
    Call, Derived, Detail, Loss, LossCause, Marker, Sample, Sink, Skip, Stack, Task, Unit, Value, Wait, WaitKind,
};
use crate::stages::{Outcome, Stages};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, Record, SampleId};
use std::io;

/// When and where a sample is placed that has no record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) task: Task,
    pub(super) cpu: u32,
    pub(super) time: u64,
}

/// What such a sample says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Content<'a> {
    pub(super) value: Value,
    pub(super) stack: &'a Stack,
    pub(super) detail: Detail,
}

#[derive(Debug)]
pub(super) struct Delivery {
    pub(super) stages: Stages,
    pub(super) summary: Summary,
    /// `None` if its addresses are hidden, or no event sees it.
    kernel: Option<Kernel>,
    has_seen_kernel: bool,
    wait_kinds: Kinds,
}

impl Delivery {
    pub(super) fn new(stages: Stages, raised: Vec<Doubt>) -> Self {
        let events = stages.context.events().iter();
        let accounts = events.map(|event| Account { event: event.name().into(), ..Account::default() }).collect();
        let summary = Summary { accounts, side_band_lost: 0, raised };
        Self { stages, summary, kernel: None, has_seen_kernel: false, wait_kinds: Kinds::new() }
    }

    pub(super) fn raise(&mut self, doubt: Doubt, sink: &mut dyn Sink) {
        if !self.summary.raised.contains(&doubt) {
            sink.doubt(&doubt);
            self.summary.raised.push(doubt);
        }
    }

    pub(super) fn lost(&mut self, event: usize, loss: Loss, sink: &mut dyn Sink) -> io::Result<()> {
        let account = &mut self.summary.accounts[event];
        match loss.cause {
            LossCause::Kernel => account.lost += loss.count,
            LossCause::Queue => account.dropped += loss.count,
        }
        if loss.count > 0 { sink.lost(&loss) } else { Ok(()) }
    }

    /// Delivers a record that the kernel did not write.
    pub(super) fn synthesized(&mut self, record: &Record, time: Option<u64>, sink: &mut dyn Sink) -> io::Result<()> {
        self.stages.record(record, SampleId { time, ..SampleId::default() }, sink)
    }

    /// perf takes a file without the kernel's own mapping for one whose user may not see it, even if no sample is there.
    pub(super) fn describe_kernel(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        if self
            .stages
            .context
            .events()
            .iter()
            .all(|event| event.attr().exclude_kernel() || event.unit() == Unit::OffCpuTime)
        {
            return Ok(());
        }
        let Some(kernel) = Kernel::find() else { return Ok(()) };
        kernel.describe_text(|record| self.synthesized(record, None, sink))?;
        self.kernel = Some(kernel);
        Ok(())
    }

    #[cold]
    fn describe_kernel_modules(&mut self, time: Option<u64>, sink: &mut dyn Sink) -> io::Result<()> {
        self.has_seen_kernel = true;
        let is_described = self.kernel.is_some();
        let Some(kernel) = self.kernel.take().or_else(Kernel::find) else {
            self.raise(Doubt::new(Kind::KERNEL_NAMES_HIDDEN), sink);
            return Ok(());
        };
        if !is_described {
            kernel.describe_text(|record| self.synthesized(record, time, sink))?;
        }
        kernel.describe_modules(|record| self.synthesized(record, time, sink))
    }

    /// The kernel is described in full once a stack has a frame in it.
    fn meet(&mut self, stack: &Stack, time: Option<u64>, sink: &mut dyn Sink) -> io::Result<()> {
        if !self.has_seen_kernel && stack.frames.iter().any(|frame| frame.mode() == Some(CpuMode::Kernel)) {
            self.describe_kernel_modules(time, sink)?;
        }
        Ok(())
    }

    pub(super) fn sample(&mut self, sample: &Sample, sink: &mut dyn Sink) -> io::Result<()> {
        self.meet(sample.stack, sample.time, sink)?;
        let account = &mut self.summary.accounts[sample.values[0].event];
        match sample.detail {
            Detail::Wakeup { .. } | Detail::Free { .. } | Detail::Call(Call::Unfinished) => account.marks += 1,
            _ => account.delivered += 1,
        }
        account.not_unwound += u64::from(sample.stack.skipped == Some(Skip::QueueFull));
        self.stages.deliver(sample, sink)
    }

    /// Delivers a sample that the kernel did not write.
    pub(super) fn derived(&mut self, moment: Moment, content: Content, sink: &mut dyn Sink) -> io::Result<()> {
        let values = [content.value];
        let sample = Sample {
            task: Some(moment.task),
            cpu: Some(moment.cpu),
            time: Some(moment.time),
            detail: content.detail,
            ..Sample::new(&values, content.stack)
        };
        self.sample(&sample, sink)
    }

    /// Delivers samples of the first event, a clock, that have no code.
    fn periods(&mut self, moment: Moment, periods: u64, marker: Marker, sink: &mut dyn Sink) -> io::Result<()> {
        let value = Value { event: 0, amount: streams::period_of(&self.stages.context.events()[0], None) };
        let content = Content { value, stack: &Stack::marker(marker), detail: Detail::None };
        (0..periods).try_for_each(|_| self.derived(moment, content, sink))
    }

    pub(super) fn estimates(&mut self, moment: Moment, samples: u64, sink: &mut dyn Sink) -> io::Result<()> {
        self.summary.accounts[0].estimated += samples;
        self.periods(moment, samples, Marker::ShortLived, sink)
    }

    pub(super) fn interval(&mut self, interval: Interval, sink: &mut dyn Sink) -> io::Result<()> {
        let moment = Moment { task: interval.task, cpu: interval.cpu, time: interval.end };
        match interval.activity {
            Activity::Waiting { length, runnable, borrowed, goes_on, stack } => {
                let Some(event) = self.stages.context.event_of(Derived::Waits) else { return Ok(()) };
                let account = &mut self.summary.accounts[event];
                account.wait_ns += length;
                account.borrowed_wait_ns += borrowed;
                account.stackless_wait_ns += if stack.is_none() { length } else { 0 };
                let wait = Wait { kind: WaitKind::Other, runnable, goes_on };
                self.wait(moment, Value { event, amount: length }, wait, stack, sink)
            }
            Activity::Running { periods } => {
                self.summary.accounts[0].filled_in += periods;
                self.periods(moment, periods, Marker::NoStack, sink)
            }
        }
    }

    fn wait(
        &mut self,
        moment: Moment,
        value: Value,
        mut wait: Wait,
        stack: Option<&WaitStack>,
        sink: &mut dyn Sink,
    ) -> io::Result<()> {
        let Some(WaitStack { stack, outcome, kind }) = stack else {
            let stack = &Stack::marker(Marker::NoStack);
            self.stages.count(value.event, stack, Outcome::default());
            return self.derived(moment, Content { value, stack, detail: Detail::Wait(wait) }, sink);
        };
        self.meet(stack, Some(moment.time), sink)?;
        if wait.runnable < value.amount {
            wait.kind = kind.unwrap_or_else(|| self.wait_kinds.of(stack, &self.stages.context));
        }
        self.stages.count(value.event, stack, *outcome);
        self.derived(moment, Content { value, stack, detail: Detail::Wait(wait) }, sink)
    }
}
