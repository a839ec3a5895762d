//! From the kernel's words to counts.
//!
//! A raw reading is the answers of all bundles, one after the other. Each word in it only grows, so readings are
//! subtracted word by word, and only the difference is scaled.

use super::plan::Source;
use super::site::{Bundle, Site};
use super::{Count, Counts, Doubt, Group};
use crate::{Result, Target};
use std::sync::atomic::Ordering::Relaxed;

/// Where the times are in a bundle's answer, which is the same for a lone event and a group.
pub(crate) const ENABLED: usize = 1;
pub(super) const RUNNING: usize = 2;

impl Group {
    /// The number of words in a raw reading.
    #[inline]
    pub(crate) fn raw_len(&self) -> usize {
        self.baseline.len()
    }

    /// Takes a raw reading.
    #[inline]
    pub(crate) fn read_raw(&self, words: &mut [u64]) -> Result<()> {
        if self.plain { self.read_bundle(&self.sites[0].bundles[0], words) } else { self.read_all(words) }
    }

    #[inline]
    pub(super) fn read_bundle(&self, bundle: &Bundle, answer: &mut [u64]) -> Result<()> {
        let length = bundle.descriptors[0].read(answer)?;
        if length != answer.len() {
            read_damaged(bundle, answer, length)?;
        }
        // An `exec` or the `prctl` may have done it.
        if !self.ever_enabled.load(Relaxed) && answer[ENABLED] > 0 {
            self.ever_enabled.store(true, Relaxed);
            self.enabled.store(true, Relaxed);
        }
        Ok(())
    }

    fn read_all(&self, words: &mut [u64]) -> Result<()> {
        if let Some(watch) = &self.watch {
            self.watch_doubts.store(watch.doubts(), Relaxed);
        }
        // The margin is for the difference between the two clocks.
        let due = self.stopwatch().map_or(0, |stopwatch| stopwatch.total().as_nanos() as u64);
        let due = due.saturating_sub(due / 200 + 2_000_000);
        for site in &self.sites {
            for bundle in &site.bundles {
                let answer = &mut words[bundle.offset..][..bundle.len()];
                self.read_bundle(bundle, answer)?;
                let mut witnessed = [0, answer[ENABLED]];
                if let Some(witness) = &site.witness {
                    witness.read(&mut witnessed)?;
                }
                if !site.is_thread() && witnessed[ENABLED] < due && bundle.doubts.load(Relaxed) == 0 {
                    bundle.doubts.store(Doubt::CpuWentOffline.bit(), Relaxed);
                }
            }
        }
        if let Some(switches) = &self.switches {
            let state = switches.current()?;
            for site in &self.sites {
                let totals = site.tap.as_ref().map(|tap| state.tally.of(tap)).unwrap_or_default();
                self.fill_in(site, words, totals.switches, totals.migrations);
            }
            words[self.raw_len() - 1] = state.rings.overflows;
        }
        Ok(())
    }

    /// Puts what was counted from switch records in the places that dummy events hold for it.
    pub(super) fn fill_in(&self, site: &Site, words: &mut [u64], switches: u64, migrations: u64) {
        for (index, member) in self.plan.members.iter().enumerate().filter(|(_, member)| member.is_derived()) {
            if let Some((bundle, position)) = self.parts_in(site, index).next() {
                words[bundle.value_at(position)] =
                    if member.source == Source::Switches { switches } else { migrations };
            }
        }
    }

    /// The bundles of a site that have a member, with its position in each.
    fn parts_in<'a>(&'a self, site: &'a Site, member: usize) -> impl Iterator<Item = (&'a Bundle, usize)> {
        site.bundles.iter().filter_map(move |bundle| {
            Some((bundle, self.plan.lanes[bundle.lane].parts.binary_search_by_key(&member, |part| part.member).ok()?))
        })
    }

    /// The same for all sites.
    pub(super) fn parts(&self, member: usize) -> impl Iterator<Item = (&Site, &Bundle, usize)> {
        self.sites
            .iter()
            .flat_map(move |site| self.parts_in(site, member).map(move |(bundle, position)| (site, bundle, position)))
    }

    /// Turns the raw reading in `counts` into the counts since `earlier`, and leaves the difference there.
    #[inline]
    pub(super) fn interpret(&self, earlier: &[u64], counts: &mut Counts) {
        for (word, earlier) in counts.words.iter_mut().zip(earlier) {
            *word = word.saturating_sub(*earlier);
        }
        if self.plain {
            let (words, shared) = (&counts.words, self.plain_doubts());
            let values = &words[self.sites[0].bundles[0].value_at(0)..];
            for ((count, &value), member) in counts.counts.iter_mut().zip(values).zip(&self.plan.members) {
                *count = Count::from_nanos(value, words[ENABLED], words[RUNNING]).with_doubts(shared | member.doubts);
            }
        } else {
            for (index, count) in counts.counts.iter_mut().enumerate() {
                *count = self.count_over(&self.sites, index, &counts.words);
            }
        }
    }

    /// One event's count in a difference of raw readings.
    #[inline]
    pub(crate) fn count_of(&self, index: usize, difference: &[u64]) -> Count {
        if !self.plain {
            return self.count_over(&self.sites, index, difference);
        }
        let value = difference[self.sites[0].bundles[0].value_at(index)];
        let doubts = self.plain_doubts() | self.plan.members[index].doubts;
        Count::from_nanos(value, difference[ENABLED], difference[RUNNING]).with_doubts(doubts)
    }

    #[inline]
    fn plain_doubts(&self) -> u32 {
        self.sites[0].bundles[0].doubts.load(Relaxed) | self.never_enabled()
    }

    /// No time at all is a true zero for a thread that slept, so it takes this to tell.
    #[inline]
    fn never_enabled(&self) -> u32 {
        if self.ever_enabled.load(Relaxed) { 0 } else { Doubt::NeverEnabled.bit() }
    }

    fn count_over(&self, sites: &[Site], index: usize, words: &[u64]) -> Count {
        let member = &self.plan.members[index];
        if member.error().is_some() {
            return Count::default().with_doubt(Doubt::Unavailable);
        }
        let mut total =
            Count::default().with_doubts(member.doubts | self.never_enabled() | self.watch_doubts.load(Relaxed));
        for site in sites {
            let mut turns = Turns::default();
            for (bundle, position) in self.parts_in(site, index) {
                let times = &words[bundle.offset..];
                turns.add(words[bundle.value_at(position)], times[ENABLED], times[RUNNING]);
                total = total.with_doubts(bundle.doubts.load(Relaxed));
            }
            let confined = member.confined && site.is_thread();
            if member.is_derived() && self.plan.cpus.is_none() {
                // Records come whether or not the group is on the PMU.
                total += Count::from_nanos(turns.raw, turns.enabled, turns.enabled);
            } else {
                total += turns.count(confined);
            }
        }
        let lost = member.is_derived() && self.switches.is_some() && words[self.raw_len() - 1] > 0;
        if lost { total.with_doubt(Doubt::RecordsLost) } else { total }
    }

    /// Splits a reading by the subjects of the sites.
    pub(super) fn split(&self, total: &Counts) -> Vec<(Target, Counts)> {
        let of = |sites: &[Site]| {
            let counts = (0..total.counts.len()).map(|index| self.count_over(sites, index, &total.words)).collect();
            (sites[0].subject.clone(), Counts { roster: self.roster.clone(), counts, words: Vec::new() })
        };
        self.sites.chunk_by(|a, b| a.subject == b.subject).map(of).collect()
    }
}

/// Makes what it can of an answer of `length` words that is short. The doubt stays for good: a pinned group that is enabled
/// again has missed an unknown time.
#[cold]
fn read_damaged(bundle: &Bundle, answer: &mut [u64], length: usize) -> Result<()> {
    if length == 0 {
        answer.fill(0);
        bundle.doubts.store(Doubt::PinnedFailed.bit(), Relaxed);
    } else {
        // Taking a CPU offline splits its groups, so the answer is the leader's alone.
        for (position, descriptor) in bundle.descriptors.iter().enumerate().skip(1) {
            let mut alone = [0; 3];
            descriptor.read(&mut alone)?;
            answer[3 + position] = alone[0];
        }
        bundle.doubts.store(Doubt::CpuWentOffline.bit(), Relaxed);
    }
    Ok(())
}

/// The parts of a thread's event for each CPU or type of core. They take turns within the same enabled time, so scaling
/// each by itself would count that time several times.
#[derive(Default)]
struct Turns {
    raw: u64,
    enabled: u64,
    running: u64,
    parts: u32,
}

impl Turns {
    fn add(&mut self, raw: u64, enabled: u64, running: u64) {
        self.raw = self.raw.saturating_add(raw);
        self.enabled = if self.parts == 0 { enabled } else { self.enabled.min(enabled) };
        self.running = self.running.saturating_add(running);
        self.parts += 1;
    }

    fn count(&self, confined: bool) -> Count {
        // The parts are switched and read one after the other, so their times agree only nearly.
        let slack = if self.parts > 1 { self.enabled / 1000 } else { 0 };
        let running = if self.running >= self.enabled - slack { self.running.max(self.enabled) } else { self.running };
        if confined {
            Count::confined(self.raw, self.enabled, running)
        } else {
            Count::from_nanos(self.raw, self.enabled, running)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::count::Status;

    fn sum(parts: &[(u64, u64, u64)], confined: bool) -> (Option<u64>, Status) {
        let mut turns = Turns::default();
        parts.iter().for_each(|&(raw, enabled, running)| turns.add(raw, enabled, running));
        (turns.count(confined).value(), turns.count(confined).status())
    }

    #[test]
    fn the_parts_for_each_type_of_core_are_added_before_any_scaling() {
        assert_eq!(sum(&[(900, 10_000, 7_500), (100, 10_004, 2_499)], false), (Some(1000), Status::Exact));
        assert_eq!(sum(&[(900, 10_000, 10_000), (0, 10_000, 0)], false), (Some(900), Status::Exact));
        assert_eq!(sum(&[(900, 10_000, 4_000), (100, 10_000, 1_000)], false), (Some(2000), Status::Scaled));
        assert_eq!(sum(&[(0, 10_000, 0), (0, 10_000, 0)], false), (None, Status::NotCounted));
    }

    #[test]
    fn one_type_of_core_alone_is_not_scaled_up() {
        assert_eq!(sum(&[(900, 10_000, 7_500)], true), (Some(900), Status::Partial));
        assert_eq!(sum(&[(0, 10_000, 0)], true), (None, Status::NotCounted));
    }
}
