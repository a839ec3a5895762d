//! From a frame of generated code to its caller.

use super::blob::{Blob, Kind};
use super::code_cache::CodeCache;
use super::interpreter::{Activation, Return};
use crate::runtimes::Memory;
use crate::runtimes::machine::{Exit, Machine, follows_call};
use perfuse_stacks::{Caller, Registers, StackMemory, Stop};
use std::time::Instant;

/// The unwinding of one sample.
pub(super) struct Unwind<'a> {
    pub(super) memory: &'a Memory,
    pub(super) code: &'a mut CodeCache,
    /// Where Java code returns to when the JVM has called it.
    pub(super) call_stub_return: u64,
    pub(super) taken: Instant,
}

impl Unwind<'_> {
    pub(super) fn caller(&mut self, registers: &Registers, stack: StackMemory<'_>) -> Caller {
        // That stub keeps a frame pointer.
        if !self.code.contains(registers.pc) || registers.pc == self.call_stub_return {
            return Caller::Usual;
        }
        match self.step(Machine::new(registers, stack), registers) {
            // An adapter may have moved the return address down, for a caller that goes by its frame pointer.
            Ok(Return { pc, sp, fp }) => Caller::At { pc, sp: sp.max(registers.sp().unwrap_or(0)), fp },
            Err(stop) => Caller::Unknown(stop),
        }
    }

    fn step(&mut self, machine: Machine<'_>, registers: &Registers) -> Result<Return, Stop> {
        let blob = self.code.blob(registers.instruction(), self.taken).ok_or(Stop::NoRule)?;
        let pc = registers.pc;
        let is_at_call = !registers.is_interrupted;
        match &blob.kind {
            Kind::Interpreter => {
                let activation = Activation::of(self.memory, &blob, machine, registers.is_interrupted);
                let caller = match activation.ok_or(Stop::NoRule)? {
                    Activation::Running(frame) => frame.caller()?,
                    Activation::Returning(caller) => caller,
                };
                self.checked(&blob, caller)
            }
            // Of its stubs, those that it calls on the way to the interpreter have no frame.
            Kind::Compiled(compiled) if !is_at_call && !compiled.code.contains(&pc) => {
                let caller = self.by_top_of_stack(&blob, &machine).ok();
                caller.filter(|caller| compiled.code.contains(&caller.pc)).ok_or(Stop::NoRule)
            }
            Kind::Compiled(compiled)
                if !is_at_call || compiled.record_at(pc).is_none() && !compiled.deopt_handlers.contains(&pc) =>
            {
                match self.run_ahead(&blob, &machine) {
                    // A loop that never ends leads to no exit.
                    Err(Stop::NoRule) if pc >= compiled.body => self.by_frame_size(&blob, &machine),
                    outcome => outcome,
                }
            }
            _ if is_at_call => match self.by_frame_size(&blob, &machine) {
                Err(Stop::BadFrame) => self.run_ahead(&blob, &machine),
                outcome => outcome,
            },
            _ => self.run_ahead(&blob, &machine),
        }
    }

    /// For a frame that is whole. It ends in the caller's frame pointer register and the return address.
    fn by_frame_size(&mut self, blob: &Blob, machine: &Machine<'_>) -> Result<Return, Stop> {
        let (Some(sp), Some(size)) = (machine.sp(), blob.frame_size) else { return Err(Stop::BadFrame) };
        let sp = sp.wrapping_add(size);
        let pc = machine.word(sp.wrapping_sub(8))?;
        self.checked(blob, Return { pc, sp, fp: machine.word(sp.wrapping_sub(16)).ok() })
    }

    /// For code that has no frame left, so that the return address is on top.
    fn by_top_of_stack(&mut self, blob: &Blob, machine: &Machine<'_>) -> Result<Return, Stop> {
        let sp = machine.sp().ok_or(Stop::BadFrame)?;
        let mut caller =
            self.checked(blob, Return { pc: machine.word(sp)?, sp: sp.wrapping_add(8), fp: machine.fp() })?;
        // An adapter makes room for the interpreter's arguments, and tells it where the compiled caller's frame begins.
        if matches!(blob.kind, Kind::Adapter) && self.has_fixed_frame(caller.pc) {
            caller.sp = machine.r13().ok_or(Stop::BadFrame)?;
        }
        Ok(caller)
    }

    fn has_fixed_frame(&mut self, return_address: u64) -> bool {
        self.code.blob(return_address.wrapping_sub(1), self.taken).is_some_and(|blob| blob.frame_size.is_some())
    }

    /// For a frame in any state.
    fn run_ahead(&mut self, blob: &Blob, machine: &Machine<'_>) -> Result<Return, Stop> {
        let mut stop = Stop::NoRule;
        let mut last_resort = None;
        for (exit, ahead) in machine.exits(self.memory, blob.range.clone()) {
            let outcome = match (exit, &blob.kind) {
                (Exit::Call { return_address }, Kind::Compiled(compiled))
                    if compiled.record_at(return_address).is_some() =>
                {
                    self.by_frame_size(blob, &ahead)
                }
                (Exit::Return, _) | (Exit::RegisterJump { .. }, Kind::Adapter) => self.by_top_of_stack(blob, &ahead),
                // A stub that throws an exception ends in a call of the JVM.
                (Exit::Call { .. }, Kind::Stub) => {
                    last_resort = last_resort.or_else(|| self.by_frame_size(blob, &ahead).ok());
                    continue;
                }
                // In a method, an indirect jump is a `switch`.
                (Exit::Call { .. }, _)
                | (Exit::Jump, Kind::Adapter)
                | (Exit::RegisterJump { .. } | Exit::MemoryJump, Kind::Compiled(_)) => continue,
                // A stub that never returns goes on to a method, as if the caller had called that.
                (Exit::Jump | Exit::RegisterJump { .. } | Exit::MemoryJump, _) => {
                    last_resort = last_resort.or_else(|| self.by_top_of_stack(blob, &ahead).ok());
                    continue;
                }
            };
            match outcome {
                Err(Stop::BadFrame) => stop = Stop::BadFrame,
                outcome => return outcome,
            }
        }
        last_resort.ok_or(stop)
    }

    fn checked(&mut self, callee: &Blob, caller: Return) -> Result<Return, Stop> {
        if self.can_return_to(callee, caller.pc) { Ok(caller) } else { Err(Stop::BadFrame) }
    }

    fn can_return_to(&mut self, callee: &Blob, pc: u64) -> bool {
        if pc == self.call_stub_return {
            return true;
        }
        if !self.code.contains(pc) {
            // Native code calls Java only through stubs.
            return matches!(callee.kind, Kind::Stub) && follows_call(self.memory, pc);
        }
        match self.code.blob(pc.wrapping_sub(1), self.taken).as_deref().map(|blob| &blob.kind) {
            None => false,
            // It pushes return addresses of its own choosing.
            Some(Kind::Interpreter) => true,
            Some(Kind::Compiled(compiled))
                if compiled.record_at(pc).is_some() || compiled.deopt_handlers.contains(&pc) =>
            {
                true
            }
            Some(_) => follows_call(self.memory, pc),
        }
    }
}
