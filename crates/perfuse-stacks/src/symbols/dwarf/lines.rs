//! The line at each address of a unit. Only the sequences that are asked about are kept.

use super::sections::{Slice, code};
use gimli::{CompleteLineProgram, IncompleteLineProgram, LineSequence};

/// A place in the source. Line 0 is none.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// Its number in the unit's table.
    pub(super) file: u32,
    pub(super) line: u32,
}

impl Line {
    pub(super) fn new(file: Option<u64>, line: Option<u64>) -> Self {
        let small = |number: Option<u64>| u32::try_from(number?).ok();
        Self { file: small(file).unwrap_or(u32::MAX), line: small(line).unwrap_or(0) }
    }
}

struct Row {
    address: u64,
    line: Line,
}

struct Sequence<'a> {
    program: LineSequence<Slice<'a>>,
    /// Empty until they are needed.
    rows: Vec<Row>,
}

pub(super) struct Lines<'a> {
    program: CompleteLineProgram<Slice<'a>>,
    /// By address.
    sequences: Vec<Sequence<'a>>,
}

impl<'a> Lines<'a> {
    pub(super) fn read(program: &IncompleteLineProgram<Slice<'a>>) -> Option<Self> {
        let (program, mut sequences) = program.clone().sequences().ok()?;
        sequences.retain(|sequence| code(gimli::Range { begin: sequence.start, end: sequence.end }).is_some());
        sequences.sort_by_key(|sequence| sequence.start);
        let sequences = sequences.into_iter().map(|program| Sequence { program, rows: Vec::new() }).collect();
        Some(Self { program, sequences })
    }

    /// What it takes without any rows.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.sequences) + size_of_val(self.program.header().file_names())
    }

    /// Adds to `bytes` what it takes to keep the rows that it reads.
    pub(super) fn at(&mut self, address: u64, bytes: &mut usize) -> Option<Line> {
        let after = self.sequences.partition_point(|sequence| sequence.program.start <= address);
        let Sequence { program, rows } = self.sequences[..after].last_mut().filter(|it| address < it.program.end)?;
        if rows.is_empty() {
            let mut reader = self.program.resume_from(program);
            while let Ok(Some((_, row))) = reader.next_row() {
                let line = Line::new(Some(row.file_index()), row.line().map(u64::from));
                // Of several rows for one address the last holds.
                rows.pop_if(|last| last.address == row.address());
                rows.push(Row { address: row.address(), line });
            }
            *bytes += size_of_val(&**rows);
        }
        rows[..rows.partition_point(|row| row.address <= address)].last().map(|row| row.line)
    }

    pub(super) fn forget_rows(&mut self) {
        self.sequences.iter_mut().for_each(|sequence| sequence.rows = Vec::new());
    }
}
