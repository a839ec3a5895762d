//! Why a command ends early, and the exit status that says so.

use crate::output;
use std::fmt::Display;
use std::io;
use std::process::ExitCode;

/// What every command returns.
pub(crate) type Outcome = Result<ExitCode, Failure>;

/// A message and an exit status. Any error converts to one with status 1; a closed pipe becomes a quiet success.
#[derive(Debug)]
pub(crate) struct Failure {
    message: Option<String>,
    status: u8,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::with_status(1, message)
    }

    /// Wrong usage.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::with_status(2, message)
    }

    pub(crate) fn with_status(status: u8, message: impl Display) -> Self {
        Self { message: Some(message.to_string()), status }
    }

    /// For a command that runs a program, where status 1 would pass for the program's own.
    pub(crate) fn around_program(self) -> Self {
        Self { status: if self.status == 1 { 125 } else { self.status }, ..self }
    }

    /// Tells of it now, with what happens next. It is told again when it is [reported](Self::report).
    pub(crate) fn announce(&self, sequel: &str) {
        if let Some(message) = &self.message {
            output::say("perfuse", format_args!("{message}; {sequel}"));
        }
    }

    /// For a failure that the program has outlived, to end with `status`. A reader that has left is no failure of ours.
    pub(crate) fn after_program(self, status: u8) -> Self {
        match self.message {
            Some(message) => Self::with_status(125, format!("{message}; the program ended with status {status}")),
            None => Self { message: None, status },
        }
    }

    /// Whether it is only that whoever read the output has left.
    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.message.is_none()
    }

    /// Puts what was being done, or the file concerned, before the message.
    pub(crate) fn context(self, what: impl Display) -> Self {
        Self { message: self.message.map(|message| format!("{what}: {message}")), ..self }
    }

    pub(crate) fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            output::say("perfuse", message);
        }
        ExitCode::from(self.status)
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if causes.any(|cause| cause.downcast_ref().is_some_and(closed)) {
            return Self { message: None, status: 0 };
        }
        Self::new(error)
    }
}
