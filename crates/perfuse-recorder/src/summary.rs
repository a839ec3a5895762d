//! The accounts of a recording, and the doubts that follow from them.

use perfuse_records::doubt::{Doubt, Kind};
use std::time::Duration;

/// What became of the samples so far.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub(crate) tally: Tally,
    /// Notes that do not follow from the numbers.
    pub(crate) remarks: Vec<String>,
    pub(crate) cpu_time: Option<CpuTime>,
    pub(crate) stage_doubts: Vec<Doubt>,
}

macro_rules! tally {
    ($($field:ident),*) => {
        #[derive(Clone, Copy, Debug, Default)]
        pub(crate) struct Tally {
            $(pub(crate) $field: u64,)*
        }

        impl Tally {
            fn since(&self, earlier: &Self) -> Self {
                Self { $($field: self.$field.saturating_sub(earlier.$field),)* }
            }
        }
    };
}
tally!(samples, estimated, lost, dropped, missed, not_unwound, throttled, side_lost, wait_ns, blind_wait_ns);

/// The time that the samples of a clock stand for, beside the time that the targets ran.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuTime {
    pub(crate) sampled: Duration,
    pub(crate) used: Duration,
    pub(crate) period: Duration,
    pub(crate) user_only: bool,
}

impl Summary {
    /// The samples that were delivered.
    pub fn samples(&self) -> u64 {
        self.tally.samples
    }

    /// Of those, the [estimated](crate::model::Marker::ShortLived) ones.
    pub fn estimated(&self) -> u64 {
        self.tally.estimated
    }

    /// Of those delivered, the samples that lost their stacks to a full queue.
    pub fn not_unwound(&self) -> u64 {
        self.tally.not_unwound
    }

    /// The samples for which the kernel had no room in a ring.
    pub fn lost(&self) -> u64 {
        self.tally.lost
    }

    /// The samples for which the queue had no room at all.
    pub fn dropped(&self) -> u64 {
        self.tally.dropped
    }

    /// How often the kernel stopped sampling for the rest of a tick, because samples came too fast.
    pub fn throttled(&self) -> u64 {
        self.tally.throttled
    }

    /// The accounts of the time since an earlier summary of the same recorder.
    pub fn since(&self, earlier: &Self) -> Self {
        Self { tally: self.tally.since(&earlier.tally), ..self.clone() }
    }

    /// Every doubt: fallbacks, loss, throttling, and CPU time that was not sampled.
    pub fn doubts(&self) -> Vec<Doubt> {
        let notes = self.notes().into_iter().map(|note| Doubt::new(Kind::RECORDED_NOTE).detail(note));
        notes.chain(self.stage_doubts.iter().cloned()).collect()
    }

    /// Every doubt, as a sentence for the user: fallbacks, loss, throttling, and CPU time that was not sampled.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.remarks.clone();
        let Tally { samples, estimated, lost, dropped, not_unwound, throttled, side_lost, .. } = self.tally;
        let part = |count: u64| format!("{count} samples ({})", percent(count, samples + lost + dropped));
        let mut note = |count: u64, text: String| notes.extend((count > 0).then_some(text));
        let slower = "sample less often (-F, -c), or use frame pointers (--call-graph fp)";
        note(lost, format!("{} were lost because a ring was full; make it larger (-m), {slower}", part(lost)));
        note(dropped, format!("{} were lost because the recorder fell behind; {slower}", part(dropped)));
        note(not_unwound, format!("{} have no stack because unwinding fell behind; {slower}", part(not_unwound)));
        note(
            side_lost,
            format!(
                "{side_lost} records of mappings, names and switches were lost, so some names may be missing or stale"
            ),
        );
        note(
            throttled,
            format!(
                "the kernel throttled sampling {throttled} times, so busy moments have too few samples; sample less often"
            ),
        );
        note(
            estimated,
            format!(
                "{} are estimates, shown as [short-lived]: they stand for the measured CPU time of tasks that ended \
                 between samples, so they have a command but no function; a higher rate (-F) sees more of such tasks",
                part(estimated)
            ),
        );
        let Tally { missed, wait_ns, blind_wait_ns, .. } = self.tally;
        if missed > samples / 100 + 5 {
            notes.push(format!(
                "{missed} samples ({}) were never taken, because the kernel's timer fired too late: the rate is too high \
                 for this machine, or its host is busy",
                percent(missed, samples + missed)
            ));
        }
        if blind_wait_ns > wait_ns / 100 {
            notes.push(format!("{} of the time off the CPU has no stack", percent(blind_wait_ns, wait_ns)));
        }
        notes.extend(self.cpu_time.and_then(CpuTime::gap));
        notes
    }
}

impl CpuTime {
    fn gap(self) -> Option<String> {
        let missing = self.used.checked_sub(self.sampled)?;
        let cause = match self.user_only {
            true => "time in the kernel is not sampled",
            false => {
                "the rest went to short-lived tasks, to set-user-ID programs, or passed while the timer could not fire"
            }
        };
        (missing > self.used / 20 + self.period * 5).then(|| {
            format!(
                "{} of the CPU time was not sampled: the samples cover {:.3} s of {:.3} s; {cause}",
                percent(missing.as_micros() as u64, self.used.as_micros() as u64),
                self.sampled.as_secs_f64(),
                self.used.as_secs_f64(),
            )
        })
    }
}

fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        ..0.1 => "under 0.1%".into(),
        share => format!("{share:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_in_cpu_time_is_noted_only_above_the_noise() {
        let ms = Duration::from_millis;
        let gap =
            |sampled, used| CpuTime { sampled: ms(sampled), used: ms(used), period: ms(1), user_only: false }.gap();
        assert!(gap(6, 1200).unwrap().starts_with("99.5% of the CPU time was not sampled"));
        assert_eq!([gap(980, 1000), gap(1010, 1000), gap(0, 3)], [None, None, None]);
    }

    #[test]
    fn a_later_part_has_only_its_own_losses() {
        let at = |samples, lost| Summary { tally: Tally { samples, lost, ..Tally::default() }, ..Summary::default() };
        assert!(at(75, 25).notes()[0].starts_with("25 samples (25.0%) were lost"));
        assert!(at(200, 25).since(&at(75, 25)).notes().is_empty());
    }
}
