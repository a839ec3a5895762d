//! How many events a sample stands for.

use std::collections::HashMap;
use std::fmt;

use perfuse_records::Sample;

use crate::Header;
use crate::events::Events;

/// Works out which events a sample counts for, and with what weight, as perf does.
///
/// Most samples count for their own event, by their period. Under leader sampling (`-e '{a,b}:S'`) a sample carries the
/// running totals of a whole group, and counts for each member by what that has gained since the sample before.
#[doc(hidden)]
pub struct Periods {
    events: Events,
    rules: Vec<Rule>,
    /// The last total of each id, and of each thread where threads have their own.
    totals: HashMap<(u64, Option<u32>), u64>,
    shares: Vec<(usize, u64)>,
}

/// How the samples of one event are weighed.
#[derive(Clone, Copy)]
struct Rule {
    /// The weight of a sample that states none.
    period: u64,
    per_thread: bool,
}

impl Periods {
    /// Starts from before the first sample of a recording.
    pub fn new(header: &Header) -> Self {
        let attrs = header.events.iter().map(|event| &event.attr);
        let rules = attrs.map(|attr| Rule {
            period: if attr.freq() { 1 } else { attr.sample_period.max(1) },
            per_thread: attr.inherit(),
        });
        Self { events: Events::new(header), rules: rules.collect(), totals: HashMap::new(), shares: Vec::new() }
    }

    /// The events that a sample of `event` counts for, each with its period. Give it every sample, in time order.
    #[inline]
    pub fn shares(&mut self, event: usize, sample: &Sample<'_>) -> &[(usize, u64)] {
        self.shares.clear();
        let Rule { period, per_thread } =
            self.rules.get(event).copied().unwrap_or(Rule { period: 1, per_thread: false });
        match sample.counts().filter(|counts| counts.iter().any(|count| count.id.is_some())) {
            None => self.shares.push((event, sample.period().unwrap_or(period))),
            Some(counts) => {
                for count in counts.iter() {
                    let Some((id, member)) = count.id.and_then(|id| Some((id, self.events.by_id(id)?))) else {
                        continue;
                    };
                    let before =
                        self.totals.insert((id, sample.tid().filter(|_| per_thread)), count.value).unwrap_or(0);
                    // A total that fell belongs to a new thread with an old number.
                    let gain = count.value.checked_sub(before).unwrap_or(count.value);
                    if gain != 0 {
                        self.shares.push((member as usize, gain));
                    }
                }
            }
        }
        &self.shares
    }
}

impl fmt::Debug for Periods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periods").finish_non_exhaustive()
    }
}
