//! Following one stack from frame to frame.

use super::goroutine::GoScheduler;
use super::inferred::Direction;
use super::rules::Rules;
use super::step::{self, enter_caller, step, word};
use super::{Caller, GeneratedCode, MachineFrame, StackMemory, Unwinder};
use crate::cfi::cpu::{Cpu, Registers};
use crate::cfi::rule::Rule;
use crate::outcome::Stop;
use crate::track::{Location, Mapping, ModuleKind, Space, Tracker};
use perfuse_sys::Arch;

pub(super) struct Walk<'a, 'runtime> {
    pub(super) cpu: &'a Cpu,
    pub(super) tracker: &'a Tracker,
    pub(super) space: &'a Space,
    pub(super) rules: &'a mut Rules,
    pub(super) generated: Option<&'runtime mut dyn GeneratedCode>,
    pub(super) dump: StackMemory<'a>,
    /// The registers of the innermost frame.
    pub(super) first: &'a Registers,
    /// The sampled address, then the return address of each frame record, as the kernel found them.
    pub(super) kernel_chain: &'a [u64],
    pub(super) frames: &'a mut Vec<MachineFrame>,
    /// The Go scheduler whose stack the walk has come to the end of.
    pub(super) scheduler: &'a mut Option<GoScheduler>,
}

impl Walk<'_, '_> {
    /// AArch64 signs return addresses in the bits that no address uses.
    #[inline]
    fn without_signature(&self, address: u64) -> u64 {
        if self.cpu.arch != Arch::Aarch64 {
            return address;
        }
        let highest = self.space.top() | self.dump.start | 1;
        address & u64::MAX >> highest.leading_zeros()
    }

    /// Collects frames up to the outermost. Leaves the registers as those of the last frame that it has collected.
    pub(super) fn through_dump(&mut self, registers: &mut Registers) -> Result<(), Stop> {
        let cpu = self.cpu;
        let mut mapping = self.space.mapping(registers.instruction());
        self.frames.push(MachineFrame::of(registers));
        while self.frames.len() <= Unwinder::MAX_FRAMES {
            let callee = MachineFrame::of(registers);
            let base = registers.get(cpu.base);
            let location = mapping.map(|mapping| mapping.locate(callee.instruction()));
            let generated =
                self.generated.as_mut().map(|generated| generated.caller(registers, mapping.as_ref(), self.dump));
            // Why the walk ends, should the caller be in no mapping.
            let mut dead_end = Stop::NoMapping;
            // Where to read the instructions, should the table fail.
            let mut readable = None;
            let stepped = match generated.unwrap_or(Caller::Usual) {
                Caller::Unknown(stop) => return Err(stop),
                // Only a leaf can have no frame at all; any other that seems to would be unwound for ever.
                Caller::At { sp, .. } if Some(sp) < callee.sp || Some(sp) == callee.sp && !callee.is_interrupted => {
                    return Err(Stop::BadFrame);
                }
                Caller::At { pc, sp, fp } => {
                    enter_caller(cpu, registers, pc, sp, fp);
                    Ok(())
                }
                Caller::Usual => {
                    let rule = match location {
                        Some(location) => self.rules.get(self.tracker, location, callee.is_interrupted),
                        None => &Rule::FramePointer(Stop::NoMapping),
                    };
                    match rule {
                        Rule::Simple(_) | Rule::General(_) | Rule::Instructions => readable = location,
                        Rule::Outermost => return Ok(()),
                        Rule::AfterClone if registers.get(0) == Some(0) => return Ok(()),
                        Rule::GrowsStack => {
                            let Some(caller) = self.enter_goroutine(registers)? else { return Ok(()) };
                            mapping = Some(caller);
                            continue;
                        }
                        Rule::FramePointer(reason) => dead_end = *reason,
                        _ => {}
                    }
                    step(cpu, rule, registers, self.dump)
                }
            };
            let arrived = stepped.and_then(|()| self.arrive(&callee, registers, mapping).ok_or(dead_end));
            mapping = Some(match arrived {
                Ok(mapping) => mapping,
                Err(stop) => {
                    if stepped.is_ok() {
                        self.go_back(registers, &callee, base);
                    }
                    let location = readable.filter(|_| stop != Stop::EndOfDump).ok_or(stop)?;
                    self.by_instructions(location, registers, stop)?
                }
            });
            // The kernel made this frame's return address up: it is the trampoline's first instruction.
            if registers.is_interrupted
                && let Some(trampoline) = self.frames.last_mut()
            {
                trampoline.is_interrupted = true;
            }
            self.frames.push(MachineFrame::of(registers));
        }
        Err(Stop::TooDeep)
    }

    /// Makes a true return address of the one that a step has found, and gives its mapping, which is often the `last`.
    #[inline]
    fn arrive(&self, callee: &MachineFrame, caller: &mut Registers, last: Option<Mapping>) -> Option<Mapping> {
        caller.pc = self.without_signature(caller.pc);
        let instruction = caller.instruction();
        last.filter(|last| last.contains(instruction)).or_else(|| self.space.mapping(instruction)).or_else(|| {
            caller.pc = self.behind_return_probe(callee, caller)?;
            self.space.mapping(caller.instruction())
        })
    }

    /// A return probe puts the start of a page of the kernel's in the place of a return address. Only the kernel has the
    /// true one, and lists it in its chain if that passes through this frame.
    #[cold]
    fn behind_return_probe(&self, callee: &MachineFrame, caller: &Registers) -> Option<u64> {
        let frame = callee.sp?..caller.sp()?;
        let is_trampoline = |address| address == caller.pc;
        let mut record = self.first.fp()?;
        for &listed in self.kernel_chain.iter().skip(1) {
            let saved =
                self.without_signature(word(self.cpu, self.dump, record.wrapping_add(self.cpu.word.into())).ok()?);
            let listed = self.without_signature(listed);
            if frame.contains(&record) && is_trampoline(saved) {
                return Some(listed);
            }
            if saved != listed && !is_trampoline(saved) {
                return None;
            }
            record = word(self.cpu, self.dump, record).ok()?;
        }
        None
    }

    /// Collects the frame that has called Go's `morestack`. There is none if the scheduler has left that goroutine.
    #[cold]
    fn enter_goroutine(&mut self, registers: &mut Registers) -> Result<Option<Mapping>, Stop> {
        const CURRENT_G: u8 = 14;
        let morestack = self.space.locate(registers.instruction());
        let module = self.tracker.module(morestack.module);
        let has_left = self.frames.iter().any(|frame| {
            let address = module.file_address(self.space.locate(frame.instruction()).offset);
            address.and_then(|address| module.go_table()?.at(address)).is_some_and(|it| it.leaves_goroutine())
        });
        if has_left {
            return Ok(None);
        }
        let is_known = self.cpu.arch == Arch::X86_64 && !registers.is_interrupted && self.scheduler.is_none();
        let (g, top) = self.first.get(CURRENT_G).zip(registers.sp()).filter(|_| is_known).ok_or(Stop::NoRule)?;
        let scheduler = self.scheduler.insert(GoScheduler { g, top });
        let goroutine = scheduler.goroutine(|address| self.dump.word(address).ok()).ok_or(Stop::EndOfDump)?;
        let call = goroutine.pc.wrapping_sub(1);
        let mapping = self.space.mapping(call).ok_or(Stop::NoMapping)?;
        if !self.rules.inferred.can_return(self.tracker, morestack, mapping.locate(call)) {
            return Err(Stop::BadFrame);
        }
        self.dump = StackMemory::new(goroutine.stack.start, &[], self.dump.beyond);
        enter_caller(self.cpu, registers, goroutine.pc, goroutine.stack.start, None);
        self.frames.push(MachineFrame::of(registers));
        Ok(Some(mapping))
    }

    /// Undoes a step that has led nowhere.
    #[cold]
    fn go_back(&self, registers: &mut Registers, callee: &MachineFrame, base: Option<u64>) {
        if self.frames.len() == 1 {
            *registers = *self.first;
            return;
        }
        registers.forget_all();
        registers.pc = callee.pc;
        registers.is_interrupted = callee.is_interrupted;
        registers.set(self.cpu.sp, callee.sp);
        registers.set(self.cpu.fp, callee.fp);
        registers.set(self.cpu.base, base);
    }

    /// Steps to the caller that the instructions show, if the call before its return address can have led here.
    #[cold]
    fn by_instructions(
        &mut self,
        location: Location,
        registers: &mut Registers,
        mut stop: Stop,
    ) -> Result<Mapping, Stop> {
        let callee = MachineFrame::of(registers);
        for direction in [Direction::ToReturn, Direction::FromEntry] {
            let frame = self.rules.inferred.frame(self.tracker, location, callee.is_interrupted, direction);
            match frame.map(|frame| step::inferred(self.cpu, &frame, registers, self.dump)) {
                Some(Ok(mut caller)) => {
                    if let Some(mapping) = self.arrive(&callee, &mut caller, None)
                        && self.rules.inferred.can_return(self.tracker, location, mapping.locate(caller.instruction()))
                    {
                        *registers = caller;
                        return Ok(mapping);
                    }
                }
                Some(Err(Stop::EndOfDump)) => stop = Stop::EndOfDump,
                Some(Err(_)) | None => {}
            }
        }
        Err(stop)
    }

    /// Goes on with the chain that the kernel made from the whole stack at the same instant, which also leads across
    /// to other stacks. That chain silently skips the caller of any function without a frame record, so it is taken
    /// only from a record that both walks have reached, and only while each function is known to have one.
    ///
    /// Returns whether it has reached the start of the thread.
    pub(super) fn along_kernel_chain(&mut self, last: &Registers) -> bool {
        let (Some(mut record), Some(reached)) = (self.first.fp(), last.fp()) else { return false };
        // The RISC-V kernel tells by rules of its own whether a leaf has a record, so there is no counting along its chain.
        if self.cpu.arch == Arch::RiscV64 {
            return false;
        }
        let mut rest = self.kernel_chain.iter().skip(1);
        while record != reached {
            match (word(self.cpu, self.dump, record), rest.next()) {
                (Ok(outer), Some(_)) => record = outer,
                _ => return false,
            }
        }
        let mut frame = MachineFrame::of(last);
        while let Some(mapping) = self.space.mapping(frame.instruction()) {
            let here = mapping.locate(frame.instruction());
            // A runtime's own frames need not have records.
            if self.generated.is_some() && self.tracker.module(here.module).kind() == ModuleKind::Jit {
                return false;
            }
            let has_record = match self.rules.get(self.tracker, here, frame.is_interrupted) {
                Rule::Outermost => return true,
                Rule::Instructions => {
                    let inferred =
                        self.rules.inferred.frame(self.tracker, here, frame.is_interrupted, Direction::FromEntry);
                    inferred.is_some_and(|inferred| inferred.has_record)
                }
                rule => rule.has_frame_record(),
            };
            let next = rest.next().filter(|_| has_record).map(|&address| self.without_signature(address));
            let Some(pc) = next.filter(|pc| self.space.mapping(pc.wrapping_sub(1)).is_some()) else {
                return self.rules.is_start_up(self.tracker, here);
            };
            frame = MachineFrame { pc, is_interrupted: false, sp: None, fp: None };
            self.frames.push(frame);
        }
        false
    }
}
