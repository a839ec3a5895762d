//! What is read through a mapping: large files, on request; temporary files of our own; and our own vDSO.
#![allow(unsafe_code)] // None has a safe interface.

use rustix::fs::{AtFlags, StatxAttributes, StatxFlags};
use std::fs::File;
use std::ops::Deref;

/// A promise that no binary or debug file is written to while it is in use, which lets them be
/// [mapped](crate::Search::map_files).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StableFiles(());

impl StableFiles {
    /// Makes the promise. It suits a short-lived command, and not a daemon.
    ///
    /// # Safety
    /// No file that is found under it may be written to or cut short while its tracker or symbolizer lives. Renaming and
    /// deleting are harmless. In practice, a file that is cut short ends the process with SIGBUS.
    pub unsafe fn promise() -> Self {
        Self(())
    }
}

/// Which files may be mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MapPolicy {
    Never,
    Immutable,
    Any(StableFiles),
}

/// Whether the kernel lets nobody change a file: it is under fs-verity, or on a file system that cannot be written.
fn is_immutable(file: &File) -> bool {
    const SQUASHFS: u32 = 0x7371_7368;
    const EROFS: u32 = 0xe0f5_e1e2;
    let status = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::VERITY))
        || rustix::fs::fstatfs(file).is_ok_and(|system| matches!(system.f_type as u32, SQUASHFS | EROFS))
}

/// The contents of a file or a section.
#[derive(Debug)]
pub(crate) enum Bytes {
    Read(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Bytes {
    pub(super) fn map(file: &File, offset: u64, len: u64, policy: MapPolicy) -> Option<Self> {
        let is_stable = match policy {
            MapPolicy::Never => false,
            MapPolicy::Immutable => is_immutable(file),
            MapPolicy::Any(_) => true,
        };
        if !is_stable || offset.checked_add(len)? > file.metadata().ok()?.len() {
            return None;
        }
        let len = usize::try_from(len).ok()?;
        // SAFETY: the range is within the file and is only read. The file does not change: either the kernel sees to
        // that, or the caller of `StableFiles::promise` has taken it on.
        let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(len).map(file) };
        map.ok().map(Self::Mapped)
    }

    /// Takes the only descriptor of a file that has no name.
    pub(crate) fn map_unnamed(file: File) -> std::io::Result<Self> {
        // SAFETY: the file does not change, as nothing leads to it once this descriptor has been closed.
        unsafe { memmap2::Mmap::map(&file) }.map(Self::Mapped)
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Read(Vec::new())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

/// A copy of this process's vDSO. `/proc/self/mem` would not do: it is closed to a process that has changed its user.
pub(crate) fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.split_whitespace().nth(5) == Some("[vdso]"))?;
    let (range, rights) = line.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
    let len = end.checked_sub(start).filter(|_| rights.starts_with('r'))?;
    // SAFETY: the kernel lists this range as its vDSO, readable, which stays mapped for the life of the process.
    Some(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), len) }.to_vec())
}
