//! Reading the instructions of a binary.

use super::instruction::{Flow, Instruction};
use super::{aarch64, x86};
use crate::cfi::cpu::Cpu;
use crate::elf::Elf;
use perfuse_sys::Arch;
use std::ops::Range;

/// How many bytes are read from the file at a time.
const BLOCK: u64 = 4096;
pub(super) const LONGEST_INSTRUCTION: u64 = 15;

pub(crate) struct Code<'a> {
    pub(super) cpu: &'static Cpu,
    pub(super) elf: &'a Elf,
    block_address: u64,
    block: Vec<u8>,
    x86: Option<x86::Disassembler>,
}

impl<'a> Code<'a> {
    /// `None` if there is no disassembler for the binary's architecture.
    pub(crate) fn of(elf: &'a Elf) -> Option<Self> {
        let cpu = Cpu::of_binary(elf).filter(|cpu| cpu.is_x86() || cpu.arch == Arch::Aarch64)?;
        let x86 = cpu.is_x86().then(|| x86::Disassembler::new(cpu));
        Some(Self { cpu, elf, block_address: 0, block: Vec::new(), x86 })
    }

    pub(crate) fn at(&mut self, address: u64) -> Instruction {
        if address.wrapping_sub(self.block_address).saturating_add(LONGEST_INSTRUCTION) > self.block.len() as u64 {
            self.block = self.elf.read_at_address(address, BLOCK).unwrap_or_default();
            self.block_address = address;
        }
        let bytes = &self.block[(address - self.block_address) as usize..];
        let decoded = match &mut self.x86 {
            Some(x86) => x86.decode(bytes, address),
            None => aarch64::decode(bytes, address),
        };
        let next = address.saturating_add(self.alignment());
        decoded.unwrap_or(Instruction { address, next, flow: Flow::Unknown, effects: Vec::new() })
    }

    /// The instructions that follow one another in a range.
    pub(crate) fn sweep(&mut self, mut range: Range<u64>) -> impl Iterator<Item = Instruction> {
        std::iter::from_fn(move || {
            let instruction = (!range.is_empty()).then(|| self.at(range.start))?;
            range.start = instruction.next.max(range.start + 1);
            Some(instruction)
        })
    }

    /// The addresses at which an instruction may start, from `end` back by `distance` bytes, nearest first.
    pub(super) fn starts_before(&self, end: u64, distance: u64) -> impl Iterator<Item = u64> + use<> {
        let alignment = self.alignment();
        (end.saturating_sub(distance)..end).rev().filter(move |address| address % alignment == 0)
    }

    fn alignment(&self) -> u64 {
        if self.cpu.is_x86() { 1 } else { 4 }
    }
}
