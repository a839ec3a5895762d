//! From locations to names.

mod disassembler;
mod doubts;
mod dwarf;
mod folded;
mod kernel;
mod names;
mod resolver;
mod source;
mod symbolizer;
mod threads;

pub use disassembler::{Disassembler, Listed, Listing};
pub use names::Names;
pub use source::SourceFile;
pub use symbolizer::Symbolizer;
