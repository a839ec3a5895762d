//! The frames of the template interpreter.

use super::blob::Blob;
use super::machine::{Exit, Machine};
use crate::runtimes::Memory;
use perfuse_stacks::Stop;

/// The words of a frame, from its frame pointer.
const RETURN_ADDRESS: i64 = 1;
const CALLER_FP: i64 = 0;
const CALLER_SP: i64 = -1;
const LAST_SP: i64 = -2;
const METHOD: i64 = -3;
const BYTECODE_POINTER: i64 = -8;
/// More than the most operands that a method can have.
const MAX_FRAME: u64 = 1 << 20;

/// The registers on return to a caller.
#[derive(Clone, Copy, Debug)]
pub(super) struct Return {
    pub(super) pc: u64,
    pub(super) sp: u64,
    pub(super) fp: Option<u64>,
}

/// What the interpreter is doing.
pub(super) enum Activation<'a> {
    Running(InterpreterFrame<'a>),
    /// It has taken a frame down, and the frame pointer is the caller's.
    Returning(Return),
}

/// A machine whose frame pointer is that of a whole frame.
pub(super) struct InterpreterFrame<'a> {
    machine: Machine<'a>,
    /// The bytecode pointer's register, which is newer than the frame's copy but has other uses too.
    register: Option<u64>,
}

impl<'a> Activation<'a> {
    pub(super) fn of(memory: &Memory, interpreter: &Blob, machine: Machine<'a>, is_interrupted: bool) -> Option<Self> {
        if !is_interrupted {
            return Some(Self::Running(InterpreterFrame { machine, register: None }));
        }
        // The jumps to other code are to throw a StackOverflowError.
        let (exit, ahead) = machine.exits(memory, interpreter.range.clone()).find(|(exit, _)| *exit != Exit::Jump)?;
        let register = machine.r13();
        Some(match exit {
            _ if ahead.has_entered => Self::Running(InterpreterFrame { machine: ahead, register: None }),
            _ if ahead.fp() != machine.fp() => Self::Running(InterpreterFrame { machine, register }),
            Exit::RegisterJump { target: Some(pc) } => Self::Returning(Return { pc, sp: ahead.sp()?, fp: ahead.fp() }),
            _ => {
                let frame = InterpreterFrame { machine, register };
                let is_built = frame.word(BYTECODE_POINTER).is_ok();
                Self::Running(if is_built { frame } else { InterpreterFrame { machine: ahead, register: None } })
            }
        })
    }
}

impl InterpreterFrame<'_> {
    fn word(&self, index: i64) -> Result<u64, Stop> {
        let (Some(fp), Some(sp)) = (self.machine.fp(), self.machine.sp()) else { return Err(Stop::BadFrame) };
        if fp.wrapping_sub(sp) > MAX_FRAME || fp % 8 != 0 {
            return Err(Stop::BadFrame);
        }
        self.machine.word(fp.wrapping_add_signed(8 * index))
    }

    pub(super) fn caller(&self) -> Result<Return, Stop> {
        Ok(Return { pc: self.word(RETURN_ADDRESS)?, sp: self.word(CALLER_SP)?, fp: Some(self.word(CALLER_FP)?) })
    }

    pub(super) fn method(&self) -> Option<u64> {
        self.word(METHOD).ok()
    }

    /// What may point to the running bytecode, the likelier first. There is nothing while the frame is being built.
    pub(super) fn bytecode_pointers(&self) -> impl Iterator<Item = u64> {
        self.register.into_iter().chain(self.word(BYTECODE_POINTER).ok())
    }

    pub(super) fn is_calling_java(&self) -> bool {
        self.word(LAST_SP).is_ok_and(|sp| sp != 0)
    }
}
