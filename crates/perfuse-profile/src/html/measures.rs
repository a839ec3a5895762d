//! What the page can weigh stacks by.

use crate::intern::Interner;
use crate::model::{Context, Profile};
use crate::text::printable;
use crate::weight::{Measure, Scale, Weight};
use perfuse_recorder::model::WaitKind;
use serde::Serialize;

/// Each measure lists every class, so their number is bounded. A wildcard over all system calls stays below this.
const MOST_MEASURES: usize = 1000;

/// Samples that every measure weighs alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub(super) event: u32,
    pub(super) wait: Option<WaitKind>,
}

impl Class {
    pub(super) fn of(context: &Context) -> Self {
        Self { event: context.event, wait: context.wait() }
    }
}

#[derive(Serialize, PartialEq)]
pub(super) struct PageMeasure {
    bytes: bool,
    /// For each class, what a sample weighs and what a unit of its period does.
    factors: Vec<[u8; 2]>,
    name: String,
    time: bool,
}

/// The page opens on the first, so they are in the order of a text table's events.
pub(super) fn measures(profile: &Profile, classes: &Interner<Class>) -> Vec<PageMeasure> {
    let describe = |name: &str, scale: &Scale, counts: &dyn Fn(Option<WaitKind>) -> bool| {
        let factors = classes.values.iter().map(|class| match scale.measure(class.event, class.wait) {
            _ if !counts(class.wait) => [0, 0],
            Measure::Nothing => [0, 0],
            Measure::Samples => [1, 0],
            Measure::Period | Measure::Ticks(_) => [0, 1],
        });
        PageMeasure {
            name: printable(name).into(),
            time: scale.is_time,
            bytes: scale.is_bytes,
            factors: factors.collect(),
        }
    };
    let whole = |scale: Scale| describe(scale.name, &scale, &|_| true);
    let by_weight = |weight| Scale::new(profile, weight).ok();

    let sampled = profile.events.iter().enumerate().filter(|(_, event)| event.samples > 0).take(MOST_MEASURES);
    let by_event = sampled.map(|(index, event)| {
        let scale = Scale::of_period(profile, Some(index));
        let name = if event.is_off_cpu() { "waiting time" } else { event.heap.map_or(event.name(), |_| scale.name) };
        describe(name, &scale, &|_| true)
    });
    let mut all: Vec<_> = by_event.collect();
    all.extend(by_weight(Weight::Wall).filter(|_| profile.events().count() > 1).map(whole));

    let kinds = profile.waits();
    if let Some(waiting) = by_weight(Weight::OffCpu).filter(|_| !kinds.is_empty()) {
        all.extend([Weight::Blocked, Weight::Runnable].into_iter().filter_map(by_weight).map(whole));
        let blocked = kinds.iter().map(|&(kind, _)| kind).filter(|&kind| kind != WaitKind::Runnable);
        if blocked.clone().any(|kind| kind == WaitKind::Idle) {
            all.push(describe("waiting time, not idle", &waiting, &|wait| wait != Some(WaitKind::Idle)));
        }
        all.extend(blocked.map(|kind| describe(&format!("blocked: {kind}"), &waiting, &|wait| wait == Some(kind))));
    }

    if let Some(opening) = profile.opening_weight.and_then(by_weight).map(whole) {
        let same = all.iter().position(|measure| measure.factors == opening.factors);
        let first = same.map_or(opening, |position| all.remove(position));
        all.insert(0, first);
    }
    all
}
