//! CPython.

use super::{Candidate, Coverage, LanguageFrames, Recognition, Runtime, Thread};
use perfuse_stacks::Module;

#[derive(Debug)]
pub(super) struct Python;

impl Runtime for Python {
    fn recognise(_: &Candidate<'_>) -> Recognition {
        Recognition::Other
    }

    fn frames(&mut self, _: &Thread<'_>, _: &mut LanguageFrames<'_>) -> Coverage {
        Coverage::Partial
    }

    fn owns(&self, _: &Module) -> bool {
        false
    }
}
