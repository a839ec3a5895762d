//! What a location is called.

use std::sync::Arc;

/// The function at a location, and what was inlined there.
///
/// Names come from the profiled program and may hold anything, control characters and markup included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub(super) offset: u64,
    /// Never empty.
    pub(super) frames: Box<[Frame]>,
}

/// A function as the source has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub(super) name: Arc<str>,
    pub(super) file: Option<Arc<str>>,
    pub(super) line: Option<u32>,
}

impl Symbol {
    pub(super) fn plain(name: Arc<str>, offset: u64) -> Self {
        Self { offset, frames: [Frame { name, file: None, line: None }].into() }
    }

    /// The demangled name of the function whose machine code this is.
    pub fn name(&self) -> &Arc<str> {
        &self.frames[self.frames.len() - 1].name
    }

    /// How many bytes into that function the location is.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The functions that were inlined here, innermost first, and last the function itself.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Without inlined frames, the function keeps the innermost line, which is the one that ran.
    pub(super) fn reduced(mut self, inlines: bool, lines: bool) -> Self {
        if !inlines && self.frames.len() > 1 {
            self.frames = [Frame { name: Arc::clone(self.name()), ..self.frames[0].clone() }].into();
        }
        if !lines {
            self.frames.iter_mut().for_each(|frame| (frame.file, frame.line) = (None, None));
        }
        self
    }
}

impl Frame {
    /// The demangled name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The source file, as the compiler knew it.
    pub fn file(&self) -> Option<&Arc<str>> {
        self.file.as_ref()
    }

    /// The line that was running; in an outer frame, that of the inlined call.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}
