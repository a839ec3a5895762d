//! Reads one part of a recording from front to back, in chunks.

use std::collections::BTreeSet;
use std::ops::Range;

use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{RawRecord, RecordType};

use super::Key;
#[cfg(feature = "zstd")]
use super::expand::Expander;
use crate::storage::Part;
use crate::{Error, Recording, outer};

/// Small enough that a chunk is still in the CPU's cache when its records are handed out.
const CHUNK: usize = 4 * outer::MAX_RECORD;
/// A part up to this size is sorted whole, which costs little and needs no trust in its markers.
const SMALL_PART: u64 = 4 << 20;
/// How many unknown types a doubt names.
const NAMED_TYPES: usize = 8;

/// One record of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) time: u64,
    pub(super) offset: u32,
    pub(super) event: u32,
}

/// Some records, and their order in time.
#[derive(Default)]
pub(super) struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) slots: Vec<Slot>,
    /// How many slots have been handed out.
    pub(super) taken: usize,
    /// In a block of a run, each slot's place in the recording. Otherwise all have the chunk's own, and this is empty.
    pub(super) places: Vec<u64>,
    /// What it adds to the bytes that wait.
    pub(super) weight: usize,
}

impl Chunk {
    pub(super) fn clear(&mut self) {
        self.slots.clear();
        self.places.clear();
        self.taken = 0;
    }

    /// That of a slot. `place` is the chunk's own.
    #[inline]
    pub(super) fn key(&self, slot: usize, place: u64) -> Option<Key> {
        Some((self.slots.get(slot)?.time, self.place(slot, place)))
    }

    #[inline]
    pub(super) fn place(&self, slot: usize, own: u64) -> u64 {
        self.places.get(slot).copied().unwrap_or(own)
    }

    /// Hands out the slots whose keys are not past `last`.
    pub(super) fn take_until(&mut self, last: Key, place: u64) -> Range<usize> {
        let start = self.taken;
        self.taken += self.slots[start..].partition_point(|slot| slot.time < last.0);
        while self.key(self.taken, place).is_some_and(|key| key <= last) {
            self.taken += 1;
        }
        start..self.taken
    }

    fn earliest(&self) -> u64 {
        self.slots.iter().map(|slot| slot.time).min().unwrap_or(u64::MAX)
    }
}

/// What it takes to read a chunk again.
pub(super) struct Bookmark<'a> {
    part: &'a Part,
    position: u64,
    last_time: u64,
    /// How much of the part the chunk covers.
    pub(super) size: u64,
}

impl<'a> Bookmark<'a> {
    pub(super) fn read(&self, recording: &'a Recording, chunk: &mut Chunk) -> Result<(), Error> {
        Stream { position: self.position, last_time: self.last_time, ..Stream::new(recording, self.part) }.fill(chunk)
    }
}

/// What was wrong with the records so far.
#[derive(Default)]
pub(super) struct Tally {
    unknown: u64,
    unknown_types: BTreeSet<u32>,
    /// Samples of no known event.
    strays: u64,
    /// Records that came after their time had been passed.
    late: u64,
    aux_bytes: u64,
    /// Why the part ended early.
    damage: Option<String>,
}

pub(super) struct Stream<'a> {
    recording: &'a Recording,
    part: &'a Part,
    position: u64,
    ended: bool,
    compressed: bool,
    chunks_read: u64,
    /// Takes over at the first compressed record.
    #[cfg(feature = "zstd")]
    expander: Option<Box<Expander<'a>>>,
    last_time: u64,
    newest: u64,
    /// The newest time at the last round marker.
    round: u64,
    /// The newest time at the marker before that. A marker says only that every ring has been read once more, so it is
    /// this time that no later record precedes.
    promised: u64,
    /// After a survey, the earliest time in each chunk and all after it.
    earliest: Option<Vec<u64>>,
    trusts_markers: bool,
    tally: Tally,
}

impl<'a> Stream<'a> {
    pub(super) fn new(recording: &'a Recording, part: &'a Part) -> Self {
        Self {
            recording,
            part,
            position: part.start,
            ended: part.start == part.end,
            compressed: false,
            chunks_read: 0,
            #[cfg(feature = "zstd")]
            expander: None,
            last_time: 0,
            newest: 0,
            round: 0,
            promised: 0,
            earliest: None,
            trusts_markers: part.end - part.start > SMALL_PART,
            tally: Tally::default(),
        }
    }

    pub(super) fn chunks_read(&self) -> u64 {
        self.chunks_read
    }

    pub(super) fn progress(&self) -> (u64, u64) {
        let reached = if self.ended { self.part.end } else { self.position.min(self.part.end) };
        (reached - self.part.start, self.part.end - self.part.start)
    }

    /// A time that no unread record precedes; `None` at the end.
    pub(super) fn horizon(&self) -> Option<u64> {
        let surveyed = self.earliest.as_ref().and_then(|earliest| earliest.get(self.chunks_read as usize));
        (!self.ended).then(|| surveyed.copied().unwrap_or(if self.trusts_markers { self.promised } else { 0 }))
    }

    /// Reads the whole part once, unless that has been done, to learn its exact horizons.
    pub(super) fn survey(&mut self) -> Result<(), Error> {
        if self.earliest.is_some() || self.ended {
            return Ok(());
        }
        let mut scout = Self::new(self.recording, self.part);
        let mut chunk = Chunk::default();
        let mut earliest = Vec::new();
        while !scout.ended {
            scout.fill(&mut chunk)?;
            earliest.push(chunk.earliest());
        }
        for index in (1..earliest.len()).rev() {
            earliest[index - 1] = earliest[index - 1].min(earliest[index]);
        }
        self.earliest = Some(earliest);
        Ok(())
    }

    /// Reads the next chunk. Gives its earliest time, and a bookmark unless it was compressed. `passed` is the time that
    /// the walk has reached.
    pub(super) fn read(&mut self, chunk: &mut Chunk, passed: u64) -> Result<(u64, Option<Bookmark<'a>>), Error> {
        let Self { position, last_time, .. } = *self;
        self.fill(chunk)?;
        let earliest = chunk.earliest();
        if earliest < passed {
            // What a tool made up has a time of 0, wherever it stands.
            let late = chunk.slots.iter().filter(|slot| (1..passed).contains(&slot.time)).count();
            self.tally.late += late as u64;
            self.trusts_markers &= late == 0;
        }
        let size = self.position.min(self.part.end) - position;
        Ok((earliest, (!self.compressed).then_some(Bookmark { part: self.part, position, last_time, size })))
    }

    fn fill(&mut self, chunk: &mut Chunk) -> Result<(), Error> {
        chunk.clear();
        self.chunks_read += 1;
        #[cfg(feature = "zstd")]
        if let Some(mut expander) = self.expander.take() {
            let more = expander.fill(&mut chunk.bytes, CHUNK)?;
            let mut at = 0;
            while let Stop::Payload { end, .. } = self.scan(chunk, at) {
                at = end;
            }
            self.position = expander.position();
            self.ended = !more;
            self.tally.damage = expander.damage.take();
            self.expander = more.then_some(expander);
            return Ok(());
        }
        let left = self.part.end - self.position;
        chunk.bytes.resize(left.min(CHUNK as u64) as usize, 0);
        self.part.storage.read(self.position, &mut chunk.bytes)?;
        let mut at = 0;
        let stop = loop {
            match self.scan(chunk, at) {
                Stop::Payload { end, size } if size <= (chunk.bytes.len() - end) as u64 => at = end + size as usize,
                stop => break stop,
            }
        };
        match stop {
            Stop::Payload { end, size } => self.position = (self.position + end as u64).saturating_add(size),
            Stop::Compressed(at) => {
                self.position += at as u64;
                self.compressed = true;
                return self.start_expanding();
            }
            Stop::Incomplete(at) if left > CHUNK as u64 => self.position += at as u64,
            Stop::Incomplete(at) | Stop::Damaged(at) => {
                self.position += at as u64;
                self.ended = true;
            }
        }
        self.ended |= self.position >= self.part.end;
        if self.ended {
            self.tally.damage = unread(self.part, self.position);
        }
        Ok(())
    }

    #[cfg(feature = "zstd")]
    fn start_expanding(&mut self) -> Result<(), Error> {
        self.expander = Some(Box::new(Expander::new(self.part, self.position, self.recording.events.layouts[0])?));
        Ok(())
    }

    #[cfg(not(feature = "zstd"))]
    fn start_expanding(&mut self) -> Result<(), Error> {
        let message = "the recording is compressed: build perfuse-data with its `zstd` feature to read it";
        Err(Error::new(crate::ErrorKind::Unsupported, message))
    }

    /// Gives a slot to each kernel record from `at` on, up to the first that needs more than that.
    fn scan(&mut self, chunk: &mut Chunk, mut at: usize) -> Stop {
        let events = &self.recording.events;
        loop {
            let record = match RawRecord::new(&chunk.bytes[at..], &events.layouts[0]) {
                Ok(record) => record,
                Err(perfuse_records::Error::Incomplete) => return Stop::Incomplete(at),
                Err(_) => return Stop::Damaged(at),
            };
            let kind = record.kind();
            let end = at + record.bytes().len();
            match kind.0 {
                _ if kind == RecordType::SAMPLE || kind.name().is_some() => match events.of(&record) {
                    Some(event) => {
                        let time = record.with_layout(&events.layouts[event as usize]).time();
                        self.last_time = time.filter(|&time| time != u64::MAX).unwrap_or(self.last_time);
                        self.newest = self.newest.max(self.last_time);
                        chunk.slots.push(Slot { time: self.last_time, offset: at as u32, event });
                    }
                    None => self.tally.strays += 1,
                },
                0 => return Stop::Damaged(at),
                outer::FINISHED_ROUND => {
                    self.promised = self.round;
                    self.round = self.newest;
                }
                outer::COMPRESSED | outer::COMPRESSED2 => return Stop::Compressed(at),
                outer::TRACING_DATA | outer::AUXTRACE => {
                    let size = outer::payload_size(&record);
                    if kind.0 == outer::AUXTRACE {
                        self.tally.aux_bytes = self.tally.aux_bytes.saturating_add(size);
                    }
                    return Stop::Payload { end, size };
                }
                outer::ATTR..=outer::LAST_OF_PERF => {}
                other if outer::SIMPLEPERF.contains(&other) => {}
                other => {
                    self.tally.unknown += 1;
                    if self.tally.unknown_types.len() < NAMED_TYPES {
                        self.tally.unknown_types.insert(other);
                    }
                }
            }
            at = end;
        }
    }
}

/// Where and why a scan stopped.
enum Stop {
    /// The bytes ran out, perhaps inside a record.
    Incomplete(usize),
    Damaged(usize),
    Compressed(usize),
    /// `size` bytes that are no records follow the record that ends at `end`.
    Payload {
        end: usize,
        size: u64,
    },
}

/// What is missing from a part whose last whole record ends at `position`.
pub(super) fn unread(part: &Part, position: u64) -> Option<String> {
    match part.end.checked_sub(position) {
        Some(0) => None,
        Some(left) => Some(format!(
            "its last whole record ends at byte {position}, and the {left} bytes from there on were left out"
        )),
        None => Some("it ends inside hardware trace or tracepoint data".into()),
    }
}

/// The doubts about all parts.
pub(super) fn doubts(streams: &[Stream<'_>]) -> Vec<Doubt> {
    let tallies = || streams.iter().map(|stream| &stream.tally);
    let summed =
        |kind, field: fn(&Tally) -> u64| Doubt::new(kind).amount(tallies().map(field).fold(0, u64::saturating_add));
    let types: BTreeSet<_> = tallies().flat_map(|tally| &tally.unknown_types).collect();
    let types: Vec<_> = types.iter().take(NAMED_TYPES).map(|kind| kind.to_string()).collect();
    let counted = [
        summed(Kind::UNKNOWN_RECORDS, |tally| tally.unknown).detail(types.join(", ")),
        summed(Kind::STRAY_SAMPLES, |tally| tally.strays),
        summed(Kind::AUX_DATA, |tally| tally.aux_bytes),
        summed(Kind::OUT_OF_ORDER, |tally| tally.late),
    ];
    let cuts = tallies().filter_map(|tally| Some(Doubt::new(Kind::CUT_SHORT).detail(tally.damage.as_ref()?)));
    cuts.chain(counted.into_iter().filter(|doubt| doubt.amount != Some(0))).collect()
}
