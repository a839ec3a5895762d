//! Wall-clock time: pairs each thread's switch-out with its switch-in, and finds the stack at which it waited.
//!
//! The switches also time each thread's turns on the CPU. A clock's samples can stray from that: its timer is stopped and
//! started at each switch, and an ordinary user gets none in the kernel. So that samples and waits add up to a thread's
//! life, time that no sample covers is delivered without a stack, and samples for which there was no time are left out.

use crate::model::{Stack, Task};
use crate::runtimes::Coverage;
use crate::stages::Outcome;
use perfuse_stacks::Stop;
use rustc_hash::FxHashMap;
use std::io;

/// A wait that goes on is delivered in pieces of this many nanoseconds, so that any part of a recording adds up.
const PIECE: u64 = 1_000_000_000;
/// How often to look for the stack of one wait.
const MAX_LOOKS: u8 = 2;
/// By how many periods a thread's samples may stray from its time on the CPU, as it has a timer on each CPU, and may
/// share that with threads that take turns with it.
const SLACK: i64 = 4;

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
    Waiting { length: u64, stack: Option<&'a WaitStack> },
    /// So many periods of the clock on a CPU.
    Running { periods: u64 },
}

/// A stack at which a thread was seen to wait.
#[derive(Clone, Debug)]
pub(super) struct WaitStack {
    pub(super) stack: Stack,
    pub(super) outcome: Outcome,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It has not run yet, or a switch was lost.
    Unknown,
    Running,
    Blocked,
    Preempted,
    /// It was there before the recording, and has shown no sign of running.
    PresumedBlocked,
}

#[derive(Debug)]
struct Thread {
    task: Task,
    cpu: u32,
    state: State,
    /// When that state began.
    since: u64,
    /// Up to here its time has been delivered, or added to `unsampled`.
    accounted: u64,
    /// Its time on the CPU, less what its samples stand for.
    unsampled: i64,
    /// The stack that the kernel sampled as it left the CPU.
    left_at: Option<WaitStack>,
    /// The records lag behind, so this may belong to a wait yet to come.
    sighting: Option<Sighting>,
    looks: u8,
}

/// What holds for all threads.
#[derive(Clone, Copy, Debug)]
struct Terms {
    /// When sampling was switched on, unless it is off.
    enabled_since: Option<u64>,
    /// The period of the clock, if that runs wherever the threads do.
    period: Option<i64>,
}

impl Thread {
    fn new(task: Task, state: State) -> Self {
        Self { task, cpu: 0, state, since: 0, accounted: 0, unsampled: 0, left_at: None, sighting: None, looks: 0 }
    }

    fn waits(&self) -> bool {
        matches!(self.state, State::Blocked | State::Preempted | State::PresumedBlocked)
    }

    fn enter(&mut self, state: State, time: u64) {
        if self.waits() {
            self.left_at = None;
        }
        self.state = state;
        self.since = time;
        self.accounted = time;
        self.looks = 0;
    }

    /// Accounts for its present state up to `end`.
    fn advance(&mut self, end: u64, terms: Terms, deliver: Deliver) -> io::Result<()> {
        let length = terms.enabled_since.map_or(0, |start| end.saturating_sub(self.accounted.max(start)));
        self.accounted = self.accounted.max(end);
        if self.state == State::Running {
            self.unsampled = self.unsampled.saturating_add_unsigned(length);
            return self.deliver_unsampled(SLACK, terms, deliver);
        }
        if length == 0 || !self.waits() {
            return Ok(());
        }
        let sighting = self.sighting.as_ref().filter(|sighting| (self.since..=end).contains(&sighting.time));
        let stack = match (&self.left_at, sighting.map(|sighting| &sighting.stack)) {
            (Some(sampled), Some(seen)) if seen.lacks_reading() || seen.stack.stop.is_some() => Some(sampled),
            (sampled, seen) => seen.or(sampled.as_ref()),
        };
        deliver(Interval { task: self.task, cpu: self.cpu, end, activity: Activity::Waiting { length, stack } })
    }

    /// Delivers the whole periods of its unsampled time, but for `slack` of them.
    fn deliver_unsampled(&mut self, slack: i64, terms: Terms, deliver: Deliver) -> io::Result<()> {
        let Some(period) = terms.period else { return Ok(()) };
        let periods = self.unsampled / period - slack;
        if periods <= 0 {
            return Ok(());
        }
        self.unsampled -= periods * period;
        let activity = Activity::Running { periods: periods as u64 };
        deliver(Interval { task: self.task, cpu: self.cpu, end: self.accounted, activity })
    }
}

/// The threads that are known to be alive. A switch of any other is its last, which no switch-in follows.
#[derive(Debug)]
pub(super) struct Waits {
    threads: FxHashMap<u32, Thread>,
    terms: Terms,
}

impl Waits {
    pub(super) fn new(enabled_since: Option<u64>, period: Option<u64>) -> Self {
        let period = period.and_then(|period| period.try_into().ok());
        Self { threads: FxHashMap::default(), terms: Terms { enabled_since, period } }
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
        let Some(mut thread) = self.threads.remove(&tid).filter(|thread| !thread.waits()) else { return Ok(()) };
        thread.advance(time, self.terms, deliver)?;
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
            thread.advance(time, self.terms, deliver)?;
        }
        thread.enter(if preempted { State::Preempted } else { State::Blocked }, time);
        Ok(())
    }

    pub(super) fn switched_in(&mut self, tid: u32, cpu: u32, time: u64, deliver: Deliver) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&tid) else { return Ok(()) };
        if thread.waits() {
            thread.advance(time, self.terms, deliver)?;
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
        for thread in self.threads.values_mut() {
            let has_piece = now.saturating_sub(thread.accounted.max(start)) >= PIECE;
            let stack_is_pending = thread.sighting.as_ref().is_some_and(|sighting| sighting.time > now);
            if has_piece && !stack_is_pending {
                thread.advance(now, self.terms, deliver)?;
            }
        }
        Ok(())
    }

    /// Delivers all waits that go on at `now`.
    pub(super) fn deliver_all(&mut self, now: u64, deliver: Deliver) -> io::Result<()> {
        self.threads.values_mut().try_for_each(|thread| thread.advance(now, self.terms, deliver))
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
            let is_blocked = matches!(thread.state, State::Blocked | State::PresumedBlocked);
            let sighting = thread.sighting.as_ref().filter(|sighting| sighting.time >= thread.since);
            let mut known = thread.left_at.iter().chain(sighting.map(|sighting| &sighting.stack));
            if is_blocked && thread.looks < MAX_LOOKS && known.all(WaitStack::lacks_reading) {
                thread.looks += 1;
                thread.sighting = look(thread.task).or(thread.sighting.take());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_records::CpuMode;

    const TASK: Task = Task { pid: 7, tid: 7 };

    #[derive(Debug, PartialEq)]
    enum Seen {
        Wait(u64, Option<u64>),
        Ran(u64),
    }
    use Seen::*;

    fn stack(address: u64) -> WaitStack {
        let mut stack = Stack::default();
        stack.push_chain(CpuMode::User, [address]);
        WaitStack { stack, outcome: Outcome::default() }
    }

    fn delivered(act: impl FnOnce(Deliver) -> io::Result<()>) -> Vec<Seen> {
        let mut seen = Vec::new();
        let mut keep = |interval: Interval| {
            seen.push(match interval.activity {
                Activity::Waiting { length, stack } => Wait(length, stack.and_then(|at| at.stack.leaf().address())),
                Activity::Running { periods } => Ran(periods),
            });
            Ok(())
        };
        act(&mut keep).unwrap();
        seen
    }

    fn leave(waits: &mut Waits, time: u64) -> Vec<Seen> {
        delivered(|deliver| waits.switched_out(7, 0, time, false, deliver))
    }

    fn resume(waits: &mut Waits, time: u64) -> Vec<Seen> {
        delivered(|deliver| waits.switched_in(7, 0, time, deliver))
    }

    fn running(period: Option<u64>) -> Waits {
        let mut waits = Waits::new(Some(0), period);
        waits.executed(TASK, 0);
        waits
    }

    #[test]
    fn a_stack_seen_from_outside_goes_only_to_the_wait_that_it_was_seen_in() {
        let mut waits = running(None);
        leave(&mut waits, 100);
        waits.look_for_stacks(|_| Some(Sighting { time: 350, stack: stack(0xabc) }));
        assert_eq!(resume(&mut waits, 200), [Wait(100, None)]);
        leave(&mut waits, 300);
        assert_eq!(resume(&mut waits, 450), [Wait(150, Some(0xabc))]);
        leave(&mut waits, 500);
        assert_eq!(resume(&mut waits, 600), [Wait(100, None)]);
        assert_eq!(resume(&mut waits, 700), []);
    }

    #[test]
    fn a_preempted_thread_does_not_borrow_the_stack_of_an_earlier_wait() {
        let mut waits = running(None);
        waits.leaving(7, 99, stack(1));
        delivered(|deliver| waits.switched_out(7, 0, 100, true, deliver));
        assert_eq!(resume(&mut waits, 200), [Wait(100, Some(1))]);
        waits.sampled(7, 250, true);
        delivered(|deliver| waits.switched_out(7, 0, 300, true, deliver));
        assert_eq!(resume(&mut waits, 450), [Wait(150, None)]);
    }

    #[test]
    fn the_pieces_of_a_long_wait_add_up_and_the_dead_do_not_wait() {
        let mut waits = running(None);
        waits.leaving(7, 9, stack(1));
        leave(&mut waits, 10);
        delivered(|deliver| waits.switched_out(8, 0, 10, false, deliver));
        let pieces =
            [PIECE / 2, PIECE + 10, PIECE + 20].map(|now| delivered(|deliver| waits.deliver_due(now, deliver)));
        assert_eq!(pieces, [vec![], vec![Wait(PIECE, Some(1))], vec![]]);
        assert_eq!(resume(&mut waits, PIECE + 50), [Wait(40, Some(1))]);
    }

    #[test]
    fn only_the_time_while_sampling_is_on_counts() {
        let mut waits = Waits::new(Some(100), None);
        waits.existed(TASK);
        assert_eq!(resume(&mut waits, 50), []);
        leave(&mut waits, 60);
        assert_eq!(delivered(|deliver| waits.set_enabled(false, 130, deliver)), [Wait(30, None)]);
        assert_eq!(delivered(|deliver| waits.set_enabled(true, 500, deliver)), []);
        assert_eq!(resume(&mut waits, 520), [Wait(20, None)]);
    }

    #[test]
    fn a_thread_that_runs_from_the_start_has_no_wait() {
        let mut waits = Waits::new(Some(0), None);
        waits.existed(TASK);
        waits.sampled(7, 100, true);
        assert_eq!(delivered(|deliver| waits.deliver_all(200, deliver)), []);
    }

    #[test]
    fn samples_are_held_to_the_time_on_the_cpu() {
        let mut waits = running(Some(10));
        let kept = (1..=200).filter(|tick| waits.sampled(7, tick * 5, true)).count();
        assert_eq!(kept, 100 + SLACK as usize);
        assert_eq!(leave(&mut waits, 2000), [Ran(100 - 2 * SLACK as u64)]);
        resume(&mut waits, 3000);
        assert_eq!(delivered(|deliver| waits.exited(7, 3000, deliver)), [Ran(SLACK as u64)]);
    }
}
