//! From a sample's registers and stack bytes to its call chain.

mod crew;
mod generated;
mod goroutine;
mod inferred;
mod lend;
mod memory;
mod roots;
mod rules;
mod step;
mod walk;

pub use crew::{Crew, Dump};
pub use generated::{Caller, GeneratedCode, MachineFrame};
pub use goroutine::GoScheduler;
pub use memory::{Region, StackMemory};

use crate::cfi::cpu::{Cpu, Registers};
use crate::cfi::rule::Rule;
use crate::outcome::{Status, Stop, Unwound};
use crate::track::{ModuleId, Tracker};
use perfuse_records::{CpuMode, Sample};
use perfuse_sys::Arch;
use rules::Rules;
use std::fmt;
use walk::Walk;

/// Unwinds user stacks on x86-64, 32-bit x86, AArch64 and 64-bit RISC-V. Use one unwinder with one [`Tracker`].
///
/// Chains are as the kernel makes them: the sampled instruction, then return addresses. A frame that a signal has
/// interrupted is listed one byte late, so that every address but the first is one past something in its function.
pub struct Unwinder {
    cpu: Option<&'static Cpu>,
    rules: Rules,
    /// Room for the user part of the kernel's chain, and for a walk.
    kernel_chain: Vec<u64>,
    walked: Walked,
}

/// All that was found in one stack.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Walked {
    /// The user frames, as [`Unwinder::unwind`] gives them.
    pub chain: Vec<u64>,
    /// The same in full. There are none if the sample had no registers to unwind from.
    pub frames: Vec<MachineFrame>,
    /// Those of the innermost frame.
    pub registers: Option<Registers>,
    /// The Go scheduler that was growing a goroutine's stack. Its callers are beyond the dump.
    pub scheduler: Option<GoScheduler>,
}

impl Walked {
    fn clear(&mut self) {
        self.chain.clear();
        self.frames.clear();
        self.registers = None;
        self.scheduler = None;
    }

    /// Makes the chain from the frames.
    fn finish(&mut self, mut unwound: Unwound) -> Unwound {
        if self.frames.len() > Unwinder::MAX_FRAMES {
            self.frames.truncate(Unwinder::MAX_FRAMES);
            unwound.status = Status::Truncated;
            unwound.stop = Some(Stop::TooDeep);
        }
        self.chain.extend(self.frames.first().map(|leaf| leaf.pc));
        self.chain.extend(self.frames.iter().skip(1).map(|frame| frame.instruction().wrapping_add(1)));
        unwound
    }
}

/// What a live recorder knows of a thread besides its sample.
#[derive(Default)]
#[allow(clippy::exhaustive_structs, missing_debug_implementations, reason = "built in place for one call")]
pub struct Observed<'a, 'runtime> {
    /// Memory outside the dump, copied at the instant of the sample.
    pub beyond: &'a [Region],
    /// The process's runtime, if it generates code.
    pub generated: Option<&'runtime mut dyn GeneratedCode>,
}

impl Unwinder {
    /// The most frames that a chain has, so that it fits in a record with room to spare.
    pub const MAX_FRAMES: usize = 7000;

    /// The `sample_regs_user` that unwinding needs, or `None` if there is no unwinder for the architecture.
    pub fn register_mask(arch: Arch) -> Option<u64> {
        Cpu::of(arch).map(Cpu::register_mask)
    }

    /// An unwinder for samples from this architecture, which need not be ours. On one that it cannot unwind, it
    /// passes on the kernel's chains.
    pub fn new(arch: Arch) -> Self {
        Self::of(Cpu::of(arch))
    }

    fn of(cpu: Option<&'static Cpu>) -> Self {
        Self { cpu, rules: Rules::default(), kernel_chain: Vec::new(), walked: Walked::default() }
    }

    /// Appends the user frames of a sample to `chain`, innermost first.
    ///
    /// If the sample also has the kernel's frame-pointer chain, that takes over where the dump ends. A sample that
    /// cannot be unwound gets the user part of that chain as it is.
    pub fn unwind(&mut self, tracker: &Tracker, sample: &Sample<'_>, chain: &mut Vec<u64>) -> Unwound {
        let mut walked = std::mem::take(&mut self.walked);
        let unwound = self.unwind_observed(tracker, sample, Observed::default(), &mut walked);
        chain.extend(&walked.chain);
        self.walked = walked;
        unwound
    }

    /// Like [`unwind`](Self::unwind), with more than the sample to go by, and more than the chain to show for it.
    #[doc(hidden)]
    pub fn unwind_observed(
        &mut self,
        tracker: &Tracker,
        sample: &Sample<'_>,
        observed: Observed<'_, '_>,
        walked: &mut Walked,
    ) -> Unwound {
        let pid = sample.pid().unwrap_or(0);
        walked.clear();
        self.kernel_chain.clear();
        if let Some(callchain) = sample.callchain() {
            self.kernel_chain.extend(callchain.frames().filter(|frame| frame.0 == CpuMode::User).map(|frame| frame.1));
        }
        let usable = sample.user_registers().and_then(|sampled| Some((sampled, self.cpu?.running(sampled.abi())?)));
        let registers = usable.and_then(|(sampled, cpu)| Some((cpu, cpu.registers(|number| sampled.get(number))?)));
        if let Some((cpu, registers)) = registers {
            let stack = sample.user_stack().unwrap_or_default();
            // During an exec the registers are still those of the program that has gone.
            if stack.is_empty()
                && sample.cpu_mode() == CpuMode::Kernel
                && tracker.space(pid).mapping(registers.pc).is_none()
            {
                return Unwound { status: Status::None, stop: None, stack_needed: 0 };
            }
            let dump = StackMemory::new(registers.sp().unwrap_or(0), stack, observed.beyond);
            let (space, rules, frames) = (tracker.space(pid), &mut self.rules, &mut walked.frames);
            let (generated, kernel_chain) = (observed.generated, &self.kernel_chain);
            let mut walk = Walk {
                cpu,
                tracker,
                space,
                rules,
                generated,
                dump,
                first: &registers,
                kernel_chain,
                frames,
                scheduler: &mut walked.scheduler,
            };
            let mut last = registers;
            let stop = walk.through_dump(&mut last).err();
            let is_whole = stop.is_none() || walk.along_kernel_chain(&last);
            walked.registers = Some(registers);
            let status = if is_whole { Status::Complete } else { Status::Truncated };
            let stack_needed = match walked.scheduler {
                Some(scheduler) => scheduler.top.saturating_sub(dump.start).try_into().unwrap_or(u32::MAX),
                None => stack_needed(dump, &last, stop),
            };
            return walked.finish(Unwound { status, stop: stop.filter(|_| !is_whole), stack_needed });
        }
        if self.kernel_chain.is_empty() && sample.cpu_mode() == CpuMode::User {
            self.kernel_chain.extend(sample.ip());
        }
        walked.chain.extend(&self.kernel_chain);
        let status = judge(&mut self.rules, tracker, pid, &self.kernel_chain);
        Unwound { status, stop: (status == Status::Truncated).then_some(Stop::Unsupported), stack_needed: 0 }
    }

    /// Like [`unwind`](Self::unwind), for a thread of which only two registers are known, as `/proc/TID/syscall` gives
    /// them for one that is blocked.
    #[doc(hidden)]
    pub fn unwind_blocked(
        &mut self,
        tracker: &Tracker,
        pid: u32,
        pc: u64,
        dump: StackMemory<'_>,
        generated: Option<&mut dyn GeneratedCode>,
        walked: &mut Walked,
    ) -> Unwound {
        walked.clear();
        let binary = tracker.module(tracker.space(pid).locate(pc).module()).binary();
        let Some(cpu) = binary.map_or(self.cpu, Cpu::of_binary) else {
            walked.chain.push(pc);
            return Unwound { status: Status::Truncated, stop: Some(Stop::Unsupported), stack_needed: 0 };
        };
        let mut registers = Registers::at(cpu, pc);
        registers.set(cpu.sp, Some(dump.start));
        walked.registers = Some(registers);
        let (space, rules, frames) = (tracker.space(pid), &mut self.rules, &mut walked.frames);
        let first = registers;
        let mut walk = Walk {
            cpu,
            tracker,
            space,
            rules,
            generated,
            dump,
            first: &first,
            kernel_chain: &[],
            frames,
            scheduler: &mut None,
        };
        let stop = walk.through_dump(&mut registers).err();
        let status = if stop.is_none() { Status::Complete } else { Status::Truncated };
        walked.finish(Unwound { status, stop, stack_needed: stack_needed(dump, &registers, stop) })
    }

    /// Whether the user part of a chain that the kernel has walked ends in its thread's outermost frame, or in the C
    /// library's start-up code. This works on
    /// every architecture, and needs the binary of the last frame.
    #[doc(hidden)]
    pub fn judge(&mut self, tracker: &Tracker, pid: u32, chain: &[u64]) -> Status {
        judge(&mut self.rules, tracker, pid, chain)
    }

    /// Frees the rules of modules that the tracker [releases](Tracker::release).
    #[doc(hidden)]
    pub fn release(&mut self, modules: &[ModuleId]) {
        if !modules.is_empty() {
            self.rules.release(&modules.iter().copied().collect());
        }
    }

    /// Frees the cached rules.
    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.rules = Rules::default();
    }
}

/// How many bytes of stack a walk took that ended at these registers; an estimate, if there were too few.
fn stack_needed(dump: StackMemory<'_>, last: &Registers, stop: Option<Stop>) -> u32 {
    let used = last.sp().map_or(0, |sp| sp.saturating_sub(dump.start));
    let needed = if stop == Some(Stop::EndOfDump) { used.max(2 * dump.bytes.len() as u64 + 8) } else { used };
    needed.try_into().unwrap_or(u32::MAX)
}

/// The kernel's walk goes on past the outermost frame if the frame pointer there is not null.
fn judge(rules: &mut Rules, tracker: &Tracker, pid: u32, chain: &[u64]) -> Status {
    let space = tracker.space(pid);
    let mut frames =
        chain.iter().enumerate().rev().map(|(index, address)| (index == 0, address.wrapping_sub(u64::from(index > 0))));
    let last = frames.find_map(|(is_leaf, address)| Some((is_leaf, space.mapping(address)?.locate(address))));
    match last {
        _ if chain.is_empty() => Status::None,
        Some((is_leaf, location)) if matches!(rules.get(tracker, location, is_leaf), Rule::Outermost) => {
            Status::Complete
        }
        Some((_, location)) if rules.is_start_up(tracker, location) => Status::Complete,
        _ => Status::Truncated,
    }
}

impl fmt::Debug for Unwinder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unwinder").field("arch", &self.cpu.map(|cpu| cpu.arch)).finish_non_exhaustive()
    }
}
