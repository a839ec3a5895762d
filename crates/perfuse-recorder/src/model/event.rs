//! The events that samples count for.

use perfuse_records::tracepoint::Format;
use perfuse_sys::*;

/// An event whose samples the recorder derives from those of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Derived {
    Waits,
    Wakers,
    Calls,
    Allocations,
    Frees,
}

impl Derived {
    const ALL: [Self; 5] = [Self::Waits, Self::Wakers, Self::Calls, Self::Allocations, Self::Frees];

    /// Recordings that exist are read by these names. That of waits is also perf's.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Waits => "offcpu-time",
            Self::Wakers => "waker",
            Self::Calls => "call-time",
            Self::Allocations => "heap-allocated",
            Self::Frees => "heap-freed",
        }
    }

    fn unit(self) -> Unit {
        match self {
            Self::Waits => Unit::OffCpuTime,
            Self::Calls => Unit::CallTime,
            Self::Allocations => Unit::Bytes,
            Self::Wakers | Self::Frees => Unit::Mark,
        }
    }
}

/// What the [values](super::Value) of an event measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Nanoseconds off the CPU.
    OffCpuTime,
    /// Nanoseconds from a call to its return.
    CallTime,
    /// Bytes of memory.
    Bytes,
    /// Nothing to add up: a sample's [detail](super::Detail) says something of another sample.
    Mark,
    /// Occurrences of the event, which stand for no length of time.
    Count,
}

/// An event that samples are delivered for.
#[derive(Clone, Debug)]
pub struct EventInfo {
    name: String,
    attr: perf_event_attr,
    unit: Unit,
    pub(crate) derived: Option<Derived>,
    pub(crate) format: Option<Format>,
}

impl EventInfo {
    /// An event whose unit follows from its name and attributes.
    pub fn new(name: impl Into<String>, attr: perf_event_attr) -> Self {
        let name = name.into();
        let derived = Derived::ALL.into_iter().find(|&derived| match derived {
            Derived::Waits => name.starts_with(derived.name()),
            _ => name == derived.name() && (attr.type_, attr.config) == (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT),
        });
        let unit = match (attr.type_, attr.config) {
            (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK | PERF_COUNT_SW_TASK_CLOCK) => Unit::CpuTime,
            _ => Unit::Count,
        };
        Self { name, attr, unit: derived.map_or(unit, Derived::unit), derived, format: None }
    }

    /// The name, as it was typed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The event, rate and modes that the kernel took.
    pub fn attr(&self) -> &perf_event_attr {
        &self.attr
    }

    /// What its values measure.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// The value of a sample that states no period.
    pub(crate) fn default_period(&self) -> u64 {
        let setting = self.attr.sample_period.max(1);
        match self.unit {
            _ if !self.attr.freq() => setting,
            // The kernel turns the frequency of a clock into a fixed period.
            Unit::CpuTime => 1_000_000_000 / setting,
            _ => 1,
        }
    }

    pub(crate) fn is_clock(&self) -> bool {
        self.unit == Unit::CpuTime
    }

    /// Whether its times are those of `CLOCK_MONOTONIC`, which a jitdump's are too.
    pub(crate) fn is_monotonic(&self) -> bool {
        const CLOCK_MONOTONIC: i32 = 1;
        self.attr.use_clockid() && self.attr.clockid == CLOCK_MONOTONIC
    }
}
