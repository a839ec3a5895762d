//! The pipeline's steps that make stacks, and that learn from them what later samples need.

use super::Stacks;
use super::delivery::Moment;
use super::pipeline::{Pipeline, Taken};
use super::queue::{SampleKey, Tag};
use super::sizes::MAX_DUMP;
use super::tops::StackDump;
use super::waits::{self, Sighting, WaitStack};
use crate::model::{Frame, Sink, Skip, Stack, Task};
use crate::stages::{Blocked, Capture, Extent, Outcome};
use perfuse::sample::Span;
use perfuse::system::BlockedThread;
use perfuse_records::{CpuMode, RawRecord, Record, Sample};
use perfuse_stacks::{Dump, Status, Stop};

/// How the stack of a sample was made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unwound {
    pub(super) outcome: Outcome,
    /// A reader took the CPU from its thread.
    pub(super) has_left_cpu: bool,
}

impl Pipeline {
    /// Has the dumps of the records that come next walked on several threads. [`end_walks`](Self::end_walks) must follow
    /// the last of them.
    pub(super) fn walk_ahead(&mut self, spans: &[Span<Tag>], bytes: &[u8]) {
        let mut samples = Vec::with_capacity(spans.len());
        for span in spans {
            let layout = &self.streams[span.origin.stream as usize].layout;
            let raw = RawRecord::new(&bytes[span.bytes.clone()], layout);
            let Some(Ok(sample)) = raw.ok().and_then(|raw| raw.as_sample()) else { continue };
            let task = task_of(&sample);
            let key = SampleKey { tid: task.tid, time: span.time };
            let reading =
                self.readings.as_ref().and_then(|it| it.take(task, span.origin.cpu, span.time, sample.cpu_mode()));
            self.early_readings.extend(reading.map(|reading| (key, reading)));
            samples.push((key, sample));
        }
        let dumps = samples.into_iter().map(|(key, sample)| {
            let capture = self.early_readings.get(&key).or_else(|| self.captures.get(&key));
            Dump { sample, beyond: capture.map_or(&[], |capture| &capture.beyond) }
        });
        self.delivery.stages.walk_ahead(dumps.collect());
    }

    pub(super) fn end_walks(&mut self) {
        self.delivery.stages.forget_walks();
        self.early_readings.clear();
    }

    /// Makes the sample's stack in [`Self::stack`].
    pub(super) fn unwind(&mut self, taken: Taken, sink: &mut dyn Sink) -> Unwound {
        let Taken { record, moment: Moment { task, time, .. }, event, tag } = taken;
        let key = SampleKey { tid: task.tid, time };
        let reading = (self.early_readings.remove(&key))
            .or_else(|| self.readings.as_ref()?.take(task, tag.cpu, time, record.cpu_mode()));
        let has_left_cpu = reading.is_some();
        let capture = reading.or_else(|| self.captures.remove(&key));
        let stages = &mut self.delivery.stages;
        let skipped = if sink.wants(task.pid, &stages.context) {
            tag.is_stripped.then_some(Skip::QueueFull)
        } else {
            Some(Skip::Unwanted)
        };
        let extent = if skipped.is_some() || self.stacks == Stacks::None { Extent::Kernel } else { Extent::Whole };
        let outcome = stages.unwind_uncounted(event, record, capture.as_ref(), extent, &mut self.stack);
        self.stack.skipped = skipped;
        if outcome.dump_needed.is_some() {
            self.learn_top(record, tag);
            self.learn_needs(task, record.user_stack().map_or(0, <[u8]>::len), capture.as_ref(), outcome);
        }
        capture.into_iter().for_each(|capture| self.needs.recycle(capture));
        Unwound { outcome, has_left_cpu }
    }

    /// Learns what a process needs from a record that the stages have seen.
    pub(super) fn follow_needs(&self, record: &Record) {
        match *record {
            Record::Comm(comm) if comm.exec => {
                self.tops.forget(comm.tid);
                self.needs.forget(comm.pid);
            }
            Record::Exit(exit) => {
                self.tops.forget(exit.tid);
                if !self.delivery.stages.context.processes().is_alive(exit.pid) {
                    self.needs.forget(exit.pid);
                }
            }
            Record::Fork(fork) if fork.pid == fork.tid => {
                self.needs.forget(fork.pid);
                if self.follows_tasks {
                    self.need_probe(fork.pid);
                }
            }
            Record::Mmap(mmap) if self.follows_tasks => self.need_probe(mmap.pid),
            _ => {}
        }
    }

    fn need_probe(&self, pid: u32) {
        if let Some(probe) = self.delivery.stages.runtimes().probe(pid) {
            self.needs.set_probe(pid, probe);
            self.readings.iter().for_each(|readings| readings.call_for(pid));
        }
    }

    /// Learns where a thread's stack ends from the dump that has just been unwound.
    fn learn_top(&self, record: &Sample, tag: Tag) {
        let Some(dump) = StackDump::of(record) else { return };
        let outermost = self.delivery.stages.walked().frames.last().and_then(|frame| frame.sp);
        match (self.stack.stop, outermost) {
            (None, Some(outermost)) => self.tops.reached(dump, outermost),
            (Some(Stop::EndOfDump), _) if tag.trimmed > 0 => self.tops.distrust(dump.tid),
            _ => {}
        }
    }

    /// Learns what a thread needs from the same.
    fn learn_needs(&mut self, task: Task, dump_bytes: usize, capture: Option<&Capture>, outcome: Outcome) {
        let walked = self.delivery.stages.walked();
        let Some(sp) = outcome.dump_needed.and_then(|_| walked.frames.first()?.sp) else { return };
        if outcome.language_frames.is_some() && capture.is_none_or(|capture| capture.probed.is_none()) {
            self.need_probe(task.pid);
        }
        let is_cut = self.stack.stop == Some(Stop::EndOfDump);
        let goes_beyond = capture.is_some_and(|capture| !capture.beyond.is_empty());
        if self.lull.changes_with(is_cut || goes_beyond) {
            self.needs.set_lull(self.lull.is_on());
        }
        if let Some(scheduler) = walked.scheduler {
            self.needs.grew_go_stack(task, scheduler);
            self.readings.iter().for_each(|readings| readings.call_for(task.pid));
        } else if is_cut {
            self.needs.was_cut(task, sp..sp.saturating_add(dump_bytes as u64), capture);
            self.readings.iter().for_each(|readings| readings.call_for(task.pid));
        } else if self.stack.stop.is_none() && goes_beyond {
            self.needs.was_whole(task.pid, sp, &walked.frames);
        }
    }

    /// Reads the stacks that waits lack from outside. That needs the right to trace a thread, but does not stop it.
    pub(super) fn look_for_stacks(&mut self) {
        let Some(mut waits) = self.waits.take() else { return };
        waits.look_for_stacks(|task| self.look_at(task));
        self.waits = Some(waits);
    }

    fn look_at(&mut self, task: Task) -> Option<Sighting> {
        let thread = BlockedThread::find(task.tid)?;
        self.dump.resize(MAX_DUMP as usize, 0);
        let length = thread.read_stack(&mut self.dump).ok()?;
        let capture = self.needs.capture(task, thread.sp, length);
        let kind = Some(waits::kind_of_blocked(&thread));
        let time = self.clock.now();
        if !thread.still_waits() {
            return None;
        }
        if self.stacks == Stacks::None {
            let stack = Stack::new(vec![Frame::Instruction { mode: CpuMode::User, address: thread.pc }], Status::None);
            return Some(Sighting { time, stack: WaitStack { stack, outcome: Outcome::default(), kind } });
        }
        let capture = capture.as_ref();
        let blocked = Blocked { task, pc: thread.pc, sp: thread.sp, dump: &self.dump[..length], capture };
        let outcome = self.delivery.stages.unwind_blocked(blocked, &mut self.stack);
        self.learn_needs(task, length, capture, outcome);
        Some(Sighting { time, stack: WaitStack { stack: self.stack.clone(), outcome, kind } })
    }
}

pub(super) fn task_of(sample: &Sample) -> Task {
    Task { pid: sample.pid().unwrap_or(0), tid: sample.tid().unwrap_or(0) }
}
