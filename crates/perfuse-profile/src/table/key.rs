//! The columns that a table can be grouped by.

use std::fmt;
use std::str::FromStr;

/// What tells the rows of a [`Table`](crate::Table) apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Key {
    /// The name of the thread at the time of the sample.
    Comm,
    /// The command line of the process. Needs [`Options::command_lines`](crate::Options::command_lines).
    Cmdline,
    /// The process.
    Pid,
    /// The thread.
    Tid,
    /// The CPU. Needs [`Options::cpus`](crate::Options::cpus).
    Cpu,
    /// The label of the scope or task that was running.
    Label,
    /// What a thread waited for: the [`WaitKind`](crate::WaitKind).
    Wait,
    /// The program or library.
    Dso,
    /// Whose code it is: its [`CodeKind`](crate::CodeKind).
    Kind,
    /// The function.
    Symbol,
    /// The source line. Needs [`Options::lines`](crate::Options::lines).
    Srcline,
    /// The source file. Needs [`Options::lines`](crate::Options::lines).
    Srcfile,
    /// The function that called the sampled one; for branches, their source.
    Caller,
}

impl Key {
    /// The keys of a report, unless others are asked for.
    pub const DEFAULT: &[Self] = &[Self::Comm, Self::Dso, Self::Symbol];

    const ALL: [Self; 13] = [
        Self::Comm,
        Self::Cmdline,
        Self::Pid,
        Self::Tid,
        Self::Cpu,
        Self::Label,
        Self::Wait,
        Self::Dso,
        Self::Kind,
        Self::Symbol,
        Self::Srcline,
        Self::Srcfile,
        Self::Caller,
    ];

    /// Each key once, in the order given.
    pub(crate) fn distinct(keys: &[Self]) -> Vec<Self> {
        keys.iter().enumerate().filter(|&(index, key)| !keys[..index].contains(key)).map(|(_, &key)| key).collect()
    }

    /// Its name in text, which is also its field in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Comm => "comm",
            Self::Cmdline => "cmdline",
            Self::Pid => "pid",
            Self::Tid => "tid",
            Self::Cpu => "cpu",
            Self::Label => "label",
            Self::Wait => "wait",
            Self::Dso => "dso",
            Self::Kind => "kind",
            Self::Symbol => "symbol",
            Self::Srcline => "srcline",
            Self::Srcfile => "srcfile",
            Self::Caller => "caller",
        }
    }

    pub(crate) fn is_function(self) -> bool {
        matches!(self, Self::Symbol | Self::Caller)
    }

    pub(crate) fn heading(self) -> &'static str {
        match self {
            Self::Comm => "Command",
            Self::Cmdline => "Command line",
            Self::Pid => "Pid",
            Self::Tid => "Tid",
            Self::Cpu => "CPU",
            Self::Label => "Label",
            Self::Wait => "Wait",
            Self::Dso => "Object",
            Self::Kind => "Kind",
            Self::Symbol => "Symbol",
            Self::Srcline => "Source",
            Self::Srcfile => "Source file",
            Self::Caller => "Caller",
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Key {
    type Err = UnknownKey;

    /// Takes [`name`](Self::name), and perf's `sym`, `symbol_from`, `symbol_to` and `dso_to`.
    fn from_str(text: &str) -> Result<Self, UnknownKey> {
        match text {
            "sym" | "symbol_to" => Ok(Self::Symbol),
            "symbol_from" => Ok(Self::Caller),
            "dso_to" => Ok(Self::Dso),
            _ => Self::ALL.into_iter().find(|key| key.name() == text).ok_or_else(|| UnknownKey(text.into())),
        }
    }
}

/// A name that is no [`Key`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKey(String);

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no sort key {:?}; the keys are {}", self.0, Key::ALL.map(Key::name).join(", "))
    }
}

impl std::error::Error for UnknownKey {}
