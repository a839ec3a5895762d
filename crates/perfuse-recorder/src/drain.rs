//! The thread that empties the rings. It only copies, and never waits for anything but the rings.

use crate::queue::{Batch, Item, Queue};
use crate::{Loss, LossCause, calls};
use perfuse::sample::{Clock, Entry, Sampler};
use rustc_hash::FxHashMap;
use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often to look for CPUs that have come online.
const HOTPLUG_PERIOD: Duration = Duration::from_millis(250);
/// The least room beyond the queue's limit for samples without stacks, and again for other records.
const RESERVE: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Drain {
    /// That of the samples is the first.
    pub(crate) samplers: Vec<Sampler>,
    pub(crate) queue: Arc<Queue>,
    /// Asks for a pass now.
    pub(crate) bell: PipeReader,
    pub(crate) clock: Clock,
    pub(crate) period: Duration,
    pub(crate) limit: usize,
}

/// Lets the reader know when this thread is gone, however it went.
struct Closer(Arc<Queue>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// How much each ring of samples had in its last two passes that found anything. Two, as a ring can fill up during a pass.
#[derive(Debug, Default)]
struct Levels {
    passes: u64,
    rings: FxHashMap<Option<u32>, (u64, [usize; 2])>,
}

impl Levels {
    fn observe<'a>(&mut self, chunks: impl Iterator<Item = (Option<u32>, &'a [u8])>) {
        self.passes += 1;
        for (cpu, bytes) in chunks.filter(|(_, bytes)| !bytes.is_empty()) {
            let (pass, level) = self.rings.entry(cpu).or_default();
            if std::mem::replace(pass, self.passes) != self.passes {
                *level = [level[1], 0];
            }
            level[1] += bytes.len();
        }
    }

    fn may_have_filled(&self, ring: usize) -> bool {
        self.rings.values().any(|(_, level)| level[0] + level[1] + usize::from(u16::MAX) >= ring)
    }
}

impl Drain {
    /// Runs until it is asked to stop, and gives the samplers back.
    pub(crate) fn run(mut self) -> Vec<Sampler> {
        let _closer = Closer(self.queue.clone());
        calls::be_prompt();
        let mut watched = [self.bell.as_raw_fd(), -1, -1, -1];
        for (fd, sampler) in watched[1..].iter_mut().zip(&self.samplers) {
            *fd = sampler.as_fd().as_raw_fd();
        }
        let (mut looked, mut levels) = (Instant::now(), Levels::default());
        let mut end = None;
        let ring = self.samplers[0].ring_bytes();
        loop {
            if calls::poll(watched, self.period) {
                _ = self.bell.read(&mut [0; 64]);
            }
            let (mut batch, queued) = self.queue.begin();
            batch.horizon = self.clock.now();
            let mut first_stream = 0;
            for (sampler, fd) in self.samplers.iter_mut().zip(&mut watched[1..]) {
                let streams = sampler.events().len();
                if *fd >= 0 && !empty(sampler, first_stream, &mut batch, queued, self.limit, &mut levels) {
                    *fd = -1;
                }
                first_stream += streams;
            }
            if looked.elapsed() >= HOTPLUG_PERIOD && !batch.last {
                looked = Instant::now();
                self.follow_cpus(&mut batch.notes);
            }
            batch.brimming = levels.may_have_filled(ring);
            batch.targets_ended = watched[1] < 0;
            // Time stops with the targets, or a slow reader's wait would push their last moments out of a flight recorder.
            if batch.targets_ended {
                end = batch.items.iter().map(|item| item.time).fold(end.unwrap_or(batch.horizon), u64::max).into();
            }
            batch.horizon = end.unwrap_or(batch.horizon);
            let last = batch.last;
            self.queue.push(batch);
            if last {
                return self.samplers;
            }
        }
    }

    fn follow_cpus(&mut self, notes: &mut Vec<String>) {
        let note =
            |cpu| format!("CPU {cpu} came online during the recording, and was not sampled for its first moments");
        for (index, sampler) in self.samplers.iter_mut().enumerate().rev() {
            match sampler.follow_cpus() {
                Ok(cpus) => notes.extend(cpus.into_iter().filter(|_| index == 0).map(note)),
                Err(error) => notes.push(format!("a CPU that came online is not sampled: {error}")),
            }
        }
    }
}

/// Copies all that is in a sampler's rings, and tells whether more can come.
fn empty(
    sampler: &mut Sampler,
    first_stream: usize,
    batch: &mut Batch,
    queued: usize,
    limit: usize,
    levels: &mut Levels,
) -> bool {
    match sampler.wait(Duration::ZERO) {
        Ok(Some(records)) => {
            if first_stream == 0 {
                levels.observe(records.chunks());
            }
            records.iter().for_each(|entry| copy(&entry, first_stream, batch, queued, limit));
            return true;
        }
        Ok(None) => {}
        Err(error) => batch.notes.push(format!("the recording ends early: {error}")),
    }
    false
}

fn copy(entry: &Entry, first_stream: usize, batch: &mut Batch, queued: usize, limit: usize) {
    let (raw, sample) = (entry.raw(), entry.sample());
    let (bytes, time, at) = (raw.bytes(), raw.time().unwrap_or(0), batch.bytes.len());
    let cpu = entry.ring_cpu().or_else(|| raw.sample_id().cpu).unwrap_or(0);
    let (excess, reserve) = ((queued + batch.size()).checked_sub(limit), RESERVE.max(limit / 4));
    let mut stripped = false;
    match sample.map(|sample| sample.user_stack().zip(sample.user_stack_capacity())) {
        None if excess >= Some(reserve + RESERVE) => return batch.side_dropped += 1,
        Some(_) if excess >= Some(reserve) => {
            return match batch.dropped.iter_mut().find(|loss| loss.cpu == cpu) {
                Some(loss) => loss.count += 1,
                None => batch.dropped.push(Loss { cpu, time, count: 1, cause: LossCause::Queue }),
            };
        }
        Some(Some((stack, capacity))) if capacity > 0 => {
            stripped = excess.is_some();
            compact(bytes, capacity, (!stripped).then_some(stack.len()), &mut batch.bytes);
        }
        _ => batch.bytes.extend_from_slice(bytes),
    }
    batch.items.push(Item { time, at, stream: (first_stream + entry.event()) as u32, cpu, stripped });
}

/// Copies a sample that ends in a stack dump, without the part of the dump that the kernel did not fill, or without the
/// dump. A word of spare room is kept where there was some, as it shows that the stack was not cut.
fn compact(record: &[u8], capacity: usize, used: Option<usize>, out: &mut Vec<u8>) {
    let (start, dump_at) = (out.len(), record.len() - 8 - capacity);
    let room = used.map_or(0, |used| capacity.min(used.next_multiple_of(8) + 8));
    out.extend_from_slice(&record[..dump_at + room]);
    out[start + dump_at - 8..][..8].copy_from_slice(&(room as u64).to_ne_bytes());
    if let Some(used) = used {
        out.extend_from_slice(&(used as u64).to_ne_bytes());
    }
    let size = (out.len() - start) as u16;
    out[start + 6..][..2].copy_from_slice(&size.to_ne_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse_records::{Layout, RawRecord, SampleBuilder};
    use perfuse_sys::*;

    #[test]
    fn only_a_ring_that_was_full_at_its_last_write_can_hide_a_loss() {
        let (mut levels, bytes) = (Levels::default(), vec![0; 1 << 19]);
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
        let (layout, dump, mut record) = (Layout::new(&attr), (0..=255).collect::<Vec<u8>>(), Vec::new());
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
