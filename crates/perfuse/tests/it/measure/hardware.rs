//! Hardware events, on the emulated PMU whose counts are exact.

use super::*;
use perfuse::{Event, Hardware, measure::measure_repeatedly};
use std::pin::pin;

/// Runs two instructions a turn.
#[inline(never)]
fn known_loop(turns: u64) {
    // SAFETY: counts a register down.
    unsafe { std::arch::asm!("2: subs {n}, {n}, 1", "b.ne 2b", n = inout(reg) turns => _) };
}

fn instructions() -> Event {
    Event::from(Hardware::Instructions).user_only()
}

/// The calls around the loop, in a build that is not optimized.
const CALLS: u64 = 100;

#[track_caller]
fn assert_instructions(cost: &Cost, index: usize, expected: u64, margin: u64) {
    assert!(cost[index].value().unwrap().abs_diff(expected) <= margin, "{cost:?} for {expected}");
}

fn sections_are_exact(meter: &mut Meter) {
    let mut run = |turns| meter.measure(|| known_loop(turns)).unwrap().1.clone();
    let (short, long) = (run(1000), run(101_000));
    assert_instructions(&short, 0, 2000, CALLS);
    assert_instructions(&long, 0, 202_000, CALLS);
    assert!(long[0].overhead() > 0 && long[0].status() == Status::Exact);
    assert_instructions(&long, 0, short[0].value().unwrap() + 200_000, 0);
}

#[testkit::test(EmulatedPmu)]
fn a_section_has_the_instructions_of_its_loop() {
    sections_are_exact(&mut Meter::new([instructions(), Event::from(Hardware::Cycles).user_only()]).unwrap());
}

#[testkit::test(EmulatedPmu, Linux(5, 17))]
fn with_user_space_reads_a_section_makes_no_system_call() {
    let _allowed = crate::count::Setting::new("/proc/sys/kernel/perf_user_access", 1);
    let mut meter = Meter::new(instructions()).unwrap();
    assert!(meter.reads_in_user_space());
    sections_are_exact(&mut meter);

    let calls = perfuse::Counter::open(Event::from(Hardware::Instructions).kernel_only()).unwrap();
    calls.enable().unwrap();
    let in_kernel = |meter: &mut Meter, sections| {
        let mut once = || {
            let before = calls.read().unwrap().raw();
            (0..sections).for_each(|_| _ = meter.measure(|| ()).unwrap());
            calls.read().unwrap().raw() - before
        };
        // The least of several is one that no tick fell into.
        (0..5).map(|_| once()).min().unwrap()
    };
    assert!(in_kernel(&mut meter, 10) < in_kernel(&mut meter, 0) + 200);
}

#[testkit::test(EmulatedPmu)]
fn fourteen_events_on_six_counters_are_all_exact() {
    let events = vec![instructions(); 14];
    let ((), cost) = measure_repeatedly(events.clone(), || known_loop(50_000)).unwrap();
    assert_eq!(cost.runs(), 3);
    for index in 0..14 {
        assert_eq!(cost[index].status(), Status::Exact);
        assert_instructions(&cost, index, 100_000, 2 * CALLS);
    }
    let ((), once) = measure(events, || known_loop(50_000)).unwrap();
    assert!(once.iter().any(|(_, amount)| amount.value().is_none()) && once.notes().next().is_some(), "{once}");
}

#[testkit::test(EmulatedPmu)]
fn a_multiplexed_section_says_so() {
    let _rivals = [(); 2].map(|()| Meter::new(vec![instructions(); 4]).unwrap());
    let ((), cost) = measure(vec![instructions(); 4], || known_loop(50_000_000)).unwrap();
    assert!(cost[0].count().has(Doubt::Multiplexed) && cost[0].exact().is_none(), "{cost}");
    assert_instructions(&cost, 0, 100_000_000, 10_000_000);
}

#[testkit::test(EmulatedPmu)]
fn interleaved_futures_and_nested_scopes_have_their_own_instructions() {
    let events = Events::new(instructions()).unwrap();
    let work = |turns| async move {
        known_loop(turns);
        // It does not wake itself, which would cost it the noting of the time.
        let mut has_paused = false;
        std::future::poll_fn(
            |_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
        known_loop(turns);
    };
    let mut futures = [pin!(work(10_000).measured(&events)), pin!(work(60_000).measured(&events))];
    assert!(futures.iter_mut().all(|future| poll(future.as_mut()).is_pending()));
    let [Poll::Ready(((), short)), Poll::Ready(((), long))] = futures.map(poll) else { panic!("they are not done") };
    assert_instructions(&short, 0, 40_000, 5 * CALLS);
    assert_instructions(&long, 0, short[0].value().unwrap() + 200_000, 0);

    let scopes = Scopes::new(&events);
    let outer = scopes.enter("outer");
    for _ in 0..100 {
        let _inner = scopes.enter("inner");
        known_loop(10_000);
    }
    drop(outer);
    let report = scopes.report();
    assert_instructions(report.get(&["outer", "inner"]).unwrap().cost(), 0, 2_000_000, 100 * CALLS);
    let outer = report.get(&["outer"]).unwrap().cost();
    assert_instructions(outer, 0, 2_000_000, outer[0].noise());
    assert!(outer[0].noise() <= outer[0].overhead() / 10, "{outer:?}");
}
