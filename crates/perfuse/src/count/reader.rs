//! Reading side-band records in order of time, before their rings fill.

// `poll`.
#![allow(unsafe_code)]

use super::plan::Flags;
use super::tap::{Notice, Rings, Tap, Topic};
use crate::{Error, ErrorKind, Result, lock, system};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

const NAP_MS: i32 = 5;
/// A small part of what a ring holds.
const FEW_RECORDS: usize = 200;

/// What records come to.
pub(super) trait Tally: Send + 'static {
    /// Takes in the next record in order of time.
    fn add(&mut self, notice: Notice);
}

#[derive(Debug)]
pub(super) struct State<T: ?Sized> {
    pub(super) rings: Rings,
    /// Records before which another ring may yet have something to say.
    pending: Vec<Notice>,
    /// The records that have come since the thread last looked.
    recent: usize,
    pub(super) tally: T,
}

impl State<dyn Tally> {
    fn catch_up(&mut self) -> Result<()> {
        // Whatever is older than a record of the first pass has been written by the second.
        self.rings.drain(&mut |notice| self.pending.push(notice))?;
        let Some(until) = self.pending.iter().map(|notice| notice.time).max() else { return Ok(()) };
        self.rings.drain(&mut |notice| self.pending.push(notice))?;
        self.recent = self.recent.saturating_add(self.pending.len());
        settle(&mut self.pending, until, &mut self.tally);
        Ok(())
    }
}

/// Tallies the pending records up to a time.
pub(super) fn settle(pending: &mut Vec<Notice>, until: u64, tally: &mut dyn Tally) {
    pending.sort_by_key(|notice| notice.time);
    let ripe = pending.partition_point(|notice| notice.time <= until);
    pending.drain(..ripe).for_each(|notice| tally.add(notice));
}

/// Rings, and a thread that empties them into a tally.
#[derive(Debug)]
pub(super) struct Reader<T> {
    state: Arc<Mutex<State<T>>>,
    worker: Option<Worker>,
    generation: u32,
}

#[derive(Debug)]
struct Worker {
    stop: UnixStream,
    thread: JoinHandle<()>,
}

impl Worker {
    /// `rings` are descriptors that `state` keeps open.
    fn start(state: Arc<Mutex<State<dyn Tally>>>, rings: Vec<RawFd>) -> Result<Self> {
        let failed = |error| Error::os("cannot start the thread that reads side-band records", error);
        let (stop, stopped) = UnixStream::pair().map_err(failed)?;
        let thread = thread::Builder::new().name("perfuse-records".into());
        let thread = thread.spawn(move || keep_up(&state, &stopped, &rings)).map_err(failed)?;
        Ok(Self { stop, thread })
    }
}

impl<T: Tally> Reader<T> {
    pub(super) fn start(rings: Rings, tally: T) -> Result<Self> {
        let mut reader = Self::without_thread(rings, tally);
        reader.start_thread().map(|()| reader)
    }

    /// Until the thread starts, only [`current`](Self::current) empties the rings.
    pub(super) fn without_thread(rings: Rings, tally: T) -> Self {
        let state = Arc::new(Mutex::new(State { rings, tally, pending: Vec::new(), recent: 0 }));
        Self { state, worker: None, generation: system::fork_generation() }
    }

    /// Does nothing if it runs already.
    pub(super) fn start_thread(&mut self) -> Result<()> {
        if self.worker.is_none() {
            let watched = self.current()?.rings.descriptors().map(|fd| fd.as_raw_fd()).collect();
            self.worker = Some(Worker::start(self.state.clone(), watched)?);
        }
        Ok(())
    }

    pub(super) fn tap(&self, tid: u32, flags: Flags, enabled: bool) -> Result<Tap> {
        lock(&self.state).rings.tap(tid, flags, enabled)
    }

    /// The state, with all that has happened so far tallied.
    pub(super) fn current(&self) -> Result<MutexGuard<'_, State<T>>> {
        if self.generation != system::fork_generation() {
            return Err(forked());
        }
        let mut state = lock(&self.state);
        State::<dyn Tally>::catch_up(&mut *state)?;
        Ok(state)
    }
}

#[cold]
pub(crate) fn forked() -> Error {
    Error::new(ErrorKind::Forked, "these events were opened before a fork, and are still the parent's; open new ones")
}

impl<T> Drop for Reader<T> {
    fn drop(&mut self) {
        let Some(Worker { stop, thread }) = self.worker.take() else { return };
        if self.generation == system::fork_generation() {
            _ = stop.shutdown(Shutdown::Both);
            _ = thread.join();
        } else {
            // The thread is the parent's, and must go on there.
            std::mem::forget(thread);
        }
    }
}

fn keep_up(state: &Mutex<State<dyn Tally>>, stop: &UnixStream, rings: &[RawFd]) {
    let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut watched: Vec<_> = [stop.as_raw_fd()].iter().chain(rings).copied().map(watch).collect();
    // The end of any measured task wakes all who wait on a ring, at that task's expense. So while programs come and go at
    // a pace that cannot fill a ring, the thread looks by the clock.
    let may_nap = lock(state).rings.topic == Topic::Programs;
    let mut naps = may_nap;
    let mut rings_are_deaf = false;
    loop {
        let (waits, timeout_ms) =
            if naps || rings_are_deaf { (&mut watched[..1], NAP_MS) } else { (&mut watched[..], -1) };
        // SAFETY: the length is that of the slice.
        unsafe { libc::poll(waits.as_mut_ptr(), waits.len() as _, timeout_ms) };
        if waits[0].revents != 0 {
            return;
        }
        // Once the thread that opened the rings has ended, they report only that.
        rings_are_deaf |= waits.iter().any(|ring| ring.revents & libc::POLLHUP != 0);
        let mut state = lock(state);
        if state.catch_up().is_err() {
            state.rings.overflows += 1;
        }
        let recent = std::mem::take(&mut state.recent);
        naps = may_nap && recent > 0 && recent < FEW_RECORDS;
    }
}
