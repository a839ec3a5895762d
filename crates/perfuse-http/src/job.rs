//! Work that blocks, on a thread of its own, so that it holds up no executor.

use crate::reply::{Refusal, Reply};
use http::StatusCode;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};
use tokio::sync::{Semaphore, oneshot};

/// How many jobs of one kind can run at once.
const AT_ONCE: usize = 8;
/// Parsers of names and of DWARF recurse.
pub(crate) const STACK: usize = 16 << 20;

/// Whoever waits for a job.
#[derive(Debug)]
pub(crate) struct Client(mpsc::Receiver<Infallible>);

impl Client {
    /// Lets time pass, and fails as soon as the client has left.
    pub(crate) fn stay_for(&self, time: Duration) -> io::Result<()> {
        match self.0.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }
}

/// The jobs of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Jobs {
    /// The kind, in the plural.
    name: &'static str,
    slots: Arc<Semaphore>,
}

impl Jobs {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, slots: Arc::new(Semaphore::new(AT_ONCE)) }
    }

    /// Refuses at once if too many run. Dropping the future tells the job that its client has left.
    pub(crate) async fn run(
        &self,
        work: impl FnOnce(&Client) -> io::Result<Reply> + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let slot = self.slots.clone().try_acquire_owned().map_err(|_| {
            let message = format!("{AT_ONCE} {} are being made, which is the limit; try again later", self.name);
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
        })?;
        let (_presence, client) = mpsc::channel();
        let (sender, outcome) = oneshot::channel();
        let run = move || {
            let outcome = work(&Client(client));
            drop(slot);
            _ = sender.send(outcome);
        };
        let unavailable = |message| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message);
        let builder = thread::Builder::new().name("perfuse-request".into()).stack_size(STACK);
        builder.spawn(run).map_err(|error| unavailable(format!("cannot start a thread: {error}")))?;
        match outcome.await {
            Ok(outcome) => outcome.map_err(|error| unavailable(error.to_string())),
            Err(_) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "a bug in perfuse has ended this request")),
        }
    }
}
