//! A launched program's side of the terminal, while the view has that.
//!
//! What it would write there goes to a file. Unlike a pipe, a file never holds it up, and outlasts this process.

use crate::failure::Failure;
use crate::output::say;
use perfuse_records::text::size;
use rustix::fs::{FallocateFlags, fallocate};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::NamedTempFile;

/// At least this much of the end is kept, as by a terminal's scrollback, and at most twice as much.
const KEPT: u64 = 4 << 20;
/// How much of the end the view shows.
const SHOWN: u64 = 32 << 10;

/// Dropping it passes the output on to the terminal, and removes the file.
#[derive(Debug)]
pub(super) struct ProgramOutput {
    /// `None` once it has been left to the program.
    file: Option<NamedTempFile>,
    terminal: File,
    /// What is before this has been discarded.
    start: u64,
    /// What is before this has been passed on.
    passed: u64,
    /// The length when the view last looked.
    seen: u64,
}

impl ProgramOutput {
    /// Takes the terminal from those of the program's streams that have it, of which an output must be one.
    pub(super) fn divert(command: &mut Command) -> Result<Self, Failure> {
        let file = tempfile::Builder::new().prefix("perfuse-").suffix(".out").append(true).tempfile();
        let file = file.map_err(|error| {
            Failure::new(format!("cannot make a file for the program's output: {error}; name a folder in TMPDIR"))
        })?;
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        let (stdout, stderr) = (io::stdout(), io::stderr());
        if stdout.is_terminal() {
            command.stdout(file.as_file().try_clone()?);
        }
        if stderr.is_terminal() {
            command.stderr(file.as_file().try_clone()?);
        }
        let terminal = if stdout.is_terminal() { stdout.as_fd() } else { stderr.as_fd() };
        Ok(Self { file: Some(file), terminal: terminal.try_clone_to_owned()?.into(), start: 0, passed: 0, seen: 0 })
    }

    fn length(&self) -> u64 {
        self.file.as_ref().and_then(|file| file.as_file().metadata().ok()).map_or(0, |found| found.len())
    }

    fn read(&self, start: u64, end: u64) -> Vec<u8> {
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        let length = self.file.as_ref().and_then(|file| file.as_file().read_at(&mut bytes, start).ok());
        bytes.truncate(length.unwrap_or(0));
        bytes
    }

    /// Frees the space of what is old, where the file system can.
    pub(super) fn trim(&mut self) {
        let start = self.length().saturating_sub(KEPT);
        if let Some(file) = self.file.as_ref().filter(|_| start >= self.start + KEPT) {
            _ = fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, start);
            self.start = start;
        }
    }

    /// The last lines, if there are new ones.
    pub(super) fn changed_end(&mut self) -> Option<String> {
        let length = self.length();
        let is_new = std::mem::replace(&mut self.seen, length) != length;
        is_new.then(|| String::from_utf8_lossy(&self.read(length.saturating_sub(SHOWN), length)).into_owned())
    }

    /// Writes to the terminal what the program has meant for it since the last call.
    pub(super) fn pass_on(&mut self) {
        let length = self.length();
        self.trim();
        if self.passed < self.start {
            say("perfuse", format_args!("{} of the program's output are left out", size(self.start - self.passed)));
        }
        let bytes = self.read(self.passed.max(self.start), length);
        _ = self.terminal.write_all(&bytes);
        self.passed = length.max(self.start);
    }

    /// Leaves the file to a program that runs on, and returns its path.
    pub(super) fn keep(mut self) -> io::Result<Option<PathBuf>> {
        let kept = self.file.take().map(NamedTempFile::keep).transpose()?;
        Ok(kept.map(|(_, path)| path))
    }
}

impl Drop for ProgramOutput {
    fn drop(&mut self) {
        if self.file.is_some() {
            self.pass_on();
        }
    }
}
