//! Following one stack from frame to frame.

use super::rules::Rules;
use super::step::{enter_caller, step};
use super::{Caller, GeneratedCode, MachineFrame, StackMemory, Unwinder};
use crate::cfi::cpu::{Cpu, Registers};
use crate::cfi::rule::Rule;
use crate::outcome::Stop;
use crate::track::{ModuleKind, Space, Tracker};

pub(super) struct Walk<'a, 'runtime> {
    pub(super) cpu: &'a Cpu,
    pub(super) tracker: &'a Tracker,
    pub(super) space: &'a Space,
    pub(super) rules: &'a mut Rules,
    pub(super) generated: Option<&'runtime mut dyn GeneratedCode>,
    pub(super) dump: StackMemory<'a>,
    pub(super) frames: &'a mut Vec<MachineFrame>,
}

impl Walk<'_, '_> {
    /// AArch64 signs return addresses in the bits that no address uses.
    pub(super) fn address_mask(&self) -> u64 {
        let highest = self.space.top() | self.dump.start | 1;
        if self.cpu.is_x86() { u64::MAX } else { u64::MAX >> highest.leading_zeros() }
    }

    /// Collects frames up to the outermost. Leaves the registers as those of the last frame that it has collected.
    pub(super) fn through_dump(&mut self, registers: &mut Registers) -> Result<(), Stop> {
        self.frames.push(MachineFrame::of(registers));
        self.onward(registers)
    }

    /// The same, from a frame that has been collected.
    pub(super) fn onward(&mut self, registers: &mut Registers) -> Result<(), Stop> {
        let (cpu, mask) = (self.cpu, self.address_mask());
        let mut mapping = self.space.mapping(registers.instruction());
        while self.frames.len() <= Unwinder::MAX_FRAMES {
            let callee = MachineFrame::of(registers);
            let generated = self.generated.as_mut().map(|generated| generated.caller(registers, mapping, self.dump));
            // Why the walk ends, should the caller be in no mapping.
            let dead_end = match generated.unwrap_or(Caller::Usual) {
                Caller::Unknown(stop) => return Err(stop),
                // Only a leaf can have no frame at all; any other that seems to would be unwound for ever.
                Caller::At { sp, .. } if Some(sp) < callee.sp || Some(sp) == callee.sp && !callee.is_interrupted => {
                    return Err(Stop::BadFrame);
                }
                Caller::At { pc, sp, fp } => {
                    enter_caller(cpu, registers, pc, sp, fp);
                    Stop::NoMapping
                }
                Caller::Usual => {
                    let location = mapping.map(|mapping| mapping.locate(registers.instruction()));
                    let rule = match location {
                        Some(location) => self.rules.get(self.tracker, location, registers.is_interrupted),
                        None => &Rule::FramePointer(Stop::NoMapping),
                    };
                    match rule {
                        Rule::Outermost => return Ok(()),
                        Rule::AfterClone if registers.get(0) == Some(0) => return Ok(()),
                        _ => step(cpu, rule, registers, self.dump)?,
                    }
                    if let Rule::FramePointer(reason) = rule { *reason } else { Stop::NoMapping }
                }
            };
            registers.pc &= mask;
            // The kernel made this frame's return address up: it is the trampoline's first instruction.
            if registers.is_interrupted
                && let Some(trampoline) = self.frames.last_mut()
            {
                trampoline.is_interrupted = true;
            }

            let instruction = registers.instruction();
            mapping = mapping.filter(|last| last.contains(instruction)).or_else(|| self.space.mapping(instruction));
            if mapping.is_none() {
                registers.pc = callee.pc;
                registers.is_interrupted = callee.is_interrupted;
                registers.set(cpu.sp, callee.sp);
                registers.set(cpu.fp, callee.fp);
                return Err(dead_end);
            }
            self.frames.push(MachineFrame::of(registers));
        }
        Err(Stop::TooDeep)
    }

    /// Goes on with the chain that the kernel made from the whole stack at the same instant, which also leads across
    /// to other stacks. That chain silently skips the caller of any function without a frame record, so it is taken
    /// only from a record that both walks have reached, and only while each function is known to have one.
    ///
    /// Returns whether it has reached the outermost frame.
    pub(super) fn along_kernel_chain(&mut self, first: &Registers, last: &Registers, chain: &[u64]) -> bool {
        let (Some(mut record), Some(reached)) = (first.get(self.cpu.fp), last.get(self.cpu.fp)) else { return false };
        // The chain has the sampled address, then one return address from each record.
        let mut rest = chain.iter().skip(1);
        while record != reached {
            match (self.dump.word(record), rest.next()) {
                (Ok(outer), Some(_)) => record = outer,
                _ => return false,
            }
        }
        let locate = |address| Some(self.space.mapping(address)?.locate(address));
        let (mut location, mut is_interrupted, mask) =
            (locate(last.instruction()), last.is_interrupted, self.address_mask());
        while let Some(here) = location {
            // A runtime's own frames need not have records.
            if self.generated.is_some() && self.tracker.module(here.module()).kind() == ModuleKind::Jit {
                return false;
            }
            let rule = self.rules.get(self.tracker, here, is_interrupted);
            if !rule.has_frame_record() || matches!(rule, Rule::Outermost) {
                return matches!(rule, Rule::Outermost);
            }
            let Some(address) = rest.next().map(|address| address & mask) else { break };
            (location, is_interrupted) = (locate(address.wrapping_sub(1)), false);
            self.frames.extend(location.map(|_| MachineFrame {
                pc: address,
                is_interrupted: false,
                sp: None,
                fp: None,
            }));
        }
        false
    }
}
