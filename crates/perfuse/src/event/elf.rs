//! Where a probe goes in its file.

use super::boundary;
use super::frame_table::FrameTable;
use super::names::{Nearest, quote};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endian, Endianness, FileKind, ReadCache, ReadRef, StringTable};
use std::{fs::File, path::Path};

const NOT_ELF: &str = "it is no ELF program or library for this machine";
const NO_CODE: &str = "it has symbols but not their code; probe the program, not its debug file";

/// Why a place cannot be probed, as the end of a sentence about its file.
pub(super) struct Refusal(pub(super) String);

impl From<object::Error> for Refusal {
    fn from(_: object::Error) -> Self {
        Self("the file is damaged or cut off".into())
    }
}

impl From<&str> for Refusal {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

/// A segment of executable code.
struct Code {
    address: u64,
    offset: u64,
    size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    Current,
    /// It is there only for programs that were linked against an older version.
    Superseded,
    Imported,
}

#[derive(Clone, Copy)]
struct Function<'a> {
    name: &'a str,
    address: u64,
    size: u64,
    linkage: Linkage,
    indirect: bool,
    /// On 64-bit PowerPC, the bytes that set up the table of contents, which calls from the same file skip.
    local_entry: u64,
}

struct Program<'a> {
    file: &'a ReadCache<File>,
    frame_table: Option<FrameTable>,
    machine: elf::Machine,
    code: Vec<Code>,
    functions: Vec<Function<'a>>,
}

/// The offset in the file of the byte that is `offset` into `symbol`, or into the file if there is no symbol.
pub(super) fn probe_offset(path: &Path, symbol: Option<&str>, offset: u64, returns: bool) -> Result<u64, Refusal> {
    // Opening a pipe would wait for its writer.
    if !path.is_file() {
        return Err(NOT_ELF.into());
    }
    let file = ReadCache::new(File::open(path).map_err(|error| Refusal(error.to_string()))?);
    let program = match FileKind::parse(&file) {
        Ok(FileKind::Elf32) => Program::read::<FileHeader32<Endianness>>(&file)?,
        Ok(FileKind::Elf64) => Program::read::<FileHeader64<Endianness>>(&file)?,
        _ => return Err(NOT_ELF.into()),
    };
    let Some(symbol) = symbol else {
        let not_code = || Refusal(format!("the offset {offset:#x} is not in its code"));
        let address = program.address_of(offset).ok_or_else(not_code)?;
        let function = program.function_around(address)?;
        program.check(&function, address - (function.address & !program.thumb_bit()), returns)?;
        return Ok(offset);
    };
    let function = program.function(symbol)?;
    if offset != 0 && offset >= function.size {
        let size = function.size;
        return Err(Refusal(format!("the offset is past the end of {}, which has {size} bytes", quote(symbol))));
    }
    program.check(function, offset, returns)?;
    let entry = if program.machine == elf::EM_PPC64 && offset == 0 { function.local_entry } else { offset };
    program.offset_of(function.address.wrapping_add(entry)).ok_or(NO_CODE.into())
}

impl<'a> Program<'a> {
    fn read<Elf: FileHeader<Endian = Endianness>>(file: &'a ReadCache<File>) -> Result<Self, Refusal> {
        let header = Elf::parse(file)?;
        let endian = header.endian()?;
        if endian.is_big_endian() != cfg!(target_endian = "big") {
            return Err(NOT_ELF.into());
        }
        let mut code = Vec::new();
        let mut frame_table = None;
        for segment in header.program_headers(endian, file)? {
            let (offset, size) = segment.file_range(endian);
            let address = segment.p_vaddr(endian).into();
            match segment.p_type(endian) {
                elf::PT_LOAD if segment.p_flags(endian).0 & elf::PF_X.0 != 0 => {
                    code.push(Code { address, offset, size })
                }
                elf::PT_GNU_EH_FRAME => frame_table = Some(FrameTable { address, offset, size }),
                _ => {}
            }
        }
        let functions = functions(header, endian, file)?;
        Ok(Self { file, frame_table, machine: header.e_machine(endian), code, functions })
    }

    /// Refuses a probe that would harm the program, at `offset` bytes into a function.
    fn check(&self, function: &Function<'_>, offset: u64, returns: bool) -> Result<(), Refusal> {
        if function.address & self.thumb_bit() != 0 {
            return Err("the kernel cannot probe Thumb code".into());
        }
        if offset == 0 || (self.machine == elf::EM_PPC64 && offset == function.local_entry) {
            return Ok(());
        }
        if returns {
            return Err("a return probe must be at the start of its function".into());
        }
        let start = self.offset_of(function.address).ok_or(NO_CODE)?;
        let code = self.file.read_bytes_at(start, function.size).map_err(|()| NO_CODE)?;
        boundary::check(self.machine, code, start, offset as usize)
    }

    /// The bit of a function's address that says that it is Thumb code.
    fn thumb_bit(&self) -> u64 {
        (self.machine == elf::EM_ARM).into()
    }

    /// By its symbol, or else by the unwind table.
    fn function_around(&self, address: u64) -> Result<Function<'a>, Refusal> {
        let covers = |function: &&Function<'_>| {
            let within = address.checked_sub(function.address & !self.thumb_bit());
            function.linkage != Linkage::Imported && within.is_some_and(|within| within < function.size.max(1))
        };
        let unnamed = || {
            let range = self.frame_table?.function(self.file, address)?;
            let (address, size) = (range.start, range.end - range.start);
            Some(Function { name: "", address, size, linkage: Linkage::Current, indirect: false, local_entry: 0 })
        };
        let named = self.functions.iter().filter(covers).max_by_key(|function| function.address);
        named.copied().or_else(unnamed).ok_or_else(|| {
            "no symbol or unwind table has a function at the offset, so it may be inside an instruction, which a probe \
             would corrupt; probe a build with symbols"
                .into()
        })
    }

    fn address_of(&self, offset: u64) -> Option<u64> {
        self.code.iter().find_map(|code| {
            let within = offset.checked_sub(code.offset).filter(|&within| within < code.size)?;
            code.address.checked_add(within)
        })
    }

    fn offset_of(&self, address: u64) -> Option<u64> {
        self.code.iter().find_map(|code| {
            let within = address.checked_sub(code.address).filter(|&within| within < code.size)?;
            code.offset.checked_add(within)
        })
    }

    /// The one function that `wanted` means, as a symbol or else as a path of C++ or Rust.
    fn function(&self, wanted: &str) -> Result<&Function<'a>, Refusal> {
        let path: String = wanted.split("::").map(|part| format!("{}{part}", part.len())).collect();
        let matches = |function: &&Function<'_>| function.name == wanted || is_mangled(function.name, &path);
        let (imported, mut found): (Vec<_>, Vec<_>) =
            self.functions.iter().filter(matches).partition(|function| function.linkage == Linkage::Imported);
        prefer(&mut found, |function| function.name == wanted);
        prefer(&mut found, |function| function.linkage == Linkage::Current);
        let Some(&first) = found.first() else {
            return Err(self.missing(wanted, !imported.is_empty()));
        };
        let wanted = quote(wanted);
        if let Some(second) = found.iter().find(|other| other.address != first.address) {
            let [first, second] = [first, second].map(|function| {
                format!("{} at {:#x}", quote(function.name), self.offset_of(function.address).unwrap_or_default())
            });
            let cure = "give a symbol or an offset";
            return Err(Refusal(format!(
                "several functions are called {wanted}, such as {first} and {second}; {cure}"
            )));
        }
        if first.indirect {
            let cure = "probe the version that it picks for this CPU, by its offset in the file";
            return Err(Refusal(format!("{wanted} is an indirect function, which runs only once, at loading; {cure}")));
        }
        Ok(first)
    }

    fn missing(&self, wanted: &str, is_imported: bool) -> Refusal {
        if is_imported {
            return Refusal(format!("{} is in a library that it calls; probe that, which `ldd` lists", quote(wanted)));
        }
        let mut nearest = Nearest::new(wanted.rsplit("::").next().unwrap_or(wanted));
        self.functions.iter().for_each(|function| nearest.offer(function.name));
        let hint = nearest.hint("it may be inlined, or the file may be stripped");
        Refusal(format!("it has no function {}; {hint}", quote(wanted)))
    }
}

/// Keeps only the better ones, if there are any.
fn prefer(found: &mut Vec<&Function<'_>>, is_better: impl Fn(&Function<'_>) -> bool) {
    if found.iter().any(|function| is_better(function)) {
        found.retain(|function| is_better(function));
    }
}

/// The functions of both symbol tables, defined or imported.
fn functions<'a, Elf: FileHeader>(
    header: &Elf,
    endian: Elf::Endian,
    file: &'a ReadCache<File>,
) -> object::Result<Vec<Function<'a>>> {
    let sections = header.sections(endian, file)?;
    let mut functions = Vec::new();
    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        let symbols = sections.symbols(endian, file, kind)?;
        if symbols.is_empty() {
            continue;
        }
        // Read whole, since the file's own table would take a system call for each name.
        let names = sections.section(symbols.string_section())?.data(endian, file)?;
        let names: StringTable<'a> = StringTable::new(names);
        let versions = if kind == elf::SHT_DYNSYM { sections.versions(endian, file)? } else { None };
        for (index, symbol) in symbols.enumerate() {
            if ![elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.st_type()) {
                continue;
            }
            let Ok(Ok(name)) = symbol.name(endian, names).map(str::from_utf8) else { continue };
            // The full table spells the current version `name@@VERSION`, and an older one with a single `@`.
            let (name, version) = name.split_once('@').unwrap_or((name, "@"));
            let hidden = versions.as_ref().is_some_and(|versions| versions.version_index(endian, index).is_hidden());
            let linkage = if symbol.is_undefined(endian) {
                Linkage::Imported
            } else if hidden || !version.starts_with('@') {
                Linkage::Superseded
            } else {
                Linkage::Current
            };
            functions.push(Function {
                name,
                address: symbol.st_value(endian).into(),
                size: symbol.st_size(endian).into(),
                linkage,
                indirect: symbol.st_type() == elf::STT_GNU_IFUNC,
                local_entry: (1 << symbol.st_other().ppc64_local()) & !3,
            });
        }
    }
    Ok(functions)
}

/// Whether `symbol` is how C++ or Rust writes a function whose path, with each part after its length, is `path`.
fn is_mangled(symbol: &str, path: &str) -> bool {
    let after = |prefix| symbol.strip_prefix(prefix)?.strip_prefix(path);
    let ends_nested =
        |rest: &str| rest.starts_with(['E', 'B', 'I']) || (rest.starts_with("17h") && rest.get(19..20) == Some("E"));
    // Rust's newer scheme: one `N` and a letter for each level, then the crate after its hash.
    let in_crate = symbol.strip_prefix("_RN").and_then(|rest| rest.split_once('_')).filter(|(levels, _)| {
        levels.split_once("Cs").is_some_and(|(nesting, _)| nesting.chars().all(|c| "Nvt".contains(c)))
    });
    after("_ZN").or(after("_ZNK")).is_some_and(ends_nested)
        || after("_Z").or(after("_ZL")).is_some_and(|rest| !rest.contains('.'))
        || in_crate.is_some_and(|(_, rest)| rest == path)
}

#[cfg(test)]
mod tests {
    use super::is_mangled;

    #[test]
    fn paths_match_their_mangled_names() {
        for symbol in
            ["_ZN3app5parse17h0123456789abcdefE", "_ZN3app5parseEi", "_ZNK3app5parseEv", "_RNvCs1a2B_3app5parse"]
        {
            assert!(is_mangled(symbol, "3app5parse"), "{symbol}");
        }
        for symbol in ["_ZN3app5parse5inner17h0123456789abcdefE", "_ZN3app6parserEv", "_RNCNvCs1a2B_3app5parse0B3_"] {
            assert!(!is_mangled(symbol, "3app5parse"), "{symbol}");
        }
        assert!(is_mangled("_Z4workv", "4work") && !is_mangled("_Z4workv.cold", "4work"));
    }
}
