//! Covering each thread of a running process exactly once.
//!
//! A thread that is born during the attachment has inherited the events if its parent had them by then. Opening them on
//! it would count it twice, and not opening them might miss it; the kernel does not say which. Usually none is born.
//! Otherwise the work is done again, with a tap opened on each thread before its events and another after them. A new
//! thread whose switch records come through the second tap has inherited everything, one with records through neither
//! has inherited nothing, and one in between is cured by closing its ancestor's events and starting over with that.

use super::plan::{Flags, Refusal};
use super::site::Site;
use super::tap::{Rings, Tap};
use crate::{Error, ErrorKind, Result, system};
use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long to try for certainty.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_micros(200);

type Open<'a> = dyn FnMut(u32) -> Result<Site, Refusal> + 'a;

pub(super) struct Attached {
    pub(super) sites: Vec<Site>,
    /// It is certain that no thread was missed.
    pub(super) complete: bool,
}

pub(super) fn process(pid: u32, inherit: bool, open: &mut Open<'_>) -> Result<Attached, Refusal> {
    let (mut sites, listed) = open_all(pid, open)?;
    let none_born = || system::threads(pid).unwrap_or_default().iter().all(|tid| listed.binary_search(tid).is_ok());
    let mut complete = !inherit || (none_born() && outwait_forks(&listed) && none_born());
    if !complete {
        sites.clear();
        (sites, complete) = match Careful::attach(pid, open) {
            Ok(Some(sites)) => (sites, true),
            // The taps need more descriptors and locked memory than the events do.
            Ok(None) | Err(_) => (open_all(pid, open)?.0, false),
        };
    }
    if sites.is_empty() {
        let message = format!("process {pid} has ended; `ps -e` lists those that run");
        return Err(Error::new(ErrorKind::NoSuchProcess, message).into());
    }
    Ok(Attached { sites, complete })
}

fn open_all(pid: u32, open: &mut Open<'_>) -> Result<(Vec<Site>, Vec<u32>), Refusal> {
    let (mut sites, listed) = (Vec::new(), system::threads(pid)?);
    for &tid in &listed {
        match open(tid) {
            Ok(site) => sites.push(site),
            Err(refusal) => unless_ended(tid, refusal)?,
        }
    }
    Ok((sites, listed))
}

fn unless_ended(tid: u32, refusal: Refusal) -> Result<(), Refusal> {
    if refusal.1.kind() != ErrorKind::NoSuchProcess && system::is_alive(tid) { Err(refusal) } else { Ok(()) }
}

/// Waits until these threads are out of any `clone` that they were in, whose child is not listed yet and has inherited
/// nothing. A thread is out if it has slept since, or has computed for longer than the call takes.
fn outwait_forks(threads: &[u32]) -> bool {
    const LONGER_THAN_A_CLONE_NS: u64 = 500_000;
    let (caller, start) = (system::thread_id(), Instant::now());
    let busy = |tid: u32| tid != caller && matches!(system::thread_state(tid), Some(b'R' | b'D'));
    // The kernel's figure lags, so it counts only from its next change.
    let mut watched: Vec<_> =
        threads.iter().filter(|&&tid| busy(tid)).map(|&tid| (tid, system::run_time(tid), None)).collect();
    while !watched.is_empty() {
        if start.elapsed() > PATIENCE / 5 {
            // Those that have not run at all in this time are waiting for a disk, not making a thread.
            return watched.iter().all(|&(tid, ..)| system::thread_state(tid) != Some(b'R'));
        }
        sleep(PAUSE);
        watched.retain_mut(|(tid, stale, fresh)| {
            let now = system::run_time(*tid);
            busy(*tid) && (now == *stale || now < *fresh.get_or_insert(now) + LONGER_THAN_A_CLONE_NS)
        });
    }
    true
}

/// A thread that has events of its own.
struct Root {
    tid: u32,
    site: Site,
    taps: [Tap; 2],
}

struct Careful {
    rings: Rings,
    roots: Vec<Root>,
    /// For each thread, the ids of the taps through which it has been heard.
    heard: HashMap<u32, Vec<u64>>,
}

impl Careful {
    /// Gives `None` if certainty was not to be had.
    fn attach(pid: u32, open: &mut Open<'_>) -> Result<Option<Vec<Site>>, Refusal> {
        let mut this = Self { rings: Rings::open(None, None)?, roots: Vec::new(), heard: HashMap::new() };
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
                    this.roots.swap_remove(root);
                } else if let Err(refusal) = this.open(tid, open) {
                    unless_ended(tid, refusal)?;
                } else {
                    opened.push(tid);
                }
            }
            if settled && this.rings.overflows == 0 {
                this.roots.sort_by_key(|root| root.tid);
                return Ok(Some(this.roots.into_iter().map(|root| root.site).collect()));
            }
            if !outwait_forks(&opened) {
                break;
            }
        }
        Ok(None)
    }

    fn open(&mut self, tid: u32, open: &mut Open<'_>) -> Result<(), Refusal> {
        let tap = || self.rings.tap(tid, Flags { inherit: true, enable_on_exec: false }, true);
        let (before, site, after) = (tap()?, open(tid)?, tap()?);
        self.roots.push(Root { tid, site, taps: [before, after] });
        Ok(())
    }

    fn listen(&mut self) -> Result<()> {
        self.rings.drain(&mut |switch| {
            let ids = self.heard.entry(switch.tid).or_default();
            if !ids.contains(&switch.id) {
                ids.push(switch.id);
            }
        })
    }

    /// The root through whose first or second tap a thread has been heard.
    fn ancestor(&self, tid: u32, tap: usize) -> Option<usize> {
        let heard = self.heard.get(&tid)?;
        self.roots.iter().position(|root| heard.iter().any(|id| root.taps[tap].ids.contains(id)))
    }
}
