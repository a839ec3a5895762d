//! The second reading: what the threads of the slowest calls ran and waited for during them.

use super::calls::Span;
use super::{Latency, Stay};
use crate::build::Builder;
use crate::filter::Filter;
use crate::options::Options;
use crate::table::Key;
use perfuse_data::{Error, Recording};
use perfuse_recorder::Replay;
use perfuse_recorder::model::{Context, Detail, Label, Sample, Sink, Unit, Value, Wait};
use perfuse_records::{Record, SampleId};
use perfuse_stacks::ModuleId;
use std::io;

/// Sums the samples within some spans, labelled with the numbers of those.
struct Within<'a> {
    spans: &'a [Span],
    builder: Builder,
    first_time: Option<u64>,
}

pub(super) fn fill_in(
    recording: &Recording,
    options: &Options,
    spans: &[Span],
    functions: &mut [Latency],
) -> Result<(), Error> {
    let mut options = options.clone().filter(Filter::new());
    options.window = None;
    let mut within = Within { spans, builder: Builder::new(&options), first_time: None };
    within.builder.finds_idle = false;
    let end = Replay::new(recording, &options.replay(recording.header()))?.run(&mut within, &mut |_| {})?;
    let profile = within.builder.finish(&end.context, Vec::new());
    let table = profile.table(&[Key::Label, Key::Wait, Key::Symbol]);

    let calls = functions.iter_mut().flat_map(|function| &mut function.slowest);
    for (number, (call, span)) in calls.zip(spans).enumerate() {
        call.time_ns = span.start.saturating_sub(within.first_time.unwrap_or(0));
        let label = number.to_string();
        let rows = table.rows().iter().filter(|row| row.samples() > 0 && row.label() == Some(&label));
        call.during.extend(rows.map(|row| Stay {
            symbol: row.symbol().unwrap_or_default().into(),
            wait: row.wait().map(|kind| kind.name()),
            // A sample stands for its period, which a short call does not fill.
            ns: row.period().min(call.ns),
        }));
        call.during.sort_by_key(|stay| std::cmp::Reverse(stay.ns));
    }
    Ok(())
}

impl Sink for Within<'_> {
    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let (Some(task), Some(time), Some(&value)) = (sample.task, sample.time, sample.values.first()) else {
            return Ok(());
        };
        self.first_time.get_or_insert(time);
        let is_clock = context.events()[value.event].unit() == Unit::CpuTime;
        for (number, span) in self.spans.iter().enumerate().filter(|(_, span)| span.tid == task.tid && !span.has_moved)
        {
            let inside = |length: u64| time.min(span.end).saturating_sub(time.saturating_sub(length).max(span.start));
            let mut part = *sample;
            let amount = match sample.detail {
                Detail::Wait(wait) => {
                    part.detail = Detail::Wait(Wait { runnable: inside(wait.runnable), ..wait });
                    inside(value.amount)
                }
                _ if is_clock && (span.start..=span.end).contains(&time) => value.amount,
                _ => 0,
            };
            if amount > 0 {
                let values = [Value { amount, ..value }];
                let number = number.to_string();
                let labels = [Label { key: Label::SCOPE, value: &number }];
                part.values = &values;
                part.labels = &labels;
                self.builder.sample(&part, context)?;
            }
        }
        Ok(())
    }

    fn wants(&mut self, _: u32, _: &Context) -> bool {
        !self.spans.is_empty()
    }

    fn keeps_runtime_frames(&self) -> bool {
        self.builder.keeps_runtime_frames()
    }

    fn record(&mut self, record: &Record<'_>, origin: SampleId, context: &Context) -> io::Result<()> {
        self.builder.record(record, origin, context)
    }

    fn release(&mut self, modules: &[ModuleId], context: &Context) {
        self.builder.release(modules, context);
    }
}
