//! The tree of scopes at one moment.

use super::Distribution;
use super::sums::Sums;
use super::tree::{Reading, ScopeSums};
use crate::doubt::Doubt;
use crate::event;
use crate::measure::{Cost, Times, cost::Setup, json};
use std::{sync::Arc, time::Duration};

/// The costs of [`Scopes`](super::Scopes). It displays as trees of totals, own costs and times; a number with a doubt has
/// a mark that is explained below.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) setup: Arc<Setup>,
    scopes: Vec<ScopeCost>,
    doubts: Vec<Doubt>,
    span: Duration,
}

/// One scope of a [`Report`].
#[derive(Clone, Debug)]
pub struct ScopeCost {
    name: String,
    calls: u64,
    total: Cost,
    own: Cost,
    /// Of wall time, and then of each event.
    distributions: Vec<Distribution>,
    children: Vec<ScopeCost>,
}

impl ScopeCost {
    fn new(scope: ScopeSums, setup: &Arc<Setup>) -> Option<Self> {
        let Sums { share, distributions } = scope.sums;
        let children: Vec<_> = scope.children.into_iter().filter_map(|child| Self::new(child, setup)).collect();
        let mut all = share.direct.clone();
        all.add(&share.elsewhere);
        if share.calls == 0 && all.sections == 0 && distributions[0].count() == 0 && children.is_empty() {
            return None;
        }
        let mut total = Cost::new(setup, &all);
        total.times = Some(share.direct.times);
        let own = Cost::new(setup, &share.direct).without(&Cost::new(setup, &share.inner));
        Some(Self { name: scope.name, calls: share.calls, total, own, distributions, children })
    }

    /// The name that the scope was entered by. Work that a scope has spawned is its child `[spawned]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of guards, futures and spans. A future or span counts once, however often it ran.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The total of all calls, on all threads: with the scopes inside it, and with the work that it has spawned.
    pub fn cost(&self) -> &Cost {
        &self.total
    }

    /// What ran in the scope itself, and in no other.
    pub fn own(&self) -> &Cost {
        &self.own
    }

    /// The sum of its calls' wall times. Spawned work runs beside a call, so it has times of its own.
    pub fn times(&self) -> Times {
        self.total.times().unwrap_or_default()
    }

    /// How wall time, in nanoseconds, is spread over the calls that have ended.
    pub fn latency(&self) -> &Distribution {
        &self.distributions[0]
    }

    /// How an event is spread over the calls that have ended, without the work that they have spawned. The event's doubts
    /// in [`cost`](Self::cost) apply.
    pub fn distribution(&self, event: &str) -> Option<&Distribution> {
        event::position_of(&self.total.setup.events, event).map(|position| &self.distributions[1 + position])
    }

    /// The scopes inside it, in the order in which they first appeared.
    pub fn children(&self) -> &[ScopeCost] {
        &self.children
    }

    fn to_json(&self) -> String {
        let fields = [
            ("name", json::string(&self.name)),
            ("calls", self.calls.to_string()),
            ("sections", self.total.sections().to_string()),
            ("counters", self.total.counters_json()),
            ("own", self.own.counters_json()),
            ("times", self.times().to_json()),
            ("latency_ns", self.latency().to_json()),
            ("percentiles", json::list(self.distributions[1..].iter().map(Distribution::to_json))),
            ("children", json::list(self.children.iter().map(Self::to_json))),
        ];
        format!("{{{}}}", fields.map(|(name, value)| format!(r#""{name}":{value}"#)).join(","))
    }
}

impl Report {
    pub(super) fn new(reading: Reading, setup: &Arc<Setup>) -> Self {
        Self {
            setup: setup.clone(),
            scopes: reading.scopes.into_iter().filter_map(|scope| ScopeCost::new(scope, setup)).collect(),
            doubts: [&setup.doubts[..], &reading.doubts].concat(),
            span: reading.span,
        }
    }

    /// The outermost scopes, in the order in which they first appeared.
    pub fn scopes(&self) -> &[ScopeCost] {
        &self.scopes
    }

    /// A scope by its names, from the outermost on.
    pub fn get(&self, path: &[&str]) -> Option<&ScopeCost> {
        let (first, rest) = path.split_first()?;
        let outermost = self.scopes.iter().find(|scope| scope.name == *first)?;
        rest.iter().try_fold(outermost, |outer, name| outer.children.iter().find(|scope| scope.name == *name))
    }

    /// The length of the time that it covers.
    pub fn duration(&self) -> Duration {
        self.span
    }

    /// The cause and cure of what is unavailable or left out.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// A JSON object with `duration_ns`, `scopes`, `notes` and `doubts`. Each scope has `name`, `calls`, `sections`,
    /// `counters`, `own`, `times`, `latency_ns`, `percentiles` and `children`.
    pub fn to_json(&self) -> String {
        let scopes = json::list(self.scopes.iter().map(ScopeCost::to_json));
        format!(r#"{{"duration_ns":{},"scopes":{scopes},{}}}"#, self.span.as_nanos(), json::doubt_fields(&self.doubts))
    }
}
