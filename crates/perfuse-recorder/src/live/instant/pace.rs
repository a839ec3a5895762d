//! How soon the rings are read.
//!
//! A process's samples go without readings until its records have shown that it needs them. So the rings are read as
//! soon as a program starts, and then at intervals of a tenth of its age.

use crate::live::sizes::UNHURRIED;
use crate::live::{Config, Stacks};
use std::time::{Duration, Instant};

/// The read period while a process has a runtime, whose memory changes under the samples that refer to it, or while
/// threads that wait must be caught from outside, or threads that allocate may be waiting for room in the rings.
const PROMPT_PERIOD: Duration = Duration::from_millis(4);
/// Whoever asks for a longer read period wants few wake-ups more than early frames.
const LONGEST_EAGER_PERIOD: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(in crate::live) struct Pace {
    period: Duration,
    /// When a program last started, if that is watched for.
    started: Option<Instant>,
}

impl Pace {
    /// Less than the side band of the smallest `exec`.
    pub(in crate::live) const EXEC_BYTES: usize = 384;

    pub(in crate::live) fn new(config: &Config) -> Self {
        let usual = if config.unhurried { config.read_period * UNHURRIED } else { config.read_period };
        let period = if config.off_cpu || config.heap.is_some() { usual.min(PROMPT_PERIOD) } else { usual };
        Self { period, started: Self::watches_for_execs(config).then(Instant::now) }
    }

    /// Whether the side band must wake the drain thread at each `exec`.
    pub(in crate::live) fn watches_for_execs(config: &Config) -> bool {
        config.stacks == Stacks::Unwind && !config.off_cpu && config.read_period <= LONGEST_EAGER_PERIOD
    }

    /// Whether a ring holds what is written to it at this rate between two prompt passes, with room to spare.
    pub(in crate::live) fn is_roomy(ring_bytes: u64, bytes_per_second: u64) -> bool {
        ring_bytes as f64 >= 3.0 * PROMPT_PERIOD.as_secs_f64() * bytes_per_second as f64
    }

    pub(in crate::live) fn saw_side_band(&mut self, bytes: usize) {
        if let Some(started) = self.started.as_mut().filter(|_| bytes >= Self::EXEC_BYTES) {
            *started = Instant::now();
        }
    }

    /// Whether the next pass comes soon enough for the side band, which would otherwise cause thousands a second.
    pub(in crate::live) fn ignores_side_band(&self) -> bool {
        self.started.is_some_and(|started| started.elapsed() < PROMPT_PERIOD)
    }

    pub(in crate::live) fn period(&self, is_prompt: bool) -> Duration {
        let by_age = self.started.map_or(Duration::MAX, |started| PROMPT_PERIOD.max(started.elapsed() / 10));
        self.period.min(if is_prompt { PROMPT_PERIOD } else { by_age })
    }
}
