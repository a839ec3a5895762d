//! Functions by address, from `.symtab` or `.dynsym`.

use super::{Elf, Section};
use object::read::elf::Sym;
use object::{Endianness, Pod, elf};
use std::cmp::Reverse;

/// How far back to look for a symbol that encloses smaller ones, and how many names of one address to compare.
const NEIGHBOURS: usize = 24;

/// A function that covers an address.
pub(crate) struct FunctionSymbol {
    pub(crate) start: u64,
    pub(crate) size: u64,
    pub(crate) name: Vec<u8>,
    /// The source file of a local function, without its folder.
    pub(crate) file: Option<Vec<u8>>,
    /// All its names, best first, if it has several.
    pub(crate) aliases: Vec<Alias>,
}

/// One of the names of an address.
pub(crate) struct Alias {
    pub(crate) name: Vec<u8>,
    /// Whether it is there for the linker's sake: weak, indirect, exported from a stripped file, or kept for old programs.
    pub(crate) is_secondary: bool,
}

impl FunctionSymbol {
    pub(crate) fn new(start: u64, size: u64, name: Vec<u8>) -> Self {
        Self { start, size, name, file: None, aliases: Vec::new() }
    }
}

/// Among names of one address the lowest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Global,
    Local,
    Weak,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    start: u64,
    size: u32,
    name: u32,
    /// The name of its source file, or 0.
    file: u32,
    binding: Binding,
    /// Whether it is an indirect function, whose address is that of its resolver.
    is_indirect: bool,
}

/// The names stay in the file: a profile needs few of them, and they are most of its size.
#[derive(Debug)]
pub(crate) struct SymbolTable {
    sized: Vec<Entry>,
    /// Symbols of assembly code that state no size.
    labels: Vec<Entry>,
    strings: u64,
    is_dynamic: bool,
}

impl SymbolTable {
    pub(crate) fn full(elf: &Elf) -> Option<Self> {
        Self::read(elf, elf.sections.iter().find(|section| section.kind == elf::SHT_SYMTAB)?)
    }

    pub(crate) fn dynamic(elf: &Elf) -> Option<Self> {
        let table = Self::read(elf, elf.sections.iter().find(|section| section.kind == elf::SHT_DYNSYM)?)?;
        // What follows an exported label may be any of the functions that are not exported.
        Some(Self { labels: Vec::new(), ..table })
    }

    fn read(elf: &Elf, section: &Section) -> Option<Self> {
        let strings = elf.sections.get(section.link)?.offset;
        let is_dynamic = section.kind == elf::SHT_DYNSYM;
        let mut table = Self { sized: Vec::new(), labels: Vec::new(), strings, is_dynamic };
        if elf.is_64 {
            table.add::<elf::Sym64<Endianness>>(elf, section)?;
        } else {
            table.add::<elf::Sym32<Endianness>>(elf, section)?;
        }
        table.sized.sort_unstable_by_key(|entry| entry.start);
        table.labels.sort_unstable_by_key(|entry| entry.start);
        Some(table)
    }

    fn add<S: Sym<Endian = Endianness> + Pod>(&mut self, elf: &Elf, section: &Section) -> Option<()> {
        const STEP: u64 = 48 * 2048;
        let e = if elf.endian == gimli::RunTimeEndian::Big { Endianness::Big } else { Endianness::Little };
        // The lowest bit of an Arm function's address says that it is Thumb code.
        let mask = !u64::from(elf.machine == elf::EM_ARM);
        // Words, for their alignment.
        let mut buffer = vec![0_u64; STEP as usize / 8];
        // Local symbols follow the symbol of their file.
        let mut last_file = 0;
        for at in (0..section.size).step_by(STEP as usize) {
            let bytes = &mut object::bytes_of_slice_mut(&mut buffer)[..STEP.min(section.size - at) as usize];
            elf.source.fill(section.offset.checked_add(at)?, bytes)?;
            for symbol in object::slice_from_bytes::<S>(bytes, bytes.len() / size_of::<S>()).ok()?.0 {
                let in_code = elf.sections.get(usize::from(symbol.st_shndx(e).0)).is_some_and(|home| home.is_code);
                let name = symbol.st_name(e);
                if symbol.st_type() == elf::STT_FILE {
                    last_file = name;
                }
                if !in_code
                    || name == 0
                    || !matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
                {
                    continue;
                }
                let binding = match symbol.st_bind() {
                    elf::STB_LOCAL => Binding::Local,
                    elf::STB_WEAK => Binding::Weak,
                    _ => Binding::Global,
                };
                // A hidden symbol was global until the linker made it local, and follows no file of its own.
                let is_static = binding == Binding::Local && symbol.st_visibility() == elf::STV_DEFAULT;
                let file = if is_static { last_file } else { 0 };
                let size = u32::try_from(symbol.st_size(e).into()).unwrap_or(0);
                let is_indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
                let entry = Entry { start: symbol.st_value(e).into() & mask, size, name, file, binding, is_indirect };
                if size > 0 { &mut self.sized } else { &mut self.labels }.push(entry);
            }
        }
        Some(())
    }

    /// Where the function that covers `address` starts. Reads nothing.
    pub(crate) fn start_of(&self, address: u64) -> Option<u64> {
        before(&self.sized, address).find(|entry| address - entry.start < entry.size.into()).map(|entry| entry.start)
    }

    pub(crate) fn function(&self, elf: &Elf, address: u64) -> Option<FunctionSymbol> {
        let start = self.start_of(address)?;
        let aliases = before(&self.sized, start).filter(|e| e.start == start && address - start < e.size.into());
        self.best(elf, aliases)
    }

    /// The last label before `address`, unless another function or section begins between them. Its size is the most
    /// that it can be; how far it does reach is for the caller to judge.
    pub(crate) fn label(&self, elf: &Elf, address: u64) -> Option<FunctionSymbol> {
        let section = elf.sections.iter().find(|section| section.is_code && section.contains(address))?;
        let last_function = before(&self.sized, address).next().map(|entry| entry.start);
        before(&self.labels, address)
            .take_while(|e| section.contains(e.start) && Some(e.start) > last_function)
            .find_map(|&Entry { start, .. }| {
                let aliases = before(&self.labels, start).filter(|entry| entry.start == start);
                let next = [&self.sized, &self.labels].into_iter().filter_map(|entries| after(entries, address));
                let end = next.fold(section.address.saturating_add(section.size), u64::min);
                Some(FunctionSymbol { size: end - start, ..self.best(elf, aliases)? })
            })
    }

    /// The functions whose symbols pass. An indirect function is left out, as its address is that of its resolver.
    pub(crate) fn named(&self, elf: &Elf, passes: impl Fn(&[u8]) -> bool) -> Vec<FunctionSymbol> {
        let section =
            elf.sections.iter().find(|section| section.kind == elf::SHT_STRTAB && section.offset == self.strings);
        let strings = section.and_then(|section| elf.read(section)).unwrap_or_default();
        let function = |entry: &Entry| {
            let name = strings.get(entry.name as usize..)?.split(|byte| b"\0@".contains(byte)).next()?;
            passes(name).then(|| FunctionSymbol::new(entry.start, entry.size.into(), name.into()))
        };
        self.sized.iter().filter(|entry| !entry.is_indirect).filter_map(function).collect()
    }

    /// The starts of functions that are no longer than `size`.
    pub(crate) fn tiny_functions(&self, size: u32) -> impl Iterator<Item = u64> {
        self.sized.iter().filter(move |entry| entry.size <= size).map(|entry| entry.start)
    }

    /// Chooses among aliases as perf does, so that rows can be compared with perf's.
    fn best<'a>(&self, elf: &Elf, entries: impl Iterator<Item = &'a Entry>) -> Option<FunctionSymbol> {
        let string = |at: u32| elf.source.string(self.strings.checked_add(at.into())?);
        let named = entries.filter_map(|entry| {
            let mut name = string(entry.name)?;
            let version = name.split_off(name.iter().position(|&byte| byte == b'@').unwrap_or(name.len()));
            let is_old_version = !version.is_empty() && !version.starts_with(b"@@");
            let is_secondary = entry.binding == Binding::Weak || entry.is_indirect || self.is_dynamic || is_old_version;
            let is_marker = name.is_empty() || name.starts_with(b"$") || name.starts_with(b".L");
            (!is_marker).then_some((entry, Alias { name, is_secondary }))
        });
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|(entry, Alias { name, .. })| {
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            (entry.binding, underscores, Reverse(name.len()), entry.name)
        });
        let (entry, best) = named.first()?;
        let mut function = FunctionSymbol::new(entry.start, entry.size.into(), best.name.clone());
        function.file = (entry.file != 0).then(|| string(entry.file)).flatten();
        if named.len() > 1 {
            function.aliases = named.into_iter().map(|(_, alias)| alias).collect();
        }
        Some(function)
    }
}

/// The start of the first entry after `address`.
fn after(entries: &[Entry], address: u64) -> Option<u64> {
    entries.get(entries.partition_point(|entry| entry.start <= address)).map(|entry| entry.start)
}

/// The nearest entries that start at or before `address`, nearest first.
fn before(entries: &[Entry], address: u64) -> impl Iterator<Item = &Entry> {
    entries[..entries.partition_point(|entry| entry.start <= address)].iter().rev().take(NEIGHBOURS)
}
