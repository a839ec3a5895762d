//! The result of a measurement.

use super::{Times, calibrate::Overhead, json, tally::Tally};
use crate::{
    Error, ErrorKind, Result,
    count::{Count, Status},
    doubt::{Doubt, Kind},
    event::{self, Event},
};
use perfuse_records::{Printable, text};
use std::{fmt, ops::Index, sync::Arc};

/// What all results of one set of events share.
#[derive(Debug, Default)]
pub(super) struct Setup {
    pub(super) events: Vec<Event>,
    pub(super) overheads: Vec<Overhead>,
    pub(super) doubts: Vec<Doubt>,
}

impl Setup {
    /// One event's sum, with the cost of measuring taken off.
    #[inline]
    pub(super) fn amount(&self, event: usize, tally: &Tally) -> Amount {
        let each = self.overheads.get(event).copied().unwrap_or_default();
        let overhead = each.own.saturating_mul(tally.sections).saturating_add(each.nested.saturating_mul(tally.nested));
        // What a nested section costs varies with its name and place, even in events that never jitter.
        let spread = (each.nested / 10).saturating_mul(tally.nested);
        let noise = each.noise.saturating_mul(tally.sections + 2 * tally.nested).saturating_add(spread);
        Amount { count: tally.counts[event].less(overhead), overhead, noise }
    }
}

/// What some code cost in one event, with the cost of measuring taken off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub(super) count: Count,
    pub(super) overhead: u64,
    pub(super) noise: u64,
}

impl Amount {
    /// The number, or `None` if the event did not count. Clocks count nanoseconds.
    #[inline]
    pub fn value(&self) -> Option<u64> {
        self.count.value()
    }

    /// The number, only if there is no doubt about it and it is not [too small](Self::is_too_small). To hold it against a
    /// limit, use [`Cost::at_most`].
    pub fn exact(&self) -> Option<u64> {
        self.count.exact().filter(|_| !self.is_too_small())
    }

    /// The verdict in one word.
    pub fn status(&self) -> Status {
        self.count.status()
    }

    /// The count, with its doubts and times.
    pub fn count(&self) -> Count {
        self.count
    }

    /// The cost of measuring that was taken off.
    pub fn overhead(&self) -> u64 {
        self.overhead
    }

    /// How far off that cost may be.
    pub fn noise(&self) -> u64 {
        self.noise
    }

    /// Whether the number does not stand above the noise, so that all it says is "little".
    pub fn is_too_small(&self) -> bool {
        self.noise > 0 && self.value().is_some_and(|value| value <= self.noise)
    }

    /// Each reason not to take the number at its word.
    pub fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let too_small = self.is_too_small().then(|| Doubt::new(Kind::TOO_SMALL));
        self.count.doubts().map(Doubt::from).chain(too_small)
    }

    /// The number in the event's unit, or the status.
    pub(super) fn text(&self, event: &Event) -> String {
        let unit = event.unit().map(|unit| format!(" {}", Printable(unit))).unwrap_or_default();
        match (self.value(), event.scale()) {
            (Some(value), Some(scale)) => format!("{:.3}{unit}", value as f64 * scale),
            (Some(value), None) => format!("{value}{unit}"),
            (None, _) => self.status().to_string(),
        }
    }
}

/// The number or the status, then the doubts in brackets.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.count.fmt(f)?;
        if self.is_too_small() { write!(f, " (within the noise of {})", self.noise) } else { Ok(()) }
    }
}

/// What some code cost: an [`Amount`] for each event, found by name or position. It displays as a table, with any doubt
/// beside its number.
///
/// Costs of the same events can be added and summed. The default has no events, and is what a sum starts from.
#[derive(Clone, Default)]
pub struct Cost {
    pub(super) setup: Arc<Setup>,
    pub(super) amounts: Vec<Amount>,
    pub(super) sections: u64,
    pub(super) runs: usize,
    pub(super) times: Option<Times>,
    /// Those that the setup lacks, such as why some sections were not measured.
    pub(super) further_doubts: Vec<Doubt>,
}

impl Cost {
    pub(super) fn new(setup: &Arc<Setup>, tally: &Tally) -> Self {
        let amounts = vec![Amount::default(); setup.events.len()];
        let mut cost =
            Self { setup: setup.clone(), amounts, sections: 0, runs: 1, times: None, further_doubts: Vec::new() };
        cost.set(tally);
        cost
    }

    #[inline]
    pub(super) fn set(&mut self, tally: &Tally) {
        for (event, amount) in self.amounts.iter_mut().enumerate() {
            *amount = self.setup.amount(event, tally);
        }
        self.sections = tally.sections;
    }

    /// What is left without a part of it.
    pub(super) fn without(mut self, part: &Self) -> Self {
        for (amount, part) in self.amounts.iter_mut().zip(&part.amounts) {
            amount.count = amount.count.less(part.value().unwrap_or(0));
            amount.overhead = amount.overhead.saturating_sub(part.overhead);
        }
        self
    }

    /// As [`get`](Self::get), with an error that lists the events.
    pub(super) fn find(&self, name: &str) -> Result<&Amount> {
        self.get(name).ok_or_else(|| {
            let names: Vec<_> = self.setup.events.iter().map(Event::name).collect();
            Error::new(ErrorKind::UnknownEvent, format!("{name:?} does not name one of the measured events, {names:?}"))
        })
    }

    /// The amount of the first event that has this name. Modifiers such as `:u` may be left out if only one event fits.
    pub fn get(&self, name: &str) -> Option<&Amount> {
        event::position_of(&self.setup.events, name).map(|position| &self.amounts[position])
    }

    /// Each event with its amount, in the order in which they were given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Event, &Amount)> {
        self.setup.events.iter().zip(&self.amounts)
    }

    /// The number of stretches that were added up: a future's polls, or the times that a scope was entered.
    pub fn sections(&self) -> u64 {
        self.sections
    }

    /// How often the code was run, which is once except by [`measure_repeatedly`](super::measure_repeatedly).
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Where the wall time of a future or a scope went. A closure's cost has none, since a section reads no clock.
    pub fn times(&self) -> Option<Times> {
        self.times
    }

    /// The cause and cure of what is unavailable or left out.
    pub fn doubts(&self) -> impl Iterator<Item = &Doubt> {
        self.setup.doubts.iter().chain(&self.further_doubts)
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.doubts().map(Doubt::to_string)
    }

    /// The cost as a JSON object, with `counters` in the form of `perfuse stat --format json`.
    pub fn to_json(&self) -> String {
        let doubts = json::doubt_fields(&Vec::from_iter(self.doubts().cloned()));
        let times = self.times.map_or("null".into(), Times::to_json);
        let counters = self.counters_json();
        format!(
            r#"{{"sections":{},"runs":{},"counters":{counters},"times":{times},{doubts}}}"#,
            self.sections, self.runs
        )
    }

    pub(super) fn counters_json(&self) -> String {
        json::list(self.iter().map(|(event, amount)| {
            format!(
                r#"{{"event":{},"status":"{}","value":{},"enabled_ns":{},"running_ns":{},"overhead":{},"noise":{},"too_small":{},{}}}"#,
                json::string(event.name()),
                amount.status().as_str(),
                amount.value().map_or("null".into(), |value| value.to_string()),
                amount.count.time_enabled().as_nanos(),
                amount.count.time_running().as_nanos(),
                amount.overhead,
                amount.noise,
                amount.is_too_small(),
                json::doubt_fields(&Vec::from_iter(amount.doubts())),
            )
        }))
    }
}

impl Index<usize> for Cost {
    type Output = Amount;

    #[inline]
    fn index(&self, position: usize) -> &Amount {
        &self.amounts[position]
    }
}

/// Panics if no event has the name.
impl Index<&str> for Cost {
    type Output = Amount;

    #[track_caller]
    fn index(&self, name: &str) -> &Amount {
        match self.find(name) {
            Ok(amount) => amount,
            Err(error) => panic!("{error}"),
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for (event, amount) in self.iter() {
            let taken_off = (amount.overhead > 0).then(|| format!("{} taken off for measuring", amount.overhead));
            let remarks = amount.doubts().map(|doubt| doubt.message()).chain(taken_off).collect::<Vec<_>>().join("; ");
            let remarks = if remarks.is_empty() { remarks } else { format!(" ({remarks})") };
            lines.push(format!("{:>16}  {}{remarks}", amount.text(event), Printable(event.name())));
        }
        lines
            .extend(self.times.map(|times| format!("{:>16}  wall time ({times})", text::duration(times.wall_nanos()))));
        lines.extend(self.notes().map(|note| format!("note: {}", Printable(note))));
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(event, amount)| (event.name(), amount))).finish()
    }
}
