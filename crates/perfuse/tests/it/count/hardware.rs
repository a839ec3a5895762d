//! QEMU's AArch64 PMU, which has six counters beside that for cycles, and counts exactly.

use super::{Setting, running};
use perfuse::count::{Doubt, LocalGroup, Status};
use perfuse::{Counter, ErrorKind, Event, Group, Hardware};

fn instructions() -> Event {
    Event::from(Hardware::Instructions).user_only()
}

fn cycles() -> Event {
    Event::from(Hardware::Cycles).user_only()
}

/// Runs two instructions a turn.
#[inline(never)]
fn run(turns: u64) {
    // SAFETY: changes only the register and the flags.
    unsafe { std::arch::asm!("2: subs {0}, {0}, #1", "b.ne 2b", inout(reg) turns => _, options(nomem, nostack)) };
}

#[testkit::test(EmulatedPmu)]
fn a_loop_has_its_exact_instructions_and_cycles() {
    let group = Group::open([cycles(), instructions()]).unwrap();
    let [_, short, long] = [1, 1000, 101_000].map(|turns| group.measure(|| run(turns)).unwrap().1);
    let more = |index: usize| long[index].exact().unwrap() - short[index].exact().unwrap();
    assert_eq!(more(1), 200_000);
    // The emulator gives every instruction the same whole number of cycles.
    assert!(more(0) >= 200_000 && more(0).is_multiple_of(200_000), "{}", more(0));
}

#[testkit::test(EmulatedPmu, TimeShares)]
fn more_events_than_counters_take_turns_and_are_scaled() {
    let counters = [(); 12].map(|()| running(instructions()));
    run(100_000_000);
    for count in counters.each_ref().map(|counter| counter.read().unwrap()) {
        assert_eq!(count.status(), Status::Scaled);
        testkit::assert_near("the share of the time", count.coverage(), 0.5, 0.15);
        testkit::assert_near("instructions", count.value().unwrap() as f64, 2e8, 1e7);
    }
}

#[testkit::test(EmulatedPmu)]
fn a_group_too_large_is_refused_or_not_counted_but_never_zero() {
    let measure = |size| Group::open(vec![instructions(); size])?.measure(|| run(1000)).map(|(_, counts)| counts[0]);
    assert_eq!(measure(6).unwrap().status(), Status::Exact);
    // The kernel leaves a disabled leader out when it checks whether a group fits.
    match measure(7) {
        Ok(count) => assert!(count.status() == Status::NotCounted && count.has(Doubt::NeverScheduled), "{count:?}"),
        Err(error) => assert_eq!(error.kind(), ErrorKind::GroupTooLarge),
    }
    assert_eq!(measure(8).unwrap_err().kind(), ErrorKind::GroupTooLarge);
}

#[testkit::test(EmulatedPmu)]
fn a_pinned_event_counts_all_the_time_or_says_that_it_has_no_place() {
    let pinned = [(); 7].map(|()| running(instructions().pinned()));
    let (starved, exclusive) = (running(instructions()), running(cycles().exclusive()));
    run(5_000_000);
    let counts = pinned.each_ref().map(|counter| counter.read().unwrap());
    assert_eq!(counts.iter().filter(|count| count.exact() >= Some(10_000_000)).count(), 6, "{counts:?}");
    assert_eq!(counts.iter().filter(|count| count.value().is_none() && count.has(Doubt::PinnedFailed)).count(), 1);
    assert_eq!(starved.read().unwrap().status(), Status::NotCounted);
    // The kernel keeps an exclusive event apart from other unpinned ones only, so it may get turns on the cycle counter.
    assert!(matches!(exclusive.read().unwrap().status(), Status::NotCounted | Status::Scaled));
}

#[testkit::test(EmulatedPmu, Linux(5, 17))]
fn user_space_reads_are_exact_and_fall_back_where_forbidden() {
    for allowed in [true, false] {
        let _setting = Setting::new("/proc/sys/kernel/perf_user_access", u8::from(allowed));
        let mut group = LocalGroup::open([instructions(), cycles()]).unwrap();
        group.enable().unwrap();
        assert_eq!(group.reads_in_user_space(), allowed);
        let mut counts = group.read().unwrap();
        let mut measure = |turns| {
            group.reset().unwrap();
            run(turns);
            group.read_into(&mut counts).unwrap();
            assert!(counts[1].exact() >= counts[0].exact() && counts[0].time_enabled().as_nanos() > 0, "{counts:?}");
            counts[0].exact().unwrap()
        };
        // The least of three, as a reading that is interrupted starts over.
        let [short, long] = [1000, 101_000].map(|turns| (0..3).map(|_| measure(turns)).min().unwrap());
        assert_eq!(long - short, 200_000);
        group.disable().unwrap();
        assert!(!group.reads_in_user_space() && group.read().unwrap()[0].exact() >= Some(long));
    }
}

#[testkit::test(EmulatedPmu)]
fn an_event_that_the_cpu_lacks_is_not_blamed_on_the_pmu() {
    assert_eq!(Counter::open(Hardware::CacheMisses).unwrap_err().kind(), ErrorKind::UnsupportedEvent);
}
