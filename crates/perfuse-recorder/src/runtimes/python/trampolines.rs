//! The code that `-X perf` generates for each function, which calls the loop and has no unwind table.

use crate::runtimes::Memory;
use perfuse_stacks::{Caller, Registers, StackMemory, Stop};
use rustc_hash::FxHashMap;

const MAX_CACHED: usize = 1 << 16;

/// An instruction of a trampoline, and what is on the stack above the return address before it runs.
type Step = (&'static [u8], Pushed);

/// The forms on x86-64, after any `endbr64`. On AArch64 a trampoline has a frame record, which the unwinder follows.
const FORMS: [&[Step]; 2] = [
    &[
        (b"\x48\x83\xec\x08", Pushed::Nothing), // sub rsp, 8
        (b"\xff\xd1", Pushed::Padding),         // call rcx
        (b"\x48\x83\xc4\x08", Pushed::Padding), // add rsp, 8
        (b"\xc3", Pushed::Nothing),             // ret
    ],
    &[
        (b"\x55", Pushed::Nothing),              // push rbp
        (b"\x48\x89\xe5", Pushed::FramePointer), // mov rbp, rsp
        (b"\xff\xd1", Pushed::FramePointer),     // call rcx
        (b"\x5d", Pushed::FramePointer),         // pop rbp
        (b"\xc3", Pushed::Nothing),              // ret
    ],
];
const ENDBR64: &[u8] = b"\xf3\x0f\x1e\xfa";

#[derive(Clone, Copy, Debug)]
enum Pushed {
    Nothing,
    Padding,
    FramePointer,
}

#[derive(Debug, Default)]
pub(super) struct Trampolines(FxHashMap<u64, Option<Pushed>>);

impl Trampolines {
    /// Whether the unwinder has just come through a trampoline at this address.
    pub(super) fn contains(&self, pc: u64) -> bool {
        matches!(self.0.get(&pc), Some(Some(_)))
    }

    /// The way out of a frame that may be in one.
    pub(super) fn caller(&mut self, memory: &Memory, registers: &Registers, stack: StackMemory<'_>) -> Caller {
        if self.0.len() >= MAX_CACHED {
            self.0.clear();
        }
        let pushed = *self.0.entry(registers.pc).or_insert_with(|| pushed_at(memory, registers.pc));
        match pushed.zip(registers.sp()) {
            Some((pushed, sp)) => leave(pushed, sp, registers.fp(), stack).unwrap_or_else(Caller::Unknown),
            None => Caller::Usual,
        }
    }
}

fn leave(pushed: Pushed, sp: u64, fp: Option<u64>, stack: StackMemory<'_>) -> Result<Caller, Stop> {
    let slot = if matches!(pushed, Pushed::Nothing) { sp } else { sp.wrapping_add(8) };
    let fp = if matches!(pushed, Pushed::FramePointer) { Some(stack.word(sp)?) } else { fp };
    Ok(Caller::At { pc: stack.word(slot)?, sp: slot.wrapping_add(8), fp })
}

/// What is on the stack at `pc`, if that is in a trampoline.
fn pushed_at(memory: &Memory, pc: u64) -> Option<Pushed> {
    let has = |address: u64, code: &[u8]| memory.bytes(address, code.len() as u64, code.len()).as_deref() == Some(code);
    let pc = if has(pc, ENDBR64) { pc.wrapping_add(ENDBR64.len() as u64) } else { pc };
    for form in FORMS {
        let code: Vec<u8> = form.iter().flat_map(|(bytes, _)| bytes.iter().copied()).collect();
        let mut start = pc;
        for &(bytes, pushed) in form {
            if has(start, &code) {
                return Some(pushed);
            }
            start = start.wrapping_sub(bytes.len() as u64);
        }
    }
    None
}
