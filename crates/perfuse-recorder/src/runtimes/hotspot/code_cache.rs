//! Which blob was at an address at the time of a sample.
//!
//! The JVM frees code and uses its place again. A blob that is seen both before a sample and after it was there all
//! along. One that is first seen afterwards is refused if there is any sign that it has taken another's place since.

use super::blob::{Blob, Kind};
use super::bytes::at;
use super::counter::Counter;
use super::layout::{HeapLayout, Layout};
use crate::runtimes::Memory;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_HEAPS: u32 = 8;
/// A hop leads back up to 254 segments.
const MAX_HOPS: usize = 2048;
const FREE_SEGMENT: u8 = 0xff;
const MAX_WEIGHT: usize = 16 << 20;
/// A blob that ran this shortly before a sample may be the one that the sample ran.
const RECENT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct CodeCache {
    memory: Memory,
    layout: Layout,
    heaps: Vec<Heap>,
    collections: Counter,
    /// By their starts. None overlap.
    known: BTreeMap<u64, Known>,
    weight: usize,
    newest_compile_id: u32,
}

#[derive(Debug)]
struct Heap {
    range: Range<u64>,
    segment_map: u64,
    log2_segment_size: u32,
}

#[derive(Debug)]
struct Known {
    blob: Arc<Blob>,
    /// When it was first seen, if it may have replaced another only just before.
    not_before: Option<Instant>,
    last_seen: Instant,
}

impl CodeCache {
    pub(super) fn new(memory: &Memory, layout: &Layout, collections: Counter) -> Option<Self> {
        let list = memory.u64(layout.heap.list_address)?;
        let length = memory.u32(at(list, layout.heap.list_length)).filter(|&length| length <= MAX_HEAPS)?;
        let data = memory.u64(at(list, layout.heap.list_data))?;
        let heaps =
            (0..length as usize).map(|index| Heap::read(memory, &layout.heap, memory.u64(at(data, 8 * index))?));
        Some(Self {
            memory: memory.clone(),
            layout: *layout,
            heaps: heaps.collect::<Option<_>>()?,
            collections,
            known: BTreeMap::new(),
            weight: 0,
            newest_compile_id: 0,
        })
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.range.contains(&address))
    }

    pub(super) fn blob(&mut self, address: u64, taken: Instant) -> Option<Arc<Blob>> {
        self.collections.poll_after(&self.memory, taken)?;
        if let Some((_, known)) = self.known.range_mut(..=address).next_back()
            && known.blob.range.contains(&address)
            && known.is_in_place_after(&self.memory, &self.layout, taken)
        {
            return known.blob_at(taken);
        }
        self.load(address, taken)
    }

    #[cold]
    fn load(&mut self, address: u64, taken: Instant) -> Option<Arc<Blob>> {
        let block = self.heaps.iter().find(|heap| heap.range.contains(&address))?.block(&self.memory, address)?;
        let blob = Blob::read(&self.memory, &self.layout, block).filter(|blob| blob.range.contains(&address))?;
        let now = Instant::now();
        if !blob.is_in_place(&self.memory, &self.layout) {
            return None;
        }
        self.collections.poll(&self.memory)?;
        // Collections of the old generation free code. What replaces it is newer than all that has run before.
        let compile_id = blob.identity.compile_id;
        let may_follow_collection = compile_id > self.newest_compile_id && !self.collections.is_still_since(taken);
        let replaces_recent = self.evict(&blob.range).is_some_and(|last_seen| last_seen + RECENT > taken);
        let not_before = (may_follow_collection || replaces_recent).then(Instant::now);
        if not_before.is_none() {
            self.newest_compile_id = self.newest_compile_id.max(compile_id);
        }

        if self.weight > MAX_WEIGHT {
            self.known.clear();
            self.weight = 0;
        }
        self.weight += blob.weight();
        let known = Known { blob: Arc::new(blob), not_before, last_seen: now };
        self.known.entry(block).or_insert(known).blob_at(taken)
    }

    /// Forgets the blobs that overlap a range, and returns when any of them was last seen.
    fn evict(&mut self, range: &Range<u64>) -> Option<Instant> {
        let mut last_seen = None;
        while let Some((&start, known)) = self.known.range(..range.end).next_back()
            && known.blob.range.end > range.start
        {
            last_seen = last_seen.max(Some(known.last_seen));
            self.weight -= known.blob.weight();
            self.known.remove(&start);
        }
        last_seen
    }
}

impl Known {
    fn is_in_place_after(&mut self, memory: &Memory, layout: &Layout, time: Instant) -> bool {
        if self.last_seen >= time || matches!(self.blob.kind, Kind::Interpreter) {
            return true;
        }
        let now = Instant::now();
        let is_in_place = self.blob.is_in_place(memory, layout);
        if is_in_place {
            self.last_seen = now;
        }
        is_in_place
    }

    fn blob_at(&self, time: Instant) -> Option<Arc<Blob>> {
        self.not_before.is_none_or(|first| first <= time).then(|| Arc::clone(&self.blob))
    }
}

impl Heap {
    fn read(memory: &Memory, layout: &HeapLayout, heap: u64) -> Option<Self> {
        Some(Self {
            range: memory.u64(at(heap, layout.start))?..memory.u64(at(heap, layout.end))?,
            segment_map: memory.u64(at(heap, layout.segment_map))?,
            log2_segment_size: memory.u32(at(heap, layout.log2_segment_size)).filter(|&log2| log2 < 16)?,
        })
    }

    /// The start of the block that holds an address. For each segment the map has a byte that leads back towards it.
    fn block(&self, memory: &Memory, address: u64) -> Option<u64> {
        let mut segment = (address - self.range.start) >> self.log2_segment_size;
        for _ in 0..MAX_HOPS {
            match memory.array(self.segment_map.wrapping_add(segment))? {
                [0] => return Some(self.range.start + (segment << self.log2_segment_size)),
                [FREE_SEGMENT] => return None,
                [hop] => segment = segment.checked_sub(hop.into())?,
            }
        }
        None
    }
}
