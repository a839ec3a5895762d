//! The code with which a C library starts a thread.

use super::Code;
use super::instruction::{Effect, Flow, Instruction};

/// The most bytes from the system call that makes a thread to the one that ends it.
const CLONE_CODE: u64 = 64;

/// A place after the system call that makes a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AfterClone {
    BothThreads,
    NewThread,
}

/// Recognizes a system call after which one branch clears the frame pointer, as the ABI has an outermost frame do, calls a
/// function through a pointer and goes straight on to another system call.
pub(crate) fn after_clone(code: &mut Code<'_>, address: u64) -> Option<AfterClone> {
    let clears_fp = Effect::Zero(code.cpu.fp);
    code.starts_before(address, CLONE_CODE).find_map(|start| {
        let first = Some(code.at(start)).filter(|first| first.flow == Flow::SystemCall)?;
        let rest: Vec<Instruction> = code.sweep(first.next..start.saturating_add(CLONE_CODE)).collect();
        let cleared = rest.iter().position(|instruction| instruction.effects.contains(&clears_fp))?;
        let (shared, own) = rest.split_at(cleared);
        let mut turns = own.iter().filter(|instruction| instruction.flow != Flow::Next);
        turns.next().filter(|call| call.flow == Flow::IndirectCall)?;
        let exit = turns.next().filter(|exit| exit.flow == Flow::SystemCall)?;
        let forks = shared.iter().any(|instruction| matches!(instruction.flow, Flow::Branch(_)));
        let place = if address < own[0].address { AfterClone::BothThreads } else { AfterClone::NewThread };
        (forks && (first.next..=exit.next).contains(&address)).then_some(place)
    })
}
