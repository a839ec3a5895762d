//! Where text goes: files that appear whole or not at all, the standard streams, and the progress bar.

use crate::failure::Failure;
use indicatif::{ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// A buffered destination. An ordinary file replaces one of the same name only at [`finish`](Self::finish), so it can be
/// opened before the work, which finds a bad path early.
#[derive(Debug)]
pub(crate) struct Output {
    writer: BufWriter<File>,
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// The file `path`, or standard output if there is none or it is `-`.
    pub(crate) fn or_stdout(path: Option<&Path>) -> Result<Self, Failure> {
        path.map_or_else(|| Self::stream(io::stdout()), Self::file)
    }

    /// The file `path`, or standard error if there is none.
    pub(crate) fn or_stderr(path: Option<&Path>) -> Result<Self, Failure> {
        path.map_or_else(|| Self::stream(io::stderr()), Self::file)
    }

    fn stream(stream: impl AsFd) -> Result<Self, Failure> {
        Ok(Self::direct(stream.as_fd().try_clone_to_owned()?.into()))
    }

    fn direct(file: File) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, file), rename: None }
    }

    fn file(path: &Path) -> Result<Self, Failure> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Self::stream(io::stdout());
        }
        if path == Path::new("/dev/stderr") {
            return Self::stream(io::stderr());
        }
        let open = || -> io::Result<Self> {
            if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
                return Ok(Self::direct(File::options().write(true).open(path)?));
            }
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(Path::new("/"));
            fs::metadata(folder)?;
            let mode = fs::metadata(&path).map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
            let (file, name) =
                tempfile::Builder::new().prefix(".perfuse-").permissions(mode).tempfile_in(folder)?.into_parts();
            Ok(Self { rename: Some((name, path)), ..Self::direct(file) })
        };
        open()
            .map_err(|error| Failure::new(format!("cannot write {}: {error}; choose another with -o", path.display())))
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.writer.get_ref().is_terminal()
    }

    pub(crate) fn finish(mut self) -> Result<(), Failure> {
        self.writer.flush()?;
        let Some((temporary, path)) = self.rename else { return Ok(()) };
        temporary.persist(&path).map_err(|failed| Failure::from(failed.error).context(path.display()))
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

/// Writes `label: text` to standard error. Control characters other than line ends are escaped, since the text may
/// quote a measured program, and a closed stream is no reason to stop.
pub(crate) fn say(label: &str, text: impl Display) {
    let mut line = format!("{label}: ");
    for c in text.to_string().chars() {
        if c.is_control() && c != '\n' { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.push('\n');
    _ = io::stderr().write_all(line.as_bytes());
}

/// Writes a doubt or a hint to standard error.
pub(crate) fn note(text: impl Display) {
    say("note", text);
}

/// A bar on standard error, drawn only on a terminal and only when it is advanced, and gone when it is dropped.
pub(crate) fn progress(what: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:40}] {percent}%").expect("the template is valid");
    ProgressBar::new(length).with_style(style.progress_chars("=> ")).with_message(what)
}
