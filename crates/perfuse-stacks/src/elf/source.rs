//! The bytes of a file that may be deleted, rewritten or cut short at any time.

use super::memory::{Bytes, MapPolicy};
use crate::files::{Held, Opened, Stamp};
use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Smaller files and sections are read even where mapping is allowed.
const WORTH_MAPPING: u64 = 1 << 20;

/// A file that is read with `pread`, so that one which shrinks gives errors and no SIGBUS; or bytes in memory.
#[derive(Debug)]
pub(crate) enum Source {
    File {
        held: Option<Held>,
        path: PathBuf,
        metadata: Box<Metadata>,
        map: Option<Bytes>,
        /// Offsets count from here, which is not 0 for a member of an archive.
        start: u64,
    },
    Memory(Vec<u8>),
}

impl Source {
    pub(crate) fn file(opened: Opened, path: &Path) -> Self {
        Self::File {
            held: Held::new(opened.file),
            path: path.into(),
            metadata: opened.metadata.into(),
            map: None,
            start: 0,
        }
    }

    /// Makes the file seem to begin at an offset.
    pub(super) fn starting_at(mut self, offset: u64) -> Self {
        if let Self::File { start, .. } = &mut self {
            *start = offset;
        }
        self
    }

    pub(crate) fn start(&self) -> u64 {
        match self {
            Self::File { start, .. } => *start,
            Self::Memory(_) => 0,
        }
    }

    /// Serves all later reads from a mapping if it may, which is quicker for many small ones.
    pub(crate) fn map(&mut self, policy: MapPolicy) {
        // A 32-bit process has no room for the likes of LLVM.
        let whole = (usize::BITS >= 64).then(|| self.map_part(0, self.len(), policy)).flatten();
        if let Self::File { map, .. } = self {
            *map = whole;
        }
    }

    pub(super) fn map_part(&self, offset: u64, len: u64, policy: MapPolicy) -> Option<Bytes> {
        (len >= WORTH_MAPPING)
            .then(|| self.with_file(|file| Bytes::map(file, offset.checked_add(self.start())?, len, policy)))
            .flatten()
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File { metadata, start, .. } => metadata.len().saturating_sub(*start),
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Memory(_) => None,
        }
    }

    /// As it was when the file was opened.
    pub(crate) fn metadata(&self) -> Option<&Metadata> {
        match self {
            Self::File { metadata, .. } => Some(metadata),
            Self::Memory(_) => None,
        }
    }

    pub(crate) fn inode(&self) -> Option<u64> {
        self.metadata().map(Metadata::ino)
    }

    /// Whether the file still holds what it held when it was opened.
    pub(crate) fn is_intact(&self) -> bool {
        self.metadata().map(Stamp::of) == self.metadata_now().as_ref().map(Stamp::of)
    }

    /// Whether the file has been deleted or overwritten, so that nothing will map it again.
    pub(crate) fn is_gone(&self) -> bool {
        self.metadata_now().is_none_or(|now| now.nlink() == 0) || !self.is_intact()
    }

    fn metadata_now(&self) -> Option<Metadata> {
        self.with_file(|file| file.metadata().ok())
    }

    fn with_file<T>(&self, action: impl FnOnce(&File) -> Option<T>) -> Option<T> {
        match self {
            Self::File { held: Some(held), .. } => action(held.file()),
            Self::File { path, metadata, .. } => {
                let again = Opened::new(path)?;
                let is_same =
                    again.metadata.ino() == metadata.ino() && Stamp::of(&again.metadata) == Stamp::of(metadata);
                is_same.then(|| action(&again.file))?
            }
            Self::Memory(_) => None,
        }
    }

    pub(crate) fn fill(&self, offset: u64, buffer: &mut [u8]) -> Option<()> {
        let bytes: &[u8] = match self {
            Self::File { map: Some(map), .. } => map,
            Self::File { start, .. } => {
                return self.with_file(|file| file.read_exact_at(buffer, offset.checked_add(*start)?).ok());
            }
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
