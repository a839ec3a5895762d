//! A comparison as text.

use super::Diff;
use super::cost::Change;
use super::section::{PairedRow, Section};
use crate::table::Grid;
use perfuse_records::text::{Step, grouped_decimal};
use std::io::{self, BufWriter, Write};

/// The headings of [`Units::figures`].
pub(super) const FIGURES: [&str; 5] = ["Before", "After", "Change ", "Ratio", "Total"];
pub(super) const LEGEND: &str = "Change: of the self cost (* beyond noise). Total: the change with callees.";

impl Diff {
    /// Writes at most `limit` rows for each event. A star marks a change that noise does not explain.
    pub fn write_text(&self, out: impl Write, limit: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        for section in self.sections(&self.tables()) {
            writeln!(out, "{}\n", section.heading().join("\n"))?;
            let units = Units::of_rows(&section);
            let mut grid = Grid::new(&FIGURES, &self.keys);
            for row in section.rows.iter().take(limit.unwrap_or(usize::MAX)) {
                grid.push(units.figures(row).into_iter().chain(row.cells(&self.keys).map(|cell| cell.shown())));
            }
            grid.write(&mut out, section.rows.len(), self.width)?;
        }
        writeln!(out, "{LEGEND}")?;
        out.flush()
    }
}

impl Section<'_> {
    /// The totals of both profiles, and their change.
    pub(super) fn heading(&self) -> [String; 3] {
        let [before, after] = self.events.map(|event| event.summary());
        let whole = self.whole();
        let change = match self.factor {
            Some(factor) => format!("scaled  the costs before are multiplied by {factor:.3}, to the same total"),
            None => format!("change  {}, {}", Units::new(self, whole.larger()).signed(whole), whole.ratio()),
        };
        [format!("before  {before}"), format!("after   {after}"), change]
    }
}

/// How costs are written: all alike, so that a column can be read by the length of its numbers.
pub(super) struct Units {
    step: Step<'static>,
    decimals: usize,
}

impl Units {
    pub(super) fn of_rows(section: &Section) -> Self {
        Self::new(section, section.rows.iter().map(|row| row.change.larger()).fold(0.0, f64::max))
    }

    /// Those that give the largest cost three or four digits.
    fn new(section: &Section, largest: f64) -> Self {
        let unit = match section.events[1] {
            _ if section.counts_samples => "",
            event if event.is_time() => "ns",
            event => event.heap.map_or("", |_| "bytes"),
        };
        let step = Step::fitting(largest / 10.0, unit);
        Self { step, decimals: usize::from(step.divisor > 1.0 && largest / step.divisor < 100.0) }
    }

    pub(super) fn figures(&self, row: &PairedRow) -> [String; 5] {
        let PairedRow { change, total, .. } = *row;
        let star = if change.is_significant() { "*" } else { " " };
        let [before, after] = [change.before, change.after].map(|cost| self.amount(cost.amount));
        [before, after, self.signed(change) + star, change.ratio(), self.signed(total)]
    }

    fn amount(&self, amount: f64) -> String {
        let number = grouped_decimal(amount / self.step.divisor, self.decimals);
        format!("{number} {}", self.step.name).trim_end().into()
    }

    fn signed(&self, change: Change) -> String {
        format!("{}{}", change.sign(), self.amount(change.amount().abs()))
    }
}
