//! A look at a ring's newest samples from another thread, which takes nothing away from the ring's reader.

use super::catalog::Catalog;
use crate::ring::{HEAD, HEADER, LARGEST_RECORD, Mapping, Ring, TAIL};
use perfuse_records::Sample;
use std::{fmt, ops::Range, sync::Arc};

/// How much of a record is copied. The longest usual call chain leaves half of it for the stack dump.
const PREFIX: usize = 3 << 10;
/// A dump is followed by the number of its bytes that were filled.
const SUFFIX: usize = 8;

/// A view of one CPU's ring. It keeps the ring mapped.
pub struct Peek {
    cpu: u32,
    mapping: Arc<Mapping>,
    /// Where the records lie in the mapping.
    area: Range<usize>,
    catalog: Arc<Catalog>,
    position: usize,
    /// Room for a record, of which only the two ends are filled in.
    record: Vec<u8>,
}

impl Peek {
    pub(super) fn new(ring: &Ring, catalog: Arc<Catalog>) -> Option<Self> {
        let mapping = ring.mapping.clone();
        let position = mapping.load_low(HEAD);
        Some(Self { cpu: ring.cpu?, mapping, area: ring.area(), catalog, position, record: vec![0; LARGEST_RECORD] })
    }

    /// The CPU that writes to the ring.
    pub fn cpu(&self) -> u32 {
        self.cpu
    }

    /// Whether anything has been written since the view was made, or last used.
    pub fn has_news(&self) -> bool {
        self.mapping.load_low(HEAD) != self.position
    }

    /// Passes over all that has been written so far.
    pub fn skip(&mut self) {
        self.position = self.mapping.load_low(HEAD);
    }

    /// Gives `each` the new samples that end in a stack dump, and the start of that dump. The rest of the dump is not the
    /// sample's. Samples that may have been overwritten are left out.
    pub fn samples(&mut self, mut each: impl FnMut(&Sample<'_>, &[u8])) {
        let head = self.mapping.load_low(HEAD);
        while self.position != head {
            let Some(size) = self.copy_record(head.wrapping_sub(self.position)) else {
                self.position = head;
                return;
            };
            self.position = self.position.wrapping_add(size);
            let sample = self.catalog.identify(&self.record[..size]).and_then(|(_, raw)| raw.as_sample()?.ok());
            if let Some(sample) = sample
                && let Some((dump, capacity)) = sample.user_stack().zip(sample.user_stack_capacity())
                && let Some(copied) = PREFIX.checked_sub(size - SUFFIX - capacity)
            {
                each(&sample, &dump[..dump.len().min(copied)]);
            }
        }
    }

    /// Copies the ends of the next record, and returns its size if it is intact.
    fn copy_record(&mut self, available: usize) -> Option<usize> {
        self.copy(0..HEADER);
        let size = usize::from(u16::from_ne_bytes([self.record[6], self.record[7]]));
        if !(HEADER..=available.min(self.area.len())).contains(&size) || !size.is_multiple_of(8) {
            return None;
        }
        self.copy(HEADER..size.min(PREFIX));
        self.copy(size - SUFFIX..size);
        // The kernel keeps off what the reader has not released, and comes back to the rest only after a whole round.
        let is_unreleased = self.position.wrapping_sub(self.mapping.load_low(TAIL)) < self.area.len();
        let written_since = self.mapping.load_low(HEAD).wrapping_sub(self.position);
        (is_unreleased || written_since.saturating_add(LARGEST_RECORD) <= self.area.len()).then_some(size)
    }

    fn copy(&mut self, part: Range<usize>) {
        let offset = self.position.wrapping_add(part.start) & (self.area.len() - 1);
        let before_end = part.len().min(self.area.len() - offset);
        let (first, second) = self.record[part].split_at_mut(before_end);
        self.mapping.copy_to(self.area.start + offset, first);
        self.mapping.copy_to(self.area.start, second);
    }
}

impl fmt::Debug for Peek {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peek").field("cpu", &self.cpu).finish_non_exhaustive()
    }
}
