//! The packet of a sample, and the account that is kept of them.

use super::{Interner, NEEDS_STATE, Output, Stream};
use crate::proto::trace::{Packet, PerfSample, Process, ProcessTree, Thread};
use perfuse_records::CpuMode;
use perfuse_stacks::{Status, Stop};
use std::hash::Hash;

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
    /// The process and the thread, unless this is a reading of counters.
    pub(crate) task: Option<(u32, u32)>,
    pub(crate) mode: CpuMode,
    /// Running totals on this CPU: the timebase, then the followers.
    pub(crate) counts: &'a [u64],
    pub(crate) stack: Stack,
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

impl<O: Output, K: Hash + Eq> Stream<O, K> {
    /// Comes first for each sample. If there is no room for it, it is counted as dropped and this returns false.
    pub(crate) fn admit(&mut self) -> bool {
        let full = self.output.is_full();
        if full {
            self.drop_samples(1)
        } else {
            self.catch_up()
        }
        !full
    }

    /// Writes the name of a thread and what `process` says of its process, unless the trace has them.
    pub(crate) fn name(&mut self, time: u64, (pid, tid): (u32, u32), name: &str, process: impl FnOnce() -> Process) {
        if self.named.get(&tid).is_some_and(|known| (known.0, &*known.1) == (pid, name)) {
            return;
        }
        self.named.insert(tid, (pid, name.into()));
        let thread = Thread { tid: Some(tid), name: name.into(), tgid: Some(pid) };
        let tree = ProcessTree { processes: vec![Process { pid: Some(pid), ..process() }], threads: vec![thread] };
        let process_tree = Some(Box::new(tree));
        self.put(&Packet { timestamp: Some(time), sequence_flags: NEEDS_STATE, process_tree, ..Packet::default() });
    }

    /// Has a thread and its process named again at its next sample.
    pub(crate) fn forget(&mut self, tid: u32) {
        self.named.remove(&tid);
    }

    /// Takes the frames of the next sample, leaf first.
    pub(crate) fn frames(&mut self) -> &mut Interner<K> {
        &mut self.interner
    }

    pub(crate) fn write(&mut self, sample: &Sample<'_>) {
        let (mut error, mut skipped_reason) = (None, None);
        let mut skip = |total: &mut u64, reason| {
            *total += 1;
            skipped_reason = Some(reason);
        };
        let (totals, empty) = (&mut self.totals, self.interner.stack_is_empty());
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
                self.interner.push_truncated();
            }
            Stack::Walked(..) => totals.complete += 1,
        }
        let mut follower_counts = std::mem::take(&mut self.follower_counts);
        follower_counts.clear();
        follower_counts.extend(sample.counts.iter().skip(1));
        let perf_sample = Some(PerfSample {
            cpu: Some(sample.cpu),
            pid: sample.task.map(|(pid, _)| pid),
            tid: sample.task.map(|(_, tid)| tid),
            callstack_iid: self.interner.take_stack(),
            cpu_mode: cpu_mode(sample.mode),
            timebase_count: sample.counts.first().copied(),
            follower_counts,
            unwind_error: error,
            skipped_reason,
            ..PerfSample::default()
        });
        let (timestamp, interned_data) = (Some(sample.time), self.interner.take_new());
        let packet = Packet { timestamp, sequence_flags: NEEDS_STATE, interned_data, perf_sample, ..Packet::default() };
        self.put(&packet);
        self.follower_counts = packet.perf_sample.map(|sample| sample.follower_counts).unwrap_or_default();
    }
}
