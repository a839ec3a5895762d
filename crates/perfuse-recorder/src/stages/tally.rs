//! What was amiss with the stacks of one event's samples.

use super::unwind::{Origin, Outcome};
use crate::model::Stack;
use crate::runtimes::Coverage;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use perfuse_stacks::Stop;
use rustc_hash::FxHashMap;

/// Truncated stacks are worth a doubt from one in so many.
const NOTABLE: u64 = 50;

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    samples: u64,
    /// Precise samples whose registers and stack are of different moments.
    skidded: u64,
    without_language_frames: u64,
    approximate: u64,
    /// The truncated stacks whose cause is known.
    stops: FxHashMap<Stop, u64>,
}

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, stack: &Stack, outcome: Outcome) {
        self.samples += 1;
        self.skidded += u64::from(outcome.has_skidded);
        self.without_language_frames += u64::from(outcome.language_frames == Some(Coverage::Partial));
        self.approximate += u64::from(outcome.language_frames == Some(Coverage::Approximate));
        if let Some(stop) = stack.stop {
            *self.stops.entry(stop).or_default() += 1;
        }
    }

    pub(super) fn doubts(&self, event: &str, origin: Origin) -> impl Iterator<Item = Doubt> {
        let counts = [
            (Kind::PRECISE_STACKS, self.skidded),
            (Kind::APPROXIMATE_LINES, self.approximate),
            (Kind::LANGUAGE_FRAMES_MISSING, self.without_language_frames),
        ];
        let counted = counts.into_iter().filter(|&(_, count)| count > 0);
        let doubts = counted.map(|(kind, count)| Doubt::new(kind).part(count, self.samples));
        doubts.chain(self.truncation(origin)).map(move |doubt| doubt.event(event))
    }

    fn truncation(&self, origin: Origin) -> Option<Doubt> {
        let truncated: u64 = self.stops.values().sum();
        let (&commonest, _) = self.stops.iter().max_by_key(|&(_, count)| count)?;
        let doubt = Doubt::new(Kind::TRUNCATED).part(truncated, self.samples).detail(commonest);
        (truncated * NOTABLE >= self.samples).then(|| cure(commonest, origin).into_iter().fold(doubt, Doubt::cure))
    }
}

fn cure(stop: Stop, origin: Origin) -> Option<Cure> {
    match (stop, origin) {
        (Stop::EndOfDump, Origin::File) => Some(Cure::LargerDump),
        (Stop::EndOfDump, Origin::Live) => Some(Cure::other(
            "record for longer, as a user who may trace the program: stacks of up to 1 MiB are then read whole",
        )),
        (Stop::NoFile, Origin::File) => Some(Cure::Symfs),
        (Stop::NoRule, _) => Some(Cure::other("build that code with unwind tables or frame pointers")),
        (Stop::NoMapping, _) => Some(Cure::other("have generated code keep frame pointers")),
        _ => None,
    }
}
