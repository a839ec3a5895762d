//! The profiler's thread. It unwinds and names, so that neither shows in the profile, and it answers requests.

use crate::collector::{Collector, OWN_THREADS};
use crate::interval::{Boundary, Interval};
use crate::{Builder, failed};
use perfuse::{Result, Target, system};
use perfuse_profile::Profile;
use perfuse_recorder::{Control, Recorder};
use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WindowId(u64);

/// Each has the way back for its answer, if it has one.
#[derive(Debug)]
pub(crate) enum Request {
    Snapshot(Sender<Profile>),
    Take(Sender<Profile>),
    OpenWindow(Sender<WindowId>),
    FinishWindow(WindowId, Sender<Profile>),
    DiscardWindow(WindowId),
    Stop(Sender<Profile>),
    Discard,
}

#[derive(Debug)]
pub(crate) struct Worker {
    recorder: Recorder,
    collector: Collector,
    /// Since the start or the last take.
    untaken: Interval,
    windows: BTreeMap<WindowId, Interval>,
    next_window: WindowId,
}

impl Worker {
    /// Starts sampling. It must be called on the profiler's thread.
    pub(crate) fn start(Builder { mut config, options, waits }: Builder) -> Result<Self> {
        let collector = Collector::new(&options, waits);
        // Work on a sample can cause more, such as page faults. Of two profilers, the later spares the earlier too.
        for tid in system::threads(std::process::id())? {
            if system::thread_name(tid).is_some_and(|name| OWN_THREADS.contains(&name.as_str())) {
                config = config.except_thread(tid);
            }
        }
        let recorder = config.start(&[Target::ThisProcess])?;
        let untaken = Interval::new(Boundary::now());
        Ok(Self { recorder, collector, untaken, windows: BTreeMap::new(), next_window: WindowId(0) })
    }

    pub(crate) fn control(&self) -> Control {
        self.recorder.control()
    }

    /// Runs until it is asked to stop.
    pub(crate) fn run(mut self, requests: &Receiver<Request>) -> Result<()> {
        loop {
            self.recorder.pump(&mut self.collector, Duration::from_secs(1)).map_err(failed)?;
            for request in requests.try_iter() {
                let is_last = matches!(request, Request::Stop(_) | Request::Discard);
                self.answer(request).map_err(failed)?;
                if is_last {
                    return Ok(());
                }
            }
        }
    }

    /// Whoever asks waits for the answer, so sending it does not fail.
    fn answer(&mut self, request: Request) -> io::Result<()> {
        match request {
            Request::Snapshot(reply) => {
                let end = self.catch_up()?;
                _ = reply.send(self.untaken.profile(&end, &mut self.collector, self.recorder.context()));
            }
            Request::Take(reply) => {
                let end = self.catch_up()?;
                _ = reply.send(self.untaken.profile(&end, &mut self.collector, self.recorder.context()));
                self.untaken = Interval::new(end);
            }
            Request::OpenWindow(reply) => {
                let start = self.catch_up()?;
                self.windows.insert(self.next_window, Interval::new(start));
                _ = reply.send(self.next_window);
                self.next_window.0 += 1;
            }
            Request::FinishWindow(id, reply) => {
                let end = self.catch_up()?;
                if let Some(window) = self.windows.remove(&id) {
                    _ = reply.send(window.profile(&end, &mut self.collector, self.recorder.context()));
                }
            }
            Request::DiscardWindow(id) => _ = self.windows.remove(&id),
            Request::Stop(reply) => {
                let end = Boundary::now();
                self.recorder.finish(&mut self.collector)?;
                let end = self.cut(end);
                _ = reply.send(self.untaken.profile(&end, &mut self.collector, self.recorder.context()));
            }
            Request::Discard => {}
        }
        Ok(())
    }

    /// Puts every sample up to now into all intervals.
    fn catch_up(&mut self) -> io::Result<Boundary> {
        let now = Boundary::now();
        self.recorder.flush(&mut self.collector)?;
        Ok(self.cut(now))
    }

    /// Hands what has been delivered to all intervals, and notes the accounts in the boundary.
    fn cut(&mut self, mut boundary: Boundary) -> Boundary {
        let slice = self.collector.sums.cut();
        self.untaken.add(&slice);
        self.windows.values_mut().for_each(|window| window.add(&slice));
        boundary.summary = self.recorder.summary();
        boundary.counts = self.collector.counts;
        boundary
    }
}
