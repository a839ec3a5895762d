//! The reader of one ring, which samplers and the side band of counters share.

// Lends the bytes between tail and head, which is sound only as long as this module alone moves the tail.
#![allow(unsafe_code)]

mod memory;
mod trace;

pub(crate) use memory::Mapping;
#[cfg(feature = "sample")]
pub use trace::AuxData;
pub(crate) use trace::TraceArea;

use crate::{Error, ErrorKind, Result};
use perfuse_sys::perf_event_mmap_page as Page;
use std::{
    cell::{Cell, OnceCell},
    fmt,
    mem::offset_of,
    ops::Range,
    sync::Arc,
};

pub(crate) const HEAD: usize = offset_of!(Page, data_head);
pub(crate) const TAIL: usize = offset_of!(Page, data_tail);
pub(crate) const HEADER: usize = 8;
pub(crate) const LARGEST_RECORD: usize = u16::MAX as usize;

/// A ring of records. Its events are mapped only once, so no other safe code can move the tail.
pub(crate) struct Ring {
    pub(crate) mapping: Arc<Mapping>,
    pub(crate) cpu: Option<u32>,
    pub(crate) trace: Option<TraceArea>,
    /// Where the records lie in the mapping. The size is a power of two.
    start: usize,
    size: usize,
    /// Only differences and remainders of positions matter, so they are machine words, as the kernel's own are.
    tail: usize,
    /// The number of bytes from the tail on that are lent.
    lent: usize,
    /// The lent record that crosses the end of the ring, in one piece. There is at most one.
    joined: OnceCell<Vec<u8>>,
    /// The room for `joined` while that is empty.
    spare: Cell<Vec<u8>>,
    corrupt: Cell<bool>,
}

/// The size of the record that `bytes` begin with, if it is there whole.
#[inline]
pub(crate) fn whole_record(bytes: &[u8]) -> Option<usize> {
    let header = bytes.first_chunk::<HEADER>()?;
    let size = usize::from(u16::from_ne_bytes([header[6], header[7]]));
    (HEADER <= size && size <= bytes.len()).then_some(size)
}

/// Splits off the whole records that `bytes` begin with.
pub(crate) fn whole_records(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut end = 0;
    while let Some(size) = whole_record(&bytes[end..]) {
        end += size;
    }
    bytes.split_at(end)
}

/// The whole records that `bytes` begin with, one by one.
pub(crate) fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || bytes.split_off(..whole_record(bytes)?))
}

impl Ring {
    pub(crate) fn new(mapping: Mapping, cpu: Option<u32>) -> Result<Self> {
        let (start, size) = (mapping.load(offset_of!(Page, data_offset)), mapping.load(offset_of!(Page, data_size)));
        let fits = start >= size_of::<Page>() as u64 && start.saturating_add(size) <= mapping.len() as u64;
        if !fits || !start.is_multiple_of(8) || !size.is_power_of_two() || size < HEADER as u64 {
            let message = format!(
                "the kernel places a ring of {size} bytes at offset {start} of a mapping of {} bytes: \
                 this is not a kernel that implements perf events as Linux does",
                mapping.len()
            );
            return Err(Error::new(ErrorKind::CorruptRing, message));
        }
        let (start, size, tail) = (start as usize, size as usize, mapping.load_low(TAIL));
        let spare = Cell::new(Vec::with_capacity(size.min(LARGEST_RECORD)));
        let (joined, corrupt) = (OnceCell::new(), Cell::new(false));
        Ok(Self { mapping: Arc::new(mapping), cpu, trace: None, start, size, tail, lent: 0, joined, spare, corrupt })
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Where the records lie in the mapping.
    pub(crate) fn area(&self) -> Range<usize> {
        self.start..self.start + self.size
    }

    /// Fails in the child of a `fork`.
    pub(crate) fn check_process(&self) -> Result<()> {
        let message =
            "a ring cannot be read in the child of a fork, which has no copy of it; open the event again there";
        if self.mapping.is_present() { Ok(()) } else { Err(Error::new(ErrorKind::Forked, message)) }
    }

    /// The number of bytes that wait to be read.
    pub(crate) fn waiting(&self) -> usize {
        self.mapping.load_low(HEAD).wrapping_sub(self.tail)
    }

    /// Makes all that the kernel has published available through [`lent`](Self::lent).
    pub(crate) fn acquire(&mut self) -> Result<()> {
        self.check_process()?;
        self.forget_joined();
        // The acquiring load pairs with the barrier before the kernel's store in `perf_output_put_handle`.
        self.lent = self.waiting();
        if self.lent > self.size || self.corrupt.take() {
            self.lent = 0;
            self.tail = self.mapping.load_low(HEAD);
            self.mapping.store(TAIL, self.tail as u64);
            let message = "a ring held a record of impossible size, and what followed it was dropped: \
                           check whether something else in this process writes to the ring's memory";
            return Err(Error::new(ErrorKind::CorruptRing, message));
        }
        // Second, so that the data that the lent AUX records speak of is lent too.
        if let Some(trace) = &mut self.trace {
            trace.acquire(&self.mapping);
        }
        Ok(())
    }

    /// Gives the lent bytes back to the kernel. Taking `&mut self` proves that no borrow of them is left.
    pub(crate) fn release(&mut self) {
        if !self.mapping.is_present() {
            return;
        }
        if self.lent > 0 {
            self.tail = self.tail.wrapping_add(self.lent);
            self.lent = 0;
            // The releasing store pairs with the kernel's load of the tail in `__perf_output_begin`.
            self.mapping.store(TAIL, self.tail as u64);
        }
        if let Some(trace) = &mut self.trace {
            trace.release(&self.mapping);
        }
    }

    /// The lent records, in runs that are each in one piece.
    pub(crate) fn runs(&self) -> [&[u8]; 3] {
        let (first, second) = self.lent();
        let (first, rest) = whole_records(first);
        let (joined, second) = self.join(rest, second);
        let (second, rest) = whole_records(second);
        if !rest.is_empty() {
            self.corrupt.set(true);
        }
        [first, joined, second]
    }

    /// Passes each waiting record to `each`, and frees it.
    pub(crate) fn drain(&mut self, each: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.acquire()?;
        self.runs().into_iter().flat_map(split).for_each(each);
        self.release();
        Ok(())
    }

    fn forget_joined(&mut self) {
        if let Some(room) = self.joined.take() {
            self.spare.set(room);
        }
    }

    /// The lent bytes up to the end of the ring, and those from its start.
    pub(crate) fn lent(&self) -> (&[u8], &[u8]) {
        let offset = self.tail & (self.size - 1);
        let first = self.lent.min(self.size - offset);
        // SAFETY: the bytes lie between the tail and a head that `acquire` loaded. The kernel writes them again only
        // after `release`, which cannot be called while they are borrowed.
        unsafe { (self.mapping.lend(self.start + offset, first), self.mapping.lend(self.start, self.lent - first)) }
    }

    /// Puts together the record that begins with `before`, the rest of the first lent part, and goes on in `after`, the
    /// second. Returns it and what follows it, or nothing if the bytes make no record.
    pub(crate) fn join<'a>(&'a self, before: &[u8], after: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        if before.is_empty() {
            return (&[], after);
        }
        let byte = |index: usize| before.get(index).or_else(|| after.get(index - before.len())).copied();
        let size = byte(6).zip(byte(7)).map_or(0, |bytes| usize::from(u16::from_ne_bytes(bytes.into())));
        let parts = size.checked_sub(before.len()).and_then(|missing| after.split_at_checked(missing));
        let Some((end, rest)) = parts.filter(|_| size >= HEADER) else {
            self.corrupt.set(true);
            return (&[], &[]);
        };
        let record = self.joined.get_or_init(|| {
            let mut room = self.spare.take();
            room.clear();
            room.extend_from_slice(before);
            room.extend_from_slice(end);
            room
        });
        (record, rest)
    }

    /// Copies the records of a paused ring that is written backwards and overwrites itself, newest first.
    pub(crate) fn copy_backward(&self) -> Vec<u8> {
        let (mut out, head) = (Vec::with_capacity(self.size), self.mapping.load_low(HEAD));
        let offset = head & (self.size - 1) & !7;
        self.mapping.copy(self.start + offset, self.size - offset, &mut out);
        self.mapping.copy(self.start, offset, &mut out);
        // The head counts down, and what was written since it was loaded has replaced the oldest bytes.
        let intact = self.size.saturating_sub(head.wrapping_sub(self.mapping.load_low(HEAD)));
        // This stops at the half-overwritten oldest record, or at the zeroes of a ring that has never been full.
        out.truncate(whole_records(&out[..intact]).0.len());
        out
    }
}

impl fmt::Debug for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ring").field("cpu", &self.cpu).field("size", &self.size).finish_non_exhaustive()
    }
}
