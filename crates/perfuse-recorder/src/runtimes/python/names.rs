//! From what the probe found to a function and a line.

use super::codes::CodeId;
use super::item::ProbedFrame;
use super::lines;
use super::probe::FrameProbe;
use crate::model::{Frame, InterpretedFrame};
use crate::runtimes::LanguageFrames;
use rustc_hash::FxHashMap;
use std::time::Instant;

const MAX_CACHED: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Names {
    frames: FxHashMap<(CodeId, i64), Frame>,
    /// When each settled object was last found in place. That vouches for all earlier samples.
    checked: FxHashMap<CodeId, Instant>,
}

impl Names {
    /// The frame of a sample that was `taken` then, if its code can be vouched for.
    pub(super) fn frame(
        &mut self,
        probe: &FrameProbe,
        probed: ProbedFrame,
        taken: Instant,
        out: &mut LanguageFrames<'_>,
    ) -> Option<Frame> {
        if self.frames.len() >= MAX_CACHED {
            *self = Self::default();
        }
        if probed.is_assumed && self.checked.get(&probed.code).is_none_or(|&checked| checked < taken) {
            let checked = probe.codes.in_place_at(&probe.memory, &probe.layout, probed.code, taken)?;
            self.checked.insert(probed.code, checked);
        }
        if let Some(&frame) = self.frames.get(&(probed.code, probed.offset)) {
            return Some(frame);
        }
        let code = probe.codes.get(probed.code)?;
        let first_line = Some(code.first_line).filter(|&line| line > 0);
        let line = match (u64::try_from(probed.offset), &code.line_table) {
            (Err(_), _) => first_line,
            (Ok(offset), Some(table)) => lines::line(probe.layout.minor, table, code.first_line, offset),
            (Ok(_), None) => None,
        };
        let frame = out.intern(InterpretedFrame {
            runtime: "python".into(),
            function: code.name.clone(),
            file: Some(code.file.clone()),
            first_line,
            line,
        })?;
        self.frames.insert((probed.code, probed.offset), frame);
        Some(frame)
    }
}
