//! The bytes of a file that may be deleted, rewritten or cut short at any time.

use super::Bytes;
use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A file that is read with `pread`, so that one which shrinks gives errors and no SIGBUS; or bytes in memory.
#[derive(Debug)]
pub(crate) enum Source {
    File { held: Option<Held>, path: PathBuf, stamp: Stamp, map: Option<Bytes> },
    Memory(Vec<u8>),
}

/// What changes when a file is rewritten or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: u64,
    len: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), len: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

/// A descriptor that keeps its file within reach. Together they take at most a quarter of the process's limit.
#[derive(Debug)]
pub(crate) struct Held(File);

static HELD: AtomicUsize = AtomicUsize::new(0);

impl Held {
    pub(crate) fn new(file: File) -> Option<Self> {
        let earlier = HELD.fetch_add(1, Ordering::Relaxed);
        let held = Self(file);
        (earlier < 32 || earlier < descriptor_limit() / 4).then_some(held)
    }

    /// A path that leads to the file for as long as it is held.
    pub(crate) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Ordering::Relaxed);
    }
}

fn descriptor_limit() -> usize {
    static LIMIT: OnceLock<usize> = OnceLock::new();
    let read = || {
        let limits = fs::read_to_string("/proc/self/limits").ok()?;
        limits.split_once("Max open files")?.1.split_whitespace().next()?.parse().ok()
    };
    *LIMIT.get_or_init(|| read().unwrap_or(1024))
}

/// Opens a regular file. A recording can name anything, and opening a FIFO or a device would block or act.
pub(crate) fn open_regular(path: &Path) -> Option<(File, Metadata)> {
    fs::metadata(path).ok().filter(Metadata::is_file)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()?;
    let metadata = file.metadata().ok().filter(Metadata::is_file)?;
    Some((file, metadata))
}

impl Source {
    pub(crate) fn open(path: &Path) -> Option<Self> {
        let (file, metadata) = open_regular(path)?;
        Some(Self::File { held: Held::new(file), path: path.into(), stamp: Stamp::of(&metadata), map: None })
    }

    /// Serves all later reads from a mapping, which is quicker for many small ones. See `Search::map_debug_info`.
    pub(crate) fn map(&mut self) {
        // A 32-bit process has no room for the likes of LLVM.
        let is_worth_it = usize::BITS >= 64 && self.len() >= super::WORTH_MAPPING;
        let whole = is_worth_it.then(|| Bytes::map(self, 0, self.len())).flatten();
        if let Self::File { map, .. } = self {
            *map = whole;
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File { stamp, .. } => stamp.len,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Memory(_) => None,
        }
    }

    pub(crate) fn inode(&self) -> Option<u64> {
        match self {
            Self::File { stamp, .. } => Some(stamp.inode),
            Self::Memory(_) => None,
        }
    }

    /// Whether the file still holds what it held when it was opened.
    pub(crate) fn is_intact(&self) -> bool {
        match self {
            Self::File { stamp, .. } => {
                self.with_file(|file| file.metadata().ok()).map(|m| Stamp::of(&m)) == Some(*stamp)
            }
            Self::Memory(_) => true,
        }
    }

    pub(crate) fn with_file<T>(&self, action: impl FnOnce(&File) -> Option<T>) -> Option<T> {
        match self {
            Self::File { held: Some(held), .. } => action(&held.0),
            Self::File { path, stamp, .. } => action(&open_regular(path).filter(|(_, m)| Stamp::of(m) == *stamp)?.0),
            Self::Memory(_) => None,
        }
    }

    pub(crate) fn fill(&self, offset: u64, buffer: &mut [u8]) -> Option<()> {
        let bytes: &[u8] = match self {
            Self::File { map: Some(map), .. } => map,
            Self::File { .. } => return self.with_file(|file| file.read_exact_at(buffer, offset).ok()),
            Self::Memory(bytes) => bytes,
        };
        buffer.copy_from_slice(bytes.get(usize::try_from(offset).ok()?..)?.get(..buffer.len())?);
        Some(())
    }

    /// Exactly `len` bytes. Nothing is allocated for a range that is not in the file.
    pub(crate) fn read(&self, offset: u64, len: u64) -> Option<Vec<u8>> {
        const LARGEST: u64 = if usize::BITS < 64 { 1 << 30 } else { 16 << 30 };
        if offset.checked_add(len)? > self.len() || len > LARGEST {
            return None;
        }
        let mut bytes = vec![0; len as usize];
        self.fill(offset, &mut bytes).map(|()| bytes)
    }

    /// `len` bytes, or fewer at the end of the file.
    pub(crate) fn read_up_to(&self, offset: u64, len: u64) -> Option<Vec<u8>> {
        self.read(offset, len.min(self.len().checked_sub(offset)?))
    }

    /// The bytes before the next NUL, cut at 64 KiB.
    pub(crate) fn string(&self, offset: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for len in [256, 4096, 65536] {
            bytes = self.read_up_to(offset, len)?;
            if let Ok(text) = std::ffi::CStr::from_bytes_until_nul(&bytes) {
                bytes.truncate(text.count_bytes());
                break;
            }
        }
        Some(bytes)
    }
}

/// Lets `object` parse headers from a [`Source`].
pub(super) struct Cursor<'a>(pub(super) &'a Source, pub(super) u64);

impl object::ReadCacheOps for Cursor<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.0.len())
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.1 = position;
        Ok(position)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let len = self.0.len().saturating_sub(self.1).min(buffer.len() as u64) as usize;
        self.read_exact(&mut buffer[..len]).map(|()| len)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        self.0.fill(self.1, buffer).ok_or(())?;
        self.1 += buffer.len() as u64;
        Ok(())
    }
}
