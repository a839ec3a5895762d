//! Puts records in time order, in bounded memory.
//!
//! A recording is nearly sorted. It is read in chunks, each chunk is sorted, and the earliest records of the chunks
//! are merged in batches. A heap holds the chunks, and beside them each part of the recording under its *horizon*, a time that none of its unread records precedes, so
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
use self::stream::{Bookmark, Chunk, Slot, Stream};
use crate::{Error, Recording};

/// With this many bytes waiting, further chunks are parked or their part is surveyed.
const PARK_AT: usize = 8 << 20;
/// With this many, they are spilled.
const SPILL_AT: usize = 32 << 20;

/// How many records a chunk gives to one batch, but for those that have the same time as the last.
const BATCH_SHARE: usize = 256;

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
    fn key(&self) -> Key {
        (self.time, self.place)
    }
}

/// A record's time, and its place in the recording.
type Key = (u64, u64);

/// A record that is about to be handed out.
#[derive(Clone, Copy)]
struct Due {
    time: u64,
    chunk: u32,
    offset: u32,
    event: u32,
}

/// A chunk that is out of the heap.
#[derive(Clone, Copy)]
struct Giver {
    index: u32,
    place: u64,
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
    /// The earliest records, in order. The bytes of their chunks stay until the next batch is made.
    batch: Vec<Due>,
    /// How many of them have been handed out.
    taken: usize,
    /// Room for the chunks that give to a batch.
    givers: Vec<Giver>,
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
            batch: Vec::new(),
            taken: 0,
            givers: Vec::new(),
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
        if self.taken == self.batch.len() {
            self.make_batch()?;
        }
        let Some(due) = self.batch.get(self.taken) else { return Ok(None) };
        self.taken += 1;
        let bytes = &self.chunks[due.chunk as usize].bytes[due.offset as usize..];
        let record = RawRecord::new(bytes, &self.recording.events.layouts[due.event as usize]).map_err(changed)?;
        Ok(Some(Entry { event: due.event as usize, record }))
    }

    /// Takes the earliest records out of the chunks. At the end of the walk there are none.
    #[inline(never)]
    fn make_batch(&mut self) -> Result<(), Error> {
        self.batch.clear();
        self.taken = 0;
        self.read_on()?;
        let last = self.pop_givers();
        let mut givers = mem::take(&mut self.givers);
        givers.sort_unstable_by_key(|giver| giver.place);
        // A block of a run has records of many places. The others are in the order of theirs by now.
        let has_blocks = givers.iter().any(|giver| !self.chunks[giver.index as usize].places.is_empty());
        let mut places = Vec::new();
        for Giver { index, place } in givers.drain(..) {
            let chunk = &mut self.chunks[index as usize];
            let given = chunk.take_until(last, place);
            let due = |slot: &Slot| Due { time: slot.time, chunk: index, offset: slot.offset, event: slot.event };
            self.batch.extend(chunk.slots[given.clone()].iter().map(due));
            if has_blocks {
                places.extend(given.map(|slot| chunk.place(slot, place)));
            }
            self.queue_chunk(index, place);
        }
        self.givers = givers;
        if has_blocks {
            let mut placed: Vec<_> = places.into_iter().zip(self.batch.drain(..)).collect();
            placed.sort_by_key(|&(place, _)| place);
            self.batch.extend(placed.into_iter().map(|(_, due)| due));
        }
        // This sort merges the sorted stretches that it finds, and mispredicts fewer branches than a heap.
        self.batch.sort_by_key(|due| due.time);
        Ok(())
    }

    /// Takes the chunks off the heap that may give to the next batch. Returns the last key that it may have.
    fn pop_givers(&mut self) -> Key {
        let mut last = (u64::MAX, u64::MAX);
        while let Some(&Reverse(head)) = self.heap.peek().filter(|top| top.0.key() <= last) {
            let Item::Chunk(index) = head.item else { return head.key() };
            self.heap.pop();
            self.givers.push(Giver { index, place: head.place });
            let chunk = &self.chunks[index as usize];
            last = chunk.key(chunk.taken + BATCH_SHARE, head.place).map_or(last, |key| key.min(last));
        }
        last
    }

    /// Reads until the earliest record is in a chunk, or there is nothing left.
    fn read_on(&mut self) -> Result<(), Error> {
        while let Some(&Reverse(first)) = self.heap.peek() {
            self.passed = self.passed.max(first.time);
            match first.item {
                Item::Chunk(_) => break,
                Item::Part(part) => {
                    self.heap.pop();
                    self.read_part(part, first.place)?;
                }
                Item::Parked(parked) => {
                    self.heap.pop();
                    let index = self.vacant_chunk()?;
                    self.parked[parked as usize].read(self.recording, &mut self.chunks[index as usize])?;
                    self.parked_bytes -= self.parked[parked as usize].size;
                    self.keep(index, first.place);
                }
                Item::Run(run) => {
                    self.heap.pop();
                    let index = self.vacant_chunk()?;
                    let next = self.spill.read(run, &mut self.chunks[index as usize])?;
                    self.queue_chunk(index, first.place);
                    self.heap.extend(next.map(|(time, place)| Reverse(Head { time, place, ..first })));
                }
            }
        }
        Ok(())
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
        let chunk = &self.chunks[index as usize];
        match chunk.key(chunk.taken, place) {
            Some((time, place)) => self.heap.push(Reverse(Head { time, place, item: Item::Chunk(index) })),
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
