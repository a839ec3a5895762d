//! The rows of one pair of events.

use super::cost::{Change, Cost, normalizing_factor};
use crate::event::Event;
use crate::intern::Interner;
use crate::table::{Cell, Key, Row};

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
    /// `None` where a profile lacks the row.
    pub(super) sides: [Option<&'a Row<'a>>; 2],
    /// Of its self cost.
    pub(super) change: Change,
    /// With its callees. The variance is not known.
    pub(super) total: Change,
}

impl<'a> PairedRow<'a> {
    pub(super) fn cells(&self, keys: &[Key]) -> impl Iterator<Item = Cell<'a>> {
        let row = self.sides[0].or(self.sides[1]).expect("a row is in one of the profiles");
        keys.iter().map(|&key| row.cell(key))
    }
}

impl<'a> Section<'a> {
    pub(super) fn new(events: [&'a Event; 2], rows: [&'a [Row<'a>]; 2], keys: &[Key], normalize: bool) -> Self {
        let counts_samples = events.iter().any(|event| event.period == 0 || event.counts_samples);
        let mut section = Self { events, counts_samples, factor: None, rows: Vec::new() };
        let whole = section.whole();
        section.factor = normalize.then(|| normalizing_factor(whole.before.amount, whole.after.amount));

        let all: Vec<&Row> = rows.into_iter().flatten().collect();
        let ranks = ranks(&all, keys);
        let ranks_of = |index: usize| &ranks[index * keys.len()..][..keys.len()];
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by_key(|&index| ranks_of(index));
        for counterparts in order.chunk_by(|&a, &b| ranks_of(a) == ranks_of(b)) {
            let mut sides = [None; 2];
            counterparts.iter().for_each(|&index| sides[usize::from(index >= rows[0].len())] = Some(all[index]));
            section.rows.push(section.pair(sides));
        }
        // Equal changes stay in the order of their cells.
        section.rows.sort_by(|a, b| {
            let larger_first = |a: Change, b: Change| b.amount().abs().total_cmp(&a.amount().abs());
            larger_first(a.change, b.change).then(larger_first(a.total, b.total))
        });
        section
    }

    /// The cost of all samples.
    pub(super) fn whole(&self) -> Change {
        self.change(self.events.map(|event| self.cost(event.samples, event.period, 0.0)))
    }

    fn pair(&self, sides: [Option<&'a Row<'a>>; 2]) -> PairedRow<'a> {
        let own = |row: &Row| self.cost(row.samples(), row.period(), row.squares());
        let total = |row: &Row| self.cost(row.total_samples(), row.total_period(), 0.0);
        PairedRow {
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

/// For each row and key, a number that compares as the cell does.
fn ranks(rows: &[&Row], keys: &[Key]) -> Vec<u32> {
    let mut cells = Interner::default();
    let all = rows.iter().flat_map(|row| keys.iter().map(|&key| row.cell(key)));
    let numbers: Vec<u32> = all.map(|cell| cells.intern(cell)).collect();
    let mut sorted: Vec<u32> = (0..cells.values.len() as u32).collect();
    sorted.sort_unstable_by_key(|&number| cells[number]);
    let mut rank_of = vec![0; sorted.len()];
    (0..).zip(sorted).for_each(|(rank, number)| rank_of[number as usize] = rank);
    numbers.into_iter().map(|number| rank_of[number as usize]).collect()
}
