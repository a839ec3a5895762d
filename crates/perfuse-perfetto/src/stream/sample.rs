//! The packet of a sample, and the account that is kept of them.

use super::{Interner, NEEDS_STATE, Output, Stream};
use crate::proto::trace::{Packet, PerfSample, Process, ProcessTree, Thread};
use perfuse_recorder::model::{self, Task};
use perfuse_records::CpuMode;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{Status, Stop};
use std::sync::Arc;

const SKIPPED_UNWINDING: u32 = 2;
const SKIPPED_QUEUE_FULL: u32 = 3;
const SKIPPED_OUT_OF_SCOPE: u32 = 4;

/// What became of the samples. Each is written, lost or dropped; the other fields count some of the written ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) written: u64,
    pub(crate) lost_in_kernel: u64,
    pub(crate) dropped: u64,
    pub(crate) complete: u64,
    pub(crate) joined: u64,
    pub(crate) truncated: u64,
    pub(crate) not_unwound: u64,
    pub(crate) out_of_scope: u64,
}

impl Totals {
    pub(crate) fn by_name(&self) -> [(&'static str, u64); 8] {
        [
            ("written", self.written),
            ("lost_in_kernel", self.lost_in_kernel),
            ("dropped", self.dropped),
            ("complete", self.complete),
            ("joined", self.joined),
            ("truncated", self.truncated),
            ("not_unwound", self.not_unwound),
            ("out_of_scope", self.out_of_scope),
        ]
    }
}

/// What there is to say about a sample's stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stack {
    /// None was asked for, or only a part, and the frames are all of that.
    AsAsked,
    /// How the walk of the user's stack went.
    Walked(Status, Option<Stop>),
    OutOfScope,
    QueueFull,
}

#[derive(Debug)]
pub(crate) struct Sample<'a> {
    pub(crate) time: u64,
    pub(crate) cpu: u32,
    /// None for a reading of counters.
    pub(crate) task: Option<Task>,
    pub(crate) mode: CpuMode,
    /// Running totals on this CPU: the timebase, then the followers.
    pub(crate) counts: &'a [u64],
    pub(crate) stack: Stack,
}

/// What a trace calls a thread.
#[derive(Debug)]
pub(crate) struct ThreadName<Name> {
    pub(crate) task: Task,
    pub(crate) name: Name,
    /// Changes with what there is to say of its process.
    pub(crate) edition: Option<u64>,
}

fn cpu_mode(mode: CpuMode) -> u32 {
    match mode {
        CpuMode::Kernel => 1,
        CpuMode::User => 2,
        CpuMode::Hypervisor => 3,
        CpuMode::GuestKernel => 4,
        CpuMode::GuestUser => 5,
        _ => 0,
    }
}

/// The nearest `StackUnwindError`.
fn unwind_error(stop: Option<Stop>) -> u32 {
    match stop {
        Some(Stop::EndOfDump | Stop::BadFrame) => 2,
        Some(Stop::Unsupported) => 4,
        Some(Stop::NoMapping) => 5,
        Some(Stop::TooDeep) => 6,
        Some(Stop::NoFile) => 8,
        _ => 3,
    }
}

impl<O: Output> Stream<O> {
    /// Comes first for each sample. If there is no room for it, it is counted as dropped and this returns false.
    pub(crate) fn admit(&mut self) -> bool {
        if !self.output.is_full() {
            self.catch_up();
            return true;
        }
        if !self.gap {
            self.doubt(Doubt::new(Kind::SERVICE_BEHIND));
        }
        self.drop_samples(1);
        false
    }

    /// Writes the name of a thread and what `process` says of its process, unless the trace has them.
    pub(crate) fn name(&mut self, time: u64, thread: ThreadName<&Arc<str>>, process: impl FnOnce() -> Process) {
        let ThreadName { task, name, edition } = thread;
        let is_same =
            |known: &ThreadName<Arc<str>>| known.task == task && known.name == *name && known.edition == edition;
        if self.named.get(&task.tid).is_some_and(is_same) {
            return;
        }
        self.named.insert(task.tid, ThreadName { task, name: name.clone(), edition });
        let thread = Thread { tid: Some(task.tid), name: name.to_string(), tgid: Some(task.pid) };
        let process_tree = Some(Box::new(ProcessTree { processes: vec![process()], threads: vec![thread] }));
        self.put(&Packet { timestamp: Some(time), sequence_flags: NEEDS_STATE, process_tree, ..Packet::default() });
    }

    /// Takes the frames of the next sample, leaf first.
    pub(crate) fn frames(&mut self) -> &mut Interner {
        &mut self.interner
    }

    pub(crate) fn write(&mut self, sample: &Sample<'_>) {
        let mut error = None;
        let mut skipped_reason = None;
        let mut skip = |total: &mut u64, reason| {
            *total += 1;
            skipped_reason = Some(reason);
        };
        let empty = self.interner.stack_is_empty();
        let totals = &mut self.totals;
        totals.written += 1;
        match sample.stack {
            Stack::AsAsked => {}
            Stack::OutOfScope => skip(&mut totals.out_of_scope, SKIPPED_OUT_OF_SCOPE),
            Stack::QueueFull => skip(&mut totals.not_unwound, SKIPPED_QUEUE_FULL),
            // A kernel thread, or a process on its way in or out, has no user stack to miss.
            Stack::Walked(Status::None, _) if sample.mode != CpuMode::User && empty => {
                skip(&mut totals.out_of_scope, SKIPPED_OUT_OF_SCOPE);
            }
            Stack::Walked(..) if empty => skip(&mut totals.not_unwound, SKIPPED_UNWINDING),
            Stack::Walked(Status::Joined, _) => totals.joined += 1,
            Stack::Walked(Status::Truncated, stop) => {
                totals.truncated += 1;
                error = Some(unwind_error(stop));
                self.interner.push_marker(model::Stack::TRUNCATED);
            }
            Stack::Walked(..) => totals.complete += 1,
        }
        let mut follower_counts = std::mem::take(&mut self.follower_counts);
        follower_counts.clear();
        follower_counts.extend(sample.counts.iter().skip(1));
        let perf_sample = Some(PerfSample {
            cpu: Some(sample.cpu),
            pid: sample.task.map(|task| task.pid),
            tid: sample.task.map(|task| task.tid),
            callstack_iid: self.interner.take_stack(),
            cpu_mode: cpu_mode(sample.mode),
            timebase_count: sample.counts.first().copied(),
            follower_counts,
            unwind_error: error,
            skipped_reason,
            ..PerfSample::default()
        });
        let timestamp = Some(sample.time);
        let interned_data = self.interner.take_new();
        let packet = Packet { timestamp, sequence_flags: NEEDS_STATE, interned_data, perf_sample, ..Packet::default() };
        self.put(&packet);
        self.follower_counts = packet.perf_sample.map(|sample| sample.follower_counts).unwrap_or_default();
    }
}
