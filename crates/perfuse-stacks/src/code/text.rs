//! Instructions as an assembler writes them.

use super::instruction::Flow;
use super::{aarch64, x86};
use crate::cfi::cpu::Cpu;
use crate::elf::Elf;
use iced_x86::{DecoderOptions, Formatter, GasFormatter, OpKind};
use perfuse_sys::Arch;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

/// One instruction, or bytes that are none.
pub(crate) struct Printed {
    pub(crate) length: usize,
    /// An address that it refers to comes last, in hexadecimal.
    pub(crate) text: String,
    pub(crate) reference: Option<Reference>,
    /// Whether it is unknown where the next instruction starts.
    pub(crate) loses_step: bool,
}

/// A linked address in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reference {
    Jump(u64),
    Call(u64),
    /// It calls, or jumps to, the address that is stored there.
    Through(u64),
    Data(u64),
}

pub(crate) enum Printer {
    X86 { bits: u32, formatter: Box<GasFormatter> },
    Aarch64,
}

impl Printer {
    /// `None` if there is no disassembler for the binary's architecture.
    pub(crate) fn of(elf: &Elf) -> Option<Self> {
        let cpu = Cpu::of_binary(elf)?;
        if !cpu.is_x86() {
            return (cpu.arch == Arch::Aarch64).then_some(Self::Aarch64);
        }
        let mut formatter = Box::new(GasFormatter::new());
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_small_hex_numbers_in_decimal(false);
        options.set_rip_relative_addresses(true);
        Some(Self::X86 { bits: 8 * u32::from(cpu.word), formatter })
    }

    /// The instruction at the start of `bytes`, of which there is at least one.
    pub(crate) fn print(&mut self, bytes: &[u8], address: u64) -> Printed {
        let printed = match self {
            Self::X86 { bits, formatter } => print_x86(formatter, *bits, bytes, address),
            Self::Aarch64 => bytes.first_chunk().map(|&word| print_aarch64(word, address)),
        };
        let stray_byte = || format!(".byte {:#04x}", bytes[0]);
        printed.unwrap_or_else(|| Printed { length: 1, text: stray_byte(), reference: None, loses_step: true })
    }
}

fn print_x86(formatter: &mut GasFormatter, bits: u32, bytes: &[u8], address: u64) -> Option<Printed> {
    let decoded = iced_x86::Decoder::try_with_ip(bits, bytes, address, DecoderOptions::NONE).ok()?.decode();
    if decoded.is_invalid() {
        return None;
    }
    let flow = x86::flow(&decoded);
    let mut text = String::new();
    let mut reference = None;
    if matches!(decoded.op0_kind(), OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64) {
        let target = decoded.near_branch_target();
        formatter.format_mnemonic(&decoded, &mut text);
        text += &format!(" {target:x}");
        reference = Some(if flow.is_call() { Reference::Call(target) } else { Reference::Jump(target) });
    } else {
        formatter.format(&decoded, &mut text);
    }
    if decoded.is_ip_rel_memory_operand() {
        let place = decoded.ip_rel_memory_address();
        let is_branch = matches!(flow, Flow::IndirectCall | Flow::TailCall);
        text += &format!(" # {place:x}");
        reference = Some(if is_branch { Reference::Through(place) } else { Reference::Data(place) });
    }
    Some(Printed { length: decoded.len(), text, reference, loses_step: false })
}

fn print_aarch64(word: [u8; 4], address: u64) -> Printed {
    let plain = |text| Printed { length: word.len(), text, reference: None, loses_step: false };
    let Ok(decoded) = InstDecoder::default().decode(&mut U8Reader::new(&word)) else {
        return plain(format!(".inst {:#010x}", u32::from_le_bytes(word)));
    };
    let text = decoded.to_string();
    let relative = decoded.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) => Some((operand, distance)),
        _ => None,
    });
    let Some((operand, distance)) = relative else { return plain(text) };
    let is_page = decoded.opcode == Opcode::ADRP;
    let base = if is_page { address & !0xfff } else { address };
    let target = base.wrapping_add_signed(distance);
    let reference = match aarch64::flow(&decoded, address) {
        Some(Flow::Call(_)) => Some(Reference::Call(target)),
        Some(Flow::Jump(_) | Flow::Branch(_)) => Some(Reference::Jump(target)),
        _ => (!is_page).then_some(Reference::Data(target)),
    };
    Printed { reference, ..plain(text.replace(&operand.to_string(), &format!("{target:x}"))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_are_printed() {
        let mut random = testkit::Random(7);
        for mut printer in [Printer::Aarch64, Printer::X86 { bits: 64, formatter: Box::default() }] {
            for _ in 0..100_000 {
                let length = 1 + random.below(16);
                let printed = printer.print(&random.bytes(length), random.word());
                assert!((1..=length).contains(&printed.length) && !printed.text.is_empty());
            }
        }
    }
}
