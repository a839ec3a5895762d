//! Formats for other tools and for browsers.

mod firefox;
pub(crate) mod flame;
mod folded;
mod pprof;
