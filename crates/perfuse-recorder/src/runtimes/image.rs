//! A program or library as one process has loaded it.

use perfuse_stacks::{Export, Module};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Image<'a> {
    pub(crate) module: &'a Module,
    /// What the loader added to the linker's addresses.
    pub(crate) bias: u64,
}

impl Image<'_> {
    /// The dynamic symbols, of code or data, whose names start with `prefix`. Their addresses are the linker's.
    pub(crate) fn exports(&self, prefix: &str) -> Vec<Export> {
        self.module.exports(prefix)
    }

    /// The dynamic symbol of this name.
    pub(crate) fn export(&self, name: &str) -> Option<Export> {
        self.exports(name).into_iter().find(|export| export.name == name)
    }

    /// Where a symbol is in the process.
    pub(crate) fn address_of(&self, export: &Export) -> u64 {
        export.address.wrapping_add(self.bias)
    }

    /// The bytes that the file gives a symbol. One that the file leaves zero has none.
    pub(crate) fn initial_bytes(&self, export: &Export) -> Option<Vec<u8>> {
        self.module.read_at_address(export.address, export.size)
    }
}
