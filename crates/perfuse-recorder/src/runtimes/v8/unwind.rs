//! From a frame of V8's code to its caller.
//!
//! A frame that has made a call is a link in the chain of frame pointers. One that was interrupted may be in a prologue
//! or an epilogue, or in a builtin that has no frame, and its code is run ahead to see which.

use super::builtins::Origin;
use crate::runtimes::Memory;
use crate::runtimes::machine::{Exit, Machine, follows_call};
use perfuse_stacks::{Caller, Registers, StackMemory, Stop};

pub(super) struct Unwind<'a> {
    pub(super) memory: &'a Memory,
    pub(super) registers: &'a Registers,
    pub(super) stack: StackMemory<'a>,
}

impl Unwind<'_> {
    /// For a frame that is linked.
    pub(super) fn by_frame_pointer(&self) -> Caller {
        let fp = self.registers.fp().filter(|&fp| fp % 8 == 0 && Some(fp) >= self.registers.sp());
        record(&self.machine(), fp).unwrap_or_else(Caller::Unknown)
    }

    /// For code that has pushed nothing yet.
    pub(super) fn by_top_of_stack(&self) -> Caller {
        self.checked(top_of_stack(&self.machine())).unwrap_or(Caller::Unknown(Stop::BadFrame))
    }

    pub(super) fn by_running_ahead(&self, origin: Origin) -> Caller {
        let fp = self.registers.fp();
        let outer_fp = fp.and_then(|fp| self.stack.word(fp).ok());
        let mut last_resort = None;
        for (exit, ahead) in self.machine().exits(self.memory, 0..u64::MAX) {
            let found = match exit {
                _ if ahead.fp().is_none() => None,
                _ if ahead.fp() == outer_fp => return self.by_frame_pointer(),
                _ if ahead.fp() != fp => self.checked(record(&ahead, ahead.fp())).filter(|_| ahead.has_entered),
                Exit::Call { .. } if ahead.has_entered => self.checked(record(&ahead, fp)),
                Exit::Call { .. } => return self.by_frame_pointer(),
                Exit::Return => self.checked(top_of_stack(&ahead)),
                // This is how a regular expression backtracks.
                Exit::RegisterJump { .. } if origin == Origin::Generated => {
                    last_resort = Some(self.by_frame_pointer());
                    None
                }
                // A tail call, or a `switch`, which has some other way out too.
                Exit::Jump | Exit::RegisterJump { .. } | Exit::MemoryJump => {
                    last_resort = last_resort.or_else(|| self.checked(top_of_stack(&ahead)));
                    None
                }
            };
            if let Some(caller) = found {
                return caller;
            }
        }
        match last_resort {
            Some(caller) => caller,
            // It is shifting arguments. The frame is then its caller's, which is named by what it holds.
            None if origin == Origin::Builtin => self.by_frame_pointer(),
            // The process has ended. Its frames get no names from us, and are left to the rule for any JIT's code.
            None if self.memory.u16(self.registers.pc).is_none() => Caller::Usual,
            None => Caller::Unknown(Stop::NoRule),
        }
    }

    fn machine(&self) -> Machine<'_> {
        Machine::new(self.registers, self.stack)
    }

    fn checked(&self, caller: Result<Caller, Stop>) -> Option<Caller> {
        let Ok(Caller::At { pc, sp, fp }) = caller else { return None };
        // A builtin may push arguments beneath its return address.
        follows_call(self.memory, pc).then_some(Caller::At { pc, sp: sp.max(self.registers.sp()?), fp })
    }
}

fn record(machine: &Machine<'_>, fp: Option<u64>) -> Result<Caller, Stop> {
    let fp = fp.ok_or(Stop::BadFrame)?;
    Ok(Caller::At { pc: machine.word(fp.wrapping_add(8))?, sp: fp.wrapping_add(16), fp: Some(machine.word(fp)?) })
}

fn top_of_stack(machine: &Machine<'_>) -> Result<Caller, Stop> {
    let sp = machine.sp().ok_or(Stop::BadFrame)?;
    Ok(Caller::At { pc: machine.word(sp)?, sp: sp.wrapping_add(8), fp: machine.fp() })
}
