//! ELF files of any class and byte order, read a piece at a time.

mod contents;
mod exports;
mod go;
mod got;
mod memory;
mod plt;
mod source;
mod symtab;

pub use exports::Export;
pub(crate) use go::GoTable;
pub(crate) use got::{Got, Pointee};
pub use memory::StableFiles;
pub(crate) use memory::{Bytes, MapPolicy, own_vdso};
pub(crate) use plt::Stubs;
pub(crate) use source::Source;
pub(crate) use symtab::{Alias, FunctionSymbol, SymbolTable};

use crate::files::Opened;
use gimli::{Endianity, RunTimeEndian};
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache};
use std::io::Read;
use std::path::Path;

const MAX_MINI_DEBUG_INFO: u64 = 128 << 20;
/// How far before its code the header of a library in an archive is looked for.
const MAX_PAGES_BEFORE_CODE: usize = 1 << 16;

/// The headers of an ELF file, and the way to the rest.
#[derive(Debug)]
pub(crate) struct Elf {
    pub(crate) source: Source,
    pub(crate) endian: RunTimeEndian,
    pub(crate) is_64: bool,
    pub(crate) machine: elf::Machine,
    pub(crate) entry: u64,
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) segments: Vec<Segment>,
    /// Where the program headers say that `.eh_frame_hdr` is.
    pub(crate) eh_frame_hdr: Option<Segment>,
    pub(crate) sections: Vec<Section>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) address: u64,
    pub(crate) offset: u64,
    pub(crate) file_size: u64,
    pub(crate) memory_size: u64,
    pub(crate) is_code: bool,
}

#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) name: Vec<u8>,
    pub(crate) kind: elf::SectionType,
    pub(crate) address: u64,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) link: usize,
    pub(crate) entry_size: u64,
    pub(crate) is_code: bool,
    is_compressed: bool,
}

impl Section {
    pub(crate) fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.size)
    }
}

impl Elf {
    pub(crate) fn open(path: &Path) -> Option<Self> {
        Self::parse(Source::file(Opened::new(path)?, path))
    }

    pub(crate) fn parse(source: Source) -> Option<Self> {
        match source.read(0, 5)?[..] {
            [0x7f, b'E', b'L', b'F', 1] => Self::parse_as::<FileHeader32<Endianness>>(source),
            [0x7f, b'E', b'L', b'F', 2] => Self::parse_as::<FileHeader64<Endianness>>(source),
            _ => None,
        }
    }

    /// The ELF file that holds the bytes at an offset: the whole file, or a library that is stored in it as in an APK.
    /// To be mapped, such a library must start on a page.
    pub(crate) fn parse_around(source: Source, offset: u64) -> Option<Self> {
        const PAGE: u64 = 4096;
        let has_header = |start: &u64| source.read(*start, 4).is_some_and(|magic| magic == elf::ELFMAG);
        if has_header(&0) {
            return Self::parse(source);
        }
        let start = (0..=offset / PAGE).rev().take(MAX_PAGES_BEFORE_CODE).map(|page| page * PAGE).find(has_header)?;
        Self::parse(source.starting_at(start)).filter(|member| member.has_code_at(offset))
    }

    /// Whether a mapping of the file from this offset on starts in, or on the first page of, a segment of code.
    pub(crate) fn has_code_at(&self, offset: u64) -> bool {
        const LARGEST_PAGE: u64 = 64 << 10;
        offset.checked_sub(self.source.start()).is_some_and(|offset| {
            let mut code = self.segments.iter().filter(|segment| segment.is_code);
            code.any(|it| (it.offset & !(LARGEST_PAGE - 1)..it.offset.saturating_add(it.file_size)).contains(&offset))
        })
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(source: Source) -> Option<Self> {
        let cache = ReadCache::new(source::Cursor(&source, 0));
        let header = H::parse(&cache).ok()?;
        let e = header.endian().ok()?;
        let endian = if header.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };

        let (mut segments, mut eh_frame_hdr, mut notes) = (Vec::new(), None, Vec::new());
        for program in header.program_headers(e, &cache).ok()? {
            let segment = Segment {
                address: program.p_vaddr(e).into(),
                offset: program.p_offset(e).into(),
                file_size: program.p_filesz(e).into(),
                memory_size: program.p_memsz(e).into(),
                is_code: program.p_flags(e).0 & elf::PF_X.0 != 0,
            };
            match program.p_type(e) {
                elf::PT_LOAD => segments.push(segment),
                elf::PT_GNU_EH_FRAME => eh_frame_hdr = Some(segment),
                elf::PT_NOTE => notes.push((segment.offset, segment.file_size)),
                _ => {}
            }
        }
        segments.sort_by_key(|segment| !segment.is_code);

        // A program runs without its section headers, so damage there must not hide the segments.
        let headers = header.section_headers(e, &cache).unwrap_or_default();
        let names = header.shstrndx(e, &cache).ok().and_then(|index| headers.get(index as usize)?.data(e, &cache).ok());
        let name = |at: u32| names?.get(at as usize..)?.split(|&byte| byte == 0).next().filter(|name| name.len() < 256);
        let sections: Vec<_> = (headers.iter())
            .map(|section| Section {
                name: name(section.sh_name(e)).unwrap_or_default().to_vec(),
                kind: section.sh_type(e),
                address: section.sh_addr(e).into(),
                offset: section.sh_offset(e).into(),
                size: section.sh_size(e).into(),
                link: section.sh_link(e) as usize,
                entry_size: section.sh_entsize(e).into(),
                is_code: section.sh_flags(e).0 & elf::SHF_EXECINSTR.0 != 0,
                is_compressed: section.sh_flags(e).0 & elf::SHF_COMPRESSED.0 != 0,
            })
            .collect();

        let in_sections = sections.iter().filter(|s| s.kind == elf::SHT_NOTE).map(|s| (s.offset, s.size));
        let build_id = (in_sections.chain(notes).take(64))
            .find_map(|(offset, size)| build_id_in_notes(&source.read(offset, size.min(4096))?, endian));
        let (is_64, machine, entry) = (header.is_type_64(), header.e_machine(e), header.e_entry(e).into());
        drop(cache);
        Some(Self { source, endian, is_64, machine, entry, build_id, segments, eh_frame_hdr, sections })
    }

    /// The section of this name, if its contents are in the file.
    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        let is_named = |section: &Section| {
            section.name == name.as_bytes()
                || section
                    .name
                    .strip_prefix(b".zdebug")
                    .is_some_and(|end| name.as_bytes().strip_prefix(b".debug") == Some(end))
        };
        self.sections.iter().find(|section| section.kind != elf::SHT_NOBITS && section.size > 0 && is_named(section))
    }

    /// The address that the linker gave to the byte at a file offset.
    pub(crate) fn address_of(&self, offset: u64) -> Option<u64> {
        let offset = offset.checked_sub(self.source.start())?;
        let segment = self.segments.iter().find(|segment| offset.wrapping_sub(segment.offset) < segment.file_size)?;
        Some(segment.address.wrapping_add(offset.wrapping_sub(segment.offset)))
    }

    pub(crate) fn is_code(&self, address: u64) -> bool {
        self.segments.iter().any(|segment| segment.is_code && address.wrapping_sub(segment.address) < segment.file_size)
    }

    /// Up to `len` bytes at a linked address.
    pub(crate) fn read_at_address(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        self.source.read_up_to(self.offset_of(address)?, len)
    }

    /// Where in the source the byte at a linked address is.
    pub(crate) fn offset_of(&self, address: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
        segment.offset.checked_add(address.wrapping_sub(segment.address))
    }

    /// False for a separate debug file, which describes code and holds none.
    pub(crate) fn has_code(&self) -> bool {
        self.sections.is_empty()
            || self.sections.iter().any(|section| section.is_code && section.kind != elf::SHT_NOBITS)
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    pub(crate) fn word_size(&self) -> usize {
        if self.is_64 { 8 } else { 4 }
    }

    /// The address-sized number at the start of `bytes`.
    pub(crate) fn word(&self, bytes: &[u8]) -> Option<u64> {
        let bytes = bytes.get(..self.word_size())?;
        Some(if self.is_64 { self.endian.read_u64(bytes) } else { self.endian.read_u32(bytes).into() })
    }

    /// A section that holds a file name and something after its NUL, as the links to debug files do.
    pub(crate) fn link(&self, section: &str) -> Option<(Vec<u8>, Vec<u8>)> {
        let bytes = self.read(self.section(section).filter(|section| section.size < 8192)?)?;
        let end = bytes.iter().position(|&byte| byte == 0)?;
        Some((bytes[..end].to_vec(), bytes[end + 1..].to_vec()))
    }

    /// MiniDebugInfo: an xz-compressed ELF file with the symbols that `.dynsym` lacks.
    pub(crate) fn mini_debug_info(&self) -> Option<Self> {
        let packed = self.read(self.section(".gnu_debugdata")?)?;
        let mut unpacked = Vec::new();
        lzma_rust2::XzReader::new(&packed[..], false).take(MAX_MINI_DEBUG_INFO).read_to_end(&mut unpacked).ok()?;
        Self::parse(Source::Memory(unpacked))
    }
}

/// The GNU build id among a run of ELF notes.
pub(crate) fn build_id_in_notes(mut notes: &[u8], endian: impl Endianity) -> Option<Vec<u8>> {
    loop {
        let (head, rest) = notes.split_at_checked(12)?;
        let [name_len, id_len, kind] = [0, 4, 8].map(|at| endian.read_u32(&head[at..]) as usize);
        let (name, rest) = rest.split_at_checked(name_len.checked_next_multiple_of(4)?)?;
        if kind == 3 && name == b"GNU\0" && id_len > 0 {
            return Some(rest.get(..id_len)?.to_vec());
        }
        notes = rest.get(id_len.checked_next_multiple_of(4)?..)?;
    }
}
