//! Regular files, and what tells one version of a file from the next.

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, getrlimit};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

/// A regular file, open for reading.
#[derive(Debug)]
pub(crate) struct Opened {
    pub(crate) file: File,
    pub(crate) metadata: Metadata,
}

impl Opened {
    pub(crate) fn new(path: &Path) -> Option<Self> {
        Self::with_flags(path, OFlags::empty())
    }

    /// Fails if the last part of the path is a symbolic link.
    pub(crate) fn without_link(path: &Path) -> Option<Self> {
        Self::with_flags(path, OFlags::NOFOLLOW)
    }

    /// A recording can name anything, and opening a FIFO or a device would block or act. So the path is followed
    /// once, without opening what it leads to, and that very file is opened if it is regular.
    fn with_flags(path: &Path, flags: OFlags) -> Option<Self> {
        let found = File::from(rustix::fs::open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
        let metadata = found.metadata().ok().filter(Metadata::is_file)?;
        // Without NONBLOCK, a lease on the file would hold us up.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(descriptor_path(&found), flags, Mode::empty()).ok()?.into();
        Some(Self { file, metadata })
    }

    /// Where the file is, with no link on the way, in the mount namespace that it was opened in.
    pub(crate) fn real_path(&self) -> Option<PathBuf> {
        fs::read_link(descriptor_path(&self.file)).ok()
    }

    /// The contents, unless they are over `limit` bytes.
    pub(crate) fn read_all(&self, limit: u64) -> Option<Vec<u8>> {
        let len = Some(self.metadata.len()).filter(|&len| len <= limit)?;
        let mut bytes = Vec::with_capacity(usize::try_from(len).ok()?);
        (&self.file).take(len).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/thread-self/fd/{}", file.as_raw_fd()).into()
}

/// What changes when a file is rewritten, and stays when it is renamed or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) len: u64,
    pub(crate) modified: i64,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self { len: metadata.len(), modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()) }
    }
}

/// The times of files are kept as nanoseconds since 1970.
pub(crate) fn nanoseconds(seconds: i64, nanoseconds: impl Into<i64>) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds.into())
}

/// The time, to compare with those of files.
pub(crate) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64)
}

/// A descriptor that keeps its file within reach. Together they take at most a quarter of the process's limit.
#[derive(Debug)]
pub(crate) struct Held(File);

static HELD: AtomicUsize = AtomicUsize::new(0);

impl Held {
    pub(crate) fn new(file: File) -> Option<Self> {
        let earlier = HELD.fetch_add(1, Ordering::Relaxed);
        let held = Self(file);
        let has_room =
            earlier < 32 || getrlimit(Resource::Nofile).current.is_none_or(|limit| (earlier as u64) < limit / 4);
        has_room.then_some(held)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }

    /// A path that leads to the file for as long as it is held.
    pub(crate) fn path(&self) -> PathBuf {
        descriptor_path(&self.0)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}
