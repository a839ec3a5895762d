//! Safe and complete Linux performance counters and sampling.

pub mod child;
mod error;
pub mod event;
pub mod measure;
mod open;
pub mod sample;
pub mod system;
mod target;

pub use error::{Error, ErrorKind, Result};
pub use target::Target;
