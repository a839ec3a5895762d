//! From a sample's registers and stack bytes to its call chain.

mod calls;
mod join;
mod memory;
mod recover;
mod rules;
mod step;
mod walk;

use crate::cfi::cpu::{Cpu, Registers};
use crate::cfi::rule::Rule;
use crate::outcome::{Status, Stop, Unwound};
use crate::track::{ModuleId, Tracker};
use join::{Joiner, Walked};
use memory::Dump;
use perfuse_records::{CpuMode, RegisterAbi, Sample};
use perfuse_sys::Arch;
use rules::Rules;
use std::fmt;
use walk::{Frame, Walk};

const LARGEST_DUMP: u64 = 65528;
const JOINING_OVERLAP: u64 = 8192;

/// Unwinds user stacks on x86-64 and AArch64. Use one unwinder with one [`Tracker`], and give it each thread's samples
/// in time order.
///
/// Chains are as the kernel makes them: the sampled instruction, then return addresses. A frame that a signal has
/// interrupted is listed one byte late, so that every address but the first is one past something in its function.
pub struct Unwinder {
    cpu: Option<&'static Cpu>,
    rules: Rules,
    joiner: Joiner,
    joining: bool,
    frames: Vec<Frame>,
    kernel_chain: Vec<u64>,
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
        let cpu = Cpu::of(arch);
        let (joiner, frames, kernel_chain) = Default::default();
        Self { cpu, rules: Rules::new(cpu), joiner, joining: true, frames, kernel_chain }
    }

    /// Whether a stack that is deeper than its dump may be [joined](Status::Joined). On by default. With a
    /// [live](crate::Search::live) tracker this reads the stack of the running process, if we may trace it.
    #[must_use]
    pub fn joining(mut self, joining: bool) -> Self {
        self.joining = joining;
        self
    }

    /// Appends the user frames of a sample to `chain`, innermost first.
    ///
    /// If the sample also has the kernel's frame-pointer chain, that takes over where the dump ends. A sample that
    /// cannot be unwound gets the user part of that chain as it is.
    pub fn unwind(&mut self, tracker: &Tracker, sample: &Sample<'_>, chain: &mut Vec<u64>) -> Unwound {
        let (pid, tid) = (sample.pid().unwrap_or(0), sample.tid().unwrap_or(0));
        self.kernel_chain.clear();
        if let Some(callchain) = sample.callchain() {
            self.kernel_chain.extend(callchain.frames().filter(|frame| frame.0 == CpuMode::User).map(|frame| frame.1));
        }
        let usable = sample.user_registers().filter(|registers| registers.abi() == RegisterAbi::Bits64).zip(self.cpu);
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
            return self.walk(cpu, tracker, (pid, tid), registers, stack, chain);
        }
        if self.kernel_chain.is_empty() && sample.cpu_mode() == CpuMode::User {
            self.kernel_chain.extend(sample.ip());
        }
        chain.extend(&self.kernel_chain);
        let status = judge(&mut self.rules, tracker, pid, &self.kernel_chain);
        Unwound { status, stop: (status == Status::Truncated).then_some(Stop::Unsupported), stack_needed: 0 }
    }

    /// Like [`unwind`](Self::unwind), for a thread of which only two registers are known, as `/proc/TID/syscall` gives
    /// them for one that is blocked. `stack` is its memory from `sp` up. A stack whose frame pointer had to be
    /// searched for is [joined](Status::Joined).
    pub fn unwind_blocked(
        &mut self,
        tracker: &Tracker,
        pid: u32,
        pc: u64,
        sp: u64,
        stack: &[u8],
        chain: &mut Vec<u64>,
    ) -> Unwound {
        let Some(cpu) = self.cpu else {
            chain.push(pc);
            return Unwound { status: Status::Truncated, stop: Some(Stop::Unsupported), stack_needed: 0 };
        };
        let mut registers = Registers::at(pc);
        registers.set(cpu.sp, Some(sp));
        self.frames.clear();
        let (dump, space) = (Dump { start: sp, bytes: stack, beyond: None }, tracker.space(pid));
        let (rules, frames) = (&mut self.rules, &mut self.frames);
        let mut walk = Walk { cpu, tracker, space, rules, dump, frames };
        let stop = walk.through_dump(&mut registers).err();
        let lacks_frame_pointer = stop.is_some_and(|stop| stop != Stop::EndOfDump) && registers.get(cpu.fp).is_none();
        let (status, stop) =
            match lacks_frame_pointer.then(|| recover::recover(&mut walk, &mut self.joiner.calls, &registers)) {
                Some(Some(is_certain)) => (if is_certain { Status::Complete } else { Status::Joined }, None),
                _ => (if stop.is_none() { Status::Complete } else { Status::Truncated }, stop),
            };
        chain.extend(self.frames.iter().take(Self::MAX_FRAMES).map(|frame| frame.address));
        let used = self.frames.last().map_or(0, |frame| frame.sp.saturating_sub(sp));
        let needed = if stop == Some(Stop::EndOfDump) { 2 * stack.len() as u64 + 8 } else { used };
        Unwound { status, stop, stack_needed: needed.try_into().unwrap_or(u32::MAX) }
    }

    /// Whether the user part of a chain that the kernel has walked ends in its thread's outermost frame. This works on
    /// every architecture, and needs the binary of the last frame.
    pub fn judge(&mut self, tracker: &Tracker, pid: u32, chain: &[u64]) -> Status {
        judge(&mut self.rules, tracker, pid, chain)
    }

    /// Frees the rules of modules that the tracker [releases](Tracker::release).
    pub fn release(&mut self, modules: &[ModuleId]) {
        if !modules.is_empty() {
            self.rules.release(&modules.iter().copied().collect());
        }
    }

    /// Frees the cached rules and what is remembered of threads.
    pub fn clear(&mut self) {
        (self.rules, self.joiner) = (Rules::new(self.cpu), Joiner::default());
    }

    fn walk(
        &mut self,
        cpu: &Cpu,
        tracker: &Tracker,
        (pid, tid): (u32, u32),
        registers: Registers,
        stack: &[u8],
        chain: &mut Vec<u64>,
    ) -> Unwound {
        let dump = Dump { start: registers.get(cpu.sp).unwrap_or(0), bytes: stack, beyond: None };
        self.frames.clear();
        let (rules, frames) = (&mut self.rules, &mut self.frames);
        let mut walk = Walk { cpu, tracker, space: tracker.space(pid), rules, dump, frames };
        let mut last = registers;
        let mut stop = walk.through_dump(&mut last).err();
        let cut = (stop == Some(Stop::EndOfDump)).then_some((walk.frames.len(), last));
        if stop.is_some() && walk.along_kernel_chain(&registers, &last, &self.kernel_chain) {
            stop = None;
        }
        let walked = Walked {
            tid,
            life: tracker.life(pid).unwrap_or(0),
            is_complete: stop.is_none(),
            cut: cut.filter(|_| stop.is_some()),
        };
        let (is_joined, top) = if self.joining { self.joiner.visit(&mut walk, &walked) } else { (false, None) };
        let (mut status, mut stop) = match stop {
            None => (Status::Complete, None),
            Some(_) if is_joined => (Status::Joined, None),
            Some(_) => (Status::Truncated, stop),
        };
        chain.extend(self.frames.iter().take(Self::MAX_FRAMES).map(|frame| frame.address));
        if self.frames.len() > Self::MAX_FRAMES {
            (status, stop) = (Status::Truncated, Some(Stop::TooDeep));
        }

        let (len, used) = (stack.len() as u64, last.get(cpu.sp).map_or(0, |sp| sp.saturating_sub(dump.start)));
        let needed = match top.and_then(|top| top.checked_sub(dump.start)).filter(|&depth| depth > len) {
            _ if cut.is_none() => used.min(len),
            // No dump reaches the end of this stack, so it need only reach the frame at which it can be joined.
            Some(depth) if is_joined && depth > LARGEST_DUMP => used + JOINING_OVERLAP,
            depth => depth.unwrap_or(2 * len + 8),
        };
        Unwound { status, stop, stack_needed: needed.try_into().unwrap_or(u32::MAX) }
    }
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
        _ => Status::Truncated,
    }
}

impl fmt::Debug for Unwinder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unwinder").field("arch", &self.cpu.map(|cpu| cpu.arch)).finish_non_exhaustive()
    }
}
