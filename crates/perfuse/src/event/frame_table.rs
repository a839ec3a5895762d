//! Where the functions of a stripped file are, by the table in `.eh_frame_hdr`.

use object::{ReadCache, ReadRef};
use std::fs::File;
use std::ops::Range;

/// Version 1, with the encodings that every linker uses: all numbers have four bytes, and entries count from the table.
const FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const HEADER: usize = 12;

/// The segment `PT_GNU_EH_FRAME`.
#[derive(Clone, Copy)]
pub(super) struct FrameTable {
    pub(super) address: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
}

impl FrameTable {
    /// The addresses of the function that covers one.
    pub(super) fn function(self, file: &ReadCache<File>, address: u64) -> Option<Range<u64>> {
        let table = file.read_bytes_at(self.offset, self.size).ok().filter(|table| table.starts_with(&FORMAT))?;
        let (entries, _) = table.get(HEADER..)?.as_chunks::<8>();
        let start_of = |entry: &[u8; 8]| self.address.wrapping_add_signed(number(entry, 0));
        let entry = entries[..entries.partition_point(|entry| start_of(entry) <= address)].last()?;

        // The description has its length and its CIE, then the function's start, relative to that field, and its size.
        let fields = number(entry, 1) + 8;
        let description = file.read_bytes_at(self.offset.checked_add_signed(fields)?, 8).ok()?.first_chunk()?;
        let start = self.address.wrapping_add_signed(fields + number(description, 0));
        let function = start..start.checked_add_signed(number(description, 1))?;
        (start == start_of(entry) && function.contains(&address)).then_some(function)
    }
}

/// One of two numbers in this machine's byte order.
fn number(pair: &[u8; 8], index: usize) -> i64 {
    i32::from_ne_bytes(pair.as_chunks().0[index]).into()
}
