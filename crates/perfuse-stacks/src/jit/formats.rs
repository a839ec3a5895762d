//! The two formats in which runtimes list their code. Either file may end in the middle of an entry.

use super::table::{JitFunction, JitList, MAX_FUNCTIONS, MAX_NAME};
use crate::elf::Source;
use gimli::{EndianSlice, Reader, RunTimeEndian};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

const BLOCK: u64 = 64 << 10;

/// The next function of a list.
fn function<'a>(list: &JitList, start: u64, size: u64, time: u64, name: &'a str) -> JitFunction<'a> {
    JitFunction { start, end: start.saturating_add(size), time, order: list.len() as u32, name }
}

fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)])
}

/// A perf map: lines of `START SIZE NAME`, the numbers in hex.
pub(crate) fn read_map(source: &Source, list: &mut JitList) {
    let mut offset = 0;
    while let Some(block) = source.read_up_to(offset, BLOCK).filter(|b| !b.is_empty() && list.len() < MAX_FUNCTIONS) {
        let whole_lines = block.iter().rposition(|&byte| byte == b'\n').map_or(block.len(), |last| last + 1);
        offset += whole_lines as u64;
        for line in block[..whole_lines].split(|&byte| byte == b'\n') {
            let parsed = hex_field(line).and_then(|(start, rest)| Some((start, hex_field(rest)?)));
            if let Some((start, (size, name))) = parsed {
                list.push(function(list, start, size, 0, &text(name.trim_ascii())));
            }
        }
    }
}

fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (field, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    Some((u64::from_str_radix(str::from_utf8(field.strip_prefix(b"0x").unwrap_or(field)).ok()?, 16).ok()?, rest))
}

/// A jitdump: a header, then records of a kind, a size and a time. Most of it is machine code, which is skipped.
pub(crate) fn read_dump(source: &Source, list: &mut JitList) -> Option<()> {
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
    while list.len() < MAX_FUNCTIONS {
        if offset + 2 * MAX_NAME as u64 > block_start + block.len() as u64 {
            let Some(next) = source.read_up_to(offset, BLOCK) else { break };
            (block, block_start) = (next, offset);
        }
        match dump.record(EndianSlice::new(&block[(offset - block_start) as usize..], endian), list) {
            Ok(size) if size >= 16 => offset += u64::from(size),
            _ => break,
        }
    }
    Some(())
}

#[derive(Default)]
struct Dump {
    by_code_index: FxHashMap<u64, usize>,
    has_times: bool,
}

impl Dump {
    /// Returns the record's size.
    fn record(&mut self, mut bytes: EndianSlice<'_, RunTimeEndian>, list: &mut JitList) -> gimli::Result<u32> {
        const CODE_LOAD: u32 = 0;
        const CODE_MOVE: u32 = 1;
        let (kind, size, time) = (bytes.read_u32()?, bytes.read_u32()?, bytes.read_u64()?);
        let time = if self.has_times { time } else { 0 };
        if kind == CODE_LOAD || kind == CODE_MOVE {
            // The pid, the tid and an address that is stated again; of a move, also the old address.
            bytes.skip(if kind == CODE_LOAD { 16 } else { 24 })?;
            let (start, len, index) = (bytes.read_u64()?, bytes.read_u64()?, bytes.read_u64()?);
            let place = list.len();
            if kind == CODE_LOAD {
                list.push(function(list, start, len, time, &text(bytes.read_null_terminated_slice()?.slice())));
            } else if let Some(&moved) = self.by_code_index.get(&index) {
                list.push_moved(moved, function(list, start, len, time, ""));
            }
            self.by_code_index.extend((list.len() > place).then_some((index, place)));
        }
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::JitTable;

    fn ranges(table: &JitTable) -> Vec<(u64, u64, &str)> {
        table.functions().map(|function| (function.start, function.end, function.name)).collect()
    }

    fn dump(bytes: &[u8]) -> Option<JitTable> {
        JitTable::new(|list| _ = read_dump(&Source::Memory(bytes.to_vec()), list))
    }

    #[test]
    fn a_map_is_read_in_the_spellings_of_node_and_java() {
        let text = b"1000 20 JS:*hot a.js:1\nnonsense\n0x0000000000002000 0x0000000000000010 int A.b(int, int)\r\n30";
        let functions = JitTable::new(|list| read_map(&Source::Memory(text.to_vec()), list)).unwrap();
        assert_eq!(ranges(&functions), [(0x1000, 0x1020, "JS:*hot a.js:1"), (0x2000, 0x2010, "int A.b(int, int)")]);
    }

    #[test]
    fn the_names_of_a_large_map_are_all_kept() {
        let name = |number: u64| format!("JS:*function{number} /srv/app/routes.js:{number}");
        let text: String = (0..50_000).map(|number| format!("{:x} 10 {}\n", 16 * number, name(number))).collect();
        let table = JitTable::new(|list| read_map(&Source::Memory(text.clone().into()), list)).unwrap();
        assert!((0..50_000).all(|number| table.covering(16 * number + 15)[0].name == name(number)));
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
            assert!(dump(&bytes[..cut]).is_none_or(|table| table.functions().len() < 3));
        }

        let table = dump(&bytes).unwrap();
        assert_eq!(ranges(&table), [(0x100, 0x120, "first"), (0x110, 0x130, "second"), (0x200, 0x220, "first")]);
        assert_eq!([table.version(0x118, 29), table.version(0x118, 30), table.version(0x128, 29)], [1, 0, 0]);
        assert_eq!([table.next_reuse(10), table.next_reuse(30)], [30, u64::MAX]);
    }
}
