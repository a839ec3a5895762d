//! The frames of Python, Java and JavaScript. Each runtime is one module behind the trait [`Runtime`].

mod hotspot;
mod image;
mod machine;
mod memory;
mod processes;
mod python;
mod runtime;
mod v8;

use image::Image;
pub(crate) use memory::Memory;
pub(crate) use processes::Runtimes;
use runtime::{Candidate, Recognition};
pub(crate) use runtime::{Coverage, LanguageFrames, Placed, Probe, Runtime, Thread, UNKNOWN};

/// Every runtime that there is a module for.
const RECOGNISERS: [fn(&Candidate<'_>) -> Recognition; 3] =
    [python::Python::recognise, hotspot::HotSpot::recognise, v8::V8::recognise];

/// A library is looked into only if its name has one of these. A program always is.
const LIBRARY_NAMES: [&str; 4] = ["python", "jvm", "node", "v8"];
