//! A session that samples: a recorder, and the sink that makes packets of what it delivers.

use super::processes::Processes;
use super::tallies::Tallies;
use super::{Key, Source, TICK, Trace};
use crate::config::{Group, Sampling};
use crate::proto::trace::Process;
use crate::stream::{self, Function, Interner, Mapping, Place, Stack};
use perfuse::Target;
use perfuse_recorder::{Config, Context, Control, Loss, LossCause, Recorder, Sample, Sink, Skip, Stacks};
use perfuse_records::doubt::Doubt;
use perfuse_records::{CpuMode, Record, SampleId};
use perfuse_stacks::{ModuleKind, Space, Symbolizer, Tracker};
use std::io;
use std::time::{Duration, Instant};

pub(super) struct Sampler {
    recorder: Recorder,
    state: State,
    clear_period: Duration,
    cleared: Instant,
}

struct State {
    processes: Processes,
    tallies: Tallies,
    symbolizer: Symbolizer,
    user_stacks: bool,
    kernel_frames: bool,
    was_full: bool,
}

/// Names come from symbol tables alone: debug information would take a daemon's memory to hundreds of megabytes.
fn symbolizer() -> Symbolizer {
    Symbolizer::new().inlines(false).lines(false)
}

impl Sampler {
    pub(super) fn open(
        group: &Group,
        plan: &Sampling,
        targets: &[Target],
        trace: &mut Trace<'_>,
    ) -> perfuse::Result<Self> {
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
        let recorder = config.start(targets)?;

        let (title, mut events) = group.describe(Some(recorder.events()[0].attr()));
        events.process_shard_count = plan.filter.shard.map(|shard| shard.count);
        events.chosen_process_shard = plan.filter.shard.map(|shard| shard.chosen);
        trace.stream.description =
            stream::Description { title, clock: stream::clock_id(plan.clock), events: Some(events) };
        recorder.notes().iter().for_each(|note| trace.note(note));
        let state = State {
            processes: Processes::new(plan.filter.clone()),
            tallies: Tallies::new(targets != [Target::AllCpus]),
            symbolizer: symbolizer(),
            user_stacks: plan.stacks != Stacks::None,
            kernel_frames: plan.kernel_frames,
            was_full: false,
        };
        Ok(Self { recorder, state, clear_period: plan.clear_period, cleared: Instant::now() })
    }

    fn note_missing_names(&self, trace: &mut Trace<'_>) {
        self.state.symbolizer.notes(self.recorder.context().processes()).iter().for_each(|note| trace.note(note));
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
        self.recorder.pump(&mut Delivery(&mut self.state, trace), TICK).map_err(|error| error.to_string())?;
        if self.cleared.elapsed() >= self.clear_period {
            self.note_missing_names(trace);
            (self.state.symbolizer, self.cleared) = (symbolizer(), Instant::now());
        }
        if self.recorder.ended() {
            trace.note("the processes that the producer is confined to have exited");
        }
        Ok(())
    }

    fn flush(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        self.recorder.flush(&mut Delivery(&mut self.state, trace)).map_err(|error| error.to_string())
    }

    fn finish(&mut self, trace: &mut Trace<'_>) -> Result<(), String> {
        let summary = self.recorder.finish(&mut Delivery(&mut self.state, trace)).map_err(|error| error.to_string())?;
        // The cures after the semicolon are flags of `perfuse record`.
        for note in summary.notes().iter().filter(|note| !self.recorder.notes().contains(note)) {
            trace.note(note.split_once("; ").map_or(note, |(fact, _)| fact));
        }
        self.note_missing_names(trace);
        Ok(())
    }
}

struct Delivery<'a, 'b>(&'a mut State, &'a mut Trace<'b>);

impl Sink for Delivery<'_, '_> {
    fn wants(&mut self, pid: u32, context: &Context) -> bool {
        self.0.processes.in_scope(pid, context.processes())
    }

    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        let (Self(state, trace), tracker) = (self, context.processes());
        let (pid, tid, cpu, time) = match (sample.task, sample.cpu, sample.time) {
            (Some(task), Some(cpu), Some(time)) => (task.pid, task.tid, cpu, time),
            _ => return Ok(()),
        };
        let read = sample.record.and_then(|record| record.counts());
        let read: Vec<u64> = read.iter().flat_map(|counts| counts.iter()).map(|count| count.value).collect();
        let counts = state.tallies.add(cpu, tid, &read, sample.values[0].amount);
        if !trace.stream.admit() {
            if !std::mem::replace(&mut state.was_full, true) {
                trace.note("the service is not taking packets as fast as they come, so samples are dropped");
            }
            return Ok(());
        }
        let stack = match sample.stack.skipped {
            Some(Skip::Unwanted) => Stack::OutOfScope,
            Some(_) => Stack::QueueFull,
            None if state.user_stacks => Stack::Walked(sample.stack.status, sample.stack.stop),
            None => Stack::AsAsked,
        };
        if let Some(name) = tracker.comm(tid).filter(|_| stack != Stack::OutOfScope) {
            let process =
                || Process { pid: None, ppid: tracker.parent(pid), cmdline: state.processes.arguments(pid).into() };
            trace.stream.name(time, (pid, tid), name, process);
        }
        if sample.stack.skipped.is_none() {
            for frame in &sample.stack.frames {
                let is_asked =
                    |&mode: &CpuMode| if mode == CpuMode::User { state.user_stacks } else { state.kernel_frames };
                let space = frame.mode().filter(is_asked).and_then(|mode| context.space(Some(pid), mode));
                if let Some((space, address)) = space.zip(frame.lookup_address()) {
                    push_frame(trace.stream.frames(), &mut state.symbolizer, tracker, space, address);
                }
            }
        }
        trace.stream.write(&stream::Sample {
            time,
            cpu,
            task: Some((pid, tid)),
            mode: sample.stack.leaf().mode().unwrap_or(CpuMode::User),
            counts,
            stack,
        });
        Ok(())
    }

    fn record(&mut self, record: &Record<'_>, _: SampleId, _: &Context) -> io::Result<()> {
        if let Some(tid) = self.0.processes.observe(record) {
            self.1.stream.forget(tid);
        }
        if let Record::Exit(task) = record {
            self.0.tallies.exited(task.tid);
        }
        Ok(())
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        match loss.cause {
            LossCause::Kernel => self.1.stream.lose(loss.cpu, loss.count),
            _ => self.1.stream.drop_samples(loss.count),
        }
        Ok(())
    }

    fn doubt(&mut self, doubt: &Doubt) {
        self.1.note(&doubt.to_string());
    }
}

fn push_frame(frames: &mut Interner<Key>, symbolizer: &mut Symbolizer, tracker: &Tracker, space: &Space, address: u64) {
    let (location, symbolizer) = (space.locate(address), &mut *symbolizer);
    let module = tracker.module(location.module());
    let unlisted = module.kind() == ModuleKind::Jit && symbolizer.resolve(tracker, location).is_none();
    frames.push(Key { location, address, unlisted }, move || {
        let name = symbolizer.resolve(tracker, location).map_or("", |symbol| symbol.name());
        let functions = vec![Function { name, ..Function::default() }];
        if module.kind() == ModuleKind::Kernel {
            return Place::in_kernel(functions);
        }
        let offset = location.offset();
        let in_file = module.file_address(offset).unwrap_or(offset);
        let mut mapping = Mapping::of_file(module.path(), module.build_id(), in_file.wrapping_sub(offset));
        if let Some(mapped) = space.mapping(address) {
            (mapping.addresses, mapping.file_offset) = (mapped.start()..mapped.end(), mapped.offset());
        }
        Place { mapping, address: in_file, functions }
    });
}
