//! Where one CPU's readings wait for their samples.

use super::lock;
use super::wakings::Waking;
use crate::stages::Capture;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// A reader leaves alone a sample that is older than this many nanoseconds, and nobody waits longer for it.
pub(super) const MAX_DELAY: u64 = 10_000_000;
/// Of the readings of all CPUs.
const MAX_BYTES: usize = 32 << 20;

/// A capture that has yet to be vouched for.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) tid: u32,
    /// Of the samples that it is for. A thread is sampled once more as the reader displaces it, if waits are recorded.
    pub(super) times: RangeInclusive<u64>,
    /// When all had been read.
    pub(super) ended: u64,
    /// The top of the stack was still as in the dump.
    pub(super) matches_dump: bool,
    pub(super) waking: Waking,
    pub(super) capture: Capture,
}

impl Reading {
    fn bytes(&self) -> usize {
        let stack: usize = self.capture.beyond.iter().map(|region| region.bytes.capacity()).sum();
        size_of::<Self>() + stack + self.capture.probed.as_deref().map_or(0, size_of_val)
    }
}

#[derive(Debug, Default)]
pub(super) struct Outboxes {
    by_cpu: Mutex<FxHashMap<u32, Arc<Outbox>>>,
    bytes: Arc<AtomicUsize>,
}

impl Outboxes {
    pub(super) fn of(&self, cpu: u32) -> Arc<Outbox> {
        let new = || Arc::new(Outbox { state: Mutex::default(), all_bytes: self.bytes.clone() });
        lock(&self.by_cpu).entry(cpu).or_insert_with(new).clone()
    }
}

#[derive(Debug)]
pub(super) struct Outbox {
    state: Mutex<State>,
    all_bytes: Arc<AtomicUsize>,
}

#[derive(Debug, Default)]
struct State {
    /// Oldest first.
    readings: VecDeque<Reading>,
    /// The time from which samples may yet get a reading, while there is a reader.
    pending_from: Option<u64>,
}

impl Outbox {
    pub(super) fn has_room(&self) -> bool {
        self.all_bytes.load(Ordering::Relaxed) < MAX_BYTES
    }

    pub(super) fn push(&self, reading: Reading) {
        self.all_bytes.fetch_add(reading.bytes(), Ordering::Relaxed);
        lock(&self.state).readings.push_back(reading);
    }

    pub(super) fn set_pending_from(&self, time: Option<u64>) {
        lock(&self.state).pending_from = time;
    }

    pub(super) fn is_pending(&self, time: u64) -> bool {
        lock(&self.state).pending_from.is_some_and(|from| from <= time)
    }

    /// The reading for a sample. Those for earlier samples are dropped.
    pub(super) fn take(&self, tid: u32, time: u64) -> Option<Reading> {
        let readings = &mut lock(&self.state).readings;
        while readings.front().is_some_and(|reading| *reading.times.end() < time) {
            self.remove(readings, 0);
        }
        let mut begun = readings.iter().take_while(|reading| *reading.times.start() <= time);
        let index = begun.position(|reading| reading.tid == tid && reading.times.contains(&time))?;
        if *readings[index].times.end() == time { self.remove(readings, index) } else { Some(readings[index].clone()) }
    }

    fn remove(&self, readings: &mut VecDeque<Reading>, index: usize) -> Option<Reading> {
        let reading = readings.remove(index)?;
        self.all_bytes.fetch_sub(reading.bytes(), Ordering::Relaxed);
        Some(reading)
    }
}
