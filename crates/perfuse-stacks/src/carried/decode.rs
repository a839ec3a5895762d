//! Reading every version.

use super::model::{Carried, CarriedModule, HAD_FILE, LACKS_DWARF, MAGIC, VERSION, WAS_OVERWRITTEN};
use crate::files::Stamp;
use crate::jit::{JitFunction, JitTable};
use crate::symbol::{Declaration, Frame, Function, Symbol};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// The names in a recording cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct NamesError {
    /// Their version, if that is the reason.
    version: Option<u64>,
}

pub(super) const DAMAGED: NamesError = NamesError { version: None };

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

impl Carried {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, NamesError> {
        let mut decoder = Decoder { bytes: bytes.strip_prefix(MAGIC).ok_or(DAMAGED)?, strings: Vec::new() };
        match decoder.number().ok_or(DAMAGED)? {
            version @ 1..=VERSION => decoder.all(version).ok_or(DAMAGED),
            version => Err(NamesError { version: Some(version) }),
        }
    }
}

struct Decoder<'a> {
    bytes: &'a [u8],
    strings: Vec<Arc<str>>,
}

/// A symbol of version 1, which knew functions only by their names.
struct NamedOffset {
    offset: u64,
    function_start: u64,
    frames: Vec<Declaration>,
}

impl<'a> Decoder<'a> {
    fn number(&mut self) -> Option<u64> {
        leb128::read::unsigned(&mut self.bytes).ok()
    }

    fn small<T: TryFrom<u64>>(&mut self) -> Option<T> {
        T::try_from(self.number()?).ok()
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len: usize = self.small()?;
        self.bytes.split_off(..len)
    }

    /// Grows item by item: the stated length is not trusted for allocation.
    fn list<T, All: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<All> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    fn optional_string(&mut self) -> Option<Option<Arc<str>>> {
        match self.small::<usize>()? {
            0 => Some(None),
            number => self.strings.get(number - 1).cloned().map(Some),
        }
    }

    fn string(&mut self) -> Option<Arc<str>> {
        self.optional_string()?
    }

    fn line(&mut self) -> Option<Option<u32>> {
        self.small().map(|line| (line != 0).then_some(line))
    }

    /// A start and a size, as a start and an end.
    fn range(&mut self) -> Option<(u64, u64)> {
        let start = self.number()?;
        Some((start, start.checked_add(self.number()?)?))
    }

    fn all(&mut self, version: u64) -> Option<Carried> {
        self.strings = self.list(|d| Some(str::from_utf8(d.bytes()?).ok()?.into()))?;
        let modules = self.list(|d| Some((d.bytes()?.to_vec(), d.module(version)?)))?;
        Some(Carried { modules })
    }

    fn module(&mut self, version: u64) -> Option<CarriedModule> {
        let flags = self.number()?;
        let mut module = CarriedModule {
            had_file: flags & HAD_FILE != 0,
            was_overwritten: flags & WAS_OVERWRITTEN != 0,
            lacks_dwarf: flags & LACKS_DWARF != 0,
            ..CarriedModule::default()
        };
        if version == 1 {
            module.symbols = self.symbols_of_version_1()?;
        } else {
            module.build_id = Some(self.bytes()?.to_vec()).filter(|id| !id.is_empty());
            let stamp = Stamp { len: self.number()?, modified: self.number()?.cast_signed() };
            module.stamp = (stamp.len != 0).then_some(stamp);
            module.owners = self.list(Self::small)?;
            module.symbols = self.symbols()?;
            module.unnamed = self.list(Self::range)?;
            module.sources = self.list(|d| Some((d.string()?, d.bytes()?.try_into().ok()?)))?;
        }
        let generated: Vec<_> = self.list(|d| {
            let (start, end) = d.range()?;
            Some((JitFunction { start, end, time: d.number()?, order: d.small()?, name: "" }, d.string()?))
        })?;
        let named: Vec<_> = generated.iter().map(|(function, name)| JitFunction { name, ..*function }).collect();
        module.jit = JitTable::of(&named).map(Arc::new);
        Some(module)
    }

    fn function(&mut self) -> Option<Arc<Function>> {
        let declaration = Declaration {
            name: self.string()?,
            long_name: self.optional_string()?,
            file: self.optional_string()?,
            line: self.line()?,
        };
        if self.number()? == 0 {
            return Some(Arc::new(Function::inlined(declaration)));
        }
        let (start, end) = self.range()?;
        Some(Arc::new(Function { folded: self.list(Self::string)?, ..Function::code(start, end - start, declaration) }))
    }

    fn symbols(&mut self) -> Option<BTreeMap<u64, Symbol>> {
        let functions: Vec<_> = self.list(Self::function)?;
        let mut offset = 0_u64;
        self.list(|d| {
            offset = offset.checked_add(d.number()?)?;
            let frames: Box<[Frame]> = d.list(|d| {
                let function = Arc::clone(functions.get(d.small::<usize>()?)?);
                Some(Frame { function, file: d.optional_string()?, line: d.line()? })
            })?;
            let start = frames.last()?.function.range()?.start;
            Some((offset, Symbol { offset: offset.wrapping_sub(start), frames }))
        })
    }

    /// A function is taken to end after the last of its offsets, and inlined functions of one name to be one.
    fn symbols_of_version_1(&mut self) -> Option<BTreeMap<u64, Symbol>> {
        let mut offset = 0_u64;
        let all: Vec<_> = self.list(|d| {
            offset = offset.checked_add(d.number()?)?;
            let function_start = offset.wrapping_sub(d.number()?);
            let frames = d.list(|d| {
                Some(Declaration { name: d.string()?, long_name: None, file: d.optional_string()?, line: d.line()? })
            })?;
            Some(NamedOffset { offset, function_start, frames })
        })?;
        let mut outer = FxHashMap::<u64, Arc<Function>>::default();
        let mut inlined = FxHashMap::<Arc<str>, Arc<Function>>::default();
        let symbol = |NamedOffset { offset, function_start, frames }| {
            let into_function = offset.wrapping_sub(function_start);
            let outermost = frames.len().checked_sub(1)?;
            let frames = frames.into_iter().enumerate().map(|(depth, Declaration { name, file, line, .. })| {
                let declaration = Declaration::named(Arc::clone(&name));
                let function = if depth == outermost {
                    let size = into_function.saturating_add(1);
                    outer
                        .entry(function_start)
                        .or_insert_with(|| Function::code(function_start, size, declaration).into())
                } else {
                    inlined.entry(name).or_insert_with(|| Function::inlined(declaration).into())
                };
                Frame { function: Arc::clone(function), file, line }
            });
            Some((offset, Symbol { offset: into_function, frames: frames.collect() }))
        };
        all.into_iter().rev().map(symbol).collect()
    }
}
