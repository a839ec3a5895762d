//! When the threads that are read came and went.

use super::Needs;
use perfuse::sample::{Clock, Sampler};
use perfuse_records::Record;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A thread that is displaced by its own sample leaves the CPU within this many nanoseconds. That takes 10 to 30 µs in a
/// virtual machine, all of it in the kernel.
pub(super) const AT_ONCE: u64 = 100_000;
/// The oldest are forgotten first, so a thread's departure never outlasts its return.
const MAX_SWITCHES: usize = 1 << 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Switch {
    In,
    Preempted,
    Blocked,
}

/// How a thread left the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Departure {
    pub(super) switch: Switch,
    /// Nanoseconds after its sample.
    pub(super) delay: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct When {
    time: u64,
    tid: u32,
}

#[derive(Debug, Default)]
struct History {
    switches: BTreeMap<When, Switch>,
    /// Records from before this time may be missing.
    complete_from: u64,
}

impl History {
    fn add(&mut self, when: When, switch: Switch) {
        self.switches.insert(when, switch);
        if self.switches.len() > MAX_SWITCHES {
            self.switches.pop_first();
        }
    }

    fn forget_before(&mut self, time: u64) {
        while let Some(oldest) = self.switches.first_entry().filter(|oldest| oldest.key().time < time) {
            oldest.remove();
        }
    }

    fn departure(&self, tid: u32, span: RangeInclusive<u64>) -> Option<Departure> {
        let (start, end) = span.into_inner();
        if start < self.complete_from || end < start {
            return None;
        }
        let all = self.switches.range(When { time: start, tid: 0 }..=When { time: end, tid: u32::MAX });
        let mut own = all.filter(|(when, _)| when.tid == tid);
        let (left, &switch) = own.next()?;
        (switch != Switch::In && own.next().is_none()).then_some(Departure { switch, delay: left.time - start })
    }
}

/// The switch records of the processes that have needs.
#[derive(Debug)]
pub(super) struct SwitchLog {
    /// `None` once the recording has ended.
    pub(super) sampler: Option<Sampler>,
    clock: Clock,
    /// All records up to this time are in the history.
    read_at: u64,
    history: History,
}

impl SwitchLog {
    pub(super) fn new(sampler: Sampler, clock: Clock) -> Self {
        Self { sampler: Some(sampler), clock, read_at: 0, history: History::default() }
    }

    /// Empties the rings.
    pub(super) fn read(&mut self, needs: &Needs) {
        let Some(sampler) = &mut self.sampler else { return };
        let began = self.clock.now();
        let ring_bytes = sampler.ring_bytes();
        let Ok(records) = sampler.drain() else {
            self.history.complete_from = self.clock.now();
            return;
        };
        for entry in &records {
            let origin = entry.raw().sample_id();
            let (Some(pid), Some(tid), Some(time)) = (origin.pid, origin.tid, origin.time) else { continue };
            match entry.parse() {
                Ok(Record::Switch(switch)) if needs.includes(pid) => {
                    let departure = if switch.preempted { Switch::Preempted } else { Switch::Blocked };
                    self.history.add(When { time, tid }, if switch.out { departure } else { Switch::In });
                }
                Ok(Record::Lost(_)) => self.history.complete_from = self.history.complete_from.max(time),
                _ => {}
            }
        }
        // A loss is announced only with the next record that fits.
        let mut levels = FxHashMap::<_, usize>::default();
        for (cpu, bytes) in records.chunks() {
            *levels.entry(cpu).or_default() += bytes.len();
        }
        drop(records);
        if levels.values().any(|&level| level > ring_bytes / 4 * 3) {
            self.history.complete_from = self.clock.now();
        }
        self.read_at = began;
    }

    /// How a thread left the CPU, if it did so within the span, and ran on none for the rest of it. No span may start
    /// before one that was asked for earlier.
    pub(super) fn departure(&mut self, needs: &Needs, tid: u32, span: RangeInclusive<u64>) -> Option<Departure> {
        if self.read_at < *span.end() {
            self.read(needs);
        }
        self.history.forget_before(*span.start());
        self.history.departure(tid, span)
    }
}

#[cfg(test)]
mod tests {
    use super::Switch::*;
    use super::*;

    const US: u64 = 1000;

    /// Thread 7 is sampled at 1 ms, and has been read at 3 ms.
    fn departure(switches: &[(u64, u32, Switch)], complete_from: u64) -> Option<Departure> {
        let mut history = History { complete_from, ..History::default() };
        switches.iter().for_each(|&(time, tid, switch)| history.add(When { time: time * US, tid }, switch));
        history.departure(7, 1000 * US..=3000 * US)
    }

    #[test]
    fn only_a_thread_that_left_and_stayed_away_has_a_departure() {
        let left = (1020, 7, Preempted);
        let after = |delay, switch| Some(Departure { switch, delay: delay * US });
        assert_eq!(departure(&[(900, 7, In), left, (1021, 8, In), (3001, 7, In)], 0), after(20, Preempted));
        assert_eq!(departure(&[(1020, 7, Blocked)], 0), after(20, Blocked));
        assert_eq!(departure(&[(1020, 8, Preempted)], 0), None);
        assert_eq!(departure(&[(1200, 7, Preempted)], 0), after(200, Preempted));
        assert_eq!(departure(&[(1020, 7, In)], 0), None);
        assert_eq!(departure(&[left, (2999, 7, In)], 0), None);
        assert_eq!(departure(&[left], 2000 * US), None);
    }
}
