//! Intel's `topdown-*` metrics. The CPU gives them as fractions of its one `slots` counter, so the kernel opens them only
//! in a group that `slots` leads, and counts them in that leader's modes.

use super::pmu::Pmu;
use super::{Encoding, Event, EventGroup, Origin};
use perfuse_sys::{PERF_TYPE_RAW, perf_event_attr};

const SLOTS: u64 = 0x400;

/// Whether this is the code of a metric, if the CPU has them at all: event 0, and a unit mask from 0x80.
pub(crate) fn is_topdown_metric(attr: &perf_event_attr) -> bool {
    attr.type_ == PERF_TYPE_RAW && attr.config & !0x0f00 == 0x8000
}

/// The part of an event that is a metric. On a hybrid CPU the small cores' part is an ordinary event.
fn metric(event: &Event) -> Option<&Encoding> {
    event.encodings.iter().find(|encoding| is_topdown_metric(&encoding.attr))
}

fn is_slots(event: &Event) -> bool {
    matches!(event.encodings(), [only] if only.attr.type_ == PERF_TYPE_RAW && only.attr.config == SLOTS)
}

/// The letters of the modes that the user chose.
fn modes(event: &Event) -> String {
    let attr = event.encodings[0].attr;
    let letters = [('u', attr.exclude_user()), ('k', attr.exclude_kernel()), ('h', attr.exclude_hv())];
    letters.iter().filter(|(_, excluded)| event.explicit_modes && !excluded).map(|(letter, _)| letter).collect()
}

/// Gives every metric its leader.
pub(super) fn lead_by_slots(groups: Vec<EventGroup>, cores: &dyn Fn() -> Vec<Pmu>) -> Vec<EventGroup> {
    let has_slots = |core: &Pmu| core.type_ == PERF_TYPE_RAW && core.alias("slots").is_some();
    let asks_for_metric = groups.iter().flat_map(EventGroup::events).any(|event| metric(event).is_some());
    if !asks_for_metric || !cores().iter().any(has_slots) {
        return groups;
    }
    let mut groups = gather(groups);
    for group in &mut groups {
        let Some(supplied) = group.events.iter().find_map(slots_for) else { continue };
        let given = group.events.iter().position(is_slots);
        let leader = given.map_or(supplied, |index| group.events.remove(index));
        group.events.insert(0, leader);
    }
    groups
}

/// Joins the lone metrics and `slots` of the same modes. Apart, they would take turns on the one counter.
fn gather(groups: Vec<EventGroup>) -> Vec<EventGroup> {
    let belongs = |event: &Event| is_slots(event) || metric(event).is_some();
    let mut gathered: Vec<EventGroup> = Vec::new();
    for group in groups {
        let home = match group.events() {
            [lone] if belongs(lone) => gathered
                .iter_mut()
                .find(|earlier| earlier.events.iter().all(|event| belongs(event) && modes(event) == modes(lone))),
            _ => None,
        };
        match home {
            Some(home) => home.events.extend(group.events),
            None => gathered.push(group),
        }
    }
    gathered
}

/// `slots` with the modifiers of `event`, if that is a metric.
fn slots_for(event: &Event) -> Option<Event> {
    let mut encoding = metric(event)?.clone();
    encoding.attr.config = SLOTS;
    let name = if event.explicit_modes { format!("slots:{}", modes(event)) } else { "slots".into() };
    Some(Event {
        explicit_modes: event.explicit_modes,
        explicit_guest_modes: event.explicit_guest_modes,
        ..Event::new(name, Origin::Other, vec![encoding])
    })
}
