//! What the calling thread is allowed.

use super::field;
use std::{fmt, fs};

/// A capability that bears on perf events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Capability {
    /// `CAP_IPC_LOCK` lifts the limit on the size of rings.
    IpcLock = 14,
    /// `CAP_SYS_PTRACE` opens other users' processes.
    SysPtrace = 19,
    /// `CAP_SYS_ADMIN` passes every paranoid level.
    SysAdmin = 21,
    /// `CAP_SYSLOG` shows the addresses of the kernel's symbols.
    Syslog = 34,
    /// `CAP_PERFMON` passes the paranoid levels up to 2.
    Perfmon = 38,
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::IpcLock => "CAP_IPC_LOCK",
            Self::SysPtrace => "CAP_SYS_PTRACE",
            Self::SysAdmin => "CAP_SYS_ADMIN",
            Self::Syslog => "CAP_SYSLOG",
            Self::Perfmon => "CAP_PERFMON",
        })
    }
}

/// Whether the calling thread has a capability in a way that counts: those of a user namespace, as in a rootless
/// container, mean nothing to perf events.
#[doc(hidden)]
pub fn has_capability(capability: Capability) -> bool {
    let effective = field("/proc/thread-self/status", "CapEff").and_then(|bits| u64::from_str_radix(&bits, 16).ok());
    let nested = || {
        let map = fs::read_to_string("/proc/self/uid_map");
        map.is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
    };
    effective.is_some_and(|bits| bits >> capability as u32 & 1 == 1) && !nested()
}

/// Whether the calling thread runs under a seccomp filter, whatever that filter allows.
pub(crate) fn has_seccomp_filter() -> bool {
    field("/proc/thread-self/status", "Seccomp").is_some_and(|mode| mode == "2")
}
