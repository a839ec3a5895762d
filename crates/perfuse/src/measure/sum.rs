//! Adding costs.

use super::{Amount, Cost};
use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// The sum keeps the doubts of its parts.
impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            overhead: self.overhead.saturating_add(other.overhead),
            noise: self.noise.saturating_add(other.noise),
        }
    }
}

impl Cost {
    /// The sum of two costs, with the doubts of both, unless their events differ. It has [times](Self::times) if both
    /// have. The default cost, which has no events, can be added to any.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        if self.amounts.is_empty() || other.amounts.is_empty() {
            return Some(if self.amounts.is_empty() { other } else { self }.clone());
        }
        if !self.iter().map(|(event, _)| event.name()).eq(other.iter().map(|(event, _)| event.name())) {
            return None;
        }
        let mut sum = self.clone();
        sum.amounts.iter_mut().zip(&other.amounts).for_each(|(sum, &amount)| *sum = *sum + amount);
        sum.sections += other.sections;
        sum.runs = self.runs.max(other.runs);
        sum.times = self.times.zip(other.times).map(|(first, second)| first + second);
        sum.further_doubts.extend(other.doubts().filter(|&new| self.doubts().all(|known| known != new)).cloned());
        Some(sum)
    }
}

/// Panics if the events differ; see [`Cost::checked_add`].
impl AddAssign<&Cost> for Cost {
    #[track_caller]
    fn add_assign(&mut self, other: &Cost) {
        let Some(sum) = self.checked_add(other) else {
            panic!("cannot add costs of different events: {self:?} and {other:?}")
        };
        *self = sum;
    }
}

impl AddAssign for Cost {
    #[track_caller]
    fn add_assign(&mut self, other: Cost) {
        *self += &other;
    }
}

impl Add<&Cost> for Cost {
    type Output = Self;

    #[track_caller]
    fn add(mut self, other: &Cost) -> Self {
        self += other;
        self
    }
}

impl Add for Cost {
    type Output = Self;

    #[track_caller]
    fn add(self, other: Cost) -> Self {
        self + &other
    }
}

impl<'a> Sum<&'a Cost> for Cost {
    fn sum<I: Iterator<Item = &'a Cost>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
