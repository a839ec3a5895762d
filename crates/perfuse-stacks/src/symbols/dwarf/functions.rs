//! The functions of a unit by address, and the calls that were inlined into each.

use super::lines::Line;
use super::sections::{Slice, all_code};
use crate::symbol::Function;
use gimli::{Abbreviation, DebuggingInformationEntry, EntriesRaw, UnitOffset, UnitRef};
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

/// Code, and what it belongs to.
struct Owned<T> {
    code: Range<u64>,
    owner: T,
}

/// Goes through the entries of a unit, and reads the attributes of only those that are wanted.
struct Scan<'u, 'a> {
    unit: UnitRef<'u, Slice<'a>>,
    entries: EntriesRaw<'u, Slice<'a>>,
    entry: DebuggingInformationEntry<Slice<'a>>,
}

impl<'u, 'a> Scan<'u, 'a> {
    fn new(unit: UnitRef<'u, Slice<'a>>, from: Option<UnitOffset>) -> gimli::Result<Self> {
        Ok(Self { unit, entries: unit.unit.entries_raw(from)?, entry: DebuggingInformationEntry::null() })
    }

    /// Goes past one entry. Returns whether it was wanted, and so is now [`Self::entry`].
    #[inline]
    fn step(&mut self, is_wanted: impl FnOnce(&Abbreviation) -> bool) -> gimli::Result<bool> {
        let offset = self.entries.next_offset();
        let Some(kind) = self.entries.read_abbreviation()? else { return Ok(false) };
        if !is_wanted(kind) {
            return self.entries.skip_attributes(kind.attributes()).map(|()| false);
        }
        self.entry.offset = offset;
        self.entry.tag = kind.tag();
        self.entries.read_attributes(kind.attributes(), &mut self.entry.attrs).map(|()| true)
    }

    fn code(&self) -> impl Iterator<Item = Range<u64>> + use<'a> {
        self.unit.die_ranges(&self.entry).into_iter().flat_map(all_code)
    }
}

/// By address.
pub(super) struct Functions(Vec<Owned<UnitOffset>>);

impl Functions {
    /// Those before any damage.
    pub(super) fn read(unit: UnitRef<'_, Slice<'_>>) -> Self {
        let has_code = |kind: &Abbreviation| {
            kind.tag() == gimli::DW_TAG_subprogram
                && kind.attributes().iter().any(|it| matches!(it.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
        };
        let mut all = Vec::new();
        let Ok(mut scan) = Scan::new(unit, None) else { return Self(all) };
        while !scan.entries.is_empty()
            && let Ok(is_function) = scan.step(has_code)
        {
            if is_function {
                all.extend(scan.code().map(|code| Owned { code, owner: scan.entry.offset }));
            }
        }
        all.sort_by_key(|function| function.code.start);
        Self(all)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    pub(super) fn at(&self, address: u64) -> Option<UnitOffset> {
        let function = self.0[..self.0.partition_point(|function| function.code.start <= address)].last()?;
        function.code.contains(&address).then_some(function.owner)
    }
}

/// One inlined copy of a function.
pub(super) struct Call {
    pub(super) entry: UnitOffset,
    /// The call that it is within. That comes earlier in the list.
    pub(super) caller: Option<u32>,
    pub(super) site: Line,
    /// Once it has been named.
    pub(super) function: Option<Arc<Function>>,
}

/// From this address up to the next stretch, this call is the innermost.
struct Stretch {
    start: u64,
    call: Option<u32>,
}

#[derive(Default)]
pub(super) struct Inlines {
    pub(super) calls: Vec<Call>,
    stretches: Vec<Stretch>,
}

/// A call whose entry the scan is within.
struct Open {
    depth: isize,
    call: u32,
}

impl Inlines {
    pub(super) fn read(unit: UnitRef<'_, Slice<'_>>, function: UnitOffset) -> gimli::Result<Self> {
        let is_wanted =
            |kind: &Abbreviation| matches!(kind.tag(), gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_subprogram);
        let mut scan = Scan::new(unit, Some(function))?;
        scan.step(|_| false)?;
        let (mut calls, mut ranges, mut open) = (Vec::new(), Vec::new(), Vec::<Open>::new());
        while let depth @ 1.. = scan.entries.next_depth() {
            // Each list of entries ends in a null one, so at most one call has ended.
            open.pop_if(|call| call.depth >= depth);
            if !scan.step(is_wanted)? {
                continue;
            }
            // A function that is defined within this one has code of its own.
            if scan.entry.tag() == gimli::DW_TAG_subprogram {
                while scan.entries.next_depth() > depth {
                    scan.step(|_| false)?;
                }
                continue;
            }
            let call = calls.len() as u32;
            let number = |name| scan.entry.attr(name)?.udata_value();
            let site = Line::new(number(gimli::DW_AT_call_file), number(gimli::DW_AT_call_line));
            calls.push(Call { entry: scan.entry.offset, caller: open.last().map(|it| it.call), site, function: None });
            ranges.extend(scan.code().map(|code| Owned { code, owner: call }));
            open.push(Open { depth, call });
        }
        Ok(Self { calls, stretches: stretches(ranges) })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.calls) + size_of_val(&*self.stretches)
    }

    pub(super) fn innermost(&self, address: u64) -> Option<u32> {
        self.stretches[..self.stretches.partition_point(|stretch| stretch.start <= address)].last()?.call
    }
}

/// Of the calls that cover an address, the innermost is the last in the list.
fn stretches(mut ranges: Vec<Owned<u32>>) -> Vec<Stretch> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Covering {
        call: u32,
        end: u64,
    }

    ranges.sort_unstable_by_key(|range| range.code.start);
    let mut ranges = ranges.into_iter().peekable();
    let (mut covering, mut stretches) = (BinaryHeap::<Covering>::new(), Vec::<Stretch>::new());
    while let Some(start) =
        ranges.peek().map(|it| it.code.start).into_iter().chain(covering.peek().map(|it| it.end)).min()
    {
        while let Some(range) = ranges.next_if(|range| range.code.start == start) {
            covering.push(Covering { call: range.owner, end: range.code.end });
        }
        while covering.peek().is_some_and(|innermost| innermost.end <= start) {
            covering.pop();
        }
        stretches.push(Stretch { start, call: covering.peek().map(|innermost| innermost.call) });
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_call_is_the_last_of_those_that_cover_an_address() {
        let mut random = testkit::Random(3);
        for _ in 0..200 {
            let mut range = |_| {
                let start = random.word() % 40;
                Owned { code: start..start + 1 + random.word() % 20, owner: (random.word() % 6) as u32 }
            };
            let ranges: Vec<_> = (0..8).map(&mut range).collect();
            let last = |address| ranges.iter().filter(|it| it.code.contains(&address)).map(|it| it.owner).max();
            let expected: Vec<_> = (0..70).map(last).collect();
            let inlines = Inlines { calls: Vec::new(), stretches: stretches(ranges) };
            assert_eq!((0..70).map(|address| inlines.innermost(address)).collect::<Vec<_>>(), expected);
        }
    }
}
