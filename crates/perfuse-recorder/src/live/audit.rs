//! The checks at the end of a recording, against the kernel's own totals.

use super::delivery::Delivery;
use super::streams::{self, Role, Samplers, Stream, Timer};
use super::summary::Account;
use crate::model::{EventInfo, Loss, LossCause, Sink};
use perfuse::sample::Tally;
use perfuse_records::doubt::{Doubt, Kind};
use std::io;

/// Less time than this, in nanoseconds, says nothing of an event.
const NOTICEABLE: u64 = 10_000_000;

/// What the kernel has counted of each stream of samples.
#[derive(Debug)]
pub(super) struct Totals<'a> {
    samplers: &'a Samplers,
    streams: &'a [Stream],
    tallies: Vec<Tally>,
}

impl<'a> Totals<'a> {
    pub(super) fn read(samplers: &'a Samplers, streams: &'a [Stream]) -> Self {
        Self { samplers, streams, tallies: samplers.samples.control().tallies().unwrap_or_default() }
    }

    fn of(&self, event: usize) -> impl Iterator<Item = (Role, &Tally)> {
        let with_role = self.tallies.iter().map(|tally| (self.streams[tally.event()].role, tally));
        with_role.filter(move |(role, _)| role.event() == Some(event))
    }

    /// A loss is announced with the next record that fits, whichever event's that is, so the last ones are not announced
    /// at all. The totals have them all, by event.
    pub(super) fn settle_losses(
        &self,
        delivery: &mut Delivery,
        ring_was_full: bool,
        time: u64,
        sink: &mut dyn Sink,
    ) -> io::Result<()> {
        let side_band = self.samplers.side_band.lost().map_or(0, |lost| lost.records());
        delivery.summary.side_band_lost = delivery.summary.side_band_lost.max(side_band);
        let announced = delivery.summary.lost();
        if self.tallies.iter().any(|tally| tally.lost().is_none()) {
            if announced > 0 {
                delivery.raise(Doubt::new(Kind::LOSS_UNCOUNTED), sink);
            }
            return Ok(());
        }

        let events = delivery.stages.context.events();
        let lost_by = |event| self.of(event).map(|(role, tally)| role.samples_in(tally.lost().unwrap_or(0))).sum();
        let mut totals: Vec<u64> = (0..events.len()).map(lost_by).collect();
        let mut unannounced = totals.iter().sum::<u64>().saturating_sub(announced);
        // Newer kernels add to the totals the ticks that a clock's timer has missed, which no ring would have saved.
        if !ring_was_full {
            for event in (0..events.len()).filter(|&event| events[event].is_clock()) {
                let missed = totals[event].min(unannounced);
                delivery.summary.accounts[event].missed = missed;
                totals[event] -= missed;
                unannounced -= missed;
            }
        }
        delivery.lost(0, Loss { cpu: 0, time, count: unannounced, cause: LossCause::Kernel }, sink)?;
        if totals.iter().sum::<u64>() == delivery.summary.lost() {
            delivery.summary.accounts.iter_mut().zip(totals).for_each(|(account, lost)| account.lost = lost);
        }
        Ok(())
    }

    /// The doubt about an event that was not on the PMU for all of the targets' CPU time, or counted nothing there.
    pub(super) fn check_schedule(&self, index: usize, event: &EventInfo, cpu_time: Option<u64>) -> Option<Doubt> {
        if !streams::uses_pmu(event.attr()) {
            return None;
        }
        if self.of(index).any(|(_, tally)| tally.count().is_none()) {
            return Some(Doubt::new(Kind::SAMPLER_EVICTED).event(event.name()));
        }
        // An event's parts, for kinds of core and sizes of dump, take turns.
        let running: u64 = self.of(index).map(|(_, tally)| tally.time_running().as_nanos() as u64).sum();
        if running > NOTICEABLE && self.of(index).all(|(_, tally)| tally.count() == Some(0)) {
            return Some(Doubt::new(Kind::EVENT_SILENT).event(event.name()).amount(running));
        }
        let cpu_time = cpu_time?;
        let missing = cpu_time.saturating_sub(running);
        (missing > cpu_time / 10 + NOTICEABLE)
            .then(|| Doubt::new(Kind::SAMPLED_PART_TIME).event(event.name()).part(missing, cpu_time))
    }
}

/// The doubt about CPU time that a clock's samples do not cover. Losses have doubts of their own.
pub(super) fn check_cpu_time(timer: Timer, account: &Account, cpu_time: u64) -> Option<Doubt> {
    let sampled = (account.periods() + account.estimated).saturating_mul(timer.period);
    let missing = cpu_time.checked_sub(sampled)?;
    let kind = if timer.is_user_only { Kind::KERNEL_TIME_UNSAMPLED } else { Kind::TIME_UNSAMPLED };
    (missing > cpu_time / 20 + timer.period.saturating_mul(5))
        .then(|| Doubt::new(kind).event(&account.event).part(missing, cpu_time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_in_cpu_time_is_a_doubt_only_above_the_noise() {
        let gap = |taken, cpu_time| {
            let account = Account { taken, ..Account::default() };
            check_cpu_time(Timer { period: 1, is_user_only: false }, &account, cpu_time).and_then(|doubt| doubt.amount)
        };
        assert_eq!([gap(6, 1200), gap(980, 1000), gap(1010, 1000), gap(0, 3)], [Some(1194), None, None, None]);
    }
}
