//! Why a recording could not be read.

use std::path::Path;
use std::{fmt, io};

use perfuse_records::Printable;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused to read the recording, or to write a temporary file.
    Io(io::ErrorKind),
    /// The input is something other than a recording.
    NotARecording,
    /// The recording is damaged so that no record can be read.
    Damaged,
    /// The recording passes a limit, as a decompression bomb does.
    TooLarge,
    /// The recording needs something that this build lacks.
    Unsupported,
}

/// Why a recording could not be read. It displays as a whole message.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into().into() }
    }

    pub(crate) fn damaged(what: &str) -> Self {
        Self::new(ErrorKind::Damaged, format!("the recording is damaged: {what}; copy or record it again"))
    }

    pub(crate) fn temporary(error: io::Error) -> Self {
        let folder = std::env::temp_dir();
        let message = format!(
            "cannot use a temporary file in {}: {error}; set TMPDIR to a folder with room for the recording",
            folder.display()
        );
        Self::new(ErrorKind::Io(error.kind()), message)
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::new(self.kind, format!("{}: {}", Printable(path.as_os_str().as_encoded_bytes()), self.message))
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let message = match error.kind() {
            io::ErrorKind::NotFound => "there is no such recording; make one, or name another".into(),
            io::ErrorKind::PermissionDenied => {
                "you may not read this recording; ask its owner to `chmod a+r` it".into()
            }
            io::ErrorKind::UnexpectedEof => "the recording shrank while it was being read; try again".into(),
            _ => format!("cannot read the recording: {error}"),
        };
        Self::new(ErrorKind::Io(error.kind()), message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
