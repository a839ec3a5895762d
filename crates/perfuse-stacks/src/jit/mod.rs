//! Names for code that a runtime has generated, from its perf map or jitdump.

mod formats;
mod runtime;
mod table;

pub(crate) use formats::{read_dump, read_map};
pub(crate) use runtime::Runtime;
pub(crate) use table::{JitFunction, JitTable};
