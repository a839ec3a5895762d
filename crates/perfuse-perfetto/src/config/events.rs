//! Between Perfetto's descriptions of events and the kernel's.

use crate::proto::config::{Follower, RawEvent, Timebase, Tracepoint};
use crate::proto::trace::SampleDefaults;
use perfuse::event::Event;
use perfuse_sys::{self as sys, perf_event_attr};

const USER: i32 = 1;
const KERNEL: i32 = 2;
const HYPERVISOR: i32 = 3;

/// One of Perfetto's `Counter`s.
struct Counter {
    name: &'static str,
    type_: u32,
    config: u64,
}

const fn software(name: &'static str, config: u64) -> Counter {
    Counter { name, type_: sys::PERF_TYPE_SOFTWARE, config }
}

const fn hardware(name: &'static str, config: u64) -> Counter {
    Counter { name, type_: sys::PERF_TYPE_HARDWARE, config }
}

/// What a config counts if it names no event.
const SW_CPU_CLOCK: i32 = 1;

/// By their numbers, from 1 on.
const COUNTERS: [Counter; 20] = [
    software("cpu-clock", sys::PERF_COUNT_SW_CPU_CLOCK),
    software("page-faults", sys::PERF_COUNT_SW_PAGE_FAULTS),
    software("task-clock", sys::PERF_COUNT_SW_TASK_CLOCK),
    software("context-switches", sys::PERF_COUNT_SW_CONTEXT_SWITCHES),
    software("cpu-migrations", sys::PERF_COUNT_SW_CPU_MIGRATIONS),
    software("minor-faults", sys::PERF_COUNT_SW_PAGE_FAULTS_MIN),
    software("major-faults", sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    software("alignment-faults", sys::PERF_COUNT_SW_ALIGNMENT_FAULTS),
    software("emulation-faults", sys::PERF_COUNT_SW_EMULATION_FAULTS),
    hardware("cycles", sys::PERF_COUNT_HW_CPU_CYCLES),
    hardware("instructions", sys::PERF_COUNT_HW_INSTRUCTIONS),
    hardware("cache-references", sys::PERF_COUNT_HW_CACHE_REFERENCES),
    hardware("cache-misses", sys::PERF_COUNT_HW_CACHE_MISSES),
    hardware("branches", sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    hardware("branch-misses", sys::PERF_COUNT_HW_BRANCH_MISSES),
    hardware("bus-cycles", sys::PERF_COUNT_HW_BUS_CYCLES),
    hardware("stalled-cycles-frontend", sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    hardware("stalled-cycles-backend", sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
    hardware("ref-cycles", sys::PERF_COUNT_HW_REF_CPU_CYCLES),
    software("dummy", sys::PERF_COUNT_SW_DUMMY),
];

/// What to count, and where.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// The timebase, then its followers.
    pub(crate) events: Vec<Event>,
    /// The same, as the config has them.
    pub(super) asked: Vec<Follower>,
    /// `None` for all.
    pub(crate) cpus: Option<Vec<u32>>,
    pub(crate) ignore_open_failure: bool,
}

impl Group {
    /// A title for the stream, and its events. `sampled` is the timebase as the kernel took it, unless it is polled.
    pub(crate) fn describe(&self, sampled: Option<&perf_event_attr>) -> (String, SampleDefaults) {
        let one = |asked: &Follower, attr: &perf_event_attr| describe(&asked.name, attr, asked.tracepoint.clone());
        let (leader, asked) = (&self.events[0], &self.asked[0]);
        let timebase = timebase_of(one(asked, sampled.unwrap_or(&leader.encodings()[0].attr())), sampled);
        let followers = self.asked.iter().zip(&self.events).skip(1);
        let followers = followers.map(|(asked, event)| one(asked, &event.encodings()[0].attr())).collect();
        let title = format!("perfuse: {}", if asked.name.is_empty() { leader.name() } else { &asked.name });
        (title, SampleDefaults { timebase: Some(timebase), followers, ..SampleDefaults::default() })
    }
}

/// The event that a timebase or a follower asks for.
pub(super) fn resolve(asked: &Follower) -> Result<Event, String> {
    if let Some(other) = asked.modifiers.iter().find(|modifier| ![0, USER, KERNEL, HYPERVISOR].contains(modifier)) {
        return Err(format!("modifier {other} is unknown to this producer"));
    }
    let has = |modifier| asked.modifiers.contains(&modifier);
    let modes: String = [(USER, 'u'), (KERNEL, 'k'), (HYPERVISOR, 'h')]
        .iter()
        .filter(|(mode, _)| has(*mode))
        .map(|(_, letter)| letter)
        .collect();
    let parse = |name: &str| {
        let text = if modes.is_empty() { name.into() } else { format!("{name}:{modes}") };
        text.parse::<Event>().map_err(|error| error.to_string())
    };
    match (asked.counter, &asked.tracepoint, &asked.raw_event) {
        (counter, None, None) => {
            let number = counter.unwrap_or(SW_CPU_CLOCK);
            let found = (1..).zip(COUNTERS).find(|(known, _)| *known == number);
            let (_, counter) = found.ok_or_else(|| format!("counter {number} is unknown to this producer"))?;
            parse(counter.name)
        }
        (None, Some(tracepoint), None) => {
            let plain =
                |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            let parts = tracepoint.name.split_once(['/', ':']).filter(|(group, name)| plain(group) && plain(name));
            let (group, name) =
                parts.ok_or_else(|| format!("the tracepoint `{}` is not GROUP/NAME", tracepoint.name))?;
            let event = parse(&format!("{group}:{name}"))?;
            if event.tracepoint().is_none() {
                return Err(format!("`{}` is no tracepoint", tracepoint.name));
            }
            match tracepoint.filter.as_str() {
                "" => Ok(event),
                filter => event.with_filter(filter).map_err(|error| error.to_string()),
            }
        }
        (None, None, Some(raw)) => {
            let mut attr = perf_event_attr::new(raw_type(raw)?, raw.config);
            attr.config1 = raw.config1;
            attr.config2 = raw.config2;
            if !modes.is_empty() {
                attr.set_exclude_user(!has(USER));
                attr.set_exclude_kernel(!has(KERNEL));
                attr.set_exclude_hv(!has(HYPERVISOR));
            }
            Ok(Event::from_attr(format!("raw event {:#x} of type {}", raw.config, attr.type_), attr))
        }
        _ => Err("an event can be only one of counter, tracepoint and raw_event".into()),
    }
}

fn raw_type(raw: &RawEvent) -> Result<u32, String> {
    let of_pmu = |name: &str| {
        let text = std::fs::read_to_string(format!("/sys/bus/event_source/devices/{name}/type")).ok()?;
        text.trim().parse::<u32>().ok().filter(|_| !name.contains('/'))
    };
    let kind = match (raw.kind, raw.pmu_name.as_str()) {
        (kind, "") => kind.unwrap_or_default(),
        (None, name) => {
            of_pmu(name).ok_or_else(|| format!("there is no PMU `{name}` in /sys/bus/event_source/devices"))?
        }
        (Some(_), _) => return Err("a raw_event can have only one of type and pmu_name".into()),
    };
    // The kernel would read a name at that address in this process.
    if raw.config1 != 0 && [of_pmu("kprobe"), of_pmu("uprobe")].contains(&Some(kind)) {
        return Err("config1 of a probe is a pointer, which a config cannot give; use the probe's tracepoint".into());
    }
    Ok(kind)
}

/// How a trace describes an event that the kernel was given as `attr`.
pub(crate) fn describe(name: &str, attr: &perf_event_attr, tracepoint: Option<Tracepoint>) -> Follower {
    // The upper half of a hardware event's config picks a kind of core.
    let config = if attr.type_ == sys::PERF_TYPE_HARDWARE { attr.config & 0xffff_ffff } else { attr.config };
    let counter = (1..)
        .zip(COUNTERS)
        .find(|(_, known)| known.type_ == attr.type_ && known.config == config)
        .map(|(number, _)| number);
    let raw_event = (counter.is_none() && tracepoint.is_none()).then(|| RawEvent {
        kind: Some(attr.type_),
        config: attr.config,
        config1: attr.config1,
        config2: attr.config2,
        pmu_name: String::new(),
    });
    let modes = [(USER, attr.exclude_user()), (KERNEL, attr.exclude_kernel()), (HYPERVISOR, attr.exclude_hv())];
    let limited = modes.iter().any(|(_, excluded)| *excluded);
    let modifiers = modes.iter().filter(|(_, excluded)| limited && !excluded).map(|(mode, _)| *mode).collect();
    Follower { counter, tracepoint, raw_event, name: name.into(), modifiers }
}

/// An event as the leader of its group, at the rate in `attr` if it samples.
pub(crate) fn timebase_of(event: Follower, attr: Option<&perf_event_attr>) -> Timebase {
    let Follower { counter, tracepoint, raw_event, name, modifiers } = event;
    let rate = |is_frequency| attr.filter(|attr| attr.freq() == is_frequency).map_or(0, |attr| attr.sample_period);
    Timebase {
        counter,
        tracepoint,
        raw_event,
        name,
        modifiers,
        frequency: rate(true),
        period: rate(false),
        ..Timebase::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counter_is_described_as_it_was_asked_for() {
        for counter in 1..=20 {
            for modifiers in [vec![], vec![USER], vec![KERNEL, HYPERVISOR]] {
                let asked = Follower { counter: Some(counter), modifiers, name: "label".into(), ..Follower::default() };
                let event = resolve(&asked).unwrap();
                assert_eq!(describe("label", &event.encodings()[0].attr(), None), asked);
            }
        }
    }
}
