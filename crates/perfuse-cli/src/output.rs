//! Where text goes: files that appear whole or not at all, the standard streams, and the progress bar.

mod overlap;
mod streams;

pub(crate) use overlap::keep_apart;
pub(crate) use streams::{note, say, terminal_width};

use crate::failure::Failure;
use crate::launch::dispositions;
use indicatif::{ProgressBar, ProgressStyle};
use perfuse_data::destination::{Access, Destination, Draft};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use streams::standard_stream;

/// A path to write to.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    path: PathBuf,
    naming: Naming,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Naming {
    /// The user gave the path, so it may be a pipe.
    Explicit,
    /// Nobody expects us at a pipe of this name.
    Default,
}

enum Target {
    Standard(File),
    Path(Box<Destination>),
}

impl Place {
    /// A path that the user gave; `-` is standard output.
    pub(crate) fn named(path: &Path) -> Self {
        Self { path: path.into(), naming: Naming::Explicit }
    }

    /// A path of our choice. Opening it never blocks.
    pub(crate) fn by_default(path: &Path) -> Self {
        Self { path: path.into(), naming: Naming::Default }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Another file in the same folder, unless this is a stream.
    pub(crate) fn beside(&self, name: impl AsRef<OsStr>) -> Option<Self> {
        match self.target() {
            Ok(Target::Path(place)) if !place.is_stream() => Some(Self::by_default(&place.path().with_file_name(name))),
            _ => None,
        }
    }

    /// Finds a bad path before the work. It leaves nothing behind, and opens no pipe.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        let attempt = || match self.target()? {
            Target::Path(place) if !place.is_stream() => place.draft(Access::Usual).map(drop),
            _ => Ok(()),
        };
        attempt().map_err(|error| cannot_write(&self.path, error))
    }

    pub(crate) fn open(&self) -> Result<Output, Failure> {
        self.open_for(Access::Usual)
    }

    /// Opens it as a file that only its owner can read.
    pub(crate) fn open_private(&self) -> Result<Output, Failure> {
        self.open_for(Access::Private)
    }

    fn open_for(&self, access: Access) -> Result<Output, Failure> {
        let attempt = || match self.target()? {
            Target::Standard(stream) => Ok(Output::new(stream, None)),
            Target::Path(place) if place.is_stream() => Ok(Output::new(place.open_stream()?, None)),
            Target::Path(place) => {
                let (draft, file) = place.draft(access)?;
                Ok(Output::new(file, Some(Pending { draft, path: self.path.clone() })))
            }
        };
        attempt().map_err(|error| cannot_write(&self.path, error))
    }

    fn target(&self) -> io::Result<Target> {
        if let Some(stream) = standard_stream(&self.path) {
            return stream.map(Target::Standard);
        }
        let place = Destination::resolve(&self.path)?;
        if place.is_pipe() && self.naming == Naming::Default {
            return Err(io::Error::other("it is a pipe, which is written to only when it is named"));
        }
        Ok(Target::Path(Box::new(place)))
    }
}

pub(crate) fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::new(format!("cannot write {}: {error}; name another file", path.display()))
}

/// A buffered destination. An ordinary file replaces one of the same name only at [`finish`](Self::finish), so it can be
/// opened before the work, which finds a bad path early.
#[derive(Debug)]
pub(crate) struct Output {
    writer: BufWriter<File>,
    pending: Option<Pending>,
}

#[derive(Debug)]
struct Pending {
    draft: Draft,
    path: PathBuf,
}

impl Output {
    /// The file `path`, or standard output if there is none or it is `-`.
    pub(crate) fn or_stdout(path: Option<&Path>) -> Result<Self, Failure> {
        Place::named(path.unwrap_or(Path::new("/dev/stdout"))).open()
    }

    /// The file `path`, or standard error if there is none.
    pub(crate) fn or_stderr(path: Option<&Path>) -> Result<Self, Failure> {
        Place::named(path.unwrap_or(Path::new("/dev/stderr"))).open()
    }

    /// The end of the file `path`, which is made if there is none.
    pub(crate) fn appending(path: &Path) -> Result<Self, Failure> {
        let attempt = || match Place::named(path).target()? {
            Target::Standard(stream) => Ok(stream),
            Target::Path(place) if place.is_stream() => place.open_stream(),
            // The links have been followed with care, so one that appears now is not.
            Target::Path(place) => {
                File::options().create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(place.path())
            }
        };
        attempt().map(|file| Self::new(file, None)).map_err(|error| cannot_write(path, error))
    }

    fn new(file: File, pending: Option<Pending>) -> Self {
        dispositions::survive_file_size_limit();
        Self { writer: BufWriter::with_capacity(1 << 16, file), pending }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.writer.get_ref().is_terminal()
    }

    /// Its columns, if it is a terminal that knows them.
    pub(crate) fn width(&self) -> Option<usize> {
        terminal_width(self.writer.get_ref())
    }

    pub(crate) fn finish(mut self) -> Result<(), Failure> {
        let flushed = self.writer.flush();
        match self.pending {
            Some(Pending { draft, path }) => {
                flushed.and_then(|()| draft.replace()).map_err(|error| cannot_write(&path, error))
            }
            None => Ok(flushed?),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A bar on standard error, drawn only on a terminal and only when it is advanced, and gone when it is dropped.
pub(crate) fn progress(what: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:40}] {percent}%").expect("the template is valid");
    ProgressBar::new(length).with_style(style.progress_chars("=> ")).with_message(what)
}
