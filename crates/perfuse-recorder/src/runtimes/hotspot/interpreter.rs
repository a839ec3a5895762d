//! The frames of the template interpreter.

use super::blob::Blob;
use crate::runtimes::Memory;
use crate::runtimes::machine::{Exit, Machine};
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
#[allow(clippy::large_enum_variant, reason = "made for each frame, and gone at once")]
pub(super) enum Activation<'a> {
    Running(InterpreterFrame<'a>),
    /// It has taken a frame down, and the frame pointer is the caller's.
    Returning(Return),
}

/// A machine whose frame pointer is that of a frame.
pub(super) struct InterpreterFrame<'a> {
    machine: Machine<'a>,
    progress: Progress,
}

#[derive(Clone, Copy, Debug)]
enum Progress {
    /// The frame is being built, and the machine has been run ahead to finish it.
    Entering,
    /// The bytecode pointer's register is newer than the frame's copy, but has other uses too.
    Interrupted,
    Calling,
}

impl<'a> Activation<'a> {
    pub(super) fn of(memory: &Memory, interpreter: &Blob, machine: Machine<'a>, is_interrupted: bool) -> Option<Self> {
        let running = |machine, progress| Self::Running(InterpreterFrame { machine, progress });
        if !is_interrupted {
            return Some(running(machine, Progress::Calling));
        }
        // The jumps to other code are to throw a StackOverflowError.
        let (exit, ahead) = machine.exits(memory, interpreter.range.clone()).find(|(exit, _)| *exit != Exit::Jump)?;
        let is_built = machine.fp().is_some_and(|fp| machine.sp() <= Some(slot(fp, BYTECODE_POINTER)));
        Some(match exit {
            _ if ahead.has_entered => running(ahead, Progress::Entering),
            _ if ahead.fp() != machine.fp() => running(machine, Progress::Interrupted),
            Exit::RegisterJump { target: Some(pc) } => Self::Returning(Return { pc, sp: ahead.sp()?, fp: ahead.fp() }),
            _ if is_built => running(machine, Progress::Interrupted),
            _ => running(ahead, Progress::Entering),
        })
    }
}

fn slot(fp: u64, index: i64) -> u64 {
    fp.wrapping_add_signed(8 * index)
}

impl InterpreterFrame<'_> {
    fn word(&self, index: i64) -> Result<u64, Stop> {
        let (Some(fp), Some(sp)) = (self.machine.fp(), self.machine.sp()) else { return Err(Stop::BadFrame) };
        if fp.wrapping_sub(sp) > MAX_FRAME || fp % 8 != 0 {
            return Err(Stop::BadFrame);
        }
        self.machine.word(slot(fp, index))
    }

    pub(super) fn caller(&self) -> Result<Return, Stop> {
        Ok(Return { pc: self.word(RETURN_ADDRESS)?, sp: self.word(CALLER_SP)?, fp: Some(self.word(CALLER_FP)?) })
    }

    pub(super) fn method(&self) -> Option<u64> {
        self.word(METHOD).ok()
    }

    /// What may point to the running bytecode, the likelier first. There is nothing while the frame is being built.
    pub(super) fn bytecode_pointers(&self) -> impl Iterator<Item = u64> {
        let saved = self.word(BYTECODE_POINTER).ok();
        let pointers = match self.progress {
            Progress::Entering => [None, None],
            Progress::Interrupted => [self.machine.r13(), saved],
            Progress::Calling => [saved, None],
        };
        pointers.into_iter().flatten()
    }

    pub(super) fn is_calling_java(&self) -> bool {
        self.word(LAST_SP).is_ok_and(|sp| sp != 0)
    }
}
