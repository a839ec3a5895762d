//! Following one stack from frame to frame.

use super::Unwinder;
use super::memory::Dump;
use super::rules::Rules;
use super::step::step;
use crate::cfi::cpu::{Cpu, Registers};
use crate::cfi::rule::Rule;
use crate::outcome::Stop;
use crate::{Space, Tracker};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    /// As it goes into the chain.
    pub(super) address: u64,
    /// The frame's stack pointer, or 0 if it is not known.
    pub(super) sp: u64,
}

pub(super) struct Walk<'a> {
    pub(super) cpu: &'a Cpu,
    pub(super) tracker: &'a Tracker,
    pub(super) space: &'a Space,
    pub(super) rules: &'a mut Rules,
    pub(super) dump: Dump<'a>,
    pub(super) frames: &'a mut Vec<Frame>,
}

impl Walk<'_> {
    /// AArch64 signs return addresses in the bits that no address uses.
    pub(super) fn address_mask(&self) -> u64 {
        let highest = self.space.top() | self.dump.start | 1;
        if self.cpu.is_x86() { u64::MAX } else { u64::MAX >> highest.leading_zeros() }
    }

    /// Collects frames up to the outermost. Leaves the registers as those of the last frame that it has collected.
    pub(super) fn through_dump(&mut self, registers: &mut Registers) -> Result<(), Stop> {
        self.frames.push(Frame { address: registers.pc, sp: self.dump.start });
        self.onward(registers)
    }

    /// The same, from a frame that has been collected.
    pub(super) fn onward(&mut self, registers: &mut Registers) -> Result<(), Stop> {
        let (cpu, mask) = (self.cpu, self.address_mask());
        let mut mapping = self.space.mapping(registers.instruction());
        while self.frames.len() <= Unwinder::MAX_FRAMES {
            let rule = match mapping {
                Some(mapping) => {
                    self.rules.get(self.tracker, mapping.locate(registers.instruction()), registers.is_interrupted)
                }
                None => &Rule::FramePointer(Stop::NoMapping),
            };
            match rule {
                Rule::Outermost => return Ok(()),
                Rule::AfterClone if registers.get(0) == Some(0) => return Ok(()),
                _ => {}
            }
            let callee = (registers.pc, registers.is_interrupted, registers.get(cpu.sp), registers.get(cpu.fp));
            step(cpu, rule, registers, self.dump)?;
            registers.pc &= mask;
            // The kernel made this frame's return address up: it is the trampoline's first instruction.
            if registers.is_interrupted
                && !callee.1
                && let Some(trampoline) = self.frames.last_mut()
            {
                trampoline.address = trampoline.address.wrapping_add(1);
            }

            let instruction = registers.instruction();
            mapping = mapping.filter(|last| last.contains(instruction)).or_else(|| self.space.mapping(instruction));
            if mapping.is_none() {
                (registers.pc, registers.is_interrupted) = (callee.0, callee.1);
                registers.set(cpu.sp, callee.2);
                registers.set(cpu.fp, callee.3);
                return Err(if let Rule::FramePointer(reason) = rule { *reason } else { Stop::NoMapping });
            }
            self.frames.push(Frame { address: instruction.wrapping_add(1), sp: registers.get(cpu.sp).unwrap_or(0) });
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
            let rule = self.rules.get(self.tracker, here, is_interrupted);
            if !rule.has_frame_record() || matches!(rule, Rule::Outermost) {
                return matches!(rule, Rule::Outermost);
            }
            let Some(address) = rest.next().map(|address| address & mask) else { break };
            (location, is_interrupted) = (locate(address.wrapping_sub(1)), false);
            self.frames.extend(location.map(|_| Frame { address, sp: 0 }));
        }
        false
    }
}
