//! The queue from the drain thread to the thread that unwinds.

use crate::stages::Capture;
use perfuse::sample::Round;
use perfuse_records::doubt::Doubt;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Emptied rounds are kept, so that a steady recording allocates nothing: this many, or as many as have these bytes.
const SPARES: usize = 2;
const SPARE_BYTES: usize = 16 << 20;

/// Where a record came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tag {
    /// The place of its [`Stream`](super::streams::Stream).
    pub(super) stream: u32,
    /// The CPU of its ring.
    pub(super) cpu: u32,
    /// Its dump was left behind for lack of room.
    pub(super) is_stripped: bool,
    /// How many bytes of its dump were left behind as lying [above the stack](super::tops).
    pub(super) trimmed: u16,
}

impl Tag {
    pub(super) fn new(stream: u32, cpu: u32) -> Self {
        Self { stream, cpu, is_stripped: false, trimmed: 0 }
    }
}

/// Names one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SampleKey {
    pub(super) tid: u32,
    pub(super) time: u64,
}

/// What one pass over all rings found.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) records: Round<Tag>,
    /// What was read for these samples while their threads were stopped.
    pub(super) captures: FxHashMap<SampleKey, Capture>,
    /// How many records had no room in the queue.
    pub(super) dropped: BTreeMap<Tag, u64>,
    pub(super) doubts: Vec<Doubt>,
    pub(super) progress: Progress,
}

/// How far a pass has come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// When it began. Later passes find no earlier records, unless a CPU was stopped while it wrote one.
    pub(super) horizon: u64,
    /// The number of the last request for a pass that came before it began.
    pub(super) answered: u64,
    /// A ring of samples may have been full when it was last written to.
    pub(super) ring_was_full: bool,
    /// The factor of the faster clock for young tasks, if that was on.
    pub(super) young_factor: Option<u64>,
    /// Only some switches were sampled.
    pub(super) waits_were_sparse: bool,
    pub(super) targets_ended: bool,
    pub(super) is_last: bool,
}

impl Batch {
    pub(super) fn size(&self) -> usize {
        self.records.bytes.len() + size_of_val(&*self.records.spans)
    }
}

#[derive(Debug, Default)]
struct State {
    batches: VecDeque<Batch>,
    spares: Vec<Round<Tag>>,
    bytes: usize,
    requests: u64,
    is_stopping: bool,
    is_woken: bool,
    is_closed: bool,
    is_prompt: bool,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a request for a pass, and returns its number.
    pub(super) fn request(&self) -> u64 {
        let mut state = self.lock();
        state.requests += 1;
        state.requests
    }

    /// Makes the next pass the last.
    pub(super) fn stop(&self) {
        self.lock().is_stopping = true;
    }

    /// Says whether records must be read soon after they are written, and returns whether that is news.
    pub(super) fn set_prompt(&self, is_prompt: bool) -> bool {
        std::mem::replace(&mut self.lock().is_prompt, is_prompt) != is_prompt
    }

    pub(super) fn is_prompt(&self) -> bool {
        self.lock().is_prompt
    }

    pub(super) fn bytes(&self) -> usize {
        self.lock().bytes
    }

    /// An empty batch for a pass that is about to begin.
    pub(super) fn begin(&self) -> Batch {
        let mut state = self.lock();
        let progress = Progress { answered: state.requests, is_last: state.is_stopping, ..Progress::default() };
        // Growing from nothing would copy the records several times, and leave holes in the heap.
        let expected = state.batches.back().map_or(0, |last| last.records.bytes.len());
        let fresh = || Round { bytes: Vec::with_capacity(expected + expected / 2), spans: Vec::new() };
        Batch { records: state.spares.pop().unwrap_or_else(fresh), progress, ..Batch::default() }
    }

    pub(super) fn push(&self, mut batch: Batch) {
        let mut state = self.lock();
        // Batches without records must not pile up either, should the reader stall for good.
        if state.batches.back().is_some_and(|last| last.records.spans.is_empty())
            && let Some(empty) = state.batches.pop_back()
        {
            for (tag, count) in empty.dropped {
                *batch.dropped.entry(tag).or_default() += count;
            }
            batch.doubts.retain(|doubt| !empty.doubts.contains(doubt));
            batch.doubts.splice(..0, empty.doubts);
        }
        state.bytes += batch.size();
        state.batches.push_back(batch);
        drop(state);
        self.changed.notify_one();
    }

    /// Waits for a batch, a wake-up or the timeout, and returns how many batches there are, or `None` if there will
    /// never be another.
    pub(super) fn wait(&self, timeout: Duration) -> Option<usize> {
        let idle = |state: &mut State| state.batches.is_empty() && !state.is_woken && !state.is_closed;
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.is_woken = false;
        Some(state.batches.len()).filter(|&count| count > 0 || !state.is_closed)
    }

    pub(super) fn pop(&self) -> Option<Batch> {
        let mut state = self.lock();
        let batch = state.batches.pop_front()?;
        state.bytes -= batch.size();
        Some(batch)
    }

    pub(super) fn recycle(&self, mut records: Round<Tag>) {
        records.clear();
        let mut state = self.lock();
        let bytes: usize = state.spares.iter().chain([&records]).map(|round| round.bytes.capacity()).sum();
        if state.spares.len() < SPARES || bytes <= SPARE_BYTES {
            state.spares.push(records);
        }
    }

    pub(super) fn wake(&self) {
        self.lock().is_woken = true;
        self.changed.notify_one();
    }

    pub(super) fn close(&self) {
        self.lock().is_closed = true;
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_passes_take_no_room_and_lose_no_news() {
        let queue = Queue::default();
        let tag = Tag::new(0, 1);
        for _ in 0..100 {
            queue.push(Batch { dropped: [(tag, 2)].into(), ..Batch::default() });
        }
        assert_eq!(queue.wait(Duration::ZERO), Some(1));
        assert_eq!(queue.pop().unwrap().dropped[&tag], 200);
        queue.close();
        assert_eq!(queue.wait(Duration::MAX), None);
    }
}
