//! Closures.

use super::*;
use perfuse::{ErrorKind, Hardware, event::Breakpoint, measure::measure_repeatedly};
use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
};

#[testkit::test]
fn n_fresh_pages_are_n_faults() {
    warm_up();
    let mut meter = Meter::new("page-faults,minor-faults").unwrap();
    let mut run = |pages| meter.measure(|| touch(pages)).unwrap().1.clone();
    run(1);
    for pages in [0, 1, 17, 300] {
        let cost = run(pages);
        assert_eq!((cost[0].value(), cost[1].value()), (Some(pages as u64), Some(pages as u64)));
        assert_eq!((cost[0].overhead(), cost[0].is_too_small(), cost.sections()), (0, false, 1));
    }
    assert_eq!(meter.stop().unwrap_err().kind(), ErrorKind::InvalidOption);

    let (answer, cost) = measure([Software::PageFaults], || (touch(50), 42).1).unwrap();
    assert_eq!(answer, 42);
    assert_faults(&cost, 50, 2);
    let json: serde_json::Value = serde_json::from_str(&cost.to_json()).unwrap();
    assert_eq!(
        (&json["counters"][0]["event"], &json["counters"][0]["value"]),
        (&"page-faults".into(), &faults(&cost).into())
    );
}

#[testkit::test(Native, TimeShares)]
fn the_cost_of_measuring_is_taken_off_and_nothing_is_too_small() {
    let mut meter = Meter::new(Software::TaskClock).unwrap();
    let mut empty: Vec<Cost> = (0..101).map(|_| meter.measure(|| ()).unwrap().1.clone()).collect();
    empty.sort_by_key(|cost| cost[0].value());
    let typical = &empty[25];
    assert!(typical[0].overhead() > 0 && typical[0].is_too_small() && typical[0].exact().is_none(), "{typical:?}");
    assert!(typical.to_string().contains("too small") && typical.to_string().contains("taken off"), "{typical}");

    // The least of a few is the one from which the hypervisor took no time.
    let spins = (0..5).map(|_| meter.measure(|| testkit::spin(Duration::from_millis(20))).unwrap().1[0]);
    let least = spins.min_by_key(|amount| amount.value()).unwrap();
    assert!(!least.is_too_small());
    testkit::assert_near("time", least.value().unwrap() as f64, 20e6, 2e6);
}

#[testkit::test]
fn a_thread_started_inside_is_a_doubt() {
    let mut meter = Meter::new(Software::PageFaults).unwrap();
    let cost = meter.measure(|| thread::spawn(|| touch(500)).join()).unwrap().1;
    assert!(faults(cost) < 500 && cost[0].count().has(Doubt::NewThreadsLeftOut));
    assert_eq!(cost[0].status(), Status::Partial);
    assert!(cost.to_string().contains("threads that it started"), "{cost}");
    assert!(!meter.measure(|| touch(1)).unwrap().1[0].count().has(Doubt::NewThreadsLeftOut));
}

#[testkit::test]
fn the_whole_process_covers_a_running_pool_and_new_threads() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.broadcast(|_| warm_up());
    let mut meter = Meter::whole_process(Software::PageFaults).unwrap();
    assert_faults(meter.measure(|| pool.broadcast(|_| touch(200))).unwrap().1, 600, 30);
    let cost = meter.measure(|| thread::spawn(|| touch(200)).join()).unwrap().1;
    assert_faults(cost, 200, 60);
    assert!(!cost[0].count().has(Doubt::NewThreadsLeftOut));
}

#[testkit::test(NoPmu)]
fn a_missing_pmu_is_told_and_the_rest_is_counted() {
    let ((), cost) = measure((Hardware::Instructions, Software::PageFaults), || touch(10)).unwrap();
    assert_eq!((cost[0].value(), cost[0].status()), (None, Status::Unavailable));
    assert!(faults(&cost) >= 10 && cost.notes().any(|note| note.contains("instructions")), "{cost}");
    measure(Hardware::Instructions, || unreachable!("it must not run")).unwrap_err();
    measure_repeatedly(Hardware::Instructions, || unreachable!("it must not run")).unwrap_err();
}

#[testkit::test]
fn wrong_events_are_refused() {
    assert_eq!(measure("page-fualts", || ()).unwrap_err().kind(), ErrorKind::UnknownEvent);
    assert_eq!(measure([Software::Dummy; 0], || ()).unwrap_err().kind(), ErrorKind::InvalidOption);
    assert_eq!(measure_repeatedly([Software::Dummy; 0], || ()).unwrap_err().kind(), ErrorKind::InvalidOption);
}

#[testkit::test(Root)]
fn an_ordinary_user_is_told_what_is_left_out() {
    testkit::become_nobody();
    let naps = || (0..5).for_each(|_| thread::sleep(Duration::from_millis(10)));
    let ((), cost) = measure("page-faults,context-switches", naps).unwrap();
    let restricted = perfuse::system::paranoid().unwrap() >= 2;
    assert_eq!(cost[0].count().has(Doubt::KernelModeLeftOut), restricted);
    assert_eq!(cost.notes().any(|note| note.contains("paranoid")), restricted, "{cost}");
    assert!(cost[1].value().unwrap() >= 5, "{cost}");
}

#[testkit::test(Breakpoints)]
fn more_events_than_fit_are_counted_exactly_in_turns() {
    // Four slots on x86, and at most sixteen on Arm.
    static WATCHED: [[AtomicU32; 2]; 17] = [const { [const { AtomicU32::new(0) }; 2] }; 17];
    let events: Vec<_> =
        WATCHED.iter().map(|pair| perfuse::Event::from(Breakpoint::writes_to(&pair[0])).user_only()).collect();
    let mut runs = 0;
    let work = || {
        runs += 1;
        WATCHED.iter().zip(1..).for_each(|(pair, stores)| (0..stores).for_each(|value| pair[0].store(value, Relaxed)));
        runs
    };
    let (last, cost) = measure_repeatedly(events, work).unwrap();
    assert!(runs > 1 && (last, cost.runs()) == (runs, runs));
    assert_eq!(Vec::from_iter(cost.iter().map(|(_, amount)| amount.exact())), Vec::from_iter((1..=17).map(Some)));
}

#[testkit::test]
fn the_child_of_a_fork_measures_itself() {
    let (events, mut meter) = (fault_events(), Meter::new(Software::PageFaults).unwrap());
    crate::count::in_child(|| {
        assert_eq!(meter.measure(|| ()).unwrap_err().kind(), ErrorKind::Forked);
        let measured = poll(std::pin::pin!(async { touch(100) }.measured(&events)));
        assert!(matches!(measured, Poll::Ready(((), cost)) if faults(&cost) >= 100));
    });
}

#[testkit::test]
fn a_section_a_poll_and_a_scope_allocate_nothing() {
    let events = Events::new("task-clock,page-faults").unwrap();
    let (mut meter, scopes) = (Meter::new("task-clock,page-faults").unwrap(), Scopes::new(&events));
    let mut future = std::pin::pin!(std::future::pending::<()>().in_scope(&scopes, "task").measured(&events));
    let mut all = || {
        meter.measure(|| ()).unwrap();
        let _scopes = (scopes.enter("outer"), scopes.enter("inner"));
        assert!(poll(future.as_mut()).is_pending());
    };
    all();
    let before = crate::count::allocations();
    (0..10).for_each(|_| all());
    assert_eq!(crate::count::allocations(), before);
}

#[testkit::test]
fn doubts_are_written_as_in_every_other_json() {
    let unknown = perfuse::Event::from_attr("\"é\\\n\u{1b}", perfuse::sys::perf_event_attr::new(0xffff, 0));
    let ((), cost) = perfuse::measure((unknown, "task-clock".parse::<perfuse::Event>().unwrap()), || ()).unwrap();
    let written: serde_json::Value = cost.to_json().parse().unwrap();
    assert_eq!(written["doubts"][0]["code"], "unavailable");
    assert_eq!(written["doubts"], serde_json::json!(Vec::from_iter(cost.doubts())));
    assert_eq!(written["notes"], serde_json::json!(Vec::from_iter(cost.notes())));
    assert_eq!(written["counters"][1]["doubts"], serde_json::json!(Vec::from_iter(cost[1].doubts())));
}

#[testkit::test]
fn modifiers_may_be_left_out_of_a_name_that_fits_one_event() {
    let ((), cost) = measure("page-faults:u,minor-faults:u,minor-faults:uh", || touch(10)).unwrap();
    assert_eq!(cost["page-faults"], cost[0]);
    assert_eq!(cost["minor-faults:uh"], cost[2]);
    assert_eq!([cost.get("minor-faults"), cost.get("page"), cost.get("page-faults:k")], [None; 3]);
}
