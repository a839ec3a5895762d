//! A sample with its stack unwound.

use crate::EventInfo;
use perfuse_records::{CpuMode, SampleBuilder};
use perfuse_stacks::{Status, Stop};
use perfuse_sys::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
use std::io;

/// Why a sample has no user stack although one was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// The sink did not [want](crate::Sink::wants) it.
    Unwanted,
    /// Too much was [waiting to be unwound](crate::Config::queue_limit).
    QueueFull,
}

/// Where a thread was.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stack {
    pub(crate) ip: u64,
    pub(crate) mode: CpuMode,
    /// As in a file: each part that is not empty follows its marker.
    pub(crate) chain: Vec<u64>,
    pub(crate) user_at: usize,
    pub(crate) stop: Option<Stop>,
    pub(crate) status: Option<Status>,
}

impl Stack {
    pub(crate) fn reset(&mut self, ip: u64, mode: CpuMode, kernel: impl Iterator<Item = u64>) {
        (self.ip, self.mode, self.status, self.stop) = (ip, mode, None, None);
        self.chain.clear();
        self.add_part(PERF_CONTEXT_KERNEL, |chain| chain.extend(kernel));
        self.user_at = self.chain.len();
    }

    pub(crate) fn add_user<T>(&mut self, fill: impl FnOnce(&mut Vec<u64>) -> T) -> T {
        self.add_part(PERF_CONTEXT_USER, fill)
    }

    fn add_part<T>(&mut self, marker: u64, fill: impl FnOnce(&mut Vec<u64>) -> T) -> T {
        self.chain.push(marker);
        let start = self.chain.len();
        let result = fill(&mut self.chain);
        if self.chain.len() == start {
            self.chain.pop();
        }
        result
    }

    pub(crate) fn kernel(&self) -> &[u64] {
        self.chain.get(1..self.user_at).unwrap_or_default()
    }

    pub(crate) fn user(&self) -> &[u64] {
        self.chain.get(self.user_at + 1..).unwrap_or_default()
    }
}

/// All of a sample but its stack.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts<'a> {
    pub(crate) event: usize,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) cpu: u32,
    pub(crate) time: u64,
    pub(crate) period: u64,
    pub(crate) address: Option<u64>,
    pub(crate) raw: Option<&'a [u8]>,
    pub(crate) counts: &'a [u64],
    pub(crate) skipped: Option<Skip>,
    pub(crate) estimated: bool,
    /// The stack is that of another sample.
    pub(crate) borrowed: bool,
    pub(crate) exact_ip: bool,
}

/// A sample, as a [`Sink`](crate::Sink) gets it.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub(crate) facts: Facts<'a>,
    pub(crate) stack: &'a Stack,
    pub(crate) info: &'a EventInfo,
}

impl<'a> Sample<'a> {
    /// Its event's place in [`Recorder::events`](crate::Recorder::events).
    pub fn event(&self) -> usize {
        self.facts.event
    }

    /// The process.
    pub fn pid(&self) -> u32 {
        self.facts.pid
    }

    /// The thread.
    pub fn tid(&self) -> u32 {
        self.facts.tid
    }

    /// The CPU.
    pub fn cpu(&self) -> u32 {
        self.facts.cpu
    }

    /// Nanoseconds on the recorder's [clock](crate::Config::clock).
    pub fn time(&self) -> u64 {
        self.facts.time
    }

    /// How many events it stands for; for a clock, nanoseconds.
    pub fn period(&self) -> u64 {
        self.facts.period
    }

    /// The privilege level that [`ip`](Self::ip) belongs to.
    pub fn mode(&self) -> CpuMode {
        self.stack.mode
    }

    /// The instruction pointer, or 0 if it is unknown.
    pub fn ip(&self) -> u64 {
        self.stack.ip
    }

    /// The kernel's part of the stack, innermost first. All but the first are return addresses.
    pub fn kernel_frames(&self) -> &'a [u64] {
        self.stack.kernel()
    }

    /// The program's part of the stack, innermost first. All but the first are return addresses.
    pub fn user_frames(&self) -> &'a [u64] {
        self.stack.user()
    }

    /// Whether the user stack reaches the thread's outermost frame.
    pub fn status(&self) -> Status {
        match self.stack.status {
            Some(Status::Complete) if self.facts.borrowed => Status::Joined,
            status => status.unwrap_or(Status::None),
        }
    }

    /// Why unwinding ended early, if it did.
    pub fn stop(&self) -> Option<Stop> {
        self.stack.stop
    }

    /// Why the user stack was not unwound at all, if it was not.
    pub fn skipped(&self) -> Option<Skip> {
        self.facts.skipped
    }

    /// Whether this stands for the time of [short-lived](crate::Config::short_lived) tasks, and has no address.
    pub fn is_estimated(&self) -> bool {
        self.facts.estimated
    }

    /// The running totals of the event and then of its [followers](crate::Config::group), on this CPU and, unless whole
    /// CPUs are sampled, in this thread. It is empty if they were not asked for, or the kernel is too old to give them.
    pub fn counts(&self) -> &'a [u64] {
        self.facts.counts
    }

    /// The data address, if [addresses](crate::Config::addresses) are recorded.
    pub fn address(&self) -> Option<u64> {
        self.facts.address
    }

    /// The fields of a tracepoint.
    pub fn raw(&self) -> Option<&'a [u8]> {
        self.facts.raw
    }

    /// Appends the sample as a record of a `perf.data`, in the layout of its event's [`attr`](EventInfo::attr).
    ///
    /// # Errors
    /// If it is too large for a record, which takes tracepoint fields of more than 8 KiB.
    pub fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let Self { facts, stack, info } = self;
        let status: u16 = match self.status() {
            _ if facts.estimated => 5,
            Status::Complete => 1,
            Status::Joined => 2,
            Status::Truncated => 3,
            _ => 4,
        };
        let exact = if facts.exact_ip { perfuse_sys::PERF_RECORD_MISC_EXACT_IP } else { 0 };
        let sample = SampleBuilder::new().misc(status << 9 | exact).cpu_mode(stack.mode).id(info.id()).ip(stack.ip);
        let sample = sample.thread(facts.pid, facts.tid).time(facts.time).cpu(facts.cpu).period(facts.period);
        let sample = sample.address(facts.address.unwrap_or(0)).raw(facts.raw.unwrap_or_default());
        sample.callchain(&stack.chain).encode(&info.layout, out).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse::sample::Clock;

    /// Recordings that exist are read by these numbers.
    #[test]
    fn the_encoding_is_frozen() {
        let (info, mut stack) = (EventInfo::off_cpu(1, true, Clock::Monotonic), Stack::default());
        stack.reset(0xf0, CpuMode::Kernel, [0xf0].into_iter());
        stack.add_user(|chain| chain.extend([0x10, 0x20]));
        let kinds = [Status::Complete, Status::Joined, Status::Truncated, Status::None, Status::None];
        for (code, status) in (1..).zip(kinds) {
            stack.status = Some(status);
            let facts = Facts { pid: 3, tid: 3, time: 4, period: 5, estimated: code == 5, ..Facts::default() };
            let mut bytes = Vec::new();
            Sample { facts, stack: &stack, info: &info }.encode(&mut bytes).unwrap();
            assert_eq!(bytes[4..6], u16::to_ne_bytes(code << 9 | 1));
            let words: Vec<_> = bytes[8..].chunks(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap())).collect();
            assert_eq!(words, [2, 0xf0, 3 << 32 | 3, 4, 0, 5, 5, -128i64 as u64, 0xf0, -512i64 as u64, 0x10, 0x20]);
        }
    }
}
