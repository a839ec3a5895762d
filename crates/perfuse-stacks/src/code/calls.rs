//! What the instruction before a return address calls.

use super::Code;
use super::flow::{Paths, Visit};
use super::instruction::Flow;
use super::reader::LONGEST_INSTRUCTION;
use super::state::State;
use std::ops::Range;

/// The code in which a frame can be that has a certain return address.
#[derive(Clone, Debug)]
pub(crate) enum Callee {
    /// There is no call before the address.
    Nowhere,
    /// The linked addresses that the called function leads to by jumps, in order.
    Within(Box<[Range<u64>]>),
    Anywhere,
}

impl Callee {
    /// `function` gives the code of the function that starts at an address, if that is known: a handler of exceptions is
    /// part of it, though no jump leads there.
    pub(crate) fn before(code: &mut Code<'_>, after: u64, function: impl Fn(u64) -> Option<Range<u64>>) -> Self {
        // x86 code cannot be read backwards, so there may be several readings. A direct call is by far the likeliest.
        let readings = code.starts_before(after, LONGEST_INSTRUCTION).map(|start| code.at(start));
        let flows: Vec<_> = readings.filter(|reading| reading.next == after).map(|reading| reading.flow).collect();
        let target = flows.iter().find_map(|flow| match *flow {
            Flow::Call(target) if code.elf.is_code(target) => Some(target),
            _ => None,
        });
        match target {
            Some(target) if code.elf.plt_at(target).is_none() => Self::reached_from(code, target, function(target)),
            Some(_) => Self::Anywhere,
            None if flows.contains(&Flow::IndirectCall) => Self::Anywhere,
            None => Self::Nowhere,
        }
    }

    fn reached_from(code: &mut Code<'_>, entry: u64, function: Option<Range<u64>>) -> Self {
        let mut ranges = Vec::from_iter(function);
        let is_whole = Paths::new(code.cpu, entry, &State::new()).follow(code, |instruction, _| {
            ranges.push(instruction.address..instruction.next);
            match instruction.flow {
                Flow::TailCall | Flow::IndirectJump | Flow::Unknown => Visit::Stop,
                _ => Visit::GoOn,
            }
        });
        if !is_whole {
            return Self::Anywhere;
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self::Within(ranges.into())
    }

    /// `address` is the frame's linked address, if it is in the binary of the call.
    pub(crate) fn admits(&self, address: Option<u64>) -> bool {
        match self {
            Self::Nowhere => false,
            Self::Within(ranges) => address.is_some_and(|address| ranges.iter().any(|range| range.contains(&address))),
            Self::Anywhere => true,
        }
    }
}
