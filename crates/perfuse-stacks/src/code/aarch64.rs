//! AArch64 instructions.

use super::instruction::{Effect, Flow, Instruction};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction as Decoded, Opcode, Operand, SizeCode};

const LINK: u16 = 30;
/// The number of the zero register, where it is not that of the stack pointer.
const ZERO: u16 = 31;

pub(super) fn decode(bytes: &[u8], address: u64) -> Option<Instruction> {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok()?;
    let flow = flow(&decoded, address)?;
    let mut effects = Vec::new();
    if flow == Flow::Next {
        effects = followed(&decoded).unwrap_or_else(|| clobbered(&decoded));
        effects.extend(decoded.operands.iter().filter_map(write_back));
    }
    Some(Instruction { address, next: address.checked_add(4)?, flow, effects })
}

pub(super) fn flow(decoded: &Decoded, address: u64) -> Option<Flow> {
    use Opcode::*;
    let target = decoded.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(offset)),
        _ => None,
    });
    Some(match decoded.opcode {
        B => Flow::Jump(target?),
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::Branch(target?),
        BL => Flow::Call(target?),
        BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Flow::IndirectCall,
        RET if !matches!(decoded.operands[0], Operand::Register(_, LINK) | Operand::Nothing) => Flow::IndirectJump,
        RET | RETAA | RETAB => Flow::Return,
        BR | BRAA | BRAAZ | BRAB | BRABZ => Flow::IndirectJump,
        SVC => Flow::SystemCall,
        BRK | HLT | UDF => Flow::Trap,
        _ => Flow::Next,
    })
}

/// The effects of the instructions that frames are made with, apart from a change of their base register.
fn followed(decoded: &Decoded) -> Option<Vec<Effect>> {
    use Opcode::*;
    let [first, second, third, _] = decoded.operands;
    let add = |from, offset| Some(vec![Effect::Add { to: whole(first)?, from: whole(from)?, offset }]);
    let load = |to, (base, offset): (u8, i32)| Some(Effect::Load { to: whole(to)?, base, offset });
    let store = |from, (base, offset): (u8, i32)| Effect::Store { from: whole(from), base, offset };
    let following = |(base, offset): (u8, i32)| (base, offset + 8);
    match (decoded.opcode, second, third) {
        (ADD, ..) => add(second, immediate(third)?),
        (SUB, ..) => add(second, -immediate(third)?),
        (ORR, Operand::Register(_, ZERO), Operand::RegShift(_, 0, size, from)) => add(Operand::Register(size, from), 0),
        (MOVZ, Operand::ImmShift(0, _), _) => Some(vec![Effect::Zero(column(first)?)]),
        (LDR | LDUR, ..) => Some(vec![load(first, memory(second)?)?]),
        (STR | STUR, ..) => Some(vec![store(first, memory(second)?)]),
        (LDP, ..) => {
            let at = memory(third)?;
            let mut loads = vec![load(first, at)?, load(second, following(at))?];
            if whole(first) == Some(at.0) {
                loads.reverse();
            }
            Some(loads)
        }
        (STP, ..) if whole(first).is_some() => {
            memory(third).map(|at| vec![store(first, at), store(second, following(at))])
        }
        _ => None,
    }
}

/// Results go to the first operand, and those of a pair or an atomic operation also to the second. This errs on the side
/// of too many.
fn clobbered(decoded: &Decoded) -> Vec<Effect> {
    let results = if memory(decoded.operands[2]).is_some() { 2 } else { 1 };
    decoded.operands[..results].iter().filter_map(|&operand| column(operand)).map(Effect::Clobber).collect()
}

fn write_back(operand: &Operand) -> Option<Effect> {
    match *operand {
        Operand::RegPreIndex(base, offset, true) | Operand::RegPostIndex(base, offset) => {
            Some(Effect::Add { to: base as u8, from: base as u8, offset })
        }
        Operand::RegPostIndexReg(base, _) => Some(Effect::Clobber(base as u8)),
        _ => None,
    }
}

/// The base register and the offset that is accessed.
fn memory(operand: Operand) -> Option<(u8, i32)> {
    match operand {
        Operand::RegPreIndex(base, offset, _) => Some((base as u8, offset)),
        Operand::RegPostIndex(base, _) => Some((base as u8, 0)),
        _ => None,
    }
}

fn immediate(operand: Operand) -> Option<i32> {
    match operand {
        Operand::Immediate(number) => number.try_into().ok(),
        Operand::ImmShift(number, shift) => i32::from(number).checked_shl(shift.into()),
        _ => None,
    }
}

fn whole(operand: Operand) -> Option<u8> {
    column(operand)
        .filter(|_| matches!(operand, Operand::Register(SizeCode::X, _) | Operand::RegisterOrSP(SizeCode::X, _)))
}

fn column(operand: Operand) -> Option<u8> {
    match operand {
        Operand::Register(_, ZERO) => None,
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => Some(number as u8),
        _ => None,
    }
}
