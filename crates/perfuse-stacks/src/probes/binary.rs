//! One file's functions.

use super::Instruction;
use crate::cfi::{TableFiles, Tables};
use crate::demangle::{demangle, full_name};
use crate::elf::{Elf, FunctionSymbol, GoTable, Got, Stubs, SymbolTable};
use crate::find::Search;
use crate::spelling::means_function;
use object::elf;
use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(super) struct Binary {
    path: Arc<Path>,
    pub(super) elf: Elf,
    symbols: OnceCell<Symbols>,
    tables: Tables,
    code: OnceCell<Vec<CodeSegment>>,
    got: OnceCell<Got>,
    stubs: OnceCell<Stubs>,
}

pub(super) struct CodeSegment {
    pub(super) address: u64,
    pub(super) bytes: Vec<u8>,
}

struct Symbols {
    /// The file that has them, if that is another.
    debug: Option<Elf>,
    table: Option<SymbolTable>,
}

impl Binary {
    pub(super) fn open(path: &Path) -> Option<Self> {
        let elf =
            Elf::open(path).filter(|elf| elf.is_64 && [elf::EM_X86_64, elf::EM_AARCH64].contains(&elf.machine))?;
        Some(Self {
            path: path.into(),
            elf,
            symbols: OnceCell::new(),
            tables: Tables::default(),
            code: OnceCell::new(),
            got: OnceCell::new(),
            stubs: OnceCell::new(),
        })
    }

    fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let search = Search::live();
            let debug =
                || search.debug_file(&self.path, Some(&self.elf), self.elf.build_id.as_deref(), &search.access());
            let apart = || {
                debug().and_then(|debug| Some(Symbols { table: Some(SymbolTable::full(&debug)?), debug: Some(debug) }))
            };
            let own = SymbolTable::full(&self.elf).map(|table| Symbols { debug: None, table: Some(table) });
            own.or_else(apart).unwrap_or_else(|| Symbols { debug: None, table: SymbolTable::dynamic(&self.elf) })
        })
    }

    pub(super) fn debug_info(&self) -> &Elf {
        self.symbols().debug.as_ref().unwrap_or(&self.elf)
    }

    /// Whether it is run, and no library.
    pub(super) fn is_program(&self) -> bool {
        let name = std::fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.to_path_buf());
        !name.file_name().unwrap_or_default().to_string_lossy().contains(".so")
    }

    pub(super) fn code(&self) -> &[CodeSegment] {
        self.code.get_or_init(|| {
            let segments = self.elf.segments.iter().filter(|segment| segment.is_code);
            let read = |address, size| Some(CodeSegment { address, bytes: self.elf.read_at_address(address, size)? });
            segments.filter_map(|segment| read(segment.address, segment.file_size)).collect()
        })
    }

    pub(super) fn got(&self) -> &Got {
        self.got.get_or_init(|| Got::read(&self.elf))
    }

    /// The symbol that a stub of the PLT leads to.
    pub(super) fn stub_target(&self, address: u64) -> Option<Vec<u8>> {
        Some(self.stubs.get_or_init(|| Stubs::read(&self.elf)).find(&self.elf, address, |_| None)?.name)
    }

    /// Each once, and without the cold parts that a compiler splits off, which are jumped to and not called.
    pub(super) fn functions_called(&self, wanted: &str) -> Vec<FunctionSymbol> {
        let word = last_word(wanted).as_bytes();
        let is_meant = |symbol: &[u8]| {
            let has = |part: &[u8]| part.is_empty() || symbol.windows(part.len()).any(|found| found == part);
            let is_called = |name: &str| means_function(wanted, name);
            has(word)
                && !has(b".cold")
                && (symbol == wanted.as_bytes() || is_called(&demangle(symbol)) || is_called(&full_name(symbol)))
        };
        let mut found =
            self.symbols().table.as_ref().map(|table| table.named(self.debug_info(), is_meant)).unwrap_or_default();
        found.dedup_by_key(|function| function.start);
        found
    }

    /// The starts of the versions of an exported function.
    pub(super) fn exported(&self, symbol: &[u8]) -> Vec<u64> {
        let found = SymbolTable::dynamic(&self.elf).map(|table| table.named(&self.elf, |name| name == symbol));
        found.unwrap_or_default().iter().map(|function| function.start).collect()
    }

    /// In a stripped file, the unwind table has the range.
    pub(super) fn function_around(&self, address: u64) -> Option<Range<u64>> {
        let named = self.symbols().table.as_ref().and_then(|table| table.function(self.debug_info(), address));
        let named = named.map(|function| function.start..function.start.saturating_add(function.size));
        named.or_else(|| self.tables.entry(self, address))
    }

    pub(super) fn is_go(&self, address: u64) -> bool {
        GoTable::read(&self.elf).is_some_and(|table| table.at(address).is_some())
    }

    pub(super) fn instruction(&self, address: u64) -> Option<Instruction> {
        let mut code = self.elf.segments.iter().filter(|segment| segment.is_code);
        let segment = code.find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
        Some(Instruction { file: self.path.clone(), offset: segment.offset.checked_add(address - segment.address)? })
    }
}

/// `parse` of `app::parse<u8>(int)`.
pub(super) fn last_word(name: &str) -> &str {
    let path = name.split(['(', '<']).find(|part| !part.is_empty()).unwrap_or_default();
    path.rsplit(|c: char| !c.is_alphanumeric() && c != '_').find(|word| !word.is_empty()).unwrap_or_default()
}

impl TableFiles for Binary {
    fn binary(&self) -> Option<&Elf> {
        Some(&self.elf)
    }

    fn debug_file(&self) -> Option<&Elf> {
        self.symbols().debug.as_ref()
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
