//! The values of `report --sort`.

use perfuse_profile::{Key, UnknownKey};

/// perf's keys are not only what tells rows apart, but also figures to order them by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SortKey {
    Column(Key),
    OwnCost,
    TotalCost,
}

impl SortKey {
    pub(super) fn parse(text: &str) -> Result<Self, UnknownKey> {
        match text {
            "overhead" | "period" => Ok(Self::OwnCost),
            "overhead_children" => Ok(Self::TotalCost),
            _ => text.parse().map(Self::Column),
        }
    }

    pub(super) fn column(self) -> Option<Key> {
        if let Self::Column(key) = self { Some(key) } else { None }
    }
}
