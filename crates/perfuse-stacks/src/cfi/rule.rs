//! How to get from a frame to its caller's, boiled down from a row of DWARF call frame information.

use super::cpu::{COLUMNS, Cpu};
use crate::outcome::Stop;
use gimli::{CfaRule, RegisterRule, UnwindExpression, UnwindTableRow};
use perfuse_sys::Arch;

#[derive(Clone, Debug)]
pub(crate) enum Rule {
    Simple(Simple),
    General(Box<General>),
    /// The first function of a thread.
    Outermost,
    /// A table that says nothing from the start of its function to the end. That is right only if there is no frame.
    Bare,
    /// Code without a usable table, whose frame is worked out from its instructions.
    Instructions,
    /// Go's `morestack`, whose caller is on a goroutine's stack.
    GrowsStack,
    /// The caller is on another stack, to which nothing leads.
    OtherStack,
    /// Code that cannot be read: trust that it keeps a frame pointer. If that leads nowhere, this is the reason.
    FramePointer(Stop),
    /// The signal trampoline, whose tables if any may describe only a part of the kernel's signal frame.
    Sigreturn,
    /// Just after the system call that makes a thread: outermost in the new one, frameless in the old.
    AfterClone,
}

/// The rule of nearly every instruction. The canonical frame address (CFA) is the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Simple {
    pub(crate) cfa_register: u8,
    pub(crate) cfa_offset: i32,
    pub(crate) ra: Slot,
    pub(crate) fp: Slot,
    pub(crate) base: Slot,
    /// Whether the frame pointer points at this frame's own record of the outer frame pointer and return address.
    pub(crate) has_record: bool,
}

/// Where a register was saved, from the CFA; or [`UNCHANGED`].
pub(crate) type Slot = i32;
pub(crate) const UNCHANGED: Slot = i32::MIN;

impl Simple {
    /// A function that has lowered the stack pointer by `size` bytes since its entry, and saved nothing.
    pub(crate) fn frameless(cpu: &Cpu, size: i32) -> Self {
        let pushed = cpu.pushed_by_call();
        Self {
            cfa_register: cpu.sp,
            cfa_offset: size.saturating_add(pushed),
            ra: if cpu.is_x86() { -pushed } else { UNCHANGED },
            fp: UNCHANGED,
            base: UNCHANGED,
            has_record: false,
        }
    }
}

/// A rule with expressions or unusual registers: signal frames, PLT stubs, realigned stacks.
#[derive(Clone, Debug)]
pub(crate) struct General {
    pub(crate) cfa: Value,
    pub(crate) registers: Vec<(u8, Value)>,
    pub(crate) ra: u8,
    pub(crate) is_signal: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Unknown,
    Register(u8, i64),
    Cfa(i64),
    AtCfa(i64),
    Expression(Box<[u8]>),
    AtExpression(Box<[u8]>),
}

impl Rule {
    /// `section` is what the row's expressions point into.
    pub(crate) fn from_row(
        cpu: &Cpu,
        row: &UnwindTableRow<usize>,
        ra: gimli::Register,
        is_signal: bool,
        section: &[u8],
    ) -> Option<Self> {
        let column = |register: gimli::Register| (usize::from(register.0) < COLUMNS).then_some(register.0 as u8);
        let slot = |column: u8| match row.register(gimli::Register(column.into())) {
            None | Some(RegisterRule::SameValue | RegisterRule::Undefined) => Some(UNCHANGED),
            Some(RegisterRule::Offset(offset)) => Slot::try_from(offset).ok(),
            _ => None,
        };
        let ra = column(ra)?;
        if let &CfaRule::RegisterAndOffset { register, offset } = row.cfa()
            && !is_signal
            && ra == cpu.ra
            && let (Some(ra), Some(fp), Some(base), Some(UNCHANGED)) =
                (slot(ra), slot(cpu.fp), slot(cpu.base), slot(cpu.sp))
        {
            return Some(Self::Simple(Simple {
                cfa_register: column(register)?,
                cfa_offset: offset.try_into().ok()?,
                ra,
                fp,
                base,
                // AArch64 compilers may go on describing such a frame by the stack pointer.
                has_record: fp.checked_add(cpu.word.into()) == Some(ra)
                    && (register.0 == u16::from(cpu.fp) || cpu.arch == Arch::Aarch64),
            }));
        }

        let code = |code: &UnwindExpression<usize>| Some(section.get(code.offset..)?.get(..code.length)?.into());
        let value = |rule: &RegisterRule<usize>| {
            Some(match rule {
                RegisterRule::Offset(offset) => Value::AtCfa(*offset),
                RegisterRule::ValOffset(offset) => Value::Cfa(*offset),
                RegisterRule::Register(other) => Value::Register(column(*other)?, 0),
                RegisterRule::Expression(expression) => Value::AtExpression(code(expression)?),
                RegisterRule::ValExpression(expression) => Value::Expression(code(expression)?),
                _ => return None,
            })
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Value::Register(column(*register)?, *offset),
            CfaRule::Expression(expression) => Value::Expression(code(expression)?),
        };
        let changed = row.registers().filter(|(_, rule)| *rule != RegisterRule::SameValue);
        let registers =
            changed.filter_map(|(register, rule)| Some((column(*register)?, value(rule).unwrap_or(Value::Unknown))));
        Some(Self::General(Box::new(General { cfa, registers: registers.collect(), ra, is_signal })))
    }

    /// Whether the frame pointer of a frame with this rule points at the frame's own record.
    pub(crate) fn has_frame_record(&self) -> bool {
        match self {
            Self::Simple(rule) => rule.has_record,
            Self::FramePointer(_) => true,
            _ => false,
        }
    }
}
