//! The events of a profile.

use perfuse_sys::{
    PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_SOFTWARE,
    perf_event_attr,
};

/// The event under which perf and we record waiting time.
const OFF_CPU: &str = "offcpu-time";
/// How the PMUs of a hybrid CPU's core types are called.
const CORE_PMUS: [&str; 3] = ["cpu_", "armv", "apple_"];

/// An event of a recording, with its totals. On a hybrid CPU it covers all core types.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) name: String,
    pub(crate) samples: u64,
    pub(crate) period: u64,
    pub(crate) unit: Unit,
    /// Whether some stacks' samples stand for more than those of others.
    pub(crate) period_varies: bool,
    pmu: u32,
}

/// What an event's period counts. Only a clock's is time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Nanoseconds of waiting.
    OffCpuTime,
    Count,
}

impl Event {
    pub(crate) fn new(name: &str, attr: &perf_event_attr) -> Self {
        let is_clock = [PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK].contains(&attr.config);
        let unit = match attr.type_ {
            _ if name.starts_with(OFF_CPU) => Unit::OffCpuTime,
            PERF_TYPE_SOFTWARE if is_clock => Unit::CpuTime,
            _ => Unit::Count,
        };
        let pmu = match attr.type_ {
            // The upper half of a generic event's number names its PMU.
            PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE => (attr.config >> 32) as u32,
            pmu => pmu,
        };
        Self { name: name.into(), samples: 0, period: 0, unit, period_varies: false, pmu }
    }

    /// The name in the recording. `cpu_core/cycles/` and `cpu_atom/cycles/` together are `cycles`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many samples it has.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The sum of their periods: how many events, or nanoseconds, they stand for.
    pub fn period(&self) -> u64 {
        self.period
    }

    /// Whether the samples stand for time spent waiting.
    pub fn is_off_cpu(&self) -> bool {
        self.unit == Unit::OffCpuTime
    }

    /// Whether the period is in nanoseconds.
    pub fn is_time(&self) -> bool {
        matches!(self.unit, Unit::CpuTime | Unit::OffCpuTime)
    }

    /// The name without a core type: `cycles:u` for `cpu_atom/cycles/u`.
    pub(crate) fn name_on_any_core(&self) -> String {
        let on_core = self.name.split_once('/').filter(|(pmu, _)| CORE_PMUS.iter().any(|core| pmu.starts_with(core)));
        match on_core.and_then(|(_, rest)| rest.rsplit_once('/')) {
            Some((event, "")) => event.into(),
            Some((event, modifiers)) => format!("{event}:{}", modifiers.trim_start_matches(':')),
            None => self.name.clone(),
        }
    }
}

/// For each event, the first one that counts the same thing: itself, or its counterpart on another core type.
pub(crate) fn first_counterparts(events: &[Event]) -> Vec<usize> {
    let mut groups_by_name = rustc_hash::FxHashMap::<String, Vec<Vec<usize>>>::default();
    let mut firsts = Vec::with_capacity(events.len());
    for (index, event) in events.iter().enumerate() {
        let groups = groups_by_name.entry(event.name_on_any_core()).or_default();
        // An event that was asked for twice counts everything twice, so its copies stay apart.
        let is_copy = |&member: &usize| events[member].pmu == event.pmu && events[member].name == event.name;
        match groups.iter_mut().find(|group| !group.iter().any(is_copy)) {
            Some(group) => {
                firsts.push(group[0]);
                group.push(index);
            }
            None => {
                firsts.push(index);
                groups.push(vec![index]);
            }
        }
    }
    firsts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(name: &str, pmu: u64) -> Event {
        let mut attr = perf_event_attr::default();
        attr.config = pmu << 32;
        Event::new(name, &attr)
    }

    #[test]
    fn core_types_join_and_copies_do_not() {
        let events = [cycles("cycles", 10), cycles("cycles", 4), cycles("cycles", 10), cycles("cycles", 4)];
        assert_eq!(first_counterparts(&events), [0, 0, 2, 2]);
        let events = [cycles("cpu_atom/cycles/P", 10), cycles("cpu_core/cycles/u", 4), cycles("cpu_core/cycles/P", 4)];
        assert_eq!(first_counterparts(&events), [0, 1, 0]);
        assert_eq!(events[0].name_on_any_core(), "cycles:P");
    }
}
