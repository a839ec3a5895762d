//! Covering each thread of a running process exactly once.
//!
//! A thread that is born during the attachment has inherited the events if its parent had them by then. Opening them on
//! it would count it twice, and not opening them might miss it; the kernel does not say which. Usually none is born.
//! Otherwise the work is done again, with a tap opened on each thread before its events and another after them. A new
//! thread whose switch records come through the second tap has inherited everything, one with records through neither
//! has inherited nothing, and one in between is cured by closing its ancestor's events and starting over with that.

use super::plan::Flags;
use super::tap::{Rings, Step, Tap, Topic};
use crate::{Error, ErrorKind, Result, system};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long to try for certainty.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_micros(200);
/// More taps than this would take much of that time to open.
const MOST_TAPS: u64 = 1 << 16;

pub(crate) struct Attached<S> {
    pub(crate) sites: Vec<S>,
    /// It is certain that no thread was missed.
    pub(crate) complete: bool,
}

/// `open` gives the events of one thread, which dropping must close. It may be called several times for a thread.
pub(crate) fn process<S>(pid: u32, inherit: bool, open: &mut dyn FnMut(u32) -> Result<S>) -> Result<Attached<S>> {
    let mut opened = Opened { open, tids: Vec::new(), sites: Vec::new() };
    let complete = cover(pid, inherit, &mut opened)?;
    if opened.sites.is_empty() {
        let message = format!("process {pid} has ended; `ps -e` lists those that run");
        return Err(Error::new(ErrorKind::NoSuchProcess, message));
    }
    Ok(Attached { sites: opened.sites, complete })
}

/// The events of threads, whatever their type, so that the attachment is compiled once.
trait Sites {
    fn open(&mut self, tid: u32) -> Result<()>;
    fn close(&mut self, tid: u32);
    fn close_all(&mut self);
}

struct Opened<'a, S> {
    open: &'a mut dyn FnMut(u32) -> Result<S>,
    /// The thread of each site, in order.
    tids: Vec<u32>,
    sites: Vec<S>,
}

impl<S> Sites for Opened<'_, S> {
    fn open(&mut self, tid: u32) -> Result<()> {
        let site = (self.open)(tid)?;
        let place = self.tids.partition_point(|&other| other < tid);
        self.tids.insert(place, tid);
        self.sites.insert(place, site);
        Ok(())
    }

    fn close(&mut self, tid: u32) {
        if let Ok(place) = self.tids.binary_search(&tid) {
            self.tids.remove(place);
            self.sites.remove(place);
        }
    }

    fn close_all(&mut self) {
        self.tids.clear();
        self.sites.clear();
    }
}

/// Tells whether it is certain that no thread was missed.
fn cover(pid: u32, inherit: bool, sites: &mut dyn Sites) -> Result<bool> {
    let listed = open_all(pid, sites)?;
    let none_born = || system::threads(pid).unwrap_or_default().iter().all(|tid| listed.binary_search(tid).is_ok());
    if !inherit || (none_born() && outwait_forks(&listed) && none_born()) {
        return Ok(true);
    }
    if !has_room_for_taps(listed.len()) {
        return Ok(false);
    }
    sites.close_all();
    // The taps need more descriptors and locked memory than the events do.
    if Careful::attach(pid, sites).unwrap_or(false) {
        return Ok(true);
    }
    sites.close_all();
    open_all(pid, sites).map(|_| false)
}

/// Returns the threads that were listed.
fn open_all(pid: u32, sites: &mut dyn Sites) -> Result<Vec<u32>> {
    let listed = system::threads(pid)?;
    for &tid in &listed {
        sites.open(tid).or_else(|error| unless_ended(tid, error))?;
    }
    Ok(listed)
}

fn has_room_for_taps(threads: usize) -> bool {
    let cpus = system::present_cpus().map_or(1, |cpus| cpus.len());
    2 * (threads * cpus) as u64 <= MOST_TAPS.min(system::free_descriptors() / 2)
}

/// Passes over the failure to open a thread's events if the thread has ended.
pub(crate) fn unless_ended(tid: u32, error: Error) -> Result<()> {
    let has_ended = match error.kind() {
        ErrorKind::NoSuchProcess => true,
        // With no descriptor left, every thread seems to have ended.
        ErrorKind::FileLimit => false,
        _ => !system::is_alive(tid),
    };
    if has_ended { Ok(()) } else { Err(error) }
}

/// A thread that may be inside a `clone`. The kernel's figure for its CPU time lags, so it counts only from its next change.
struct Busy {
    tid: u32,
    stale_time: u64,
    fresh_time: Option<u64>,
}

/// Waits until these threads are out of any `clone` that they were in, whose child is not listed yet and has inherited
/// nothing. A thread is out if it has slept since, or has computed for longer than the call takes.
fn outwait_forks(threads: &[u32]) -> bool {
    const LONGER_THAN_A_CLONE_NS: u64 = 500_000;
    let (caller, start) = (system::thread_id(), Instant::now());
    let busy = |tid: u32| tid != caller && matches!(system::thread_state(tid), Some(b'R' | b'D'));
    let watch = |&tid: &u32| Busy { tid, stale_time: system::run_time(tid), fresh_time: None };
    let mut watched: Vec<Busy> = threads.iter().filter(|&&tid| busy(tid)).map(watch).collect();
    while !watched.is_empty() {
        if start.elapsed() > PATIENCE / 5 {
            // Those that have not run at all in this time are waiting for a disk, not making a thread.
            return watched.iter().all(|thread| system::thread_state(thread.tid) != Some(b'R'));
        }
        sleep(PAUSE);
        watched.retain_mut(|thread| {
            let now = system::run_time(thread.tid);
            busy(thread.tid)
                && (now == thread.stale_time || now < *thread.fresh_time.get_or_insert(now) + LONGER_THAN_A_CLONE_NS)
        });
    }
    true
}

/// A thread that has events of its own.
struct Root {
    tid: u32,
    taps: [Tap; 2],
}

struct Careful {
    rings: Rings,
    roots: Vec<Root>,
    /// Each thread with the id of each tap through which it has been heard, in order.
    heard: Vec<(u32, u64)>,
}

impl Careful {
    /// Tells whether certainty was to be had.
    fn attach(pid: u32, sites: &mut dyn Sites) -> Result<bool> {
        let mut this = Self { rings: Rings::open(Topic::Switches, None, None)?, roots: Vec::new(), heard: Vec::new() };
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline && this.rings.overflows == 0 {
            let (mut opened, mut settled) = (Vec::new(), true);
            for tid in system::threads(pid)? {
                if this.roots.iter().any(|root| root.tid == tid) {
                    continue;
                }
                // Its first turn on a CPU is what makes it heard.
                while system::is_alive(tid) && !system::has_run(tid) && Instant::now() < deadline {
                    sleep(PAUSE);
                }
                this.listen()?;
                if this.ancestor(tid, 1).is_some() {
                    continue;
                }
                if !system::is_alive(tid) {
                    // It may have left a child since the listing, unless it is a main thread that ended long ago.
                    settled &= tid == pid;
                    continue;
                }
                settled = false;
                if let Some(root) = this.ancestor(tid, 0) {
                    sites.close(this.roots.remove(root).tid);
                } else if let Err(error) = this.open(tid, sites) {
                    unless_ended(tid, error)?;
                } else {
                    opened.push(tid);
                }
            }
            if settled && this.rings.overflows == 0 {
                return Ok(true);
            }
            if !outwait_forks(&opened) {
                break;
            }
        }
        Ok(false)
    }

    fn open(&mut self, tid: u32, sites: &mut dyn Sites) -> Result<()> {
        let tap = || self.rings.tap(tid, Flags { inherit: true, enable_on_exec: false }, true);
        let before = tap()?;
        sites.open(tid)?;
        let after = tap().inspect_err(|_| sites.close(tid))?;
        let place = self.roots.partition_point(|root| root.tid < tid);
        self.roots.insert(place, Root { tid, taps: [before, after] });
        Ok(())
    }

    fn listen(&mut self) -> Result<()> {
        self.rings.drain(&mut |notice| {
            // The record of a birth comes through the parent's taps.
            if !matches!(notice.step, Step::Born { .. })
                && let Err(place) = self.heard.binary_search(&(notice.tid, notice.id))
            {
                self.heard.insert(place, (notice.tid, notice.id));
            }
        })
    }

    /// The root through whose first or second tap a thread has been heard.
    fn ancestor(&self, tid: u32, tap: usize) -> Option<usize> {
        let heard =
            self.heard[self.heard.partition_point(|pair| pair.0 < tid)..].iter().take_while(|pair| pair.0 == tid);
        self.roots.iter().position(|root| heard.clone().any(|(_, id)| root.taps[tap].ids.contains(id)))
    }
}
