//! The thread that reads the threads that are sampled on one CPU.

use super::credit::Credit;
use super::outbox::{MAX_DELAY, Outbox, Reading};
use super::switches::AT_ONCE;
use super::wakings::{Waking, Wakings};
use super::{Readings, calls};
use crate::live::priority::{self, Preemption};
use crate::live::tops::StackDump;
use crate::model::Task;
use perfuse::sample::{self, Peek};
use perfuse::system;
use perfuse_records::{CpuMode, Sample};
use rustix::time::ClockId;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// How much of the top of a stack is compared with the dump.
const COMPARED_BYTES: usize = 1 << 10;
/// A reader takes at most one part in so many of its CPU, however fast the samples come.
const CPU_SHARE: u32 = 4;
/// How often it checks that.
const BUDGET_PERIOD: Duration = Duration::from_millis(10);

/// How the drain thread and a reader tell each other things.
#[derive(Debug, Default)]
pub(super) struct Flags {
    pub(super) must_end: AtomicBool,
    /// It was woken on another CPU, as happens once its own has been offline.
    pub(super) is_displaced: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Reader {
    pub(super) ring: Peek,
    /// The events whose samples wake it.
    pub(super) events: Arc<[sample::Control]>,
    pub(super) readings: Arc<Readings>,
    pub(super) flags: Arc<Flags>,
}

/// The newest state in which a thread was sampled.
#[derive(Debug)]
struct Sampled {
    task: Task,
    times: RangeInclusive<u64>,
    mode: CpuMode,
    sp: u64,
    dump_bytes: usize,
    top: Vec<u8>,
}

impl Sampled {
    fn new(sample: &Sample, top: &[u8]) -> Option<Self> {
        let time = sample.time()?;
        let dump = StackDump::of(sample)?;
        Some(Self {
            task: Task { pid: sample.pid()?, tid: dump.tid },
            times: time..=time,
            mode: sample.cpu_mode(),
            sp: dump.sp,
            dump_bytes: dump.bytes.len(),
            top: top[..top.len().min(COMPARED_BYTES)].to_vec(),
        })
    }
}

impl Reader {
    pub(super) fn run(mut self) {
        calls::block_signal();
        let preemption = priority::preempt();
        let mut scheduling = Scheduling { preemption, wakings: Wakings::of_this_thread(), credit: Credit::new() };
        let cpu = self.ring.cpu();
        let outbox = self.readings.outboxes.of(cpu);
        let clock = self.readings.clock;
        self.ring.skip();
        if self.events.iter().all(|event| event.signal_thread(cpu, calls::SIGNAL, system::thread_id()).is_ok()) {
            outbox.set_pending_from(Some(clock.now()));
            let mut budget = Budget::new();
            while !self.flags.must_end.load(Ordering::SeqCst) {
                calls::wait_for_signal();
                self.read_threads(&mut scheduling, &outbox);
                if let Some(rest) = budget.overdraft() {
                    outbox.set_pending_from(None);
                    thread::sleep(rest);
                    self.ring.skip();
                    outbox.set_pending_from(Some(clock.now()));
                    budget = Budget::new();
                }
            }
        }
        outbox.set_pending_from(None);
        for event in &*self.events {
            // Signals for a thread that has ended go nowhere.
            _ = event.stop_signals(cpu);
        }
    }

    fn read_threads(&mut self, scheduling: &mut Scheduling, outbox: &Outbox) {
        let woken = self.readings.clock.now();
        let is_displaced = rustix::thread::sched_getcpu() != self.ring.cpu() as usize;
        self.flags.is_displaced.store(is_displaced, Ordering::Relaxed);
        let threads = self.sampled_threads(woken);
        let delay = threads.last().map(|newest| woken.saturating_sub(*newest.times.end()));
        let waking = scheduling.judge(delay);
        let mut threads = threads.into_iter().peekable();
        while let Some(sampled) = threads.next() {
            // Only the newest sample can have woken the reader.
            let waking = if waking == Waking::AtOnce && threads.peek().is_some() { Waking::Unknown } else { waking };
            if outbox.has_room()
                && let Some(reading) = self.read_thread(sampled, scheduling.preemption, waking)
            {
                outbox.push(reading);
            }
        }
        outbox.set_pending_from(Some(woken));
        if delay.is_some() {
            scheduling.earn_credit(waking, &mut self.ring);
        }
    }

    /// Oldest first.
    fn sampled_threads(&mut self, now: u64) -> Vec<Sampled> {
        let mut threads: Vec<Sampled> = Vec::new();
        self.ring.samples(|sample, top| {
            let is_recent = sample.time().is_some_and(|time| now.saturating_sub(time) < MAX_DELAY);
            if !is_recent || !sample.pid().is_some_and(|pid| self.readings.needs.includes(pid)) {
                return;
            }
            let Some(mut sampled) = Sampled::new(sample, top) else { return };
            if let Some(index) = threads.iter().position(|earlier| earlier.task == sampled.task) {
                let earlier = threads.remove(index);
                if earlier.sp == sampled.sp && earlier.top == sampled.top {
                    sampled.times = *earlier.times.start()..=*sampled.times.end();
                }
            }
            threads.push(sampled);
        });
        threads
    }

    fn read_thread(&self, sampled: Sampled, preemption: Preemption, waking: Waking) -> Option<Reading> {
        let Sampled { task, times, mode, sp, dump_bytes, top } = sampled;
        let capture = self.readings.needs.capture(task, sp, dump_bytes)?;
        let mut present = Vec::new();
        calls::read_memory(task.tid, sp, top.len(), &mut present);
        let matches_dump = present == top;
        // If the thread cannot have got back to user mode, it is the kernel that has written to its stack.
        let is_excused = mode == CpuMode::Kernel && preemption == Preemption::Certain;
        let ended = self.readings.clock.now();
        (matches_dump || is_excused).then_some(Reading { tid: task.tid, times, ended, matches_dump, waking, capture })
    }
}

/// How the calling thread gets the CPU.
#[derive(Debug)]
struct Scheduling {
    preemption: Preemption,
    wakings: Option<Wakings>,
    credit: Credit,
}

impl Scheduling {
    /// `delay` is the nanoseconds since the newest sample, if there is one.
    fn judge(&mut self, delay: Option<u64>) -> Waking {
        match (&mut self.wakings, self.preemption) {
            (Some(wakings), Preemption::Likely) => wakings.judge(),
            (Some(wakings), Preemption::Certain) if delay > Some(AT_ONCE) => wakings.judge_real_time(),
            _ => Waking::Unknown,
        }
    }

    fn earn_credit(&mut self, waking: Waking, ring: &mut Peek) {
        let Some(wakings) = &mut self.wakings else { return };
        if self.credit.is_wanted_after(waking != Waking::Late) {
            thread::yield_now();
            wakings.take_wait();
            // A thread that was sampled meanwhile has run on.
            let mut missed_sample = false;
            ring.samples(|_, _| missed_sample = true);
            self.credit.yielded(missed_sample);
        }
    }
}

/// The CPU time that the calling thread has used lately.
#[derive(Debug)]
struct Budget {
    since: Instant,
    used_before: Duration,
}

impl Budget {
    fn new() -> Self {
        let used = rustix::time::clock_gettime(ClockId::ThreadCPUTime);
        Self { since: Instant::now(), used_before: used.try_into().unwrap_or_default() }
    }

    /// For how long the thread must rest to keep to its share.
    fn overdraft(&mut self) -> Option<Duration> {
        let elapsed = self.since.elapsed();
        if elapsed < BUDGET_PERIOD {
            return None;
        }
        let last = std::mem::replace(self, Self::new());
        (self.used_before.saturating_sub(last.used_before) * CPU_SHARE).checked_sub(elapsed)
    }
}
