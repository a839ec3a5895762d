//! Why a benchmark gave no result.

use std::fmt;

/// A failure, which displays as its cause and cure.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A command's text or a setting is wrong.
    Usage,
    /// A command failed, with the status that a shell would give: its own, 128 plus its signal, 127 if it was not
    /// found or 126 if it cannot be executed.
    Command(u8),
    /// A baseline cannot be read, or has nothing to compare with.
    Baseline,
    /// The system refused something that measuring needs.
    System,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
