//! Puts records in time order, in bounded memory.
//!
//! A recording is nearly sorted. It is read in chunks, each chunk is sorted, and a heap merges the chunks. Beside them
//! the heap holds each part of the recording under its *horizon*, a time that none of its unread records precedes, so
//! that a part is read on just when its next record may be due. The recorder's round markers give the horizon.
//!
//! Where rounds are long or there are no markers, too much would wait in memory. Three things then bound it:
//! - A plain chunk is *parked*: only its earliest time and its place are kept, and it is read again when it is due.
//! - A compressed part, which cannot be read again from the middle, is *surveyed* once for its exact horizons.
//! - If the chunks that are due at the same time are still too many, they are *spilled* to a temporary file as one sorted
//!   run, which makes this an external merge sort.

#[cfg(feature = "zstd")]
mod expand;
mod spill;
mod stream;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::{fmt, mem};

use perfuse_records::RawRecord;
use perfuse_records::doubt::{self, Doubt};

use self::spill::Spill;
use self::stream::{Bookmark, Chunk, Stream};
use crate::{Error, Recording};

/// With this many bytes waiting, further chunks are parked or their part is surveyed.
const PARK_AT: usize = 8 << 20;
/// With this many, they are spilled.
const SPILL_AT: usize = 32 << 20;

/// A record and the event that it belongs to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The index of the event in [`Header::events`](crate::Header::events).
    pub event: usize,
    /// The record, under that event's layout.
    pub record: RawRecord<'a>,
}

/// What the heap holds. Chunks come first, so that a run's next block is read only once the one before is used up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Chunk(u32),
    Run(u32),
    Parked(u32),
    Part(u32),
    Nothing,
}

/// An item under the earliest time that it may yield.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    time: u64,
    /// The place in the recording, which decides between equal times.
    place: u64,
    item: Item,
}

impl Head {
    const NOTHING: Self = Self { time: 0, place: 0, item: Item::Nothing };
}

/// A walk over the kernel's records of a [`Recording`] in time order; equal times keep their order in the file.
///
/// A record without a time counts as having that of the record before it. Records of unknown types and the recorder's
/// own are left out. The walk takes some tens of megabytes at most, and a temporary file if the recording is far from
/// sorted.
pub struct Records<'a> {
    recording: &'a Recording,
    streams: Vec<Stream<'a>>,
    heap: BinaryHeap<Reverse<Head>>,
    /// The chunk that gave the last record, if it has more. It is kept out of the heap while it stays ahead.
    current: Head,
    chunks: Vec<Chunk>,
    free: Vec<u32>,
    parked: Vec<Bookmark<'a>>,
    /// The bytes of the recording in chunks that are parked now.
    parked_bytes: u64,
    /// The bytes that chunks hold, other than the blocks of runs.
    waiting: usize,
    /// A time that the walk has reached.
    passed: u64,
    spill: Spill,
}

impl<'a> Records<'a> {
    pub(crate) fn new(recording: &'a Recording) -> Result<Self, Error> {
        let mut records = Self {
            recording,
            streams: recording.parts.iter().map(|part| Stream::new(recording, part)).collect(),
            heap: BinaryHeap::new(),
            current: Head::NOTHING,
            chunks: Vec::new(),
            free: Vec::new(),
            parked: Vec::new(),
            parked_bytes: 0,
            waiting: 0,
            passed: 0,
            spill: Spill::default(),
        };
        (0..recording.parts.len() as u32).for_each(|part| records.queue_part(part));
        records.read_on()?;
        Ok(records)
    }

    /// The next record, which is lent until the next call.
    ///
    /// # Errors
    /// If the file or a temporary one cannot be read, or compressed data expands beyond all reason. Damage ends the walk
    /// early with a [doubt](Self::doubts), and is no error.
    #[allow(clippy::should_implement_trait, reason = "an Iterator cannot lend")]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>, Error> {
        // `current` is read and written field by field: copying it whole stalls on the stores of the call before.
        let ahead = self.heap.peek().is_none_or(|top| self.current.time < top.0.time);
        let index = match self.current.item {
            Item::Chunk(index) if ahead => index,
            _ => match self.change_chunk()? {
                Some(index) => index,
                None => return Ok(None),
            },
        };
        let chunk = &mut self.chunks[index as usize];
        let slot = chunk.slots[chunk.taken];
        chunk.taken += 1;
        match chunk.slots.get(chunk.taken) {
            Some(next) => {
                self.current.time = next.time;
                if let Some(&place) = chunk.places.get(chunk.taken) {
                    self.current.place = place;
                }
            }
            None => {
                self.current.item = Item::Nothing;
                self.release(index);
            }
        }
        let bytes = &self.chunks[index as usize].bytes[slot.offset as usize..];
        let record = RawRecord::new(bytes, &self.recording.events.layouts[slot.event as usize]).map_err(changed)?;
        Ok(Some(Entry { event: slot.event as usize, record }))
    }

    /// Makes the chunk with the earliest record the current one, reading on as far as that takes.
    fn change_chunk(&mut self) -> Result<Option<u32>, Error> {
        if let Item::Chunk(_) = self.current.item
            && let Some(mut top) = self.heap.peek_mut()
            && top.0 < self.current
        {
            mem::swap(&mut top.0, &mut self.current);
        }
        match self.current.item {
            Item::Chunk(index) => Ok(Some(index)),
            _ => self.read_on(),
        }
    }

    #[inline(never)]
    fn read_on(&mut self) -> Result<Option<u32>, Error> {
        loop {
            let first = mem::replace(&mut self.current, Head::NOTHING);
            self.passed = self.passed.max(first.time);
            match first.item {
                Item::Nothing => {}
                Item::Chunk(index) => {
                    self.current = first;
                    return Ok(Some(index));
                }
                Item::Part(part) => self.read_part(part, first.place)?,
                Item::Parked(parked) => {
                    let index = self.vacant_chunk()?;
                    self.parked[parked as usize].read(self.recording, &mut self.chunks[index as usize])?;
                    self.parked_bytes -= self.parked[parked as usize].size;
                    self.keep(index, first.place);
                }
                Item::Run(run) => {
                    let index = self.vacant_chunk()?;
                    let next = self.spill.read(run, &mut self.chunks[index as usize])?;
                    self.queue_chunk(index, first.place);
                    self.heap.extend(next.map(|(time, place)| Reverse(Head { time, place, ..first })));
                }
            }
            let Some(Reverse(next)) = self.heap.pop() else { return Ok(None) };
            self.current = next;
        }
    }

    fn read_part(&mut self, part: u32, place: u64) -> Result<(), Error> {
        let index = self.vacant_chunk()?;
        let stream = &mut self.streams[part as usize];
        let (earliest, bookmark) = stream.read(&mut self.chunks[index as usize], self.passed)?;
        match bookmark {
            _ if self.waiting < PARK_AT => self.keep(index, place),
            Some(bookmark) => {
                let item = Item::Parked(self.parked.len() as u32);
                self.heap.push(Reverse(Head { time: earliest, place, item }));
                self.parked_bytes += bookmark.size;
                self.parked.push(bookmark);
                self.release(index);
            }
            None => {
                stream.survey()?;
                self.keep(index, place);
            }
        }
        self.queue_part(part);
        Ok(())
    }

    /// Sorts a chunk of a part, and lets it wait.
    fn keep(&mut self, index: u32, place: u64) {
        let chunk = &mut self.chunks[index as usize];
        chunk.slots.sort_by_key(|slot| slot.time);
        chunk.weight = chunk.bytes.capacity() + size_of_val(&chunk.slots[..]);
        self.waiting += chunk.weight;
        self.queue_chunk(index, place);
    }

    fn queue_part(&mut self, part: u32) {
        let stream = &self.streams[part as usize];
        let place = u64::from(part) << 40 | stream.chunks_read();
        self.heap.extend(stream.horizon().map(|time| Reverse(Head { time, place, item: Item::Part(part) })));
    }

    fn queue_chunk(&mut self, index: u32, place: u64) {
        match self.chunks[index as usize].slots.first() {
            Some(first) => self.heap.push(Reverse(Head { time: first.time, place, item: Item::Chunk(index) })),
            None => self.release(index),
        }
    }

    fn vacant_chunk(&mut self) -> Result<u32, Error> {
        if self.waiting >= SPILL_AT {
            self.spill_waiting()?;
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk::default());
            self.chunks.len() as u32 - 1
        });
        Ok(index)
    }

    /// Lets a chunk be used again. Its bytes stay until then.
    fn release(&mut self, index: u32) {
        self.waiting -= mem::take(&mut self.chunks[index as usize].weight);
        self.free.push(index);
    }

    fn spill_waiting(&mut self) -> Result<(), Error> {
        let mut taken = Vec::new();
        self.heap.retain(|Reverse(head)| match head.item {
            Item::Chunk(index) if self.chunks[index as usize].weight != 0 => {
                taken.push((head.place, index));
                false
            }
            _ => true,
        });
        taken.sort_unstable();
        let chunks: Vec<_> = taken.iter().map(|&(place, index)| (place, &self.chunks[index as usize])).collect();
        let (run, first) = self.spill.write(&chunks, &self.recording.events.layouts[0])?;
        self.heap.extend(first.map(|(time, place)| Reverse(Head { time, place, item: Item::Run(run) })));
        taken.into_iter().for_each(|(_, index)| self.release(index));
        Ok(())
    }

    /// Which part of the recording has been read, from 0 to 1.
    #[doc(hidden)]
    pub fn progress(&self) -> f64 {
        let parts = self.streams.iter().map(Stream::progress);
        let (read, all) = parts.fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        if all == 0 { 1.0 } else { (read.saturating_sub(self.parked_bytes) as f64 / all as f64).min(1.0) }
    }

    /// Doubts about the file: that it is cut short, or has records that were skipped. Complete once the walk has ended.
    ///
    /// The recorder's own are in [`Header::doubts`](crate::Header::doubts).
    pub fn doubts(&self) -> Vec<Doubt> {
        [self.recording.doubts.clone(), stream::doubts(&self.streams)].concat()
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        doubt::notes(&self.doubts())
    }
}

#[cold]
fn changed(_: perfuse_records::Error) -> Error {
    Error::damaged("a temporary file changed while it was in use")
}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("progress", &self.progress()).finish_non_exhaustive()
    }
}
