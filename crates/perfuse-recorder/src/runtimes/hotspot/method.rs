//! A Java method's name and lines, from its `Method`.

use super::bytes::{Fields, Packing, Stream, at};
use super::layout::{Layout, MethodLayout};
use super::names;
use crate::model::InterpretedFrame;
use crate::runtimes::Memory;
use std::ops::Range;
use std::sync::Arc;

const HAS_LINE_TABLE: u16 = 1;
const MAX_SYMBOL: usize = 4096;
const MAX_LINE_TABLE: u64 = 128 << 10;
/// As many as a class file can have.
const MAX_METHODS_BYTES: usize = 8 << 16;

#[derive(Debug)]
pub(super) struct Method {
    pub(super) header: Header,
    function: Arc<str>,
    file: Option<Arc<str>>,
    first_line: Option<u32>,
    /// In order of bytecode index.
    lines: Vec<Line>,
}

/// The fixed part of a `ConstMethod`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Header {
    /// The addresses of the bytecodes.
    pub(super) code: Range<u64>,
    end: u64,
    has_line_table: bool,
    pool: u64,
    name_index: u16,
    signature_index: u16,
}

#[derive(Debug)]
struct Line {
    bytecode_index: u32,
    number: u32,
}

impl Header {
    pub(super) fn read(memory: &Memory, layout: &MethodLayout, method: u64) -> Option<Self> {
        let address = memory.u64(at(method, layout.const_method))?;
        let fields = Fields::read(memory, address, layout.const_method_size)?;
        let code = at(address, layout.const_method_size);
        Some(Self {
            code: code..at(code, fields.u16(layout.code_size)?.into()),
            end: address.wrapping_add(8 * u64::from(fields.u32(layout.words)?)),
            has_line_table: fields.u16(layout.flags)? & HAS_LINE_TABLE != 0,
            pool: fields.u64(layout.pool)?,
            name_index: fields.u16(layout.name_index)?,
            signature_index: fields.u16(layout.signature_index)?,
        })
    }

    fn name(&self, memory: &Memory, layout: &MethodLayout) -> Option<u64> {
        constant(memory, layout, self.pool, self.name_index)
    }

    /// The table follows the bytecodes. Each entry is a step from the last, in one byte if it is small.
    fn lines(&self, memory: &Memory, packing: Packing) -> Option<Vec<Line>> {
        let length = self.end.checked_sub(self.code.end)?.min(MAX_LINE_TABLE);
        let bytes = memory.bytes(self.code.end, length, usize::MAX)?;
        let mut stream = Stream { bytes: &bytes, packing };
        let mut lines = Vec::new();
        let mut bytecode_index = 0u32;
        let mut number = 0u32;
        loop {
            let (bytecodes, numbers) = match stream.byte()? {
                0 => break,
                0xff => (stream.signed()?, stream.signed()?),
                both => (i32::from(both >> 3), i32::from(both & 7)),
            };
            bytecode_index = bytecode_index.checked_add_signed(bytecodes)?;
            number = number.checked_add_signed(numbers)?;
            lines.push(Line { bytecode_index, number });
        }
        lines.sort_by_key(|line| line.bytecode_index);
        Some(lines)
    }
}

impl Method {
    pub(super) fn read(memory: &Memory, layout: &Layout, address: u64) -> Option<Self> {
        let packing = layout.packing;
        let layout = &layout.method;
        let header = Header::read(memory, layout, address)?;
        let class = memory.u64(at(header.pool, layout.pool_holder))?;
        let class_name = text(memory, layout, memory.u64(at(class, layout.class_name))?)?;
        let name = header.name(memory, layout)?;
        let mut function = names::function(&class_name, &text(memory, layout, name)?);
        if is_overloaded(memory, layout, class, address, name)? {
            let signature = text(memory, layout, constant(memory, layout, header.pool, header.signature_index)?)?;
            function += &names::parameters(&signature)?;
        }
        // The intrinsics of method handles have small pools of their own.
        let class_pool = memory.u64(at(class, layout.class_pool))?;
        let file = match memory.u16(at(class_pool, layout.source_file_index))? {
            0 => None,
            index => {
                Some(names::file(&class_name, &text(memory, layout, constant(memory, layout, class_pool, index)?)?))
            }
        };
        let lines = if header.has_line_table { header.lines(memory, packing)? } else { Vec::new() };
        let first_line = lines.iter().map(|line| line.number).min();
        Some(Self { header, function: function.into(), file: file.map(Arc::from), first_line, lines })
    }

    pub(super) fn frame(&self, runtime: &Arc<str>, bytecode_index: Option<u32>) -> InterpretedFrame {
        let line = bytecode_index.and_then(|index| {
            self.lines[..self.lines.partition_point(|line| line.bytecode_index <= index)].last().map(|line| line.number)
        });
        InterpretedFrame {
            runtime: Arc::clone(runtime),
            function: Arc::clone(&self.function),
            file: self.file.clone(),
            line,
            first_line: self.first_line,
        }
    }

    /// About how much of our memory it takes.
    pub(super) fn weight(&self) -> usize {
        let file = self.file.as_ref().map_or(0, |file| file.len());
        2 * size_of::<Self>() + self.function.len() + file + size_of::<Line>() * self.lines.capacity()
    }
}

/// The `Symbol` of an entry of a constant pool.
fn constant(memory: &Memory, layout: &MethodLayout, pool: u64, index: u16) -> Option<u64> {
    memory.u64(at(pool, layout.pool_size + 8 * usize::from(index)))
}

fn text(memory: &Memory, layout: &MethodLayout, symbol: u64) -> Option<String> {
    let length = memory.u16(at(symbol, layout.symbol_length))?;
    names::decode(&memory.bytes(at(symbol, layout.symbol_body), length.into(), MAX_SYMBOL)?)
}

/// Whether the class has another method of this name. Its methods are sorted by the addresses of their names.
fn is_overloaded(memory: &Memory, layout: &MethodLayout, class: u64, method: u64, name: u64) -> Option<bool> {
    let array = memory.u64(at(class, layout.class_methods))?;
    let bytes = memory.bytes(at(array, layout.methods_data), 8 * u64::from(memory.u32(array)?), MAX_METHODS_BYTES)?;
    let methods = bytes.as_chunks().0;
    let name_of = |method: &[u8; 8]| Header::read(memory, layout, u64::from_ne_bytes(*method))?.name(memory, layout);
    // Neither the JVM's intrinsics for method handles nor a method that has been redefined is among them.
    let Some(place) = methods.iter().position(|other| *other == method.to_ne_bytes()) else {
        let first = methods.partition_point(|other| name_of(other) < Some(name));
        return Some(methods.get(first + 1).and_then(name_of) == Some(name));
    };
    let mut neighbours = [place.wrapping_sub(1), place + 1].into_iter().filter_map(|index| methods.get(index));
    Some(neighbours.any(|other| name_of(other) == Some(name)))
}
