//! From a sample to numbers that stand for its thread and its frames: what a profile and a walk have in common.

mod command_lines;
mod focus;
mod locator;
mod places;
mod shares;

pub(crate) use locator::Strays;
pub(crate) use places::{Place, Places};
pub(crate) use shares::{Affected, derive_doubts};

use crate::event::Event;
use crate::intern::NONE;
use crate::model;
use crate::options::Options;
use command_lines::CommandLines;
use locator::Locator;
use perfuse_data::Header;
use perfuse_recorder::model::{Context, Frame, Sample};
use perfuse_records::doubt::Doubt;
use perfuse_records::{Branch, CpuMode, Record};
use perfuse_stacks::Tracker;

const RECENT_THREADS: usize = 64;

/// A thread, and its name as a number in the code's strings.
#[derive(Clone, Copy)]
struct NamedThread {
    tid: u32,
    comm: u32,
}

pub(crate) struct Resolver {
    pub(crate) places: Places,
    locator: Locator,
    /// `None` unless samples are told apart by them.
    command_lines: Option<CommandLines>,
    /// Forgotten at any record that may change a name.
    recent_threads: [Option<NamedThread>; RECENT_THREADS],
}

impl Resolver {
    pub(crate) fn new(options: &Options, strays: Strays) -> Self {
        Self {
            places: Places::new(options),
            locator: Locator::new(strays),
            command_lines: None,
            recent_threads: [None; RECENT_THREADS],
        }
    }

    /// Tells samples apart by the command lines in a header, if the options ask for that.
    pub(crate) fn use_command_lines(&mut self, header: &Header, options: &Options) {
        let texts = &mut self.places.code.command_lines;
        self.command_lines = options.needs_command_lines().then(|| CommandLines::new(header, texts));
    }

    /// Takes any record but a sample.
    pub(crate) fn observe(&mut self, record: &Record) {
        if matches!(record, Record::Comm(_) | Record::Fork(_) | Record::Exit(_)) {
            self.recent_threads.fill(None);
        }
    }

    /// All that tells a sample from others but its stack, for its first value.
    #[inline]
    pub(crate) fn context_of(&mut self, sample: &Sample, tracker: &Tracker) -> model::Context {
        let tid = sample.task.map_or(NONE, |task| task.tid);
        let labels = sample.labels.iter().map(|label| (label.key, label.value));
        model::Context {
            event: sample.values.first().map_or(0, |value| value.event as u32),
            pid: sample.pid().unwrap_or(NONE),
            tid,
            cpu: sample.cpu.unwrap_or(NONE),
            comm: self.comm(tid, tracker),
            command_line: self.command_lines.as_ref().map_or(NONE, |lines| lines.at(sample.pid(), sample.time)),
            labels: if sample.labels.is_empty() { NONE } else { self.places.code.intern_labels(labels) },
            waker: NONE,
            activity: model::Activity::Running,
            status: sample.stack.status,
            repeat: false,
        }
    }

    /// Appends a location for each frame.
    #[inline]
    pub(crate) fn locate(&mut self, context: &Context, pid: Option<u32>, frames: &[Frame], locations: &mut Vec<u32>) {
        self.locator.locate(&mut self.places, context, pid, frames, locations);
    }

    /// The location of a frame.
    #[inline]
    pub(crate) fn locate_one(&mut self, context: &Context, pid: Option<u32>, frame: Frame) -> u32 {
        self.locator.locate_one(&mut self.places, context, pid, frame)
    }

    /// Appends the locations of a branch's target and of its source.
    pub(crate) fn locate_branch(&mut self, context: &Context, pid: Option<u32>, branch: &Branch, into: &mut Vec<u32>) {
        let frame_at = |address| {
            let is_in = |mode| context.space(pid, mode).is_some_and(|space| space.mapping(address).is_some());
            let mode = if !is_in(CpuMode::User) && is_in(CpuMode::Kernel) { CpuMode::Kernel } else { CpuMode::User };
            Frame::Instruction { mode, address }
        };
        self.locate(context, pid, &[frame_at(branch.to()), frame_at(branch.from())], into);
    }

    /// From now on, the addresses of a function are not told apart.
    pub(crate) fn merge_functions(&mut self, tracker: &Tracker) {
        self.locator.clear();
        self.places.merge_functions(tracker);
    }

    /// The present name of a thread, as a number in the code's strings.
    #[inline]
    fn comm(&mut self, tid: u32, tracker: &Tracker) -> u32 {
        let recent = &mut self.recent_threads[tid as usize % RECENT_THREADS];
        if let Some(thread) = recent.filter(|thread| thread.tid == tid) {
            return thread.comm;
        }
        let strings = &mut self.places.code.strings;
        let comm = match tracker.comm(tid) {
            Some(name) => strings.intern(name),
            None if tid == 0 => strings.intern("swapper"),
            None => strings.intern(&format!(":{}", tid as i32)),
        };
        *recent = Some(NamedThread { tid, comm });
        comm
    }

    /// Adds the doubts about names that are not there yet.
    pub(crate) fn add_doubts(&self, tracker: &Tracker, doubts: &mut Vec<Doubt>) {
        for doubt in self.places.doubts(tracker) {
            if !doubts.contains(&doubt) {
                doubts.push(doubt);
            }
        }
    }
}

/// A source's events with no samples yet, and then those of the memory that is [held](Event::held).
pub(crate) fn events_of(context: &Context) -> Vec<Event> {
    let mut events: Vec<_> = context.events().iter().map(Event::new).collect();
    let held = events.iter().find(|event| event.heap.is_some()).map(Event::held);
    events.extend(held.into_iter().flatten());
    events
}
