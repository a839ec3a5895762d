//! A thing that holds code, and what has been found out about it so far.

use crate::elf::{Elf, Function, GoTable, Stubs, SymbolTable};
use crate::find::{Identity, Lack, Search, Sighting, as_path};
use crate::jit::JitSource;
use crate::unwind::Tables;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// How far a symbol without a size is taken to reach where no unwind table says more.
const LABEL_REACH: u64 = 4096;

/// The number of a [`Module`] within its [`Tracker`](crate::Tracker).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub(crate) u32);

impl ModuleId {
    /// Stands for memory in which nothing is known to be mapped.
    pub const UNKNOWN: Self = Self(0);
    /// The kernel itself.
    pub const KERNEL: Self = Self(1);

    /// Modules are numbered from 0 without gaps, so this can index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a [`Module`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModuleKind {
    /// A program or library.
    File,
    /// The code that the kernel maps into every process.
    Vdso,
    /// The kernel, one of its modules, or a BPF program.
    Kernel,
    /// The executable memory of one process that has no file behind it.
    Jit,
    /// Anything else.
    Unknown,
}

/// One version of a file, or other home of code. Processes that map the same share it.
pub struct Module {
    pub(super) id: ModuleId,
    pub(super) kind: ModuleKind,
    pub(super) path: Vec<u8>,
    pub(super) name: String,
    /// What the mapping's record said.
    pub(crate) identity: Identity,
    /// What the recording's header said, if the record had no build id.
    pub(super) expected: Option<Identity>,
    pub(crate) seen: Sighting,
    pub(super) is_this_kernel: bool,
    pub(crate) search: Arc<Search>,
    pub(crate) jit: Option<Box<JitSource>>,
    pub(super) files: OnceLock<Box<Files>>,
}

/// Each part is read when it is first needed.
pub(super) struct Files {
    binary: Result<Elf, Lack>,
    debug: OnceLock<Option<Elf>>,
    go: OnceLock<Option<GoTable>>,
    tables: OnceLock<Tables>,
    symbols: OnceLock<Symbols>,
    stubs: OnceLock<Stubs>,
}

/// The symbol tables of a module, fullest first.
struct Symbols {
    tables: Vec<(Home, SymbolTable)>,
    mini: Option<Elf>,
}

#[derive(Clone, Copy)]
enum Home {
    Binary,
    Debug,
    Mini,
}

impl Module {
    /// Its number.
    pub fn id(&self) -> ModuleId {
        self.id
    }

    /// What it is.
    pub fn kind(&self) -> ModuleKind {
        self.kind
    }

    /// The path as the process knew it, or a name such as `[vdso]`.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// The short name that perf shows: `libc.so.6`, `[kernel.kallsyms]`, `[ext4]`, `[JIT] tid 42`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its build id: the recorded one, or while live the file's own.
    pub fn build_id(&self) -> Option<&[u8]> {
        let own = || self.search.is_live.then(|| self.binary()?.build_id.as_deref()).flatten();
        self.best_identity().build_id().or_else(own)
    }

    /// The address that the linker gave to the byte at `offset`, which is what `addr2line` and `objdump` use. `None`
    /// if the file is not at hand.
    pub fn file_address(&self, offset: u64) -> Option<u64> {
        if let Some(binary) = self.binary() {
            return binary.address_of(offset);
        }
        // A debug file has the segments' addresses but not their offsets. The size of the mapping tells which it was.
        let Sighting { start, end, offset: mapped_at, .. } = self.seen;
        let code = self.debug_file()?.segments.iter().filter(|segment| segment.is_code);
        let mut bases =
            code.flat_map(|segment| [4096, 16384, 65536].map(|page| (segment, page))).filter_map(|(segment, page)| {
                let base = segment.address & !(page - 1);
                let top = segment.address.checked_add(segment.memory_size)?.checked_next_multiple_of(page)?;
                (top - base == end - start).then_some(base)
            });
        let base = bases.next()?;
        let within = offset.checked_sub(mapped_at).filter(|&within| within < end - start)?;
        bases.all(|other| other == base).then_some(base.wrapping_add(within))
    }

    pub(crate) fn best_identity(&self) -> &Identity {
        self.expected.as_ref().unwrap_or(&self.identity)
    }

    /// Names the module among carried names.
    pub(crate) fn key(&self) -> Vec<u8> {
        [&self.path[..], &[0], &self.identity.to_bytes()].concat()
    }

    fn files(&self) -> &Files {
        self.files.get_or_init(|| {
            let mut binary = match self.kind {
                ModuleKind::File => self.search.binary(as_path(&self.path), self.best_identity(), self.seen),
                ModuleKind::Vdso => self.search.vdso(self.best_identity(), self.seen, self.is_this_kernel),
                _ => Err(Lack::Missing),
            };
            if let (Ok(elf), true) = (&mut binary, self.search.may_map) {
                elf.source.map();
            }
            let (debug, go, tables, symbols, stubs) = Default::default();
            Box::new(Files { binary, debug, go, tables, symbols, stubs })
        })
    }

    pub(crate) fn binary(&self) -> Option<&Elf> {
        self.files().binary.as_ref().ok()
    }

    /// Why the file could not be used, if it has been looked for and no debug file stands in for it.
    pub(crate) fn lack(&self) -> Option<Lack> {
        let files = self.files.get()?;
        let lack = *files.binary.as_ref().err()?;
        let has_stand_in =
            files.debug.get().is_some_and(Option::is_some) && self.file_address(self.seen.offset).is_some();
        (matches!(self.kind, ModuleKind::File | ModuleKind::Vdso) && !has_stand_in).then_some(lack)
    }

    /// The separate debug file.
    pub(crate) fn debug_file(&self) -> Option<&Elf> {
        let find = || {
            let binary = self.binary();
            let id = binary.and_then(|elf| elf.build_id.as_deref()).or(self.best_identity().build_id());
            let is_wanted =
                matches!(self.kind, ModuleKind::File | ModuleKind::Vdso) && !binary.is_some_and(Elf::has_dwarf);
            is_wanted.then(|| self.search.debug_file(as_path(&self.path), binary, id, self.seen.pid)).flatten()
        };
        self.files().debug.get_or_init(find).as_ref()
    }

    pub(crate) fn go_table(&self) -> Option<&GoTable> {
        self.files().go.get_or_init(|| GoTable::read(self.binary()?)).as_ref()
    }

    pub(crate) fn tables(&self) -> &Tables {
        self.files().tables.get_or_init(Tables::default)
    }

    fn symbol_tables(&self) -> impl Iterator<Item = (&Elf, &SymbolTable)> + Clone {
        let symbols = self.files().symbols.get_or_init(|| {
            let own = self.binary().and_then(SymbolTable::full).map(|table| (Home::Binary, table));
            let separate = self.debug_file().and_then(SymbolTable::full).map(|table| (Home::Debug, table));
            let mut symbols = Symbols { tables: separate.or(own).into_iter().collect(), mini: None };
            if let (true, Some(binary)) = (symbols.tables.is_empty(), self.binary()) {
                symbols.mini = binary.mini_debug_info();
                symbols.tables.extend(SymbolTable::dynamic(binary).map(|table| (Home::Binary, table)));
                symbols
                    .tables
                    .extend(symbols.mini.as_ref().and_then(SymbolTable::full).map(|table| (Home::Mini, table)));
            }
            symbols
        });
        symbols.tables.iter().filter_map(|(home, table)| {
            let elf = match home {
                Home::Binary => self.binary(),
                Home::Debug => self.debug_file(),
                Home::Mini => symbols.mini.as_ref(),
            };
            Some((elf?, table))
        })
    }

    /// Where the sized symbol that covers a linked address starts. Cheaper than [`function`](Self::function).
    pub(crate) fn function_start(&self, address: u64) -> Option<u64> {
        self.symbol_tables().find_map(|(_, table)| table.start_of(address))
    }

    /// The function that covers a linked address.
    pub(crate) fn function(&self, address: u64) -> Option<Function> {
        (self.symbol_tables().find_map(|(elf, table)| table.function(elf, address)))
            .or_else(|| self.go_table()?.at(address)?.function())
            .or_else(|| self.labelled_function(address))
            .or_else(|| self.vdso_function(address))
    }

    fn labelled_function(&self, address: u64) -> Option<Function> {
        let label = self.symbol_tables().find_map(|(elf, table)| table.label(elf, address))?;
        // If an unwind entry starts in between, the address is in a function whose symbol has been stripped.
        let entry = self.tables().entry(self, address);
        entry.map_or(address - label.start < LABEL_REACH, |entry| entry.start <= label.start).then_some(label)
    }

    /// The vDSO's exported functions are often one jump to a function that has no symbol.
    fn vdso_function(&self, address: u64) -> Option<Function> {
        let elf = self.binary().filter(|_| self.kind == ModuleKind::Vdso)?;
        let start = self.tables().entry(self, address)?.start;
        let target = |from: u64| {
            let code = elf.read_at_address(from, 9)?;
            let jump = code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(&code);
            let at = from.wrapping_add((code.len() - jump.len()) as u64);
            let distance = match (elf.machine, jump) {
                (object::elf::EM_X86_64, &[0xe9, a, b, c, d, ..]) => i64::from(i32::from_le_bytes([a, b, c, d])) + 5,
                (object::elf::EM_X86_64, &[0xeb, a, ..]) => i64::from(a as i8) + 2,
                _ => return None,
            };
            Some(at.wrapping_add_signed(distance))
        };
        let mut exports =
            self.symbol_tables().flat_map(|(elf, table)| table.tiny_functions(9).map(move |at| (elf, table, at)));
        let (home, table, export) = exports.find(|&(_, _, export)| target(export) == Some(start))?;
        Some(Function { start, ..table.function(home, export)? })
    }

    /// The PLT stub at a linked address, with the name of its target.
    pub(crate) fn stub(&self, address: u64) -> Option<Function> {
        let elf = self.binary().filter(|elf| elf.plt_at(address).is_some())?;
        self.files().stubs.get_or_init(|| Stubs::read(elf)).find(elf, address, |resolver| self.function(resolver))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = String::from_utf8_lossy(&self.path);
        f.debug_struct("Module")
            .field("id", &self.id)
            .field("kind", &self.kind)
            .field("path", &path)
            .finish_non_exhaustive()
    }
}
