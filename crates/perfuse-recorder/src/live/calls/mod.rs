//! Timed calls: probes at the start of a function and at its returns, and pairing the two.

mod cost;
mod pairing;
mod probes;

pub(super) use pairing::{Calls, Hit};
pub(super) use probes::ProbeEvents;
pub use probes::{Probes, Scope};
