//! When the readers rest although some stack is deeper than its dump.
//!
//! Every sample wakes them, which at a high rate takes a tenth of the program's time or more. That is too much where only
//! a stray sample is deep, as in a compiler that has gone on to generate code. The end of a rest costs the deep samples of
//! a few milliseconds, so each rest takes a longer lull than the last.

/// At this rate and below, the readers cost little and never rest.
const USUAL_RATE: u64 = 2500;
/// A deep sample makes up for this many shallow ones.
const WORTH: u64 = 200;
/// How far ahead the shallow ones must be for the first lull.
const FIRST_LULL: u64 = 2000;
/// They get no further ahead than by so many deep samples, which in quick succession end it.
const STRAYS: u64 = 4;

#[derive(Debug)]
pub(in crate::live) struct Lull {
    /// How far the shallow samples are ahead, once there has been a deep one.
    lead: Option<u64>,
    required: u64,
    is_on: bool,
}

impl Lull {
    /// For so many samples a second on a CPU.
    pub(in crate::live) fn new(rate: u64) -> Self {
        Self { lead: None, required: if rate > USUAL_RATE { FIRST_LULL } else { u64::MAX }, is_on: false }
    }

    pub(in crate::live) fn is_on(&self) -> bool {
        self.is_on
    }

    /// Takes note of a sample, and tells whether a lull has begun or ended with it.
    pub(in crate::live) fn changes_with(&mut self, is_deep: bool) -> bool {
        let lead = match self.lead {
            lead if is_deep => lead.unwrap_or(0).saturating_sub(WORTH),
            Some(lead) => self.required.min(lead + 1),
            None => return false,
        };
        self.lead = Some(lead);
        let changes = if self.is_on { self.required - lead >= STRAYS * WORTH } else { lead == self.required };
        if changes && self.is_on {
            self.required = self.required.saturating_mul(4);
        }
        self.is_on ^= changes;
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The samples at which a lull begins or ends, if `deep` in a row of every 10,000 are deep.
    fn changes(rate: u64, deep: u32) -> Vec<u32> {
        let mut lull = Lull::new(rate);
        (0..100_000).filter(|sample| lull.changes_with(sample % 10_000 < deep)).collect()
    }

    #[test]
    fn readers_rest_only_at_high_rates_and_through_strays() {
        assert_eq!(changes(999, 1), [0; 0]);
        assert_eq!(changes(10_000, 3), [2002]);
        assert_eq!(changes(10_000, 100), [2099, 10_003, 18_099, 20_003]);
    }
}
