//! The AUX area, into which hardware such as Intel PT, CoreSight and Arm SPE writes its trace.

// Lends the bytes between the area's tail and head, which is sound only as long as this module alone moves the tail.
#![allow(unsafe_code)]

use super::memory::Mapping;
use perfuse_sys::perf_event_mmap_page as Page;
use std::{io, mem::offset_of, os::fd::BorrowedFd};

const HEAD: usize = offset_of!(Page, aux_head);
const TAIL: usize = offset_of!(Page, aux_tail);

/// A run of bytes from an AUX area. Their format is the PMU's.
#[derive(Clone, Copy, Debug)]
pub struct AuxData<'a> {
    pub(crate) cpu: Option<u32>,
    pub(crate) offset: u64,
    pub(crate) bytes: &'a [u8],
}

impl<'a> AuxData<'a> {
    /// The CPU of the area, unless it follows one thread over all CPUs.
    pub fn cpu(&self) -> Option<u32> {
        self.cpu
    }

    /// The position of the first byte in the area's stream, as AUX records give it. The flags of those records say
    /// whether the trace is truncated, partial or disturbed by a collision.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The trace.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

#[derive(Debug)]
pub(crate) struct TraceArea {
    mapping: Mapping,
    /// Mapped read-only, which makes the hardware ignore the tail: nothing may be lent.
    overwrites: bool,
    /// Unlike the ring's, these positions are compared whole by the kernel.
    tail: u64,
    lent: usize,
}

impl TraceArea {
    /// Maps an area of `size` bytes, a power of two, behind the ring in `control`.
    pub(crate) fn map(fd: BorrowedFd<'_>, control: &Mapping, size: usize, overwrites: bool) -> io::Result<Self> {
        control.store(offset_of!(Page, aux_offset), control.len() as u64);
        control.store(offset_of!(Page, aux_size), size as u64);
        Ok(Self::new(Mapping::new(fd, control.len(), size, !overwrites)?, overwrites))
    }

    pub(crate) fn new(mapping: Mapping, overwrites: bool) -> Self {
        Self { mapping, overwrites, tail: 0, lent: 0 }
    }

    pub(crate) fn acquire(&mut self, control: &Mapping) {
        if !self.overwrites {
            self.lent = control.load_low(HEAD).wrapping_sub(self.tail as usize).min(self.mapping.len());
        }
    }

    pub(crate) fn release(&mut self, control: &Mapping) {
        if self.lent > 0 {
            self.tail += self.lent as u64;
            self.lent = 0;
            control.store(TAIL, self.tail);
        }
    }

    /// The lent bytes up to the end of the area, and those from its start.
    pub(crate) fn lent(&self, cpu: Option<u32>) -> [AuxData<'_>; 2] {
        let offset = self.tail as usize & (self.mapping.len() - 1);
        let length = self.lent.min(self.mapping.len() - offset);
        // SAFETY: the bytes lie between the tail and a head that `acquire` loaded, in an area whose writer respects the
        // tail. `release` cannot be called while they are borrowed.
        let (first, second) = unsafe { (self.mapping.lend(offset, length), self.mapping.lend(0, self.lent - length)) };
        [
            AuxData { cpu, offset: self.tail, bytes: first },
            AuxData { cpu, offset: self.tail + length as u64, bytes: second },
        ]
    }

    /// Appends the contents of an area that overwrites itself, oldest byte first, and returns that byte's position.
    /// The event must be stopped, as only then does the head say where the hardware is.
    pub(crate) fn snapshot(&self, control: &Mapping, out: &mut Vec<u8>) -> u64 {
        let (begin, size, head) = (out.len(), self.mapping.len(), control.load(HEAD));
        self.mapping.copy(0, size, out);
        let offset = head as usize & (size - 1);
        // Some drivers keep the head below the size, so that only the bytes behind it tell whether the area wrapped.
        let wrapped = head >= size as u64 || out[begin + offset..].iter().any(|&byte| byte != 0);
        if !wrapped {
            out.truncate(begin + offset);
            return 0;
        }
        out[begin..].rotate_left(offset);
        let overwritten = control.load(HEAD).wrapping_sub(head).min(size as u64);
        out.drain(begin..begin + overwritten as usize);
        head.checked_sub(size as u64).unwrap_or(head) + overwritten
    }
}
