//! The time between a future's polls: idle until it is woken, and then waiting for its executor.

use super::{Times, allocator::uncounted};
use crate::{lock, sample::Clock};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

/// The monotonic clock, in nanoseconds.
#[inline]
pub(super) fn now() -> u64 {
    Clock::Monotonic.now()
}

#[derive(Debug)]
pub(super) struct Pauses {
    pub(super) created: u64,
    /// The end of the last poll.
    last_ran: Option<u64>,
}

impl Pauses {
    pub(super) fn new() -> Self {
        Self { created: now(), last_ran: None }
    }

    /// The present pause up to `end`. The first is all waiting, as new work needs no waking.
    #[inline]
    pub(super) fn until(&self, end: u64, woken: Option<u64>) -> Times {
        let start = self.last_ran.unwrap_or(self.created).min(end);
        let ready = if self.last_ran.is_some() { woken.unwrap_or(end).clamp(start, end) } else { start };
        Times { idle: ready - start, waiting: end - ready, ..Times::default() }
    }

    /// Takes note of a poll, and gives the pause before it.
    #[inline]
    pub(super) fn interrupt(&mut self, poll: &Stretch, woken: Option<u64>) -> Times {
        let pause = self.until(poll.start, woken);
        self.last_ran = self.last_ran.max(Some(poll.end));
        pause
    }
}

/// When a section began and ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Stretch {
    /// The times that only say how long this poll was.
    #[inline]
    pub(super) fn as_poll(&self) -> Times {
        Times { longest_poll: self.end.saturating_sub(self.start), ..Times::default() }
    }
}

/// A waker that notes the time, and then wakes the executor's.
#[derive(Debug, Default)]
pub(super) struct Relay(Option<Armed>);

#[derive(Debug)]
struct Armed {
    shared: Arc<Shared>,
    waker: Waker,
}

#[derive(Debug)]
struct Shared(Mutex<State>);

#[derive(Debug)]
struct State {
    /// The time of the first wake since the last poll began.
    woken: Option<u64>,
    target: Waker,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = lock(&self.0);
        state.woken.get_or_insert_with(now);
        let target = state.target.clone();
        // An executor may poll from inside its waker.
        drop(state);
        target.wake();
    }
}

/// What a poll is made with.
pub(super) struct Wakening<'a> {
    pub(super) waker: &'a Waker,
    pub(super) woken: Option<u64>,
}

impl Relay {
    /// Gets ready for a poll whose waker is `target`.
    #[inline]
    pub(super) fn arm(&mut self, target: &Waker) -> Wakening<'_> {
        let armed = self.0.get_or_insert_with(|| {
            let shared = uncounted(|| Arc::new(Shared(Mutex::new(State { woken: None, target: target.clone() }))));
            Armed { waker: Waker::from(shared.clone()), shared }
        });
        let mut state = lock(&armed.shared.0);
        let woken = state.woken.take();
        let replaced = (!state.target.will_wake(target)).then(|| std::mem::replace(&mut state.target, target.clone()));
        // Dropping a waker runs the executor's code.
        drop(state);
        drop(replaced);
        Wakening { waker: &armed.waker, woken }
    }

    /// When it was woken, if it has been since the last poll began.
    pub(super) fn woken(&self) -> Option<u64> {
        lock(&self.0.as_ref()?.shared.0).woken
    }
}
