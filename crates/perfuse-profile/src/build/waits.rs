//! Splits each wait into its blocked and its runnable part, and pairs it with the wake-up that ended it.

use super::{Builder, Kept};
use crate::intern::NONE;
use crate::model::{self, Activity, Amount};
use crate::waits::Waker;
use perfuse_recorder::model::{Sample, Wait, WaitKind};
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub(super) struct Wakeups {
    pub(super) wakers: Vec<Waker>,
    numbers: FxHashMap<Waker, u32>,
    /// By the thread that was woken.
    last: FxHashMap<u32, Wakeup>,
    /// The pieces of the wait that each thread is in, which get their waker when it ends.
    pieces: FxHashMap<u32, Vec<Kept>>,
}

#[derive(Clone, Copy, Debug)]
struct Wakeup {
    time: u64,
    waker: u32,
}

impl Wakeups {
    pub(super) fn add(&mut self, woken: u32, time: u64, waker: Waker) {
        let waker = *self.numbers.entry(waker).or_insert_with_key(|waker| {
            self.wakers.push(waker.clone());
            self.wakers.len() as u32 - 1
        });
        self.last.insert(woken, Wakeup { time, waker });
    }
}

impl Builder {
    pub(super) fn add_wait(&mut self, sample: &Sample, first: model::Context, start: usize, wait: Wait) {
        let length = sample.values.first().map_or(0, |value| value.amount);
        let end = sample.time.unwrap_or(0);
        let runnable = wait.runnable.min(length);
        let occurrences = u32::from(!wait.goes_on);
        let waker = if wait.goes_on { NONE } else { self.end_wait(first.tid, end.saturating_sub(length)) };
        let is_blocked = runnable < length;
        if is_blocked {
            let context = model::Context { activity: Activity::Waiting(Some(wait.kind)), waker, ..first };
            let amount = Amount { occurrences, ..Amount::of(length - runnable) };
            let time = end.saturating_sub(runnable);
            match self.wakeups.as_mut().filter(|_| wait.goes_on) {
                Some(wakeups) => {
                    let stack = self.batch.locations[start..].into();
                    wakeups.pieces.entry(first.tid).or_default().push(Kept { context, stack, time, amount });
                }
                None => self.count(context, start, time, amount),
            }
        }
        if runnable > 0 || !is_blocked {
            let activity = Activity::Waiting(Some(WaitKind::Runnable));
            let amount = Amount { occurrences, ..Amount::of(runnable) };
            self.count(model::Context { activity, repeat: is_blocked, ..first }, start, end, amount);
        }
        if !wait.goes_on {
            self.count_pieces(first.tid, waker, !is_blocked);
        }
    }

    /// The waker of a thread's wait, whose last piece began at this time.
    fn end_wait(&mut self, tid: u32, piece_began: u64) -> u32 {
        let Some(wakeups) = &mut self.wakeups else { return NONE };
        let first_piece = wakeups.pieces.get(&tid).and_then(|pieces| pieces.first());
        let began = first_piece.map_or(piece_began, |piece| piece.time.saturating_sub(piece.amount.period));
        wakeups.last.remove(&tid).filter(|wakeup| wakeup.time >= began).map_or(NONE, |wakeup| wakeup.waker)
    }

    fn count_pieces(&mut self, tid: u32, waker: u32, counts_wait: bool) {
        let Some(mut pieces) = self.wakeups.as_mut().and_then(|wakeups| wakeups.pieces.remove(&tid)) else { return };
        pieces.last_mut().into_iter().for_each(|last| last.amount.occurrences = counts_wait.into());
        pieces.iter().for_each(|piece| self.count_kept(piece, model::Context { waker, ..piece.context }));
    }

    /// Counts the waits that go on, with no waker.
    pub(super) fn count_open_waits(&mut self) {
        let mut threads: Vec<_> = self.wakeups.iter().flat_map(|wakeups| wakeups.pieces.keys().copied()).collect();
        threads.sort_unstable();
        threads.into_iter().for_each(|tid| self.count_pieces(tid, NONE, true));
    }
}
