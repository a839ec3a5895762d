//! From the bytes of a file's records to samples and other records.

use super::read_ahead::{Ahead, Feed};
use perfuse_data::{Error, Records};
use perfuse_records::{DeferredCallchain, OwnedRecord, RawRecord, Record, Sample, SampleBuilder};
use perfuse_sys::PERF_CONTEXT_USER;
use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::Sender;

/// How many samples may wait for the program's part of their call chain.
const MOST_WAITING: usize = 4096;

pub(super) enum Item<'a> {
    Sample { event: usize, sample: &'a Sample<'a> },
    Other { record: &'a Record<'a>, raw: RawRecord<'a> },
}

/// A sample that is kept for later.
struct Held {
    event: usize,
    record: OwnedRecord,
    /// That of the record with its user frames.
    cookie: u64,
}

/// Parses records, and completes the samples whose user frames the kernel deferred to a later record.
pub(super) struct Decoder<F> {
    pub(super) records: F,
    waiting: VecDeque<Held>,
    ready: VecDeque<Held>,
    pub(super) damaged: u64,
}

impl<'a> Decoder<Records<'a>> {
    pub(super) fn new(records: Records<'a>) -> Self {
        Self { records, waiting: VecDeque::new(), ready: VecDeque::new(), damaged: 0 }
    }

    /// Leaves the rest of the reading to the thread of [`Ahead::spawn`].
    pub(super) fn hand_over(self, ahead: Ahead, thread: &Sender<Records<'a>>) -> Decoder<Ahead> {
        let Self { records, waiting, ready, damaged } = self;
        _ = thread.send(records);
        Decoder { records: ahead, waiting, ready, damaged }
    }
}

impl<F: Feed> Decoder<F> {
    /// Hands at most one record to `take`. Returns false at the end.
    #[inline]
    pub(super) fn next(&mut self, mut take: impl FnMut(Item) -> io::Result<()>) -> Result<bool, Error> {
        let held = self.ready.pop_front();
        let (event, raw) = match &held {
            Some(held) => (held.event, held.record.raw()),
            None => match self.records.next()? {
                Some(next) => next,
                None => {
                    self.ready.append(&mut self.waiting);
                    return Ok(!self.ready.is_empty());
                }
            },
        };
        match raw.as_sample() {
            Some(Ok(sample)) => match sample.callchain().and_then(|chain| chain.deferred_cookie()) {
                Some(cookie) if held.is_none() => {
                    self.waiting.push_back(Held { event, record: raw.to_owned(), cookie });
                    let excess = self.waiting.len().saturating_sub(MOST_WAITING);
                    self.ready.extend(self.waiting.drain(..excess));
                }
                _ => take(Item::Sample { event, sample: &sample })?,
            },
            Some(Err(_)) => self.damaged += 1,
            None => match raw.parse() {
                Ok(Record::DeferredCallchain(user)) => self.waiting.retain(|held| {
                    let Some(record) = complete(held, &user) else { return true };
                    self.ready.push_back(Held { record, ..*held });
                    false
                }),
                Ok(record) => take(Item::Other { record: &record, raw })?,
                Err(_) => self.damaged += 1,
            },
        }
        Ok(true)
    }
}

/// If the frames are the ones that a sample waits for: the sample with them in place of its last two words, a marker and
/// the cookie.
#[cold]
fn complete(held: &Held, user: &DeferredCallchain) -> Option<OwnedRecord> {
    let record = Some(held.record.raw()).filter(|_| held.cookie == user.cookie)?;
    let sample = record.as_sample()?.ok()?;
    let kernel = sample.callchain()?;
    let kernel = kernel.iter().take(kernel.len() - 2);
    let chain: Vec<_> = kernel.chain([PERF_CONTEXT_USER]).chain(user.callchain.iter()).collect();
    let mut bytes = Vec::new();
    SampleBuilder::from(sample).callchain(&chain).encode(record.layout(), &mut bytes).ok()?;
    Some(RawRecord::new(&bytes, record.layout()).ok()?.to_owned())
}
