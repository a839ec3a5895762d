//! The tables that lead from an offset in bytecode or machine code to a place in the source.

use super::layout::Release;

/// A place in the source of a function, or of one that is inlined into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position(pub(super) u64);

impl Position {
    /// In characters from the start of the script. There is none for a place in V8's own source.
    pub(super) fn in_script(self) -> Option<u32> {
        ((self.0 >> 1) as u32 & 0x3fff_ffff).checked_sub(1).filter(|_| self.0 & 1 == 0)
    }

    /// Which inlined call it is in.
    pub(super) fn inlining(self) -> Option<usize> {
        usize::from((self.0 >> 31) as u16).checked_sub(1)
    }
}

/// The offset that stands for a function's entry, before its first bytecode.
pub(super) const ENTRY: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Row {
    offset: i32,
    position: Position,
}

#[derive(Debug, Default)]
pub(super) struct Positions(Vec<Row>);

impl Positions {
    /// Each row is two numbers, which are differences from the row before.
    pub(super) fn decode(mut bytes: &[u8], release: &Release) -> Option<Self> {
        let mut rows = Vec::new();
        let mut row = Row { offset: ENTRY, position: Position(0) };
        while !bytes.is_empty() {
            let step = leb128::read::unsigned(&mut bytes).ok()? >> if release.has_position_flags { 2 } else { 1 };
            row.offset = row.offset.checked_add(step.try_into().ok()?)?;
            let zigzag = leb128::read::unsigned(&mut bytes).ok()?;
            row.position.0 = row.position.0.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
            rows.push(row);
        }
        rows.shrink_to_fit();
        Some(Self(rows))
    }

    pub(super) fn at(&self, offset: i32) -> Option<Position> {
        Some(self.0[..self.0.partition_point(|row| row.offset <= offset)].last()?.position)
    }

    pub(super) fn last_offset(&self) -> Option<i32> {
        Some(self.0.last()?.offset)
    }

    pub(super) fn weight(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}
