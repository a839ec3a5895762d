//! Sums of sections.

use super::Times;
use crate::count::{Count, Doubt};

/// The sum of some sections, with the cost of measuring still in it.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub(super) counts: Vec<Count>,
    pub(super) sections: u64,
    /// The sections of the same gauge that ended inside these.
    pub(super) nested: u64,
    /// A meter leaves them at zero.
    pub(super) times: Times,
}

impl Tally {
    pub(super) fn new(events: usize) -> Self {
        Self { counts: vec![Count::default(); events], ..Self::default() }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.counts.fill(Count::default());
        self.sections = 0;
        self.nested = 0;
        self.times = Times::default();
    }

    #[inline]
    pub(super) fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(sum, &count)| *sum += count);
        self.sections += other.sections;
        self.nested += other.nested;
        self.times += other.times;
    }

    pub(super) fn doubt(&mut self, doubt: Doubt) {
        self.counts.iter_mut().for_each(|count| *count = count.with_doubt(doubt));
    }
}
