//! The flags of `perf stat` that `stat` does not have.

use super::Habit;

pub(super) const HABITS: &[Habit] = &[];
