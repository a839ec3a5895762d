//! V8.

use super::{Candidate, Coverage, LanguageFrames, Recognition, Runtime, Thread};
use perfuse_stacks::Module;

#[derive(Debug)]
pub(super) struct V8;

impl Runtime for V8 {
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
