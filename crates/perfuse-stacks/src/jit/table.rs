//! JIT functions by address and time.

use crate::elf::Bytes;
use crate::files::spool;
use std::io::{self, Write};

/// Only this many functions before an address are looked at, so that a map of nested nonsense costs little.
const REACH: usize = 1 << 14;
/// No more of a process's functions are read, and no more of a name is kept.
pub(super) const MAX_FUNCTIONS: usize = 4 << 20;
pub(super) const MAX_NAME: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JitFunction<'a> {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// When it was made, or 0 if that is not known.
    pub(crate) time: u64,
    /// Its place in the runtime's file.
    pub(crate) order: u32,
    pub(crate) name: &'a str,
}

/// A function with its name by offset.
#[derive(Clone, Copy, Debug)]
struct Entry {
    start: u64,
    end: u64,
    time: u64,
    order: u32,
    name: u32,
}

/// The functions of a table in the making.
pub(crate) struct JitList<'a> {
    entries: Vec<Entry>,
    /// Each has its length before it, in two bytes.
    names: &'a mut dyn Write,
    name_bytes: u64,
    failure: Option<io::Error>,
}

impl JitList<'_> {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Past 4 GiB of names, functions are left out.
    pub(crate) fn push(&mut self, function: JitFunction) {
        let JitFunction { start, end, time, order, name } = function;
        let Ok(offset) = u32::try_from(self.name_bytes) else { return };
        let name = &name.as_bytes()[..name.len().min(u16::MAX.into())];
        let written =
            self.names.write_all(&(name.len() as u16).to_ne_bytes()).and_then(|()| self.names.write_all(name));
        self.failure = self.failure.take().or(written.err());
        self.name_bytes += 2 + name.len() as u64;
        self.entries.push(Entry { start, end, time, order, name: offset });
    }

    /// Adds a function that has the name of the one at `place`.
    pub(super) fn push_moved(&mut self, place: usize, JitFunction { start, end, time, order, .. }: JitFunction) {
        let moved = self.entries.get(place).map(|old| Entry { start, end, time, order, name: old.name });
        self.entries.extend(moved);
    }

    /// Keeps only those of the functions that `add` adds which overlap none of the earlier ones.
    pub(crate) fn fill_in(&mut self, add: impl FnOnce(&mut Self)) {
        let mut earlier = std::mem::take(&mut self.entries);
        add(self);
        let highest_end = sort(&mut earlier);
        self.entries.retain(|other| {
            let before_its_end = earlier.partition_point(|function| function.start < other.end);
            highest_end[..before_its_end].last().is_none_or(|&end| end <= other.start)
        });
        self.entries.append(&mut earlier);
    }
}

/// Sorts by address, and returns for each function the highest end of it and of all before it.
fn sort(entries: &mut [Entry]) -> Vec<u64> {
    entries.sort_unstable_by_key(|entry| (entry.start, entry.order));
    let mut end = 0;
    let highest = |entry: &Entry| {
        end = end.max(entry.end);
        end
    };
    entries.iter().map(highest).collect()
}

/// Functions may overlap: a runtime frees code and uses the memory again.
#[derive(Debug, Default)]
pub(crate) struct JitTable {
    by_start: Vec<Entry>,
    highest_end: Vec<u64>,
    /// The times at which a function took the place of another, in order.
    reuses: Vec<u64>,
    names: Bytes,
}

impl JitTable {
    /// `None` if `fill` adds no function. It may be called twice.
    pub(crate) fn new(fill: impl Fn(&mut JitList)) -> Option<Self> {
        let (names, mut by_start) = spool(|names| {
            let mut list = JitList { entries: Vec::new(), names, name_bytes: 0, failure: None };
            fill(&mut list);
            list.failure.map_or(Ok(list.entries), Err)
        })
        .ok()?;
        let highest_end = sort(&mut by_start);
        let overlaps = |&(index, entry): &(usize, &Entry)| {
            highest_end[..index].last().is_some_and(|&end| end > entry.start)
                || by_start.get(index + 1).is_some_and(|next| next.start < entry.end)
        };
        let times = by_start.iter().enumerate().filter(overlaps).map(|(_, entry)| entry.time);
        let mut reuses: Vec<_> = times.filter(|&time| time > 0).collect();
        reuses.sort_unstable();
        (!by_start.is_empty()).then_some(Self { by_start, highest_end, reuses, names })
    }

    pub(crate) fn of(functions: &[JitFunction]) -> Option<Self> {
        Self::new(|list| functions.iter().for_each(|&function| list.push(function)))
    }

    fn function(&self, &Entry { start, end, time, order, name }: &Entry) -> JitFunction<'_> {
        let (len, rest) = self.names[name as usize..].split_first_chunk().expect("a name has its length before it");
        let name = rest[..u16::from_ne_bytes(*len).into()].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        JitFunction { start, end, time, order, name }
    }

    /// Whether the runtime may have listed more.
    pub(crate) fn is_full(&self) -> bool {
        self.by_start.len() >= MAX_FUNCTIONS
    }

    pub(crate) fn functions(&self) -> impl ExactSizeIterator<Item = JitFunction<'_>> {
        self.by_start.iter().map(|entry| self.function(entry))
    }

    fn entries_at(&self, address: u64) -> Vec<&Entry> {
        let after = self.by_start.partition_point(|function| function.start <= address);
        let candidates = (0..after).rev().take(REACH).take_while(|&index| self.highest_end[index] > address);
        let mut all: Vec<_> = candidates.map(|index| &self.by_start[index]).filter(|f| f.end > address).collect();
        all.sort_unstable_by_key(|function| function.order);
        all
    }

    /// All that have covered an address, oldest first.
    pub(crate) fn covering(&self, address: u64) -> Vec<JitFunction<'_>> {
        self.entries_at(address).into_iter().map(|entry| self.function(entry)).collect()
    }

    /// See [`Location::version`](crate::Location).
    pub(crate) fn version(&self, address: u64, time: u64) -> u32 {
        let all = self.entries_at(address);
        let made = all.iter().rposition(|function| function.time <= time).map_or(1, |index| index + 1);
        if made >= all.len() { 0 } else { made as u32 }
    }

    /// The first time after `time` at which an address may change its meaning.
    pub(crate) fn next_reuse(&self, time: u64) -> u64 {
        self.reuses.get(self.reuses.partition_point(|&reuse| reuse <= time)).copied().unwrap_or(u64::MAX)
    }
}
