//! Wall-clock time: pairs each thread's switch-out with its switch-in, and finds the stack at which it waited.
//!
//! The switches also time each thread's turns on the CPU. A clock's samples can stray from that: its timer is stopped and
//! started at each switch, and an ordinary user gets none in the kernel. So that samples and waits add up to a thread's
//! life, time that no sample covers is delivered without a stack, and samples for which there was no time are left out.

mod kinds;
mod thread;
mod unsampled;
mod waking;

pub(super) use kinds::{Kinds, kind_of_blocked};
pub(super) use waking::Waking;

use crate::model::{Stack, Task, WaitKind};
use crate::runtimes::Coverage;
use crate::stages::Outcome;
use perfuse_stacks::Stop;
use rustc_hash::FxHashMap;
use std::io;
use thread::{Part, SLACK, State, Terms, Thread};

/// A wait that goes on is delivered in pieces of this many nanoseconds, so that any part of a recording adds up.
const PIECE: u64 = 1_000_000_000;
/// How often to look for the stack of one wait.
const MAX_LOOKS: u8 = 2;
/// The most nanoseconds by which a wake-up comes before the switch that it ends.
const EARLY_WAKEUP: u64 = 50_000;

/// Time of a thread that the kernel took no sample for.
#[derive(Debug)]
pub(super) struct Interval<'a> {
    pub(super) task: Task,
    pub(super) cpu: u32,
    pub(super) end: u64,
    pub(super) activity: Activity<'a>,
}

#[derive(Debug)]
pub(super) enum Activity<'a> {
    /// A wait, or a piece of one.
    Waiting {
        length: u64,
        /// The part at its end in which the thread could have run.
        runnable: u64,
        /// The part that is the time of other waits, which were not sampled.
        borrowed: u64,
        goes_on: bool,
        stack: Option<&'a WaitStack>,
    },
    /// So many periods of the clock on a CPU.
    Running { periods: u64 },
}

/// A stack at which a thread was seen to wait.
#[derive(Clone, Debug)]
pub(super) struct WaitStack {
    pub(super) stack: Stack,
    pub(super) outcome: Outcome,
    /// `None` if the kernel's frames are to tell.
    pub(super) kind: Option<WaitKind>,
}

impl WaitStack {
    /// Whether it lacks what a reading of the thread would have added.
    fn lacks_reading(&self) -> bool {
        self.outcome.language_frames == Some(Coverage::Partial) || self.stack.stop == Some(Stop::EndOfDump)
    }
}

/// Takes the intervals that a change brings to an end.
pub(super) type Deliver<'a> = &'a mut dyn FnMut(Interval) -> io::Result<()>;

/// A stack that was read from outside.
#[derive(Debug)]
pub(super) struct Sighting {
    pub(super) time: u64,
    pub(super) stack: WaitStack,
}

/// The threads that are known to be alive. A switch of any other is its last, which no switch-in follows.
#[derive(Debug)]
pub(super) struct Waits {
    threads: FxHashMap<u32, Thread>,
    terms: Terms,
    /// When the waits that were not sampled were last delivered.
    swept_at: u64,
}

impl Waits {
    pub(super) fn new(enabled_since: Option<u64>, period: Option<u64>) -> Self {
        let period = period.and_then(|period| period.try_into().ok());
        Self { threads: FxHashMap::default(), terms: Terms { enabled_since, period, is_sparse: false }, swept_at: 0 }
    }

    pub(super) fn set_sparse(&mut self, is_sparse: bool) {
        self.terms.is_sparse = is_sparse;
    }

    /// Whether a thread is one of the targets.
    pub(super) fn follows(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    /// Takes a wake-up, and tells whether it is the one that ends a wait.
    pub(super) fn woken(&mut self, tid: u32, time: u64) -> bool {
        let Some(thread) = self.threads.get_mut(&tid) else { return false };
        let is_repeated = thread.waits() && thread.woken_at.is_some_and(|earlier| earlier >= thread.since);
        if !is_repeated {
            thread.woken_at = Some(time);
        }
        thread.is_blocked() && !is_repeated
    }

    pub(super) fn existed(&mut self, task: Task) {
        self.threads.insert(task.tid, Thread::new(task, State::PresumedBlocked));
    }

    pub(super) fn born(&mut self, task: Task) {
        self.threads.insert(task.tid, Thread::new(task, State::Unknown));
    }

    pub(super) fn executed(&mut self, task: Task, time: u64) {
        let thread = self.threads.entry(task.tid).or_insert_with(|| Thread::new(task, State::Unknown));
        if thread.state != State::Running {
            thread.enter(State::Running, time);
        }
    }

    pub(super) fn exited(&mut self, tid: u32, time: u64, deliver: Deliver) -> io::Result<()> {
        let Some(mut thread) = self.threads.remove(&tid) else { return Ok(()) };
        thread.deliver_unsampled_waits(time, deliver)?;
        if thread.waits() {
            return Ok(());
        }
        thread.advance(time, Part::Last, self.terms, deliver)?;
        thread.deliver_unsampled(0, self.terms, deliver)
    }

    /// Takes the sample that comes just before a switch-out.
    pub(super) fn leaving(&mut self, tid: u32, time: u64, stack: WaitStack) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        if thread.waits() {
            thread.enter(State::Unknown, time);
        }
        thread.left_at = Some(stack);
    }

    pub(super) fn switched_out(
        &mut self,
        tid: u32,
        cpu: u32,
        time: u64,
        preempted: bool,
        deliver: Deliver,
    ) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&tid) else { return Ok(()) };
        thread.cpu = cpu;
        if !thread.waits() {
            thread.advance(time, Part::Last, self.terms, deliver)?;
        }
        thread.woken_at = thread.woken_at.filter(|&woken| time.saturating_sub(woken) <= EARLY_WAKEUP);
        thread.enter(if preempted { State::Preempted } else { State::Blocked }, time);
        Ok(())
    }

    pub(super) fn switched_in(&mut self, tid: u32, cpu: u32, time: u64, deliver: Deliver) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&tid) else { return Ok(()) };
        if thread.waits() {
            thread.advance(time, Part::Last, self.terms, deliver)?;
        }
        thread.cpu = cpu;
        thread.enter(State::Running, time);
        Ok(())
    }

    /// Takes a sample on the CPU, and tells whether to deliver it.
    pub(super) fn sampled(&mut self, tid: u32, time: u64, is_clock: bool) -> bool {
        let Some(thread) = self.threads.get_mut(&tid) else { return true };
        let period = self.terms.period.filter(|_| is_clock);
        if thread.state != State::Running {
            // It ran from the start, or its switch-in was lost. Either way no wait is known to have ended here.
            thread.enter(State::Running, time);
            return true;
        }
        let Some(period) = period else { return true };
        let start = self.terms.enabled_since.unwrap_or(time);
        let ran = time.saturating_sub(thread.accounted.max(start));
        let has_time = thread.unsampled.saturating_add_unsigned(ran) > period.saturating_mul(-SLACK);
        if has_time {
            thread.unsampled -= period;
        }
        has_time
    }

    /// Delivers the waits that have a whole piece due at `now`.
    pub(super) fn deliver_due(&mut self, now: u64, deliver: Deliver) -> io::Result<()> {
        let start = self.terms.enabled_since.unwrap_or(now);
        let is_sweep_due = now.saturating_sub(self.swept_at) >= PIECE;
        if is_sweep_due {
            self.swept_at = now;
        }
        for thread in self.threads.values_mut() {
            if is_sweep_due {
                thread.deliver_unsampled_waits(now, deliver)?;
            }
            let has_piece = now.saturating_sub(thread.accounted.max(start)) >= PIECE;
            let stack_is_pending = thread.sighting.as_ref().is_some_and(|sighting| sighting.time > now);
            if has_piece && !stack_is_pending {
                thread.advance(now, Part::Piece, self.terms, deliver)?;
            }
        }
        Ok(())
    }

    /// Delivers all waits that go on at `now`.
    pub(super) fn deliver_all(&mut self, now: u64, deliver: Deliver) -> io::Result<()> {
        for thread in self.threads.values_mut() {
            thread.deliver_unsampled_waits(now, deliver)?;
            thread.advance(now, Part::Piece, self.terms, deliver)?;
        }
        Ok(())
    }

    /// Switches go on while sampling is off, but the time is not recorded.
    pub(super) fn set_enabled(&mut self, enabled: bool, time: u64, deliver: Deliver) -> io::Result<()> {
        self.deliver_all(time, deliver)?;
        self.terms.enabled_since = enabled.then_some(time);
        Ok(())
    }

    /// Asks `look` for the stacks of blocked threads that have none, or one that lacks its reading.
    pub(super) fn look_for_stacks(&mut self, mut look: impl FnMut(Task) -> Option<Sighting>) {
        if self.terms.enabled_since.is_none() {
            return;
        }
        for thread in self.threads.values_mut() {
            let sighting = thread.sighting.as_ref().filter(|sighting| sighting.time >= thread.since);
            let mut known = thread.left_at.iter().chain(sighting.map(|sighting| &sighting.stack));
            if thread.is_blocked() && thread.looks < MAX_LOOKS && known.all(WaitStack::lacks_reading) {
                thread.looks += 1;
                thread.sighting = look(thread.task).or(thread.sighting.take());
            }
        }
    }
}

#[cfg(test)]
mod tests;
