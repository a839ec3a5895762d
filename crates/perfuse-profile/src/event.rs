//! The events of a profile.

use crate::text::percent;
use perfuse_recorder::model::{EventInfo, Unit};
use perfuse_records::text;
use perfuse_sys::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE};

/// How the PMUs of a hybrid CPU's core types are called.
const CORE_PMUS: [&str; 3] = ["cpu_", "armv", "apple_"];

/// An event of a recording, with its totals. On a hybrid CPU it covers all core types.
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) name: String,
    pub(crate) samples: u64,
    pub(crate) period: u64,
    pub(crate) unit: Unit,
    /// Whether some samples stand for more than others.
    pub(crate) period_varies: bool,
    /// The period that was asked for, as long as every sample stands for a whole number of them. A clock's sample stands
    /// for several if its timer fired late.
    pub(crate) tick: Option<u64>,
    pub(crate) heap: Option<HeapPart>,
    /// Whether its shares go by the number of samples, whatever their periods.
    pub(crate) counts_samples: bool,
    pmu: u32,
}

/// Which of the sampled allocations an event has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeapPart {
    Allocated,
    /// Those that were held when the heap was largest.
    Peak,
    /// Those that were never freed.
    Live,
}

impl HeapPart {
    /// What follows an amount of it.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Allocated => "allocated",
            Self::Peak => "held at the peak",
            Self::Live => "held at the end",
        }
    }
}

impl Event {
    pub(crate) fn new(info: &EventInfo) -> Self {
        let attr = info.attr();
        let unit = info.unit();
        let pmu = match attr.type_ {
            // The upper half of a generic event's number names its PMU.
            PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE => (attr.config >> 32) as u32,
            pmu => pmu,
        };
        // To keep to a frequency, the kernel adjusts the period of any event but a clock.
        let period_varies = (attr.freq() && unit == Unit::Count) || matches!(unit, Unit::Bytes | Unit::CallTime);
        let tick = match (attr.freq(), unit) {
            (false, _) => Some(attr.sample_period),
            (true, Unit::CpuTime) => 1_000_000_000u64.checked_div(attr.sample_period),
            (true, _) => None,
        };
        let tick = tick.filter(|&tick| tick > 1);
        let heap = (unit == Unit::Bytes).then_some(HeapPart::Allocated);
        Self {
            name: info.name().into(),
            samples: 0,
            period: 0,
            unit,
            period_varies,
            tick,
            heap,
            counts_samples: false,
            pmu,
        }
    }

    /// The events that follow from that of allocations and their frees.
    pub(crate) fn held(&self) -> [Self; 2] {
        let part = |name: &str, part| Self { name: name.into(), heap: Some(part), ..self.clone() };
        [part("heap-peak", HeapPart::Peak), part("heap-live", HeapPart::Live)]
    }

    pub(crate) fn is_held(&self) -> bool {
        matches!(self.heap, Some(HeapPart::Peak | HeapPart::Live))
    }

    /// A period with its unit.
    pub(crate) fn describe(&self, period: u64) -> String {
        match self.heap {
            Some(_) => text::size(period),
            None if self.is_time() => text::duration(period),
            None => format!("{} events", text::grouped(period)),
        }
    }

    /// The name in the recording. `cpu_core/cycles/` and `cpu_atom/cycles/` together are `cycles`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many samples it has.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The sum of their periods: how many events, nanoseconds or bytes they stand for.
    pub fn period(&self) -> u64 {
        self.period
    }

    /// Whether the samples stand for time spent waiting.
    pub fn is_off_cpu(&self) -> bool {
        self.unit == Unit::OffCpuTime
    }

    /// Whether the period is in nanoseconds.
    pub fn is_time(&self) -> bool {
        matches!(self.unit, Unit::CpuTime | Unit::OffCpuTime | Unit::CallTime)
    }

    /// The part of the event that some of its samples are. Where all periods are zero, only the samples are left to go by.
    pub(crate) fn percent_of(&self, samples: u64, period: u64) -> f64 {
        if self.period == 0 || self.counts_samples {
            percent(samples, self.samples)
        } else {
            percent(period, self.period)
        }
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

/// The event that one of a recording's events is a part of.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WholeEvent {
    /// The position of its first part: the event itself, or its counterpart on another core type.
    pub first: usize,
    pub name: String,
}

/// One for each event of a header.
#[doc(hidden)]
pub fn whole_events(header: &perfuse_data::Header) -> Vec<WholeEvent> {
    let events = header.events.iter().map(|event| Event::new(&EventInfo::new(&event.name, event.attr)));
    wholes(&events.collect::<Vec<_>>(), |_| true)
}

/// One for each event. Those that `may_join` refuses stay as they are.
pub(crate) fn wholes(events: &[Event], may_join: impl Fn(usize) -> bool) -> Vec<WholeEvent> {
    let mut groups_by_name = rustc_hash::FxHashMap::<String, Vec<Vec<usize>>>::default();
    let mut copies = rustc_hash::FxHashMap::<_, usize>::default();
    for (index, event) in events.iter().enumerate() {
        let groups = groups_by_name.entry(event.name_on_any_core()).or_default();
        // An event that was asked for twice counts everything twice, so its copies stay apart.
        let earlier = copies.entry((event.pmu, &event.name)).or_default();
        match groups.get_mut(*earlier) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
        *earlier += 1;
    }
    let alone = |(first, event): (usize, &Event)| WholeEvent { first, name: event.name.clone() };
    let mut wholes: Vec<_> = events.iter().enumerate().map(alone).collect();
    for (name, groups) in groups_by_name {
        for mut parts in groups {
            parts.retain(|&part| may_join(part));
            if let [first, _, ..] = parts[..] {
                parts.iter().for_each(|&part| wholes[part] = WholeEvent { first, name: name.clone() });
            }
        }
    }
    wholes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(name: &str, pmu: u64) -> Event {
        let mut attr = perfuse_sys::perf_event_attr::default();
        attr.config = pmu << 32;
        Event::new(&EventInfo::new(name, attr))
    }

    fn firsts(events: &[Event]) -> Vec<usize> {
        wholes(events, |_| true).iter().map(|whole| whole.first).collect()
    }

    #[test]
    fn core_types_join_and_copies_do_not() {
        let events = [cycles("cycles", 10), cycles("cycles", 4), cycles("cycles", 10), cycles("cycles", 4)];
        assert_eq!(firsts(&events), [0, 0, 2, 2]);
        let events = [cycles("cpu_atom/cycles/P", 10), cycles("cpu_core/cycles/u", 4), cycles("cpu_core/cycles/P", 4)];
        assert_eq!(firsts(&events), [0, 1, 0]);
        assert_eq!(wholes(&events, |_| true)[0].name, "cycles:P");
    }
}
