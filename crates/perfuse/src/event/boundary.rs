//! Whether an instruction starts at a place. The kernel cannot tell, and a probe anywhere else corrupts the program.

use super::elf::Refusal;
use object::elf::{self, Machine};

/// The length of every instruction, on the architectures that have one.
const WORD: usize = 4;

/// `code` is a whole function, which starts at `start` in its file, and the probe is `offset` bytes into it.
pub(super) fn check(machine: Machine, code: &[u8], start: u64, offset: usize) -> Result<(), Refusal> {
    let mut at = 0;
    while at < offset {
        let next = at + length(machine, code.get(at..).unwrap_or_default())?;
        if next > offset {
            let place = |within: usize| format!("+{within:#x} ({:#x} in the file)", start + within as u64);
            let or_next = if next < code.len() { format!(", and the next at {}", place(next)) } else { String::new() };
            return Err(Refusal(format!(
                "the offset is inside an instruction, which a probe would corrupt; that starts at the function's {}{or_next}",
                place(at)
            )));
        }
        at = next;
    }
    // Data among the instructions is no place for a probe either.
    length(machine, code.get(at..).unwrap_or_default()).map(drop)
}

/// That of the instruction at the start of `code`.
fn length(machine: Machine, code: &[u8]) -> Result<usize, Refusal> {
    let first = *code.first().ok_or(UNDECODED)?;
    match machine {
        elf::EM_X86_64 => x86_length(64, code),
        elf::EM_386 => x86_length(32, code),
        elf::EM_AARCH64 | elf::EM_ARM | elf::EM_LOONGARCH | elf::EM_MIPS | elf::EM_PPC | elf::EM_SPARCV9 => Ok(WORD),
        elf::EM_PPC64 => {
            let word = u32::from_ne_bytes(*code.first_chunk().ok_or(UNDECODED)?);
            let is_prefix = word >> 26 == 1;
            Ok(if is_prefix { 2 * WORD } else { WORD })
        }
        elf::EM_RISCV => Ok(if first & 3 == 3 { 4 } else { 2 }),
        elf::EM_S390 => Ok([2, 4, 4, 6][usize::from(first >> 6)]),
        _ => Err("the instructions of its architecture cannot be told apart; probe the start of a function".into()),
    }
}

const UNDECODED: &str = "the function has bytes that are no known instruction, so a probe at this offset may corrupt \
                         it; probe its start";

#[cfg(feature = "disassembler")]
fn x86_length(bits: u32, code: &[u8]) -> Result<usize, Refusal> {
    let mut decoder = iced_x86::Decoder::try_new(bits, code, iced_x86::DecoderOptions::NONE).map_err(|_| UNDECODED)?;
    let instruction = decoder.decode();
    if instruction.is_invalid() { Err(UNDECODED.into()) } else { Ok(instruction.len()) }
}

#[cfg(not(feature = "disassembler"))]
fn x86_length(_bits: u32, _code: &[u8]) -> Result<usize, Refusal> {
    Err("this build cannot check that an instruction starts at the offset; probe the start of a function, or turn on \
         the feature `disassembler` of perfuse"
        .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(machine: Machine, code: &[u8]) -> Vec<usize> {
        (0..code.len()).filter(|&offset| check(machine, code, 0, offset).is_ok()).collect()
    }

    #[test]
    fn each_architecture_has_its_lengths() {
        assert_eq!(starts(elf::EM_AARCH64, &[0x1f, 0x20, 0x03, 0xd5, 0xc0, 0x03, 0x5f, 0xd6]), [0, 4]);
        // c.nop; nop; c.jr ra
        assert_eq!(starts(elf::EM_RISCV, &[0x01, 0, 0x13, 0, 0, 0, 0x82, 0x80]), [0, 2, 6]);
        // larl; lgr; br
        assert_eq!(starts(elf::EM_S390, &[0xc0, 0x10, 0, 0, 0, 0, 0xb9, 0x04, 0, 0x21, 0x07, 0xfe]), [0, 6, 10]);
        // mov $1,%eax; ret; no instruction; ret
        let known: &[usize] = if cfg!(feature = "disassembler") { &[0, 5] } else { &[] };
        assert_eq!(starts(elf::EM_X86_64, &[0xb8, 1, 0, 0, 0, 0xc3, 0x06, 0xc3]), known);
    }
}
