//! Allocations as events.

use super::*;
use perfuse::measure::in_current_scope;
use std::{hint::black_box, pin::pin, thread};

const HEAP: &str = "allocations,allocated-bytes";

/// So many allocations of 100 bytes.
fn allocate(count: u64) {
    (0..count).for_each(|_| drop(black_box(Box::new([0u8; 100]))));
}

#[track_caller]
fn assert_allocations(cost: &Cost, count: u64) {
    assert_eq!(
        [cost["allocations"].exact(), cost["allocated-bytes"].exact()],
        [count, 100 * count].map(Some),
        "{cost}"
    );
}

#[testkit::workload]
fn allocates_in_every_way(_: &[String]) {
    assert_allocations(&measure(HEAP, || allocate(7)).unwrap().1, 7);
    assert_allocations(&measure(HEAP, || ()).unwrap().1, 0);

    let events = Events::new(HEAP).unwrap();
    let scopes = Scopes::new(&events);
    let request = async {
        allocate(2);
        pause().await;
        // More calls than a thread keeps to itself, and none is charged for that.
        for _ in 0..300 {
            let _parse = scopes.enter("parse");
            allocate(1);
        }
    };
    let mut task = pin!(request.in_scope(&scopes, "request").measured(&events));
    assert!(poll(task.as_mut()).is_pending());
    allocate(1000);
    let Poll::Ready(((), cost)) = poll(task) else { panic!("it is not done") };
    assert_allocations(&cost, 302);
    cost.assert_at_most("allocations", 302);

    let report = scopes.report();
    assert_allocations(report.get(&["request"]).unwrap().cost(), 302);
    assert_allocations(report.get(&["request"]).unwrap().own(), 2);
    assert_allocations(report.get(&["request", "parse"]).unwrap().cost(), 300);
}

#[testkit::test]
fn allocations_are_exact_in_sections_tasks_and_scopes() {
    testkit::run(&mut testkit::command("allocates_in_every_way"));
}

#[testkit::test(Native)]
fn allocations_are_exact_where_perf_events_are_forbidden() {
    testkit::run(testkit::forbid_perf(&mut testkit::command("allocates_in_every_way")));
}

#[testkit::test(Root)]
fn allocations_are_exact_for_an_ordinary_user_beside_other_events() {
    testkit::become_nobody();
    warm_up();
    let ((), cost) = measure("allocations,page-faults,allocated-bytes", || (allocate(3), touch(40)).0).unwrap();
    assert_allocations(&cost, 3);
    assert_faults(&cost, 40, 5);
}

#[testkit::test]
fn resizing_is_an_allocation_of_the_whole_new_size() {
    let grow = || {
        let mut bytes = black_box(vec![0u8; 10]);
        bytes.reserve_exact(90);
        bytes
    };
    let (_, cost) = measure(HEAP, grow).unwrap();
    assert_eq!([cost[0].exact(), cost[1].exact()], [Some(2), Some(110)]);
}

#[testkit::test]
fn other_threads_count_for_the_whole_process_or_for_their_scope() {
    let elsewhere = || thread::spawn(|| allocate(1000)).join().unwrap();
    let ((), own) = measure(HEAP, elsewhere).unwrap();
    assert!(own[0].value() < Some(100) && own[0].count().has(Doubt::NewThreadsLeftOut), "{own}");

    let whole = Meter::whole_process(HEAP).unwrap().measure(elsewhere).unwrap().1[0];
    assert!((1000..1100).contains(&whole.exact().unwrap()), "{whole}");

    let scopes = Scopes::new(&Events::new(HEAP).unwrap());
    let request = scopes.enter("request");
    thread::spawn(in_current_scope(|| allocate(1000))).join().unwrap();
    drop(request);
    assert_allocations(scopes.report().get(&["request", "[spawned]"]).unwrap().cost(), 1000);
}
