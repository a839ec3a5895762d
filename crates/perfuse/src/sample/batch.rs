//! Records that are lent to the caller.

use super::{
    AuxData,
    catalog::Catalog,
    order::{Round, Span},
};
use crate::ring::{Ring, whole_record};
use perfuse_records::{Layout, OwnedRecord, RawRecord, Record, Sample};
use std::{fmt, iter::FusedIterator, slice};

/// A record that was copied out of its ring, with that ring's CPU.
type CopiedRecord = Span<Option<u32>>;

/// The records that were waiting, still in their rings. `&Batch` iterates over them.
///
/// Dropping the batch gives their room back to the kernel, whether they were looked at or not. Until then they stay
/// intact, and what does not fit beside them is counted as [lost](super::Sampler::lost).
///
/// A record cannot outlive its batch:
///
/// ```compile_fail,E0505
/// # fn test(mut sampler: perfuse::Sampler) -> perfuse::Result<()> {
/// let batch = sampler.drain()?;
/// let first = batch.iter().next();
/// drop(batch);
/// println!("{first:?}");
/// # Ok(()) }
/// ```
///
/// Nor can the ring be read again, or closed, under a batch:
///
/// ```compile_fail,E0499
/// # fn test(mut sampler: perfuse::Sampler) -> perfuse::Result<()> {
/// let batch = sampler.drain()?;
/// sampler.drain()?;
/// println!("{:?}", batch.iter().next());
/// # Ok(()) }
/// ```
///
/// To keep a record, copy it:
///
/// ```
/// # fn test(mut sampler: perfuse::Sampler) -> perfuse::Result<()> {
/// let batch = sampler.drain()?;
/// let first = batch.iter().next().map(|entry| entry.to_owned());
/// drop(batch);
/// std::thread::spawn(move || println!("{first:?}"));
/// # Ok(()) }
/// ```
pub struct Batch<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) rings: &'a mut [Ring],
    /// Sorted copies, which stand for the records of the rings.
    pub(super) sorted: Option<&'a Round<Option<u32>>>,
}

impl Batch<'_> {
    /// The rings whose records are lent in place, and the copies.
    fn parts(&self) -> (&[Ring], &[u8], &[CopiedRecord]) {
        self.sorted.map_or((self.rings, &[], &[]), |round| (&[], &round.bytes, &round.spans))
    }

    /// The records: ring after ring, or by time if the sampler is [ordered](super::Builder::time_ordered).
    pub fn iter(&self) -> Entries<'_> {
        let (rings, copies, spans) = self.parts();
        let later = Later { ring: None, second: &[], rings: rings.iter(), copies, spans: spans.iter() };
        Entries { run: &[], cpu: None, only: self.catalog.only_layout(), catalog: self.catalog, later }
    }

    /// The same records as runs of bytes, each of whole records, with the CPU of their ring: for copying in bulk.
    pub fn chunks(&self) -> impl Iterator<Item = (Option<u32>, &[u8])> {
        let (rings, copies, spans) = self.parts();
        let lent = rings.iter().flat_map(|ring| ring.runs().map(|run| (ring.cpu, run)));
        lent.chain(spans.iter().map(|span| (span.origin, &copies[span.bytes.clone()])))
            .filter(|(_, run)| !run.is_empty())
    }

    /// What is new in the [AUX areas](super::Builder::aux_bytes).
    pub fn aux(&self) -> impl Iterator<Item = AuxData<'_>> {
        let areas = self.rings.iter().filter_map(|ring| Some(ring.trace.as_ref()?.lent(ring.cpu)));
        areas.flatten().filter(|data| !data.bytes.is_empty())
    }

    /// Whether there is neither a record nor AUX data.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none() && self.aux().next().is_none()
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.rings.iter_mut().for_each(Ring::release);
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<'a> IntoIterator for &'a Batch<'_> {
    type Item = Entry<'a>;
    type IntoIter = Entries<'a>;

    fn into_iter(self) -> Entries<'a> {
        self.iter()
    }
}

/// The records of a [`Batch`].
#[derive(Clone, Debug)]
pub struct Entries<'a> {
    run: &'a [u8],
    cpu: Option<u32>,
    /// The layout, if there is only one event.
    only: Option<&'a Layout>,
    catalog: &'a Catalog,
    later: Later<'a>,
}

/// What comes after the run that is being read.
#[derive(Clone, Debug)]
struct Later<'a> {
    ring: Option<&'a Ring>,
    /// What is left of that ring.
    second: &'a [u8],
    rings: slice::Iter<'a, Ring>,
    copies: &'a [u8],
    spans: slice::Iter<'a, CopiedRecord>,
}

impl<'a> Later<'a> {
    /// The next run that begins with a whole record, and its CPU. `rest` is what was left of the last one.
    #[cold]
    fn next_run(&mut self, mut rest: &'a [u8]) -> Option<(Option<u32>, &'a [u8])> {
        loop {
            if let Some(ring) = self.ring.filter(|_| !rest.is_empty() || !self.second.is_empty()) {
                if rest.is_empty() {
                    rest = std::mem::take(&mut self.second);
                } else {
                    (rest, self.second) = ring.join(rest, self.second);
                }
            } else if let Some(ring) = self.rings.next() {
                self.ring = Some(ring);
                (rest, self.second) = ring.lent();
            } else {
                self.ring = None;
                return self.spans.next().map(|span| (span.origin, &self.copies[span.bytes.clone()]));
            }
            if whole_record(rest).is_some() {
                return Some((self.ring?.cpu, rest));
            }
        }
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        if whole_record(self.run).is_none() {
            (self.cpu, self.run) = self.later.next_run(self.run)?;
        }
        let (event, raw) = match self.only {
            Some(layout) => (0, RawRecord::new(self.run, layout).ok()?),
            None => self.catalog.identify(self.run)?,
        };
        self.run = &self.run[raw.bytes().len()..];
        Some(Entry { raw, event, cpu: self.cpu })
    }
}

impl FusedIterator for Entries<'_> {}

/// One record of a [`Batch`].
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    raw: RawRecord<'a>,
    event: usize,
    cpu: Option<u32>,
}

impl<'a> Entry<'a> {
    /// Decodes the record. A type that is newer than this crate gives [`Record::Unknown`].
    ///
    /// # Errors
    /// If the record is too short for its fields, which the kernel's never are.
    #[inline]
    pub fn parse(&self) -> Result<Record<'a>, perfuse_records::Error> {
        self.raw.parse()
    }

    /// The record if it is a well-formed sample: the fastest way for a loop that wants nothing else.
    #[inline]
    pub fn sample(&self) -> Option<Sample<'a>> {
        self.raw.as_sample()?.ok()
    }

    /// The record's bytes and layout, which give its type and time without decoding the rest.
    #[inline]
    pub fn raw(&self) -> RawRecord<'a> {
        self.raw
    }

    /// The index of the record's event in [`Sampler::events`](super::Sampler::events).
    #[inline]
    pub fn event(&self) -> usize {
        self.event
    }

    /// The CPU of the record's ring, unless the ring follows one thread over all CPUs.
    #[inline]
    #[doc(hidden)]
    pub fn ring_cpu(&self) -> Option<u32> {
        self.cpu
    }

    /// Copies the record, to keep it or to send it to another thread.
    pub fn to_owned(self) -> OwnedRecord {
        self.raw.to_owned()
    }
}
