//! What to measure.

use crate::child::HeldChild;
use std::{fmt, path::PathBuf};

/// Whose events are measured.
///
/// The kernel's own `pid` argument names a single thread. The targets that are processes cover all their threads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The thread that opens the events.
    #[default]
    ThisThread,
    /// Every thread of this process, and the threads and processes that they start.
    ThisProcess,
    /// One thread of any process, by its id.
    Thread(u32),
    /// Every thread of a running process, and the threads and processes that they start.
    Process(u32),
    /// A process that has yet to call `exec`, such as a [`HeldChild`], with all that it starts. The events enable
    /// themselves at the `exec`.
    Child(u32),
    /// All that runs on one CPU.
    Cpu(u32),
    /// All that runs on the CPUs that are online.
    AllCpus,
    /// The threads of a cgroup and of those below it. See [`system::cgroup_path`](crate::system::cgroup_path) for how
    /// it is named.
    Cgroup(PathBuf),
}

impl From<&HeldChild> for Target {
    fn from(child: &HeldChild) -> Self {
        Self::Child(child.pid())
    }
}

impl From<&std::process::Child> for Target {
    fn from(child: &std::process::Child) -> Self {
        Self::Process(child.id())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThisThread => f.write_str("this thread"),
            Self::ThisProcess => f.write_str("this process"),
            Self::Thread(tid) => write!(f, "thread {tid}"),
            Self::Process(pid) | Self::Child(pid) => write!(f, "process {pid}"),
            Self::Cpu(cpu) => write!(f, "CPU {cpu}"),
            Self::AllCpus => f.write_str("all CPUs"),
            Self::Cgroup(path) => write!(f, "cgroup {}", path.display()),
        }
    }
}
