//! Which line of the annotated function an address belongs to.

use super::InlinedCall;
use crate::code::{Code, FrameEntry};
use crate::intern::known;
use perfuse_stacks::Frame;
use std::sync::Arc;

/// What is annotated: the code of a function, or its copies in other functions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subject {
    pub(super) function: u32,
    pub(super) is_inlined: bool,
}

/// A line of the subject, and the calls that lead from it to an address.
#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    pub(super) file: Option<Arc<str>>,
    pub(super) line: Option<u32>,
    pub(super) inlined: Vec<InlinedCall>,
}

impl Subject {
    pub(super) fn both(function: u32) -> [Self; 2] {
        [false, true].map(|is_inlined| Self { function, is_inlined })
    }

    /// Which of a location's frames is the subject's, from the innermost.
    pub(super) fn depth_at(self, code: &Code, location: u32) -> Option<usize> {
        let frames = code.frames_at(location);
        let depth = frames.iter().rposition(|frame| frame.function == self.function)?;
        (self.is_inlined == (depth + 1 < frames.len())).then_some(depth)
    }

    pub(super) fn position_at(self, code: &Code, location: u32) -> Position {
        let call = |frame: &FrameEntry| InlinedCall {
            symbol: code.functions[frame.function as usize].name.clone(),
            file: known(frame.file).map(|file| code.strings.values[file as usize].clone()),
            line: Some(frame.line).filter(|&line| line != 0),
        };
        let frames = self.depth_at(code, location).map_or(&[][..], |depth| &code.frames_at(location)[..=depth]);
        Position::of(frames.iter().rev().map(call).collect())
    }

    /// For the frames of an instruction in the subject, or in a function that has a copy of it. `None` outside the copy.
    pub(super) fn position_in(self, code: &Code, mut frames: &[Frame]) -> Option<Position> {
        if self.is_inlined {
            let function = &code.functions[self.function as usize];
            let is_subject =
                |frame: &Frame| *frame.name() == function.name && frame.function().full_name() == function.full_name();
            frames = &frames[..=frames.split_last()?.1.iter().rposition(is_subject)?];
        }
        let call = |frame: &Frame| InlinedCall {
            symbol: frame.name().clone(),
            file: frame.file().cloned(),
            line: frame.line(),
        };
        Some(Position::of(frames.iter().rev().map(call).collect()))
    }
}

impl Position {
    /// `frames` lead from the subject inward.
    fn of(mut frames: Vec<InlinedCall>) -> Self {
        let Some(subject) = frames.first() else { return Self::default() };
        let is_written_inside = |frame: &InlinedCall| {
            frame.line.is_some() && frame.file == subject.file && is_part_of(&frame.symbol, &subject.symbol)
        };
        let own = frames.iter().rposition(is_written_inside).unwrap_or(0);
        let inlined = frames.split_off(own + 1);
        let InlinedCall { file, line, .. } = frames.swap_remove(own);
        Self { line: line.filter(|_| file.is_some()), file, inlined }
    }
}

/// Whether a function is another, or one of its closures. GCC's debug info gives a lambda no scope.
fn is_part_of(inner: &str, outer: &str) -> bool {
    let is_closure = |rest: &str| rest.starts_with(['(', ':', '<']) && (rest.contains("::{") || rest.contains("::$_"));
    inner == "operator()" || inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || is_closure(rest))
}

#[cfg(test)]
mod tests {
    use super::is_part_of;

    #[test]
    fn closures_are_parts_of_their_function() {
        for inner in
            ["f", "f::{{closure}}", "f::{closure#0}", "f(int)::{lambda()#1}::operator()", "f()::$_0::operator()"]
        {
            assert!(is_part_of(inner, "f"), "{inner}");
        }
        for inner in ["g", "f2::{{closure}}", "f::helper"] {
            assert!(!is_part_of(inner, "f"), "{inner}");
        }
    }
}
