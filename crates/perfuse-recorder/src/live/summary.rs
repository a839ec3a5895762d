//! The accounts of a recording, and the doubts that follow from them.

use perfuse_records::doubt::{self, Doubt, Kind};

/// What became of the samples so far.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub(super) accounts: Vec<Account>,
    pub(super) side_band_lost: u64,
    /// The doubts that do not follow from the accounts.
    pub(super) raised: Vec<Doubt>,
}

macro_rules! account {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// What became of one event's samples.
        #[derive(Clone, Debug, Default)]
        pub(super) struct Account {
            pub(super) event: String,
            $($(#[$doc])* pub(super) $field: u64,)*
        }

        impl Account {
            fn since(&self, earlier: &Self) -> Self {
                Self { event: self.event.clone(), $($field: self.$field.saturating_sub(earlier.$field),)* }
            }
        }
    };
}

account! {
    /// Those that the kernel took and the recorder read.
    taken,
    delivered,
    /// Those that were delivered only to say something of others.
    marks,
    /// Of those delivered, the estimates for short-lived tasks.
    estimated,
    /// Of those delivered, the ones that stand for time on a CPU which the clock did not sample.
    filled_in,
    /// Of those delivered, the ones whose dumps had no room in the queue.
    not_unwound,
    /// Those that had no room in a ring.
    lost,
    /// Those that had no room in the queue.
    dropped,
    /// The periods that a clock's timer passed over.
    missed,
    throttled,
    wait_ns,
    stackless_wait_ns,
    /// Of the waits that got the stack of another.
    borrowed_wait_ns,
}

impl Account {
    /// The periods of a clock that some sample or loss stands for, estimates apart.
    pub(super) fn periods(&self) -> u64 {
        self.taken + self.lost + self.dropped + self.missed
    }

    fn doubts(&self) -> impl Iterator<Item = Doubt> {
        let all = self.delivered + self.marks + self.lost + self.dropped;
        let of_samples = |kind, count| (count > 0).then(|| Doubt::new(kind).part(count, all));
        let timer_was_late = self.missed > self.delivered / 100 + 5;
        let waits_lack_stacks = self.stackless_wait_ns > self.wait_ns / 100;
        let doubts = [
            of_samples(Kind::LOST, self.lost),
            of_samples(Kind::DROPPED, self.dropped),
            of_samples(Kind::NOT_UNWOUND, self.not_unwound),
            of_samples(Kind::SHORT_LIVED, self.estimated),
            (self.throttled > 0).then(|| Doubt::new(Kind::THROTTLED).amount(self.throttled)),
            timer_was_late.then(|| Doubt::new(Kind::TIMER_LATE).part(self.missed, all + self.missed)),
            waits_lack_stacks.then(|| Doubt::new(Kind::WAITS_WITHOUT_STACK).part(self.stackless_wait_ns, self.wait_ns)),
            (self.borrowed_wait_ns > 0)
                .then(|| Doubt::new(Kind::WAITS_SAMPLED).part(self.borrowed_wait_ns, self.wait_ns)),
        ];
        doubts.into_iter().flatten().map(|doubt| doubt.event(&self.event))
    }
}

impl Summary {
    fn total(&self, field: fn(&Account) -> u64) -> u64 {
        self.accounts.iter().map(field).sum()
    }

    /// The samples that were delivered.
    pub fn samples(&self) -> u64 {
        self.total(|account| account.delivered)
    }

    /// Of those, the [estimated](crate::model::Marker::ShortLived) ones.
    #[doc(hidden)]
    pub fn estimated(&self) -> u64 {
        self.total(|account| account.estimated)
    }

    /// Of those delivered, the samples that lost their stacks to a full queue.
    #[doc(hidden)]
    pub fn not_unwound(&self) -> u64 {
        self.total(|account| account.not_unwound)
    }

    /// The samples for which the kernel had no room in a ring.
    pub fn lost(&self) -> u64 {
        self.total(|account| account.lost)
    }

    /// The samples for which the queue had no room at all.
    pub fn dropped(&self) -> u64 {
        self.total(|account| account.dropped)
    }

    /// How often the kernel stopped sampling for the rest of a tick, because samples came too fast.
    #[doc(hidden)]
    pub fn throttled(&self) -> u64 {
        self.total(|account| account.throttled)
    }

    /// The accounts of the time since an earlier summary of the same recorder.
    #[doc(hidden)]
    pub fn since(&self, earlier: &Self) -> Self {
        let mut part = self.clone();
        for (account, earlier) in part.accounts.iter_mut().zip(&earlier.accounts) {
            *account = account.since(earlier);
        }
        part.side_band_lost = self.side_band_lost.saturating_sub(earlier.side_band_lost);
        part
    }

    /// Every doubt: fallbacks, loss, throttling, and CPU time that was not sampled.
    pub fn doubts(&self) -> Vec<Doubt> {
        let side_band = (self.side_band_lost > 0).then(|| Doubt::new(Kind::SIDE_BAND_LOST).amount(self.side_band_lost));
        self.raised.iter().cloned().chain(self.accounts.iter().flat_map(Account::doubts)).chain(side_band).collect()
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        doubt::notes(&self.doubts())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn account(event: &str, delivered: u64, lost: u64) -> Account {
        Account { event: event.into(), delivered, lost, ..Account::default() }
    }

    #[test]
    fn a_share_is_of_one_events_samples() {
        let summary =
            Summary { accounts: vec![account("many", 9000, 0), account("few", 25, 75)], ..Summary::default() };
        assert_eq!(summary.doubts(), [Doubt::new(Kind::LOST).event("few").part(75, 100)]);
    }

    #[test]
    fn a_later_part_has_only_its_own_losses() {
        let at = |delivered| Summary { accounts: vec![account("cpu-clock", delivered, 25)], ..Summary::default() };
        let part = at(200).since(&at(75));
        assert_eq!((part.samples(), part.doubts()), (125, vec![]));
    }
}
