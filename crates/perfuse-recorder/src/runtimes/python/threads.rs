//! Which thread states belong to a thread. It has one for each interpreter that it has entered.

use super::layout::Lists;
use super::pages::Pages;
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::{Duration, Instant};

/// Where glibc and musl keep a thread's id, from its `pthread_t`. They keep it right across `fork`, which CPython's own
/// copy is not in every version. What the other library has in the same place is null, a pointer or a random number.
const TID_OFFSETS: [u64; 2] = if cfg!(target_arch = "aarch64") { [208, 32] } else { [720, 48] };
/// Threads' ids are used again, so what is known of them is not kept for longer.
const LIFETIME: Duration = Duration::from_secs(1);
/// A scan is followed by a pause this many times as long.
const PAUSE_FACTOR: u32 = 50;
const MAX_STATES: usize = 10_000;

/// A `PyThreadState`. It may have been freed since: it is the thread's only while it names the same `pthread`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ThreadState {
    pub(super) address: u64,
    pub(super) pthread: u64,
}

#[derive(Debug)]
pub(super) struct Threads {
    pid: u32,
    /// By the id that the thread has in its own namespace.
    states: FxHashMap<u32, Vec<ThreadState>>,
    /// Those ids, by ours. `None` if the namespace is ours.
    own_ids: Option<FxHashMap<u32, u32>>,
    /// The interpreter, if the last scan found just one.
    sole_interpreter: Option<u64>,
    next_scan: Instant,
    expiry: Instant,
}

impl Threads {
    pub(super) fn new(pid: u32) -> Self {
        let own_ids = (own_id(pid, pid) != Some(pid)).then(FxHashMap::default);
        let now = Instant::now();
        Self { pid, states: FxHashMap::default(), own_ids, sole_interpreter: None, next_scan: now, expiry: now }
    }

    /// Whether the states that are known to be running are all that are. A second interpreter makes them as it is entered.
    pub(super) fn is_current(&self, first_interpreter: u64, now: Instant) -> bool {
        self.sole_interpreter == Some(first_interpreter) && now < self.expiry
    }

    pub(super) fn states_of(&mut self, tid: u32) -> Option<Vec<ThreadState>> {
        let id = match &mut self.own_ids {
            None => tid,
            Some(ids) if ids.contains_key(&tid) => ids[&tid],
            Some(ids) => *ids.entry(tid).or_insert(own_id(self.pid, tid)?),
        };
        Some(self.states.get(&id).cloned().unwrap_or_default())
    }

    /// Follows the lists, unless that was done too lately. Other threads change them meanwhile, so some states may be missed.
    pub(super) fn scan(&mut self, pages: &mut Pages<'_>, lists: &Lists, first_interpreter: u64) {
        let start = Instant::now();
        if start < self.next_scan {
            return;
        }
        if start >= self.expiry {
            self.own_ids.iter_mut().for_each(FxHashMap::clear);
            self.expiry = start + LIFETIME;
        }
        self.states.clear();
        let mut seen = FxHashSet::default();
        let mut is_new = |&address: &u64| address != 0 && seen.len() < MAX_STATES && seen.insert(address);
        let mut interpreters = Some(first_interpreter);
        while let Some(interpreter) = interpreters.filter(&mut is_new) {
            let mut states = pages.word(interpreter, lists.first_thread);
            while let Some(address) = states.filter(&mut is_new) {
                states = pages.word(address, lists.next_thread);
                if let Some(pthread) = pages.word(address, lists.pthread) {
                    self.add(pages, ThreadState { address, pthread });
                }
            }
            interpreters = pages.word(interpreter, lists.next_interpreter);
        }
        let is_sole = pages.word(first_interpreter, lists.next_interpreter) == Some(0);
        self.sole_interpreter = is_sole.then_some(first_interpreter);
        self.next_scan = start + (start.elapsed() * PAUSE_FACTOR).min(LIFETIME);
    }

    fn add(&mut self, pages: &mut Pages<'_>, state: ThreadState) {
        for id in TID_OFFSETS.into_iter().filter_map(|offset| pages.int(state.pthread, offset)) {
            self.states.entry(id.cast_unsigned()).or_default().push(state);
        }
    }
}

/// The id of a thread in its own namespace.
fn own_id(pid: u32, tid: u32) -> Option<u32> {
    let status = std::fs::read(format!("/proc/{pid}/task/{tid}/status")).ok()?;
    // A kernel without such namespaces has no such line.
    match String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("NSpid:")) {
        Some(ids) => ids.split_whitespace().next_back()?.parse().ok(),
        None => Some(tid),
    }
}
