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
//! A sample carries the [`Label`], [scope](perfuse::measure::Scopes) or span that its thread was in, and
//! [`Profile::filtered`] cuts the profile by them. What the profile lacks, such as kernel mode or lost samples, is in
//! [`Profile::notes`].

mod collector;

pub use perfuse::measure::{Label, MeasureExt};
pub use perfuse_profile::{Filter, Key, Profile, Weight};

use collector::Collector;
use perfuse::{Error, ErrorKind, Event, Result, Target, system};
use perfuse_recorder::{Config, Control, Rate, Recorder, Stacks, Summary};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Duration,
};

/// The options of a [`Profiler`].
#[derive(Debug)]
#[must_use = "nothing is sampled until `start` is called"]
pub struct Builder {
    config: Config,
    options: perfuse_profile::Options,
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

    /// Whether to read debug info for inlined functions and source lines. On by default; it is most of the time that
    /// [`Profiler::stop`] takes.
    pub fn debug_info(mut self, on: bool) -> Self {
        self.options = self.options.inlines(on).lines(on);
        self
    }

    /// Starts sampling all threads of the process, also those that begin later.
    ///
    /// # Errors
    /// If the events cannot be opened. The error names the cause and the cure.
    pub fn start(self) -> Result<Profiler> {
        let stop = Arc::new(AtomicBool::new(false));
        let (tell, told) = mpsc::sync_channel(1);
        let stopped = stop.clone();
        let run = move || self.run(&stopped, &tell);
        let worker = thread::Builder::new().name(collector::THREAD.into()).spawn(run).map_err(failed)?;
        match told.recv() {
            Ok(control) => Ok(Profiler { worker: Some(worker), control, stop, process: std::process::id() }),
            Err(_) => Err(join(worker).err().unwrap_or_else(|| failed("its thread ended early"))),
        }
    }

    fn run(mut self, stop: &AtomicBool, tell: &mpsc::SyncSender<Control>) -> Result<Stopped> {
        let mut collector = Collector::new(&self.options);
        // Work on a sample can cause more, such as page faults. Of two profilers, the later spares the earlier too.
        for tid in system::threads(std::process::id())? {
            if system::thread_name(tid).is_some_and(|name| collector::OWN_THREADS.contains(&name.as_str())) {
                self.config = self.config.except_thread(tid);
            }
        }
        let mut recorder = self.config.start(&[Target::ThisProcess])?;
        _ = tell.send(recorder.control());
        while !stop.load(Ordering::Acquire) {
            recorder.pump(&mut collector, Duration::from_secs(1)).map_err(failed)?;
        }
        let summary = recorder.finish(&mut collector).map_err(failed)?;
        Ok(Stopped { collector, recorder, summary })
    }
}

/// What the profiler's thread ends with. Names are looked up only if the profile is wanted.
#[derive(Debug)]
struct Stopped {
    collector: Collector,
    recorder: Recorder,
    summary: Summary,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("the profiler cannot run: {cause}"))
}

fn join<T>(worker: JoinHandle<Result<T>>) -> Result<T> {
    worker.join().unwrap_or_else(|_| Err(failed("its thread panicked")))
}

/// A running profiler. Any number can run at once. Dropping one stops it and discards its samples.
#[derive(Debug)]
#[must_use = "the profiler stops when this is dropped"]
pub struct Profiler {
    worker: Option<JoinHandle<Result<Stopped>>>,
    control: Control,
    stop: Arc<AtomicBool>,
    process: u32,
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
        Builder { config: Config::new(), options: perfuse_profile::Options::new().lines(true) }
    }

    /// Stops sampling, looks up the names of the functions, and returns the profile. The profiler's own threads and any
    /// child processes are not in it.
    ///
    /// # Errors
    /// In the child of a `fork`, where the profiler does not run.
    pub fn stop(mut self) -> Result<Profile> {
        let Stopped { collector, recorder, summary } = self.halt()?;
        Ok(collector.finish(recorder.context(), summary.doubts()))
    }

    fn halt(&mut self) -> Result<Stopped> {
        let worker = self.worker.take().ok_or_else(|| failed("it has stopped"))?;
        if self.process != std::process::id() {
            // The thread is not in this process, so not even its handle may be touched.
            std::mem::forget(worker);
            return Err(Error::new(
                ErrorKind::Forked,
                "the profiler runs in the parent of this fork; start another here",
            ));
        }
        // The wait for the worker is no part of the profile, and the worker stops the events again in any case.
        _ = self.control.disable();
        self.stop.store(true, Ordering::Release);
        self.control.wake();
        join(worker)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        _ = self.halt();
    }
}

/// The example of the manual runs as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/in-process.md")]
struct Manual;
