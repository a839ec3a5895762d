//! The frames that a language's runtime runs, and the modules that are the runtime's own.

use super::Frame;
use crate::scripts::Script;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The most distinct lines of one source.
const MAX_FRAMES: usize = 1 << 20;

/// The number of an [`InterpretedFrame`] within its [`Context`](super::Context).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InterpretedId(pub(crate) u32);

/// A line of a function that a language's runtime runs, whether it interprets it or has compiled it. All fields but
/// `line` together are the function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::exhaustive_structs, reason = "built in place by whatever reads a runtime")]
pub struct InterpretedFrame {
    /// The language, which stands in for a module: `python`, `java` or `javascript`.
    pub runtime: Arc<str>,
    /// The function, with its class or other scope.
    pub function: Arc<str>,
    /// The source file.
    pub file: Option<Arc<str>>,
    /// The line at which the function begins.
    pub first_line: Option<u32>,
    /// The line that was running.
    pub line: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct InterpretedFrames {
    frames: Vec<InterpretedFrame>,
    ids: FxHashMap<InterpretedFrame, InterpretedId>,
    /// One for each frame.
    scripts: Vec<Option<Script>>,
    scripts_by_file: FxHashMap<Arc<str>, Script>,
    /// The paths of the modules that hold a runtime's own code.
    pub(crate) runtime_paths: FxHashSet<Vec<u8>>,
}

impl InterpretedFrames {
    pub(crate) fn intern(&mut self, frame: InterpretedFrame) -> Option<Frame> {
        if let Some(&id) = self.ids.get(&frame) {
            return Some(Frame::Interpreted(id));
        }
        if self.frames.len() >= MAX_FRAMES {
            return None;
        }
        let id = InterpretedId(self.frames.len() as u32);
        self.scripts.push(frame.file.as_ref().map(|file| {
            let new = || Script::new(frame.runtime.clone(), file.clone());
            self.scripts_by_file.entry(file.clone()).or_insert_with(new).clone()
        }));
        self.frames.push(frame.clone());
        self.ids.insert(frame, id);
        Some(Frame::Interpreted(id))
    }

    pub(crate) fn get(&self, id: InterpretedId) -> &InterpretedFrame {
        &self.frames[id.0 as usize]
    }

    pub(crate) fn script(&self, id: InterpretedId) -> Option<&Script> {
        self.scripts[id.0 as usize].as_ref()
    }

    pub(crate) fn script_named(&self, file: &str) -> Option<&Script> {
        self.scripts_by_file.get(file)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }
}
