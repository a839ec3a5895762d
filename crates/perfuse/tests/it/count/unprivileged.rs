//! What an ordinary user gets, for whom the kernel's own counts of switches and migrations read 0.

use super::{assert_faults, be_switched, in_child, own_switches, running, touch, two_cpus};
use perfuse::count::{Doubt, LocalGroup, Status};
use perfuse::{Counter, ErrorKind, Event, Group, Software::*, Target, system};
use std::thread;

#[testkit::test(Root)]
fn kernel_mode_is_left_out_aloud_or_not_at_all() {
    testkit::become_nobody();
    let forbidden = system::paranoid() > Some(1);
    let counter = running(PageFaults);
    touch(100);
    let count = counter.read().unwrap();
    assert_faults(count, 100);
    assert_eq!((count.status() == Status::Partial, count.has(Doubt::KernelModeLeftOut)), (forbidden, forbidden));
    assert_eq!(counter.explain(Doubt::KernelModeLeftOut).message().contains("perf_event_paranoid=1"), forbidden);
    assert_eq!(Counter::builder(PageFaults).strict(true).open().is_err(), forbidden);
    for whole in [TaskClock.into(), Event::from(PageFaults).user_only()] {
        assert_eq!(
            Counter::builder(whole).strict(true).enabled(true).open().unwrap().read().unwrap().status(),
            Status::Exact
        );
    }
}

#[testkit::test(Root)]
fn switches_agree_with_the_scheduler() {
    testkit::become_nobody();
    let (counter, local) =
        (Counter::open(ContextSwitches).unwrap(), LocalGroup::open([PageFaults, ContextSwitches]).unwrap());
    be_switched(5);
    let before = own_switches();
    counter.enable().and(local.enable()).unwrap();
    be_switched(300);
    counter.disable().and(local.disable()).unwrap();
    let most = own_switches() - before;
    be_switched(5);
    for count in [counter.read().unwrap(), local.read().unwrap()[1]] {
        assert!(count.exact().is_some_and(|switches| (300..=most).contains(&switches)), "{count:?}, at most {most}");
    }
}

/// There are more records than a ring holds, and threads that start and end.
#[testkit::test(Root, Native)]
fn switches_of_a_process_agree_with_the_kernels_own_counter() {
    let open = |event: Event| Counter::builder(event).inherit(true).open().unwrap();
    let from_records = open(Event::from(ContextSwitches).user_only());
    let from_kernel = open(ContextSwitches.into());
    from_kernel.enable().and(from_records.enable()).unwrap();
    (0..20)
        .map(|_| thread::spawn(|| be_switched(400)))
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|one| one.join().unwrap());
    from_records.disable().and(from_kernel.disable()).unwrap();
    let (ours, truth) = (from_records.read().unwrap(), from_kernel.read().unwrap().exact().unwrap());
    assert!(truth >= 8000 && ours.raw() <= truth, "{ours:?}, not {truth}");
    assert!(ours.has(Doubt::RecordsLost) || truth - ours.raw() < 10, "{ours:?}, not {truth}");
}

#[testkit::test(Root, TwoCpus)]
fn migrations_are_counted_from_records_too() {
    let cpus = two_cpus();
    testkit::pin_to_cpu(cpus[0] as usize);
    testkit::become_nobody();
    let mut builder = Group::builder();
    let migrations = builder.add(CpuMigrations);
    for group in [builder.open().unwrap(), builder.inherit(true).open().unwrap()] {
        let (_, counts) =
            group.measure(|| (1..=20).for_each(|turn| testkit::pin_to_cpu(cpus[turn % 2] as usize))).unwrap();
        assert_eq!(counts[migrations].exact(), Some(20));
    }
}

#[testkit::test]
fn a_fork_leaves_the_parents_records_alone() {
    let mut counter =
        Some(Counter::builder(Event::from(ContextSwitches).user_only()).target(Target::ThisThread).open().unwrap());
    in_child(|| assert_eq!(counter.take().unwrap().read().unwrap_err().kind(), ErrorKind::Forked));
    assert!(counter.unwrap().measure(|| be_switched(10)).unwrap().1.exact() >= Some(10));
}
