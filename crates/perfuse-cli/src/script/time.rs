//! The times of samples.

use super::layout::decimal;
use perfuse_data::ClockReference;
use std::io::Write;

const SECOND: u64 = 1_000_000_000;

/// What times are counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Epoch {
    Clock,
    FirstSample,
    PreviousSample,
}

pub(super) struct Times {
    epoch: Epoch,
    nanoseconds: bool,
    /// The time of the sample that is the epoch.
    since: Option<u64>,
}

impl Times {
    pub(super) fn new(epoch: Epoch, nanoseconds: bool) -> Self {
        Self { epoch, nanoseconds, since: None }
    }

    /// Appends seconds and their fraction.
    #[inline]
    pub(super) fn seconds(&mut self, time: u64, out: &mut Vec<u8>) {
        let since = match self.epoch {
            Epoch::Clock => 0,
            Epoch::FirstSample => *self.since.get_or_insert(time),
            Epoch::PreviousSample => self.since.replace(time).unwrap_or(time),
        };
        let time = time.saturating_sub(since);
        decimal(time / SECOND, 5, b' ', out);
        self.fraction(time, out);
    }

    /// Appends the local date and time of day.
    pub(super) fn of_day(&self, time: u64, clock: ClockReference, out: &mut Vec<u8>) {
        let time = clock.wall_time.wrapping_add(time).wrapping_sub(clock.time);
        let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = local_time(time / SECOND);
        _ = write!(out, "{}-{:02}-{tm_mday:02} {tm_hour:02}:{tm_min:02}:{tm_sec:02}", tm_year + 1900, tm_mon + 1);
        self.fraction(time, out);
    }

    #[inline]
    fn fraction(&self, time: u64, out: &mut Vec<u8>) {
        out.push(b'.');
        if self.nanoseconds {
            decimal(time % SECOND, 9, b'0', out);
        } else {
            decimal(time % SECOND / 1000, 6, b'0', out);
        }
    }
}

#[allow(unsafe_code)]
fn local_time(seconds: u64) -> libc::tm {
    // SAFETY: All zeroes is a valid `tm`, which the call only writes to. Nothing in this program changes its environment.
    unsafe {
        let mut parts = std::mem::zeroed();
        libc::localtime_r(&(seconds as _), &mut parts);
        parts
    }
}
