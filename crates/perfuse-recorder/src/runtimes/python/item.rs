//! What the probe hands on: a thread's frames, innermost first, divided among the calls of the interpreter's loop.

use super::codes::CodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Frame(ProbedFrame),
    /// The frames since the last of these are run by one call of the loop. From 3.11 on, its machine frame holds `anchor`.
    Call {
        anchor: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProbedFrame {
    pub(super) code: CodeId,
    pub(super) is_assumed: bool,
    /// That of its instruction, in bytes. It is negative before the first, and beyond the last if it is not known.
    pub(super) offset: i64,
}

impl Item {
    /// Codes are numbered from 1.
    pub(super) fn words(self) -> [u64; 2] {
        match self {
            Self::Frame(frame) => [frame.code << 1 | u64::from(frame.is_assumed), frame.offset.cast_unsigned()],
            Self::Call { anchor } => [0, anchor.unwrap_or(0)],
        }
    }

    pub(super) fn all_in(words: &[u64]) -> impl Iterator<Item = Self> {
        words.as_chunks().0.iter().map(|&[first, second]| match first {
            0 => Self::Call { anchor: (second != 0).then_some(second) },
            _ => {
                Self::Frame(ProbedFrame { code: first >> 1, is_assumed: first & 1 != 0, offset: second.cast_signed() })
            }
        })
    }

    /// The anchor of each call of the loop.
    pub(super) fn anchors_in(words: &[u64]) -> impl Iterator<Item = Option<u64>> {
        Self::all_in(words).filter_map(|item| match item {
            Self::Call { anchor } => Some(anchor),
            Self::Frame(_) => None,
        })
    }
}
