//! The records of a file, ready for a resolver.

use crate::feed::{Ahead, Feed};
use crate::options::Options;
use crate::resolve::Resolver;
use crate::text::counted;
use perfuse_data::{Error, Header, Periods, Records};
use perfuse_records::{DeferredCallchain, OwnedRecord, RawRecord, Record, Sample, SampleBuilder};
use perfuse_stacks::Search;
use perfuse_sys::{Arch, PERF_CONTEXT_USER};
use std::collections::VecDeque;
use std::sync::mpsc::Sender;

/// The attachment in which our own recordings carry the names of their addresses.
const NAMES: &str = "names";
/// How many samples may wait for the user's part of their call chain.
const MOST_WAITING: usize = 4096;

/// A resolver that knows all that the header says.
pub(crate) fn resolver(header: &Header, options: &Options) -> Resolver {
    let mut notes = header.notes.clone();
    let search = || header.os_release.iter().fold(Search::recorded(), |search, it| search.kernel_release(it));
    let names = header.attachment(NAMES);
    let search = names.map_or_else(|| Ok(search()), |names| search().names(names)).unwrap_or_else(|error| {
        notes.push(format!("the names in the recording are not used: {error}"));
        search()
    });
    // A recording that was cut short has lost the part of its header that names the machine.
    let arch = if header.arch.is_some() { header.architecture() } else { Arch::HOST };
    let mut resolver = Resolver::new(search, arch, options);
    resolver.given_notes = notes;
    for known in &header.build_ids {
        resolver.tracker.expect_build_id(&known.path, &known.id);
    }
    resolver.no_kernel = Some(resolver.tracker.kernel().generation());
    for event in &header.events {
        resolver.events.add(&event.name, &event.attr);
    }
    resolver.events.groups = Some(Periods::new(header));
    resolver
}

pub(crate) enum Item<'a> {
    Sample(&'a Sample<'a>),
    Other(&'a Record<'a>),
}

/// Parses records, and completes the samples whose user frames the kernel deferred to a later record.
pub(crate) struct Source<F> {
    records: F,
    /// Samples with their events, and the cookie that they wait for.
    waiting: VecDeque<(u64, usize, OwnedRecord)>,
    ready: VecDeque<(usize, OwnedRecord)>,
    damaged: u64,
}

impl<'a> Source<Records<'a>> {
    pub(crate) fn new(records: Records<'a>) -> Self {
        Self { records, waiting: VecDeque::new(), ready: VecDeque::new(), damaged: 0 }
    }

    /// Leaves the rest of the reading to the thread of [`Ahead::spawn`].
    pub(crate) fn hand_over(self, (ahead, thread): (Ahead, Sender<Records<'a>>)) -> Source<Ahead> {
        let Self { records, waiting, ready, damaged } = self;
        _ = thread.send(records);
        Source { records: ahead, waiting, ready, damaged }
    }
}

impl<F: Feed> Source<F> {
    /// Hands at most one record, with its event, to `take`. Returns false at the end.
    #[inline]
    pub(crate) fn next(&mut self, mut take: impl FnMut(usize, Item)) -> Result<bool, Error> {
        let owned = self.ready.pop_front();
        let (event, record) = match &owned {
            Some((event, record)) => (*event, record.raw()),
            None => match self.records.next()? {
                Some(next) => next,
                None => {
                    self.ready.extend(self.waiting.drain(..).map(|(_, event, record)| (event, record)));
                    return Ok(!self.ready.is_empty());
                }
            },
        };
        match record.as_sample() {
            Some(Ok(sample)) => match sample.callchain().and_then(|chain| chain.deferred_cookie()) {
                Some(cookie) if owned.is_none() => {
                    self.waiting.push_back((cookie, event, record.to_owned()));
                    let oldest = self.waiting.drain(..self.waiting.len().saturating_sub(MOST_WAITING));
                    self.ready.extend(oldest.map(|(_, event, record)| (event, record)));
                }
                _ => take(event, Item::Sample(&sample)),
            },
            Some(Err(_)) => self.damaged += 1,
            None => match record.parse() {
                Ok(Record::DeferredCallchain(user)) => self.waiting.retain(|(cookie, event, sample)| {
                    let whole = (*cookie == user.cookie).then(|| complete(sample.raw(), &user)).flatten();
                    whole.map(|whole| self.ready.push_back((*event, whole))).is_none()
                }),
                Ok(other) => take(event, Item::Other(&other)),
                Err(_) => self.damaged += 1,
            },
        }
        Ok(true)
    }

    /// Which part of the file has been read, from 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        self.records.progress()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let damaged = (self.damaged > 0).then(|| format!("skipped {}", counted(self.damaged, "damaged record")));
        self.records.notes().into_iter().chain(damaged).collect()
    }
}

/// The sample with the user's frames in place of its last two words, a marker and the cookie.
#[cold]
fn complete(record: RawRecord, user: &DeferredCallchain) -> Option<OwnedRecord> {
    let sample = record.as_sample()?.ok()?;
    let kernel = sample.callchain()?;
    let kernel = kernel.iter().take(kernel.len() - 2);
    let chain: Vec<_> = kernel.chain([PERF_CONTEXT_USER]).chain(user.callchain.iter()).collect();
    let mut bytes = Vec::new();
    SampleBuilder::from(sample).callchain(&chain).encode(record.layout(), &mut bytes).ok()?;
    Some(RawRecord::new(&bytes, record.layout()).ok()?.to_owned())
}
