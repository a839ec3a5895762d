//! The rows of one pair of events.

use super::cost::{Change, Cost, normalizing_factor};
use crate::event::Event;
use crate::table::{Cell, Key, Row};
use rustc_hash::FxHashMap;

pub(super) struct Section<'a> {
    pub(super) events: [&'a Event; 2],
    /// Whether costs are numbers of samples, for want of periods.
    pub(super) counts_samples: bool,
    /// What the earlier costs were multiplied by, if they are normalized.
    pub(super) factor: Option<f64>,
    /// The largest change first.
    pub(super) rows: Vec<PairedRow<'a>>,
}

pub(super) struct PairedRow<'a> {
    pub(super) cells: Vec<Cell<'a>>,
    /// `None` where a profile lacks the row.
    pub(super) sides: [Option<Row<'a>>; 2],
    /// Of its self cost.
    pub(super) change: Change,
    /// With its callees. The variance is not known.
    pub(super) total: Change,
}

impl<'a> Section<'a> {
    pub(super) fn new(events: [&'a Event; 2], rows: [&[Row<'a>]; 2], keys: &[Key], normalize: bool) -> Self {
        let counts_samples = events.iter().any(|event| event.period == 0 || event.counts_samples);
        let mut section = Self { events, counts_samples, factor: None, rows: Vec::new() };
        let whole = section.whole();
        section.factor = normalize.then(|| normalizing_factor(whole.before.amount, whole.after.amount));

        let mut joined: FxHashMap<Vec<Cell>, [Option<Row>; 2]> = FxHashMap::default();
        for (side, rows) in rows.iter().enumerate() {
            for row in *rows {
                joined.entry(keys.iter().map(|&key| row.cell(key)).collect()).or_default()[side] = Some(*row);
            }
        }
        section.rows = joined.into_iter().map(|(cells, sides)| section.pair(cells, sides)).collect();
        section.rows.sort_by(|a, b| {
            let larger_first = |a: Change, b: Change| b.amount().abs().total_cmp(&a.amount().abs());
            larger_first(a.change, b.change).then(larger_first(a.total, b.total)).then_with(|| a.cells.cmp(&b.cells))
        });
        section
    }

    /// The cost of all samples.
    pub(super) fn whole(&self) -> Change {
        self.change(self.events.map(|event| self.cost(event.samples, event.period, 0.0)))
    }

    fn pair(&self, cells: Vec<Cell<'a>>, sides: [Option<Row<'a>>; 2]) -> PairedRow<'a> {
        let own = |row: Row| self.cost(row.samples(), row.period(), row.squares());
        let total = |row: Row| self.cost(row.total_samples(), row.total_period(), 0.0);
        PairedRow {
            cells,
            sides,
            change: self.change(sides.map(|row| row.map(own).unwrap_or_default())),
            total: self.change(sides.map(|row| row.map(total).unwrap_or_default())),
        }
    }

    fn cost(&self, samples: u64, period: u64, squares: f64) -> Cost {
        if self.counts_samples { Cost::of_samples(samples) } else { Cost { amount: period as f64, variance: squares } }
    }

    fn change(&self, [before, after]: [Cost; 2]) -> Change {
        Change { before: before.scaled(self.factor.unwrap_or(1.0)), after }
    }
}
