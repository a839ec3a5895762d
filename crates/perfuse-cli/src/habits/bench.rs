//! The flags of `hyperfine` that `bench` does not have.

use super::Habit;

pub(super) const HABITS: &[Habit] = &[];
