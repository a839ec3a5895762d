//! The events of each run.

use crate::{Error, ErrorKind, MAX_RSS, Metric, WALL_TIME};
use perfuse::doubt::{Doubt, Kind};
use perfuse::event::{Event, EventGroup, Hardware, Software};
use perfuse::stat::{self, Options, Row, Start, Usage, add_doubt};
use perfuse::{Target, system};
use std::time::Duration;

/// The events are opened on the launcher, where they stay off. Each child inherits them, and its `exec` turns them on.
pub(crate) struct Counters {
    open: stat::Counters,
    launcher: [Target; 1],
    /// For each command, a metric for each event.
    metrics: Vec<Vec<Metric>>,
}

fn default_events() -> Vec<EventGroup> {
    let mut events = vec![Event::from(Software::TaskClock), Software::PageFaults.into()];
    if system::has_pmu() {
        events.extend([Hardware::Instructions, Hardware::Cycles].map(Event::from));
    }
    events.into_iter().map(EventGroup::from).collect()
}

fn failed(error: perfuse::Error) -> Error {
    Error::new(ErrorKind::System, error.to_string())
}

impl Counters {
    /// It is an error if events are asked for and none can be opened.
    pub(crate) fn new(asked: Option<&[EventGroup]>, commands: usize, launcher: u32) -> Result<Self, Error> {
        let groups = asked.map_or_else(default_events, <[_]>::to_vec);
        let mut names = vec![WALL_TIME, MAX_RSS];
        for name in groups.iter().flat_map(EventGroup::events).map(Event::name) {
            if names.contains(&name) {
                let message =
                    format!("two metrics are called {name:?}; give one another name, as in EVENT/name=other/");
                return Err(Error::new(ErrorKind::Usage, message));
            }
            names.push(name);
        }
        let launcher = [Target::Child(launcher)];
        let open = stat::Counters::open(Options::new(groups, Start::AtExec), &launcher).map_err(failed)?;
        if asked.is_some() {
            open.check().map_err(failed)?;
        }
        Ok(Self { open, launcher, metrics: vec![Vec::new(); commands] })
    }

    /// Opens the events afresh, since the kernel may hand the launcher's own to a child, whose `exec` then uses them up.
    pub(crate) fn arm(&mut self) -> Result<(), Error> {
        self.open.reopen(&self.launcher).map_err(failed)
    }

    /// Reads the counts of the run that has just ended.
    pub(crate) fn record(&mut self, command: usize, usage: Usage, elapsed: Duration) -> Result<(), Error> {
        self.open.program_ended(usage);
        let table = self.open.take(elapsed).map_err(failed)?;
        let metrics = &mut self.metrics[command];
        if metrics.is_empty() {
            let metric_for = |row: &Row| Metric::new(row.event().name(), row.unit().unwrap_or_default());
            metrics.extend(table.rows().iter().map(metric_for));
        }
        for (row, metric) in table.rows().iter().zip(metrics) {
            metric.values.extend(row.value().map(|value| value as f64 * row.event().scale().unwrap_or(1.0)));
            for doubt in row.doubts() {
                if !metric.has(doubt.kind) {
                    let mut doubt = doubt.clone();
                    doubt.event = None;
                    metric.doubts.push(doubt);
                }
            }
        }
        Ok(())
    }

    /// Each command's metrics. Of those that some run did not count, only the doubts are kept.
    pub(crate) fn finish(mut self, runs: &[usize], doubts: &mut Vec<Doubt>) -> Vec<Vec<Metric>> {
        for (metrics, &runs) in self.metrics.iter_mut().zip(runs) {
            let all = metrics.iter().flat_map(|metric| &metric.doubts);
            // One doubt stands for all that forbidden perf events bring about.
            for refusal in all.filter(|doubt| doubt.kind == Kind::FROM_ACCOUNTS) {
                add_doubt(doubts, refusal.clone());
            }
            for metric in metrics.extract_if(.., |metric| metric.values.len() < runs) {
                for doubt in metric.doubts.into_iter().filter(|doubt| doubt.kind != Kind::FROM_ACCOUNTS) {
                    add_doubt(doubts, doubt.event(&metric.name));
                }
            }
        }
        self.metrics
    }
}
