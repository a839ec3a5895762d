//! Following a function's code to the instructions that end its calls.
//!
//! A function may end by jumping to another, which then returns for it. Either that one's returns are probed too, or the
//! instructions that follow the function's calls. Both end a call only if the stack is as it was at its start.

use super::binary::Binary;
use super::{Instruction, ProbedFunction, Program};
use crate::code::Code;
use crate::code::instruction::{Flow, Instruction as Decoded};
use crate::elf::Pointee;
use object::elf;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// Of the functions that one may end in, or be called by.
const MOST_FOLLOWED: usize = 64;
/// An epilogue moves the stack pointer within so many instructions of its end.
const EPILOGUE: usize = 6;

/// Where the calls of a function end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exits {
    /// Returns, and instructions that follow a call.
    pub instructions: BTreeSet<Instruction>,
    /// It may end by a jump that cannot be followed, so a call through a pointer or from another file may end unseen.
    pub are_incomplete: bool,
}

pub(super) fn probe(
    program: &Program,
    binary: &Binary,
    name: Arc<str>,
    range: Range<u64>,
) -> Result<ProbedFunction, &'static str> {
    let code =
        decode(binary, range.clone()).ok_or("has bytes that are no known instruction, so a probe may corrupt it")?;
    let is_go = binary.is_go(range.start);
    let entry = if is_go { after_stack_check(binary, &code) } else { range.start };
    let loops_to_entry = code.iter().any(|it| matches!(it.flow, Flow::Jump(to) | Flow::Branch(to) if to == entry));
    let entry = binary.instruction(entry).ok_or("has no code in its file")?;

    // Probes in a function that others call too would slow all those calls. A library has callers in other files.
    let spares_shared = binary.is_program() && is_called(binary, range.start);
    let mut exits = follow(program, binary, range.start, spares_shared);
    if exits.are_incomplete {
        exits.instructions.extend(after_calls(binary, range.start).into_iter().filter_map(|at| binary.instruction(at)));
    }
    if exits.instructions.contains(&entry) {
        return Err("is empty: it returns at its first instruction");
    }
    if exits.instructions.is_empty() {
        return Err("has no return that can be found");
    }
    Ok(ProbedFunction { name, entry, loops_to_entry, is_go, exits })
}

fn decode(binary: &Binary, range: Range<u64>) -> Option<Vec<Decoded>> {
    let code: Vec<_> = Code::of(&binary.elf)?.sweep(range).collect();
    // On AArch64 all instructions have one length, so those that the disassembler lacks do no harm.
    let is_in_step = binary.elf.machine == elf::EM_AARCH64 || code.iter().all(|it| it.flow != Flow::Unknown);
    is_in_step.then_some(code)
}

fn stack_pointer(binary: &Binary) -> u8 {
    if binary.elf.machine == elf::EM_AARCH64 { 31 } else { 7 }
}

/// A function of Go's starts again from its top once its stack has grown, so a call has begun only past that check.
fn after_stack_check(binary: &Binary, code: &[Decoded]) -> u64 {
    let start = code[0].address;
    let before_frame = code.iter().take_while(|it| !it.writes(stack_pointer(binary)));
    let restarts = |from: u64| {
        let mut block = code.iter().skip_while(|it| it.address != from).map(|it| it.flow);
        block.find(|flow| !matches!(flow, Flow::Next | Flow::Call(_))) == Some(Flow::Jump(start))
    };
    let checks = before_frame.filter(|it| matches!(it.flow, Flow::Branch(to) if restarts(to)));
    checks.last().map_or(start, |check| check.next)
}

/// The returns of the function at an address, and of all that it may jump to, or of those that nothing else calls.
fn follow(program: &Program, binary: &Binary, start: u64, spares_shared: bool) -> Exits {
    let mut exits = Exits::default();
    let mut seen = BTreeSet::new();
    let mut pending = vec![(binary, start)];
    while let Some((binary, address)) = pending.pop() {
        let is_stub = binary.elf.plt_at(address).is_some();
        if spares_shared && address != start && (is_stub || is_called(binary, address)) {
            exits.are_incomplete = true;
            continue;
        }
        if is_stub {
            let found = binary.stub_target(address).map(|symbol| exported(program, &symbol)).unwrap_or_default();
            exits.are_incomplete |= found.is_empty();
            pending.extend(found);
            continue;
        }
        let range = binary.function_around(address).filter(|_| seen.len() < MOST_FOLLOWED);
        if range.as_ref().is_some_and(|range| !seen.insert(binary.instruction(range.start))) {
            continue;
        }
        let Some((range, code)) = range.and_then(|range| Some((range.clone(), decode(binary, range)?))) else {
            exits.are_incomplete = true;
            continue;
        };
        for (index, instruction) in code.iter().enumerate() {
            match instruction.flow {
                Flow::Return => exits.instructions.extend(binary.instruction(instruction.address)),
                Flow::Jump(to) | Flow::Branch(to) if !range.contains(&to) => pending.push((binary, to)),
                Flow::TailCall if spares_shared => exits.are_incomplete = true,
                Flow::TailCall => {
                    let found = through_got(program, binary, instruction);
                    exits.are_incomplete |= found.is_empty();
                    pending.extend(found);
                }
                Flow::IndirectJump => exits.are_incomplete |= may_leave(binary, &code[..index]),
                _ => {}
            }
        }
    }
    exits
}

fn exported<'a>(program: &'a Program, symbol: &[u8]) -> Vec<(&'a Binary, u64)> {
    let in_binary = |binary: &'a Binary| binary.exported(symbol).into_iter().map(|start| (binary, start)).collect();
    program.binaries.iter().map(in_binary).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
}

/// Where x86-64's `jmp *slot(%rip)` leads.
fn through_got<'a>(program: &'a Program, binary: &'a Binary, jump: &Decoded) -> Vec<(&'a Binary, u64)> {
    let distance = binary.elf.read_at_address(jump.next - 4, 4).and_then(|bytes| bytes.try_into().ok());
    let slot = distance.map(|bytes| jump.next.wrapping_add_signed(i32::from_le_bytes(bytes).into()));
    match slot.filter(|&slot| binary.elf.is_in_got(slot)).and_then(|slot| binary.got().pointee(&binary.elf, slot)) {
        Some(Pointee::Address(address)) => vec![(binary, address)],
        Some(Pointee::Symbol(symbol)) => exported(program, &symbol),
        None => Vec::new(),
    }
}

/// Whether a jump through a register after this code may be a tail call. Within a frame it is a `switch`.
fn may_leave(binary: &Binary, before: &[Decoded]) -> bool {
    let moves_stack = |instruction: &Decoded| instruction.writes(stack_pointer(binary));
    !before.iter().any(moves_stack) || before.iter().rev().take(EPILOGUE).any(moves_stack)
}

/// A direct call of a function, or a jump to it.
struct Reference {
    instruction: Decoded,
    /// The function that it is in.
    holder: Range<u64>,
}

fn references(binary: &Binary, target: u64) -> impl Iterator<Item = Reference> {
    let places = binary.code().iter().flat_map(|segment| candidates(binary, segment.address, &segment.bytes, target));
    let holders: BTreeSet<_> =
        places.filter_map(|at| binary.function_around(at)).map(|it| (it.start, it.end)).collect();
    holders.into_iter().flat_map(move |(start, end)| {
        let code = decode(binary, start..end).unwrap_or_default().into_iter();
        let leads_there = move |it: &Decoded| matches!(it.flow, Flow::Call(to) | Flow::Jump(to) if to == target);
        code.filter(leads_there).map(move |instruction| Reference { instruction, holder: start..end })
    })
}

fn is_called(binary: &Binary, target: u64) -> bool {
    references(binary, target).any(|reference| matches!(reference.instruction.flow, Flow::Call(_)))
}

/// The instructions that follow the direct calls of a function in its own file, and of the functions that jump to it.
fn after_calls(binary: &Binary, start: u64) -> Vec<u64> {
    let mut found = Vec::new();
    let mut targets = vec![start];
    for done in 0..MOST_FOLLOWED {
        let Some(&target) = targets.get(done) else { break };
        for Reference { instruction, holder } in references(binary, target) {
            match instruction.flow {
                Flow::Call(_) if instruction.next < holder.end => found.push(instruction.next),
                Flow::Jump(_) if !targets.contains(&holder.start) => targets.push(holder.start),
                _ => {}
            }
        }
    }
    found
}

/// The addresses of the bytes that would be a call of `target` or a jump to it, if an instruction started there.
fn candidates(binary: &Binary, address: u64, bytes: &[u8], target: u64) -> Vec<u64> {
    let word = |bytes: &[u8]| i32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    if binary.elf.machine == elf::EM_AARCH64 {
        let leads_there =
            |at: u64, word: i32| word >> 26 & 0x1f == 5 && at.wrapping_add_signed((word << 6 >> 4).into()) == target;
        let words = (address..).step_by(4).zip(bytes.chunks_exact(4));
        return words.filter(|&(at, bytes)| leads_there(at, word(bytes))).map(|(at, _)| at).collect();
    }
    let leads_there = |at: u64, bytes: &[u8]| match bytes[0] {
        0xe8 | 0xe9 => (at + 5).wrapping_add_signed(word(&bytes[1..]).into()) == target,
        0xeb => (at + 2).wrapping_add_signed((bytes[1] as i8).into()) == target,
        _ => false,
    };
    (address..).zip(bytes.windows(5)).filter(|&(at, bytes)| leads_there(at, bytes)).map(|(at, _)| at).collect()
}

pub(super) fn first_return(binary: &Binary, offset: u64) -> Option<u64> {
    const LONGEST: u64 = 256;
    let start = binary.elf.address_of(offset)?;
    let mut code = Code::of(&binary.elf)?;
    let last = code
        .sweep(start..start + LONGEST)
        .find(|it| !matches!(it.flow, Flow::Next | Flow::Call(_) | Flow::IndirectCall))?;
    (last.flow == Flow::Return).then(|| offset + (last.address - start))
}
