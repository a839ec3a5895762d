//! The two formats in which runtimes list their code. Either file may end in the middle of an entry.

use super::table::JitFunction;
use crate::elf::Source;
use gimli::{EndianSlice, Reader, RunTimeEndian};
use rustc_hash::FxHashMap;

/// No more of a file's functions are kept, and no more of a name.
const MAX_FUNCTIONS: usize = 4 << 20;
const MAX_NAME: usize = 4096;
const BLOCK: u64 = 64 << 10;

fn function(start: u64, size: u64, time: u64, order: usize, name: &[u8]) -> JitFunction {
    let name = String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)]).into();
    JitFunction { start, end: start.saturating_add(size), time, order: order as u64, name }
}

/// A perf map: lines of `START SIZE NAME`, the numbers in hex.
pub(crate) fn read_map(source: &Source) -> Vec<JitFunction> {
    let (mut functions, mut offset) = (Vec::new(), 0);
    while let Some(block) =
        source.read_up_to(offset, BLOCK).filter(|b| !b.is_empty() && functions.len() < MAX_FUNCTIONS)
    {
        let whole_lines = block.iter().rposition(|&byte| byte == b'\n').map_or(block.len(), |last| last + 1);
        offset += whole_lines as u64;
        for line in block[..whole_lines].split(|&byte| byte == b'\n') {
            let parsed = hex_field(line).and_then(|(start, rest)| Some((start, hex_field(rest)?)));
            if let Some((start, (size, name))) = parsed {
                functions.push(function(start, size, 0, functions.len(), name.trim_ascii()));
            }
        }
    }
    functions
}

fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (field, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    Some((u64::from_str_radix(str::from_utf8(field.strip_prefix(b"0x").unwrap_or(field)).ok()?, 16).ok()?, rest))
}

/// A jitdump: a header, then records of a kind, a size and a time. Most of it is machine code, which is skipped.
pub(crate) fn read_dump(source: &Source) -> Option<Vec<JitFunction>> {
    let header = source.read(0, 40)?;
    let endian = match &header[..4] {
        b"DTiJ" => RunTimeEndian::Little,
        b"JiTD" => RunTimeEndian::Big,
        _ => return None,
    };
    let mut dump = Dump::default();
    let mut offset = u64::from(EndianSlice::new(&header[8..], endian).read_u32().ok()?);
    // The one flag says that times are readings of the CPU's own counter, which we cannot compare with ours.
    dump.has_times = EndianSlice::new(&header[32..], endian).read_u64().ok()? & 1 == 0;

    let (mut block, mut block_start) = (Vec::new(), offset);
    while dump.functions.len() < MAX_FUNCTIONS {
        if offset + 2 * MAX_NAME as u64 > block_start + block.len() as u64 {
            let Some(next) = source.read_up_to(offset, BLOCK) else { break };
            (block, block_start) = (next, offset);
        }
        match dump.record(EndianSlice::new(&block[(offset - block_start) as usize..], endian)) {
            Ok(size) if size >= 16 => offset += u64::from(size),
            _ => break,
        }
    }
    Some(dump.functions)
}

#[derive(Default)]
struct Dump {
    functions: Vec<JitFunction>,
    by_code_index: FxHashMap<u64, usize>,
    has_times: bool,
}

impl Dump {
    /// Returns the record's size.
    fn record(&mut self, mut bytes: EndianSlice<'_, RunTimeEndian>) -> gimli::Result<u32> {
        const CODE_LOAD: u32 = 0;
        const CODE_MOVE: u32 = 1;
        let (kind, size, time) = (bytes.read_u32()?, bytes.read_u32()?, bytes.read_u64()?);
        let (time, order) = (if self.has_times { time } else { 0 }, self.functions.len());
        if kind == CODE_LOAD || kind == CODE_MOVE {
            // The pid, the tid and an address that is stated again; of a move, also the old address.
            bytes.skip(if kind == CODE_LOAD { 16 } else { 24 })?;
            let (start, len, index) = (bytes.read_u64()?, bytes.read_u64()?, bytes.read_u64()?);
            let name = match self.by_code_index.insert(index, order).and_then(|moved| self.functions.get(moved)) {
                _ if kind == CODE_LOAD => bytes.read_null_terminated_slice()?.slice(),
                Some(moved) => moved.name.as_bytes(),
                None => {
                    self.by_code_index.remove(&index);
                    return Ok(size);
                }
            };
            let function = function(start, len, time, order, name);
            self.functions.push(function);
        }
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::JitTable;

    fn ranges(functions: &[JitFunction]) -> Vec<(u64, u64, &str)> {
        functions.iter().map(|function| (function.start, function.end, &*function.name)).collect()
    }

    #[test]
    fn a_map_is_read_in_the_spellings_of_node_and_java() {
        let text = b"1000 20 JS:*hot a.js:1\nnonsense\n0x0000000000002000 0x0000000000000010 int A.b(int, int)\r\n30";
        let functions = read_map(&Source::Memory(text.to_vec()));
        assert_eq!(ranges(&functions), [(0x1000, 0x1020, "JS:*hot a.js:1"), (0x2000, 0x2010, "int A.b(int, int)")]);
    }

    #[test]
    fn a_dump_tells_functions_at_one_address_apart_by_time() {
        let mut bytes = [&b"JiTD\0\0\0\x01\0\0\0\x28"[..], &[0; 28]].concat();
        let mut add = |kind: u32, time: u64, words: &[u64], rest: &[u8]| {
            bytes.extend([kind, (16 + 8 * words.len() + rest.len()) as u32].map(u32::to_be_bytes).concat());
            bytes.extend([time].iter().chain(words).flat_map(|word| word.to_be_bytes()).chain(rest.iter().copied()));
        };
        add(0, 10, &[0, 0x100, 0x100, 0x20, 1], &[&b"first\0"[..], &[0x90; 100_000]].concat());
        add(2, 15, &[0, 0], b"");
        add(1, 20, &[0, 0x200, 0x100, 0x200, 0x20, 1], b"");
        add(0, 30, &[0, 0x110, 0x110, 0x20, 2], b"second\0");
        for cut in (0..bytes.len()).rev().take(200).chain(0..200) {
            assert!(read_dump(&Source::Memory(bytes[..cut].to_vec())).is_none_or(|functions| functions.len() < 3));
        }

        let functions = read_dump(&Source::Memory(bytes)).unwrap();
        assert_eq!(ranges(&functions), [(0x100, 0x120, "first"), (0x200, 0x220, "first"), (0x110, 0x130, "second")]);
        let table = JitTable::new(functions);
        assert_eq!([table.version(0x118, 29), table.version(0x118, 30), table.version(0x128, 29)], [1, 0, 0]);
        assert_eq!([table.next_reuse(10), table.next_reuse(30)], [30, u64::MAX]);
    }
}
