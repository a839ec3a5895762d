//! Which samples a graph shows, and how wide each is.

use crate::event::Event;
use crate::model::{Entry, Profile};
use perfuse_recorder::model::Unit;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::text;
use std::{fmt, io};

/// What the widths of a graph stand for.
///
/// Different events cannot be added up, so a graph shows the first one that has samples.
/// [`Filter::event`](crate::Filter::event) picks another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Weight {
    /// [`Samples`](Self::Samples) if all have the same period, or else [`Period`](Self::Period). If all periods are
    /// multiples of the one that was asked for, a sample counts for as many samples as it stands for.
    #[default]
    Auto,
    /// The number of samples. It says nothing about cost if their periods differ.
    Samples,
    /// The sum of their periods: nanoseconds, cycles or whatever the event counts.
    Period,
    /// Time spent waiting.
    OffCpu,
    /// Time on a CPU and time spent waiting.
    Wall,
}

/// A profile lacks what a [`Weight`] needs. A graph returns it inside an [`io::Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WeightError {
    /// Waiting was not recorded.
    NoWaits,
    /// This event was sampled in place of a clock.
    NoClock(String),
}

impl fmt::Display for WeightError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWaits => f.write_str("the recording has no waiting time"),
            Self::NoClock(event) => write!(f, "wall time needs samples of a clock, and {event} is none"),
        }
    }
}

impl std::error::Error for WeightError {}

impl From<WeightError> for io::Error {
    fn from(error: WeightError) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}

/// What the samples of one event add to a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Nothing,
    Samples,
    Period,
    /// The period, in units of this one.
    Ticks(u64),
}

/// A [`Weight`] applied to the events of one profile.
#[derive(Debug)]
pub(crate) struct Scale<'a> {
    profile: &'a Profile,
    /// One for each event.
    pub(crate) measures: Vec<Measure>,
    /// Whether weights are nanoseconds.
    pub(crate) is_time: bool,
    /// What is weighed, for a heading.
    pub(crate) name: &'a str,
    /// Says which events were left out, if any.
    pub(crate) doubt: Option<Doubt>,
}

impl<'a> Scale<'a> {
    pub(crate) fn new(profile: &'a Profile, weight: Weight) -> Result<Self, WeightError> {
        if matches!(weight, Weight::OffCpu | Weight::Wall) && !profile.events.iter().any(Event::is_off_cpu) {
            return Err(WeightError::NoWaits);
        }
        let has_samples = |event: &Event| event.samples > 0;
        let running = profile.events.iter().position(|event| has_samples(event) && !event.is_off_cpu());
        let mut scale = match (weight, running) {
            (Weight::OffCpu, _) => return Ok(Self::of_time(profile, None, "waiting time")),
            (Weight::Wall, Some(event)) if profile.events[event].unit != Unit::CpuTime => {
                let is_clock = |event: &Event| has_samples(event) && event.unit == Unit::CpuTime;
                let no_clock = || WeightError::NoClock(profile.events[event].name.clone());
                Self::of_time(
                    profile,
                    Some(profile.events.iter().position(is_clock).ok_or_else(no_clock)?),
                    "wall time",
                )
            }
            (Weight::Wall, clock) => Self::of_time(profile, clock, "wall time"),
            (Weight::Period, _) => Self::of_period(profile, running.or(profile.events.iter().position(has_samples))),
            (Weight::Auto, Some(event)) if profile.events[event].period_varies => Self::of_ticks(profile, event),
            (Weight::Auto | Weight::Samples, _) => Self::of_samples(profile, running),
        };
        scale.doubt = scale.events_left_out();
        Ok(scale)
    }

    fn of_samples(profile: &'a Profile, event: Option<usize>) -> Self {
        let mut measures = vec![Measure::Nothing; profile.events.len()];
        if let Some(event) = event {
            measures[event] = Measure::Samples;
        }
        Self { profile, measures, is_time: false, name: "samples", doubt: None }
    }

    /// Every sample of every event counts once, which says where there are samples and nothing about cost.
    pub(crate) fn of_all_samples(profile: &'a Profile) -> Self {
        Self { measures: vec![Measure::Samples; profile.events.len()], ..Self::of_samples(profile, None) }
    }

    pub(crate) fn of_period(profile: &'a Profile, event: Option<usize>) -> Self {
        let mut scale = Self::of_samples(profile, event);
        // Tools that record no period leave only the number of samples to go by.
        if let Some(event) = event.filter(|&event| profile.events[event].period > 0) {
            scale.measures[event] = Measure::Period;
            scale.is_time = profile.events[event].is_time();
            scale.name = profile.events[event].name();
        }
        scale
    }

    fn of_ticks(profile: &'a Profile, event: usize) -> Self {
        let Some(tick) = profile.events[event].tick else { return Self::of_period(profile, Some(event)) };
        let mut scale = Self::of_samples(profile, None);
        scale.measures[event] = Measure::Ticks(tick);
        scale
    }

    /// The waits, and the time of a clock if one is given.
    fn of_time(profile: &'a Profile, clock: Option<usize>, name: &'a str) -> Self {
        let measure = |(index, event): (usize, &Event)| {
            if event.is_off_cpu() || Some(index) == clock { Measure::Period } else { Measure::Nothing }
        };
        let measures = profile.events.iter().enumerate().map(measure).collect();
        Self { profile, measures, is_time: true, name, doubt: None }
    }

    fn events_left_out(&self) -> Option<Doubt> {
        let running = self.profile.events.iter().zip(&self.measures);
        let running = running.filter(|(event, _)| event.samples > 0 && !event.is_off_cpu());
        let (shown, others): (Vec<_>, Vec<_>) = running.partition(|(_, measure)| **measure != Measure::Nothing);
        let others: Vec<_> = others.iter().map(|(event, _)| event.name()).collect();
        let (shown, _) = shown.first().filter(|_| !others.is_empty())?;
        Some(Doubt::new(Kind::EVENTS_LEFT_OUT).event(shown.name()).detail(others.join(", ")))
    }

    #[inline]
    pub(crate) fn of(&self, entry: &Entry) -> u64 {
        match self.measures[self.profile.context(entry).event as usize] {
            Measure::Nothing => 0,
            Measure::Samples => entry.samples,
            Measure::Period => entry.period,
            Measure::Ticks(tick) => entry.period / tick,
        }
    }

    /// Whether it weighs this event and no other.
    pub(crate) fn is_only_of(&self, event: usize) -> bool {
        self.measures.iter().enumerate().all(|(index, &measure)| (measure != Measure::Nothing) == (index == event))
    }

    /// The same measure, of an event of another profile.
    pub(crate) fn like_for<'b>(&self, other: &'b Profile, event: usize) -> Scale<'b> {
        let of = if self.measures.contains(&Measure::Samples) { Scale::of_samples } else { Scale::of_period };
        of(other, Some(event))
    }

    /// How many samples have a weight.
    pub(crate) fn samples(&self) -> u64 {
        let events = self.profile.events.iter().zip(&self.measures);
        events.filter(|(_, measure)| **measure != Measure::Nothing).map(|(event, _)| event.samples).sum()
    }

    /// A weight with its unit.
    pub(crate) fn describe(&self, weight: u64) -> String {
        if self.is_time { text::duration(weight) } else { format!("{} {}", text::grouped(weight), self.name) }
    }
}

impl Profile {
    /// Says which events a graph by this weight leaves out, if any.
    #[doc(hidden)]
    pub fn weight_doubt(&self, weight: Weight) -> Result<Option<Doubt>, WeightError> {
        Ok(Scale::new(self, weight)?.doubt)
    }
}
