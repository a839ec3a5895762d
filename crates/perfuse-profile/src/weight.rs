//! Which samples a graph shows, and how wide each is.

use crate::event::{Event, HeapPart};
use crate::model::{Activity, Context, Entry, Profile};
use perfuse_recorder::model::{Unit, WaitKind};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::text;
use std::{fmt, io};

/// The name of the one event of a profile that is weighed by wall time.
pub(crate) const WALL_TIME: &str = "wall-time";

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
    /// The part of the waiting time in which threads were blocked.
    Blocked,
    /// The part in which they could have run, but had no CPU.
    Runnable,
    /// The bytes that were allocated.
    Allocated,
    /// The bytes that were still held at the end.
    Live,
    /// The bytes that were held when the heap was largest.
    Peak,
}

impl Weight {
    /// Whether it counts waits.
    pub(crate) fn is_of_waits(self) -> bool {
        matches!(self, Self::OffCpu | Self::Wall | Self::Blocked | Self::Runnable)
    }

    fn heap_part(self) -> Option<HeapPart> {
        match self {
            Self::Allocated => Some(HeapPart::Allocated),
            Self::Live => Some(HeapPart::Live),
            Self::Peak => Some(HeapPart::Peak),
            _ => None,
        }
    }
}

/// A profile lacks what a [`Weight`] needs. A graph returns it inside an [`io::Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WeightError {
    /// Waiting was not recorded.
    NoWaits,
    /// This event was sampled in place of a clock.
    NoClock(String),
    /// The waits were recorded without their kinds.
    NoWaitKinds,
    /// Allocations were not sampled.
    NoHeap,
}

impl fmt::Display for WeightError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWaits => f.write_str("the recording has no waiting time"),
            Self::NoClock(event) => write!(f, "wall time needs samples of a clock, and {event} is none"),
            Self::NoWaitKinds => f.write_str("the recording does not tell blocked threads from runnable ones"),
            Self::NoHeap => f.write_str("the recording has no allocations"),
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
    /// Whether only runnable waits count, or only the others; `None` if all do.
    runnable: Option<bool>,
    /// Whether weights are nanoseconds.
    pub(crate) is_time: bool,
    pub(crate) is_bytes: bool,
    /// What is weighed, for a heading.
    pub(crate) name: &'a str,
    /// Says which events were left out, if any.
    pub(crate) doubt: Option<Doubt>,
}

impl<'a> Scale<'a> {
    pub(crate) fn new(profile: &'a Profile, weight: Weight) -> Result<Self, WeightError> {
        if weight.is_of_waits() && !profile.events.iter().any(Event::is_off_cpu) {
            return Err(WeightError::NoWaits);
        }
        let has_samples = |event: &Event| event.samples > 0;
        let running = profile.events.iter().position(|event| has_samples(event) && !event.is_off_cpu());
        let mut scale = match (weight, running) {
            (Weight::OffCpu, _) => return Ok(Self::of_time(profile, None, "waiting time")),
            (Weight::Blocked, _) => return Self::of_waits(profile, false, "blocked time"),
            (Weight::Runnable, _) => return Self::of_waits(profile, true, "runnable time"),
            (Weight::Allocated | Weight::Live | Weight::Peak, _) => {
                let event = profile.events.iter().position(|event| event.heap == weight.heap_part());
                return Ok(Self::of_period(profile, Some(event.ok_or(WeightError::NoHeap)?)));
            }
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
        Self { profile, measures, runnable: None, is_time: false, is_bytes: false, name: "samples", doubt: None }
    }

    /// Every sample of every event counts once, which says where there are samples and nothing about cost.
    pub(crate) fn of_all_samples(profile: &'a Profile) -> Self {
        Self { measures: vec![Measure::Samples; profile.events.len()], ..Self::of_samples(profile, None) }
    }

    pub(crate) fn of_period(profile: &'a Profile, event: Option<usize>) -> Self {
        let mut scale = Self::of_samples(profile, event);
        // Tools that record no period leave only the number of samples to go by.
        if let Some(event) =
            event.filter(|&event| profile.events[event].period > 0 || profile.events[event].heap.is_some())
        {
            scale.measures[event] = Measure::Period;
            let event = &profile.events[event];
            scale.is_time = event.is_time();
            scale.is_bytes = event.heap.is_some();
            scale.name = event.heap.map_or(event.name(), |part| part.phrase());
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
        Self { measures, is_time: true, name, ..Self::of_samples(profile, None) }
    }

    fn of_waits(profile: &'a Profile, runnable: bool, name: &'a str) -> Result<Self, WeightError> {
        if profile.contexts.iter().any(|context| context.activity == Activity::Waiting(None)) {
            return Err(WeightError::NoWaitKinds);
        }
        Ok(Self { runnable: Some(runnable), ..Self::of_time(profile, None, name) })
    }

    fn events_left_out(&self) -> Option<Doubt> {
        let running = self.profile.events.iter().zip(&self.measures);
        let running = running.filter(|(event, _)| event.samples > 0 && !event.is_off_cpu());
        let running = running.filter(|(event, measure)| !event.is_held() || **measure != Measure::Nothing);
        let (shown, others): (Vec<_>, Vec<_>) = running.partition(|(_, measure)| **measure != Measure::Nothing);
        let others: Vec<_> = others.iter().map(|(event, _)| event.name()).collect();
        let (shown, _) = shown.first().filter(|_| !others.is_empty())?;
        Some(Doubt::new(Kind::EVENTS_LEFT_OUT).event(shown.name()).detail(others.join(", ")))
    }

    #[inline]
    pub(crate) fn measure(&self, event: u32, wait: Option<WaitKind>) -> Measure {
        let is_left_out = self.runnable.is_some_and(|runnable| runnable != (wait == Some(WaitKind::Runnable)));
        if is_left_out { Measure::Nothing } else { self.measures[event as usize] }
    }

    #[inline]
    fn measure_in(&self, context: &Context) -> Measure {
        self.measure(context.event, context.wait())
    }

    #[inline]
    pub(crate) fn of(&self, entry: &Entry) -> u64 {
        match self.measure_in(self.profile.context(entry)) {
            Measure::Nothing => 0,
            Measure::Samples => entry.samples,
            Measure::Period => entry.period,
            Measure::Ticks(tick) => entry.period / tick,
        }
    }

    /// Whether it weighs this event and no other.
    pub(crate) fn is_only_of(&self, event: usize) -> bool {
        let is_weighed_alone = |(index, &measure)| (measure != Measure::Nothing) == (index == event);
        self.runnable.is_none() && self.measures.iter().enumerate().all(is_weighed_alone)
    }

    /// The same measure, of an event of another profile.
    pub(crate) fn like_for<'b>(&self, other: &'b Profile, event: usize) -> Scale<'b> {
        let of = if self.measures.contains(&Measure::Samples) { Scale::of_samples } else { Scale::of_period };
        of(other, Some(event))
    }

    /// How many samples have a weight.
    pub(crate) fn samples(&self) -> u64 {
        let is_weighed = |entry: &&Entry| self.measure_in(self.profile.context(entry)) != Measure::Nothing;
        self.profile.entries.iter().filter(is_weighed).map(|entry| entry.samples).sum()
    }

    /// A weight with its unit.
    pub(crate) fn describe(&self, weight: u64) -> String {
        if self.is_time {
            return text::duration(weight);
        }
        format!("{} {}", if self.is_bytes { text::size(weight) } else { text::grouped(weight) }, self.name)
    }
}

impl Profile {
    /// The profile as a weight sees it, for the views that show every event: tables, diffs, pprof and Firefox profiles.
    ///
    /// [`Weight::Samples`] keeps all events, and has shares go by samples. [`Weight::Wall`] makes one event, `wall-time`,
    /// of the clock and the waits. The weights of waits and of the heap keep only their own samples.
    pub fn weighed(mut self, weight: Weight) -> Result<Self, WeightError> {
        if matches!(weight, Weight::Auto | Weight::Period | Weight::Samples) {
            self.events.iter_mut().for_each(|event| event.counts_samples = weight == Weight::Samples);
            return Ok(self);
        }
        let scale = Scale::new(&self, weight)?;
        let is_weighed = |entry| scale.measure_in(self.context(entry)) != Measure::Nothing;
        let is_kept: Vec<_> = self.entries.iter().map(is_weighed).collect();
        self.retain_entries(&is_kept);
        if let Some(waits) = self.events.iter().position(Event::is_off_cpu).filter(|_| weight == Weight::Wall) {
            self.events[waits].name = WALL_TIME.into();
            self.contexts.iter_mut().for_each(|context| context.event = waits as u32);
        }
        self.add_up();
        Ok(self)
    }

    /// Says which events a graph by this weight leaves out, if any.
    #[doc(hidden)]
    pub fn weight_doubt(&self, weight: Weight) -> Result<Option<Doubt>, WeightError> {
        Ok(Scale::new(self, weight)?.doubt)
    }
}
