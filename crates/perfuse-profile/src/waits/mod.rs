//! What threads waited for, and who ended their waits.

mod kinds;
mod wakeups;

pub use wakeups::{Wakeup, Wakeups};

use crate::model::{Activity, Profile};
use perfuse_recorder::model::WaitKind;
use std::cmp::Reverse;

/// A thread, at the stack from which it woke another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Waker {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) comm: u32,
    /// Locations, leaf first.
    pub(crate) stack: Box<[u32]>,
}

impl Profile {
    /// The kinds of wait that there are, with their nanoseconds, the longest first and idle ones last.
    pub fn waits(&self) -> Vec<(WaitKind, u64)> {
        let mut totals = WaitKind::ALL.map(|kind| (kind, 0u64));
        for entry in &self.entries {
            if let Activity::Waiting(Some(kind)) = self.context(entry).activity {
                let (_, total) = &mut totals[kind as usize];
                *total = total.saturating_add(entry.period);
            }
        }
        totals.sort_by_key(|&(kind, total)| (kind == WaitKind::Idle, Reverse(total)));
        totals.into_iter().filter(|&(_, total)| total > 0).collect()
    }
}
