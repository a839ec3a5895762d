//! A recorder that stays on, as the source of the endpoints.

mod cgroup;
mod collector;
mod generation;
mod origins;
mod usage;
mod worker;

use crate::exposition::Exposition;
use crate::source::{Source, Window};
use crate::{Endpoints, job};
use generation::WindowId;
use perfuse_profile::{Options, Profile};
use perfuse_recorder::{Control, Recorder};
use perfuse_records::doubt::Doubt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::{io, mem};
use worker::{Order, Worker};

/// Keeps a [`Recorder`] running, and cuts the profiles that requests ask for out of its samples. Those carry the labels
/// `process`, `cgroup` and `container`. Dropping it closes the events.
///
/// ```
/// use perfuse_http::Sampler;
/// use perfuse_recorder::{Config, Rate};
///
/// # let pid = std::process::id();
/// let recorder = Config::new().rate(Rate::Frequency(99)).start(&[perfuse::Target::Process(pid)])?;
/// let sampler = Sampler::start(recorder, perfuse_profile::Options::new())?;
/// let endpoints = sampler.endpoints();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "sampling stops when this is dropped"]
pub struct Sampler {
    link: Arc<Link>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Sampler {
    /// Takes the recorder's samples on a thread of its own. The options say how much detail profiles have.
    ///
    /// # Errors
    /// If there is no thread to be had.
    pub fn start(recorder: Recorder, options: Options) -> io::Result<Self> {
        Self::start_with_wording(recorder, options, Doubt::rank)
    }

    /// As [`start`](Self::start), for a program that words the doubts of each profile in its own terms.
    #[doc(hidden)]
    pub fn start_with_wording(recorder: Recorder, options: Options, word: fn(&mut [Doubt])) -> io::Result<Self> {
        let (orders, received) = mpsc::channel();
        let link = Arc::new(Link { orders, control: recorder.control(), has_ended: AtomicBool::new(false) });
        let run = move || Worker::new(recorder, options, word).run(&received);
        let thread = thread::Builder::new().name("perfuse-unwind".into()).stack_size(job::STACK).spawn(run)?;
        Ok(Self { link, thread: Some(thread) })
    }

    /// Endpoints for its samples.
    pub fn endpoints(&self) -> Endpoints {
        Endpoints::new(self.link.clone())
    }

    /// Whether its thread has ended by a failure, which [`finish`](Self::finish) then returns.
    pub fn has_failed(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Stops sampling, and returns the doubts about the whole run. Requests are answered with the samples that they have,
    /// until the sampler is dropped.
    ///
    /// # Errors
    /// If sampling has failed.
    pub fn finish(&mut self) -> io::Result<Vec<Doubt>> {
        let doubts = self.link.ask(Order::Finish);
        self.link.has_ended.store(true, Ordering::Relaxed);
        doubts.or_else(|stopped| self.join().and(Err(stopped)))
    }

    fn join(&mut self) -> io::Result<()> {
        self.link.send(Order::Exit);
        let outcome = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|_| Err(io::Error::other("a bug has ended the sampling")))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.link.has_ended.store(true, Ordering::Relaxed);
        _ = self.join();
    }
}

/// The way to the worker.
#[derive(Debug)]
struct Link {
    orders: Sender<Order>,
    control: Control,
    has_ended: AtomicBool,
}

impl Link {
    fn send(&self, order: Order) {
        // If the worker has ended, the order is dropped with its means to answer.
        _ = self.orders.send(order);
        self.control.wake();
    }

    fn ask<T>(&self, order: impl FnOnce(Sender<T>) -> Order) -> io::Result<T> {
        let (sender, answer) = mpsc::channel();
        self.send(order(sender));
        answer.recv().map_err(|_| io::Error::other("sampling has stopped"))
    }
}

impl Source for Link {
    fn open(&self) -> io::Result<Box<dyn Window + '_>> {
        Ok(Box::new(OpenWindow { link: self, id: self.ask(Order::Open)? }))
    }

    fn write_metrics(&self, metrics: &mut Exposition) -> io::Result<()> {
        *metrics = self.ask(|answer| Order::AddMetrics(mem::take(metrics), answer))?;
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }
}

struct OpenWindow<'a> {
    link: &'a Link,
    id: WindowId,
}

impl Window for OpenWindow<'_> {
    fn close(self: Box<Self>) -> io::Result<Profile> {
        self.link.ask(|answer| Order::Close(self.id, answer))
    }
}

impl Drop for OpenWindow<'_> {
    fn drop(&mut self) {
        self.link.send(Order::Discard(self.id));
    }
}
