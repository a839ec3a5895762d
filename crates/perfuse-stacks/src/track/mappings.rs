//! A process's mappings by address, which its forks share but for the parts that they change.

use super::space::Mapping;
use std::sync::Arc;

/// The most mappings in a run. A change copies one run, and the list of runs.
const RUN: usize = 64;

/// Sorted and disjoint.
#[derive(Clone, Debug, Default)]
pub(super) struct Mappings(Arc<Vec<Run>>);

#[derive(Clone, Debug)]
struct Run {
    /// That of its last mapping.
    end: u64,
    mappings: Arc<[Mapping]>,
}

impl Mappings {
    #[inline]
    pub(super) fn at(&self, address: u64) -> Option<&Mapping> {
        let run = &self.0.get(self.0.partition_point(|run| run.end <= address))?.mappings;
        run.get(run.partition_point(|mapping| mapping.end <= address)).filter(|mapping| mapping.start <= address)
    }

    /// The end of the highest.
    pub(super) fn top(&self) -> u64 {
        self.0.last().map_or(0, |run| run.end)
    }

    /// All of them, in runs. Two runs that start at one place in memory are the same.
    pub(super) fn runs(&self) -> impl Iterator<Item = &[Mapping]> {
        self.0.iter().map(|run| &*run.mappings)
    }

    /// Adds one in place of what it overlaps.
    pub(super) fn insert(&mut self, new: Mapping) {
        let runs = Arc::make_mut(&mut self.0);
        let first = runs.partition_point(|run| run.end <= new.start).min(runs.len().saturating_sub(1));
        let after = runs.partition_point(|run| run.mappings[0].start < new.end).max(first + 1).min(runs.len());
        let mut mappings: Vec<_> = runs[first..after].iter().flat_map(|run| run.mappings.iter().copied()).collect();

        let range =
            mappings.partition_point(|old| old.end <= new.start)..mappings.partition_point(|old| old.start < new.end);
        let overlapped = &mappings[range.clone()];
        let head = overlapped.first().filter(|old| old.start < new.start).map(|old| Mapping { end: new.start, ..*old });
        let tail = overlapped.last().filter(|old| old.end > new.end);
        let tail = tail.map(|old| Mapping { start: new.end, offset: old.locate(new.end).offset, ..*old });
        mappings.splice(range, [head, Some(new), tail].into_iter().flatten());

        let parts = mappings.chunks(mappings.len().div_ceil(mappings.len().div_ceil(RUN)));
        runs.splice(first..after, parts.map(|part| Run { end: part[part.len() - 1].end, mappings: part.into() }));
    }
}
