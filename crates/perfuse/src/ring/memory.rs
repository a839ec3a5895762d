//! Memory that the kernel writes while we read it.
//!
//! No reference to a whole mapping is ever made. Single fields are reached as atomics, and runs of bytes are either
//! lent while the kernel is known to keep off them, or copied.

// Raw access to shared mappings, which the safe readers of rings and AUX areas build on.
#![allow(unsafe_code)]

use crate::system::fork_generation;
use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
    ptr, slice,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering, fence},
};

/// A shared mapping of an event.
#[derive(Debug)]
pub(crate) struct Mapping {
    start: *mut u8,
    length: usize,
    writable: bool,
    /// `fork` does not copy the mapping, so it exists only in the process that made it.
    generation: u32,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}
// SAFETY: its safe methods reach the memory only through atomics.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn new(fd: BorrowedFd<'_>, offset: usize, length: usize, writable: bool) -> io::Result<Self> {
        let offset = libc::off_t::try_from(offset).map_err(|_| io::Error::from_raw_os_error(libc::ENOMEM))?;
        Self::map(fd.as_raw_fd(), libc::MAP_SHARED, offset, length, writable)
    }

    fn map(fd: i32, kind: i32, offset: libc::off_t, length: usize, writable: bool) -> io::Result<Self> {
        let access = if writable { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_READ };
        // SAFETY: a new mapping, at a place of the kernel's choice.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, kind, fd, offset) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start.cast(), length, writable, generation: fork_generation() })
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    /// Whether the mapping exists: false in the child of a `fork`.
    pub(crate) fn is_present(&self) -> bool {
        self.generation == fork_generation()
    }

    /// The address of `length` bytes at `offset`, which must be in the mapping and aligned.
    fn at(&self, offset: usize, length: usize, alignment: usize) -> *mut u8 {
        assert!(self.is_present(), "a ring was used in the child of a fork");
        assert!(offset <= self.length && length <= self.length - offset && offset.is_multiple_of(alignment));
        self.start.wrapping_add(offset)
    }

    /// Loads with acquire ordering. It is spelled as a relaxed load and a fence because Rust allows no other atomic
    /// operation on read-only memory.
    pub(crate) fn load_u32(&self, offset: usize) -> u32 {
        // SAFETY: in bounds and aligned, and this process reaches the field only through atomics.
        let value = unsafe { AtomicU32::from_ptr(self.at(offset, 4, 4).cast()) }.load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        value
    }

    /// Loads a 64-bit field with acquire ordering. On 32-bit targets a field that changes may be torn.
    pub(crate) fn load(&self, offset: usize) -> u64 {
        if usize::BITS == 64 {
            return self.load_low(offset) as u64;
        }
        loop {
            let high = self.load_u32(offset + 4 - LOW_WORD);
            let low = self.load_u32(offset + LOW_WORD);
            if high == self.load_u32(offset + 4 - LOW_WORD) {
                return u64::from(high) << 32 | u64::from(low);
            }
        }
    }

    /// Loads the least significant machine word of a 64-bit field with acquire ordering. It is never torn.
    pub(crate) fn load_low(&self, offset: usize) -> usize {
        let value = self.word(offset + LOW_WORD).load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        value
    }

    /// Stores a 64-bit field with release ordering. On 32-bit targets the low half goes first, so that a growing
    /// position that is seen torn looks older than it is, never newer.
    pub(crate) fn store(&self, offset: usize, value: u64) {
        assert!(self.writable);
        self.word(offset + LOW_WORD).store(value as usize, Ordering::Release);
        if usize::BITS < 64 {
            self.word(offset + 4 - LOW_WORD).store((value >> 32) as usize, Ordering::Release);
        }
    }

    fn word(&self, offset: usize) -> &AtomicUsize {
        // SAFETY: in bounds and aligned, and this process reaches the field only through atomics.
        unsafe { AtomicUsize::from_ptr(self.at(offset, WORD, WORD).cast()) }
    }

    /// Lends bytes.
    ///
    /// # Safety
    ///
    /// The kernel must have published them, and must not be allowed to write them again while the slice lives.
    pub(crate) unsafe fn lend(&self, offset: usize, length: usize) -> &[u8] {
        // SAFETY: in bounds; the caller rules out writes.
        unsafe { slice::from_raw_parts(self.at(offset, length, 1), length) }
    }

    /// Appends whole words that the kernel may be changing. The caller finds out afterwards which of them to trust.
    pub(crate) fn copy(&self, offset: usize, length: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + length / WORD * WORD, 0);
        self.copy_to(offset, &mut out[start..]);
    }

    /// Like [`copy`](Self::copy), into room that is there.
    pub(crate) fn copy_to(&self, offset: usize, out: &mut [u8]) {
        let start = self.at(offset, out.len(), WORD).cast::<usize>();
        for (index, word) in out.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
            // SAFETY: in bounds and aligned; a relaxed load may race and may be of read-only memory.
            *word = unsafe { AtomicUsize::from_ptr(start.add(index)) }.load(Ordering::Relaxed).to_ne_bytes();
        }
        fence(Ordering::Acquire);
    }
}

const WORD: usize = size_of::<usize>();
/// Where the least significant machine word lies in a 64-bit field.
const LOW_WORD: usize = if cfg!(target_endian = "big") { 8 - WORD } else { 0 };

impl Drop for Mapping {
    fn drop(&mut self) {
        // After a fork, something else may have been mapped at the address.
        if self.is_present() {
            // SAFETY: exactly the mapping that `map` made, of which no borrow is left.
            unsafe { libc::munmap(self.start.cast(), self.length) };
        }
    }
}

/// Stands in for the kernel in tests.
#[cfg(test)]
impl Mapping {
    pub(crate) fn blank(length: usize) -> Self {
        Self::map(-1, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, 0, length, true).unwrap()
    }

    /// A second view of the same memory, which must not outlive this one.
    pub(crate) fn alias(&self) -> std::mem::ManuallyDrop<Self> {
        std::mem::ManuallyDrop::new(Self { ..*self })
    }

    /// Writes into the circular area of `size` bytes at `area`.
    pub(crate) fn write_around(&self, area: usize, size: usize, position: u64, bytes: &[u8]) {
        for (index, &byte) in bytes.iter().enumerate() {
            let offset = area + ((position as usize).wrapping_add(index) & (size - 1));
            // SAFETY: in bounds; the tests keep off what is lent, as the kernel does.
            unsafe { self.at(offset, 1, 1).write(byte) };
        }
    }
}
