//! Whether the instruction before a return address can have led to a function.

use super::walk::Walk;
use crate::elf::Elf;
use crate::{Location, Module};
use rustc_hash::FxHashMap;
use std::ops::Range;

const MAX_KNOWN: usize = 20_000;
/// No more of a function is searched for jumps.
const MAX_CODE: u64 = 256 << 10;
/// A function this short with a jump through a register or slot is a stub, and may lead anywhere.
const STUB: usize = 64;

#[derive(Default)]
pub(super) struct Calls(FxHashMap<(Location, Location), bool>);

impl Calls {
    /// False only for a direct call of another function, which does not jump to this one. Both addresses are as in a
    /// chain.
    pub(super) fn is_possible(&mut self, walk: &Walk<'_, '_>, caller: u64, callee: u64) -> bool {
        if self.0.len() >= MAX_KNOWN {
            self.0.clear();
        }
        let [caller, callee] = [caller, callee].map(|address| walk.space.locate(address.wrapping_sub(1)));
        *self.0.entry((caller, callee)).or_insert_with(|| {
            let module = walk.tracker.module(caller.module);
            let callee = (callee.module == caller.module).then(|| module.file_address(callee.offset)).flatten();
            leads_to(module, caller.offset, callee, walk.cpu.is_x86()).unwrap_or(true)
        })
    }
}

/// `None` if there is no telling.
fn leads_to(module: &Module, offset: u64, callee: Option<u64>, is_x86: bool) -> Option<bool> {
    let (elf, after_call) = (module.binary()?, module.file_address(offset)?.wrapping_add(1));
    let target = call_target(elf, after_call, is_x86).filter(|&target| elf.plt_at(target).is_none())?;
    let called = module.tables().entry(module, target).filter(|entry| entry.start == target)?;
    let callee = match callee {
        Some(address) => module.tables().entry(module, address)?,
        None => 0..0,
    };
    if called == callee {
        return Some(true);
    }
    // A tail call, or a jump to a part of the function that has been moved away as cold.
    let code = elf.read_at_address(target, called.end.wrapping_sub(target).min(MAX_CODE))?;
    let is_reached = |to: u64| callee.contains(&to) || callee == (0..0) && elf.plt_at(to).is_some();
    Some(if is_x86 { x86_64_jumps(&code, &called, is_reached) } else { aarch64_jumps(&code, &called, is_reached) })
}

fn call_target(elf: &Elf, after: u64, is_x86: bool) -> Option<u64> {
    match (is_x86, &elf.read_at_address(after.checked_sub(5)?, 5)?[..]) {
        (true, &[0xe8, a, b, c, d]) => Some(after.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into())),
        (false, &[_, a, b, c, d @ 0x94..=0x97]) => Some(branch_target(after - 4, [a, b, c, d])),
        _ => None,
    }
}

fn branch_target(at: u64, instruction: [u8; 4]) -> u64 {
    at.wrapping_add_signed((i32::from_le_bytes(instruction) << 6 >> 4).into())
}

/// Looks at every byte, since instructions have no fixed length: that finds too many jumps, never too few.
fn x86_64_jumps(code: &[u8], function: &Range<u64>, is_reached: impl Fn(u64) -> bool) -> bool {
    (0..code.len()).any(|at| {
        let to =
            |len: u64, distance: i32| function.start.wrapping_add(at as u64 + len).wrapping_add_signed(distance.into());
        match code[at..] {
            [0xe9, a, b, c, d, ..] => is_reached(to(5, i32::from_le_bytes([a, b, c, d]))),
            [0x0f, 0x80..=0x8f, a, b, c, d, ..] => is_reached(to(6, i32::from_le_bytes([a, b, c, d]))),
            [0xeb, distance, ..] => is_reached(to(2, (distance as i8).into())),
            [0xff, operand, ..] => code.len() <= STUB && operand >> 3 & 7 == 4,
            _ => false,
        }
    })
}

fn aarch64_jumps(code: &[u8], function: &Range<u64>, is_reached: impl Fn(u64) -> bool) -> bool {
    code.as_chunks::<4>().0.iter().zip(function.clone().step_by(4)).any(|(&instruction, at)| match instruction {
        [.., 0x14..=0x17] => is_reached(branch_target(at, instruction)),
        [_, _, 0x1f, 0xd6] => code.len() <= STUB,
        _ => false,
    })
}
