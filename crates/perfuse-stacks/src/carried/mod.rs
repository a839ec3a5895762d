//! The names that a recording carries, and their format.

mod decode;
mod encode;
mod model;
#[cfg(test)]
mod tests;

pub use decode::NamesError;
pub(crate) use model::{Carried, CarriedModule, Digest};
