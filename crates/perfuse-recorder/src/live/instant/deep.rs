//! What to copy of a stack that is deeper than its dump.
//!
//! All of this is a forecast from earlier samples. A wrong one costs time or leaves a stack truncated; it gives no frame.

use perfuse_stacks::MachineFrame;
use std::fs;
use std::ops::Range;
use std::time::{Duration, Instant};

/// Nothing is copied of a stack that is larger than this.
const MAX_STACK: u64 = 1 << 20;
/// What is kept at each end of a frame, where its return address and saved registers are.
const MARGIN: u64 = 1 << 10;
/// A smaller hole saves less than the system call that it adds.
const MIN_HOLE: u64 = 32 << 10;
const MAX_HOLES: usize = 8;
/// A root that is further than this from the end of its mapping shares that with other things, as a coroutine's does.
const MAX_ABOVE_ROOT: u64 = 64 << 10;
const MAX_PATIENCE: u32 = 512;
/// What has not been needed for this long is forgotten.
const NEEDED_FOR: Duration = Duration::from_secs(10);

/// When a sample last needed something, if one has. It is coarse, so that it seldom changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LastNeeded(Option<Instant>);

impl LastNeeded {
    pub(super) fn ever(self) -> bool {
        self.0.is_some()
    }

    pub(super) fn has_lapsed(self) -> bool {
        self.0.is_some_and(|time| time.elapsed() >= NEEDED_FOR)
    }

    pub(super) fn renew(&mut self) {
        if self.0.is_none_or(|time| time.elapsed() >= NEEDED_FOR / 10) {
            self.0 = Some(Instant::now());
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct DeepStack {
    mapping: Range<u64>,
    /// The stack pointers that it serves. The copy goes up to the end.
    span: Range<u64>,
    holes: Vec<Hole>,
    /// In how many samples a hole must have been seen to be left out.
    patience: u32,
    needed: LastNeeded,
}

/// The inside of a large frame, which unwinding does not read.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Hole {
    range: Range<u64>,
    seen: u32,
}

impl DeepStack {
    /// The stack of a running thread.
    pub(super) fn find(tid: u32, sp: u64) -> Option<Self> {
        let maps = fs::read(format!("/proc/{tid}/task/{tid}/maps")).ok()?;
        Some(Self::new(mapping_around(&String::from_utf8_lossy(&maps), sp)?, sp))
    }

    fn new(mapping: Range<u64>, sp: u64) -> Self {
        let span = mapping.start..mapping.end.min(sp.saturating_add(MAX_STACK));
        Self { mapping, span, holes: Vec::new(), patience: 1, needed: LastNeeded::default() }
    }

    pub(super) fn serves(&self, sp: u64) -> bool {
        self.span.contains(&sp)
    }

    pub(super) fn end(&self) -> u64 {
        self.span.end
    }

    pub(super) fn needed(&self) -> LastNeeded {
        self.needed
    }

    /// What to copy for a sample that has this dump.
    pub(super) fn parts(&self, dump: &Range<u64>) -> Vec<Range<u64>> {
        if self.span.end - dump.start > MAX_STACK || dump.end >= self.span.end {
            return Vec::new();
        }
        // A word may lie across the end of the dump.
        let mut start = dump.end.saturating_sub(8).max(dump.start);
        let mut parts = Vec::new();
        for hole in self.holes.iter().filter(|hole| hole.seen >= self.patience) {
            // A thread that is inside the hole has other frames there.
            if hole.range.start > dump.start {
                parts.push(start..hole.range.start.min(self.span.end));
                start = start.max(hole.range.end);
            }
        }
        parts.push(start..self.span.end);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// Learns from a sample that was cut although memory was copied up to `copied_to`, with or without holes.
    pub(super) fn was_cut(&mut self, dump: &Range<u64>, copied_to: u64) {
        // An unwinder that has gone astray may ask for memory above a stack that is all there.
        if dump.end >= self.mapping.end {
            return;
        }
        if self.mapping.end - dump.start <= MAX_STACK || self.span.end < self.mapping.end {
            self.needed.renew();
        }
        if copied_to < self.span.end {
            return;
        }
        if self.holes.iter().any(|hole| hole.seen >= self.patience) {
            self.holes.clear();
            self.patience = MAX_PATIENCE.min(self.patience * 8);
        } else {
            self.span.end = self.mapping.end;
        }
    }

    /// Learns from a sample that reached its root by way of a copy.
    pub(super) fn was_whole(&mut self, frames: &[MachineFrame]) {
        let Some(pointers) = frames.iter().map(|frame| frame.sp).collect::<Option<Vec<_>>>() else { return };
        self.learn_frames(&pointers);
    }

    fn learn_frames(&mut self, pointers: &[u64]) {
        let (Some(&leaf), Some(&root)) = (pointers.first(), pointers.last()) else { return };
        if !pointers.is_sorted() || root >= self.mapping.end {
            return;
        }
        self.needed.renew();
        self.span.end = self.mapping.end.min(root.saturating_add(MARGIN));
        if self.mapping.end - root > MAX_ABOVE_ROOT && self.span.start == self.mapping.start {
            self.span.start = self.span.start.max(leaf.saturating_sub(root - leaf));
        }

        self.holes.retain(|hole| !pointers.iter().any(|sp| hole.range.contains(sp)));
        for frame in pointers.windows(2).filter(|frame| frame[1] - frame[0] >= MIN_HOLE + 2 * MARGIN) {
            let range = frame[0] + MARGIN..frame[1] - MARGIN;
            let place = self.holes.partition_point(|hole| hole.range.end <= range.start);
            if let Some(hole) = self.holes.get_mut(place).filter(|hole| hole.range.start < range.end) {
                hole.range = hole.range.start.max(range.start)..hole.range.end.min(range.end);
                hole.seen = self.patience.min(hole.seen + 1);
            } else if self.holes.len() < MAX_HOLES {
                self.holes.insert(place, Hole { range, seen: 1 });
            }
        }
    }
}

/// The mapping that holds an address. The main thread's stack includes the room that it can grow into.
fn mapping_around(maps: &str, address: u64) -> Option<Range<u64>> {
    let mut previous_end = 0;
    for line in maps.lines() {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let start = if line.ends_with(" [stack]") { previous_end } else { u64::from_str_radix(start, 16).ok()? };
        let end = u64::from_str_radix(end, 16).ok()?;
        if (start..end).contains(&address) {
            return Some(start..end);
        }
        previous_end = end;
    }
    None
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init, reason = "lists of one range are meant")]
mod tests {
    use super::*;

    const K: u64 = 1 << 10;
    const TOP: u64 = 8192 * K;

    fn dump(depth: u64) -> Range<u64> {
        TOP - depth..TOP - depth + 64 * K
    }

    #[test]
    fn the_main_stack_reaches_down_to_the_mapping_before_it() {
        let maps = "1000-2000 r--p 0 fe:00 7 /a b\n3000-5000 rw-p 0 00:00 0\n9000-a000 rw-p 0 00:00 0   [stack]\n";
        let found = [0x2800, 0x3000, 0x8000].map(|address| mapping_around(maps, address));
        assert_eq!(found, [None, Some(0x3000..0x5000), Some(0x5000..0xa000)]);
    }

    #[test]
    fn a_large_frame_is_left_out_until_that_cuts_a_stack() {
        let dump = dump(600 * K);
        let mut stack = DeepStack::new(0..TOP, dump.start);
        assert_eq!(stack.parts(&dump), [dump.end - 8..TOP]);
        let frames = [dump.start, dump.start + 100 * K, TOP - 10 * K, TOP - 4 * K];
        stack.learn_frames(&frames);
        assert_eq!(stack.parts(&dump), [dump.start + 99 * K..dump.start + 101 * K, TOP - 11 * K..TOP - 3 * K]);

        stack.was_cut(&dump, stack.end());
        for _ in 0..8 {
            assert_eq!(stack.parts(&dump), [dump.end - 8..TOP - 3 * K]);
            stack.learn_frames(&frames);
        }
        assert_eq!(stack.parts(&dump).len(), 2);
    }

    #[test]
    fn a_stack_over_the_limit_is_tried_once() {
        let deep = dump(2048 * K);
        let mut stack = DeepStack::new(0..TOP, deep.start);
        assert_eq!(stack.parts(&deep), [deep.end - 8..deep.start + MAX_STACK]);
        stack.was_cut(&deep, stack.end());
        assert_eq!(stack.parts(&deep), []);
        assert_eq!(stack.parts(&dump(100 * K)), [TOP - 36 * K - 8..TOP]);
    }

    #[test]
    fn a_stack_that_fits_its_dump_is_not_needed() {
        let mut stack = DeepStack::new(0..TOP, TOP - K);
        stack.was_cut(&(TOP - K..TOP), TOP);
        assert!(!stack.needed().ever());
    }

    #[test]
    fn a_coroutine_does_not_make_its_neighbours_pay() {
        let sp = 4096 * K;
        let mut stack = DeepStack::new(0..TOP, sp);
        stack.learn_frames(&[sp, sp + 30 * K, sp + 60 * K, sp + 90 * K]);
        let served = [sp - 100 * K, sp - 50 * K, sp + 100 * K].map(|sp| stack.serves(sp));
        assert_eq!(served, [false, true, false]);
    }
}
