//! The one error type of the crate.

use crate::system;
use std::{fmt, io};

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. It displays as a whole message, with the cause and the cure; programs match on its
/// [`kind`](Self::kind).
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    errno: Option<i32>,
}

/// The cause of an [`Error`]. The kernel has one `EINVAL` and one `EACCES` for most of these; they are told apart by
/// probing, after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not in the syntax of events.
    EventSyntax,
    /// No event, PMU, tracepoint or term has this name.
    UnknownEvent,
    /// The machine has no hardware counters, as is usual in a virtual one.
    NoPmu,
    /// The event is well formed, but this CPU or kernel does not have it.
    UnsupportedEvent,
    /// A probe names a file or a function that does not exist or cannot be probed.
    NoSuchSymbol,
    /// Tracepoints need tracefs, and it is not mounted.
    TracefsNotMounted,
    /// Tracefs is mounted, but closed to this user.
    TracefsDenied,
    /// An optional library of the system is not installed.
    MissingLibrary,
    /// `kernel.perf_event_paranoid` forbids this.
    Paranoid,
    /// This needs a capability, whatever the paranoid level.
    MissingCapability,
    /// A seccomp filter, such as a container's, blocks the system call.
    Seccomp,
    /// A security module or the kernel's lockdown forbids this.
    SecurityPolicy,
    /// The process belongs to another user, or is protected from being traced.
    NotOwner,
    /// The kernel does not know an option, or was built without perf events.
    KernelTooOld,
    /// The sampling rate is above `kernel.perf_event_max_sample_rate`.
    RateTooHigh,
    /// A call chain or a copy of the stack is larger than the kernel allows.
    StackTooDeep,
    /// A ring does not fit in the memory that this user may lock.
    LockedMemory,
    /// There are too many open descriptors.
    FileLimit,
    /// All of the CPU's breakpoint registers are in use.
    NoBreakpointSlot,
    /// The CPU cannot watch this address, length or kind of access.
    InvalidBreakpoint,
    /// The group has more events than the PMU has counters, or than the kernel reads at once.
    GroupTooLarge,
    /// These events cannot be in one group.
    InvalidGroup,
    /// The process or thread does not exist, or has ended.
    NoSuchProcess,
    /// The machine has no CPU of this number.
    NoSuchCpu,
    /// The CPU is offline.
    CpuOffline,
    /// The cgroup does not exist, or cannot be measured.
    NoSuchCgroup,
    /// This works only when it is bound to a CPU.
    NeedsCpu,
    /// The kernel refused a filter.
    InvalidFilter,
    /// An option has a wrong value, or contradicts another.
    InvalidOption,
    /// The event exists, but not with this option.
    UnsupportedOption,
    /// The descriptor is no BPF program that fits the event.
    InvalidBpf,
    /// Something else has the exclusive use of the PMU.
    Busy,
    /// The program to run was not found.
    ProgramNotFound,
    /// The program to run was found, but cannot be executed.
    ProgramNotExecutable,
    /// The value was made before a `fork`, and is of no use in the child.
    Forked,
    /// The events count only the thread that opened them, and another was to be measured.
    OtherThread,
    /// A cost is over its budget.
    OverBudget,
    /// A count is missing or has a doubt, so it cannot be held against a budget.
    Doubtful,
    /// A ring holds something that is no record.
    CorruptRing,
    /// Any other failure of the operating system.
    Io,
}

impl Error {
    /// An error whose whole text is `message`, which should give the cause and the cure.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), errno: None }))
    }

    /// A failure of an ordinary system call. `what` reads like "cannot open /x".
    #[cold]
    pub(crate) fn os(what: &str, error: io::Error) -> Self {
        let new = match error.raw_os_error() {
            Some(libc::EMFILE) => {
                let system::FileLimits { soft, hard } = system::file_limits();
                let cure = if soft < hard {
                    format!("raise it with `ulimit -n {hard}`")
                } else {
                    "raise its hard limit, or measure fewer events, threads or CPUs".into()
                };
                Self::new(ErrorKind::FileLimit, format!("{what}: the limit of {soft} open files is reached; {cure}"))
            }
            Some(libc::ENFILE) => Self::new(
                ErrorKind::FileLimit,
                format!("{what}: the whole system has too many open files; raise the sysctl fs.file-max"),
            ),
            _ => Self::new(ErrorKind::Io, format!("{what}: {error}")),
        };
        new.with_errno(error.raw_os_error())
    }

    pub(crate) fn with_errno(mut self, errno: Option<i32>) -> Self {
        self.0.errno = errno;
        self
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message without the event that could not be opened, so that events which failed alike read alike.
    #[doc(hidden)]
    pub fn reason(&self) -> &str {
        let message = &self.0.message;
        message.strip_prefix("cannot open ").and_then(|rest| rest.split_once(": ")).map_or(message, |(_, why)| why)
    }

    /// What the kernel answered, if it was asked.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.errno
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// `main` and `unwrap` print this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.0.message, self.0.kind)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = error.raw_os_error().map_or(io::ErrorKind::Other, |errno| Self::from_raw_os_error(errno).kind());
        Self::new(kind, error)
    }
}
