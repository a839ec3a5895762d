//! The sink that makes packets of samples, whether they come from a recorder or from a file.

mod frames;
mod names;
mod scope;
mod tallies;

pub(crate) use frames::{Addresses, Resolver};
pub(crate) use scope::Scope;

use crate::proto::trace::Process;
use crate::stream::{self, Output, Stack, Stream, ThreadName};
use perfuse_recorder::model::{Context, Frame, Loss, LossCause, Marker, Sample, Sink, Skip, Task};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, Record, SampleId};
use perfuse_stacks::{ModuleId, Status, Tracker};
use std::io;
use tallies::Tallies;

/// What a trace is made of.
#[derive(Debug)]
pub(crate) enum Contents {
    /// What a config asks of one group of events, in one stream.
    Session(Asked),
    /// All that a recording has, in a stream for each event.
    Recording {
        /// For each of the recording's events. The parts of a hybrid CPU's event share one.
        stream_of_event: Vec<usize>,
    },
}

#[derive(Debug)]
pub(crate) struct Asked {
    pub(crate) scope: Scope,
    pub(crate) user_frames: bool,
    pub(crate) kernel_frames: bool,
    /// Whether the counters are those of whole CPUs, and not of threads.
    pub(crate) whole_cpus: bool,
}

impl Contents {
    fn has(&self, frame: Frame) -> bool {
        let Self::Session(asked) = self else { return true };
        match frame {
            // The sample is marked as skipped, as `traced_perf` would.
            Frame::Marker(Marker::NoStack) => false,
            _ if frame.mode().is_some_and(|mode| mode != CpuMode::User) => asked.kernel_frames,
            _ => asked.user_frames,
        }
    }

    fn describe(&self, stack: &perfuse_recorder::model::Stack) -> Stack {
        let is_walked = match self {
            Self::Session(asked) => asked.user_frames,
            Self::Recording { .. } => stack.status != Status::None,
        };
        match stack.skipped {
            Some(Skip::Unwanted) => Stack::OutOfScope,
            Some(_) => Stack::QueueFull,
            None if is_walked => Stack::Walked(stack.status, stack.stop),
            None => Stack::AsAsked,
        }
    }
}

/// What a [`TraceSink`] keeps from one delivery to the next.
#[derive(Debug)]
pub(crate) struct Converter {
    pub(crate) resolver: Resolver,
    contents: Contents,
    /// For each stream.
    tallies: Vec<Tallies>,
    /// The stream of the last sample. It takes the losses, which belong to no event.
    latest: usize,
    /// Kept between samples, so that they need no allocation.
    readings: Vec<u64>,
}

impl Converter {
    pub(crate) fn new(contents: Contents, resolver: Resolver) -> Self {
        let tallies = match &contents {
            Contents::Session(asked) => vec![Tallies::new(!asked.whole_cpus)],
            Contents::Recording { stream_of_event } => stream_of_event.iter().map(|_| Tallies::new(false)).collect(),
        };
        Self { resolver, contents, tallies, latest: 0, readings: Vec::new() }
    }

    pub(crate) fn sink<'a, O>(&'a mut self, streams: &'a mut [Stream<O>]) -> TraceSink<'a, O> {
        TraceSink { converter: self, streams }
    }

    /// Whether a view that counts the samples of this stream is skewed.
    pub(crate) fn has_unequal_periods(&self, stream: usize) -> bool {
        self.tallies.get(stream).is_some_and(Tallies::has_unequal_periods)
    }
}

pub(crate) struct TraceSink<'a, O> {
    converter: &'a mut Converter,
    streams: &'a mut [Stream<O>],
}

impl<O: Output> TraceSink<'_, O> {
    fn write(&mut self, index: usize, period: u64, sample: &Sample<'_>, context: &Context) {
        let Converter { resolver, contents, tallies, latest, readings } = &mut *self.converter;
        let stream = &mut self.streams[index];
        *latest = index;
        let time = sample.time.unwrap_or(0);
        let cpu = sample.cpu.unwrap_or(0);
        let counts = tallies[index].add(cpu, sample.task.map_or(0, |task| task.tid), readings, period);
        stream.advance_to(time);
        if !stream.admit() {
            return;
        }
        if sample.cpu.is_none() {
            stream.doubt(Doubt::new(Kind::CPUS_UNKNOWN));
        }
        let stack = contents.describe(sample.stack);
        if let Some(task) = sample.task.filter(|_| stack != Stack::OutOfScope) {
            name_thread(stream, time, task, contents, context.processes());
        }
        if sample.stack.skipped.is_none() {
            let frames = sample.stack.frames.iter().copied().filter(|&frame| contents.has(frame));
            resolver.push_all(stream.frames(), frames, sample.pid(), context);
        }
        let mode = sample.record.map(|record| record.cpu_mode()).or(sample.stack.leaf().mode());
        let mode = mode.unwrap_or(CpuMode::User);
        stream.write(&stream::Sample { time, cpu, task: sample.task, mode, counts, stack });
    }
}

fn name_thread<O: Output>(stream: &mut Stream<O>, time: u64, task: Task, contents: &Contents, tracker: &Tracker) {
    let Some(name) = tracker.comm(task.tid) else { return };
    let program = match contents {
        Contents::Session(asked) => asked.scope.program(task.pid),
        Contents::Recording { .. } => None,
    };
    let edition = program.map(|program| program.edition).or_else(|| tracker.life(task.pid));
    stream.name(time, ThreadName { task, name, edition }, || {
        let comm = || tracker.comm(task.pid).map(|name| name.to_string()).into_iter().collect();
        let cmdline = program.map_or_else(comm, |program| program.command_line.clone());
        Process { pid: Some(task.pid), ppid: tracker.parent(task.pid), cmdline }
    });
}

impl<O: Output> Sink for TraceSink<'_, O> {
    fn wants(&mut self, pid: u32, context: &Context) -> bool {
        match &mut self.converter.contents {
            Contents::Session(asked) => asked.scope.admits(pid, context.processes()),
            Contents::Recording { .. } => true,
        }
    }

    fn sample(&mut self, sample: &Sample<'_>, context: &Context) -> io::Result<()> {
        for value in sample.values {
            match &self.converter.contents {
                Contents::Recording { stream_of_event } => {
                    self.write(stream_of_event[value.event], value.amount, sample, context);
                }
                Contents::Session(asked) => {
                    let counts = sample.record.and_then(|record| record.counts());
                    // A thread's event also stands still while the thread is on another CPU.
                    let took_turns =
                        counts.as_ref().is_some_and(|counts| counts.time_running() < counts.time_enabled());
                    if took_turns && asked.whole_cpus {
                        self.streams[0].doubt(Doubt::new(Kind::SAMPLED_IN_TURNS));
                    }
                    self.converter.readings.clear();
                    self.converter
                        .readings
                        .extend(counts.iter().flat_map(|counts| counts.iter()).map(|count| count.value));
                    self.write(0, value.amount, sample, context);
                    // The followers are among the timebase's counts.
                    break;
                }
            }
        }
        Ok(())
    }

    fn record(&mut self, record: &Record<'_>, _: SampleId, _: &Context) -> io::Result<()> {
        if let (Record::Exit(task), Contents::Session(_)) = (record, &self.converter.contents) {
            self.converter.tallies[0].exited(task.tid);
        }
        Ok(())
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        let stream = &mut self.streams[self.converter.latest];
        match loss.cause {
            LossCause::Kernel => stream.lose(loss.cpu, loss.count),
            _ => stream.drop_samples(loss.count),
        }
        Ok(())
    }

    fn release(&mut self, modules: &[ModuleId], _: &Context) {
        self.converter.resolver.release(modules);
    }

    fn doubt(&mut self, doubt: &Doubt) {
        self.streams[self.converter.latest].doubt(doubt.clone());
    }
}
