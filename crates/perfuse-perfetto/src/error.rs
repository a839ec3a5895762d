//! Why the producer or an export gave up.

use std::fmt::{self, Display};

/// What went wrong, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No service could ever be reached at the socket's name.
    BadSocket,
    /// A process to confine the producer to does not exist.
    NoSuchProcess,
    /// The recording could not be read.
    Recording,
    /// Writing or waiting failed. The source is the [`std::io::Error`].
    Io,
}

/// A failure. It displays as a whole message, with the cause and any cure.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), source: None }
    }

    pub(crate) fn caused(kind: ErrorKind, what: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { kind, message: format!("{what}: {cause}"), source: Some(Box::new(cause)) }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
