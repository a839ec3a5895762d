//! The samples in time order.

use super::packed::Packed;
use crate::model::{Moment, Profile};
use serde_json::{Value, json};

/// The page's unit of time.
const MICROSECOND: u64 = 1000;
/// With more samples than this, those of one stack are summed over short slots of time, so that the page stays small.
const MOST_SAMPLES: usize = 2_000_000;
const MOST_SLOTS: u64 = 2000;

/// Packs the samples, and describes their times in nanoseconds; `null` if there are no times. `entries` are those
/// of the profile, in the page's order.
pub(super) fn pack(profile: &Profile, entries: &[u32], numbers: &mut Packed) -> Value {
    let is_wait = |moment: &Moment| {
        profile.events[profile.context(&profile.entries[moment.entry as usize]).event as usize].is_off_cpu()
    };
    // A wait is recorded when it ends.
    let begin = |moment: &Moment| moment.time.saturating_sub(if is_wait(moment) { moment.period } else { 0 });
    let heap_times = || profile.heap_sizes().iter().map(|size| size.time_ns).filter(|_| !profile.timeline.is_empty());
    let start = profile.timeline.iter().map(begin).chain(heap_times()).min().unwrap_or(0);
    let span = profile.timeline.iter().map(|moment| moment.time).chain(heap_times()).max().unwrap_or(0) - start;
    if span < MICROSECOND {
        numbers.count(0);
        return Value::Null;
    }
    let slot = slot(profile.timeline.len(), span);
    let rounded = |moment: &Moment| {
        let unit = if is_wait(moment) { MICROSECOND } else { slot };
        Moment { time: (moment.time - start) / unit * unit, ..*moment }
    };
    let mut moments: Vec<_> = profile.timeline.iter().map(rounded).collect();
    moments.sort_by_key(|moment| (moment.time, moment.entry));
    let rows = || moments.chunk_by(|a, b| a.time == b.time && a.entry == b.entry && !is_wait(a));

    let mut renumbered = vec![0; entries.len()];
    (0u64..).zip(entries).for_each(|(number, &entry)| renumbered[entry as usize] = number);
    numbers.count(rows().count());
    let mut time = 0;
    let mut amounts = [0, 0];
    for row in rows() {
        let period = row.iter().fold(0, |sum, sample| sample.period.saturating_add(sum));
        let before = std::mem::replace(&mut amounts, [row.len() as u64, period]);
        numbers.number((row[0].time - time) / MICROSECOND);
        // Most rows have the samples and the period of the one before; the lowest bit says that this one has its own.
        numbers.number(renumbered[row[0].entry as usize] << 1 | u64::from(amounts != before));
        if amounts != before {
            amounts.into_iter().for_each(|amount| numbers.number(amount));
        }
        time = row[0].time;
    }
    let heap = profile.heap_sizes().iter().map(|size| json!({"time": size.time_ns - start, "bytes": size.bytes}));
    json!({"span": span, "slot": slot, "heap": heap.collect::<Vec<_>>()})
}

/// A round number of nanoseconds, within which the order of samples is not kept.
fn slot(samples: usize, span: u64) -> u64 {
    let mut round = (3..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    round.find(|slot| samples <= MOST_SAMPLES || span / slot < MOST_SLOTS).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_recording_is_summed_in_slots() {
        let minute = 60_000_000_000;
        assert_eq!(slot(MOST_SAMPLES, minute), MICROSECOND);
        assert_eq!(slot(MOST_SAMPLES + 1, minute), 50_000_000);
    }
}
