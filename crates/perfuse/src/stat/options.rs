//! What to count.

use super::formula::Formula;
use crate::event::{Catalog, EventGroup};
use crate::{Result, Target};
use perfuse_sys::PERF_TYPE_SOFTWARE;
use std::cmp::Reverse;

/// When counting starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// As soon as the events are open.
    Now,
    /// At the `exec` of the target, or of each child that it goes on to make.
    AtExec,
    /// At one [`Counters::switch`](super::Counters::switch), as after a delay.
    Later,
    /// At each [`Counters::switch`](super::Counters::switch).
    InRegions,
}

/// What to count, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The events. A weak group is split if it does not fit on the PMU.
    pub groups: Vec<EventGroup>,
    /// When to start.
    pub start: Start,
    /// See [`Builder::cpus`](crate::count::Builder::cpus).
    pub cpus: Option<Vec<u32>>,
    /// Whether to count the threads and processes that the targets start. By default all but [`Target::Thread`] do.
    pub inherit: bool,
    /// Whether each thread or CPU gets rows of its own. Each cgroup always does.
    pub split: bool,
    /// A promise to call [`Counters::tend`](super::Counters::tend) in time, which spares a short program a thread.
    pub tended: bool,
    pub(super) metrics: Vec<Planned>,
}

/// A formula, and where its counts are.
#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub(super) formula: Formula,
    /// The name of the row for each of the formula's events.
    pub(super) rows: Vec<String>,
    /// An index into the groups.
    pub(super) group: usize,
}

impl Options {
    /// Counts on all CPUs, in one row for each event.
    pub fn new(groups: Vec<EventGroup>, start: Start) -> Self {
        Self { groups, start, cpus: None, inherit: true, split: false, tended: false, metrics: Vec::new() }
    }

    /// Adds the groups that these formulas need, so that each table has their [figures](super::Table::figures).
    ///
    /// The events of a formula are one weak group, so that they count at the same times. Formulas share a group if one
    /// has all the events of the other.
    pub fn add_metrics(&mut self, formulas: &[Formula], catalog: &Catalog) -> Result<()> {
        let holds = |host: &Formula, guest: &Formula| guest.group.iter().all(|event| host.group.contains(event));
        let mut hosts: Vec<&Formula> = formulas.iter().collect();
        hosts.sort_by_key(|formula| Reverse(formula.group.len()));
        let mut opened: Vec<&Formula> = Vec::new();
        let first_group = self.groups.len();
        for formula in formulas {
            let host = hosts.iter().copied().find(|host| holds(host, formula)).unwrap_or(formula);
            let index = opened.iter().position(|other| holds(other, formula)).unwrap_or(opened.len());
            if index == opened.len() {
                self.groups.append(&mut weak_group(&host.group, catalog)?);
                opened.push(host);
            }
            let name = |text: &String| catalog.parse(text).map(|event| event.name().to_owned());
            let rows = formula.expression.events.iter().map(name).collect::<Result<_>>()?;
            self.metrics.push(Planned { formula: formula.clone(), rows, group: first_group + index });
        }
        Ok(())
    }

    pub(super) fn inherits(&self, target: &Target) -> bool {
        self.inherit
            && matches!(target, Target::ThisThread | Target::ThisProcess | Target::Process(_) | Target::Child(_))
    }
}

/// One group with each of the events once. The PMU's own come first, as they decide where the group can run.
fn weak_group(events: &[String], catalog: &Catalog) -> Result<Vec<EventGroup>> {
    let mut members: Vec<&str> = Vec::new();
    let mut software: Vec<&str> = Vec::new();
    for text in events {
        let is_software = catalog.parse(text)?.encodings()[0].attr().type_ == PERF_TYPE_SOFTWARE;
        let list = if is_software { &mut software } else { &mut members };
        if !list.contains(&text.as_str()) {
            list.push(text);
        }
    }
    members.append(&mut software);
    catalog.parse_list(&format!("{{{}}}:W", members.join(",")))
}
