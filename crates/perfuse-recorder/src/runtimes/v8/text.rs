//! Strings of the heap, which are Latin-1 or UTF-16, and whole or made of others.

use super::heap::{Heap, field};

const FIRST_NON_STRING_TYPE: u16 = 128;
// The bits of a string's instance type.
const REPRESENTATION: u16 = 7;
const SEQUENTIAL: u16 = 0;
const CONS: u16 = 1;
const EXTERNAL: u16 = 2;
const SLICED: u16 = 3;
const THIN: u16 = 5;
const ONE_BYTE: u16 = 8;
const UNCACHED: u16 = 16;

const LENGTH: u64 = 12;
/// The characters, or the first of up to two words that lead to them.
const FIRST: u64 = 16;
const SECOND: u64 = 24;

const MAX_PARTS: usize = 256;
const MAX_NAME: u32 = 4096;
const MAX_SOURCE: u32 = 64 << 20;
const MAX_LINES: usize = 2 << 20;
const CHUNK: u32 = 128 << 10;

/// Characters that lie side by side.
#[derive(Clone, Copy, Debug)]
struct Run {
    address: u64,
    length: u32,
    /// The bytes of each.
    width: u32,
}

impl Run {
    fn slice(self, start: u32, length: u32) -> Option<Self> {
        let address = self.address.wrapping_add(u64::from(start) * u64::from(self.width));
        (start.checked_add(length)? <= self.length).then_some(Self { address, length, ..self })
    }

    fn read(self, heap: &Heap) -> Option<Vec<u8>> {
        heap.memory.bytes(self.address, u64::from(self.length) * u64::from(self.width), 2 * CHUNK as usize)
    }
}

fn utf16(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes)
}

/// Where the characters of a string are, unless it has more than `limit`.
fn runs(heap: &Heap, pointer: u64, limit: u32) -> Option<Vec<Run>> {
    let mut runs = Vec::new();
    append_runs(heap, pointer, &mut { MAX_PARTS }, &mut runs)?;
    (runs.iter().map(|run| u64::from(run.length)).sum::<u64>() <= limit.into()).then_some(runs)
}

fn append_runs(heap: &Heap, pointer: u64, parts_left: &mut usize, runs: &mut Vec<Run>) -> Option<()> {
    *parts_left = parts_left.checked_sub(1)?;
    let string = heap.any(pointer).filter(|string| string.instance_type < FIRST_NON_STRING_TYPE)?;
    let length = string.u32(LENGTH)?;
    let width = if string.instance_type & ONE_BYTE == 0 { 2 } else { 1 };
    match string.instance_type & REPRESENTATION {
        _ if length == 0 => {}
        SEQUENTIAL => runs.push(Run { address: field(pointer, FIRST), length, width }),
        EXTERNAL if string.instance_type & UNCACHED == 0 => {
            runs.push(Run { address: string.word(SECOND)?, length, width });
        }
        THIN => append_runs(heap, string.word(FIRST)?, parts_left, runs)?,
        CONS => {
            append_runs(heap, string.word(FIRST)?, parts_left, runs)?;
            append_runs(heap, string.word(SECOND)?, parts_left, runs)?;
        }
        SLICED => {
            let mut parent = Vec::new();
            append_runs(heap, string.word(FIRST)?, parts_left, &mut parent)?;
            runs.push(parent.first()?.slice(string.count(SECOND)? as u32, length)?);
        }
        _ => return None,
    }
    Some(())
}

/// The name of a function or script, which is empty if V8 has `undefined` or a number in its place.
pub(super) fn name(heap: &Heap, word: u64) -> Option<String> {
    if !super::heap::is_pointer(word) || heap.any(word)?.instance_type >= FIRST_NON_STRING_TYPE {
        return Some(String::new());
    }
    let mut units = Vec::new();
    for run in runs(heap, word, MAX_NAME)? {
        let bytes = run.read(heap)?;
        if run.width == 1 { units.extend(bytes.into_iter().map(u16::from)) } else { units.extend(utf16(&bytes)) }
    }
    Some(String::from_utf16_lossy(&units))
}

/// The position at which each line of a source begins, from the second on.
pub(super) fn line_starts(heap: &Heap, source: u64) -> Option<Vec<u32>> {
    let mut lines = Lines::default();
    let mut position = 0;
    for run in runs(heap, source, MAX_SOURCE)? {
        for start in (0..run.length).step_by(CHUNK as usize) {
            let chunk = run.slice(start, CHUNK.min(run.length - start))?;
            let bytes = chunk.read(heap)?;
            if run.width == 1 {
                memchr::memchr2_iter(b'\n', b'\r', &bytes)
                    .for_each(|at| lines.see(position + at as u32, bytes[at].into()));
            } else {
                (position..).zip(utf16(&bytes)).for_each(|(at, unit)| lines.see(at, unit));
            }
            position += chunk.length;
            if lines.starts.len() > MAX_LINES {
                return None;
            }
        }
    }
    lines.starts.shrink_to_fit();
    Some(lines.starts)
}

#[derive(Default)]
struct Lines {
    starts: Vec<u32>,
    after_return: Option<u32>,
}

impl Lines {
    fn see(&mut self, position: u32, unit: u16) {
        match unit {
            0x0a if self.after_return == Some(position) => drop(self.starts.pop()),
            0x0d => self.after_return = Some(position + 1),
            0x0a | 0x2028 | 0x2029 => {}
            _ => return,
        }
        self.starts.push(position + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn each_of_the_languages_terminators_ends_one_line() {
        let mut lines = Lines::default();
        (0..).zip("a\nb\r\nc\r\rd\u{2028}e".encode_utf16()).for_each(|(at, unit)| lines.see(at, unit));
        assert_eq!(lines.starts, [2, 5, 7, 8, 10]);
    }
}
