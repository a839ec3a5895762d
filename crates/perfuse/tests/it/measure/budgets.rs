//! Budgets, and sums of costs.

use super::*;
use perfuse::ErrorKind;

fn refusal(cost: &Cost, event: &str, limit: u64) -> ErrorKind {
    cost.at_most(event, limit).unwrap_err().kind()
}

#[testkit::test]
fn a_budget_holds_up_to_its_limit() {
    warm_up();
    let ((), cost) = measure("page-faults:u", || touch(100)).unwrap();
    assert_faults(&cost, 100, 5);
    assert_eq!(cost.at_most("page-faults", faults(&cost)).unwrap(), faults(&cost));
    assert_eq!(refusal(&cost, "page-faults", faults(&cost) - 1), ErrorKind::OverBudget);
    assert_eq!(refusal(&cost, "cycles", u64::MAX), ErrorKind::UnknownEvent);
    let assertion = std::panic::AssertUnwindSafe(|| cost.assert_at_most("page-faults", 99));
    assert!(std::panic::catch_unwind(assertion).is_err());
}

#[testkit::test(NoPmu)]
fn a_count_that_is_missing_meets_no_budget() {
    let ((), cost) = measure("instructions,page-faults", || ()).unwrap();
    assert_eq!(refusal(&cost, "instructions", 1000), ErrorKind::Doubtful);
    assert!(cost.at_most("instructions", 1000).unwrap_err().to_string().contains("PMU"));
}

#[testkit::test]
fn a_count_with_a_doubt_meets_no_budget() {
    let ((), cost) = measure("page-faults:u", || std::thread::spawn(|| touch(5000)).join().unwrap()).unwrap();
    assert!(faults(&cost) < 1000);
    assert_eq!(refusal(&cost, "page-faults", 1000), ErrorKind::Doubtful);
    assert_eq!(refusal(&pause().measured(&fault_events()).cost(), "page-faults", 1000), ErrorKind::Doubtful);
}

#[testkit::test]
fn costs_add_up_with_their_doubts() {
    warm_up();
    let mut meter = Meter::new("page-faults:u").unwrap();
    let costs = [10, 20, 30].map(|pages| meter.measure(|| touch(pages)).unwrap().1.clone());
    let sum: Cost = costs.iter().sum();
    assert_eq!((sum[0].exact(), sum.sections()), (Some(costs.iter().map(faults).sum()), 3));

    let doubtful = meter.measure(|| std::thread::spawn(|| ()).join().unwrap()).unwrap().1;
    assert!((sum.clone() + doubtful)[0].count().has(Doubt::NewThreadsLeftOut));
    assert!(sum.checked_add(&measure("task-clock", || ()).unwrap().1).is_none());
}
