//! Events from text in `perf`'s syntax.

mod catalog;
mod parse;
mod resolve;
mod terms;

pub use catalog::{Catalog, Category, Listing, VendorEvents};

use super::{Event, EventGroup};
use crate::{Error, Result};
use std::str::FromStr;

/// Parses exactly one event, as [`Catalog::parse`] does.
impl FromStr for Event {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Catalog::new().parse(text)
    }
}

/// Parses events and groups between commas, as [`Catalog::parse_list`] does.
pub fn parse_list(text: &str) -> Result<Vec<EventGroup>> {
    Catalog::new().parse_list(text)
}
