//! The pipeline's end: it gives a sample its reading, if that can be vouched for.

use super::outbox::{MAX_DELAY, Outboxes};
use super::switches::{AT_ONCE, Switch, SwitchLog};
use super::wakings::Waking;
use super::{Needs, lock};
use crate::model::Task;
use crate::stages::Capture;
use perfuse::sample::{self, Clock};
use perfuse_records::CpuMode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// How often to look whether a reader has come to a sample.
const POLL_PERIOD: Duration = Duration::from_micros(100);

/// For so many nanoseconds a host may hold up a virtual CPU between a sample and the reader's waking.
const LONGEST_INTERRUPT: u64 = 1_000_000;

/// What the readers, the drain thread and the pipeline share.
#[derive(Debug)]
pub(in crate::live) struct Readings {
    pub(in crate::live) needs: Arc<Needs>,
    pub(super) outboxes: Outboxes,
    pub(super) switches: Mutex<SwitchLog>,
    pub(super) clock: Clock,
    /// That of the samples, for which the drain thread waits.
    pub(super) control: sample::Control,
    pub(super) has_readers: AtomicBool,
}

impl Readings {
    /// Has the drain thread start the readers, if this process needs them.
    pub(in crate::live) fn call_for(&self, pid: u32) {
        if !self.has_readers.load(Ordering::Relaxed) && self.needs.includes(pid) {
            self.control.wake();
        }
    }

    /// What was read at the instant of a sample. Samples must come in time order.
    pub(in crate::live) fn take(&self, task: Task, cpu: u32, time: u64, mode: CpuMode) -> Option<Capture> {
        if !self.needs.includes(task.pid) {
            return None;
        }
        let outbox = self.outboxes.of(cpu);
        while outbox.is_pending(time) && self.clock.now().abs_diff(time) < MAX_DELAY {
            thread::sleep(POLL_PERIOD);
        }
        let reading = outbox.take(task.tid, time)?;
        let departure = lock(&self.switches).departure(&self.needs, task.tid, time..=reading.ended)?;
        // A thread that was in the kernel may go on there to block, or to write a call's results to its stack.
        let is_in_kernel = mode == CpuMode::Kernel;
        let was_displaced_at_once = match reading.waking {
            Waking::AtOnce => departure.delay <= LONGEST_INTERRUPT,
            Waking::Unknown => departure.delay <= AT_ONCE,
            Waking::Late => false,
        };
        let stood_still = match departure.switch {
            Switch::Preempted => was_displaced_at_once && (reading.matches_dump || is_in_kernel),
            _ => departure.delay <= AT_ONCE && reading.matches_dump && is_in_kernel,
        };
        stood_still.then_some(reading.capture)
    }
}
