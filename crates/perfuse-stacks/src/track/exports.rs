//! What a language's runtime is recognised by.

use super::Module;
use crate::elf::Export;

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

    /// Whether it can be run, with a dynamic linker.
    pub fn is_program(&self) -> bool {
        self.binary().is_some_and(|elf| elf.section(".interp").is_some())
    }

    /// Whether it is for a 64-bit process.
    pub fn is_64_bit(&self) -> bool {
        self.binary().is_some_and(|elf| elf.is_64)
    }
}
