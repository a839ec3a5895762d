//! The events as the kernel has them, and as sinks see them.

use perfuse::sample::{Clock, SampledEvent};
use perfuse_records::Layout;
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

/// An event that samples are delivered for. On a hybrid CPU, a hardware event gives one for each kind of core.
#[derive(Clone, Debug)]
pub struct EventInfo {
    index: usize,
    name: String,
    attr: perf_event_attr,
    pub(crate) format: Option<String>,
    pub(crate) layout: Layout,
}

impl EventInfo {
    pub(crate) fn sampled(index: usize, event: &SampledEvent, format: Option<String>, clock: Clock) -> Self {
        let mut attr = *event.attr();
        attr.sample_type &= PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
        (attr.sample_regs_user, attr.sample_stack_user, attr.read_format, attr.wakeup_events) = (0, 0, 0, 0);
        attr.set_watermark(false);
        Self::new(index, event.name(), attr, format, clock)
    }

    /// Named and numbered as `perf record --off-cpu` does it.
    pub(crate) fn off_cpu(index: usize, stacks: bool, clock: Clock) -> Self {
        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
        (attr.sample_period, attr.sample_type) = (1, if stacks { PERF_SAMPLE_CALLCHAIN } else { 0 });
        Self::new(index, "offcpu-time", attr, None, clock)
    }

    fn new(index: usize, name: &str, mut attr: perf_event_attr, format: Option<String>, clock: Clock) -> Self {
        attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
        attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
        attr.set_sample_id_all(true);
        attr.set_use_clockid(true);
        attr.clockid = clock.id();
        // The records that are not samples go by the first event.
        for set in [perf_event_attr::set_mmap, perf_event_attr::set_mmap2, perf_event_attr::set_task] {
            set(&mut attr, index == 0);
        }
        attr.set_comm(index == 0);
        attr.set_comm_exec(index == 0);
        Self { index, name: name.into(), attr, format, layout: Layout::new(&attr) }
    }

    pub(crate) fn is_clock(&self) -> bool {
        self.attr.type_ == PERF_TYPE_SOFTWARE
            && matches!(self.attr.config, PERF_COUNT_SW_CPU_CLOCK | PERF_COUNT_SW_TASK_CLOCK)
    }

    /// The name, as it was typed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The event, rate and modes that the kernel took, with the layout of [`Sample::encode`](crate::Sample::encode).
    pub fn attr(&self) -> &perf_event_attr {
        &self.attr
    }

    /// The id in its encoded records.
    pub fn id(&self) -> u64 {
        self.index as u64 + 1
    }
}
