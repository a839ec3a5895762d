//! A thing that holds code, and what has been found out about it so far.

use crate::carried::CarriedModule;
use crate::cfi::{TableFiles, Tables};
use crate::elf::{Elf, GoTable, Stubs, SymbolTable};
use crate::files::{Access, Stamp, as_path};
use crate::find::{Identity, JitSource, Lack, Search, Sighting, Wanted};
use crate::jit::JitTable;
use std::fmt;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, OnceLock};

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
    #[doc(hidden)]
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
    /// What the recording's header or names say, if the record had no build id.
    expected: Option<Identity>,
    /// When a live process first mapped it.
    pub(super) mapped_at: Option<i64>,
    first_opened: Option<FirstOpened>,
    pub(crate) seen: Sighting,
    pub(super) is_this_kernel: bool,
    pub(crate) search: Arc<Search>,
    pub(crate) jit: Option<Box<JitSource>>,
    /// The JIT code of the process that this one's was forked from.
    pub(super) jit_parent: Option<ModuleId>,
    pub(super) usage: Usage,
    files: OnceLock<Box<Files>>,
}

/// What is remembered of a live process's binary after it has been closed.
#[derive(Clone)]
struct FirstOpened {
    stamp: Stamp,
    build_id: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Mapped,
    /// No living process had it mapped at this many looks in a row.
    Unused {
        looks: u32,
    },
    Released,
}

/// Each part is read when it is first needed.
struct Files {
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
    pub(super) fn new(
        id: ModuleId,
        kind: ModuleKind,
        path: &[u8],
        identity: Identity,
        seen: Sighting,
        search: Arc<Search>,
    ) -> Self {
        let mut module = Self {
            id,
            kind,
            path: path.to_vec(),
            name: short_name(kind, path),
            identity,
            expected: None,
            mapped_at: None,
            first_opened: None,
            seen,
            is_this_kernel: false,
            search,
            jit: None,
            jit_parent: None,
            usage: Usage::Mapped,
            files: OnceLock::new(),
        };
        module.expected = module.carried().and_then(|carried| carried.build_id.clone()).map(Identity::BuildId);
        module
    }

    /// A module of the same file, with nothing open, that can outlive the tracker.
    pub(crate) fn detached(&self) -> Self {
        Self {
            expected: self.expected.clone(),
            mapped_at: self.mapped_at,
            first_opened: self.first_opened.clone(),
            is_this_kernel: self.is_this_kernel,
            ..Self::new(self.id, self.kind, &self.path, self.identity.clone(), self.seen, Arc::clone(&self.search))
        }
    }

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

    /// Its short name: `libc.so.6`, `[kernel.kallsyms]`, `[ext4]`, `[JIT]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its build id: the recorded one, or while live the file's own.
    pub fn build_id(&self) -> Option<&[u8]> {
        let own = || match (&self.first_opened, self.kind) {
            (Some(first), _) => first.build_id.as_deref(),
            (None, ModuleKind::Vdso) if self.search.is_live() => self.binary()?.build_id.as_deref(),
            (None, _) => None,
        };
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

    /// Whether it is glibc or its dynamic linker.
    pub(crate) fn is_glibc(&self) -> bool {
        ["libc.so.6", "libc-2.", "libpthread", "ld-linux", "ld-2."].iter().any(|name| self.name.starts_with(name))
    }

    /// Takes in the build id that a recording's header has for the path, unless more is known of this very file.
    pub(super) fn expect_build_id(&mut self, id: &[u8]) {
        let knows_more = |carried: &CarriedModule| carried.stamp.is_some() || carried.was_overwritten;
        if self.identity.build_id().is_none() && !self.carried().is_some_and(knows_more) {
            self.expected = Some(Identity::BuildId(id.to_vec()));
            self.files.take();
        }
    }

    fn best_identity(&self) -> &Identity {
        self.expected.as_ref().unwrap_or(&self.identity)
    }

    /// Names the module among carried names.
    pub(crate) fn key(&self) -> Vec<u8> {
        [&self.path[..], &[0], &self.identity.to_bytes()].concat()
    }

    pub(crate) fn carried(&self) -> Option<&CarriedModule> {
        self.search.carried.as_ref()?.modules.get(&self.key())
    }

    /// What the file was like when it was first opened, here or by the recorder.
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        self.first_opened.as_ref().map(|first| first.stamp).or_else(|| self.carried()?.stamp)
    }

    /// The code of a module that is one function of the kernel's making, such as a BPF program.
    pub(crate) fn kernel_symbol(&self) -> Option<Range<u64>> {
        let is_symbol = matches!(self.identity, Identity::Inode { device: 0, inode, .. } if inode == self.seen.start);
        (is_symbol && self.kind == ModuleKind::Kernel).then_some(self.seen.start..self.seen.end)
    }

    fn files(&self) -> &Files {
        self.files.get_or_init(|| {
            let mut binary = self.find_binary();
            if let Ok(elf) = &mut binary {
                elf.source.map(self.search.map_policy);
            }
            Box::new(Files {
                binary,
                debug: OnceLock::new(),
                go: OnceLock::new(),
                tables: OnceLock::new(),
                symbols: OnceLock::new(),
                stubs: OnceLock::new(),
            })
        })
    }

    fn find_binary(&self) -> Result<Elf, Lack> {
        let identity = self.best_identity();
        let is_lost = identity.build_id().is_none() && self.carried().is_some_and(|carried| carried.was_overwritten);
        match self.kind {
            _ if !self.search.opens_files() => Err(Lack::Missing),
            ModuleKind::File if is_lost => Err(Lack::Overwritten),
            ModuleKind::File => self.search.binary(&Wanted {
                path: as_path(&self.path),
                identity,
                seen: self.seen,
                stamp: self.stamp(),
                mapped_at: self.mapped_at,
            }),
            ModuleKind::Vdso => self.search.vdso(identity, self.seen, self.is_this_kernel),
            _ => Err(Lack::Missing),
        }
    }

    /// Opens the file that a live process has just mapped. False if it has been overwritten since this module was first
    /// mapped.
    pub(super) fn open_mapped(&mut self, seen: Sighting) -> bool {
        // The process that showed it first may have gone before we looked; this one is another chance.
        if self.open_binary().is_none() {
            self.files.take();
            self.seen = seen;
        }
        let elf = match &self.files().binary {
            Ok(elf) => elf,
            Err(lack) => return *lack != Lack::Overwritten,
        };
        if self.first_opened.is_some() {
            return elf.source.is_intact();
        }
        let first = |file| FirstOpened { stamp: Stamp::of(file), build_id: elf.build_id.clone() };
        self.first_opened = elf.source.metadata().map(first);
        true
    }

    /// Whether this is a library in an archive, and the mapping is of some other part of that archive.
    pub(super) fn is_other_member(&self, seen: Sighting) -> bool {
        seen.offset != self.seen.offset
            && self.binary().is_some_and(|elf| elf.source.start() > 0 && !elf.has_code_at(seen.offset))
    }

    /// The binary, if it is open already.
    pub(super) fn open_binary(&self) -> Option<&Elf> {
        self.files.get()?.binary.as_ref().ok()
    }

    pub(super) fn is_open(&self) -> bool {
        self.files.get().is_some() || self.jit.as_ref().is_some_and(|jit| jit.is_loaded())
    }

    pub(super) fn close(&mut self) {
        self.files.take();
        if let Some(jit) = &mut self.jit {
            jit.close();
        }
    }

    /// Whether the files that have been read still hold what they held when they were opened.
    pub(crate) fn is_intact(&self) -> bool {
        let debug_file = self.files.get().and_then(|files| files.debug.get()?.as_ref());
        self.open_binary().into_iter().chain(debug_file).all(|elf| elf.source.is_intact())
    }

    /// For the files that the binary names.
    pub(crate) fn access(&self) -> Access {
        let process_root = self.search.is_live().then(|| format!("/proc/{}/root", self.seen.pid).into());
        with_owner(self.search.access().within(process_root), self.binary())
    }

    /// For the files that its debug information names.
    pub(crate) fn debug_access(&self) -> Access {
        with_owner(self.access(), self.debug_file())
    }

    /// The functions of a JIT module: those that the recording carries, or else those in the runtime's files.
    pub(crate) fn jit_table(&self) -> Option<Arc<JitTable>> {
        let carried = self.carried().and_then(|carried| carried.jit.clone());
        carried.or_else(|| self.jit.as_ref()?.table(&self.search, false))
    }

    /// Reads what a live runtime has added to its files.
    pub(crate) fn refresh_jit_table(&self) {
        if let Some(jit) = self.jit.as_ref().filter(|_| self.search.is_live()) {
            jit.table(&self.search, true);
        }
    }

    pub(crate) fn binary(&self) -> Option<&Elf> {
        self.binary_or_lack().ok()
    }

    pub(crate) fn binary_or_lack(&self) -> Result<&Elf, Lack> {
        self.files().binary.as_ref().map_err(|&lack| lack)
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
            let is_wanted = matches!(self.kind, ModuleKind::File | ModuleKind::Vdso)
                && self.search.opens_files()
                && !binary.is_some_and(Elf::has_dwarf);
            is_wanted.then(|| self.search.debug_file(as_path(&self.path), binary, id, &self.access())).flatten()
        };
        self.files().debug.get_or_init(find).as_ref()
    }

    pub(crate) fn go_table(&self) -> Option<&GoTable> {
        self.files().go.get_or_init(|| GoTable::read(self.binary()?)).as_ref()
    }

    pub(crate) fn tables(&self) -> &Tables {
        self.files().tables.get_or_init(Tables::default)
    }

    pub(super) fn stubs(&self, binary: &Elf) -> &Stubs {
        self.files().stubs.get_or_init(|| Stubs::read(binary))
    }

    pub(super) fn symbol_tables(&self) -> impl Iterator<Item = (&Elf, &SymbolTable)> + Clone {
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
}

impl TableFiles for Module {
    fn binary(&self) -> Option<&Elf> {
        self.binary()
    }

    fn debug_file(&self) -> Option<&Elf> {
        self.debug_file()
    }
}

fn with_owner(access: Access, elf: Option<&Elf>) -> Access {
    elf.and_then(|elf| elf.source.metadata()).map(MetadataExt::uid).into_iter().fold(access, Access::and)
}

pub(super) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn short_name(kind: ModuleKind, path: &[u8]) -> String {
    let name = String::from_utf8_lossy(file_name(path));
    match (kind, name.split_once(".ko")) {
        (ModuleKind::Jit, _) => "[JIT]".into(),
        (ModuleKind::Kernel, Some((stem, _))) => format!("[{}]", stem.replace('-', "_")),
        _ => name.into_owned(),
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
