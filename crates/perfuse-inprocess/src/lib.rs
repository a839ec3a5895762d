//! A CPU profiler inside the process.
//!
//! The kernel takes the samples, and a thread of the profiler's unwinds them from the program's unwind tables. So there
//! is no signal handler, no need for frame pointers and no outside tool, and an ordinary user can run it.
//!
//! ```
//! use perfuse_inprocess::{Label, Profiler, Weight};
//!
//! let profiler = Profiler::start()?;
//! {
//!     let _label = Label::new("sorting").enter();
//!     let mut data: Vec<u64> = (0..100_000u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
//!     data.sort();
//! }
//! let profile = profiler.stop()?;
//!
//! let mut svg = Vec::new();
//! profile.write_flame_graph(Weight::Period, "my program", &mut svg)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A profiler that stays on is read with [`Profiler::snapshot`], [`Profiler::take`] or a [`Window`].
//!
//! A sample carries the [`Label`], [scope](perfuse::measure::Scopes) or span that its thread was in, and
//! [`Profile::filtered`] cuts the profile by them. What the profile lacks, such as kernel mode or lost samples, is in
//! [`Profile::notes`].

mod collector;
mod interval;
mod link;
mod worker;

pub use collector::Waits;
pub use perfuse::measure::{Label, MeasureExt};
pub use perfuse_profile::{Filter, Key, Profile, Weight};

use link::Link;
use perfuse::{Error, ErrorKind, Event, Result};
use perfuse_recorder::{Config, Rate, Stacks};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use worker::{Request, WindowId, Worker};

/// The options of a [`Profiler`].
#[derive(Debug)]
#[must_use = "nothing is sampled until `start` is called"]
pub struct Builder {
    config: Config,
    options: perfuse_profile::Options,
    waits: Waits,
}

impl Builder {
    /// Takes this many samples in a second of each thread's running. The default is 979.
    pub fn frequency(mut self, hertz: u64) -> Self {
        self.config = self.config.rate(Rate::Frequency(hertz));
        self
    }

    /// Takes a sample for each `events` events, in place of a frequency.
    pub fn period(mut self, events: u64) -> Self {
        self.config = self.config.rate(Rate::Period(events));
        self
    }

    /// Adds an event to sample. With none, it is CPU time.
    pub fn event(mut self, event: impl Into<Event>) -> Self {
        self.config = self.config.event(event);
        self
    }

    /// Has the kernel follow frame pointers in place of unwinding, which is cheaper if all code has them.
    pub fn frame_pointers(mut self) -> Self {
        self.config = self.config.stacks(Stacks::FramePointers);
        self
    }

    /// Adds the event `offcpu-time`, whose samples are waits: each has the stack at which a thread left the CPU, and the
    /// nanoseconds until it came back. It costs time at every context switch.
    pub fn waits(mut self, waits: Waits) -> Self {
        self.config = self.config.off_cpu(waits != Waits::None);
        self.waits = waits;
        self
    }

    /// Whether to read debug info for inlined functions and source lines. On by default; it is most of the time that
    /// the first profile takes.
    pub fn debug_info(mut self, on: bool) -> Self {
        self.options = self.options.inlines(on).lines(on);
        self
    }

    /// Starts sampling all threads of the process, also those that begin later.
    ///
    /// # Errors
    /// If the events cannot be opened, or would take more than half of the free descriptors. The error names the cause
    /// and the cure.
    pub fn start(self) -> Result<Profiler> {
        let (requests, inbox) = mpsc::channel();
        let (tell, told) = mpsc::sync_channel(1);
        let run = move || {
            let worker = Worker::start(self)?;
            _ = tell.send(worker.control());
            worker.run(&inbox)
        };
        let thread = thread::Builder::new().name(collector::THREAD.into()).spawn(run).map_err(failed)?;
        match told.recv() {
            Ok(control) => Ok(Profiler { thread: Some(thread), link: Link::new(requests, control) }),
            Err(_) => Err(join(thread).err().unwrap_or_else(|| failed("its thread ended early"))),
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("the profiler cannot run: {cause}"))
}

fn join(thread: JoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|_| Err(failed("its thread panicked")))
}

/// A running profiler. Several can run at once. Dropping one stops it and discards its samples.
///
/// The methods that read it wait for its thread, which looks up the names of new functions. In async code, call them
/// through `spawn_blocking`. The profiler's own threads and any child processes are in no profile.
#[derive(Debug)]
#[must_use = "the profiler stops when this is dropped"]
pub struct Profiler {
    thread: Option<JoinHandle<Result<()>>>,
    link: Link,
}

impl Profiler {
    /// Starts sampling all threads at 979 Hz.
    ///
    /// # Errors
    /// As [`Builder::start`].
    pub fn start() -> Result<Self> {
        Self::builder().start()
    }

    /// The options, at their defaults.
    pub fn builder() -> Builder {
        let config = Config::new().share_limits(true);
        Builder { config, options: perfuse_profile::Options::new().lines(true), waits: Waits::None }
    }

    /// The samples since the start or the last [`take`](Self::take). They stay in the profiler, and sampling goes on.
    ///
    /// # Errors
    /// In the child of a `fork`, where the profiler does not run.
    pub fn snapshot(&self) -> Result<Profile> {
        self.link.ask(Request::Snapshot)
    }

    /// The samples since the start or the last call, which the profiler then forgets. Sampling goes on, so each sample is
    /// in exactly one such profile, or in that of [`stop`](Self::stop).
    ///
    /// # Errors
    /// As [`snapshot`](Self::snapshot).
    pub fn take(&self) -> Result<Profile> {
        self.link.ask(Request::Take)
    }

    /// Begins a profile of the time from now on. Any number can be open, and neither they nor [`take`](Self::take)
    /// disturb each other.
    ///
    /// ```
    /// let profiler = perfuse_inprocess::Profiler::start()?;
    /// let window = profiler.window()?;
    /// std::thread::sleep(std::time::Duration::from_millis(20));
    /// let profile = window.finish()?;
    /// assert!(profile.duration() >= Some(std::time::Duration::from_millis(20)));
    /// # Ok::<(), perfuse::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`snapshot`](Self::snapshot).
    pub fn window(&self) -> Result<Window> {
        Ok(Window { id: self.link.ask(Request::OpenWindow)?, link: self.link.clone() })
    }

    /// Stops sampling, and returns the samples that have not been [taken](Self::take).
    ///
    /// # Errors
    /// As [`snapshot`](Self::snapshot).
    pub fn stop(mut self) -> Result<Profile> {
        self.link.check_process()?;
        // The wait for the worker is no part of the profile.
        self.link.disable();
        let profile = self.link.ask(Request::Stop);
        self.thread.take().map_or(Ok(()), join)?;
        profile
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        match self.link.tell(Request::Discard) {
            // The thread is not in this process, so not even its handle may be touched.
            Err(error) if error.kind() == ErrorKind::Forked => std::mem::forget(thread),
            _ => _ = join(thread),
        }
    }
}

/// A profile that is [being taken](Profiler::window). Dropping it discards that, without waiting.
#[derive(Debug)]
#[must_use = "the samples are discarded when this is dropped"]
pub struct Window {
    id: WindowId,
    link: Link,
}

impl Window {
    /// The samples since the window was opened.
    ///
    /// # Errors
    /// If the profiler has stopped, and in the child of a `fork`.
    pub fn finish(self) -> Result<Profile> {
        self.link.ask(|reply| Request::FinishWindow(self.id, reply))
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        _ = self.link.tell(Request::DiscardWindow(self.id));
    }
}

/// The example of the manual runs as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/in-process.md")]
struct Manual;
