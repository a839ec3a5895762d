//! Where a thread was.

use super::InterpretedId;
use perfuse_records::CpuMode;
use perfuse_stacks::{Status, Stop};

/// One entry of a call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Frame {
    /// The instruction at which machine code was interrupted.
    Instruction {
        /// Whose address it is.
        mode: CpuMode,
        /// The address in memory.
        address: u64,
    },
    /// The instruction after a call, which may already belong to another line or function.
    Return {
        /// Whose address it is.
        mode: CpuMode,
        /// The address in memory.
        address: u64,
    },
    /// A line of a function that a language's runtime runs. [`Context::interpreted`](super::Context::interpreted)
    /// describes it.
    Interpreted(InterpretedId),
    /// No code: it says why the sample has none.
    Marker(Marker),
}

/// Why a sample has no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Marker {
    /// It is an estimate for the CPU time of tasks that ended between two samples.
    ShortLived,
    /// No address could be had, as for a wait that was too short to look at.
    NoStack,
}

impl Marker {
    /// What tables and exports show in place of a function.
    pub fn name(self) -> &'static str {
        match self {
            Self::ShortLived => "[short-lived]",
            Self::NoStack => "[no stack]",
        }
    }
}

impl Frame {
    /// Whose machine code it is, if it is any.
    #[inline]
    pub fn mode(self) -> Option<CpuMode> {
        match self {
            Self::Instruction { mode, .. } | Self::Return { mode, .. } => Some(mode),
            _ => None,
        }
    }

    /// The address as it was in a register or on the stack.
    #[inline]
    pub fn address(self) -> Option<u64> {
        match self {
            Self::Instruction { address, .. } | Self::Return { address, .. } => Some(address),
            _ => None,
        }
    }

    /// An address inside the instruction that was running or calling: the one to look up names and lines by.
    #[inline]
    pub fn lookup_address(self) -> Option<u64> {
        match self {
            Self::Return { address, .. } => Some(address.wrapping_sub(1)),
            _ => self.address(),
        }
    }
}

/// Why a sample has no user stack although one was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// The sink did not [want](super::Sink::wants) it.
    Unwanted,
    /// Too much was [waiting to be unwound](crate::Config::queue_limit).
    QueueFull,
}

/// A call stack.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stack {
    /// Innermost first: the kernel's frames, then the program's. A sink always gets at least one.
    pub frames: Vec<Frame>,
    /// Whether the frames reach the thread's outermost.
    pub status: Status,
    /// Why unwinding ended early, if it did.
    pub stop: Option<Stop>,
    /// Why the program's part was not unwound at all, if it was not.
    pub skipped: Option<Skip>,
}

impl Default for Stack {
    fn default() -> Self {
        Self::new(Vec::new(), Status::None)
    }
}

impl Stack {
    /// What exports show as the root of a stack that lacks its outer frames.
    pub const TRUNCATED: &'static str = "[truncated]";

    /// A stack of these frames, innermost first.
    pub fn new(frames: Vec<Frame>, status: Status) -> Self {
        Self { frames, status, stop: None, skipped: None }
    }

    /// The stack of a sample that has no code.
    pub fn marker(marker: Marker) -> Self {
        Self::new(vec![Frame::Marker(marker)], Status::None)
    }

    /// The innermost frame.
    #[inline]
    pub fn leaf(&self) -> Frame {
        self.frames.first().copied().unwrap_or(Frame::Marker(Marker::NoStack))
    }

    /// Adds machine code on the outside, from a chain as the kernel makes them: an instruction, then return addresses.
    #[inline]
    pub fn push_chain(&mut self, mode: CpuMode, addresses: impl IntoIterator<Item = u64>) {
        let mut addresses = addresses.into_iter();
        self.frames.extend(addresses.next().map(|address| Frame::Instruction { mode, address }));
        self.frames.extend(addresses.map(|address| Frame::Return { mode, address }));
    }

    /// Removes all frames, and keeps their room.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.frames.clear();
        self.status = Status::None;
        self.stop = None;
        self.skipped = None;
    }

    /// Says that the callers were not all seen at the instant of the sample.
    pub(crate) fn mark_inferred(&mut self) {
        if self.status == Status::Complete {
            self.status = Status::Joined;
        }
    }
}
