//! What is kept of a scope.

use super::Distribution;
use crate::measure::tally::Tally;

/// In the figures of a call, an event that did not count.
pub(super) const NO_VALUE: u64 = u64::MAX;

/// What one or more threads have added to a scope.
#[derive(Clone, Debug, Default)]
pub(super) struct Share {
    /// Its own sections, with all that ran inside them.
    pub(super) direct: Tally,
    /// Of that, the sections of other scopes.
    pub(super) inner: Tally,
    /// The sections of scopes below it that ran while it was not open, such as spawned work.
    pub(super) elsewhere: Tally,
    pub(super) calls: u64,
}

impl Share {
    pub(super) fn new(events: usize) -> Self {
        Self { direct: Tally::new(events), inner: Tally::new(events), elsewhere: Tally::new(events), calls: 0 }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.direct.add(&other.direct);
        self.inner.add(&other.inner);
        self.elsewhere.add(&other.elsewhere);
        self.calls += other.calls;
    }

    pub(super) fn clear(&mut self) {
        self.direct.clear();
        self.inner.clear();
        self.elsewhere.clear();
        self.calls = 0;
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sums {
    pub(super) share: Share,
    /// Of the calls that have ended: their wall times, and then each event.
    pub(super) distributions: Vec<Distribution>,
}

impl Sums {
    pub(super) fn new(events: usize) -> Self {
        Self { share: Share::new(events), distributions: vec![Distribution::default(); 1 + events] }
    }

    pub(super) fn events(&self) -> usize {
        self.share.direct.counts.len()
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.share.add(&other.share);
        self.distributions.iter_mut().zip(&other.distributions).for_each(|(own, other)| own.merge(other));
    }

    /// Takes the figures of one call, in the order of the distributions.
    pub(super) fn add_call(&mut self, figures: impl IntoIterator<Item = u64>) {
        let known = self.distributions.iter_mut().zip(figures).filter(|&(_, figure)| figure != NO_VALUE);
        known.for_each(|(distribution, figure)| distribution.add(figure));
    }
}

/// What one thread has added since the tree last looked. Nobody else takes its lock but to empty it.
#[derive(Debug, Default)]
pub(super) struct Pending {
    /// By the index of the scope.
    pub(super) shares: Vec<Option<Box<Share>>>,
    /// For each call that has ended, the index of its scope and then its figures.
    pub(super) calls: Vec<u64>,
}

impl Pending {
    #[inline]
    pub(super) fn share(&mut self, index: usize, events: usize) -> &mut Share {
        if self.shares.len() <= index {
            self.shares.resize_with(index + 1, || None);
        }
        self.shares[index].get_or_insert_with(|| Box::new(Share::new(events)))
    }
}
