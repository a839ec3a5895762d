//! The tool's side of regions.

use super::{VARIABLE, fifo};
use crate::{Error, Result};
use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::PathBuf,
    time::Duration,
};

/// Longer lines are no commands, and are not kept.
const LONGEST_COMMAND: usize = 64;

/// Hears a program begin and end its [`region`](super::region)s.
///
/// Start the program with [`variable`](Self::variable) in its environment and its events disabled, and call
/// [`serve`](Self::serve) until it ends. For an event loop, the descriptor is readable when there is something to serve.
#[derive(Debug)]
pub struct RegionListener {
    folder: Folder,
    commands: File,
    answers: File,
    line: Vec<u8>,
    /// The number of processes that are inside a region.
    depth: u64,
    regions: u64,
}

#[derive(Debug)]
struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

impl RegionListener {
    /// Makes a pair of named pipes in a private temporary folder, which is removed on drop.
    ///
    /// # Errors
    ///
    /// If the folder for temporary files cannot be written.
    pub fn new() -> Result<Self> {
        // A comma would end the path in the variable.
        let usable = |path: &PathBuf| path.is_absolute() && !path.as_os_str().as_bytes().contains(&b',');
        let parent = Some(env::temp_dir()).filter(usable).unwrap_or_else(|| "/tmp".into());
        let make = || {
            let folder = Folder(fifo::private_folder(&parent)?);
            let (commands, answers) = (fifo::create(&folder.0.join("ctl"))?, fifo::create(&folder.0.join("ack"))?);
            Ok(Self { folder, commands, answers, line: Vec::new(), depth: 0, regions: 0 })
        };
        let what = format!("cannot make the pipes for regions in {} (TMPDIR names another folder)", parent.display());
        make().map_err(|error| Error::os(&what, error))
    }

    /// The name and value of the variable by which the program finds this listener.
    pub fn variable(&self) -> (&'static str, OsString) {
        let mut value = OsString::from("fifo:");
        value.extend([self.folder.0.join("ctl").into_os_string(), ",".into(), self.folder.0.join("ack").into()]);
        (VARIABLE, value)
    }

    /// Waits up to `timeout` for commands and handles them. `switch` is called with `true` when the first of any
    /// overlapping regions begins and with `false` when the last ends; the program waits until it returns.
    ///
    /// # Errors
    ///
    /// The first error of `switch`. The program is answered all the same.
    pub fn serve(&mut self, timeout: Duration, mut switch: impl FnMut(bool) -> Result<()>) -> Result<()> {
        let failed = |error| Error::os("cannot read the program's regions", error);
        fifo::wait(&self.commands, timeout).map_err(failed)?;
        let mut bytes = [0; 512];
        let length = match self.commands.read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            other => other.map_err(failed)?,
        };
        let mut outcome = Ok(());
        for &byte in &bytes[..length] {
            if byte == b'\n' {
                outcome = outcome.and(self.change().map_or(Ok(()), &mut switch));
                self.line.clear();
                // It fails only if the pipe is full of answers that the program does not care to read.
                _ = self.answers.write(b"ack\n\0");
            } else if byte != 0 && self.line.len() < LONGEST_COMMAND {
                self.line.push(byte);
            }
        }
        outcome
    }

    fn change(&mut self) -> Option<bool> {
        match &self.line[..] {
            b"enable" => {
                self.regions += 1;
                self.depth += 1;
                (self.depth == 1).then_some(true)
            }
            b"disable" if self.depth > 0 => {
                self.depth -= 1;
                (self.depth == 0).then_some(false)
            }
            _ => None,
        }
    }

    /// The number of regions that have begun, not counting those inside others of the same process.
    pub fn regions(&self) -> u64 {
        self.regions
    }
}

impl AsFd for RegionListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.commands.as_fd()
    }
}
