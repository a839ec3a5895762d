//! What the dynamic linker puts in the slots of the global offset table.

use super::{Elf, Section};
use gimli::Endianity;
use object::elf;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub(super) struct Relocation {
    pub(super) slot: u64,
    /// An index into `.dynsym`, or 0.
    pub(super) symbol: u32,
    pub(super) addend: u64,
}

/// The relocations of the table, by their slots.
#[derive(Debug)]
pub(crate) struct Got(FxHashMap<u64, Relocation>);

/// What a slot points to.
pub(crate) enum Pointee {
    Symbol(Vec<u8>),
    /// A linked address in the same file.
    Address(u64),
}

impl Elf {
    /// Those in a section, which has none unless it is a table of them.
    pub(super) fn relocations(&self, section: &Section) -> impl Iterator<Item = Relocation> {
        let word = self.word_size();
        let size = word * if section.kind == elf::SHT_RELA { 3 } else { 2 };
        let is_table = matches!(section.kind, elf::SHT_RELA | elf::SHT_REL);
        let bytes = is_table.then(|| self.read(section)).flatten().unwrap_or_default();
        (0..bytes.len() / size).map(move |index| {
            let entry = &bytes[index * size..][..size];
            let [slot, info, addend] = [0, 1, 2].map(|at| self.word(&entry[at * word..]).unwrap_or(0));
            Relocation { slot, symbol: (info >> if self.is_64 { 32 } else { 8 }) as u32, addend }
        })
    }

    /// The name of an entry of `.dynsym`.
    pub(super) fn dynamic_name(&self, index: u32) -> Option<Vec<u8>> {
        let symbols = self.sections.iter().find(|section| section.kind == elf::SHT_DYNSYM)?;
        let at = symbols.offset.checked_add(u64::from(index) * if self.is_64 { 24 } else { 16 })?;
        let name = self.endian.read_u32(&self.source.read(at, 4)?);
        self.source.string(self.sections.get(symbols.link)?.offset.checked_add(name.into())?)
    }

    /// Whether an address is in the table. The program itself may change any other pointer.
    pub(crate) fn is_in_got(&self, address: u64) -> bool {
        self.sections.iter().any(|section| section.contains(address) && section.name.starts_with(b".got"))
    }
}

impl Got {
    pub(crate) fn read(elf: &Elf) -> Self {
        let tables: Vec<_> = elf.sections.iter().filter(|section| section.name.starts_with(b".got")).collect();
        let loaded = elf.sections.iter().filter(|section| section.address != 0);
        let relocations = loaded.flat_map(|section| elf.relocations(section));
        let of_tables = relocations.filter(|relocation| tables.iter().any(|table| table.contains(relocation.slot)));
        Self(of_tables.map(|relocation| (relocation.slot, relocation)).collect())
    }

    pub(crate) fn pointee(&self, elf: &Elf, slot: u64) -> Option<Pointee> {
        match self.0.get(&slot) {
            Some(&Relocation { symbol: 0, addend, .. }) => Some(Pointee::Address(addend)),
            Some(relocation) => elf.dynamic_name(relocation.symbol).map(Pointee::Symbol),
            // With packed relocations, or at a fixed address, the slot itself has it.
            None => elf.word(&elf.read_at_address(slot, 8)?).map(Pointee::Address),
        }
    }
}
