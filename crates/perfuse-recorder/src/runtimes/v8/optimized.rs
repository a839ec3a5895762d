//! The code of Maglev and TurboFan, in which one frame may run many functions.

use super::function::{Function, Scripts};
use super::heap::{ELEMENTS, Heap, field, small_integer};
use super::positions::{Position, Positions};
use super::seen::Mark;
use crate::runtimes::Coverage;
use rustc_hash::FxHashMap;

/// In a `SharedFunctionInfoWrapper`.
const WRAPPED_SHARED: u64 = 8;
/// The length of each of the calls that end the code, and lead to the deoptimizer.
const EXIT_SIZE: u32 = 4;
/// A position has sixteen bits for their number.
const MAX_INLININGS: usize = 1 << 16;

/// A call that was replaced by the callee's code.
#[derive(Debug)]
struct Inlining {
    callee: Function,
    call: Position,
}

#[derive(Debug)]
pub(super) struct Optimized {
    /// Its number, which no other code of the isolate has had.
    pub(super) id: Mark,
    /// The `SharedFunctionInfo` of `function`.
    pub(super) shared: u64,
    pub(super) function: Function,
    inlinings: Vec<Inlining>,
    positions: Positions,
    is_maglev: bool,
    exits_start: u32,
    /// For each exit, the offset of the return address that V8 replaces with it when it discards the code.
    exits: Vec<i32>,
}

/// A function that is running, and where.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub(super) function: &'a Function,
    pub(super) line: Option<u32>,
}

impl Optimized {
    /// From its deoptimization data and its table of positions.
    pub(super) fn read(heap: &Heap, scripts: &mut Scripts, data: u64, table: &[u8], is_maglev: bool) -> Option<Self> {
        let layout = &heap.layout;
        let words = heap.word_array(data)?;
        let &[id, shared] = words.get(layout.optimization_id_index..)?.first_chunk()?;
        let (&[inlined, exits_start, _, _], exits) = words.get(layout.inlinings_index..)?.split_first_chunk()?;

        let mut shared = heap.any(shared)?;
        if Some(shared.instance_type) == layout.types.shared_wrapper {
            shared = heap.any(shared.word(WRAPPED_SHARED)?)?;
        }
        if shared.instance_type != layout.types.shared {
            return None;
        }
        let function = scripts.function(heap, &shared)?;

        // Each is the position of the call, and the callee's place among the literals or -1 for the function itself.
        let inlined = heap.byte_array(inlined).filter(|bytes| bytes.len() < 16 * MAX_INLININGS)?;
        let literals = heap.word_array(*words.get(layout.literals_index)?)?;
        let mut callees = FxHashMap::from_iter([(-1, function.clone())]);
        let mut inlinings = Vec::new();
        for entry in inlined.as_chunks::<16>().0 {
            let index = i32::from_le_bytes(*entry[8..].first_chunk()?);
            let callee = match callees.get(&index) {
                Some(callee) => callee.clone(),
                None => {
                    let literal = *literals.get(usize::try_from(index).ok()?)?;
                    scripts.function(heap, &heap.object(literal, layout.types.shared)?)?
                }
            };
            callees.insert(index, callee.clone());
            inlinings.push(Inlining { callee, call: Position(u64::from_le_bytes(*entry.first_chunk()?)) });
        }

        let id_offset = ELEMENTS + 8 * layout.optimization_id_index as u64;
        Some(Self {
            id: Mark { address: field(data, id_offset), bytes: id.to_le_bytes().into() },
            shared: shared.pointer,
            function,
            inlinings,
            positions: Positions::decode(table, &layout.release)?,
            is_maglev,
            exits_start: small_integer(exits_start)?.try_into().ok()?,
            exits: exits.as_chunks().0.iter().map(|&[_, _, pc]| small_integer(pc)).collect::<Option<_>>()?,
        })
    }

    /// Appends what a frame runs, innermost first. `pc` is from the start of the code.
    pub(super) fn lines<'a>(&'a self, pc: u32, is_interrupted: bool, lines: &mut Vec<Line<'a>>) -> Coverage {
        let Some(mut position) = self.position(pc, is_interrupted) else {
            lines.push(Line { function: &self.function, line: None });
            return match self.positions.last_offset() {
                _ if self.inlinings.is_empty() => Coverage::Whole,
                Some(_) if is_interrupted => Coverage::Approximate,
                _ => Coverage::Partial,
            };
        };
        let line = |function: &'a Function, position: Position| Line {
            function,
            line: position.in_script().and_then(|position| function.script.line(position)),
        };
        // A caller is inlined before its callees.
        let mut earlier = self.inlinings.as_slice();
        while let Some(index) = position.inlining() {
            let Some(inlining) = earlier.get(index) else {
                lines.clear();
                lines.push(Line { function: &self.function, line: None });
                return Coverage::Partial;
            };
            lines.push(line(&inlining.callee, position));
            position = inlining.call;
            earlier = &earlier[..index];
        }
        lines.push(line(&self.function, position));
        if is_interrupted { Coverage::Approximate } else { Coverage::Whole }
    }

    fn position(&self, pc: u32, is_interrupted: bool) -> Option<Position> {
        let pc = match pc.checked_sub(self.exits_start).filter(|_| !self.exits.is_empty()) {
            None => pc,
            Some(_) if is_interrupted => return None,
            Some(into_exits) => {
                let original = u32::try_from(*self.exits.get((into_exits / EXIT_SIZE) as usize)?).ok()?;
                (original < self.exits_start).then_some(original)?
            }
        };
        let offset = i32::try_from(pc).ok()? - i32::from(!is_interrupted);
        // Maglev puts its slow paths last, and gives them no positions. Before V8 14 it gives none at all.
        if self.is_maglev && offset >= self.positions.last_offset()? {
            return None;
        }
        self.positions.at(offset)
    }

    pub(super) fn weight(&self) -> usize {
        let inlinings: usize = self.inlinings.iter().map(|inlining| 96 + inlining.callee.name.len()).sum();
        inlinings + self.function.name.len() + self.positions.weight() + size_of_val(self.exits.as_slice())
    }
}
