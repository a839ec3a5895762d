//! Context switches and migrations for a user who may not count in the kernel, where those events fire.

// `poll`.
#![allow(unsafe_code)]

use super::plan::Flags;
use super::tap::{Rings, Step, Switch, Tap};
use crate::lock;
use crate::{Error, ErrorKind, Result, system};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

/// What the records of one tap come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) switches: u64,
    pub(super) migrations: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// In order of the taps' ids.
    totals: Vec<(u64, Totals)>,
    /// In order of the threads' ids.
    last_cpu: Vec<(u32, u32)>,
    /// Records before which another ring may yet have something to say.
    pending: Vec<Switch>,
}

impl Tally {
    /// Counts the pending records up to a time.
    fn settle(&mut self, until: u64) {
        self.pending.sort_by_key(|switch| switch.time);
        let ripe = self.pending.partition_point(|switch| switch.time <= until);
        for switch in self.pending.drain(..ripe) {
            let mut moved = false;
            match (self.last_cpu.binary_search_by_key(&switch.tid, |pair| pair.0), switch.step) {
                (Ok(place), Step::Exit) => _ = self.last_cpu.remove(place),
                (Err(_), Step::Exit) => {}
                (Ok(place), _) => moved = std::mem::replace(&mut self.last_cpu[place].1, switch.cpu) != switch.cpu,
                (Err(place), _) => self.last_cpu.insert(place, (switch.tid, switch.cpu)),
            }
            let place = self.totals.binary_search_by_key(&switch.id, |pair| pair.0).unwrap_or_else(|place| {
                self.totals.insert(place, (switch.id, Totals::default()));
                place
            });
            let totals = &mut self.totals[place].1;
            totals.switches += u64::from(switch.step == Step::Out);
            totals.migrations += u64::from(switch.step == Step::In && moved);
        }
    }

    pub(super) fn of(&self, tap: &Tap) -> Totals {
        tap.ids
            .iter()
            .filter_map(|id| self.totals.binary_search_by_key(id, |pair| pair.0).ok())
            .map(|place| self.totals[place].1)
            .fold(Totals::default(), |sum, part| Totals {
                switches: sum.switches + part.switches,
                migrations: sum.migrations + part.migrations,
            })
    }
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) rings: Rings,
    pub(super) tally: Tally,
}

impl State {
    fn catch_up(&mut self) -> Result<()> {
        // Whatever is older than a record of the first pass has been written by the second.
        let pending = &mut self.tally.pending;
        self.rings.drain(&mut |switch| pending.push(switch))?;
        let until = pending.iter().map(|switch| switch.time).max().unwrap_or(0);
        self.rings.drain(&mut |switch| pending.push(switch))?;
        self.tally.settle(until);
        Ok(())
    }
}

/// Rings of switch records, and a thread that empties them before they fill.
#[derive(Debug)]
pub(super) struct Tracker {
    state: Arc<Mutex<State>>,
    stop: UnixStream,
    thread: Option<JoinHandle<()>>,
    generation: u32,
}

impl Tracker {
    pub(super) fn start(only_thread: Option<u32>, cpus: Option<&[u32]>) -> Result<Self> {
        let failed = |error| Error::os("cannot start the thread that counts switch records", error);
        let rings = Rings::open(only_thread, cpus)?;
        let (stop, stopped) = UnixStream::pair().map_err(failed)?;
        let watched: Vec<RawFd> = rings.descriptors().map(|fd| fd.as_raw_fd()).collect();
        let state = Arc::new(Mutex::new(State { rings, tally: Tally::default() }));
        let shared = state.clone();
        let thread = thread::Builder::new().name("perfuse-switch".into());
        let thread = thread.spawn(move || watch(&shared, &stopped, &watched)).map_err(failed)?;
        Ok(Self { state, stop, thread: Some(thread), generation: system::fork_generation() })
    }

    /// A disabled tap on a thread.
    pub(super) fn tap(&self, tid: u32, flags: Flags) -> Result<Tap> {
        lock(&self.state).rings.tap(tid, flags, false)
    }

    /// The state, with all that has happened so far counted.
    pub(super) fn current(&self) -> Result<MutexGuard<'_, State>> {
        if self.generation != system::fork_generation() {
            return Err(forked());
        }
        let mut state = lock(&self.state);
        state.catch_up()?;
        Ok(state)
    }

    /// To be called after a pause, in which threads may have moved unseen.
    pub(super) fn forget_cpus(&self) -> Result<()> {
        self.current().map(|mut state| state.tally.last_cpu.clear())
    }
}

pub(super) fn forked() -> Error {
    Error::new(ErrorKind::Forked, "these events were opened before a fork, and their pages are not here; open new ones")
}

impl Drop for Tracker {
    fn drop(&mut self) {
        if self.generation != system::fork_generation() {
            // The thread is the parent's, and must go on there.
            return std::mem::forget(self.thread.take());
        }
        _ = self.stop.shutdown(Shutdown::Both);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// `rings` are descriptors that `state` keeps open.
fn watch(state: &Mutex<State>, stop: &UnixStream, rings: &[RawFd]) {
    let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut watched: Vec<_> = [stop.as_raw_fd()].iter().chain(rings).copied().map(watch).collect();
    let mut timeout_ms = -1;
    loop {
        // SAFETY: the length is that of the vector.
        unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, timeout_ms) };
        if watched[0].revents != 0 {
            return;
        }
        // Once the thread that opened the rings has ended, they report only that.
        if watched.iter().any(|ring| ring.revents & libc::POLLHUP != 0) {
            watched.truncate(1);
            timeout_ms = 5;
        }
        let mut state = lock(state);
        if state.catch_up().is_err() {
            state.rings.overflows += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_several_rings_are_counted_in_order_of_time() {
        let switch = |time, cpu, step| Switch { step, time, tid: 7, cpu, id: 1 };
        let mut tally = Tally::default();
        tally.pending.extend([switch(1, 0, Step::Out), switch(4, 0, Step::In), switch(5, 0, Step::Exit)]);
        // The last is another thread that has been given the same id.
        tally.pending.extend([switch(2, 1, Step::In), switch(3, 1, Step::Out), switch(6, 1, Step::In)]);
        tally.settle(2);
        assert_eq!(tally.totals, [(1, Totals { switches: 1, migrations: 1 })]);
        tally.settle(6);
        assert_eq!(tally.totals, [(1, Totals { switches: 2, migrations: 2 })]);
    }
}
