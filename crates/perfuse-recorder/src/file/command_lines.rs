//! The command lines of the sampled processes.
//!
//! The kernel reports only that a process has begun or has called `exec`, so its arguments are read from procfs a moment
//! later. By then it may be running something else, or its id may be another's. The records that follow show that, and
//! the text is then thrown away.

use crate::model::{Context, Sample};
use perfuse::sample::Clock;
use perfuse::system;
use perfuse_data::CommandLine;
use perfuse_records::{Record, SampleId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A longer command line is cut.
const MAX_LENGTH: u64 = 32 << 10;
/// The most bytes that are kept for processes that have ended.
const MAX_ENDED: usize = 32 << 20;

/// A process between two changes of its program.
#[derive(Debug)]
struct Image {
    start: u64,
    reading: Option<Reading>,
    /// Its parent's, which is its own until it calls `exec`.
    inherited: Option<Arc<str>>,
    is_sampled: bool,
}

#[derive(Debug)]
struct Reading {
    text: Arc<str>,
    /// When it had been read.
    time: u64,
}

impl Image {
    /// The text, given that the image lasted until `end`.
    fn text(&self, end: u64) -> Option<&Arc<str>> {
        let reading = self.reading.as_ref().filter(|reading| reading.time < end);
        reading.map(|reading| &reading.text).or(self.inherited.as_ref())
    }

    fn line(&self, pid: u32, end: u64, known_until: u64) -> Option<CommandLine> {
        let text = self.text(known_until).filter(|_| self.is_sampled)?;
        Some(CommandLine::new(pid, self.start..end, &**text))
    }
}

#[derive(Debug)]
pub(super) struct CommandLines {
    clock: Option<Clock>,
    running: FxHashMap<u32, Image>,
    ended: Vec<CommandLine>,
    ended_bytes: usize,
    /// The process of the last sample, which has been marked.
    last_sampled: Option<u32>,
    /// All records up to this time have been seen.
    horizon: u64,
}

impl CommandLines {
    pub(super) fn new(context: &Context) -> Self {
        Self {
            clock: Clock::from_id(context.events()[0].attr().clockid),
            running: FxHashMap::default(),
            ended: Vec::new(),
            ended_bytes: 0,
            last_sampled: None,
            horizon: 0,
        }
    }

    #[inline]
    pub(super) fn sample(&mut self, sample: &Sample) {
        if sample.pid() != self.last_sampled {
            self.last_sampled = sample.pid();
            if let Some(image) = sample.pid().and_then(|pid| self.running.get_mut(&pid)) {
                image.is_sampled = true;
            }
        }
    }

    pub(super) fn record(&mut self, record: &Record, origin: SampleId) {
        let time = origin.time.unwrap_or(0);
        match record {
            Record::Fork(task) if task.pid == task.tid => {
                let parent = self.running.get(&task.parent_pid).filter(|_| !task.synthesized);
                let inherited = parent.and_then(|parent| parent.text(time)).cloned();
                self.begin(task.pid, time, inherited);
            }
            Record::Comm(comm) if comm.exec => self.begin(comm.pid, time, None),
            Record::Exit(task) if task.pid == task.tid => self.end(task.pid, time),
            _ => {}
        }
    }

    pub(super) fn caught_up(&mut self, time: u64) {
        self.horizon = time;
    }

    fn begin(&mut self, pid: u32, start: u64, inherited: Option<Arc<str>>) {
        self.end(pid, start);
        let words = system::command_line(pid, MAX_LENGTH);
        let reading =
            words.zip(self.clock).map(|(words, clock)| Reading { text: words.join(" ").into(), time: clock.now() });
        self.running.insert(pid, Image { start, reading, inherited, is_sampled: false });
    }

    fn end(&mut self, pid: u32, time: u64) {
        self.last_sampled = None;
        let line = self.running.remove(&pid).and_then(|image| image.line(pid, time, time));
        if let Some(line) = line.filter(|line| self.ended_bytes + size(line) <= MAX_ENDED) {
            self.ended_bytes += size(&line);
            self.ended.push(line);
        }
    }

    /// Those of the processes that have samples.
    pub(super) fn sampled(&self) -> Vec<CommandLine> {
        let running = self.running.iter().filter_map(|(&pid, image)| image.line(pid, u64::MAX, self.horizon));
        self.ended.iter().cloned().chain(running).collect()
    }

    /// Forgets the processes that ended before this time.
    pub(super) fn forget_before(&mut self, time: u64) {
        self.ended.retain(|line| line.times.end >= time);
        self.ended_bytes = self.ended.iter().map(size).sum();
    }
}

fn size(line: &CommandLine) -> usize {
    size_of::<CommandLine>() + line.text.len()
}
