//! The cost of sections of code.

mod region;

pub use region::{Region, RegionListener, region};
