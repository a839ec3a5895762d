//! Time off the CPU: pairs each thread's switch-out with its switch-in, and finds the stack at which it waited.

use crate::model::Stack;
use rustc_hash::FxHashMap;

/// A wait that goes on is delivered in pieces of this many nanoseconds, so that any part of a recording adds up.
const PIECE: u64 = 1_000_000_000;
/// How often to look for the stack of one wait.
const MAX_LOOKS: u8 = 2;

/// A wait, or a piece of one.
#[derive(Debug)]
pub(crate) struct Wait<'a> {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) cpu: u32,
    pub(crate) end: u64,
    pub(crate) length: u64,
    pub(crate) stack: Option<&'a Stack>,
    /// The stack is that of the thread's last sample on the CPU.
    pub(crate) inferred: bool,
}

#[derive(Clone, Copy, Debug)]
struct Away {
    since: u64,
    /// Up to here it has been delivered.
    delivered: u64,
    cpu: u32,
    preempted: bool,
    looks: u8,
}

#[derive(Debug, Default)]
struct Thread {
    pid: u32,
    away: Option<Away>,
    /// The stack that the kernel sampled as the thread left the CPU.
    left_at: Option<Stack>,
    /// A stack that was read from outside, and when. The records lag behind, so it may belong to a wait yet to come.
    seen_at: Option<(u64, Stack)>,
    last_sample: Option<Stack>,
}

impl Thread {
    fn piece(&mut self, tid: u32, end: u64) -> Option<Wait<'_>> {
        let away = self.away.as_mut().filter(|away| end > away.delivered)?;
        let length = end - std::mem::replace(&mut away.delivered, end);
        let seen = self.seen_at.as_ref().filter(|(time, _)| (away.since..=end).contains(time));
        let known = self.left_at.as_ref().or(seen.map(|(_, stack)| stack));
        // A thread is preempted at a random point of its work, as it is sampled.
        let stack = known.or(self.last_sample.as_ref().filter(|_| away.preempted));
        Some(Wait { pid: self.pid, tid, cpu: away.cpu, end, length, stack, inferred: known.is_none() })
    }
}

/// The threads that are known to be alive. A switch of any other is its last, which no switch-in follows.
#[derive(Debug, Default)]
pub(crate) struct Waits {
    threads: FxHashMap<u32, Thread>,
}

impl Waits {
    pub(crate) fn alive(&mut self, pid: u32, tid: u32) {
        self.threads.entry(tid).or_default().pid = pid;
    }

    pub(crate) fn exited(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }

    pub(crate) fn leaving(&mut self, tid: u32, stack: &Stack) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            (thread.left_at, thread.away) = (Some(stack.clone()), None);
        }
    }

    pub(crate) fn sampled(&mut self, tid: u32, stack: &Stack) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.last_sample.get_or_insert_default().clone_from(stack);
        }
    }

    pub(crate) fn switched_out(&mut self, tid: u32, cpu: u32, time: u64, preempted: bool) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            if thread.away.is_some() {
                thread.left_at = None;
            }
            thread.away = Some(Away { since: time, delivered: time, cpu, preempted, looks: 0 });
        }
    }

    /// The thread is on a CPU: ends its wait, if it had one.
    pub(crate) fn running<E>(
        &mut self,
        tid: u32,
        time: u64,
        deliver: impl FnOnce(Wait) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| thread.away.is_some()) else { return Ok(()) };
        let result = thread.piece(tid, time).map_or(Ok(()), deliver);
        (thread.away, thread.left_at) = (None, None);
        result
    }

    /// Delivers the waits that go on at `now`: all of them, or those with a whole piece due.
    pub(crate) fn cut<E>(
        &mut self,
        now: u64,
        all: bool,
        mut deliver: impl FnMut(Wait) -> Result<(), E>,
    ) -> Result<(), E> {
        for (&tid, thread) in &mut self.threads {
            let due = thread.away.is_some_and(|away| now.saturating_sub(away.delivered) >= PIECE);
            let stack_pending = thread.seen_at.as_ref().is_some_and(|(time, _)| *time > now);
            if all || (due && !stack_pending) {
                thread.piece(tid, now).map_or(Ok(()), &mut deliver)?;
            }
        }
        Ok(())
    }

    /// Asks `look` for the stacks of blocked threads that have none; it also gives the time at which it saw them.
    pub(crate) fn look_for_stacks(&mut self, mut look: impl FnMut(u32, u32) -> Option<(u64, Stack)>) {
        for (&tid, thread) in &mut self.threads {
            let Some(away) = &mut thread.away else { continue };
            let seen = thread.seen_at.as_ref().is_some_and(|(time, _)| *time >= away.since);
            if !seen && !away.preempted && thread.left_at.is_none() && away.looks < MAX_LOOKS {
                away.looks += 1;
                thread.seen_at = look(thread.pid, tid);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(ip: u64) -> Stack {
        let mut stack = Stack::default();
        stack.push_chain(perfuse_records::CpuMode::User, [ip]);
        stack
    }

    fn end(waits: &mut Waits, time: u64) -> Option<(u64, Option<u64>)> {
        let found =
            waits.running(7, time, |wait| Err((wait.length, wait.stack.and_then(|stack| stack.leaf().address()))));
        found.err()
    }

    #[test]
    fn a_stack_seen_from_outside_goes_only_to_the_wait_that_it_was_seen_in() {
        let mut waits = Waits::default();
        waits.alive(7, 7);
        waits.switched_out(7, 0, 100, false);
        waits.look_for_stacks(|_, _| Some((350, stack(0xabc))));
        assert_eq!(end(&mut waits, 200), Some((100, None)));
        waits.switched_out(7, 0, 300, false);
        assert_eq!(end(&mut waits, 450), Some((150, Some(0xabc))));
        waits.switched_out(7, 0, 500, false);
        assert_eq!(end(&mut waits, 600), Some((100, None)));
        assert_eq!(end(&mut waits, 700), None);
    }

    #[test]
    fn the_pieces_of_a_long_wait_add_up_and_the_dead_do_not_wait() {
        let mut waits = Waits::default();
        waits.alive(7, 7);
        waits.leaving(7, &stack(1));
        waits.switched_out(7, 0, 10, false);
        waits.switched_out(8, 0, 10, false);
        let mut pieces = Vec::new();
        for now in [PIECE / 2, PIECE + 10, PIECE + 20] {
            let keep = |wait: Wait| {
                pieces.push(wait.length);
                Ok::<_, ()>(())
            };
            waits.cut(now, false, keep).unwrap();
        }
        assert_eq!(pieces, [PIECE]);
        assert_eq!(end(&mut waits, PIECE + 50), Some((40, Some(1))));
    }
}
