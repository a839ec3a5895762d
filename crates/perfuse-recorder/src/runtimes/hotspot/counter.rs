//! The JVM's counts of the events that free code and classes. They tell whether what is read after a sample is still
//! what the sample ran.

use super::bytes::{Fields, at};
use super::layout::Statics;
use crate::runtimes::Memory;
use std::time::Instant;

/// In the format of the `hsperfdata` files.
const FIRST_ENTRY: usize = 24;
const ENTRY_COUNT: usize = 28;
const ENTRY_LENGTH: usize = 0;
const ENTRY_NAME: usize = 4;
const ENTRY_DATA: usize = 16;
const ENTRY_HEADER_SIZE: usize = 20;
const MAX_ENTRIES: u32 = 1024;

/// The sum of a few counts.
#[derive(Debug)]
pub(super) struct Counter {
    addresses: Vec<u64>,
    value: u32,
    polled: Instant,
    /// When the present value was first seen, unless it is the initial one.
    changed: Option<Instant>,
}

impl Counter {
    /// Of the collections that can free code. Collector 0 is the young generation's, which does not.
    pub(super) fn old_collections(memory: &Memory, statics: &Statics) -> Option<Self> {
        Self::new(memory, statics, &["sun.gc.collector.1.invocations", "sun.gc.collector.2.invocations"])
    }

    pub(super) fn unloaded_classes(memory: &Memory, statics: &Statics) -> Option<Self> {
        Self::new(memory, statics, &["java.cls.unloadedClasses"])
    }

    /// With `-XX:-UsePerfData` all collections are counted instead. Code or a class that is running can be freed only by
    /// one that has yet to begin.
    fn new(memory: &Memory, statics: &Statics, names: &[&str]) -> Option<Self> {
        let heap = memory.u64(statics.collected_heap_address).filter(|&heap| heap != 0)?;
        let addresses = perf_data(memory, statics, names).filter(|found| !found.is_empty());
        let addresses = addresses.unwrap_or_else(|| vec![at(heap, statics.total_collections)]);
        let mut counter = Self { addresses, value: 0, polled: Instant::now(), changed: None };
        counter.poll(memory).map(|()| counter)
    }

    pub(super) fn poll(&mut self, memory: &Memory) -> Option<()> {
        let now = Instant::now();
        let value = self.addresses.iter().try_fold(0u32, |sum, &count| Some(sum.wrapping_add(memory.u32(count)?)))?;
        self.polled = now;
        if value != self.value {
            self.value = value;
            self.changed = Some(Instant::now());
        }
        Some(())
    }

    /// Reads the count, unless that has been done since `time`.
    pub(super) fn poll_after(&mut self, memory: &Memory, time: Instant) -> Option<()> {
        if self.polled < time { self.poll(memory) } else { Some(()) }
    }

    /// Whether the count has stood still from `time` until it was last read.
    pub(super) fn is_still_since(&self, time: Instant) -> bool {
        self.changed.is_none_or(|changed| changed <= time)
    }
}

/// The addresses of the JVM's performance counters that have these names.
fn perf_data(memory: &Memory, statics: &Statics, names: &[&str]) -> Option<Vec<u64>> {
    let prologue = memory.u64(statics.perf_memory_address)?;
    let mut entry = prologue.wrapping_add(memory.u32(at(prologue, FIRST_ENTRY))?.into());
    let mut addresses = Vec::new();
    for _ in 0..memory.u32(at(prologue, ENTRY_COUNT))?.min(MAX_ENTRIES) {
        let header = Fields::read(memory, entry, ENTRY_HEADER_SIZE)?;
        let part = |field| Some(entry.wrapping_add(header.u32(field)?.into()));
        let Some(name) = memory.c_string(part(ENTRY_NAME)?, 128) else { break };
        if names.iter().any(|wanted| wanted.as_bytes() == name) {
            addresses.push(part(ENTRY_DATA)?);
        }
        entry = part(ENTRY_LENGTH)?;
    }
    Some(addresses)
}
