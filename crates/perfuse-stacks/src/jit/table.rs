//! JIT functions by address and time.

use std::sync::Arc;

/// Only this many functions before an address are looked at, so that a map of nested nonsense costs little.
const REACH: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JitFunction {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// When it was made, or 0 if that is not known.
    pub(crate) time: u64,
    /// Its place in the runtime's file.
    pub(crate) order: u64,
    pub(crate) name: Arc<str>,
}

/// Functions may overlap: a runtime frees code and uses the memory again.
#[derive(Debug, Default)]
pub(crate) struct JitTable {
    by_start: Vec<JitFunction>,
    /// For each function, the highest end of it and of all before it.
    highest_end: Vec<u64>,
    /// The times at which a function took the place of another, in order.
    reuses: Vec<u64>,
}

impl JitTable {
    pub(crate) fn new(mut functions: Vec<JitFunction>) -> Self {
        functions.sort_unstable_by_key(|function| (function.start, function.order));
        let (mut highest_end, mut reuses, mut end) = (Vec::with_capacity(functions.len()), Vec::new(), 0);
        for (index, function) in functions.iter().enumerate() {
            let overlaps =
                end > function.start || functions.get(index + 1).is_some_and(|next| next.start < function.end);
            reuses.extend((overlaps && function.time > 0).then_some(function.time));
            end = end.max(function.end);
            highest_end.push(end);
        }
        reuses.sort_unstable();
        Self { by_start: functions, highest_end, reuses }
    }

    /// Adds the functions of a map that overlap none of these. A jitdump says more, but may break off.
    pub(crate) fn filled_in(self, mut others: Vec<JitFunction>) -> Self {
        others.retain(|other| {
            let before_its_end = self.by_start.partition_point(|function| function.start < other.end);
            self.highest_end[..before_its_end].last().is_none_or(|&end| end <= other.start)
        });
        others.extend(self.by_start);
        Self::new(others)
    }

    pub(crate) fn functions(&self) -> &[JitFunction] {
        &self.by_start
    }

    /// All that have covered an address, oldest first.
    pub(crate) fn covering(&self, address: u64) -> Vec<&JitFunction> {
        let after = self.by_start.partition_point(|function| function.start <= address);
        let candidates = (0..after).rev().take(REACH).take_while(|&index| self.highest_end[index] > address);
        let mut all: Vec<_> = candidates.map(|index| &self.by_start[index]).filter(|f| f.end > address).collect();
        all.sort_unstable_by_key(|function| function.order);
        all
    }

    /// See [`Location::version`](crate::Location).
    pub(crate) fn version(&self, address: u64, time: u64) -> u32 {
        let all = self.covering(address);
        let made = all.iter().rposition(|function| function.time <= time).map_or(1, |index| index + 1);
        if made >= all.len() { 0 } else { made as u32 }
    }

    /// The first time after `time` at which an address may change its meaning.
    pub(crate) fn next_reuse(&self, time: u64) -> u64 {
        self.reuses.get(self.reuses.partition_point(|&reuse| reuse <= time)).copied().unwrap_or(u64::MAX)
    }
}
