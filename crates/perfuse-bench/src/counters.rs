//! The events of each run.

use crate::report::add_note;
use crate::{Error, ErrorKind, MAX_RSS, Metric, WALL_TIME};
use perfuse::count::Doubt;
use perfuse::event::{Event, EventGroup, Hardware, Software};
use perfuse::{Group, Target, system};

/// The events are opened on the launcher, where they stay off. Each child inherits them, and its `exec` turns them on.
pub(crate) struct Counters {
    /// Before `plan`, whose probes must outlive their descriptors.
    open: Vec<Group>,
    plan: Vec<Vec<Event>>,
    launcher: u32,
    /// For each command, a metric for each event of the plan.
    metrics: Vec<Vec<Metric>>,
    notes: Vec<String>,
}

fn default_events() -> Vec<EventGroup> {
    let mut events = vec![Event::from(Software::TaskClock), Software::PageFaults.into()];
    if system::has_pmu() {
        events.extend([Hardware::Instructions, Hardware::Cycles].map(Event::from));
    }
    events.into_iter().map(EventGroup::from).collect()
}

fn metric_for(event: &Event) -> Metric {
    let clock = event.is_software(Software::TaskClock) || event.is_software(Software::CpuClock);
    Metric::new(event.name(), if clock { "ns" } else { event.unit().unwrap_or_default() })
}

fn failed(error: perfuse::Error) -> Error {
    Error::new(ErrorKind::System, error.to_string())
}

impl Counters {
    /// Finds out which events can be opened. The others get a note.
    pub(crate) fn new(groups: Option<&[EventGroup]>, commands: usize, launcher: u32) -> Result<Self, Error> {
        let asked = groups.map_or_else(default_events, <[_]>::to_vec);
        let mut names = vec![WALL_TIME, MAX_RSS];
        for name in asked.iter().flat_map(EventGroup::events).map(Event::name) {
            if names.contains(&name) {
                let message =
                    format!("two metrics are called {name:?}; give one another name, as in EVENT/name=other/");
                return Err(Error::new(ErrorKind::Usage, message));
            }
            names.push(name);
        }
        let mut counters =
            Self { open: Vec::new(), plan: Vec::new(), launcher, metrics: Vec::new(), notes: Vec::new() };
        for group in &asked {
            if group.is_weak() && counters.open_group(group.events()).is_err() {
                group.events().chunks(1).for_each(|alone| counters.admit(alone));
            } else {
                counters.admit(group.events());
            }
        }
        if groups.is_some_and(|groups| !groups.is_empty()) && counters.plan.is_empty() {
            return Err(Error::new(ErrorKind::System, counters.notes.join("\n")));
        }
        counters.metrics = vec![counters.plan.iter().flatten().map(metric_for).collect(); commands];
        Ok(counters)
    }

    /// Adds to the plan as much of a group as opens.
    fn admit(&mut self, events: &[Event]) {
        let (mut members, mut opened) = (Vec::new(), None);
        for event in events {
            drop(opened.take());
            let tried = event.inheritable().and_then(|event| {
                let longer = [&members[..], &[event]].concat();
                (opened, members) = (Some(self.open_group(&longer)?), longer);
                Ok(())
            });
            if let Err(error) = tried {
                self.notes.push(format!("{event} is left out: {error}"));
            }
        }
        self.open.extend(opened);
        self.plan.extend(Some(members).filter(|members| !members.is_empty()));
    }

    fn open_group(&self, events: &[Event]) -> perfuse::Result<Group> {
        let mut builder = Group::builder();
        events.iter().for_each(|event| _ = builder.add(event));
        builder.target(Target::Child(self.launcher)).open()
    }

    /// Opens the events afresh, since the kernel may hand the launcher's own to a child, whose `exec` then uses them up.
    pub(crate) fn arm(&mut self) -> Result<(), Error> {
        let open_all =
            |this: &Self| this.plan.iter().map(|events| this.open_group(events)).collect::<Result<Vec<_>, _>>();
        // Closing the last user of a tracepoint takes the kernel a long time, so the old ones go after the new have come,
        // unless there is no room for both.
        let fresh = open_all(self).or_else(|_| {
            self.open.clear();
            open_all(self)
        });
        self.open = fresh.map_err(failed)?;
        Ok(())
    }

    /// Reads the counts of the run that has just ended.
    pub(crate) fn record(&mut self, command: usize) -> Result<(), Error> {
        let mut metrics = self.metrics[command].iter_mut();
        for group in &self.open {
            let counts = group.read().map_err(failed)?;
            for (((event, count), member), metric) in counts.iter().zip(group.members()).zip(&mut metrics) {
                metric.values.push(count.value().map_or(f64::NAN, |value| value as f64 * event.scale().unwrap_or(1.0)));
                for doubt in count.doubts() {
                    let cure = group.note(member).filter(|_| doubt == Doubt::KernelModeLeftOut);
                    add_note(&mut metric.notes, cure.map_or_else(|| doubt.to_string(), String::from));
                }
            }
        }
        Ok(())
    }

    /// Each command's metrics, without those that some run did not count.
    pub(crate) fn finish(mut self, notes: &mut Vec<String>) -> Vec<Vec<Metric>> {
        notes.append(&mut self.notes);
        for metrics in &mut self.metrics {
            for metric in metrics.extract_if(.., |metric| metric.values.iter().any(|value| value.is_nan())) {
                add_note(
                    notes,
                    format!("{} is left out, as some runs did not count it: {}", metric.name, metric.notes.join("; ")),
                );
            }
        }
        self.metrics
    }
}
