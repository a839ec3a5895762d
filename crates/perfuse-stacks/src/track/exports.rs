//! What a language's runtime is recognised by.

use super::Module;
use crate::elf::Export;
use std::ops::Range;

#[doc(hidden)]
impl Module {
    /// The dynamic symbols that it defines and whose names start with `prefix`.
    pub fn exports(&self, prefix: &str) -> Vec<Export> {
        self.binary().and_then(|elf| elf.exports(prefix)).unwrap_or_default()
    }

    /// Up to `length` bytes of the file, at an address that the linker gave.
    pub fn read_at_address(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        self.binary()?.read_at_address(address, length)
    }

    /// The linker's addresses of the longest stretch of `.text` that has no unwind table.
    pub fn longest_code_without_table(&self) -> Option<Range<u64>> {
        let text = self.binary()?.section(".text")?;
        self.tables().widest_gap(self, text.address..text.address.checked_add(text.size)?)
    }

    /// The offset in the file of an address that the linker gave.
    pub fn file_offset(&self, address: u64) -> Option<u64> {
        let mut segments = self.binary()?.segments.iter();
        let segment = segments.find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
        segment.offset.checked_add(address.wrapping_sub(segment.address))
    }

    /// Whether it can be run, with a dynamic linker.
    pub fn is_program(&self) -> bool {
        self.binary().is_some_and(|elf| elf.section(".interp").is_some())
    }

    /// Whether it is for a 64-bit process.
    pub fn is_64_bit(&self) -> bool {
        self.binary().is_some_and(|elf| elf.is_64)
    }
}
