//! The names that a recording carries. All numbers are unsigned LEB128, and each list begins with its length.
//!
//! ```text
//! "names" 1                                   the version
//! list of bytes                               strings, numbered from 1; 0 is none
//! list of modules:
//!     bytes key, flags                        1: the file was found, 2: it was overwritten, 4: its DWARF was not read
//!     list of symbols:
//!         offset less the previous, offset into the function, list of (name, file, line)
//!     list of JIT functions:
//!         start, size, time, order, name
//! ```

use super::{Frame, Symbol};
use crate::Module;
use crate::jit::{JitFunction, JitTable};
use gimli::{EndianSlice, LittleEndian, Reader};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

const MAGIC: &[u8] = b"names";
const VERSION: u64 = 1;

/// The names in a recording cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamesError {
    /// Their version, if that is the reason.
    version: Option<u64>,
}

impl fmt::Display for NamesError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            Some(version) => {
                write!(f, "the names in the recording are of version {version}; a newer perfuse reads them")
            }
            None => f.write_str("the names in the recording are damaged; names can come only from the binaries"),
        }
    }
}

impl std::error::Error for NamesError {}

#[derive(Debug, Default)]
pub(crate) struct Carried {
    modules: BTreeMap<Vec<u8>, CarriedModule>,
}

#[derive(Debug, Default)]
pub(crate) struct CarriedModule {
    pub(super) had_file: bool,
    pub(super) was_overwritten: bool,
    pub(super) lacks_dwarf: bool,
    pub(super) symbols: BTreeMap<u64, Symbol>,
    pub(crate) jit: Option<Arc<JitTable>>,
}

impl Carried {
    pub(crate) fn module(&self, module: &Module) -> Option<&CarriedModule> {
        self.modules.get(&module.key())
    }

    pub(super) fn entry(&mut self, module: &Module) -> &mut CarriedModule {
        self.modules.entry(module.key()).or_default()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let (mut strings, mut numbers, mut body) = (Vec::new(), FxHashMap::<Arc<str>, u64>::default(), Vec::new());
        let mut string = |text: &Arc<str>| {
            let next = numbers.len() as u64 + 1;
            *numbers.entry(Arc::clone(text)).or_insert_with(|| {
                put_bytes(&mut strings, text.as_bytes());
                next
            })
        };
        put(&mut body, &[self.modules.len() as u64]);
        for (key, module) in &self.modules {
            put_bytes(&mut body, key);
            let flags = u64::from(module.had_file)
                | u64::from(module.was_overwritten) << 1
                | u64::from(module.lacks_dwarf) << 2;
            put(&mut body, &[flags, module.symbols.len() as u64]);
            let mut previous = 0;
            for (&offset, symbol) in &module.symbols {
                put(&mut body, &[offset - previous, symbol.offset, symbol.frames.len() as u64]);
                previous = offset;
                for Frame { name, file, line } in &symbol.frames {
                    put(&mut body, &[string(name), file.as_ref().map_or(0, &mut string), line.unwrap_or(0).into()]);
                }
            }
            let functions = module.jit.as_ref().map_or(&[][..], |table| table.functions());
            put(&mut body, &[functions.len() as u64]);
            for JitFunction { start, end, time, order, name } in functions {
                put(&mut body, &[*start, end - start, *time, *order, string(name)]);
            }
        }
        let mut bytes = MAGIC.to_vec();
        put(&mut bytes, &[VERSION, numbers.len() as u64]);
        [bytes, strings, body].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, NamesError> {
        const DAMAGED: NamesError = NamesError { version: None };
        let bytes = EndianSlice::new(bytes.strip_prefix(MAGIC).ok_or(DAMAGED)?, LittleEndian);
        let mut decoder = Decoder { bytes, strings: Vec::new() };
        match decoder.number().ok_or(DAMAGED)? {
            VERSION => decoder.all().ok_or(DAMAGED),
            version => Err(NamesError { version: Some(version) }),
        }
    }
}

fn put(bytes: &mut Vec<u8>, numbers: &[u64]) {
    for mut number in numbers.iter().copied() {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
}

fn put_bytes(bytes: &mut Vec<u8>, more: &[u8]) {
    put(bytes, &[more.len() as u64]);
    bytes.extend_from_slice(more);
}

struct Decoder<'a> {
    bytes: EndianSlice<'a, LittleEndian>,
    strings: Vec<Arc<str>>,
}

impl<'a> Decoder<'a> {
    fn number(&mut self) -> Option<u64> {
        self.bytes.read_uleb128().ok()
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.number()?).ok()?;
        Some(self.bytes.split(len).ok()?.slice())
    }

    /// Grows item by item: the stated length is not trusted for allocation.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    fn string(&mut self) -> Option<Option<Arc<str>>> {
        match usize::try_from(self.number()?).ok()? {
            0 => Some(None),
            number => self.strings.get(number - 1).cloned().map(Some),
        }
    }

    fn all(&mut self) -> Option<Carried> {
        self.strings = self.list(|d| Some(str::from_utf8(d.bytes()?).ok()?.into()))?;
        let modules = self.list(|d| Some((d.bytes()?.to_vec(), d.module()?)))?;
        Some(Carried { modules: modules.into_iter().collect() })
    }

    fn module(&mut self) -> Option<CarriedModule> {
        let (flags, mut at) = (self.number()?, 0_u64);
        let symbols = self.list(|d| {
            at = at.checked_add(d.number()?)?;
            let (offset, frames) = (d.number()?, d.list(Self::frame)?);
            (!frames.is_empty()).then(|| (at, Symbol { offset, frames: frames.into() }))
        })?;
        let functions = self.list(|d| {
            let (start, size, time, order) = (d.number()?, d.number()?, d.number()?, d.number()?);
            Some(JitFunction { start, end: start.checked_add(size)?, time, order, name: d.string()?? })
        })?;
        Some(CarriedModule {
            had_file: flags & 1 != 0,
            was_overwritten: flags & 2 != 0,
            lacks_dwarf: flags & 4 != 0,
            symbols: symbols.into_iter().collect(),
            jit: (!functions.is_empty()).then(|| Arc::new(JitTable::new(functions))),
        })
    }

    fn frame(&mut self) -> Option<Frame> {
        let (name, file, line) = (self.string()??, self.string()?, u32::try_from(self.number()?).ok()?);
        Some(Frame { name, file, line: (line != 0).then_some(line) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Recordings hold this, so it must be read for ever.
    const VERSION_1: &[u8] = b"names\x01\x04\x05inner\x03a.c\x05outer\x03hot\x01\x05/app\0\x01\
        \x01\x80\x20\x10\x02\x01\x02\x07\x03\x00\x00\x01\x40\x08\x09\x00\x04";

    #[test]
    fn version_1_is_frozen() {
        let carried = Carried::decode(VERSION_1).unwrap();
        let module = &carried.modules[&b"/app\0"[..]];
        let symbol = &module.symbols[&0x1000];
        assert_eq!((&**symbol.name(), symbol.offset(), module.had_file), ("outer", 16, true));
        assert_eq!(symbol.frames[0], Frame { name: "inner".into(), file: Some("a.c".into()), line: Some(7) });
        let hot = JitFunction { start: 0x40, end: 0x48, time: 9, order: 0, name: "hot".into() };
        assert_eq!(module.jit.as_ref().unwrap().functions(), [hot]);
        assert_eq!(carried.encode(), VERSION_1);
    }

    #[test]
    fn damage_is_an_error() {
        for len in 0..VERSION_1.len() {
            assert_eq!(Carried::decode(&VERSION_1[..len]).unwrap_err(), NamesError { version: None });
        }
        assert!(Carried::decode(b"names\x01\xff\xff\xff\xff\xff\xff\xff\x7f").is_err());
        assert!(Carried::decode(b"names\x02").unwrap_err().to_string().contains("version 2"));
    }
}
