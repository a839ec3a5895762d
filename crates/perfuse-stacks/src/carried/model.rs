//! What is carried of each module. All numbers are unsigned LEB128, and each list begins with its length.
//!
//! ```text
//! "names" 2                                   the version
//! list of bytes                               strings, numbered from 1; 0 is none
//! list of modules:
//!     bytes key, flags
//!     bytes build id, length, time of modification (both 0 if not known), list of user ids
//!     list of functions, numbered from 0:
//!         name, long name, file, line, 0 if inlined; or else 1, start, size, list of folded names
//!     list of symbols:
//!         offset less the previous, list of (function, file, line)
//!     list of (start, size)                   functions without a name
//!     list of (file, bytes MD5)               sources
//!     list of JIT functions:
//!         start, size, time, order, name
//! ```
//!
//! A module of version 1 has its key, its flags, its symbols and its JIT functions. A symbol is the offset less the
//! previous, the offset into the function, and a list of (name, file, line).

use crate::files::Stamp;
use crate::jit::JitTable;
use crate::symbol::Symbol;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(super) const MAGIC: &[u8] = b"names";
pub(super) const VERSION: u64 = 2;

pub(super) const HAD_FILE: u64 = 1;
pub(super) const WAS_OVERWRITTEN: u64 = 2;
pub(super) const LACKS_DWARF: u64 = 4;

/// The MD5 of a source file, which is what DWARF has.
pub(crate) type Digest = [u8; 16];

#[derive(Clone, Debug, Default)]
pub(crate) struct Carried {
    /// By path and identity.
    pub(crate) modules: BTreeMap<Vec<u8>, CarriedModule>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CarriedModule {
    pub(crate) had_file: bool,
    pub(crate) was_overwritten: bool,
    /// Whether its inlined functions and lines were left to the reader.
    pub(crate) lacks_dwarf: bool,
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) stamp: Option<Stamp>,
    /// The owners of its files, other than root and the user who recorded.
    pub(crate) owners: Vec<u32>,
    pub(crate) symbols: BTreeMap<u64, Symbol>,
    /// The end of each function that has no name, by its start.
    pub(crate) unnamed: BTreeMap<u64, u64>,
    pub(crate) sources: BTreeMap<Arc<str>, Digest>,
    pub(crate) jit: Option<Arc<JitTable>>,
}

impl CarriedModule {
    pub(crate) fn unnamed_function(&self, offset: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.unnamed.range(..=offset).next_back()?;
        (offset < end).then_some(start..end)
    }
}
