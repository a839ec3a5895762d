//! The samples over time, summed in buckets that are about a pixel wide.

use super::packed::Packed;
use crate::model::{Moment, Profile};
use serde_json::{Value, json};

const MOST_BUCKETS: u64 = 2000;

/// Packs the samples of each bucket and then the waits, and describes the buckets; `null` if there are no times.
pub(super) fn pack(profile: &Profile, numbers: &mut Packed) -> Value {
    let event =
        |moment: &Moment| &profile.events[profile.context(&profile.entries[moment.entry as usize]).event as usize];
    // A wait is recorded when it ends.
    let begin =
        |moment: &Moment| moment.time.saturating_sub(if event(moment).is_off_cpu() { moment.period } else { 0 });
    let start = profile.timeline.iter().map(begin).min().unwrap_or(0);
    let span = profile.timeline.iter().map(|moment| moment.time - start).max().unwrap_or(0);
    if span == 0 {
        return Value::Null;
    }
    let round = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let width = round.into_iter().find(|width| span / width < MOST_BUCKETS).unwrap_or(u64::MAX);

    let mut buckets = vec![Vec::new(); (span / width) as usize + 1];
    let mut waits = Vec::new();
    for moment in &profile.timeline {
        let first = (begin(moment) - start) / width;
        let last = (moment.time - start) / width;
        if first == last { buckets[first as usize].push(moment) } else { waits.push(moment) }
    }
    let same_entry = |a: &&Moment, b: &&Moment| a.entry == b.entry;
    buckets.iter_mut().for_each(|bucket| bucket.sort_unstable_by_key(|sample| sample.entry));
    let sizes: Vec<_> = buckets.iter().map(|bucket| bucket.chunk_by(same_entry).count()).collect();
    sizes.iter().for_each(|&size| numbers.count(size));

    // The period that most samples have is left out: 0 stands for that of the cell before, per sample.
    let mut usual = 0;
    for bucket in &buckets {
        let mut before = 0;
        for cell in bucket.chunk_by(same_entry) {
            let samples = cell.len() as u64;
            let period = cell.iter().fold(0, |sum, sample| sample.period.saturating_add(sum));
            numbers.number((cell[0].entry - before).into());
            numbers.number(samples);
            numbers.number(if samples.checked_mul(usual) == Some(period) { 0 } else { period.saturating_add(1) });
            before = cell[0].entry;
            usual = period / samples;
        }
    }
    numbers.count(waits.len());
    for wait in waits {
        [wait.entry.into(), begin(wait) - start, wait.time - begin(wait)].into_iter().for_each(|it| numbers.number(it));
    }
    json!({"width": width, "buckets": buckets.len(), "span": span})
}
