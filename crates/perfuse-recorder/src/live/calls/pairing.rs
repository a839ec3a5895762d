//! Which start an end belongs to.
//!
//! At a function's return the stack pointer and the return address are as they were at its start. So recursion and
//! threads pair by themselves, and a call that was left by an exception or a `longjmp` is never ended by another's
//! return. Go moves its stacks, so there the calls are kept by goroutine.

use super::Probes;
use crate::model::{Call, Context, Derived, Frame, Stack, Task};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, Sample};
use perfuse_stacks::Status;
use perfuse_sys::Arch;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Past this many calls that have not ended, a new one counts as unfinished.
const MOST_OPEN: usize = 1 << 20;

const IS_X86: bool = matches!(Arch::HOST, Some(Arch::X86_64));
/// By perf's numbers: r14 or x28, in which Go keeps the goroutine.
const GOROUTINE: u32 = if IS_X86 { 22 } else { 28 };
const LINK: u32 = 30;
/// What a return takes off the stack.
const POPPED: u64 = if IS_X86 { 8 } else { 0 };
/// On AArch64 the bits above these may be a signature.
const ADDRESS_MASK: u64 = (1 << if IS_X86 { 57 } else { 48 }) - 1;

/// A thread at a probe.
#[derive(Clone, Copy, Debug)]
pub(in crate::live) struct Hit {
    task: Task,
    time: u64,
    address: u64,
    sp: u64,
    /// Where a return from here would lead.
    return_address: u64,
    goroutine: u64,
}

impl Hit {
    pub(in crate::live) fn of(sample: &Sample, task: Task, time: u64) -> Option<Self> {
        let registers = sample.user_registers()?;
        let on_stack = || Some(u64::from_ne_bytes(*sample.user_stack()?.first_chunk()?));
        let return_address = if IS_X86 { on_stack() } else { registers.get(LINK) };
        Some(Self {
            task,
            time,
            address: sample.ip()?,
            sp: registers.get(Arch::HOST?.stack_pointer()?)?,
            return_address: return_address.unwrap_or(0) & ADDRESS_MASK,
            goroutine: registers.get(GOROUTINE)?,
        })
    }
}

/// A call that is over.
#[derive(Clone, Copy, Debug)]
pub(in crate::live) struct Ended {
    start: Hit,
    pub(in crate::live) how: Call,
}

impl Ended {
    /// The thread that it began on.
    pub(in crate::live) fn task(&self) -> Task {
        self.start.task
    }

    pub(in crate::live) fn duration(&self, end: u64) -> u64 {
        if self.how == Call::Unfinished { 0 } else { end.saturating_sub(self.start.time) }
    }

    /// Its function and its caller, and then what the stack at its end has beyond that.
    pub(in crate::live) fn stack(&self, at_end: Option<&Stack>, stack: &mut Stack) {
        let mode = CpuMode::User;
        let caller = Frame::Return { mode, address: self.start.return_address };
        stack.clear();
        stack.frames.push(Frame::Instruction { mode, address: self.start.address });
        let Some(at_end) = at_end else {
            stack.status = Status::Truncated;
            return stack.frames.push(caller);
        };
        stack.status = at_end.status;
        stack.stop = at_end.stop;
        let is_caller = |frame: &Frame| frame.address() == caller.address();
        let innermost = at_end.frames.iter().position(|frame| frame.mode().is_some()).unwrap_or(0);
        if at_end.frames.get(innermost).is_some_and(is_caller) {
            stack.frames.extend(at_end.frames.iter().map(|frame| if is_caller(frame) { caller } else { *frame }));
            return;
        }
        let outer = at_end.frames.get(innermost + 1..).unwrap_or_default();
        // Frame pointers pass over the caller, since the function has given up its frame.
        if !outer.iter().find(|frame| frame.mode().is_some()).is_some_and(is_caller) {
            stack.frames.push(caller);
        }
        stack.frames.extend(outer);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Stack { pid: u32, sp: u64 },
    Goroutine { pid: u32, address: u64 },
}

#[derive(Clone, Copy, Debug, Default)]
struct Traits {
    is_go: bool,
    loops_to_entry: bool,
}

#[derive(Debug)]
pub(in crate::live) struct Calls {
    /// By the offset of the entry; only of the functions that have any.
    traits: FxHashMap<u64, Traits>,
    /// Oldest first. A place on a stack has several if one timed function jumps to another.
    open: FxHashMap<Place, Vec<Hit>>,
    open_count: usize,
    /// Those that the last step has ended.
    pub(in crate::live) ended: Vec<Ended>,
    with_unseen_exits: Vec<Arc<str>>,
    begun: u64,
    unfinished: u64,
    pub(in crate::live) without_stack: u64,
}

impl Calls {
    pub(in crate::live) fn new(probes: &Probes) -> Self {
        let special = probes.functions.iter().filter(|it| it.is_go || it.loops_to_entry);
        Self {
            traits: special
                .map(|it| (it.entry.offset, Traits { is_go: it.is_go, loops_to_entry: it.loops_to_entry }))
                .collect(),
            open: FxHashMap::default(),
            open_count: 0,
            ended: Vec::new(),
            with_unseen_exits: probes.with_unseen_exits(),
            begun: 0,
            unfinished: 0,
            without_stack: 0,
        }
    }

    pub(in crate::live) fn enter(&mut self, hit: Hit, context: &Context) {
        let pid = hit.task.pid;
        let offset = || context.processes().space(pid).locate(hit.address).offset();
        let traits = if self.traits.is_empty() { None } else { self.traits.get(&offset()).copied() };
        let Traits { is_go, loops_to_entry } = traits.unwrap_or_default();
        let place =
            if is_go { Place::Goroutine { pid, address: hit.goroutine } } else { Place::Stack { pid, sp: hit.sp } };
        let is_here = |open: &Hit| open.sp == hit.sp;
        let is_repeated =
            |open: &Hit| is_here(open) && open.address == hit.address && open.return_address == hit.return_address;
        if loops_to_entry && self.open.get(&place).is_some_and(|open| open.iter().any(is_repeated)) {
            return;
        }
        self.begun += 1;
        if self.open_count >= MOST_OPEN {
            return self.abandon([hit]);
        }
        let open = self.open.entry(place).or_default();
        let is_left =
            |open: &mut Hit| is_repeated(open) || (is_here(open) && open.return_address != hit.return_address);
        let left: Vec<_> = open.extract_if(.., is_left).collect();
        open.push(hit);
        self.open_count = self.open_count + 1 - left.len();
        self.abandon(left);
    }

    /// Takes a return, or the instruction after a call.
    pub(in crate::live) fn leave(&mut self, hit: Hit) {
        let pid = hit.task.pid;
        let after_return = Hit { sp: hit.sp.wrapping_sub(POPPED), return_address: hit.address, ..hit };
        for end in [after_return, hit] {
            self.finish(Place::Stack { pid, sp: end.sp }, end);
            if !self.traits.is_empty() {
                self.finish(Place::Goroutine { pid, address: end.goroutine }, end);
            }
        }
    }

    fn finish(&mut self, place: Place, end: Hit) {
        let Some(open) = self.open.get_mut(&place) else { return };
        let is_from_there = |start: &Hit| start.return_address == end.return_address;
        let unmoved = open.iter().position(|start| is_from_there(start) && start.sp == end.sp);
        let Some(first) = unmoved.or_else(|| open.iter().rposition(is_from_there)) else { return };
        let sp = open[first].sp;
        self.open_count -= open.len() - first;
        for start in open.drain(first..).rev() {
            let how = match start {
                // It was called from the one that ends, and left by a panic.
                _ if start.sp != sp => Call::Unfinished,
                _ if start.task != end.task => Call::Moved,
                _ => Call::Returned,
            };
            self.unfinished += u64::from(how == Call::Unfinished);
            self.ended.push(Ended { start, how });
        }
        if open.is_empty() {
            self.open.remove(&place);
        }
    }

    fn abandon(&mut self, calls: impl IntoIterator<Item = Hit>) {
        for start in calls {
            self.unfinished += 1;
            self.ended.push(Ended { start, how: Call::Unfinished });
        }
    }

    /// Gives up the calls of one process, or of all: after samples were lost, a start may meet a later call's end.
    pub(in crate::live) fn abandon_all(&mut self, pid: Option<u32>) {
        let is_meant = |_: &Place, open: &mut Vec<Hit>| pid.is_none_or(|pid| open[0].task.pid == pid);
        let left: Vec<_> = self.open.extract_if(is_meant).flat_map(|(_, open)| open).collect();
        self.open_count -= left.len();
        self.abandon(left);
    }

    pub(in crate::live) fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let jumps = match &self.with_unseen_exits[..] {
            [] => String::new(),
            names => format!("; or {} ended by a jump that could not be followed", names.join(", ")),
        };
        let doubts = [
            Doubt::new(Kind::UNFINISHED_CALLS).part(self.unfinished, self.begun).detail(jumps),
            Doubt::new(Kind::CALLS_WITHOUT_STACK).part(self.without_stack, self.begun),
        ];
        doubts.into_iter().filter(|doubt| doubt.amount > Some(0)).map(|doubt| doubt.event(Derived::Calls.name()))
    }
}
