//! A sample with its stack unwound.

use super::{Detail, Stack};

/// A thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_structs, reason = "a pair that is built in place")]
pub struct Task {
    /// Its process.
    pub pid: u32,
    /// Its own id.
    pub tid: u32,
}

/// How much of one event a sample stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "a pair that is built in place")]
pub struct Value {
    /// The event's place in [`Context::events`](super::Context::events).
    pub event: usize,
    /// The period, in the event's [unit](super::EventInfo::unit).
    pub amount: u64,
}

/// Something that is true of a sample and that sums are kept apart by, such as the request that its thread was serving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "a pair that is built in place")]
pub struct Label<'a> {
    /// What is said.
    pub key: &'a str,
    /// Its value.
    pub value: &'a str,
}

impl Label<'_> {
    /// The key of the scope or task that a thread was in. Tables and graphs show it as "the label".
    pub const SCOPE: &'static str = "scope";
}

/// A sample, as a [`Sink`](super::Sink) gets it. A live recorder gives every sample a task, a CPU and a time; a file may
/// lack them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// The thread.
    pub task: Option<Task>,
    /// The CPU.
    pub cpu: Option<u32>,
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// What it stands for: one value, or one for each member of a group whose leader reads them all.
    pub values: &'a [Value],
    /// Its labels.
    pub labels: &'a [Label<'a>],
    /// Where the thread was.
    pub stack: &'a Stack,
    /// What else is known of a wait, a timed call or an allocation.
    pub detail: Detail,
    /// What the kernel wrote, with any data address, tracepoint fields, counts and branches. A wait or an estimate has
    /// no record.
    pub record: Option<&'a perfuse_records::Sample<'a>>,
}

impl<'a> Sample<'a> {
    /// A sample of which nothing else is known yet.
    #[inline]
    pub fn new(values: &'a [Value], stack: &'a Stack) -> Self {
        Self { task: None, cpu: None, time: None, values, labels: &[], stack, detail: Detail::None, record: None }
    }

    /// The sample of a record.
    #[inline]
    pub(crate) fn of(record: &'a perfuse_records::Sample<'a>, values: &'a [Value], stack: &'a Stack) -> Self {
        let task = record.pid().zip(record.tid()).map(|(pid, tid)| Task { pid, tid });
        Self { task, cpu: record.cpu(), time: record.time(), record: Some(record), ..Self::new(values, stack) }
    }

    /// The process.
    #[inline]
    pub fn pid(&self) -> Option<u32> {
        self.task.map(|task| task.pid)
    }
}
