//! The memory of a running process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Reads one program's memory. After the process has ended or called `exec`, every read fails.
#[derive(Clone, Debug)]
pub(crate) struct Memory(Arc<File>);

impl Memory {
    /// It takes the right to trace the process.
    pub(crate) fn open(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/mem")).map(|file| Self(Arc::new(file)))
    }

    /// Fills the whole buffer.
    pub(crate) fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(buffer, address).ok()
    }

    /// Fills the buffer as far as there is memory, and returns how far that is.
    pub(crate) fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.0.read_at(buffer, address).unwrap_or(0)
    }

    /// `length` bytes, unless that is more than `limit`: lengths come from the process.
    pub(crate) fn bytes(&self, address: u64, length: u64, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(length).ok().filter(|&length| length <= limit)?];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn u64(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    pub(crate) fn u32(&self, address: u64) -> Option<u32> {
        self.array(address).map(u32::from_ne_bytes)
    }

    pub(crate) fn u16(&self, address: u64) -> Option<u16> {
        self.array(address).map(u16::from_ne_bytes)
    }

    /// A string that ends in a NUL within `limit` bytes.
    pub(crate) fn c_string(&self, address: u64, limit: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; limit];
        let length = self.read_some(address, &mut bytes);
        bytes.truncate(bytes[..length].iter().position(|&byte| byte == 0)?);
        Some(bytes)
    }
}
