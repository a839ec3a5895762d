//! A session that samples: a recorder that delivers to the trace's sink.

use super::{Source, TARGETS_EXITED, TICK, Trace, stopped};
use crate::config::{Group, Sampling};
use crate::sink::{Addresses, Asked, Contents, Converter, Resolver, Scope};
use crate::stream::{self, Description};
use perfuse::Target;
use perfuse_recorder::{Config, Control, Recorder, Stacks};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::Symbolizer;
use std::time::{Duration, Instant};

pub(super) struct Sampler {
    recorder: Recorder,
    converter: Converter,
    clear_period: Duration,
    cleared: Instant,
}

/// Names come from symbol tables alone: debug information would take a daemon's memory to hundreds of megabytes.
fn symbolizer() -> Symbolizer {
    Symbolizer::new().inlines(false).lines(false)
}

fn configure(group: &Group, plan: &Sampling) -> perfuse::Result<Config> {
    let mut config = Config::new()
        .group(&group.events[0], group.events[1..].iter().cloned())
        .rate(plan.rate)
        .clock(plan.clock)
        .stacks(plan.stacks)
        .kernel_frames(plan.kernel_frames)
        .skip_failed_cpus(group.ignore_open_failure)
        .read_period(plan.read_period)
        .clear_period(plan.clear_period);
    // An event that is read cannot change the size of its stack dumps, which saves more than exact counts give.
    config = config.counts(plan.stacks != Stacks::Unwind);
    if let Some(cpus) = &group.cpus {
        // One that is offline cannot be opened yet.
        let online = perfuse::system::online_cpus()?;
        let skips = group.ignore_open_failure || cpus.iter().any(|cpu| !online.contains(cpu));
        config = config.cpus(cpus).skip_failed_cpus(skips);
    }
    if let Some(pages) = plan.ring_pages {
        config = config.ring_pages(pages);
    }
    if let Some(bytes) = plan.queue_limit {
        config = config.queue_limit(bytes);
    }
    Ok(config)
}

impl Sampler {
    pub(super) fn open(
        group: &Group,
        plan: &Sampling,
        targets: &[Target],
        trace: &mut Trace<'_>,
    ) -> perfuse::Result<Self> {
        let recorder = configure(group, plan)?.start(targets)?;
        let (title, mut events) = group.describe(Some(recorder.events()[0].attr()));
        events.process_shard_count = plan.filter.shard.map(|shard| shard.count);
        events.chosen_process_shard = plan.filter.shard.map(|shard| shard.chosen);
        trace.stream.description = Description { title, clock: stream::clock_id(plan.clock), events: Some(events) };
        trace.doubts(recorder.doubts());

        let asked = Asked {
            scope: Scope::new(plan.filter.clone(), trace.shared.shows_arguments),
            user_frames: plan.stacks != Stacks::None,
            kernel_frames: plan.kernel_frames,
            whole_cpus: targets == [Target::AllCpus],
        };
        let converter = Converter::new(Contents::Session(asked), Resolver::new(symbolizer(), Addresses::Mappings));
        Ok(Self { recorder, converter, clear_period: plan.clear_period, cleared: Instant::now() })
    }
}

impl Source for Sampler {
    fn control(&self) -> Option<Control> {
        Some(self.recorder.control())
    }

    fn idle_for(&self) -> Duration {
        Duration::ZERO
    }

    fn advance(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.recorder.pump(&mut self.converter.sink(trace.streams()), TICK).map_err(|error| error.to_string())?;
        if self.cleared.elapsed() >= self.clear_period {
            trace.doubts(self.converter.resolver.doubts(self.recorder.context()));
            self.converter.resolver.symbolizer = symbolizer();
            self.cleared = Instant::now();
        }
        if self.recorder.ended() {
            trace.doubt(stopped(TARGETS_EXITED));
        }
        Ok(())
    }

    fn flush(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.recorder.flush(&mut self.converter.sink(trace.streams())).map_err(|error| error.to_string())
    }

    fn finish(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        let summary = self.recorder.finish(&mut self.converter.sink(trace.streams()));
        trace.doubts(summary.map_err(|error| error.to_string())?.doubts());
        trace.doubts(self.converter.resolver.doubts(self.recorder.context()));
        if self.converter.has_unequal_periods(0) {
            trace.doubt(Doubt::new(Kind::UNEQUAL_PERIODS));
        }
        Ok(())
    }
}
