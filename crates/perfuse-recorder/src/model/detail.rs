//! What a sample of one of the recorder's own events says besides its amount.

use std::fmt;
use std::str::FromStr;

/// What is known of a sample of a wait, a timed call or the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// Nothing: it is of another event, or of another tool's recording.
    #[default]
    None,
    /// Its thread was off the CPU, until the sample's time.
    Wait(Wait),
    /// Its thread has woken another, whose wait is delivered when that gets a CPU.
    Wakeup {
        /// The thread that was woken.
        tid: u32,
    },
    /// A call of its innermost function has ended.
    Call(Call),
    /// Its thread has allocated memory.
    Allocation(Allocation),
    /// An allocation has been freed.
    Free {
        /// As in [`Allocation::block`].
        block: u32,
    },
}

/// A wait, or a piece of a long one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "built in place")]
pub struct Wait {
    /// What the thread was blocked on.
    pub kind: WaitKind,
    /// The nanoseconds at its end in which the thread could have run. For one that was preempted, that is all of them.
    pub runnable: u64,
    /// Another piece follows.
    pub goes_on: bool,
}

/// How a timed call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// It returned.
    Returned,
    /// It returned on another thread than it began on, as a goroutine or a coroutine can.
    Moved,
    /// It was not seen to return, and has no duration.
    Unfinished,
}

/// A sampled allocation, which also stands for like ones that were not sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "built in place")]
pub struct Allocation {
    /// Its number within the recording; 0 if its free will not be seen.
    pub block: u32,
    /// How many allocations it stands for.
    pub objects: u32,
    /// It is so large that it was sure to be sampled, and stands for itself alone.
    pub is_exact: bool,
}

/// Why a thread was off the CPU. Recordings have the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WaitKind {
    /// Blocked, on something else or on what is not known.
    Other = 0,
    /// For a mutex, a semaphore or the lock of a file.
    Lock = 1,
    /// For a condition variable, a channel or a parked thread's wake-up.
    Condition = 2,
    /// For any of several descriptors, as in `poll` or `epoll_wait`, or for a connection.
    Poll = 3,
    /// At a condition or a poll where threads spend nearly all their time, as those of a pool do.
    Idle = 4,
    /// For a file or a disk.
    File = 5,
    /// For a socket.
    Network = 6,
    /// For a pipe.
    Pipe = 7,
    /// For a time to pass, or for a signal.
    Sleep = 8,
    /// For a process or a thread to end.
    Child = 9,
    /// For a page of memory.
    PageFault = 10,
    /// For a CPU, which includes a cgroup's throttling.
    Runnable = 11,
}

impl WaitKind {
    /// All of them, by their numbers.
    pub const ALL: [Self; 12] = [
        Self::Other,
        Self::Lock,
        Self::Condition,
        Self::Poll,
        Self::Idle,
        Self::File,
        Self::Network,
        Self::Pipe,
        Self::Sleep,
        Self::Child,
        Self::PageFault,
        Self::Runnable,
    ];

    /// Its name in tables and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::Lock => "lock",
            Self::Condition => "condition",
            Self::Poll => "poll",
            Self::Idle => "idle",
            Self::File => "file",
            Self::Network => "network",
            Self::Pipe => "pipe",
            Self::Sleep => "sleep",
            Self::Child => "child",
            Self::PageFault => "page-fault",
            Self::Runnable => "runnable",
        }
    }
}

impl fmt::Display for WaitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for WaitKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == text);
        found.ok_or_else(|| format!("the kinds of wait are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
