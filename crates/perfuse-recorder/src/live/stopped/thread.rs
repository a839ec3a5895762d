//! One thread, and the CPU time that its samples do not stand for yet.

use super::output::Output;
use super::timeline::Timeline;
use crate::live::usage::Usage;
use crate::model::Task;
use perfuse::system;
use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

/// A thread that has run within this time is expected to run again.
const RECENT: Duration = Duration::from_millis(100);

/// What a thread has done since the last look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    None,
    /// For at most this many nanoseconds more than its account shows.
    Ran {
        unaccounted: u64,
    },
    Ended,
}

#[derive(Debug)]
pub(super) struct Thread {
    pub(super) task: Task,
    schedstat: File,
    pub(super) name: Vec<u8>,
    pub(super) usage: Usage,
    found_at: Instant,
    read_at: Instant,
    ran_at: Option<Instant>,
    /// The nanoseconds that it has run, less what its samples stand for.
    owed: i64,
    /// What its first sample stands for besides, as a part of its CPU time between two samples. That makes up on average
    /// for its time after the last.
    advance: f64,
    /// All that it has run while sampling was on.
    pub(super) counted: u64,
    /// It has not run since it was seen blocked.
    pub(super) is_blocked: bool,
    /// When it was last let go, and its account then.
    released_at: Instant,
    released_with: Usage,
    pub(super) timeline: Timeline,
}

impl Thread {
    /// One that is born during the recording.
    pub(super) fn new(task: Task, time: u64) -> io::Result<Self> {
        let now = Instant::now();
        Ok(Self {
            task,
            schedstat: Usage::open(task)?,
            name: Vec::new(),
            usage: Usage::default(),
            found_at: now,
            read_at: now,
            ran_at: Some(now),
            owed: 0,
            advance: fastrand::f64(),
            counted: 0,
            is_blocked: false,
            released_at: now,
            released_with: Usage::default(),
            timeline: Timeline::new(time, 0),
        })
    }

    /// Leaves out all that it has done so far.
    pub(super) fn start_afresh(&mut self, time: u64) {
        self.usage = Usage::read(&self.schedstat).unwrap_or_default();
        self.released_with = self.usage;
        self.timeline = Timeline::new(time, self.usage.cpu_time);
        self.advance = 0.0;
        self.owed = 0;
    }

    pub(super) fn look(&mut self, is_enabled: bool) -> Activity {
        let Some(usage) = Usage::read(&self.schedstat) else { return Activity::Ended };
        let now = Instant::now();
        let elapsed = now - std::mem::replace(&mut self.read_at, now);
        if usage == self.usage {
            return Activity::None;
        }
        if is_enabled {
            let ran = usage.cpu_time.saturating_sub(self.usage.cpu_time);
            self.owed += ran as i64;
            self.counted += ran;
        }
        self.usage = usage;
        self.ran_at = Some(now);
        self.is_blocked = false;
        Activity::Ran { unaccounted: elapsed.as_nanos() as u64 }
    }

    pub(super) fn has_run_recently(&self, now: Instant) -> bool {
        self.ran_at.is_some_and(|time| now.saturating_duration_since(time) < RECENT)
    }

    /// Whether a sample would stand for a period, to the nearest, had it run for so many nanoseconds more.
    pub(super) fn is_due(&self, period: u64, more: u64) -> bool {
        self.owed + more.min(period) as i64 >= period as i64 / 2
    }

    pub(super) fn is_overdue(&self, period: u64) -> bool {
        self.owed >= period as i64
    }

    /// How many periods a sample stands for now. `round` is the time until its next turn, if threads take turns.
    pub(super) fn take_periods(&mut self, period: u64, round: Option<Duration>) -> u64 {
        let in_a_round = round.map_or(0.0, |round| round.as_nanos() as f64 * self.share_of_cpu());
        self.owed += (std::mem::take(&mut self.advance) * in_a_round.max(period as f64)) as i64;
        let periods = (self.owed + period as i64 / 2).max(0) as u64 / period;
        self.owed -= (periods * period) as i64;
        periods
    }

    /// For what part of its life it has had a CPU.
    fn share_of_cpu(&self) -> f64 {
        let runnable = self.usage.cpu_time + self.usage.queue_time;
        let age = runnable.max(self.found_at.elapsed().as_nanos() as u64);
        self.usage.cpu_time as f64 / age.max(1) as f64
    }

    /// Gives up on the time that it is owed, and returns that.
    pub(super) fn write_off(&mut self) -> u64 {
        std::mem::take(&mut self.owed).max(0) as u64
    }

    /// Whether it has spent a tenth of the time since its last stop neither on a CPU nor waiting for one.
    pub(super) fn sleeps(&self) -> bool {
        let runnable = |usage: Usage| usage.cpu_time + usage.queue_time;
        let runnable = runnable(self.usage).saturating_sub(runnable(self.released_with));
        Duration::from_nanos(runnable) < self.released_at.elapsed().mul_f64(0.9)
    }

    /// Whether it has had a CPU since its last stop.
    pub(super) fn has_resumed(&self) -> bool {
        self.usage.turns != self.released_with.turns
    }

    pub(super) fn released(&mut self, time: u64) {
        self.released_at = Instant::now();
        self.released_with = self.usage;
        self.timeline.resume(time);
    }

    pub(super) fn follow_name(&mut self, output: &mut Output) {
        if let Some(name) = system::thread_name_bytes(self.task.tid).filter(|name| *name != self.name) {
            output.named(self.task, &name);
            self.name = name;
        }
    }
}
