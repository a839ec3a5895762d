//! The way to the profiler's thread.

use crate::worker::Request;
use perfuse::{Error, ErrorKind, Result};
use perfuse_recorder::Control;
use std::sync::mpsc::{self, Sender};

#[derive(Clone, Debug)]
pub(crate) struct Link {
    requests: Sender<Request>,
    control: Control,
    process: u32,
}

fn stopped() -> Error {
    Error::new(ErrorKind::Io, "the profiler has stopped")
}

impl Link {
    pub(crate) fn new(requests: Sender<Request>, control: Control) -> Self {
        Self { requests, control, process: std::process::id() }
    }

    /// Fails in the child of a `fork`, which has the parent's events but not its thread.
    pub(crate) fn check_process(&self) -> Result<()> {
        if self.process == std::process::id() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Forked, "the profiler runs in the parent of this fork; start another here"))
    }

    /// Stops sampling at once. The worker does it again, so a failure is of no consequence.
    pub(crate) fn disable(&self) {
        _ = self.control.disable();
    }

    pub(crate) fn tell(&self, request: Request) -> Result<()> {
        self.check_process()?;
        self.requests.send(request).map_err(|_| stopped())?;
        self.control.wake();
        Ok(())
    }

    /// Waits for the answer.
    pub(crate) fn ask<T>(&self, request: impl FnOnce(Sender<T>) -> Request) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        self.tell(request(reply))?;
        answer.recv().map_err(|_| stopped())
    }
}
