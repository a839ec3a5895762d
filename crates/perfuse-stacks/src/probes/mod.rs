//! Where probes go to time the calls of a function: at its start, and at every instruction that returns from it.
//!
//! The kernel's return probe is of no use. It replaces the return address on the stack, which makes Go's runtime and the
//! unwinder of exceptions end the program.

mod binary;
mod exits;
mod inlined;

pub use exits::Exits;

use crate::demangle::full_name;
use binary::Binary;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An instruction in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Instruction {
    /// The program or library.
    pub file: Arc<Path>,
    /// The offset in that.
    pub offset: u64,
}

/// A function, and where its calls begin and end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProbedFunction {
    /// Demangled.
    pub name: Arc<str>,
    /// An instruction that each call runs before it changes its stack.
    pub entry: Instruction,
    /// Whether a loop of its own leads back to that.
    pub loops_to_entry: bool,
    /// Whether it is Go's, whose stacks move.
    pub is_go: bool,
    /// Where its calls end.
    pub exits: Exits,
}

/// A program's file, and then its libraries in the order in which the loader looks for symbols.
#[derive(Debug)]
pub struct Program {
    binaries: Vec<Binary>,
}

impl Program {
    /// Leaves out the files that are no 64-bit ELF files of x86-64 or AArch64.
    pub fn new(files: &[PathBuf]) -> Self {
        Self { binaries: files.iter().filter_map(|path| Binary::open(path)).collect() }
    }

    /// Whether all were left out.
    pub fn is_empty(&self) -> bool {
        self.binaries.is_empty()
    }

    /// The functions that a user means by a name, of the first file that has any.
    ///
    /// # Errors
    /// Why one of them cannot be probed.
    pub fn functions(&self, wanted: &str, most: usize) -> Result<Vec<ProbedFunction>, String> {
        let mut by_binary = self.binaries.iter().map(|binary| (binary, binary.functions_called(wanted)));
        let Some((binary, found)) = by_binary.find(|(_, found)| !found.is_empty()) else { return Ok(Vec::new()) };
        if found.len() > most {
            let example = full_name(&found[0].name);
            return Err(format!("{} functions have that name, such as {example}; give more of it", found.len()));
        }
        let probe = |function: &crate::elf::FunctionSymbol| {
            let name = full_name(&function.name);
            let range = function.start..function.start.saturating_add(function.size);
            exits::probe(self, binary, name.clone(), range).map_err(|why| format!("{name} {why}"))
        };
        found.iter().map(probe).collect()
    }

    /// Whether the debug info of the program's own file says that such a function was inlined anywhere.
    pub fn has_inlined(&self, wanted: &str) -> bool {
        self.binaries.first().is_some_and(|binary| inlined::is_in(binary.debug_info(), wanted))
    }

    /// The first return of the code that starts at an offset of the program's own file, and has no jump before that.
    pub fn first_return(&self, offset: u64) -> Option<u64> {
        exits::first_return(self.binaries.first()?, offset)
    }
}
