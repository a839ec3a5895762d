//! A report as text.

use super::{Report, ScopeCost};
use crate::doubt::{self, Doubt};
use crate::measure::{Cost, Times};
use perfuse_records::{Printable, text::duration};
use std::fmt;

const WIDEST: usize = 80;

/// The cells of one tree, with the head first.
struct Table(Vec<Vec<String>>);

impl Table {
    fn new(report: &Report, head: Vec<String>, cells: &mut dyn FnMut(&ScopeCost) -> Vec<String>) -> Self {
        let mut table = Self(vec![head]);
        table.add(report.scopes(), 0, cells);
        table
    }

    fn add(&mut self, scopes: &[ScopeCost], depth: usize, cells: &mut dyn FnMut(&ScopeCost) -> Vec<String>) {
        for scope in scopes {
            let name = format!("{}{}", "  ".repeat(depth), Printable(scope.name()));
            self.0.push([name].into_iter().chain(cells(scope)).collect());
            self.add(scope.children(), depth + 1, cells);
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
        let widths: Vec<usize> = (0..self.0[0].len()).map(width).collect();
        for (number, row) in self.0.iter().enumerate() {
            write!(f, "{}{:<2$}", if number == 0 { "" } else { "\n" }, row[0], widths[0])?;
            row.iter().zip(&widths).skip(1).try_for_each(|(cell, &width)| write!(f, "  {cell:>width$}"))?;
        }
        Ok(())
    }
}

/// A cell for each event. The number of a mark is its doubt's place in `marked`.
fn amounts(cost: &Cost, marked: &mut Vec<Doubt>) -> Vec<String> {
    let mut cells = Vec::new();
    for (event, amount) in cost.iter() {
        let mut marks = String::new();
        for doubt in amount.doubts() {
            let known = marked.iter().position(|other| *other == doubt);
            marks += &format!("[{}] ", known.unwrap_or(marked.len()) + 1);
            marked.extend(known.is_none().then_some(doubt));
        }
        cells.push(marks + &amount.text(event));
    }
    cells
}

fn times(scope: &ScopeCost) -> Vec<String> {
    let times = scope.times();
    let latencies = [50.0, 99.0].map(|percent| scope.latency().percentile(percent).unwrap_or(0));
    let all = times.named().map(|(_, nanos)| nanos).into_iter().chain([times.longest_poll]).chain(latencies);
    all.map(|nanos| if nanos == 0 { "-".into() } else { duration(nanos) }).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events = || self.setup.events.iter().map(|event| Printable(event.name()).to_string());
        let mut marked = Vec::new();

        let head = ["scope".into(), "calls".into()].into_iter().chain(events()).collect();
        let mut totals =
            |scope: &ScopeCost| [vec![scope.calls().to_string()], amounts(scope.cost(), &mut marked)].concat();
        Table::new(self, head, &mut totals).fmt(f)?;
        if self.scopes().iter().any(|scope| !scope.children().is_empty()) {
            let head = ["own cost".into()].into_iter().chain(events()).collect();
            write!(f, "\n\n{}", Table::new(self, head, &mut |scope| amounts(scope.own(), &mut marked)))?;
        }
        let parts = Times::default().named().map(|(name, _)| name);
        let head = ["wall time"].into_iter().chain(parts).chain(["longest poll", "p50", "p99"]).map(String::from);
        write!(f, "\n\n{}", Table::new(self, head.collect(), &mut times))?;

        marked.iter().enumerate().try_for_each(|(index, doubt)| write!(f, "\n[{}] {doubt}", index + 1))?;
        doubt::notes(self.doubts()).iter().try_for_each(|note| write!(f, "\nnote: {}", Printable(note)))
    }
}
