//! Applying a rule to the registers and the stack.

use super::StackMemory;
use crate::cfi::cpu::{Cpu, IN_ORDER, Registers};
use crate::cfi::rule::{General, Rule, Simple, Slot, UNCHANGED, Value};
use crate::code::frame::Frame;
use crate::outcome::Stop;
use gimli::{EndianSlice, EvaluationResult, LittleEndian};
use perfuse_sys::Arch;

/// Turns the registers into the caller's. On failure they are as they were.
#[inline]
pub(super) fn step(cpu: &Cpu, rule: &Rule, registers: &mut Registers, dump: StackMemory<'_>) -> Result<(), Stop> {
    match rule {
        Rule::Simple(rule) => simple(cpu, rule, registers, dump),
        Rule::General(rule) => general(cpu, rule, registers, dump),
        Rule::FramePointer(reason) => frame_record(cpu, registers, dump).map_err(|stop| match stop {
            Stop::EndOfDump => stop,
            _ => *reason,
        }),
        Rule::Sigreturn => sigreturn(cpu, registers, dump),
        Rule::AfterClone | Rule::Bare => simple(cpu, &Simple::frameless(cpu, 0), registers, dump),
        Rule::Instructions | Rule::GrowsStack | Rule::OtherStack => Err(Stop::NoRule),
        Rule::Outermost => Err(Stop::BadFrame),
    }
}

#[inline]
pub(super) fn word(cpu: &Cpu, dump: StackMemory<'_>, address: u64) -> Result<u64, Stop> {
    Ok(dump.word(address)? & cpu.word_mask())
}

/// The caller's registers by a frame that was worked out from instructions.
pub(super) fn inferred(cpu: &Cpu, frame: &Frame, callee: &Registers, dump: StackMemory<'_>) -> Result<Registers, Stop> {
    let mut caller = *callee;
    if callee.is_sp_rough {
        return if frame.has_record {
            frame_record(cpu, &mut caller, dump).map(|()| caller)
        } else {
            Err(Stop::BadFrame)
        };
    }
    let known = |column| callee.get(column).ok_or(Stop::BadFrame);
    let value = |value: crate::code::Value| value.evaluate(known, |address| word(cpu, dump, address));
    let sp = value(frame.sp)?;
    if sp < known(cpu.sp)?.saturating_add(u64::from(!callee.is_interrupted)) {
        return Err(Stop::BadFrame);
    }
    enter_caller(cpu, &mut caller, value(frame.pc)?, sp, frame.fp.and_then(|fp| value(fp).ok()));
    caller.set(cpu.base, frame.base.and_then(|base| value(base).ok()));
    Ok(caller)
}

#[inline]
fn simple(cpu: &Cpu, rule: &Simple, registers: &mut Registers, dump: StackMemory<'_>) -> Result<(), Stop> {
    let known = |column| registers.get(column).ok_or(Stop::BadFrame);
    let cfa = if registers.is_sp_rough && rule.cfa_register == cpu.sp && rule.fp != UNCHANGED {
        known(cpu.fp)?.wrapping_sub(i64::from(rule.fp) as u64)
    } else {
        known(rule.cfa_register)?.wrapping_add_signed(rule.cfa_offset.into())
    };
    // Only a leaf can have no frame at all; any other that seems to would be unwound for ever.
    if cfa < known(cpu.sp)?.saturating_add(u64::from(!registers.is_interrupted)) {
        return Err(Stop::BadFrame);
    }
    let saved = |slot: Slot, column: u8| {
        let address = cfa.wrapping_add_signed(slot.into());
        // Epilogues are not described: a slot below the stack pointer has been popped into its register.
        if slot == UNCHANGED || address < dump.start { registers.get(column) } else { word(cpu, dump, address).ok() }
    };
    let pc = saved(rule.ra, cpu.ra).ok_or(if rule.ra == UNCHANGED { Stop::BadFrame } else { Stop::EndOfDump })?;
    let (fp, base) = (saved(rule.fp, cpu.fp), saved(rule.base, cpu.base));
    enter_caller(cpu, registers, pc, cfa, fp);
    registers.set(cpu.base, base);
    Ok(())
}

#[inline]
pub(super) fn enter_caller(cpu: &Cpu, registers: &mut Registers, pc: u64, sp: u64, fp: Option<u64>) {
    (registers.pc, registers.is_interrupted, registers.is_sp_rough) = (pc, false, false);
    registers.forget_all();
    registers.set(cpu.sp, Some(sp));
    registers.set(cpu.fp, fp);
}

/// A register that is no frame pointer holds anything; one this far up is not taken for a frame beyond the dump.
const FARTHEST_FRAME: u64 = 8 << 20;

fn frame_record(cpu: &Cpu, registers: &mut Registers, dump: StackMemory<'_>) -> Result<(), Stop> {
    let (Some(fp), Some(sp)) = (registers.get(cpu.fp), registers.get(cpu.sp)) else { return Err(Stop::BadFrame) };
    let record = cpu.frame_record(fp);
    let size = u64::from(cpu.word);
    if record.wrapping_sub(sp) > FARTHEST_FRAME || !record.is_multiple_of(size) {
        return Err(Stop::BadFrame);
    }
    let (outer, pc) = (word(cpu, dump, record)?, word(cpu, dump, record.wrapping_add(size))?);
    enter_caller(cpu, registers, pc, record.wrapping_add(2 * size), Some(outer));
    registers.is_sp_rough = cpu.arch == Arch::Aarch64;
    Ok(())
}

/// The kernel's signal frame has the registers in a `ucontext`, which except on x86-64 comes after a `siginfo`.
fn sigreturn(cpu: &Cpu, registers: &mut Registers, dump: StackMemory<'_>) -> Result<(), Stop> {
    /// The place of each column among the saved registers.
    const X86_64: [u8; 16] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7];
    let (start, places, pc): (u64, &[u8], u8) = match cpu.arch {
        Arch::X86_64 => (40, &X86_64, 16),
        Arch::Aarch64 => (128 + 176 + 8, &IN_ORDER, 32),
        Arch::RiscV64 => (128 + 176, &IN_ORDER, 0),
        _ => return Err(Stop::NoRule),
    };
    let start = registers.sp().ok_or(Stop::BadFrame)?.wrapping_add(start);
    let saved = |place: u8| dump.word(start.wrapping_add(8 * u64::from(place)));
    *registers = Registers::at(cpu, saved(pc)?);
    (0..).zip(places).for_each(|(column, &place)| registers.set(column, saved(place).ok()));
    Ok(())
}

#[inline(never)]
fn general(cpu: &Cpu, rule: &General, registers: &mut Registers, dump: StackMemory<'_>) -> Result<(), Stop> {
    let mut callee = *registers;
    if cpu.is_x86() {
        callee.set(cpu.ra, Some(callee.pc));
    }
    let cfa = value(cpu, &rule.cfa, None, &callee, dump)?;
    let mut caller = *registers;
    enter_caller(cpu, &mut caller, 0, cfa, callee.get(cpu.fp));
    caller.set(cpu.base, callee.get(cpu.base));
    let mut pc = registers.get(rule.ra).ok_or(Stop::BadFrame);
    for (column, how) in &rule.registers {
        match value(cpu, how, Some(cfa), &callee, dump) {
            found if *column == rule.ra => pc = found,
            // As in a simple rule, it has been popped.
            Err(Stop::BadFrame) if matches!(how, Value::AtCfa(_) | Value::AtExpression(_)) => {
                caller.set(*column, callee.get(*column))
            }
            found => caller.set(*column, found.ok()),
        }
    }
    (caller.pc, caller.is_interrupted) = (pc?, rule.is_signal);
    // A signal may have been handled on another stack, which may lie anywhere.
    if !rule.is_signal
        && caller.get(cpu.sp) < callee.get(cpu.sp).map(|sp| sp.saturating_add(u64::from(!callee.is_interrupted)))
    {
        return Err(Stop::BadFrame);
    }
    *registers = caller;
    Ok(())
}

fn value(cpu: &Cpu, how: &Value, cfa: Option<u64>, registers: &Registers, dump: StackMemory<'_>) -> Result<u64, Stop> {
    let from_cfa = |offset: &i64| cfa.map(|cfa| cfa.wrapping_add_signed(*offset)).ok_or(Stop::BadFrame);
    match how {
        Value::Unknown => Err(Stop::NoRule),
        Value::Register(column, offset) => {
            Ok(registers.get(*column).ok_or(Stop::BadFrame)?.wrapping_add_signed(*offset))
        }
        Value::Cfa(offset) => from_cfa(offset),
        Value::AtCfa(offset) => word(cpu, dump, from_cfa(offset)?),
        Value::Expression(code) => evaluate(cpu, code, cfa, registers, dump),
        Value::AtExpression(code) => word(cpu, dump, evaluate(cpu, code, cfa, registers, dump)?),
    }
}

fn evaluate(
    cpu: &Cpu,
    code: &[u8],
    cfa: Option<u64>,
    registers: &Registers,
    dump: StackMemory<'_>,
) -> Result<u64, Stop> {
    let encoding = gimli::Encoding { address_size: cpu.word, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = gimli::Evaluation::new(EndianSlice::new(code, LittleEndian), encoding);
    evaluation.set_max_iterations(256);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.map_err(|_| Stop::NoRule)? {
            EvaluationResult::Complete => {
                return evaluation
                    .value_result()
                    .and_then(|value| value.to_u64(cpu.word_mask()).ok())
                    .ok_or(Stop::NoRule);
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = u8::try_from(register.0).ok().and_then(|column| registers.get(column));
                evaluation.resume_with_register(gimli::Value::Generic(value.ok_or(Stop::BadFrame)?))
            }
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                evaluation.resume_with_memory(gimli::Value::Generic(dump.word(address)? & u64::MAX >> (64 - 8 * size)))
            }
            _ => return Err(Stop::NoRule),
        };
    }
}
