//! Names for PLT stubs, which have no symbols.
//!
//! A stub jumps through a slot of the GOT, and a relocation says whose slot that is. Decoding the jump is right for
//! every linker's layout; counting entries is the fallback for other architectures.

use super::got::Relocation;
use super::{Elf, FunctionSymbol, Section};
use gimli::Endianity;
use object::elf;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
enum Target {
    /// An index into `.dynsym`.
    Symbol(u32),
    /// The address of an indirect function's resolver.
    Resolver(u64),
}

#[derive(Debug, Default)]
pub(crate) struct Stubs {
    by_slot: FxHashMap<u64, Target>,
    in_order: Vec<Target>,
}

impl Elf {
    pub(crate) fn plt_at(&self, address: u64) -> Option<&Section> {
        let is_plt = |name: &[u8]| matches!(name, b".plt" | b".plt.sec" | b".plt.got" | b".iplt");
        self.sections.iter().find(|section| section.is_code && section.contains(address) && is_plt(&section.name))
    }
}

impl Stubs {
    pub(crate) fn read(elf: &Elf) -> Self {
        let mut stubs = Self::default();
        for section in &elf.sections {
            let is_plt = section.name.ends_with(b"plt");
            if !is_plt && elf.section(".plt.got").is_none() {
                continue;
            }
            for Relocation { slot, symbol, addend } in elf.relocations(section) {
                let target = match symbol {
                    0 if is_plt => Target::Resolver(addend),
                    0 => continue,
                    symbol => Target::Symbol(symbol),
                };
                stubs.by_slot.insert(slot, target);
                stubs.in_order.extend(is_plt.then_some(target));
            }
        }
        stubs
    }

    /// The stub at `address`, named as its target is. `function_at` names the resolver of an indirect function.
    pub(crate) fn find(
        &self,
        elf: &Elf,
        address: u64,
        function_at: impl Fn(u64) -> Option<FunctionSymbol>,
    ) -> Option<FunctionSymbol> {
        let section = elf.plt_at(address)?;
        let counted = |header: u64, size: u64| {
            let index = (address - section.address).checked_sub(header)? / size;
            let is_regular = section.size == header + size * self.in_order.len() as u64;
            let start = section.address + header + index * size;
            Some((start..start.saturating_add(size), *self.in_order.get(index as usize).filter(|_| is_regular)?))
        };
        let decoded = |(code, slot)| Some((code, *self.by_slot.get(&slot)?));
        section.address.checked_add(section.size)?;
        let (code, target) = match elf.machine {
            elf::EM_X86_64 => decoded(x86_64_slot(elf, section, address)?),
            elf::EM_AARCH64 => decoded(aarch64_slot(elf, section, address)?),
            elf::EM_386 if section.name == b".plt.sec" => counted(0, 16),
            elf::EM_386 => counted(16, 16),
            elf::EM_ARM => counted(20, 12),
            elf::EM_RISCV | elf::EM_LOONGARCH => counted(32, 16),
            elf::EM_S390 => counted(32, 32),
            _ => None,
        }?;
        let name = match target {
            Target::Resolver(address) => function_at(address)?.name,
            Target::Symbol(index) => elf.dynamic_name(index)?,
        };
        Some(FunctionSymbol::new(code.start, code.end - code.start, name))
    }
}

/// The code of the stub, and the slot of its `jmp *slot(%rip)`.
fn x86_64_slot(elf: &Elf, section: &Section, address: u64) -> Option<(Range<u64>, u64)> {
    // A static program's stubs are 8 bytes long, and their section does not say so.
    let is_short = || elf.read_at_address(section.address, 8).is_some_and(|code| code.ends_with(&[0x66, 0x90]));
    let size = if section.entry_size == 8 || is_short() { 8 } else { 16 };
    let start = address - (address - section.address) % size;
    let code = elf.read_at_address(start, size)?;
    // Before the jump may come endbr64, mold's `mov $index, %r11d`, and a bnd prefix.
    let rest = code.strip_prefix(&[0xf3, 0x0f, 0x1e, 0xfa]).unwrap_or(&code);
    let rest = rest.strip_prefix(&[0x41, 0xbb]).map_or(Some(rest), |rest| rest.get(4..))?;
    let rest = rest.strip_prefix(&[0xf2]).unwrap_or(rest);
    let (distance, rest) = rest.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
    let next = start.wrapping_add((code.len() - rest.len()) as u64);
    Some((start..start.saturating_add(size), next.wrapping_add_signed(i32::from_le_bytes(*distance).into())))
}

/// The code of the stub, and the slot of its `adrp x16, page; ldr x17, [x16, offset]`.
fn aarch64_slot(elf: &Elf, section: &Section, address: u64) -> Option<(Range<u64>, u64)> {
    const BTI_C: u32 = 0xd503_245f;
    let pair = |at: u64| {
        let code = elf.read_at_address(at, 8).filter(|code| code.len() == 8)?;
        Some([0, 4].map(|at| gimli::LittleEndian.read_u32(&code[at..])))
    };
    let last = (address & !3).wrapping_add(if pair(address & !3)?[0] == BTI_C { 4 } else { 0 });
    (0..5).map(|back| last.wrapping_sub(4 * back)).take_while(|&at| section.contains(at)).find_map(|at| {
        let [adrp, ldr] =
            pair(at).filter(|[adrp, ldr]| adrp & 0x9f00_001f == 0x9000_0010 && ldr & 0xffc0_03ff == 0xf940_0211)?;
        let pages = ((((adrp >> 5) << 2 | (adrp >> 29) & 3) << 11) as i32) >> 11;
        let page = (at & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
        let has_landing_pad = pair(at.wrapping_sub(4)).is_some_and(|[before, _]| before == BTI_C);
        let start = if has_landing_pad { at.saturating_sub(4) } else { at };
        Some((start..at.saturating_add(16), page.wrapping_add(u64::from((ldr >> 10) & 0xfff) * 8)))
    })
}
