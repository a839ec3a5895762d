//! From a sample as the kernel wrote it to a [`Stack`].

use super::root::RootCheck;
use super::stored_frames::StoredFrames;
use super::weave::{MachineStack, Weave};
use super::{callchain, stored_status};
use crate::model::{Context, Frame, Marker, Stack, Task};
use crate::runtimes::{Coverage, Runtimes};
use perfuse::sample::Clock;
use perfuse_records::{CpuMode, Sample};
use perfuse_stacks::{Crew, Dump, ModuleId, Observed, Region, StackMemory, Status, Stop, Unwinder, Walked};
use perfuse_sys::{Arch, PERF_SAMPLE_BRANCH_CALL_STACK, perf_event_attr};
use std::time::{Duration, Instant};

/// The kernel's default limit on the length of a call chain.
const KERNEL_CHAIN_LIMIT: usize = 127;
/// More threads that walk dumps would wait for the one that delivers the samples.
const MOST_THREADS: usize = 8;

/// The registers that the unwinder needs, if there is one for this machine.
pub(crate) fn register_mask() -> Option<u64> {
    Unwinder::register_mask(Arch::HOST?)
}

/// How much of a stack is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Only the sampled instruction.
    Leaf,
    /// That, and its callers in the kernel.
    Kernel,
    Whole,
}

/// Who opened the events, which decides what it means if a sample has no frame of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// We did, and asked for those frames: so there were none.
    Live,
    /// Any tool may have, and may have left them out.
    File,
}

/// What was read of a thread at the instant of its sample, besides the sample.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capture {
    /// Its stack outside the dump.
    pub(crate) beyond: Vec<Region>,
    /// What its runtime's [`Probe`](crate::runtimes::Probe) read.
    pub(crate) probed: Option<Vec<u64>>,
}

/// A thread that is blocked, as `/proc` shows it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocked<'a> {
    pub(crate) task: Task,
    pub(crate) pc: u64,
    pub(crate) sp: u64,
    /// Its stack from `sp` up.
    pub(crate) dump: &'a [u8],
    pub(crate) capture: Option<&'a Capture>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outcome {
    /// How many bytes of a dump the stack needed, if there was a dump.
    pub(crate) dump_needed: Option<u32>,
    /// The registers are of an earlier moment than the dump.
    pub(super) has_skidded: bool,
    pub(crate) language_frames: Option<Coverage>,
}

#[derive(Debug)]
pub(super) struct Unwind {
    origin: Origin,
    unwinder: Option<Unwinder>,
    pub(super) crew: Crew,
    /// The last dump's.
    pub(super) walked: Walked,
    root_check: RootCheck,
    /// Those of a live source.
    pub(super) runtimes: Runtimes,
    weave: Weave,
    /// Those of a file.
    pub(super) stored_frames: StoredFrames,
    /// Room for the words of a chain.
    chain: Vec<u64>,
}

impl Unwind {
    pub(super) fn new(arch: Option<Arch>, origin: Origin) -> Self {
        Self {
            origin,
            unwinder: arch.map(Unwinder::new),
            crew: Crew::new(MOST_THREADS),
            walked: Walked::default(),
            root_check: RootCheck::default(),
            runtimes: Runtimes::default(),
            weave: Weave::default(),
            stored_frames: StoredFrames::default(),
            chain: Vec::new(),
        }
    }

    pub(super) fn release(&mut self, modules: &[ModuleId]) {
        self.unwinder.iter_mut().for_each(|unwinder| unwinder.release(modules));
        self.crew.release(modules);
    }

    pub(super) fn clear(&mut self) {
        self.unwinder.iter_mut().for_each(Unwinder::clear);
        self.crew.clear();
    }

    pub(super) fn walk_ahead(&mut self, context: &Context, mut dumps: Vec<Dump>) {
        let Some(unwinder) = &mut self.unwinder else { return };
        // A runtime that leads the way through its code does so for one sample after the other.
        let mut is_led = |pid| self.runtimes.of(pid).is_some_and(|runtime| runtime.generated_code().is_some());
        dumps.retain(|Dump { sample, .. }| has_dump(sample) && !sample.pid().is_some_and(&mut is_led));
        self.crew.walk(unwinder, context.processes(), &dumps);
    }

    #[inline]
    pub(super) fn sample(
        &mut self,
        context: &mut Context,
        event: usize,
        sample: &Sample,
        capture: Option<&Capture>,
        extent: Extent,
        stack: &mut Stack,
    ) -> Outcome {
        stack.clear();
        let misc = sample.record().misc();
        if stored_status::is_estimate(misc) {
            stack.frames.push(Frame::Marker(Marker::ShortLived));
            return Outcome::default();
        }
        let mode = mode_of(context, sample);
        let has_ip = sample.ip().is_some_and(|ip| ip != 0);
        if (extent != Extent::Leaf || !has_ip)
            && let Some(chain) = sample.callchain()
        {
            callchain::append(stack, chain, mode, &self.stored_frames);
        }
        if extent == Extent::Kernel {
            callchain::remove_user_frames(stack);
        }
        let interrupted = stack.frames.first().copied();
        if interrupted.is_none() && !has_ip && sample.user_stack().is_none() {
            stack.frames.push(Frame::Marker(Marker::NoStack));
            return Outcome::default();
        }
        if sample.ip().is_some() || interrupted.is_none() {
            callchain::set_leaf(stack, mode, sample.ip().unwrap_or(0));
        }
        if extent != Extent::Whole {
            return Outcome::default();
        }

        let attr = context.events[event].attr();
        if let Some(status) = stored_status::status(misc) {
            stack.status = status;
        } else if has_dump(sample) {
            let is_precise = attr.precise_ip() > 0 && mode == CpuMode::User;
            return if is_precise {
                self.precise_dump(context, sample, capture, interrupted, stack)
            } else {
                self.dump(context, sample, capture, stack)
            };
        } else if self.follow_branches(attr, sample, stack) || interrupted.is_some() {
            stack.status = self.judge(context, sample.pid(), stack);
        }
        Outcome::default()
    }

    fn dump(
        &mut self,
        context: &mut Context,
        sample: &Sample,
        capture: Option<&Capture>,
        stack: &mut Stack,
    ) -> Outcome {
        let Some(unwinder) = &mut self.unwinder else {
            stack.status = Status::Truncated;
            return Outcome::default();
        };
        let beyond = capture.map_or(&[][..], |capture| &capture.beyond);
        let mut runtime = sample.pid().and_then(|pid| self.runtimes.of(pid));
        if let Some(runtime) = &mut runtime {
            runtime.begin(instant_of(context, sample));
        }
        let generated = runtime.as_mut().and_then(|runtime| runtime.generated_code());
        let tracker = context.processes();
        let walked = &mut self.walked;
        let found = if generated.is_none() { self.crew.take(tracker, sample, walked) } else { None };
        let unwound =
            found.unwrap_or_else(|| unwinder.unwind_observed(tracker, sample, Observed { beyond, generated }, walked));
        let mut outcome = Outcome { dump_needed: Some(unwound.stack_needed()), ..Outcome::default() };
        if self.walked.chain.is_empty() && self.origin == Origin::File {
            stack.status = self.judge(context, sample.pid(), stack);
            return outcome;
        }
        // In the middle of an `exec`, the kernel's chain still ends in the program that has gone.
        if self.walked.chain.is_empty() && stack.leaf().mode() != Some(CpuMode::User) {
            callchain::remove_user_frames(stack);
        }
        callchain::replace_user_callers(stack, &self.walked.chain);
        stack.status = unwound.status();
        stack.stop = unwound.stop();

        if let Some((runtime, pid)) = runtime.zip(sample.pid()) {
            let sp = self.walked.registers.and_then(|registers| registers.sp()).unwrap_or(0);
            let memory = StackMemory::new(sp, sample.user_stack().unwrap_or_default(), beyond);
            let probed = capture.and_then(|capture| capture.probed.as_deref());
            let machine = MachineStack { pid, walked: &self.walked, memory, probed };
            outcome.language_frames = Some(self.weave.weave(runtime, &machine, context, stack));
            self.weave.note_scripts(self.runtimes.launch(pid), context);
        }
        outcome
    }

    /// The hardware saves a precise sample's registers at the event, but the kernel copies the stack at the interrupt,
    /// where its own chain begins. Had the function returned or called by then, the two would make a stack that never was.
    #[cold]
    fn precise_dump(
        &mut self,
        context: &mut Context,
        sample: &Sample,
        capture: Option<&Capture>,
        interrupted: Option<Frame>,
        stack: &mut Stack,
    ) -> Outcome {
        let leaf = stack.leaf();
        let has_left = interrupted.is_some_and(|later| !same_function(context, sample.pid(), leaf, later));
        stack.frames.truncate(1);
        if has_left {
            stack.status = Status::Truncated;
            stack.stop = Some(Stop::BadFrame);
            return Outcome { has_skidded: true, ..Outcome::default() };
        }
        let outcome = self.dump(context, sample, capture, stack);
        stack.mark_inferred();
        Outcome { has_skidded: true, ..outcome }
    }

    /// Takes the program's frames from the hardware's record of calls (`--call-graph lbr`), if there is one.
    fn follow_branches(&mut self, attr: &perf_event_attr, sample: &Sample, stack: &mut Stack) -> bool {
        if attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK == 0 {
            return false;
        }
        let Some(calls) = sample.branches() else { return false };
        let Some(last) = calls.iter().next() else { return false };
        self.chain.clear();
        self.chain.push(last.to());
        // One past the start of a call serves as its return address.
        self.chain.extend(calls.iter().map(|call| call.from().wrapping_add(1)));
        callchain::replace_user_callers(stack, &self.chain);
        true
    }

    /// How far a stack reaches, if nothing but its addresses tells.
    #[inline]
    fn judge(&mut self, context: &Context, pid: Option<u32>, stack: &Stack) -> Status {
        if stack.frames.iter().rev().any(|frame| frame.mode() == Some(CpuMode::User)) {
            let Some(unwinder) = &mut self.unwinder else { return Status::Truncated };
            return self.root_check.status(context, unwinder, pid, &stack.frames);
        }
        let is_whole_kernel_thread =
            context.has_no_mappings(pid) && (2..KERNEL_CHAIN_LIMIT).contains(&stack.frames.len());
        match self.origin {
            Origin::Live => Status::None,
            Origin::File if is_whole_kernel_thread => Status::Complete,
            Origin::File => Status::Truncated,
        }
    }

    pub(super) fn blocked(&mut self, context: &mut Context, thread: Blocked, stack: &mut Stack) -> Outcome {
        let Blocked { task: Task { pid, .. }, pc, capture, .. } = thread;
        *stack = Stack::new(vec![Frame::Instruction { mode: CpuMode::User, address: pc }], Status::None);
        let Some(unwinder) = &mut self.unwinder else { return Outcome::default() };
        let memory = StackMemory::new(thread.sp, thread.dump, capture.map_or(&[], |capture| &capture.beyond));
        let mut runtime = self.runtimes.of(pid);
        if let Some(runtime) = &mut runtime {
            runtime.begin(Instant::now());
        }
        let generated = runtime.as_mut().and_then(|runtime| runtime.generated_code());
        let unwound = unwinder.unwind_blocked(context.processes(), pid, pc, memory, generated, &mut self.walked);
        callchain::replace_user_callers(stack, &self.walked.chain);
        stack.status = unwound.status();
        stack.stop = unwound.stop();
        let probed = capture.and_then(|capture| capture.probed.as_deref());
        let machine = MachineStack { pid, walked: &self.walked, memory, probed };
        let language_frames = runtime.map(|runtime| self.weave.weave(runtime, &machine, context, stack));
        self.weave.note_scripts(self.runtimes.launch(pid), context);
        Outcome { dump_needed: Some(unwound.stack_needed()), has_skidded: false, language_frames }
    }
}

#[inline]
fn has_dump(sample: &Sample) -> bool {
    sample.user_stack().is_some() && sample.user_registers().is_some()
}

/// When a live sample was taken.
fn instant_of(context: &Context, sample: &Sample) -> Instant {
    let clock = Clock::from_id(context.events[0].attr().clockid);
    let age = clock.zip(sample.time()).map_or(0, |(clock, time)| clock.now().saturating_sub(time));
    let now = Instant::now();
    now.checked_sub(Duration::from_nanos(age)).unwrap_or(now)
}

/// Whose the sampled address is. Old recordings may not say.
#[inline]
fn mode_of(context: &Context, sample: &Sample) -> CpuMode {
    let is_kernel = || sample.ip().is_some_and(|ip| context.processes().kernel().mapping(ip).is_some());
    match sample.cpu_mode() {
        CpuMode::Unknown if is_kernel() => CpuMode::Kernel,
        CpuMode::Unknown => CpuMode::User,
        mode => mode,
    }
}

/// Whether two frames are known to be in one function of the program.
fn same_function(context: &Context, pid: Option<u32>, first: Frame, second: Frame) -> bool {
    match (pid, first, second) {
        _ if first == second => true,
        (Some(pid), Frame::Instruction { address, .. }, Frame::Instruction { mode: CpuMode::User, address: other }) => {
            context.processes().same_function(pid, address, other)
        }
        _ => false,
    }
}
