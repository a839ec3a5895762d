//! A change of cost, and whether chance explains it.

use std::ops::AddAssign;

/// A change of more standard errors than this is no sampling noise.
const SIGNIFICANT_ERRORS: f64 = 3.0;
/// Two runs of the same code differ by some percent, which no number of samples averages out.
const LEAST_SIGNIFICANT_PART: f64 = 0.1;

/// What some samples stand for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub(super) amount: f64,
    /// Samples fall independently, so this is the sum of the squares of what each stands for.
    pub(super) variance: f64,
}

impl Cost {
    pub(super) fn of_samples(samples: u64) -> Self {
        Self { amount: samples as f64, variance: samples as f64 }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { amount: self.amount * factor, variance: self.variance * factor * factor }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.amount += other.amount;
        self.variance += other.variance;
    }
}

/// The cost of one thing in both profiles.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Change {
    pub(super) before: Cost,
    pub(super) after: Cost,
}

impl Change {
    pub(super) fn amount(self) -> f64 {
        self.after.amount - self.before.amount
    }

    pub(super) fn larger(self) -> f64 {
        self.before.amount.max(self.after.amount)
    }

    pub(super) fn is_significant(self) -> bool {
        let noise = SIGNIFICANT_ERRORS * (self.before.variance + self.after.variance).sqrt();
        self.amount().abs() > noise.max(LEAST_SIGNIFICANT_PART * self.before.amount.min(self.after.amount))
    }

    /// `0.50×`, `new` or `gone`.
    pub(super) fn ratio(self) -> String {
        match (self.before.amount > 0.0, self.after.amount > 0.0) {
            (false, false) => "-".into(),
            (false, true) => "new".into(),
            (true, false) => "gone".into(),
            (true, true) => format!("{:.2}×", self.after.amount / self.before.amount),
        }
    }

    /// `+` or `-`, or nothing if it rounds to no change.
    pub(super) fn sign(self) -> &'static str {
        match self.amount().round() {
            amount if amount > 0.0 => "+",
            amount if amount < 0.0 => "-",
            _ => "",
        }
    }
}

/// What to multiply earlier costs by, so that both totals are equal.
pub(super) fn normalizing_factor(before: f64, after: f64) -> f64 {
    if before > 0.0 { after / before } else { 1.0 }
}
