//! Which samples a graph shows, and how wide each is.

use crate::model::{Entry, Event, Profile, Unit};
use crate::text;
use std::io;

/// What the widths of a graph stand for.
///
/// Different events cannot be added up, so a graph shows the first one that has samples, with its siblings on the other
/// core types of a hybrid CPU. [`Filter::event`](crate::Filter::event) picks another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Weight {
    /// The number of samples.
    #[default]
    Samples,
    /// The sum of their periods: nanoseconds, cycles or whatever the event counts. It is the fair measure when the
    /// period varies.
    Period,
    /// Time spent waiting.
    OffCpu,
    /// Time on a CPU and time spent waiting.
    Wall,
}

/// A [`Weight`] applied to the events of one profile.
#[derive(Debug)]
pub(crate) struct Scale {
    /// For each event, what one sample and one unit of period weigh.
    factors: Vec<(u64, u64)>,
    /// Whether weights are nanoseconds.
    pub(crate) is_time: bool,
    /// What is weighed, for a heading.
    pub(crate) name: String,
    /// Says which events were left out, if any.
    pub(crate) note: Option<String>,
}

impl Scale {
    pub(crate) fn new(profile: &Profile, weight: Weight) -> io::Result<Self> {
        let refuse = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        let timed = matches!(weight, Weight::OffCpu | Weight::Wall);
        if timed && !profile.events.iter().any(Event::is_off_cpu) {
            return refuse("the recording has no waiting time; make one with `perfuse record --off-cpu`".into());
        }
        let running = profile.events().find(|event| !event.is_off_cpu());
        let main = running.or_else(|| profile.events().next().filter(|_| timed || weight == Weight::Period));
        let (mut factors, mut left_out) = (Vec::new(), Vec::new());
        for event in &profile.events {
            let shown = main.is_some_and(|main| main.name() == event.name());
            factors.push(match (weight, event.unit) {
                (Weight::OffCpu | Weight::Wall, Unit::OffCpuTime) => (0, 1),
                (Weight::OffCpu, _) => (0, 0),
                _ if !shown => {
                    left_out.extend((event.samples > 0 && !event.is_off_cpu()).then_some(event.name()));
                    (0, 0)
                }
                (Weight::Samples, _) => (1, 0),
                (Weight::Period, _) | (_, Unit::CpuTime) => (0, 1),
                (_, _) => {
                    let name = &event.name;
                    return refuse(format!("{name} does not measure time; for wall time, record with -e cpu-clock"));
                }
            });
        }
        let event = main.map_or("samples", |main| main.name());
        let name = match weight {
            Weight::Samples => "samples",
            Weight::Period => event,
            Weight::OffCpu => "waiting time",
            Weight::Wall => "wall time",
        };
        let note = (!left_out.is_empty())
            .then(|| format!("only {event} is shown, not {}; --event picks another", left_out.join(", ")));
        let is_time = timed || (weight == Weight::Period && main.is_some_and(Event::is_time));
        Ok(Self { factors, is_time, name: name.into(), note })
    }

    #[inline]
    pub(crate) fn of(&self, profile: &Profile, entry: &Entry) -> u64 {
        let (per_sample, per_period) = self.factors[profile.context(entry).event as usize];
        entry.samples.saturating_mul(per_sample).saturating_add(entry.period * per_period)
    }

    /// A weight with its unit.
    pub(crate) fn describe(&self, weight: u64) -> String {
        if self.is_time { text::duration(weight) } else { format!("{} {}", text::grouped(weight), self.name) }
    }
}

impl Profile {
    /// Says which events a graph by this weight leaves out, if any.
    ///
    /// # Errors
    /// `InvalidInput` if the recording lacks what the weight needs. The graphs fail in the same way.
    pub fn weight_note(&self, weight: Weight) -> io::Result<Option<String>> {
        Ok(Scale::new(self, weight)?.note)
    }
}
