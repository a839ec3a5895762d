//! How far a stack was followed.

use std::fmt;

/// Whether a stack reaches the start of its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It ends in the thread's outermost frame.
    Complete,
    /// It does, but its outer part is not of the very instant of the sample, as with a precise event or in an old
    /// recording.
    Joined,
    /// Outer frames are missing.
    Truncated,
    /// There is no user stack, as in a kernel thread.
    None,
}

/// Why a stack is truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The stack is deeper than what was copied of it.
    EndOfDump,
    /// A frame's code is in no known mapping.
    NoMapping,
    /// A frame's binary is not at hand, and the code keeps no frame pointer.
    NoFile,
    /// A frame's code has neither an unwind table nor a frame pointer.
    NoRule,
    /// The table for a frame does not fit the registers or the stack.
    BadFrame,
    /// There are more than [`Unwinder::MAX_FRAMES`](crate::Unwinder::MAX_FRAMES).
    TooDeep,
    /// There is no unwinder for the architecture or word size of the process, or the sample has no registers.
    Unsupported,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EndOfDump => "the stack is deeper than its dump",
            Self::NoMapping => "code outside every known mapping",
            Self::NoFile => "a binary is missing or has changed",
            Self::NoRule => "code with neither unwind tables nor frame pointers",
            Self::BadFrame => "an unwind table does not fit the stack",
            Self::TooDeep => "too many frames",
            Self::Unsupported => "no unwinder for this architecture",
        })
    }
}

/// The outcome of unwinding one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwound {
    pub(crate) status: Status,
    pub(crate) stop: Option<Stop>,
    pub(crate) stack_needed: u32,
}

impl Unwound {
    /// Whether the stack reaches the start of its thread.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why not, if it is truncated.
    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    /// How large a dump this sample needed, in bytes. If the dump was too small this is an estimate.
    pub fn stack_needed(&self) -> u32 {
        self.stack_needed
    }
}
