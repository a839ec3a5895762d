//! V8's builtins and bytecode handlers: machine code in its file, with no unwind table and often no symbols.

use crate::runtimes::{Image, Memory};
use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};
use perfuse_stacks::{Mapping, ModuleId};
use std::ops::Range;

/// `mov rcx, [r15 + r10 * 8]; call rcx`, by which the interpreter's entry runs the first bytecode's handler.
const DISPATCH: [u8; 6] = [0x4b, 0x8b, 0x0c, 0xd7, 0xff, 0xd1];
/// That entry is among the first builtins.
const SEARCHED: u64 = 256 << 10;
/// The first opcodes are prefixes that widen operands.
const PREFIXES: usize = 4;
const MAX_BYTECODE_SIZE: u8 = 32;

/// Whose an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// V8 compiled it while running.
    Generated,
    /// The return address of every running interpreted frame.
    Interpreter,
    Builtin,
}

#[derive(Debug)]
pub(super) struct Builtins {
    module: ModuleId,
    /// In the file, as V8 may map them once more beside its generated code.
    offsets: Range<u64>,
    /// The last byte of each call that dispatches.
    dispatches: Vec<u64>,
    /// Where an isolate keeps its pointer to the sizes of bytecodes, from the root register.
    sizes_slot: u64,
    opcodes: u64,
}

impl Builtins {
    pub(super) fn find(image: &Image<'_>) -> Option<Self> {
        let Image { module, .. } = image;
        let addresses = module.longest_code_without_table()?;
        let start = module.file_offset(addresses.start)?;
        let code = module.read_at_address(addresses.start, SEARCHED)?;
        let returns: Vec<_> = memchr::memmem::find_iter(&code, &DISPATCH).map(|at| at + DISPATCH.len()).collect();

        // After a handler has returned, the entry steps over the bytecode, by a table with a row for each operand width.
        let mut following = Decoder::new(64, &code[*returns.first()?..], DecoderOptions::NONE).into_iter().take(24);
        let load = following.find(|load| load.memory_base() == Register::R13)?;
        let row = following.find(|add| add.mnemonic() == Mnemonic::Add && add.op0_register() == Register::RCX)?;
        Some(Self {
            module: module.id(),
            offsets: start..start.checked_add(addresses.end.checked_sub(addresses.start)?)?,
            dispatches: returns.iter().map(|&at| start + at as u64 - 1).collect(),
            sizes_slot: load.memory_displacement64(),
            opcodes: row.try_immediate(1).ok().filter(|opcodes| (PREFIXES as u64..=256).contains(opcodes))?,
        })
    }

    pub(super) fn module(&self) -> ModuleId {
        self.module
    }

    /// `None` for native code.
    pub(super) fn origin(&self, instruction: u64, mapping: Option<&Mapping>) -> Option<Origin> {
        let mapping = mapping?;
        let offset = mapping.offset().wrapping_add(instruction.wrapping_sub(mapping.start()));
        if mapping.module() != self.module {
            (offset == instruction).then_some(Origin::Generated)
        } else if self.dispatches.contains(&offset) {
            Some(Origin::Interpreter)
        } else {
            self.offsets.contains(&offset).then_some(Origin::Builtin)
        }
    }

    /// Fails unless `root` is what V8's code keeps in its root register.
    pub(super) fn bytecode_sizes(&self, memory: &Memory, root: u64) -> Option<BytecodeSizes> {
        let table = memory.bytes(memory.u64(root.wrapping_add(self.sizes_slot))?, 3 * self.opcodes, usize::MAX)?;
        let rows: Vec<Vec<u8>> = table.chunks(self.opcodes as usize).map(Vec::from).collect();
        let is_row = |row: &Vec<u8>| {
            row[..PREFIXES] == [1; PREFIXES] && row.iter().all(|size| (1..=MAX_BYTECODE_SIZE).contains(size))
        };
        (rows.iter().all(is_row) && rows[0] < rows[1] && rows[1] < rows[2]).then_some(BytecodeSizes(rows))
    }
}

/// By opcode, for operands of one, two and four bytes.
#[derive(Debug)]
pub(super) struct BytecodeSizes(Vec<Vec<u8>>);

impl BytecodeSizes {
    /// The offset of the bytecode that has `index` others before it.
    pub(super) fn offset(&self, bytes: &[u8], index: usize) -> Option<i32> {
        let mut offset = 0;
        for _ in 0..index {
            let mut width = 0;
            let first = usize::from(*bytes.get(offset)?);
            if first < PREFIXES {
                width = 1 + first % 2;
                offset += 1;
            }
            offset += usize::from(*self.0[width].get(usize::from(*bytes.get(offset)?))?);
        }
        offset.try_into().ok()
    }
}
