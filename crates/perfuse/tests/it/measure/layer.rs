//! Spans of `tracing`.

use super::*;
use tracing::{Instrument, field::Empty, info_span};
use tracing_subscriber::prelude::*;

#[testkit::test]
fn a_service_gets_its_cost_per_route() {
    let scopes = Scopes::new(&fault_events());
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(scopes.layer())).unwrap();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).on_thread_start(warm_up).build().unwrap();
    let handle = |user: usize, route: &'static str, pages: usize| {
        let work = async move {
            touch(pages);
            pause().await;
            async { touch(10) }.instrument(info_span!("query")).await;
        };
        runtime.spawn(work.instrument(info_span!("request", route, user)))
    };
    let tasks: Vec<_> = (0..10).flat_map(|user| [handle(user, "/small", 10), handle(user, "/large", 90)]).collect();
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    drop(runtime);

    let report = scopes.report();
    assert_eq!(report.scopes().len(), 2, "{report}");
    for (name, pages) in [("request /small", 200), ("request /large", 1000)] {
        assert_eq!(report.get(&[name]).unwrap().calls(), 10);
        assert_faults(report.get(&[name]).unwrap().cost(), pages, 60);
        assert_faults(report.get(&[name, "query"]).unwrap().cost(), 100, 10);
    }
}

#[testkit::test]
fn late_fields_and_repeated_entries_are_charged_once() {
    let (scopes, other) = (Scopes::new(&fault_events()), Scopes::new(&fault_events()));
    let layers = tracing_subscriber::registry().with(scopes.layer().by_field("method")).with(other.layer());
    let _default = tracing::subscriber::set_default(layers);
    let span = info_span!("request", method = "GET", http.route = Empty);
    span.in_scope(|| {
        span.record("http.route", "/a");
        span.in_scope(|| touch(100));
    });
    for (scopes, name) in [(scopes, "request /a GET"), (other, "request /a")] {
        let report = scopes.report();
        assert_eq!(report.scopes().iter().map(|scope| scope.calls()).sum::<u64>(), 1);
        assert_faults(report.get(&[name]).unwrap().cost(), 100, 10);
    }
}

#[testkit::test]
fn a_route_that_is_recorded_in_a_later_poll_is_one_row() {
    let scopes = Scopes::new(&fault_events());
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(scopes.layer()));
    for _ in 0..3 {
        let span = info_span!("request", route = Empty);
        span.in_scope(|| info_span!("parse").in_scope(|| touch(100)));
        span.record("route", "/a");
        span.in_scope(|| touch(200));
    }
    let report = scopes.report();
    let [request] = report.scopes() else { panic!("{report}") };
    assert_eq!((request.name(), request.calls(), request.latency().count()), ("request /a", 3, 3));
    assert_faults(request.cost(), 900, 60);
    assert_faults(report.get(&["request /a", "parse"]).unwrap().cost(), 300, 15);
}

#[testkit::test]
fn a_span_that_runs_apart_from_its_parent_is_in_its_total() {
    let scopes = Scopes::new(&fault_events());
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(scopes.layer()));
    let job = info_span!("request").in_scope(|| (touch(100), info_span!("job")).1);
    job.in_scope(|| touch(400));
    let report = scopes.report();
    assert_faults(report.get(&["request"]).unwrap().cost(), 500, 40);
    assert_faults(report.get(&["request"]).unwrap().own(), 100, 30);
}
