//! What is shown of a profile.

use crate::doubts;
use perfuse_profile::outline::{self, Outline, Thread};
use perfuse_profile::{Annotation, Annotator, Filter, Profile, Weight};
use perfuse_records::doubt;

/// What shares are shares of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Measure {
    /// `None` for the first that has samples.
    pub(super) event: Option<String>,
    pub(super) weight: Weight,
}

impl Measure {
    /// Each event, and with waits also waiting time, wall time and the parts of waiting time.
    pub(super) fn all_of(profile: &Profile) -> Vec<Self> {
        let first = Self { event: None, weight: Weight::Period };
        let running = profile.events().filter(|event| !event.is_off_cpu());
        let others = running.skip(1).map(|event| Self { event: Some(event.name().into()), weight: Weight::Period });
        let of_waits = [Weight::OffCpu, Weight::Wall, Weight::Blocked, Weight::Runnable];
        let of_waits = of_waits.into_iter().filter(|&weight| profile.weight_doubt(weight).is_ok());
        [first].into_iter().chain(others).chain(of_waits.map(|weight| Self { event: None, weight })).collect()
    }
}

/// The user's choices, which outlast a profile.
#[derive(Clone, Debug)]
pub(super) struct Focus {
    pub(super) measure: Measure,
    pub(super) thread: Option<u32>,
    /// Whether time is charged to the user's own code.
    pub(super) own_code: bool,
}

#[derive(Debug)]
pub(super) struct Figures {
    pub(super) outline: Outline,
    /// All of them, also while one is chosen.
    pub(super) threads: Vec<Thread>,
    /// The doubts, those that matter most first.
    pub(super) notes: Vec<String>,
    /// The samples of the chosen event and thread, where they were taken.
    chosen: Profile,
    weight: Weight,
}

impl Figures {
    pub(super) fn new(profile: &Profile, focus: &Focus) -> Self {
        let mut chosen = match &focus.measure.event {
            Some(event) => profile.filtered(&Filter::new().event(event)),
            None => profile.clone(),
        };
        // A live profile can cease to have wall time. The summary says what is shown.
        let has = |weight: &Weight| chosen.weight_doubt(*weight).is_ok();
        let weight = Some(focus.measure.weight).filter(has).unwrap_or(Weight::Period);
        let threads = outline::threads(&chosen, weight).unwrap_or_default();
        if let Some(tid) = focus.thread {
            chosen = chosen.filtered(&Filter::new().tid(tid));
        }
        let charged = focus.own_code.then(|| chosen.charged_to_own_code());
        let shown = charged.as_ref().unwrap_or(&chosen);
        let outline = Outline::new(shown, weight).or_else(|_| Outline::new(shown, Weight::Period));
        let mut doubts = shown.doubts().to_vec();
        doubts::word(&mut doubts);
        let outline = outline.expect("any profile has periods");
        Self { outline, threads, notes: doubt::notes(&doubts), chosen, weight }
    }

    /// That of the function with this unique name, if it has samples.
    pub(super) fn annotate(&self, name: &str) -> Option<Annotation> {
        let code = self.outline.items[self.outline.find(name)?].code.as_ref()?;
        Some(Annotator::new(&self.chosen, self.weight).ok()?.function(code.function))
    }
}
