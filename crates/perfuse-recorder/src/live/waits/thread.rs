//! The time of one thread.

use super::unsampled::UnsampledWaits;
use super::{Activity, Deliver, Interval, Sighting, WaitStack};
use crate::model::Task;
use std::io;

/// By how many periods a thread's samples may stray from its time on the CPU, as it has a timer on each CPU, and may
/// share that with threads that take turns with it.
pub(super) const SLACK: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has not run yet, or a switch was lost.
    Unknown,
    Running,
    Blocked,
    Preempted,
    /// It was there before the recording, and has shown no sign of running.
    PresumedBlocked,
}

/// What holds for all threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    /// When sampling was switched on, unless it is off.
    pub(super) enabled_since: Option<u64>,
    /// The period of the clock, if that runs wherever the threads do.
    pub(super) period: Option<i64>,
    /// The kernel samples only some of the switches.
    pub(super) is_sparse: bool,
}

/// Whether a thread's state ends with the time that is accounted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Last,
    Piece,
}

#[derive(Debug)]
pub(super) struct Thread {
    pub(super) task: Task,
    pub(super) cpu: u32,
    pub(super) state: State,
    /// When that state began.
    pub(super) since: u64,
    /// Up to here its time has been delivered, or added to `unsampled`.
    pub(super) accounted: u64,
    /// Its time on the CPU, less what its samples stand for.
    pub(super) unsampled: i64,
    /// The stack that the kernel sampled as it left the CPU.
    pub(super) left_at: Option<WaitStack>,
    /// The records lag behind, so this may belong to a wait yet to come.
    pub(super) sighting: Option<Sighting>,
    pub(super) looks: u8,
    /// When it was last woken. Another CPU can do that before the thread has left its own.
    pub(super) woken_at: Option<u64>,
    unsampled_waits: UnsampledWaits,
}

impl Thread {
    pub(super) fn new(task: Task, state: State) -> Self {
        Self {
            task,
            cpu: 0,
            state,
            since: 0,
            accounted: 0,
            unsampled: 0,
            left_at: None,
            sighting: None,
            looks: 0,
            woken_at: None,
            unsampled_waits: UnsampledWaits::default(),
        }
    }

    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.state, State::Blocked | State::PresumedBlocked)
    }

    pub(super) fn waits(&self) -> bool {
        self.is_blocked() || self.state == State::Preempted
    }

    pub(super) fn enter(&mut self, state: State, time: u64) {
        if self.waits() {
            self.left_at = None;
            self.woken_at = None;
        }
        self.state = state;
        self.since = time;
        self.accounted = time;
        self.looks = 0;
    }

    /// Accounts for its present state up to `end`.
    pub(super) fn advance(&mut self, end: u64, part: Part, terms: Terms, deliver: Deliver) -> io::Result<()> {
        let length = terms.enabled_since.map_or(0, |start| end.saturating_sub(self.accounted.max(start)));
        self.accounted = self.accounted.max(end);
        if self.state == State::Running {
            self.unsampled = self.unsampled.saturating_add_unsigned(length);
            return self.deliver_unsampled(SLACK, terms, deliver);
        }
        if length == 0 || !self.waits() {
            return Ok(());
        }
        let runnable = match self.woken_at {
            _ if self.state == State::Preempted => length,
            // A wake-up from before the switch was for this wait only if the wait ends without another.
            Some(time) if time >= self.since || part == Part::Last => end.saturating_sub(time).min(length),
            _ => 0,
        };
        let sighting = self.sighting.as_ref().filter(|sighting| (self.since..=end).contains(&sighting.time));
        let stack = match (&self.left_at, sighting.map(|sighting| &sighting.stack)) {
            (Some(sampled), Some(seen)) if seen.lacks_reading() || seen.stack.stop.is_some() => Some(sampled),
            (sampled, seen) => seen.or(sampled.as_ref()),
        };
        let is_runnable = runnable == length;
        if stack.is_none() && terms.is_sparse && part == Part::Last {
            self.unsampled_waits.add(length, is_runnable);
            return Ok(());
        }
        let borrowed = if stack.is_some() { self.unsampled_waits.take_like(length, is_runnable) } else { 0 };
        let activity = Activity::Waiting {
            length: length + borrowed,
            runnable: if is_runnable { length + borrowed } else { runnable },
            borrowed,
            goes_on: part == Part::Piece,
            stack,
        };
        deliver(Interval { task: self.task, cpu: self.cpu, end, activity })
    }

    /// Delivers the whole periods of its unsampled time, but for `slack` of them.
    pub(super) fn deliver_unsampled(&mut self, slack: i64, terms: Terms, deliver: Deliver) -> io::Result<()> {
        let Some(period) = terms.period else { return Ok(()) };
        let periods = self.unsampled / period - slack;
        if periods <= 0 {
            return Ok(());
        }
        self.unsampled -= periods * period;
        let activity = Activity::Running { periods: periods as u64 };
        deliver(Interval { task: self.task, cpu: self.cpu, end: self.accounted, activity })
    }

    /// Delivers without a stack the waits for which no like one has been sampled.
    pub(super) fn deliver_unsampled_waits(&mut self, end: u64, deliver: Deliver) -> io::Result<()> {
        let total = self.unsampled_waits.take_all();
        let length = total.blocked + total.runnable;
        if length == 0 {
            return Ok(());
        }
        let activity = Activity::Waiting { length, runnable: total.runnable, borrowed: 0, goes_on: false, stack: None };
        deliver(Interval { task: self.task, cpu: self.cpu, end, activity })
    }
}
