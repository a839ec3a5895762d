//! The heap's size over time.

use crate::event::HeapPart;
use crate::model::Profile;
use perfuse_records::text;
use serde::Serialize;

/// With more points than this, neighbours are merged.
const MOST_POINTS: usize = 2048;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BAR_COLUMNS: u64 = 60;

/// The estimated size of the heaps of all processes that were running, from a time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HeapSize {
    /// On the recording's clock.
    pub time_ns: u64,
    /// The estimate.
    pub bytes: u64,
}

/// Of each slot of time it keeps the largest size and the last, so that neither a peak nor a fall is lost.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeapSizes {
    points: Vec<HeapSize>,
    /// The slots are 2 to this many nanoseconds.
    slot_bits: u32,
}

impl HeapSizes {
    pub(crate) fn note(&mut self, time_ns: u64, bytes: u64) {
        let time_ns = self.points.last().map_or(time_ns, |last| last.time_ns.max(time_ns));
        self.push(HeapSize { time_ns, bytes });
        while self.points.len() > MOST_POINTS {
            self.slot_bits += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.push(point));
        }
    }

    fn push(&mut self, new: HeapSize) {
        let slot = new.time_ns >> self.slot_bits;
        let in_slot = self.points.iter().rev().take_while(|point| point.time_ns >> self.slot_bits == slot).count();
        let largest = self.points.drain(self.points.len() - in_slot..).max_by_key(|point| point.bytes);
        self.points.extend(largest.filter(|largest| largest.bytes > new.bytes));
        self.points.push(new);
    }
}

impl Profile {
    /// The heap's size over time, if allocations were sampled. Filters other than that of time do not change it.
    pub fn heap_sizes(&self) -> &[HeapSize] {
        &self.heap_sizes.points
    }

    /// The totals of the heap and a picture of its size, as lines of text.
    pub(crate) fn heap_summary(&self) -> Option<String> {
        let sizes = self.heap_sizes();
        let peak = sizes.iter().rev().max_by_key(|size| size.bytes)?;
        let start = sizes[0].time_ns;
        let span = sizes[sizes.len() - 1].time_ns - start;
        let bar = |column: u64| {
            let count_before =
                |column| sizes.partition_point(|size| size.time_ns - start <= span / BAR_COLUMNS * column);
            let largest = sizes[count_before(column) - 1..count_before(column + 1)].iter().map(|size| size.bytes).max();
            let height = largest.unwrap_or(0) as f64 / peak.bytes.max(1) as f64;
            BARS[(height * (BARS.len() - 1) as f64).round() as usize]
        };
        let bars: String = (0..BAR_COLUMNS).map(bar).collect();
        let [span, until_peak] = [span, peak.time_ns - start].map(text::duration);
        let mut summary = format!(
            "The heap over {span}, with a peak of {} after {until_peak}:\n\n  {bars}\n",
            text::size(peak.bytes)
        );
        let has_samples = |part| self.events().any(|event| event.heap == Some(part));
        if has_samples(HeapPart::Allocated) && has_samples(HeapPart::Peak) && !has_samples(HeapPart::Live) {
            summary += "\nNo sampled allocation was still held at the end.\n";
        }
        Some(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_keeps_its_peak_and_its_end() {
        let mut sizes = HeapSizes::default();
        (0..1_000_000).for_each(|time| sizes.note(time * 1000, if time == 123_457 { 999 } else { time % 100 }));
        assert!(sizes.points.len() <= MOST_POINTS && sizes.points.is_sorted_by_key(|point| point.time_ns));
        assert!(sizes.points.contains(&HeapSize { time_ns: 123_457_000, bytes: 999 }));
        assert_eq!(sizes.points.last(), Some(&HeapSize { time_ns: 999_999_000, bytes: 99 }));
    }
}
