//! Names for code that a runtime has generated, from its perf map or jitdump.

mod formats;
mod runtime;
pub(crate) mod source;
mod table;

pub(crate) use runtime::Runtime;
pub(crate) use table::{JitFunction, JitTable};
