//! The events that samples count for.

use perfuse_records::tracepoint::Format;
use perfuse_sys::*;

/// The name under which perf and we record waiting time.
pub(crate) const OFF_CPU: &str = "offcpu-time";

/// What the [values](super::Value) of an event measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Nanoseconds off the CPU.
    OffCpuTime,
    /// Bytes of memory.
    Bytes,
    /// Occurrences of the event, which stand for no length of time.
    Count,
}

/// An event that samples are delivered for.
#[derive(Clone, Debug)]
pub struct EventInfo {
    name: String,
    attr: perf_event_attr,
    unit: Unit,
    pub(crate) format: Option<Format>,
}

impl EventInfo {
    /// An event whose unit follows from its name and attributes.
    pub fn new(name: impl Into<String>, attr: perf_event_attr) -> Self {
        let name = name.into();
        let unit = match (attr.type_, attr.config) {
            _ if name.starts_with(OFF_CPU) => Unit::OffCpuTime,
            (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK | PERF_COUNT_SW_TASK_CLOCK) => Unit::CpuTime,
            _ => Unit::Count,
        };
        Self { name, attr, unit, format: None }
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
