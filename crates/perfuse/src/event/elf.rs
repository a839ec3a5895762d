//! Just enough of ELF to find where a function starts in its file, for this machine's byte order.

use super::names::{Nearest, quote};
use crate::{Error, ErrorKind, Result};
use std::{fs, fs::File, os::unix::fs::FileExt, path::Path};

/// No table is read that is larger.
const MAX_TABLE: u64 = 1 << 30;
const DAMAGED: &str = "the file is damaged or cut off";

const SHT_SYMTAB: u64 = 2;
const SHT_DYNSYM: u64 = 11;
const SHT_GNU_VERSYM: u64 = 0x6fff_ffff;
const STT_FUNC: u64 = 2;
const STT_GNU_IFUNC: u64 = 10;
const PT_LOAD: u64 = 1;
const PF_X: u64 = 1;
const EM_PPC64: u64 = 21;
const EM_ARM: u64 = 40;

/// The offset and size of a field in the 32-bit layout, and in the 64-bit one.
type Field = [(usize, usize); 2];

const E_MACHINE: Field = [(18, 2), (18, 2)];
const E_PHOFF: Field = [(28, 4), (32, 8)];
const E_SHOFF: Field = [(32, 4), (40, 8)];
const E_PHNUM: Field = [(44, 2), (56, 2)];
const E_SHNUM: Field = [(48, 2), (60, 2)];
const P_TYPE: Field = [(0, 4), (0, 4)];
const P_OFFSET: Field = [(4, 4), (8, 8)];
const P_VADDR: Field = [(8, 4), (16, 8)];
const P_FILESZ: Field = [(16, 4), (32, 8)];
const P_FLAGS: Field = [(24, 4), (4, 4)];
const SH_TYPE: Field = [(4, 4), (4, 4)];
const SH_OFFSET: Field = [(16, 4), (24, 8)];
const SH_SIZE: Field = [(20, 4), (32, 8)];
const SH_LINK: Field = [(24, 4), (40, 4)];
const ST_NAME: Field = [(0, 4), (0, 4)];
const ST_VALUE: Field = [(4, 4), (8, 8)];
const ST_SIZE: Field = [(8, 4), (16, 8)];
const ST_INFO: Field = [(12, 1), (4, 1)];
const ST_OTHER: Field = [(13, 1), (5, 1)];
const ST_SHNDX: Field = [(14, 2), (6, 2)];
const VERSION: Field = [(0, 2), (0, 2)];
const SEGMENT_SIZE: [usize; 2] = [32, 56];
const SECTION_SIZE: [usize; 2] = [40, 64];
const SYMBOL_SIZE: [usize; 2] = [16, 24];

struct Elf {
    file: File,
    length: u64,
    /// 0 for the 32-bit layout, 1 for the 64-bit one.
    class: usize,
    header: Vec<u8>,
}

struct Function {
    name: String,
    address: u64,
    size: u64,
    other: u64,
    indirect: bool,
    /// It is there only for programs that were linked against an older version.
    superseded: bool,
}

/// The offset in the file of the byte that is `offset` into `symbol`, or into the file if there is no symbol.
pub(super) fn probe_offset(path: &Path, symbol: Option<&str>, offset: u64, returns: bool) -> Result<u64> {
    let find = || {
        let elf = Elf::open(path)?;
        let Some(symbol) = symbol else {
            return elf.in_code(offset, P_OFFSET)?.ok_or_else(|| format!("the offset {offset:#x} is not in its code"));
        };
        let function = elf.function(symbol)?;
        if offset != 0 && returns {
            return Err("a return probe must be at the start of its function".into());
        }
        if offset != 0 && offset >= function.size {
            return Err(format!("the offset is past the end of {}, which has {} bytes", quote(symbol), function.size));
        }
        let entry = match elf.get(&elf.header, E_MACHINE) {
            EM_ARM if function.address & 1 == 1 => return Err("the kernel cannot probe Thumb code".into()),
            // Calls from the same file skip the instructions that set up the table of contents.
            EM_PPC64 if offset == 0 => (1 << (function.other >> 5)) & !3,
            _ => offset,
        };
        elf.in_code(function.address.wrapping_add(entry), P_VADDR)?
            .ok_or_else(|| "it has symbols but not their code; probe the program, not its debug file".to_string())
    };
    find().map_err(|why| {
        Error::new(ErrorKind::NoSuchSymbol, format!("cannot probe {}: {why}", quote(&path.to_string_lossy())))
    })
}

impl Elf {
    fn open(path: &Path) -> Result<Self, String> {
        let not_elf = || "it is no ELF program or library for this machine".to_string();
        // Opening a pipe would wait for its writer.
        let length = fs::metadata(path).ok().filter(fs::Metadata::is_file).ok_or_else(not_elf)?.len();
        let file = File::open(path).map_err(|error| error.to_string())?;
        let mut elf = Self { file, length, class: 0, header: Vec::new() };
        elf.header = elf.read(0, 64).map_err(|_| not_elf())?;
        let order = if cfg!(target_endian = "big") { 2 } else { 1 };
        match elf.header[..6] {
            [0x7f, b'E', b'L', b'F', class @ (1 | 2), data] if data == order => elf.class = usize::from(class - 1),
            _ => return Err(not_elf()),
        }
        Ok(elf)
    }

    fn read(&self, offset: u64, size: u64) -> Result<Vec<u8>, String> {
        if offset.checked_add(size).is_none_or(|end| end > self.length) {
            return Err(DAMAGED.into());
        }
        if size > MAX_TABLE {
            return Err("its symbols take more than 1 GiB; give the function's offset in the file instead".into());
        }
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, offset).map_err(|error| error.to_string())?;
        Ok(bytes)
    }

    /// `entry` is a whole entry of the table that `field` belongs to.
    fn get(&self, entry: &[u8], field: Field) -> u64 {
        let (offset, size) = field[self.class];
        let mut word = [0; 8];
        let start = if cfg!(target_endian = "big") { 8 - size } else { 0 };
        word[start..start + size].copy_from_slice(&entry[offset..offset + size]);
        u64::from_ne_bytes(word)
    }

    fn table(&self, offset: Field, count: Field, entry_size: usize) -> Result<Vec<u8>, String> {
        self.read(self.get(&self.header, offset), self.get(&self.header, count) * entry_size as u64)
    }

    fn contents(&self, section: &[u8]) -> Result<Vec<u8>, String> {
        self.read(self.get(section, SH_OFFSET), self.get(section, SH_SIZE))
    }

    /// The file offset of `place`, which is an address or an offset as `start` says, if it is in executable code.
    fn in_code(&self, place: u64, start: Field) -> Result<Option<u64>, String> {
        let size = SEGMENT_SIZE[self.class];
        Ok(self.table(E_PHOFF, E_PHNUM, size)?.chunks_exact(size).find_map(|segment| {
            let within = place.checked_sub(self.get(segment, start))?;
            let code = self.get(segment, P_TYPE) == PT_LOAD && self.get(segment, P_FLAGS) & PF_X != 0;
            self.get(segment, P_OFFSET).checked_add(within).filter(|_| code && within < self.get(segment, P_FILESZ))
        }))
    }

    /// Calls `visit` with the name and entry of each function, defined or imported, and whether its version is hidden.
    fn each_function(&self, visit: &mut dyn FnMut(&str, &[u8], bool)) -> Result<(), String> {
        let table = self.table(E_SHOFF, E_SHNUM, SECTION_SIZE[self.class])?;
        let sections: Vec<_> = table.chunks_exact(SECTION_SIZE[self.class]).collect();
        let of_type = |type_| sections.iter().find(|section| self.get(section, SH_TYPE) == type_);
        for type_ in [SHT_SYMTAB, SHT_DYNSYM] {
            let Some(section) = of_type(type_) else { continue };
            let strings = self.contents(sections.get(self.get(section, SH_LINK) as usize).ok_or(DAMAGED)?)?;
            let versions = of_type(SHT_GNU_VERSYM).filter(|_| type_ == SHT_DYNSYM);
            let versions = versions.map(|section| self.contents(section)).transpose()?.unwrap_or_default();
            let mut versions = versions.chunks_exact(2);
            for symbol in self.contents(section)?.chunks_exact(SYMBOL_SIZE[self.class]) {
                let hidden = versions.next().is_some_and(|version| self.get(version, VERSION) & 0x8000 != 0);
                let function = matches!(self.get(symbol, ST_INFO) & 0xf, STT_FUNC | STT_GNU_IFUNC);
                let name = strings.get(self.get(symbol, ST_NAME) as usize..).unwrap_or_default();
                if function
                    && let Ok(name) = std::ffi::CStr::from_bytes_until_nul(&name[..name.len().min(1 << 16)])
                    && let Ok(name) = name.to_str()
                {
                    let (name, version) = name.split_once('@').unwrap_or((name, "@"));
                    visit(name, symbol, hidden || !version.starts_with('@'));
                }
            }
        }
        Ok(())
    }

    fn function(&self, wanted: &str) -> Result<Function, String> {
        let mangled: String = wanted.split("::").map(|part| format!("{}{part}", part.len())).collect();
        let (mut exact, mut by_path, mut imported) = (Vec::new(), Vec::new(), false);
        self.each_function(&mut |name, symbol, superseded| {
            let list = match name == wanted {
                true => &mut exact,
                false if is_mangled(name, &mangled) => &mut by_path,
                false => return,
            };
            if self.get(symbol, ST_SHNDX) == 0 {
                imported = true;
                return;
            }
            let [address, size, other, info] =
                [ST_VALUE, ST_SIZE, ST_OTHER, ST_INFO].map(|field| self.get(symbol, field));
            let indirect = info & 0xf == STT_GNU_IFUNC;
            list.push(Function { name: name.into(), address, size, other, indirect, superseded });
        })?;
        let mut found = if exact.is_empty() { by_path } else { exact };
        if found.iter().any(|function| !function.superseded) {
            found.retain(|function| !function.superseded);
        }
        let Some(first) = found.pop() else {
            if imported {
                return Err(format!("{} is in a library that it calls; probe that, which `ldd` lists", quote(wanted)));
            }
            let mut nearest = Nearest::new(wanted.rsplit("::").next().unwrap_or(wanted));
            self.each_function(&mut |name, _, _| nearest.offer(name))?;
            let hint = nearest.hint("it may be inlined, or the file may be stripped");
            return Err(format!("it has no function {}; {hint}", quote(wanted)));
        };
        if let Some(second) = found.iter().find(|other| other.address != first.address) {
            let describe = |function: &Function| {
                let offset = self.in_code(function.address, P_VADDR).ok().flatten().unwrap_or_default();
                format!("{} at {offset:#x}", quote(&function.name))
            };
            let (first, second, wanted) = (describe(&first), describe(second), quote(wanted));
            return Err(format!(
                "several functions are called {wanted}, such as {second} and {first}; give a symbol or an offset"
            ));
        }
        if first.indirect {
            let cure = "probe the version that it picks for this CPU, by its offset in the file";
            return Err(format!("{} is an indirect function, which runs only once, at loading; {cure}", quote(wanted)));
        }
        Ok(first)
    }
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
