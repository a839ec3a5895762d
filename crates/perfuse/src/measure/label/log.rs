//! Which label each thread had at which time. Nothing is logged, and no lock is taken, unless a profiler runs.

use super::names::{NONE, UNKNOWN, names};
use crate::lock;
use crate::{sample::Clock, system};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
};

/// The most changes that a thread keeps for a profiler that has fallen behind: 16 MiB.
const MOST_CHANGES: usize = 1 << 20;

/// The fork generation of this process while it has a log, and otherwise 0.
static LOGGING: AtomicU32 = AtomicU32::new(0);
/// The number of logs that ask whether a thread was in a poll.
static POLL_WATCHERS: AtomicUsize = AtomicUsize::new(0);
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { threads: BTreeMap::new(), logs: BTreeMap::new() });

struct Registry {
    threads: BTreeMap<u32, Arc<Track>>,
    /// For each log, the time before which it will ask no more.
    logs: BTreeMap<u64, u64>,
}

/// What a thread is doing.
#[derive(Clone, Copy)]
pub(super) struct State {
    pub(super) path: u32,
    pub(super) is_polling: bool,
}

struct Change {
    time: u64,
    before: State,
}

struct Track {
    path: AtomicU32,
    is_polling: AtomicBool,
    changes: Mutex<VecDeque<Change>>,
    ended: AtomicBool,
}

impl Track {
    fn state(&self) -> State {
        State { path: self.path.load(Relaxed), is_polling: self.is_polling.load(Relaxed) }
    }

    #[inline]
    fn set(&self, state: State) {
        self.path.store(state.path, Relaxed);
        self.is_polling.store(state.is_polling, Relaxed);
    }
}

#[inline]
pub(super) fn watches_polls() -> bool {
    POLL_WATCHERS.load(Relaxed) != 0
}

/// The calling thread's entry in the registry.
pub(super) struct Tracked {
    tid: u32,
    track: Arc<Track>,
}

impl Tracked {
    pub(super) fn new() -> Self {
        let track = Track {
            path: AtomicU32::new(NONE),
            is_polling: AtomicBool::new(false),
            changes: Mutex::default(),
            ended: AtomicBool::new(false),
        };
        let tracked = Self { tid: system::thread_id(), track: Arc::new(track) };
        lock(&REGISTRY).threads.insert(tracked.tid, tracked.track.clone());
        tracked
    }

    #[inline]
    pub(super) fn change(&self, state: State, generation: u32) {
        if LOGGING.load(Relaxed) == generation { self.log(state) } else { self.track.set(state) }
    }

    fn log(&self, state: State) {
        let mut changes = lock(&self.track.changes);
        let mut before = self.track.state();
        self.track.set(state);
        if changes.len() == MOST_CHANGES {
            changes.pop_back();
            before = State { path: UNKNOWN, is_polling: false };
        }
        changes.push_back(Change { time: Clock::Monotonic.now(), before });
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        self.track.ended.store(true, Relaxed);
        if registry.logs.is_empty() {
            registry.threads.remove(&self.tid);
        }
    }
}

/// For profilers: tells which [`Label`](super::Label) a thread of this process had at the time of a sample.
///
/// While a log exists, entering and leaving a label or scope also reads the clock and takes a lock of the thread's own.
#[derive(Debug)]
#[doc(hidden)]
pub struct LabelLog {
    id: u64,
    unknown: u64,
    watches_polls: bool,
}

impl LabelLog {
    /// Starts logging.
    pub fn start() -> Self {
        let mut registry = lock(&REGISTRY);
        let id = registry.logs.last_key_value().map_or(0, |(id, _)| id + 1);
        registry.logs.insert(id, 0);
        LOGGING.store(system::fork_generation(), Relaxed);
        Self { id, unknown: 0, watches_polls: false }
    }

    /// The path of a thread's labels at a time of [`Clock::Monotonic`].
    pub fn label_at(&mut self, tid: u32, time: u64) -> Option<Arc<str>> {
        let path = state_at(tid, time)?.path;
        self.unknown += u64::from(path == UNKNOWN);
        names().text(path)
    }

    /// From now on, also logs when the polls of measured, scoped and labelled futures begin and end.
    pub fn watch_polls(&mut self) {
        if !std::mem::replace(&mut self.watches_polls, true) {
            POLL_WATCHERS.fetch_add(1, Relaxed);
        }
    }

    /// Whether a thread was inside a [watched](Self::watch_polls) poll at a time.
    pub fn was_polling(&self, tid: u32, time: u64) -> bool {
        state_at(tid, time).is_some_and(|state| state.is_polling)
    }

    /// Frees what is older than a time. Call it several times a second: a thread keeps about a million changes.
    pub fn forget_before(&mut self, time: u64) {
        let mut registry = lock(&REGISTRY);
        registry.logs.insert(self.id, time);
        registry.trim();
    }

    /// How often [`label_at`](Self::label_at) gave `None` only because there were too many labels or changes to keep.
    pub fn unknown(&self) -> u64 {
        self.unknown
    }
}

fn state_at(tid: u32, time: u64) -> Option<State> {
    let track = lock(&REGISTRY).threads.get(&tid)?.clone();
    let changes = lock(&track.changes);
    let next = changes.get(changes.partition_point(|change| change.time <= time));
    Some(next.map_or(track.state(), |change| change.before))
}

impl Registry {
    fn trim(&mut self) {
        let oldest = self.logs.values().copied().min();
        self.threads.retain(|_, track| {
            let mut changes = lock(&track.changes);
            match oldest.map(|oldest| changes.partition_point(|change| change.time <= oldest)) {
                Some(old) => drop(changes.drain(..old)),
                None => *changes = VecDeque::new(),
            }
            !(changes.is_empty() && track.ended.load(Relaxed))
        });
    }
}

impl Drop for LabelLog {
    fn drop(&mut self) {
        POLL_WATCHERS.fetch_sub(usize::from(self.watches_polls), Relaxed);
        let mut registry = lock(&REGISTRY);
        registry.logs.remove(&self.id);
        if registry.logs.is_empty() {
            LOGGING.store(0, Relaxed);
        }
        registry.trim();
    }
}
