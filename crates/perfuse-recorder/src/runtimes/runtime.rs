//! What a language's runtime must be able to do.

use super::{Image, Memory};
use crate::model::{Frame, InterpretedFrame, InterpretedFrames};
use perfuse_stacks::{GeneratedCode, Location, MachineFrame, Module, ModuleId, Registers, Space, StackMemory, Tracker};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

/// The runtime of one process. It is dropped when the process ends or execs, and so lets go of all that it holds.
///
/// The process's memory is untrusted. Every walk is bounded, and what cannot be vouched for is left out.
pub(crate) trait Runtime: Debug + Send {
    /// Whether a module that a process has just mapped is this runtime. The runtime may not have started yet.
    fn recognise(candidate: &Candidate<'_>) -> Recognition
    where
        Self: Sized;

    /// What reads the state that is not on the machine stack, if the runtime keeps any.
    fn probe(&self) -> Option<Arc<dyn Probe>> {
        None
    }

    /// Learns when the sample was taken that is about to be unwound.
    fn begin(&mut self, _taken: Instant) {}

    /// What leads the unwinder through the runtime's own frames, if it generates code.
    fn generated_code(&mut self) -> Option<&mut dyn GeneratedCode> {
        None
    }

    /// Names the language's frames of one sample.
    fn frames(&mut self, thread: &Thread<'_>, out: &mut LanguageFrames<'_>) -> Coverage;

    /// Whether a module of the process holds the runtime's own code and none of the user's. Its frames are folded away.
    fn owns(&self, module: &Module) -> bool;
}

/// Stands for a function that cannot be named. Without it, its time would be its caller's, and so would its callees.
pub(crate) const UNKNOWN: &str = "(unknown)";

/// A program or library that may be a runtime.
pub(crate) struct Candidate<'a> {
    pub(crate) pid: u32,
    pub(crate) image: Image<'a>,
}

/// What a module turns out to be.
#[derive(Debug)]
pub(crate) enum Recognition {
    /// Not this runtime, in any process.
    Other,
    /// This runtime, in a version or a build that cannot be read, such as `CPython 3.16`.
    Unsupported(String),
    /// This runtime, as `CPython 3.12`, in a process whose memory we may not read.
    Unreadable(String),
    Found(Box<dyn Runtime>),
}

impl Candidate<'_> {
    /// The runtime that `make` builds on the process's memory, if that can be opened.
    pub(crate) fn found<R: Runtime + 'static>(&self, name: String, make: impl FnOnce(Memory) -> R) -> Recognition {
        match Memory::open(self.pid) {
            Ok(memory) => Recognition::Found(Box::new(make(memory))),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Recognition::Unreadable(name),
            // The process has ended.
            Err(_) => Recognition::Found(Box::new(Ended)),
        }
    }
}

/// Reads a thread's state at the instant of its sample, while the thread cannot run. Every microsecond spent here is taken
/// from the program.
pub(crate) trait Probe: Debug + Send + Sync {
    /// Appends what [`Runtime::frames`] will need, and returns false if that could not be had.
    fn read(&self, tid: u32, sp: u64, out: &mut Vec<u64>) -> bool;
}

/// A thread at the instant of a sample.
pub(crate) struct Thread<'a> {
    /// Innermost first. There is at least one.
    pub(crate) frames: &'a [MachineFrame],
    /// Whether the frames reach the thread's outermost.
    pub(crate) is_whole: bool,
    /// Those of the innermost frame.
    pub(crate) registers: &'a Registers,
    pub(crate) stack: StackMemory<'a>,
    /// What the runtime's [`Probe`] read, if it was at that instant.
    pub(crate) probed: Option<&'a [u64]>,
    pub(crate) processes: &'a Tracker,
    pub(crate) space: &'a Space,
}

impl Thread<'_> {
    /// The module and offset of the instruction that a frame is executing.
    pub(crate) fn locate(&self, frame: &MachineFrame) -> Location {
        self.space.locate(frame.instruction())
    }

    pub(crate) fn module_of(&self, frame: &MachineFrame) -> ModuleId {
        self.locate(frame).module()
    }
}

/// How many of a sample's language frames were named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// All that the machine frames ran, which may be none, as in a thread of the collector.
    Whole,
    /// All, but a JIT compiler describes only some of its instructions: the innermost inlined functions and the line are
    /// those of a nearby one.
    Approximate,
    /// Some or all are left out, since they could not be vouched for.
    Partial,
}

/// A language's frame, and the place among the machine frames of the one that runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub(crate) machine_frame: usize,
    pub(crate) frame: Frame,
}

/// Takes the language's frames of one sample, innermost first.
pub(crate) struct LanguageFrames<'a> {
    pub(crate) known: &'a mut InterpretedFrames,
    pub(crate) placed: &'a mut Vec<Placed>,
}

impl LanguageFrames<'_> {
    /// The frame for a line, which stays valid and can be cached. `None` once a recording has a million distinct ones.
    pub(crate) fn intern(&mut self, frame: InterpretedFrame) -> Option<Frame> {
        self.known.intern(frame)
    }

    /// Adds a frame that is run by `Thread::frames[machine_frame]`, which is folded away with the runtime's own. The
    /// places never fall. One past the last means a machine frame beyond the end of a stack that is not whole.
    pub(crate) fn push(&mut self, machine_frame: usize, frame: Frame) {
        self.placed.push(Placed { machine_frame, frame });
    }

    /// Takes back all frames of this sample.
    pub(crate) fn clear(&mut self) {
        self.placed.clear();
    }
}

/// The runtime of a process that ended before it could be read.
#[derive(Debug)]
struct Ended;

impl Runtime for Ended {
    fn recognise(_: &Candidate<'_>) -> Recognition {
        Recognition::Other
    }

    fn frames(&mut self, _: &Thread<'_>, _: &mut LanguageFrames<'_>) -> Coverage {
        Coverage::Partial
    }

    fn owns(&self, _: &Module) -> bool {
        false
    }
}
