//! The two things here that are read through a mapping: large files, on request, and our own vDSO.
#![allow(unsafe_code)] // Neither has a safe interface.

use super::Source;
use std::ops::Deref;

/// The contents of a file or a section.
#[derive(Debug)]
pub(crate) enum Bytes {
    Read(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Bytes {
    pub(super) fn map(source: &Source, offset: u64, len: u64) -> Option<Self> {
        offset.checked_add(len).filter(|&end| end <= source.len())?;
        let len = usize::try_from(len).ok()?;
        // SAFETY: the range is within the file and is only read. By `Search::map_debug_info`, the caller has taken on
        // that the file is not rewritten meanwhile.
        let map =
            source.with_file(|file| unsafe { memmap2::MmapOptions::new().offset(offset).len(len).map(file) }.ok());
        map.map(Self::Mapped)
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
