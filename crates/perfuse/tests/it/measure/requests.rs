//! Spawned work, late names, percentiles and intervals.

use super::*;
use perfuse::measure::{Report, in_current_scope};
use std::{pin::pin, thread};

#[testkit::test]
fn spawned_work_counts_for_its_request() {
    let scopes = Scopes::new(&fault_events());
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).on_thread_start(warm_up).build().unwrap();
    let request = |pages: usize| async move {
        touch(pages);
        let task = async move {
            touch(2 * pages);
            tokio::task::spawn_blocking(in_current_scope(move || touch(4 * pages))).await.unwrap();
        };
        tokio::spawn(task.in_current_scope()).await.unwrap();
    };
    let routes = [("small", 100), ("large", 1000)];
    let tasks = routes.map(|(name, pages)| runtime.spawn(request(pages).in_scope(&scopes, name)));
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());

    let report = scopes.report();
    for (name, pages) in routes.map(|(name, pages)| (name, pages as u64)) {
        assert_faults(report.get(&[name]).unwrap().own(), pages, 40);
        assert_faults(report.get(&[name]).unwrap().cost(), 7 * pages, 80);
        assert_faults(report.get(&[name, "[spawned]"]).unwrap().cost(), 6 * pages, 60);
    }
}

#[testkit::test]
fn a_draft_takes_all_that_it_did_to_its_final_name() {
    let scopes = Scopes::new(&fault_events());
    let mut request = scopes.draft("unrouted");
    let spawned = request.run(|| {
        drop((scopes.enter("parse"), touch(100)));
        in_current_scope(|| touch(400))
    });
    assert!(scopes.report().scopes().is_empty());
    assert!(request.rename("GET /a") && !request.rename("GET /b"));
    request.run(|| touch(200));
    drop(request);
    thread::spawn(spawned).join().unwrap();
    scopes.draft("unrouted").run(|| touch(50));

    let report = scopes.report();
    let [routed, unrouted] = report.scopes() else { panic!("{report}") };
    assert_eq!((routed.name(), routed.calls(), routed.latency().count()), ("GET /a", 1, 1));
    assert_faults(routed.cost(), 700, 40);
    assert_faults(routed.own(), 200, 30);
    assert_faults(report.get(&["GET /a", "parse"]).unwrap().cost(), 100, 5);
    assert_eq!((unrouted.name(), unrouted.calls()), ("unrouted", 1));
    assert_faults(unrouted.cost(), 50, 5);
}

#[testkit::test]
fn percentiles_are_of_whole_calls() {
    let scopes = Scopes::new(&fault_events());
    for pages in [[100; 90].as_slice(), &[500; 9], &[1000]].concat() {
        let halves = async {
            touch(pages / 2);
            pause().await;
            touch(pages / 2);
        };
        let mut request = pin!(halves.in_scope(&scopes, "request"));
        while poll(request.as_mut()).is_pending() {}
    }
    let report = scopes.report();
    let distribution = report.get(&["request"]).unwrap().distribution("page-faults").unwrap();
    assert_eq!(distribution.count(), 100);
    for (percent, pages) in [(50.0, 100.0), (99.0, 500.0), (100.0, 1000.0)] {
        testkit::assert_near("faults", distribution.percentile(percent).unwrap() as f64, pages, 0.01 * pages + 2.0);
    }
}

#[testkit::test]
fn intervals_add_up_to_the_whole_while_threads_measure() {
    let scopes = Scopes::new(&fault_events());
    let figures = |report: &Report| {
        report.get(&["work"]).map_or([0; 3], |work| [work.calls(), work.latency().count(), faults(work.cost())])
    };
    let mut intervals = Vec::new();
    thread::scope(|scope| {
        let work = || (0..1000).for_each(|_| drop((scopes.enter("work"), touch(2))));
        let workers = [scope.spawn(work), scope.spawn(work)];
        while !workers.iter().all(|worker| worker.is_finished()) {
            intervals.push(figures(&scopes.take()));
            thread::yield_now();
        }
    });
    intervals.push(figures(&scopes.take()));
    let sums = [0, 1, 2].map(|figure| intervals.iter().map(|interval| interval[figure]).sum::<u64>());
    assert_eq!(sums, figures(&scopes.report()));
    assert!(sums[..2] == [2000, 2000] && sums[2] >= 4000, "{sums:?}");
    assert!(scopes.take().scopes().is_empty());
}
