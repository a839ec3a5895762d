//! What each process was running when.

use crate::intern::{NONE, Strings};
use perfuse_data::Header;
use std::ops::Range;

struct Span {
    pid: u32,
    times: Range<u64>,
    text: u32,
}

/// A recording's command lines, sorted by process and time.
pub(super) struct CommandLines(Vec<Span>);

impl CommandLines {
    pub(super) fn new(header: &Header, texts: &mut Strings) -> Self {
        let lines = header.command_lines().into_iter();
        let mut spans: Vec<_> =
            lines.map(|line| Span { pid: line.pid, times: line.times, text: texts.intern(&line.text) }).collect();
        spans.sort_by_key(|span| (span.pid, span.times.start));
        Self(spans)
    }

    /// The number of the text, or [`NONE`].
    pub(super) fn at(&self, pid: Option<u32>, time: Option<u64>) -> u32 {
        let Some((pid, time)) = pid.zip(time) else { return NONE };
        let begun = self.0.partition_point(|span| (span.pid, span.times.start) <= (pid, time));
        let last = self.0[..begun].last().filter(|span| span.pid == pid && time <= span.times.end);
        last.map_or(NONE, |span| span.text)
    }
}
