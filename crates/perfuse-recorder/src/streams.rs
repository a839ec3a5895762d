//! The events as the kernel has them, and as sinks see them.

use crate::model::{EventInfo, OFF_CPU};
use perfuse::sample::{Clock, SampledEvent};
use perfuse_records::Layout;
use perfuse_records::tracepoint::Format;
use perfuse_sys::*;

/// What one of the kernel's events is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Its samples are those of an [`EventInfo`]. If `timer`, they stand for CPU time, which is checked and made up for.
    Sampled { event: usize, timer: bool },
    /// It is read with its leader.
    Follower,
    /// It samples threads as they leave the CPU.
    Leaving,
    /// It reports mappings, names, forks, exits and switches.
    Side,
    /// It reports the CPU time of each task that exits.
    Clock,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub(crate) layout: Layout,
    pub(crate) role: Role,
}

impl EventInfo {
    pub(crate) fn sampled(_index: usize, event: &SampledEvent, format: Option<String>, clock: Clock) -> Self {
        let mut info = Self::new(event.name(), on_clock(*event.attr(), clock));
        info.format = format.and_then(|text| Format::parse(&text).ok());
        info
    }

    /// Named and numbered as `perf record --off-cpu` does it.
    pub(crate) fn off_cpu(_index: usize, stacks: bool, clock: Clock) -> Self {
        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
        attr.sample_period = 1;
        attr.sample_type = if stacks { PERF_SAMPLE_CALLCHAIN } else { 0 };
        Self::new(OFF_CPU, on_clock(attr, clock))
    }
}

fn on_clock(mut attr: perf_event_attr, clock: Clock) -> perf_event_attr {
    attr.set_use_clockid(true);
    attr.clockid = clock.id();
    attr
}
