//! The records, as the kernel would write them.

use super::timeline::Switches;
use crate::live::existing;
use crate::live::queue::{Batch, Queue, SampleKey, Tag};
use crate::live::streams::{Role, Stream};
use crate::model::Task;
use crate::stages::Capture;
use perfuse::sample::Clock;
use perfuse::system::CodeMapping;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Comm, CpuMode, Layout, Printable, Record, RegisterAbi, SampleBuilder, SampleId, Switch};
use perfuse_sys::PERF_CONTEXT_USER;
use std::mem;
use std::sync::Arc;

const SAMPLES: u32 = 0;
const SIDE_BAND: u32 = 1;
const LEAVING: u32 = 2;
/// How many programs are named as left out.
const NAMED: usize = 5;

pub(super) fn streams(layout: Layout) -> Vec<Stream> {
    [Role::Stopped, Role::SideBand, Role::Leaving { event: 1, switches: 1 }].map(|role| Stream { layout, role }).into()
}

/// What was read of a stopped thread.
#[derive(Debug)]
pub(super) struct Observation {
    pub(super) task: Task,
    pub(super) cpu: u32,
    pub(super) pc: u64,
    pub(super) registers: Vec<u64>,
    pub(super) dump: Vec<u8>,
    pub(super) capture: Option<Capture>,
    /// It had lost its CPU in a system call.
    pub(super) had_given_way: bool,
}

#[derive(Debug)]
pub(super) struct Output {
    pub(super) clock: Clock,
    queue: Arc<Queue>,
    queue_limit: usize,
    layout: Layout,
    /// What has not been sent yet.
    unsent: Batch,
    /// That of the last batch.
    horizon: u64,
    /// The reader must act on a record while the target is still as that describes it.
    pub(super) is_urgent: bool,
    left_out: Vec<Vec<u8>>,
}

impl Output {
    pub(super) fn new(queue: Arc<Queue>, queue_limit: usize, layout: Layout, clock: Clock) -> Self {
        Self {
            clock,
            queue,
            queue_limit,
            layout,
            unsent: Batch::default(),
            horizon: 0,
            is_urgent: false,
            left_out: Vec::new(),
        }
    }

    /// Puts all that has been written into a batch that the queue has begun, and sends it.
    pub(super) fn send(&mut self, mut batch: Batch, horizon: u64) {
        mem::swap(&mut batch, &mut self.unsent);
        batch.progress = mem::take(&mut self.unsent.progress);
        batch.progress.horizon = horizon;
        self.horizon = horizon;
        self.is_urgent = false;
        self.queue.push(batch);
    }

    pub(super) fn raise(&mut self, doubt: Doubt) {
        self.unsent.doubts.push(doubt);
    }

    pub(super) fn left_out(&mut self, name: &[u8]) {
        if self.left_out.len() < NAMED && !self.left_out.iter().any(|known| known == name) {
            self.left_out.push(name.into());
            self.raise(Doubt::new(Kind::UNTRACEABLE).detail(format_args!("\"{}\"", Printable(name))));
        }
    }

    /// Counts a record as dropped if the queue is full, or it cannot be encoded.
    fn push(
        &mut self,
        stream: u32,
        cpu: u32,
        time: u64,
        stands_for: u64,
        encode: impl FnOnce(&Layout, &mut Vec<u8>) -> bool,
    ) -> bool {
        let tag = Tag::new(stream, cpu);
        let limit = if stream == SIDE_BAND { self.queue_limit.saturating_mul(2) } else { self.queue_limit };
        let mut is_written = false;
        if self.queue.bytes() + self.unsent.size() < limit {
            self.unsent.records.push_with(time, tag, |out| is_written = encode(&self.layout, out));
            self.unsent.records.spans.pop_if(|_| !is_written);
        }
        if !is_written {
            *self.unsent.dropped.entry(tag).or_default() += stands_for;
        }
        is_written
    }

    fn side_band(&mut self, task: Task, cpu: u32, time: u64, record: Record) {
        let id = SampleId {
            pid: Some(task.pid),
            tid: Some(task.tid),
            time: Some(time),
            cpu: Some(cpu),
            ..SampleId::default()
        };
        self.push(SIDE_BAND, cpu, time, 1, |layout, out| record.encode(layout, &id, out).is_ok());
    }

    fn announce(&mut self, task: Task, record: Record) {
        self.side_band(task, 0, self.clock.now(), record);
    }

    /// A process gets no mappings from its parent, as it may have replaced them by now.
    pub(super) fn born(&mut self, task: Task, parent: u32) {
        let mut fork = perfuse_records::Task::new(task.pid, task.tid, parent);
        fork.time = self.clock.now();
        fork.synthesized = task.pid == task.tid;
        self.announce(task, Record::Fork(fork));
    }

    pub(super) fn ended(&mut self, task: Task, parent: u32) {
        let mut exit = perfuse_records::Task::new(task.pid, task.tid, parent);
        exit.time = self.clock.now();
        self.announce(task, Record::Exit(exit));
    }

    pub(super) fn named(&mut self, task: Task, name: &[u8]) {
        self.announce(task, Record::Comm(Comm::new(task.pid, task.tid, name)));
    }

    pub(super) fn executed(&mut self, pid: u32, name: &[u8]) {
        let mut comm = Comm::new(pid, pid, name);
        comm.exec = true;
        self.announce(Task { pid, tid: pid }, Record::Comm(comm));
    }

    pub(super) fn mapped(&mut self, pid: u32, mapping: &CodeMapping) {
        self.is_urgent = true;
        self.announce(Task { pid, tid: pid }, existing::record_of(pid, mapping));
    }

    /// `waited_at` is where the thread spent the wait that is over, if that is known.
    pub(super) fn switched(&mut self, task: Task, cpu: u32, switches: Switches, waited_at: Option<&Observation>) {
        let switch = |out, preempted| {
            let mut switch = Switch::default();
            switch.out = out;
            switch.preempted = preempted;
            Record::Switch(switch)
        };
        if let Some(time) = switches.left {
            waited_at.into_iter().for_each(|seen| self.observed(LEAVING, seen, time, 1));
            self.side_band(task, cpu, time, switch(true, switches.was_preempted));
        }
        if let Some(time) = switches.returned {
            // The wait becomes a sample at this time, which must not come before those that have been sent.
            self.side_band(task, cpu, time.max(self.horizon), switch(false, false));
        }
        if let Some(time) = switches.blocked {
            self.is_urgent = true;
            self.side_band(task, cpu, time, switch(true, false));
        }
    }

    /// It becomes one sample for each period, so that every sample stands for the same time, as a clock's do.
    pub(super) fn sampled(&mut self, seen: &Observation, time: u64, periods: u64) {
        if periods > 0 {
            self.observed(SAMPLES, seen, time, periods);
        }
    }

    fn observed(&mut self, stream: u32, seen: &Observation, time: u64, samples: u64) {
        let chain = [PERF_CONTEXT_USER, seen.pc];
        let sample = SampleBuilder::new()
            .cpu_mode(CpuMode::User)
            .ip(seen.pc)
            .thread(seen.task.pid, seen.task.tid)
            .time(time)
            .cpu(seen.cpu)
            .period(samples)
            .callchain(&chain)
            .user_registers(RegisterAbi::Bits64, &seen.registers)
            .user_stack(&seen.dump);
        if self.push(stream, seen.cpu, time, samples, |layout, out| sample.encode(layout, out).is_ok())
            && let Some(capture) = &seen.capture
        {
            self.unsent.captures.insert(SampleKey { tid: seen.task.tid, time }, capture.clone());
        }
    }
}
