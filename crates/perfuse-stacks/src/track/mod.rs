//! Following processes: their names, their forks and execs, and what they map.

mod describe;
mod exports;
mod functions;
mod mappings;
mod maps;
mod module;
mod release;
mod remapped;
mod space;
#[cfg(test)]
mod tests;
mod tracker;

pub use module::{Module, ModuleId, ModuleKind};
pub use space::{Location, Mapping, Space};
pub use tracker::Tracker;
