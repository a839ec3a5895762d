//! The user's own code: telling it from libraries, and charging their cost to it.

mod charge;
mod classify;
mod lines;
mod names;
mod paths;
mod program;

pub use lines::OwnLine;
pub(crate) use program::ProgramFrames;

use crate::model::Profile;
use std::fmt;

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(clippy::exhaustive_enums, reason = "a view has a colour for each")]
pub enum CodeKind {
    /// The user's, as [`OwnCode`] defines it.
    Own,
    /// A standard library, a dependency, the system's libraries and programs, and code of which nothing is known.
    Library,
    /// An interpreter or a virtual machine, Go's runtime, the loader and the vDSO.
    Runtime,
    /// The kernel and its modules.
    Kernel,
}

impl CodeKind {
    /// `own`, `library`, `runtime` or `kernel`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Own => "own",
            Self::Library => "library",
            Self::Runtime => "runtime",
            Self::Kernel => "kernel",
        }
    }
}

impl fmt::Display for CodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where the user's code ends. By default, all code is the user's whose path or name is not that of a standard library,
/// a dependency, the system or a runtime.
///
/// A *place* is a folder or a file of source, a binary, or the start of a function's name. A relative path may be
/// anywhere in a whole one.
///
/// ```
/// let ours = perfuse_profile::OwnCode::new().only("/src/shop").only("com.example").without("generated");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct OwnCode {
    only: Vec<String>,
    without: Vec<String>,
}

impl OwnCode {
    /// The default boundary.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the code at this place, and at others given so, is the user's. Dependencies below it, as in `node_modules`,
    /// stay libraries.
    pub fn only(mut self, place: impl Into<String>) -> Self {
        self.only.push(place.into());
        self
    }

    /// The code at this place is not the user's.
    pub fn without(mut self, place: impl Into<String>) -> Self {
        self.without.push(place.into());
        self
    }
}

impl Profile {
    /// The kind of each of the code's functions.
    pub(crate) fn kinds(&self) -> &[CodeKind] {
        self.kinds.get_or_init(|| classify::kinds(&self.code, &self.own_code))
    }
}
