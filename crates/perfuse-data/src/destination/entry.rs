//! Looking at the entries of an open folder.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{FlockOperation, Mode, OFlags, flock, openat};
use rustix::io::Errno;

/// Tells files apart, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// That of the file that `metadata` describes.
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Gets hold of an entry of a folder without opening the file itself.
pub(super) fn open_entry(folder: impl AsFd, name: &OsStr, flags: OFlags) -> io::Result<File> {
    Ok(openat(folder, name, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty())?.into())
}

/// What has a name in a folder, if anything. A link is not followed.
pub(super) fn look(folder: &File, name: &OsStr) -> io::Result<Option<Metadata>> {
    match open_entry(folder, name, OFlags::NOFOLLOW) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        entry => entry?.metadata().map(Some),
    }
}

/// Locks the file with this name, if there is one that can be opened.
pub(super) fn lock(folder: &File, name: &OsStr) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let Ok(file) = openat(folder, name, flags, Mode::empty()) else { return Ok(None) };
    match flock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => Err(io::Error::new(io::ErrorKind::ResourceBusy, "another run is still using it")),
        _ => Ok(Some(file.into())),
    }
}
