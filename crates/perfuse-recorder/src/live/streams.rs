//! The events as the kernel has them, and as sinks see them.

use crate::model::{Derived, EventInfo};
use perfuse::Event;
use perfuse::sample::{Clock, SampledEvent, Sampler};
use perfuse_records::Layout;
use perfuse_records::tracepoint::Format;
use perfuse_sys::*;

/// Side-band records have rings of their own, as a flood of samples could crowd them out.
#[derive(Debug)]
pub(super) struct Samplers {
    pub(super) samples: Sampler,
    pub(super) side_band: Sampler,
    /// The rings of samples cannot fill up between two prompt passes.
    pub(super) is_roomy: bool,
}

/// One of the kernel's events. Those of the samples are numbered first, then that of the side band.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stream {
    pub(super) layout: Layout,
    pub(super) role: Role,
}

/// What one of the kernel's events is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its samples are those of an [`EventInfo`], which may have a stream for each kind of core and size of dump.
    Sampled { event: usize },
    /// The first event at `factor` times its rate, for [young tasks](super::young).
    Young { factor: u64 },
    /// The first event, from [stopped threads](super::stopped). A record's period is how many samples it stands for.
    Stopped,
    /// It samples threads as they leave the CPU, once in so many switches, for the event that waits are samples of.
    Leaving { event: usize, switches: u64 },
    /// It samples threads as they wake others.
    Waking { event: usize },
    /// It samples the starts of timed calls.
    Entering { event: usize },
    /// It samples their ends.
    Returning { event: usize, has_stack: bool },
    /// It takes the messages of the library that samples the [heap](super::heap).
    Heap { event: usize },
    /// It takes no samples.
    Counter,
    /// It reports mappings, names, forks, exits and switches.
    SideBand,
}

impl Role {
    /// The event that its samples serve.
    pub(super) fn event(self) -> Option<usize> {
        match self {
            Self::Sampled { event } | Self::Leaving { event, .. } | Self::Waking { event } => Some(event),
            Self::Entering { event } | Self::Returning { event, .. } | Self::Heap { event } => Some(event),
            Self::Young { .. } | Self::Stopped => Some(0),
            Self::Counter | Self::SideBand => None,
        }
    }

    /// How many samples a sink misses if this many of the stream's records are lost.
    pub(super) fn samples_in(self, records: u64) -> u64 {
        if let Self::Young { factor } = self { records.div_ceil(factor) } else { records }
    }
}

/// What a sample of an event stands for, given the period that it states.
pub(super) fn period_of(event: &EventInfo, stated: Option<u64>) -> u64 {
    // The kernel's timer is no faster than this, but samples state whatever was asked for.
    const MIN_CLOCK_PERIOD: u64 = 10_000;
    let period = stated.unwrap_or_else(|| event.default_period());
    if event.is_clock() { period.max(MIN_CLOCK_PERIOD) } else { period }
}

/// How many samples an event takes a second on a busy CPU, if they come at a steady pace.
pub(super) fn steady_rate(event: &EventInfo) -> Option<u64> {
    let of_clock = || event.is_clock().then(|| 1_000_000_000 / period_of(event, None));
    event.attr().freq().then_some(event.attr().sample_period).or_else(of_clock)
}

/// The first event, if its samples stand for a fixed length of CPU time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timer {
    /// In nanoseconds.
    pub(super) period: u64,
    pub(super) is_user_only: bool,
}

impl Timer {
    pub(super) fn of(event: &EventInfo) -> Option<Self> {
        let timer = Self { period: period_of(event, None), is_user_only: event.attr().exclude_kernel() };
        (event.is_clock() && !event.attr().exclude_user()).then_some(timer)
    }
}

/// Describes an event by one of the parts that it was opened as.
pub(super) fn sampled_event(event: &Event, part: &SampledEvent) -> EventInfo {
    let mut attr = *part.attr();
    if event.encodings().len() > 1 && matches!(attr.type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE) {
        // The upper half names the PMU of one kind of core.
        attr.config &= u64::from(u32::MAX);
    }
    let mut info = EventInfo::new(part.name(), attr);
    let format = event.tracepoint().and_then(|tracepoint| tracepoint.format().ok());
    info.format = format.and_then(|text| Format::parse(&text).ok());
    info
}

/// One of the recorder's own events, numbered as `perf record --off-cpu` does that of waits.
pub(super) fn derived_event(derived: Derived, has_stacks: bool, clock: Clock) -> EventInfo {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_ADDR | if has_stacks { PERF_SAMPLE_CALLCHAIN } else { 0 };
    attr.set_exclude_kernel(derived != Derived::Waits);
    attr.set_use_clockid(true);
    attr.clockid = clock.id();
    EventInfo::new(derived.name(), attr)
}

/// Whether an event needs a counter, of which there may be too few.
pub(super) fn uses_pmu(attr: &perf_event_attr) -> bool {
    !matches!(attr.type_, PERF_TYPE_SOFTWARE | PERF_TYPE_TRACEPOINT | PERF_TYPE_BREAKPOINT)
}
