//! Finding the file that was really mapped, and its debug information.

mod binary;
mod debug;
#[cfg(feature = "debuginfod")]
mod debuginfod;
mod identity;
mod jit;
mod search;

pub(crate) use binary::{Sighting, Wanted};
pub(crate) use debug::is_packaged;
pub(crate) use identity::{Identity, Lack, same_build_id};
pub(crate) use jit::JitSource;
pub use search::Search;
