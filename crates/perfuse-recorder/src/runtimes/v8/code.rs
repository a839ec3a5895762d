//! The machine code that V8 has generated, found from an address within it.

use super::bytecode;
use super::function::Scripts;
use super::heap::{Heap, Object, field, is_pointer};
use super::optimized::Optimized;
use super::seen::{Mark, Seen};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use std::ops::Range;

const PAGE: u64 = 4096;
/// How far before an instruction its header is looked for.
const MAX_CODE: u64 = 1 << 20;
/// In an `InstructionStream`.
const STREAM_CODE: u64 = 8;
/// A map and five words that do not change.
const CONSTANT_HEAD: usize = 48;
const KIND_MASK: u32 = 15;

#[derive(Debug)]
pub(super) struct Code {
    pub(super) range: Range<u64>,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Baseline(Baseline),
    Optimized(Optimized),
    RegExp,
    /// A wrapper around WebAssembly, or a copy of the interpreter's entry.
    Other,
}

/// Sparkplug's code, which has a piece for each bytecode and the frame of the interpreter.
#[derive(Debug)]
pub(super) struct Baseline {
    pub(super) bytecode: u64,
    /// The return address of the call that builds the frame.
    pub(super) framed_from: u64,
    /// The offsets at which the prologue and each piece end.
    ends: Vec<u32>,
}

impl Baseline {
    fn read(heap: &Heap, start: u64, data: u64, table: &[u8]) -> Option<Self> {
        let prologue = heap.memory.array::<64>(start)?;
        let mut instructions = Decoder::with_ip(64, &prologue, start, DecoderOptions::NONE).into_iter();
        let framed_from = instructions.find(|call| call.mnemonic() == Mnemonic::Call)?.next_ip();
        let mut rest = table;
        let mut ends = Vec::new();
        while !rest.is_empty() {
            let length = u32::try_from(leb128::read::unsigned(&mut rest).ok()?).ok()?;
            ends.push(length.checked_add(ends.last().copied().unwrap_or(0))?);
        }
        Some(Self { bytecode: bytecode::behind(heap, data)?, framed_from, ends })
    }

    /// How many bytecodes come before the one that an instruction is for. `None` in the prologue.
    pub(super) fn bytecode_index(&self, offset: u32) -> Option<usize> {
        self.ends.partition_point(|&end| end <= offset).checked_sub(1)
    }
}

impl Code {
    /// The code that has an instruction at present.
    pub(super) fn read(heap: &Heap, scripts: &mut Scripts, instruction: u64) -> Option<Seen<Self>> {
        let layout = &heap.layout;
        let stream = stream_before(heap, instruction)?;
        let start = field(stream.pointer, layout.stream_instructions);
        let code = match layout.code_start {
            None => stream,
            Some(offset) => heap
                .object(stream.word(STREAM_CODE)?, layout.types.code)
                .filter(|code| code.word(offset) == Some(start))?,
        };
        let range = start..start.checked_add(code.u32(layout.code_size)?.into())?;
        if !range.contains(&instruction) {
            return None;
        }

        let mut marks = vec![Mark::of(&stream, 0, 16)?, Mark::of(&code, 0, CONSTANT_HEAD)?];
        let data = code.word(layout.release.code_data)?;
        let table = || heap.byte_array(code.word(layout.release.code_data + 8)?);
        let kind = code.u32(layout.code_flags)? & KIND_MASK;
        let kind = match kind.checked_sub(layout.baseline_kind) {
            Some(0) => Kind::Baseline(Baseline::read(heap, start, data, &table()?)?),
            Some(tier @ (1 | 2)) => {
                let optimized = Optimized::read(heap, scripts, data, &table()?, tier == 1)?;
                marks.push(optimized.id.clone());
                Kind::Optimized(optimized)
            }
            _ if kind == layout.release.regexp_kind => Kind::RegExp,
            _ => Kind::Other,
        };
        Seen::new(Self { range, kind }, marks, &heap.memory)
    }

    pub(super) fn weight(&self) -> usize {
        512 + match &self.kind {
            Kind::Baseline(baseline) => size_of_val(baseline.ends.as_slice()),
            Kind::Optimized(optimized) => optimized.weight(),
            Kind::RegExp | Kind::Other => 0,
        }
    }
}

/// The nearest header below an instruction. The closure cannot say: it may have died, and does not know of code that
/// was entered in a loop or has been deoptimized.
fn stream_before(heap: &Heap, instruction: u64) -> Option<Object> {
    let is_address = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        is_pointer(word) && (PAGE..1 << 56).contains(&word)
    };
    for page in (instruction.saturating_sub(MAX_CODE) / PAGE..=instruction / PAGE).rev().map(|page| page * PAGE) {
        let bytes = heap.memory.array::<{ PAGE as usize }>(page).filter(|bytes| *bytes != [0; PAGE as usize])?;
        let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0;
        let candidates = pairs.iter().enumerate().rev().filter(|(_, pair)| pair.iter().all(is_address));
        let mut addresses = candidates.map(|(index, _)| page + 16 * index as u64).filter(|&at| at < instruction);
        if let Some(stream) = addresses.find_map(|at| heap.object(at + 1, heap.layout.types.instruction_stream)) {
            return Some(stream);
        }
    }
    None
}
