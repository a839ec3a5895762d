//! The doubts that are a share of an event's samples.

use perfuse_records::doubt::{Doubt, Kind};

/// The least share that is worth a doubt.
const NOTABLE_SHARE: f64 = 0.02;

/// How many of an event's samples a doubt concerns.
pub(crate) struct Affected<'a> {
    pub(crate) event: &'a str,
    pub(crate) amount: u64,
    pub(crate) samples: u64,
}

/// Replaces the doubts of a kind by one for each event of which a notable share is affected. The causes and cures that
/// came with the recording are kept.
pub(crate) fn derive_doubts<'a>(doubts: &mut Vec<Doubt>, kind: Kind, events: impl Iterator<Item = Affected<'a>>) {
    let given: Vec<_> = doubts.extract_if(.., |doubt| doubt.kind == kind).collect();
    for Affected { event, amount, samples } in events {
        let known = given.iter().find(|doubt| doubt.event.as_ref().is_none_or(|name| name == event));
        let doubt = known.cloned().unwrap_or(Doubt::new(kind)).event(event).part(amount, samples);
        if doubt.share().is_some_and(|share| share >= NOTABLE_SHARE) {
            doubts.push(doubt);
        }
    }
}
