//! The arguments of the sampled processes, as an attachment.

use std::ops::Range;

use crate::codec::{Input, Output};
use crate::{Attachment, Header};

const NAME: &str = "command lines";

/// What a process was running for a stretch of its life.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct CommandLine {
    /// The process.
    pub pid: u32,
    /// From its fork or `exec` to its next `exec` or its exit, on the recording's clock.
    pub times: Range<u64>,
    /// The program and its arguments, with spaces between them.
    pub text: String,
}

impl CommandLine {
    /// Says that the process `pid` ran `text` at these times.
    pub fn new(pid: u32, times: Range<u64>, text: impl Into<String>) -> Self {
        Self { pid, times, text: text.into() }
    }
}

impl Header {
    /// The command lines of the sampled processes, which only perfuse records. They may hold secrets.
    #[doc(hidden)]
    pub fn command_lines(&self) -> Vec<CommandLine> {
        let mut at = Input::new(self.attachment(NAME).unwrap_or_default(), self.byte_order);
        at.list(|at| Some(CommandLine { pid: at.u32()?, times: at.u64()?..at.u64()?, text: at.string()? }))
            .unwrap_or_default()
    }

    /// Replaces the [command lines](Self::command_lines).
    #[doc(hidden)]
    pub fn set_command_lines(&mut self, lines: &[CommandLine]) {
        let mut out = Output::new(self.byte_order);
        out.count(lines.len());
        for line in lines {
            out.u32(line.pid).u64(line.times.start).u64(line.times.end).string(&line.text);
        }
        self.attachments.retain(|attachment| attachment.name != NAME);
        self.attachments.push(Attachment::new(NAME, out.bytes));
    }
}
