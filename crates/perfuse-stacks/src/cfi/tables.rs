//! Finding the call frame information for an address.
//!
//! With `.eh_frame_hdr`, only that index and the entries that are needed are read: a compiler's tables are several
//! megabytes, of which a profile uses a tenth. Other tables are read whole and indexed.

use super::cpu::Cpu;
use super::pages::Pages;
use super::rule::{Rule, Simple};
use crate::elf::Elf;
use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EndianSlice, Endianity, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindSection, Vendor,
};
use std::ops::Range;
use std::sync::OnceLock;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// An entry that claims to be longer is damaged.
const MAX_ENTRY: u64 = 1 << 20;
/// Most entries fit in this many bytes, with their common one.
const USUAL_ENTRIES: usize = 256;

/// The files of a module that may have tables.
pub(crate) trait TableFiles {
    fn binary(&self) -> Option<&Elf>;
    /// Asked for only when the binary has no answer, as it may have to be searched for.
    fn debug_file(&self) -> Option<&Elf>;
}

/// The unwind tables of one module. Nothing is taken from a file that has changed since it was opened.
#[derive(Default)]
pub(crate) struct Tables {
    eh_frame: OnceLock<Option<Table>>,
    debug_frame: OnceLock<Option<Table>>,
}

enum Table {
    /// Pairs of 32-bit distances from `base`, to a function and to its entry.
    Header { base: u64, bytes: Vec<u8>, pages: Pages },
    /// A section, and the start of each function with the offset of its entry.
    Whole { is_debug: bool, address: u64, bytes: Vec<u8>, index: Vec<(u64, usize)> },
}

/// Work to do on the entry that covers an address, whichever section it is in.
struct Query<'a> {
    address: u64,
    /// Scratch space, if the rule is wanted.
    context: Option<&'a mut UnwindContext<usize>>,
    cpu: Option<&'a Cpu>,
}

/// The code that the entry covers, and the rule if that could be made out.
type Answer = (Range<u64>, Option<Rule>);

impl Tables {
    /// `None` if no entry covers the linked address. Without a `cpu`, only [`Rule::Outermost`] is recognized.
    pub(crate) fn rule(
        &self,
        module: &impl TableFiles,
        address: u64,
        cpu: Option<&Cpu>,
        context: &mut UnwindContext<usize>,
    ) -> Option<Option<Rule>> {
        Some(self.ask(module, &mut Query { address, context: Some(context), cpu })?.1)
    }

    /// The code of the entry that covers a linked address.
    pub(crate) fn entry(&self, module: &impl TableFiles, address: u64) -> Option<Range<u64>> {
        Some(self.ask(module, &mut Query { address, context: None, cpu: None })?.0)
    }

    /// What no entry covers, between the two of `.eh_frame_hdr` that are farthest apart within `code`.
    pub(crate) fn widest_gap(&self, module: &impl TableFiles, code: Range<u64>) -> Option<Range<u64>> {
        let elf = module.binary()?;
        let Table::Header { base, bytes, .. } = self.eh_frame(elf)? else { return None };
        let starts = bytes.chunks_exact(8).map(|pair| base.wrapping_add_signed(elf.endian.read_i32(pair).into()));
        let starts = starts.filter(|start| code.contains(start));
        let stretches = starts.clone().zip(starts.skip(1).chain([code.end]));
        let (start, end) = stretches.max_by_key(|&(start, end)| end.saturating_sub(start))?;
        Some(self.entry(module, start)?.end..end)
    }

    fn eh_frame(&self, elf: &Elf) -> Option<&Table> {
        self.eh_frame.get_or_init(|| Table::header(elf).or_else(|| Table::whole(elf, ".eh_frame"))).as_ref()
    }

    fn ask(&self, module: &impl TableFiles, query: &mut Query<'_>) -> Option<Answer> {
        let from_binary = module.binary().and_then(|elf| self.eh_frame(elf)?.ask(elf, query));
        from_binary.or_else(|| {
            let elf =
                module.binary().filter(|elf| elf.section(".debug_frame").is_some()).or_else(|| module.debug_file())?;
            self.debug_frame.get_or_init(|| Table::whole(elf, ".debug_frame")).as_ref()?.ask(elf, query)
        })
    }
}

impl Table {
    /// Takes only the one encoding that linkers write.
    fn header(elf: &Elf) -> Option<Self> {
        let segment = elf.eh_frame_hdr?;
        let head = elf.source.read(segment.offset, 12).filter(|head| matches!(head[..4], [1, 0x1b, 0x03, 0x3b]))?;
        let bytes = elf.source.read(segment.offset + 12, 8 * u64::from(elf.endian.read_u32(&head[8..])))?;
        elf.source.is_intact().then(|| Self::Header { base: segment.address, bytes, pages: Pages::default() })
    }

    fn whole(elf: &Elf, name: &str) -> Option<Self> {
        fn index<'a, S: UnwindSection<Slice<'a>>>(section: &S, address: u64) -> Vec<(u64, usize)> {
            let bases = BaseAddresses::default().set_eh_frame(address);
            let (mut entries, mut index) = (section.entries(&bases), Vec::new());
            while let Ok(Some(entry)) = entries.next() {
                // The linker leaves the entries of functions that it has dropped at address 0.
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(entry) = partial.parse(S::cie_from_offset)
                    && entry.initial_address() != 0
                    && entry.len() != 0
                {
                    index.push((entry.initial_address(), entry.offset()));
                }
            }
            index.sort_unstable();
            index
        }
        let section = elf.section(name)?;
        let (is_debug, address, bytes) = (name == ".debug_frame", section.address, elf.read(section)?);
        let index =
            if is_debug { index(&debug_frame(elf, &bytes), address) } else { index(&eh_frame(elf, &bytes), address) };
        elf.source.is_intact().then_some(Self::Whole { is_debug, address, bytes, index })
    }

    fn ask(&self, elf: &Elf, query: &mut Query<'_>) -> Option<Answer> {
        match self {
            Self::Whole { is_debug, address, bytes, index } => {
                let offset = index[..index.partition_point(|entry| entry.0 <= query.address)].last()?.1;
                if *is_debug {
                    query.answer(&debug_frame(elf, bytes), bytes, *address, offset)
                } else {
                    query.answer(&eh_frame(elf, bytes), bytes, *address, offset)
                }
            }
            Self::Header { base, bytes, pages } => {
                let pairs = bytes.as_chunks::<8>().0;
                let address = |field: &[u8]| base.wrapping_add_signed(elf.endian.read_i32(field).into());
                let at = address(&pairs[..pairs.partition_point(|pair| address(pair) <= query.address)].last()?[4..]);
                let mut section = Vec::with_capacity(USUAL_ENTRIES);
                append_entry(elf, pages, at, &mut section)?;
                let entry_len = section.len();
                let common_at = at.wrapping_add(4).wrapping_sub(elf.endian.read_u32(&section[4..]).into());
                append_entry(elf, pages, common_at, &mut section)?;
                // A section of just these two, the common one first, placed so that the other has its true address.
                let offset = section.len() - entry_len;
                elf.endian.write_u32(&mut section[4..], offset as u32 + 4);
                section.rotate_left(entry_len);
                query.answer(&eh_frame(elf, &section), &section, at.wrapping_sub(offset as u64), offset)
            }
        }
    }
}

impl Query<'_> {
    fn answer<'a, S: UnwindSection<Slice<'a>>>(
        &mut self,
        section: &S,
        bytes: &[u8],
        address: u64,
        offset: usize,
    ) -> Option<Answer> {
        let bases = BaseAddresses::default().set_eh_frame(address);
        let entry = section
            .fde_from_offset(&bases, offset.into(), S::cie_from_offset)
            .ok()
            .filter(|e| e.contains(self.address))?;
        let rule = self.context.as_mut().and_then(|context| {
            let row = entry.unwind_info_for_address(section, &bases, context, self.address).ok()?;
            let ra = entry.cie().return_address_register();
            if row.register(ra) == Some(RegisterRule::Undefined) {
                return Some(Rule::Outermost);
            }
            let is_only_row =
                row.start_address() == entry.initial_address() && row.end_address() == entry.end_address();
            Some(match Rule::from_row(self.cpu?, row, ra, entry.is_signal_trampoline(), bytes)? {
                Rule::Simple(rule) if is_only_row && rule == Simple::frameless(self.cpu?, 0) => Rule::Bare,
                rule => rule,
            })
        });
        Some((entry.initial_address()..entry.end_address(), rule))
    }
}

/// Appends an entry with its length field.
fn append_entry(elf: &Elf, pages: &Pages, address: u64, out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    let offset = elf.offset_of(address)?;
    let body = offset.checked_add(4)?;
    pages.append(&elf.source, offset..body, out)?;
    let len = Some(u64::from(elf.endian.read_u32(&out[start..]))).filter(|len| (4..MAX_ENTRY).contains(len))?;
    pages.append(&elf.source, body..body.checked_add(len)?, out)
}

fn vendor(elf: &Elf) -> Vendor {
    if elf.machine == object::elf::EM_AARCH64 { Vendor::AArch64 } else { Vendor::Default }
}

fn eh_frame<'a>(elf: &Elf, bytes: &'a [u8]) -> EhFrame<Slice<'a>> {
    let mut section = EhFrame::new(bytes, elf.endian);
    section.set_address_size(elf.word_size() as u8);
    section.set_vendor(vendor(elf));
    section
}

fn debug_frame<'a>(elf: &Elf, bytes: &'a [u8]) -> DebugFrame<Slice<'a>> {
    let mut section = DebugFrame::new(bytes, elf.endian);
    section.set_address_size(elf.word_size() as u8);
    section.set_vendor(vendor(elf));
    section
}
