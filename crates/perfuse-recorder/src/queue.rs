//! The queue from the drain thread to the thread that unwinds, and the merge of its batches by time.

use crate::Loss;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Emptied batches that are kept, so that a steady recording allocates nothing.
const SPARES: usize = 3;

/// A record in a batch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Item {
    pub(crate) time: u64,
    pub(crate) at: usize,
    pub(crate) stream: u32,
    /// The CPU of its ring.
    pub(crate) cpu: u32,
    /// Its stack was left behind for lack of room.
    pub(crate) stripped: bool,
}

/// What one pass over all rings found.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    pub(crate) items: Vec<Item>,
    /// When the pass began. Later batches have no earlier records.
    pub(crate) horizon: u64,
    /// The number of the last request for a pass that came before this one began.
    pub(crate) answers: u64,
    pub(crate) dropped: Vec<Loss>,
    pub(crate) side_dropped: u64,
    pub(crate) notes: Vec<String>,
    /// A ring of samples may have been full when it was last written to.
    pub(crate) brimming: bool,
    pub(crate) targets_ended: bool,
    pub(crate) last: bool,
}

impl Batch {
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.items)
    }
}

#[derive(Debug, Default)]
pub(crate) struct State {
    batches: VecDeque<Batch>,
    spares: Vec<Batch>,
    pub(crate) bytes: usize,
    pub(crate) requests: u64,
    pub(crate) stop: bool,
    woken: bool,
    closed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An empty batch for a pass that is about to begin, and the bytes that are queued.
    pub(crate) fn begin(&self) -> (Batch, usize) {
        let mut state = self.lock();
        let spare = state.spares.pop().unwrap_or_default();
        (Batch { answers: state.requests, last: state.stop, ..spare }, state.bytes)
    }

    pub(crate) fn push(&self, mut batch: Batch) {
        let mut state = self.lock();
        // Batches without records must not pile up either, should the reader stall for good.
        if state.batches.back().is_some_and(|last| last.items.is_empty())
            && let Some(mut empty) = state.batches.pop_back()
        {
            for loss in empty.dropped.drain(..) {
                match batch.dropped.iter_mut().find(|other| other.cpu == loss.cpu) {
                    Some(other) => other.count += loss.count,
                    None => batch.dropped.push(loss),
                }
            }
            batch.side_dropped += empty.side_dropped;
            batch.notes.splice(..0, empty.notes);
        }
        state.bytes += batch.size();
        state.batches.push_back(batch);
        drop(state);
        self.changed.notify_one();
    }

    /// Waits for a batch, a wake-up or the timeout, and returns how many batches there are, or `None` if there will
    /// never be another.
    pub(crate) fn wait(&self, timeout: Duration) -> Option<usize> {
        let idle = |state: &mut State| state.batches.is_empty() && !state.woken && !state.closed;
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.woken = false;
        Some(state.batches.len()).filter(|&count| count > 0 || !state.closed)
    }

    pub(crate) fn pop(&self) -> Option<Batch> {
        let mut state = self.lock();
        let batch = state.batches.pop_front()?;
        state.bytes -= batch.size();
        Some(batch)
    }

    pub(crate) fn recycle(&self, Batch { mut bytes, mut items, .. }: Batch) {
        bytes.clear();
        items.clear();
        let mut state = self.lock();
        if state.spares.len() < SPARES {
            state.spares.push(Batch { bytes, items, ..Batch::default() });
        }
    }

    pub(crate) fn wake(&self) {
        self.lock().woken = true;
        self.changed.notify_one();
    }

    pub(crate) fn close(&self) {
        self.lock().closed = true;
        self.changed.notify_one();
    }
}

/// Puts the records of successive batches in time order.
///
/// A record that was made during a pass may have an earlier one in a ring that the pass had already left, so it is held
/// back. The next pass has them all. Nothing is held twice, so a clock that is set back stalls nothing.
#[derive(Debug, Default)]
pub(crate) struct Merge {
    held: Batch,
}

impl Merge {
    /// Visits all that is due, and returns a batch that is done with.
    pub(crate) fn add<E>(
        &mut self,
        mut batch: Batch,
        mut visit: impl FnMut(&Item, &[u8]) -> Result<(), E>,
    ) -> Result<Batch, E> {
        // Each ring's records are a sorted run, which a stable sort makes use of and keeps in order.
        batch.items.sort_by_key(|item| item.time);
        let due = batch.items.partition_point(|item| batch.last || item.time <= batch.horizon);
        let old = std::mem::take(&mut self.held);
        let mut held = old.items.iter().peekable();
        for item in &batch.items[..due] {
            while let Some(earlier) = held.next_if(|earlier| earlier.time <= item.time) {
                visit(earlier, &old.bytes[earlier.at..])?;
            }
            visit(item, &batch.bytes[item.at..])?;
        }
        held.try_for_each(|item| visit(item, &old.bytes[item.at..]))?;
        batch.items.drain(..due);
        self.held = batch;
        Ok(old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(horizon: u64, times: &[u8]) -> Batch {
        let items = times.iter().enumerate().map(|(at, &time)| Item { time: time.into(), at, ..Item::default() });
        Batch { horizon, bytes: times.into(), items: items.collect(), ..Batch::default() }
    }

    #[test]
    fn records_made_during_a_pass_wait_for_the_next() {
        let (mut merge, mut seen) = (Merge::default(), Vec::new());
        let last = Batch { last: true, ..batch(30, &[29, 31]) };
        for batch in [batch(10, &[1, 5, 3, 12]), batch(20, &[11, 15, 13, 22]), last] {
            let keep = |_: &Item, bytes: &[u8]| {
                seen.push(bytes[0]);
                Ok::<_, ()>(())
            };
            merge.add(batch, keep).unwrap();
        }
        assert_eq!(seen, [1, 3, 5, 11, 12, 13, 15, 22, 29, 31]);
    }

    #[test]
    fn idle_passes_take_no_room_and_lose_no_news() {
        let queue = Queue::default();
        for _ in 0..100 {
            queue.push(Batch { side_dropped: 2, ..Batch::default() });
        }
        assert_eq!(queue.wait(Duration::ZERO), Some(1));
        assert_eq!(queue.pop().unwrap().side_dropped, 200);
        queue.close();
        assert_eq!(queue.wait(Duration::MAX), None);
    }
}
