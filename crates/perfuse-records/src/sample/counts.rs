//! Counter values, as samples and `PERF_RECORD_READ` carry them.

use std::time::Duration;

use perfuse_sys::*;

use crate::bytes::{Cursor, Numbers};
use crate::encode::Encoder;
use crate::{Error, Layout, Words};

/// What one event has counted so far, unscaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CountValue {
    /// The count.
    pub value: u64,
    /// The event's id.
    pub id: Option<u64>,
    /// How many of the event's records were dropped.
    pub lost: Option<u64>,
}

/// The counts of one event or of a whole group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts<'a> {
    words: Words<'a>,
    format: u64,
}

fn times(format: u64) -> usize {
    (format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)).count_ones() as usize
}

/// The words that each event takes.
fn stride(format: u64) -> usize {
    1 + (format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)).count_ones() as usize
}

impl<'a> Counts<'a> {
    /// Decodes what `read(2)` gives for an event of this layout; `None` if the bytes are too few.
    pub fn new(bytes: &'a [u8], layout: &Layout) -> Option<Self> {
        Self::take(&mut Cursor { rest: bytes, order: layout.order }, layout.read_format)
    }

    pub(crate) fn take(at: &mut Cursor<'a>, format: u64) -> Option<Self> {
        let mut size = stride(format) as u64;
        if format & PERF_FORMAT_GROUP != 0 {
            size = size.checked_mul(at.order.u64_at(at.rest, 0)?)?.checked_add(1)?;
        }
        Some(Self { words: at.words(size.checked_add(times(format) as u64)?)?, format })
    }

    fn has(&self, field: u64) -> bool {
        self.format & field != 0
    }

    /// For how long the event has been enabled.
    pub fn time_enabled(&self) -> Option<Duration> {
        self.words.get(1).filter(|_| self.has(PERF_FORMAT_TOTAL_TIME_ENABLED)).map(Duration::from_nanos)
    }

    /// For how long it has been counting.
    pub fn time_running(&self) -> Option<Duration> {
        self.words
            .get(times(self.format))
            .filter(|_| self.has(PERF_FORMAT_TOTAL_TIME_RUNNING))
            .map(Duration::from_nanos)
    }

    /// The count of each event, the leader's first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = CountValue> + Clone + use<'a> {
        let counts = *self;
        let (first, stride) = (1 + times(self.format), stride(self.format));
        let group = self.has(PERF_FORMAT_GROUP);
        let events = if group { (self.words.len() - first) / stride } else { 1 };
        (0..events).map(move |event| {
            // Alone, an event has the times between its value and the rest.
            let (value, rest) = if group { (first + event * stride, first + event * stride + 1) } else { (0, first) };
            let has_id = counts.has(PERF_FORMAT_ID);
            CountValue {
                value: counts.words.get(value).unwrap_or(0),
                id: counts.words.get(rest).filter(|_| has_id),
                lost: counts.words.get(rest + usize::from(has_id)).filter(|_| counts.has(PERF_FORMAT_LOST)),
            }
        })
    }

    /// A count of zero, for a sample that was given none.
    pub(crate) fn zero() -> Self {
        Self { words: Words::new(&[0; 8], crate::ByteOrder::NATIVE), format: 0 }
    }

    pub(crate) fn encode(&self, format: u64, to: &mut Encoder<'_>) -> Result<(), Error> {
        let group = format & PERF_FORMAT_GROUP != 0;
        let first = if group {
            self.iter().len() as u64
        } else {
            let only = self.iter().next().filter(|_| self.iter().len() == 1);
            only.ok_or(Error::Unrepresentable("counts of a group"))?.value
        };
        to.u64(first);
        to.u64_if(
            format & PERF_FORMAT_TOTAL_TIME_ENABLED != 0,
            self.time_enabled().map_or(0, |time| time.as_nanos() as u64),
        );
        to.u64_if(
            format & PERF_FORMAT_TOTAL_TIME_RUNNING != 0,
            self.time_running().map_or(0, |time| time.as_nanos() as u64),
        );
        for count in self.iter() {
            to.u64_if(group, count.value);
            to.u64_if(format & PERF_FORMAT_ID != 0, count.id.unwrap_or(0));
            to.u64_if(format & PERF_FORMAT_LOST != 0, count.lost.unwrap_or(0));
        }
        Ok(())
    }
}
