//! Records as a stream, for tokio.

use super::Sampler;
use crate::{Error, Result};
use futures_core::Stream;
use perfuse_records::OwnedRecord;
use std::{
    collections::VecDeque,
    os::fd::{AsFd, OwnedFd},
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    time::{Instant, Sleep},
};

/// The records of a [`Sampler`], as a stream that ends when its targets have ended.
///
/// It reads the rings only when the records that it holds have been taken, so a slow consumer makes the kernel lose
/// and count records; memory does not grow.
#[derive(Debug)]
pub struct RecordStream {
    readiness: AsyncFd<OwnedFd>,
    sampler: Sampler,
    latency: Duration,
    timer: Pin<Box<Sleep>>,
    taken: VecDeque<OwnedRecord>,
    ended: bool,
}

impl Sampler {
    /// Turns the sampler into a stream. Rings that have not asked to be read are read after `latency`, which is at
    /// least a millisecond and at most an hour.
    ///
    /// # Panics
    /// Outside a tokio runtime with I/O and time enabled.
    pub fn into_stream(self, latency: Duration) -> Result<RecordStream> {
        #[allow(deprecated, reason = "sound for a descriptor that it owns, and what replaces it is unsafe")]
        let readiness = self.as_fd().try_clone_to_owned().and_then(|fd| AsyncFd::with_interest(fd, Interest::READABLE));
        let readiness = readiness.map_err(|error| Error::os("cannot register the sampler with tokio", error))?;
        let latency = latency.clamp(Duration::from_millis(1), Duration::from_secs(3600));
        let timer = Box::pin(tokio::time::sleep(Duration::ZERO));
        Ok(RecordStream { readiness, sampler: self, latency, timer, taken: VecDeque::new(), ended: false })
    }
}

impl RecordStream {
    /// The sampler, for its events, notes, losses and control.
    pub fn sampler(&self) -> &Sampler {
        &self.sampler
    }

    fn read(&mut self) -> Result<()> {
        self.timer.as_mut().reset(Instant::now() + self.latency);
        match self.sampler.wait(Duration::ZERO)? {
            Some(batch) => self.taken.extend(batch.iter().map(|entry| entry.to_owned())),
            None => self.ended = true,
        }
        Ok(())
    }
}

impl Stream for RecordStream {
    type Item = Result<OwnedRecord>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while this.taken.is_empty() && !this.ended {
            // Readiness is cleared before the rings are read, so that none that comes later is missed.
            let outcome = match this.readiness.poll_read_ready(context).map_ok(|mut ready| ready.clear_ready()) {
                Poll::Ready(Err(error)) => Err(Error::os("cannot wait for records", error)),
                Poll::Pending if this.timer.as_mut().poll(context).is_pending() => return Poll::Pending,
                _ => this.read(),
            };
            if let Err(error) = outcome {
                this.ended = true;
                return Poll::Ready(Some(Err(error)));
            }
        }
        Poll::Ready(this.taken.pop_front().map(Ok))
    }
}
