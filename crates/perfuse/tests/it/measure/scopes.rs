//! Trees of scopes.

use super::*;
use std::thread;

#[testkit::test]
fn scopes_nest_and_are_summed_over_threads() {
    let scopes = Scopes::new(&fault_events());
    let request = |name: &str, own: usize, parse: usize| {
        let _request = scopes.enter(name);
        touch(own);
        let _parse = scopes.enter("parse");
        touch(parse);
    };
    let work = || {
        warm_up();
        request("warm-up", 1, 1);
        (0..2).for_each(|_| request("request", 100, 30));
    };
    // Those that follow fold the shares of those that have ended.
    (0..2).for_each(|_| thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(work)))));
    work();
    drop(scopes.enter("parse"));

    let report = scopes.report();
    let (outer, inner) = (report.get(&["request"]).unwrap(), report.get(&["request", "parse"]).unwrap());
    assert_eq!((outer.calls(), inner.calls(), report.get(&["parse"]).unwrap().calls()), (10, 10, 1));
    assert_faults(outer.cost(), 1300, 15);
    assert_faults(inner.cost(), 300, 5);

    let text = report.to_string();
    let words = |line: usize| text.lines().nth(line).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!((words(0), &words(3)[..2]), (vec!["scope", "calls", "page-faults"], &["request", "10"][..]));
    assert!(
        text.lines().nth(4).unwrap().starts_with("  parse") && words(4).ends_with(&[&faults(inner.cost()).to_string()])
    );
    let json: serde_json::Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["scopes"][1]["children"][0]["counters"][0]["value"], faults(inner.cost()));
}

#[testkit::test(Native)]
fn a_scope_is_not_charged_for_measuring_those_inside() {
    let events = Events::new(Software::TaskClock).unwrap();
    let run = |_| {
        let scopes = Scopes::new(&events);
        let outer = scopes.enter("outer");
        (0..300).for_each(|_| drop(scopes.enter("inner")));
        drop(outer);
        let report = scopes.report();
        [&["outer"][..], &["outer", "inner"]].map(|path| report.get(path).unwrap().cost()[0])
    };
    // Nearly all that the outer one sees is measuring, unless the machine changed its pace since the calibration.
    let runs: Vec<_> = (0..10).map(run).collect();
    let is_right = |[outer, inner]: &[perfuse::measure::Amount; 2]| {
        outer.overhead() > inner.overhead() && outer.value().unwrap() < outer.overhead() / 4 && outer.is_too_small()
    };
    assert!(runs.iter().any(is_right), "{runs:?}");
}

#[testkit::test]
fn guards_may_end_in_any_order_and_by_a_panic() {
    let scopes = Scopes::new(&fault_events());
    let (first, second) = (scopes.enter("first"), scopes.enter("second"));
    touch(20);
    drop(first);
    touch(20);
    drop(second);
    let fail = || {
        let _scope = scopes.enter("third");
        std::panic::resume_unwind(Box::new(()))
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(fail)).unwrap_err();
    drop(scopes.enter("fourth"));
    let report = scopes.report();
    assert_eq!(Vec::from_iter(report.scopes().iter().map(|scope| scope.name())), ["first", "third", "fourth"]);
    assert_faults(report.get(&["first"]).unwrap().cost(), 20, 5);
    assert_faults(report.get(&["first", "second"]).unwrap().cost(), 40, 5);
}

#[testkit::test]
fn any_name_stays_text() {
    let (scopes, name) = (Scopes::new(&fault_events()), "a\"b\\\n\x1b[2Jé");
    drop(scopes.enter(name));
    let json: serde_json::Value = serde_json::from_str(&scopes.report().to_json()).unwrap();
    assert_eq!(json["scopes"][0]["name"], name);
    assert!(!scopes.report().to_string().contains('\x1b'));
}

#[testkit::test(Native)]
fn the_limits_of_depth_and_number_are_told() {
    let scopes = Scopes::new(&fault_events());
    let guards: Vec<_> = (0..1000).map(|_| scopes.enter("deep")).collect();
    touch(10);
    drop(guards);
    (0..10_100).for_each(|number| drop(scopes.enter(&number.to_string())));
    let report = scopes.report();
    assert!(faults(report.get(&["deep"; 64]).unwrap().cost()) >= 10 && report.get(&["deep"; 65]).is_none());
    assert_eq!(report.scopes().len(), 10_000 - 63);
    assert!(report.doubts().iter().any(|doubt| doubt.message().contains("64 deep")));
}

#[testkit::test]
fn a_report_can_be_made_while_threads_measure() {
    let scopes = Scopes::new(&fault_events());
    thread::scope(|scope| {
        let worker = scope.spawn(|| (0..300).for_each(|_| drop((scopes.enter("work"), touch(2)))));
        while !worker.is_finished() {
            if let Some(work) = scopes.report().get(&["work"]) {
                assert!(work.calls() == work.cost().sections() && faults(work.cost()) >= 2 * work.calls());
            }
            thread::yield_now();
        }
    });
    assert_eq!(scopes.report().get(&["work"]).unwrap().calls(), 300);
}

#[testkit::test]
fn counters_close_with_their_events_and_threads() {
    let before = descriptors();
    let scopes = Scopes::new(&fault_events());
    thread::spawn({
        let scopes = scopes.clone();
        move || drop(scopes.enter("elsewhere"))
    })
    .join()
    .unwrap();
    assert_eq!(descriptors(), before + 2);
    drop(scopes);
    assert_eq!(descriptors(), before);
}

#[testkit::test]
fn a_thread_that_cannot_measure_is_told() {
    let scopes = Scopes::new(&fault_events());
    testkit::limit(libc::RLIMIT_NOFILE as _, 0);
    thread::scope(|scope| drop(scope.spawn(|| drop((scopes.enter("work"), touch(5))))));
    let status = || scopes.report().get(&["work"]).unwrap().cost()[0].status();
    assert_eq!(status(), Status::Unavailable);
    drop((scopes.enter("work"), touch(5)));
    assert_eq!(status(), Status::Partial);
    assert!(scopes.report().doubts().iter().any(|doubt| doubt.detail.contains("open files")), "{}", scopes.report());
}

#[testkit::test]
fn a_thread_that_cannot_watch_for_new_threads_is_told() {
    let scopes = Scopes::new(&Events::new(Software::PageFaults).unwrap());
    testkit::limit(libc::RLIMIT_NOFILE as _, 64);
    // One descriptor is left, which the counter takes.
    let mut taken: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/proc/self/stat").ok()).collect();
    taken.pop();
    thread::scope(|scope| drop(scope.spawn(|| drop((scopes.enter("blind"), touch(5))))));
    drop((scopes.enter("watching"), touch(5)));
    let report = scopes.report();
    let [blind, watching] = ["blind", "watching"].map(|name| report.get(&[name]).unwrap().cost()[0]);
    assert!(blind.value() >= Some(5) && blind.count().has(Doubt::NewThreadsUnwatched), "{report}");
    assert_eq!((blind.status(), watching.status()), (Status::Partial, Status::Exact));
    assert!(report.to_string().contains("ulimit -n"), "{report}");
}
