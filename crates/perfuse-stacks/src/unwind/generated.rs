//! How a language's runtime leads the unwinder through the code that it has generated.

use super::StackMemory;
use crate::cfi::cpu::Registers;
use crate::outcome::Stop;
use crate::track::Mapping;

/// A frame of machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MachineFrame {
    /// The interrupted instruction, or the return address.
    pub pc: u64,
    /// Whether `pc` is an instruction that was interrupted.
    pub is_interrupted: bool,
    /// The stack pointer, unless the frame is known only from the kernel's chain.
    pub sp: Option<u64>,
    /// The frame pointer register, whatever the code keeps in it.
    pub fp: Option<u64>,
}

impl MachineFrame {
    #[inline]
    pub(super) fn of(registers: &Registers) -> Self {
        Self { pc: registers.pc, is_interrupted: registers.is_interrupted, sp: registers.sp(), fp: registers.fp() }
    }

    /// An address within the instruction that the frame is executing.
    pub fn instruction(&self) -> u64 {
        self.pc.wrapping_sub(u64::from(!self.is_interrupted))
    }
}

/// The way out of one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "built by runtimes, and matched by the unwinder")]
pub enum Caller {
    /// The code is not the runtime's, or follows the usual rules.
    Usual,
    /// The caller's registers.
    At {
        /// The return address.
        pc: u64,
        /// The stack pointer.
        sp: u64,
        /// The frame pointer register, if it is known.
        fp: Option<u64>,
    },
    /// The caller cannot be told.
    Unknown(Stop),
}

/// Code that a runtime has generated, or that keeps frames of the runtime's own kind.
pub trait GeneratedCode {
    /// Asked first for every frame of the process. `mapping` is where the frame's code is.
    fn caller(&mut self, registers: &Registers, mapping: Option<&Mapping>, stack: StackMemory<'_>) -> Caller;
}
