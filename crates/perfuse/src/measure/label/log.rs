//! Which label each thread had at which time. Nothing is logged, and no lock is taken, unless a profiler runs.

use super::names::{NONE, UNKNOWN, names};
use crate::lock;
use crate::{sample::Clock, system};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
};

/// The most changes that a thread keeps for a profiler that has fallen behind: 16 MiB.
const MOST_CHANGES: usize = 1 << 20;

/// The fork generation of this process while it has a log, and otherwise 0.
static LOGGING: AtomicU32 = AtomicU32::new(0);
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { threads: BTreeMap::new(), logs: BTreeMap::new() });

struct Registry {
    threads: BTreeMap<u32, Arc<Track>>,
    /// For each log, the time before which it will ask no more.
    logs: BTreeMap<u64, u64>,
}

struct Track {
    current: AtomicU32,
    /// Times, each with the label that ended then.
    changes: Mutex<VecDeque<(u64, u32)>>,
    ended: AtomicBool,
}

/// The calling thread's entry in the registry.
pub(super) struct Tracked {
    tid: u32,
    track: Arc<Track>,
}

impl Tracked {
    pub(super) fn new() -> Self {
        let track = Track { current: AtomicU32::new(NONE), changes: Mutex::default(), ended: AtomicBool::new(false) };
        let tracked = Self { tid: system::thread_id(), track: Arc::new(track) };
        lock(&REGISTRY).threads.insert(tracked.tid, tracked.track.clone());
        tracked
    }

    #[inline]
    pub(super) fn change(&self, path: u32, generation: u32) {
        if LOGGING.load(Relaxed) == generation { self.log(path) } else { self.track.current.store(path, Relaxed) }
    }

    fn log(&self, path: u32) {
        let mut changes = lock(&self.track.changes);
        let mut before = self.track.current.swap(path, Relaxed);
        if changes.len() == MOST_CHANGES {
            changes.pop_back();
            before = UNKNOWN;
        }
        changes.push_back((Clock::Monotonic.now(), before));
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
}

impl LabelLog {
    /// Starts logging.
    pub fn start() -> Self {
        let mut registry = lock(&REGISTRY);
        let id = registry.logs.last_key_value().map_or(0, |(id, _)| id + 1);
        registry.logs.insert(id, 0);
        LOGGING.store(system::fork_generation(), Relaxed);
        Self { id, unknown: 0 }
    }

    /// The path of a thread's labels at a time of [`Clock::Monotonic`].
    pub fn label_at(&mut self, tid: u32, time: u64) -> Option<Arc<str>> {
        let track = lock(&REGISTRY).threads.get(&tid)?.clone();
        let path = {
            let changes = lock(&track.changes);
            let next = changes.get(changes.partition_point(|&(ended, _)| ended <= time));
            next.map_or(track.current.load(Relaxed), |&(_, path)| path)
        };
        self.unknown += u64::from(path == UNKNOWN);
        names().text(path)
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

impl Registry {
    fn trim(&mut self) {
        let oldest = self.logs.values().copied().min();
        self.threads.retain(|_, track| {
            let mut changes = lock(&track.changes);
            match oldest.map(|oldest| changes.partition_point(|&(ended, _)| ended <= oldest)) {
                Some(old) => drop(changes.drain(..old)),
                None => *changes = VecDeque::new(),
            }
            !(changes.is_empty() && track.ended.load(Relaxed))
        });
    }
}

impl Drop for LabelLog {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        registry.logs.remove(&self.id);
        if registry.logs.is_empty() {
            LOGGING.store(0, Relaxed);
        }
        registry.trim();
    }
}
