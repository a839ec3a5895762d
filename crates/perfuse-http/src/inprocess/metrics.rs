//! The sums of scopes as metrics.

use crate::exposition::{Exposition, Label, seconds};
use perfuse::count::Status;
use perfuse::measure::{Report, ScopeCost};
use std::collections::HashMap;

/// The upper bounds of the buckets of wall time, in microseconds.
const BUCKETS: [u64; 16] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000, 10_000_000,
];

/// Outermost scopes are routes. Those inside have families of their own, so that a sum over routes counts nothing twice.
#[derive(Clone, Copy, Debug)]
struct Place<'a> {
    route: &'a str,
    /// The names below the route, between semicolons.
    scope: &'a str,
}

impl<'a> Place<'a> {
    fn family(self, name: &str) -> String {
        format!("perfuse_{}_{name}", if self.scope.is_empty() { "route" } else { "scope" })
    }

    fn labels(self, more: &[Label<'a>]) -> Vec<Label<'a>> {
        [&[("route", self.route), ("scope", self.scope)], more].concat()
    }
}

#[derive(Debug, Default)]
pub(super) struct ScopeMetrics {
    /// The highest count so far, by its labels. One that is scaled, or has the cost of measuring taken off, can fall a
    /// little, which Prometheus would take for a restart.
    highest: HashMap<String, u64>,
}

impl ScopeMetrics {
    pub(super) fn write(&mut self, report: &Report, metrics: &mut Exposition) {
        for route in report.scopes() {
            self.write_tree(route, Place { route: route.name(), scope: "" }, metrics);
        }
    }

    fn write_tree(&mut self, scope: &ScopeCost, place: Place, metrics: &mut Exposition) {
        write_latency(scope, place, metrics);
        write_times(scope, place, metrics);
        self.write_events(scope, place, metrics);
        for child in scope.children() {
            let separator = if place.scope.is_empty() { "" } else { ";" };
            let path = [place.scope, separator, &child.name().replace(';', "\u{ff1b}")].concat();
            let path = if path.is_empty() { "[unnamed]" } else { &path };
            self.write_tree(child, Place { scope: path, ..place }, metrics);
        }
    }

    fn write_events(&mut self, scope: &ScopeCost, place: Place, metrics: &mut Exposition) {
        let mut written = Vec::new();
        for (event, amount) in scope.cost().iter() {
            let name = event.to_string();
            if written.contains(&name) {
                continue;
            }
            if let Some(value) = amount.value() {
                let labels = place.labels(&[("event", &name)]);
                let highest = self.highest.entry(format!("{labels:?}")).or_default();
                *highest = value.max(*highest);
                let help = "Events, with those of inner scopes and spawned work. Clocks count nanoseconds.";
                metrics.counter(&place.family("events_total"), help).add(&labels, highest);
            }
            if amount.status() != Status::Exact {
                let labels = place.labels(&[("event", &name), ("status", amount.status().as_str())]);
                metrics.gauge(&place.family("inexact"), "An event whose count is missing or doubtful.").add(&labels, 1);
            }
            written.push(name);
        }
    }
}

fn write_latency(scope: &ScopeCost, place: Place, metrics: &mut Exposition) {
    let latency = scope.latency();
    let name = place.family("duration_seconds");
    let mut family = metrics.histogram(&name, "The wall time of the calls that have ended.");
    for nanoseconds in BUCKETS.map(|microseconds| microseconds * 1000) {
        let bound = seconds(nanoseconds).to_string();
        family.add_part("_bucket", &place.labels(&[("le", &bound)]), latency.count_up_to(nanoseconds));
    }
    family.add_part("_bucket", &place.labels(&[("le", "+Inf")]), latency.count());
    family.add_part("_sum", &place.labels(&[]), latency.sum() / 1e9);
    family.add_part("_count", &place.labels(&[]), latency.count());
}

fn write_times(scope: &ScopeCost, place: Place, metrics: &mut Exposition) {
    let times = scope.times();
    let name = place.family("time_seconds_total");
    let mut family = metrics.counter(&name, "Wall time, by what the calls were doing.");
    for (state, time) in times.parts() {
        family.add(&place.labels(&[("state", state)]), time.as_secs_f64());
    }
    let name = place.family("longest_poll_seconds");
    let mut family = metrics.gauge(&name, "The longest time for which a call has held its worker.");
    family.add(&place.labels(&[]), times.longest_poll().as_secs_f64());
}
