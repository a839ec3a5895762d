//! The thread that empties the rings. It only copies, and never waits for anything but the rings.

use super::budget::Budgets;
use super::instant::{Pace, Readers};
use super::queue::{Batch, Queue, Tag};
use super::streams::{Role, Samplers, Stream};
use super::tops::{StackDump, Tops};
use super::young::YoungTasks;
use super::{Control, Heap, priority};
use perfuse::sample::{Clock, Entry, Sampler};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Record, RecordType};
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often to look for CPUs that have come online.
const HOTPLUG_PERIOD: Duration = Duration::from_millis(250);
/// The least room beyond the queue's limit for samples without stacks, and again for other records.
const RESERVE: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Drain {
    pub(super) samplers: Samplers,
    pub(super) copier: Copier,
    pub(super) queue: Arc<Queue>,
    pub(super) control: Control,
    /// An eventfd that asks for a pass now.
    pub(super) requests: Arc<OwnedFd>,
    pub(super) clock: Clock,
    pub(super) pace: Pace,
    pub(super) readers: Option<Readers>,
    pub(super) heap: Option<Heap>,
}

/// Lets the reader know when this thread is gone, however it went.
pub(super) struct CloseOnDrop(pub(super) Arc<Queue>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Drain {
    /// Runs until it is asked to stop, and gives the samplers back.
    pub(super) fn run(mut self) -> Samplers {
        let _close = CloseOnDrop(self.queue.clone());
        priority::raise();
        let mut levels = FillLevels::default();
        let mut cpus_checked = Instant::now();
        let mut side_band_goes_on = true;
        // Time stops with the targets, or a slow reader's wait would push their last moments out of a flight recorder.
        let mut end = None;
        loop {
            self.wait(end.is_none(), side_band_goes_on);
            let mut batch = self.queue.begin();
            let now = self.clock.now();
            self.copier.queued = self.queue.bytes();

            let Samplers { samples, side_band, .. } = &mut self.samplers;
            let mut empty = || end.is_none() && self.copier.empty(samples, 0, Some(&mut levels), &mut batch);
            let samples_go_on = match &self.heap {
                Some(heap) => heap.around_pass(empty),
                None => empty(),
            };
            let sample_bytes = batch.records.bytes.len();
            side_band_goes_on =
                side_band_goes_on && self.copier.empty(side_band, samples.events().len(), None, &mut batch);
            self.pace.saw_side_band(batch.records.bytes.len() - sample_bytes);
            if !samples_go_on {
                end = batch.records.spans.iter().map(|span| span.time).chain([end.unwrap_or(now)]).max();
            }
            batch.progress.horizon = end.unwrap_or(now);
            batch.progress.young_factor = self.copier.young.as_ref().and_then(YoungTasks::running_factor);
            batch.progress.waits_were_sparse = self.copier.budgets.as_ref().is_some_and(|it| it.sparse().waits);
            batch.progress.targets_ended = !samples_go_on;
            batch.progress.ring_was_full = levels.may_have_filled(samples.ring_bytes());
            if batch.progress.is_last {
                self.readers = None;
                self.heap.iter().for_each(Heap::release);
                self.queue.push(batch);
                return self.samplers;
            }

            batch.doubts.extend(self.switch_events().err().map(failure));
            batch.doubts.extend(self.keep_to_budgets(now).err().map(failure));
            if let Some(readers) = &mut self.readers {
                batch.doubts.extend(readers.update(&self.samplers.samples).err().map(failure));
            }
            if cpus_checked.elapsed() >= HOTPLUG_PERIOD {
                cpus_checked = Instant::now();
                self.follow_cpus(&mut batch.doubts);
            }
            self.queue.push(batch);
        }
    }

    /// Waits for a ring, a request or the read period. A sampler that has ended is always readable, so it is left out.
    fn wait(&self, for_samples: bool, for_side_band: bool) {
        let has_readers = self.readers.as_ref().is_some_and(Readers::are_on);
        // Each sample that wakes a reader also wakes whoever polls its ring.
        let for_samples = for_samples && !(has_readers && self.samplers.is_roomy);
        let for_side_band = for_side_band && !self.pace.ignores_side_band();
        let descriptors = [
            Some(self.requests.as_fd()),
            for_samples.then(|| self.samplers.samples.as_fd()),
            for_side_band.then(|| self.samplers.side_band.as_fd()),
        ];
        let mut watched: Vec<_> =
            descriptors.into_iter().flatten().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let may_need_readers = self.readers.as_ref().is_some_and(Readers::may_be_needed);
        let period = self.pace.period(may_need_readers || self.queue.is_prompt());
        // A signal only makes the pass an early one.
        _ = rustix::event::poll(&mut watched, Timespec::try_from(period).ok().as_ref());
        if !watched[0].revents().is_empty() {
            _ = rustix::io::read(&self.requests, &mut [0; 8]);
        }
    }

    fn switch_events(&mut self) -> perfuse::Result<()> {
        match self.copier.young.as_mut().and_then(|young| young.end_pass(self.clock.now())) {
            Some(on) => self.control.sample_young_tasks(on),
            None => self.control.repeat_change(),
        }
    }

    fn keep_to_budgets(&mut self, now: u64) -> perfuse::Result<()> {
        let Some(budgets) = &mut self.copier.budgets else { return Ok(()) };
        let before = budgets.sparse();
        budgets.end_pass(now);
        if budgets.sparse() == before { Ok(()) } else { self.control.set_sparse(budgets.sparse()) }
    }

    fn follow_cpus(&mut self, doubts: &mut Vec<Doubt>) {
        doubts.extend(self.samplers.side_band.follow_cpus().err().map(failure));
        let cpus = self.samplers.samples.follow_cpus().unwrap_or_else(|error| {
            doubts.push(failure(error));
            Vec::new()
        });
        if let Some(readers) = &mut self.readers {
            doubts.extend(readers.maintain(&self.samplers.samples, !cpus.is_empty()).err().map(failure));
        }
        doubts.extend(cpus.into_iter().map(|cpu| Doubt::new(Kind::CPU_SAMPLED_LATE).amount(cpu.into())));
    }
}

pub(super) fn failure(error: perfuse::Error) -> Doubt {
    Doubt::new(Kind::SAMPLING_FAILED).detail(error)
}

/// Copies records into batches, as far as the queue has room.
#[derive(Debug)]
pub(super) struct Copier {
    streams: Vec<Stream>,
    young: Option<YoungTasks>,
    /// If there are sparse events.
    budgets: Option<Budgets>,
    tops: Arc<Tops>,
    limit: usize,
    /// The bytes that were in the queue when the pass began.
    queued: usize,
}

impl Copier {
    pub(super) fn new(streams: Vec<Stream>, tops: Arc<Tops>, limit: usize) -> Self {
        let young = streams.iter().find_map(|stream| match stream.role {
            Role::Young { factor } => Some(YoungTasks::new(factor)),
            _ => None,
        });
        let is_sparse = |stream: &Stream| {
            matches!(stream.role, Role::Leaving { switches: 2.., .. } | Role::Returning { has_stack: false, .. })
        };
        let budgets = streams.iter().any(is_sparse).then(Budgets::default);
        Self { streams, young, budgets, tops, limit, queued: 0 }
    }

    /// Takes all that is in a sampler's rings, and tells whether more can come.
    fn empty(
        &mut self,
        sampler: &mut Sampler,
        first_stream: usize,
        levels: Option<&mut FillLevels>,
        batch: &mut Batch,
    ) -> bool {
        let records = match sampler.wait(Duration::ZERO) {
            Ok(Some(records)) => records,
            Ok(None) => return false,
            Err(error) => {
                batch.doubts.push(failure(error));
                return false;
            }
        };
        if let Some(levels) = levels {
            levels.observe(records.chunks());
        }
        for entry in &records {
            let stream = first_stream + entry.event();
            if let Some(budgets) = &mut self.budgets {
                budgets.spend(self.streams[stream].role, entry.ring_cpu().unwrap_or(0));
            }
            if self.is_wanted(&entry, stream) {
                self.copy(&entry, stream, batch);
            }
        }
        true
    }

    fn is_wanted(&mut self, entry: &Entry, stream: usize) -> bool {
        let Some(young) = &mut self.young else { return true };
        if entry.raw().kind() == RecordType::EXIT
            && let Ok(Record::Exit(task)) = entry.parse()
        {
            young.exited(task.tid);
        }
        let Some(sample) = entry.sample() else { return true };
        let tid = sample.tid().unwrap_or(0);
        match self.streams[stream].role {
            Role::Sampled { event: 0 } => young.keeps_usual(tid, sample.time().unwrap_or(0)),
            Role::Young { .. } => young.keeps_fast(tid),
            _ => true,
        }
    }

    fn copy(&self, entry: &Entry, stream: usize, batch: &mut Batch) {
        let raw = entry.raw();
        let sample = entry.sample();
        let time = raw.time().unwrap_or(0);
        let cpu = entry.ring_cpu().or_else(|| raw.sample_id().cpu).unwrap_or(0);
        let tag = Tag::new(stream as u32, cpu);

        let excess = (self.queued + batch.size()).checked_sub(self.limit);
        let reserve = RESERVE.max(self.limit / 4) + if sample.is_some() { 0 } else { RESERVE };
        if excess >= Some(reserve) {
            *batch.dropped.entry(tag).or_default() += 1;
            return;
        }
        match sample.and_then(|sample| sample.user_stack().zip(sample.user_stack_capacity())) {
            // One word is a return address, which pairs a call's start with its end.
            Some((dump, capacity)) if capacity > 8 => {
                let is_stripped = excess.is_some();
                let stack = sample.as_ref().and_then(StackDump::of);
                let needed = stack.map_or(dump.len(), |stack| self.tops.needed(stack));
                let tag = Tag { is_stripped, trimmed: (dump.len() - needed) as u16, ..tag };
                let used = (!is_stripped).then_some(needed);
                batch.records.push_with(time, tag, |out| compact(raw.bytes(), capacity, used, out));
            }
            _ => batch.records.push(time, tag, raw.bytes()),
        }
    }
}

/// Copies a sample that ends in a stack dump, without the part of the dump that the kernel did not fill, or without the
/// dump. A word of spare room is kept where there was some, as it shows that the stack was not cut.
fn compact(record: &[u8], capacity: usize, used: Option<usize>, out: &mut Vec<u8>) {
    let start = out.len();
    let dump_at = record.len() - 8 - capacity;
    let room = used.map_or(0, |used| capacity.min(used.next_multiple_of(8) + 8));
    out.extend_from_slice(&record[..dump_at + room]);
    out[start + dump_at - 8..][..8].copy_from_slice(&(room as u64).to_ne_bytes());
    if let Some(used) = used {
        out.extend_from_slice(&(used as u64).to_ne_bytes());
    }
    let size = (out.len() - start) as u16;
    out[start + 6..][..2].copy_from_slice(&size.to_ne_bytes());
}

/// How much each ring of samples had in its last two passes that found anything. Two, as a ring can fill up during a pass.
#[derive(Debug, Default)]
struct FillLevels {
    passes: u64,
    rings: FxHashMap<Option<u32>, FillLevel>,
}

#[derive(Debug, Default)]
struct FillLevel {
    last_pass: u64,
    last: usize,
    before: usize,
}

impl FillLevels {
    fn observe<'a>(&mut self, chunks: impl Iterator<Item = (Option<u32>, &'a [u8])>) {
        self.passes += 1;
        for (cpu, bytes) in chunks.filter(|(_, bytes)| !bytes.is_empty()) {
            let level = self.rings.entry(cpu).or_default();
            if level.last_pass != self.passes {
                *level = FillLevel { last_pass: self.passes, last: 0, before: level.last };
            }
            level.last += bytes.len();
        }
    }

    fn may_have_filled(&self, ring_bytes: usize) -> bool {
        self.rings.values().any(|level| level.before + level.last + usize::from(u16::MAX) >= ring_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_records::{Layout, RawRecord, SampleBuilder};
    use perfuse_sys::*;

    #[test]
    fn only_a_ring_that_was_full_at_its_last_write_can_hide_a_loss() {
        let mut levels = FillLevels::default();
        let bytes = vec![0; 1 << 19];
        let mut pass = |chunks: &[(u32, usize)]| {
            levels.observe(chunks.iter().map(|&(cpu, size)| (Some(cpu), &bytes[..size])));
            levels.may_have_filled(1 << 20)
        };
        assert!(!pass(&[(0, 1 << 19), (1, 1 << 19)]));
        assert!(pass(&[(0, 1 << 18), (0, 1 << 18)]));
        assert!(pass(&[(0, 0), (1, 100)]));
        assert!(!pass(&[(0, 100)]));
    }

    #[test]
    fn a_compacted_sample_keeps_its_stack_and_whether_it_was_cut() {
        let mut attr = perf_event_attr::default();
        attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_STACK_USER;
        let layout = Layout::new(&attr);
        let dump: Vec<u8> = (0..=255).collect();
        let mut record = Vec::new();
        SampleBuilder::new().ip(7).user_stack(&dump).encode(&layout, &mut record).unwrap();
        for (used, room) in [(Some(0), 8), (Some(13), 24), (Some(250), 256), (Some(256), 256), (None, 0)] {
            let mut out = vec![0; 8];
            compact(&record, 256, used, &mut out);
            let raw = RawRecord::new(&out[8..], &layout).unwrap();
            let sample = raw.as_sample().unwrap().unwrap();
            assert_eq!((raw.bytes().len(), sample.ip()), (out.len() - 8, Some(7)));
            assert_eq!(
                (sample.user_stack(), sample.user_stack_capacity()),
                (Some(&dump[..used.unwrap_or(0)]), Some(room))
            );
        }
    }
}
