//! Pairs sampled allocations with their frees, for what is held at the heap's peak and at the end.

use super::{Builder, Kept};
use crate::heap::HeapSizes;
use crate::model::{self, Activity, Amount};
use perfuse_recorder::model::{Allocation, Context, Sample};
use perfuse_records::Record;
use rustc_hash::FxHashMap;

/// The blocks of the processes that run.
#[derive(Debug, Default)]
pub(super) struct Heap {
    /// By process and by number. A forked child that frees a block of its parent's frees only its own copy.
    held: FxHashMap<u32, FxHashMap<u32, Block>>,
    size: u64,
    /// How many blocks there have been.
    blocks: u64,
    peak_size: u64,
    /// How many there had been at the peak.
    blocks_at_peak: u64,
    /// Those that were held at the peak, and are no longer.
    gone_since_peak: Vec<Block>,
    pub(super) sizes: HeapSizes,
}

#[derive(Clone, Debug)]
struct Block {
    /// Its place among all blocks, from 1.
    ordinal: u64,
    sample: Kept,
}

impl Heap {
    fn allocate(&mut self, number: u32, sample: Kept) {
        self.blocks += 1;
        self.size = self.size.saturating_add(sample.amount.period);
        self.sizes.note(sample.time, self.size);
        if self.size > self.peak_size {
            self.peak_size = self.size;
            self.blocks_at_peak = self.blocks;
            self.gone_since_peak.clear();
        }
        self.held.entry(sample.context.pid).or_default().insert(number, Block { ordinal: self.blocks, sample });
    }

    pub(super) fn free(&mut self, sample: &Sample, number: u32) {
        let block = sample.pid().and_then(|pid| self.held.get_mut(&pid)?.remove(&number));
        if let Some(block) = block {
            self.release(block);
            self.sizes.note(sample.time.unwrap_or(0), self.size);
        }
    }

    fn release(&mut self, block: Block) {
        self.size = self.size.saturating_sub(block.sample.amount.period);
        if block.ordinal <= self.blocks_at_peak {
            self.gone_since_peak.push(block);
        }
    }
}

impl Builder {
    pub(super) fn add_allocation(
        &mut self,
        sample: &Sample,
        mut first: model::Context,
        start: usize,
        block: Allocation,
    ) {
        first.activity = Activity::Allocating;
        let bytes = sample.values.first().map_or(0, |value| value.amount);
        let amount = Amount { period: bytes, occurrences: block.objects, is_certain: block.is_exact };
        let time = sample.time.unwrap_or(0);
        if block.block != 0 {
            let stack = self.batch.locations[start..].into();
            self.heap.allocate(block.block, Kept { context: first, stack, time, amount });
        }
        self.count(first, start, time, amount);
    }

    /// A process gives its heap back when it ends, or starts another program. Only the first leaves blocks held.
    pub(super) fn follow_heap(&mut self, record: &Record, time: Option<u64>, context: &Context) {
        let before = self.heap.size;
        match record {
            Record::Exit(exit) if !context.processes().is_alive(exit.pid) => self.end_process(exit.pid, context),
            Record::Comm(comm) if comm.exec => {
                let replaced = self.heap.held.remove(&comm.pid).unwrap_or_default();
                replaced.into_values().for_each(|block| self.heap.release(block));
            }
            _ => {}
        }
        if let Some(time) = time.filter(|_| self.heap.size != before) {
            self.heap.sizes.note(time, self.heap.size);
        }
    }

    fn end_process(&mut self, pid: u32, context: &Context) {
        let mut left: Vec<_> = self.heap.held.remove(&pid).unwrap_or_default().into_values().collect();
        left.sort_unstable_by_key(|block| block.ordinal);
        for block in left {
            self.count_held(&block, peak_event(context) + 1);
            self.heap.release(block);
        }
    }

    /// Counts what was held at the peak, and what still is.
    pub(super) fn finish_heap(&mut self, context: &Context) {
        let mut running: Vec<_> = self.heap.held.keys().copied().collect();
        running.sort_unstable();
        running.into_iter().for_each(|pid| self.end_process(pid, context));
        let mut at_peak = std::mem::take(&mut self.heap.gone_since_peak);
        at_peak.sort_unstable_by_key(|block| block.ordinal);
        at_peak.iter().for_each(|block| self.count_held(block, peak_event(context)));
    }

    fn count_held(&mut self, block: &Block, event: u32) {
        self.count_kept(&block.sample, model::Context { event, repeat: true, ..block.sample.context });
    }
}

/// The events of what is held come after those of the source.
fn peak_event(context: &Context) -> u32 {
    context.events().len() as u32
}
