//! Sampled allocations.
//!
//! A library is preloaded into the program (`preload/` in this crate). It picks allocations, and for each writes to a
//! word that has a breakpoint on it, which any user may set. The sample's registers say what was allocated, and its
//! stack is unwound like any other.

mod library;
#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../../preload/protocol.rs"]
mod protocol;
mod stage;

pub use library::Heap;
pub(super) use stage::{Allocations, Message};
