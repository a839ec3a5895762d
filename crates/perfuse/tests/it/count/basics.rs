//! Counters and groups on the calling thread.

use super::{allocations, assert_faults, running, touch, two_cpus};
use perfuse::count::{self, Counts, Doubt, Status};
use perfuse::{Counter, ErrorKind, Event, Group, Hardware, Software::*, Target};
use std::{fs, time::Duration};
use testkit::FreshPages;

#[testkit::test]
fn n_fresh_pages_are_n_faults() {
    let counter = Counter::open(PageFaults).unwrap();
    let faults = |pages| {
        let mut fresh = FreshPages::new(pages);
        counter.measure(|| fresh.touch()).unwrap().1.value()
    };
    faults(1);
    assert_eq!([faults(0), faults(1), faults(300)], [Some(0), Some(1), Some(300)]);
}

#[testkit::test]
fn only_enabled_stretches_count_and_a_reset_clears_the_times_too() {
    let mut counter = Counter::open(PageFaults).unwrap();
    touch(200);
    let never = counter.read().unwrap();
    assert_eq!((never.value(), never.status(), never.has(Doubt::NeverEnabled)), (None, Status::NotCounted, true));
    for _ in 0..2 {
        counter.enable().unwrap();
        touch(100);
        counter.disable().unwrap();
        touch(200);
    }
    assert_faults(counter.read().unwrap(), 200);
    assert!(counter.read().unwrap().time_enabled() > Duration::ZERO);
    counter.reset().unwrap();
    let count = counter.read().unwrap();
    assert_eq!((count.value(), count.time_enabled(), count.time_running()), (Some(0), Duration::ZERO, Duration::ZERO));
}

#[testkit::test]
fn a_group_is_read_by_handle_position_or_name() {
    let mut builder = Group::builder();
    let (time, faults, nothing) = (builder.add(TaskClock), builder.add(PageFaults), builder.add(Dummy));
    let mut group = builder.enabled(true).open().unwrap();
    touch(200);
    testkit::spin(Duration::from_millis(5));
    let counts = group.take().unwrap();
    assert_faults(counts[faults], 200);
    assert!(counts[time].exact().unwrap() > 4_000_000);
    assert_eq!(
        (counts[nothing].value(), counts[1], counts.get("page-faults")),
        (Some(0), counts[faults], Some(counts[1]))
    );
    assert_eq!(counts[time].time_running(), counts[faults].time_running());
    assert!(counts.to_string().lines().nth(2).unwrap().ends_with(" 0  dummy"), "{counts}");

    touch(100);
    assert_faults(group.take().unwrap()[faults], 100);
    assert_ne!(group.ids(time).unwrap(), group.ids(faults).unwrap());
    let stranger = Group::builder().add(TaskClock);
    assert!(std::panic::catch_unwind(|| counts[stranger]).is_err());
}

#[testkit::test]
fn reading_allocates_nothing() {
    let (one, many) = (running(PageFaults), Counter::builder(PageFaults).also(Target::ThisThread).open().unwrap());
    let group = Group::open([TaskClock, PageFaults, MinorFaults, MajorFaults]).unwrap();
    let mut counts = Counts::default();
    group.read_into(&mut counts).unwrap();
    let before = allocations();
    one.read().and(many.read()).and(group.read_into(&mut counts)).unwrap();
    assert_eq!(allocations(), before);
    group.read().unwrap();
    assert!(allocations() > before);
}

#[testkit::test(TwoCpus)]
fn a_group_bound_to_another_cpu_is_not_counted() {
    let [here, there] = two_cpus();
    testkit::pin_to_cpu(here as usize);
    let mut builder = Group::builder();
    let members = [builder.add(TaskClock), builder.add(PageFaults)];
    let group = builder.cpus(&[there]).enabled(true).open().unwrap();
    touch(300);
    let counts = group.read().unwrap();
    for member in members {
        assert_eq!((counts[member].value(), counts[member].status()), (None, Status::NotCounted), "{counts}");
    }

    // What it then does there is counted, and not scaled up for the time before.
    testkit::pin_to_cpu(there as usize);
    touch(100);
    let faults = group.read().unwrap()[members[1]];
    assert_faults(faults, 100);
    assert!(faults.status() == Status::Partial && faults.has(Doubt::OtherCpus), "{faults:?}");
}

#[testkit::test(NoPmu)]
fn a_group_can_go_on_without_an_event_even_its_first() {
    let mut builder = Group::builder();
    let (cycles, faults) = (builder.add(Hardware::Cycles), builder.add(PageFaults));
    let error = builder.open().unwrap_err();
    let group = builder.skip_unavailable(true).open().unwrap();
    let (_, counts) = group.measure(|| touch(100)).unwrap();
    assert_faults(counts[faults], 100);
    assert_eq!((counts[cycles].value(), counts[cycles].status()), (None, Status::Unavailable));
    assert_eq!((group.error(cycles), group.error(faults)), (Some(&error), None));
}

#[testkit::test]
fn the_prctl_stops_what_this_thread_opened_and_nothing_else() {
    let (mut builder, tid) = (Group::builder(), perfuse::system::thread_id());
    let (_, faults) = (builder.add(TaskClock), builder.add(PageFaults));
    let own = builder.enabled(true).open().unwrap();
    let (opened, wait) = std::sync::mpsc::channel();
    let (done, stay) = std::sync::mpsc::channel::<()>();
    let other = std::thread::spawn(move || {
        opened.send(Counter::builder(PageFaults).target(Target::Thread(tid)).enabled(true).open()).unwrap();
        _ = stay.recv();
    });
    let foreign = wait.recv().unwrap().unwrap();

    count::disable_opened_here().unwrap();
    touch(400);
    count::enable_opened_here().unwrap();
    touch(100);
    assert_faults(own.read().unwrap()[faults], 100);
    assert_faults(foreign.read().unwrap(), 500);

    // The prctl stops the members too, and `enable` must wake them all.
    count::disable_opened_here().unwrap();
    own.enable().unwrap();
    touch(100);
    assert_faults(own.read().unwrap()[faults], 200);
    drop(done);
    other.join().unwrap();
}

#[testkit::test]
fn one_mode_alone_gives_no_false_number() {
    let clock = running(Event::from(TaskClock).user_only()).read().unwrap();
    assert!(clock.has(Doubt::BothModes), "{clock:?}");
    let switches = running(Event::from(ContextSwitches).user_only());
    super::be_switched(10);
    assert!(switches.read().unwrap().exact() >= Some(10));
    assert_eq!(Counter::open(Event::from(CgroupSwitches).user_only()).unwrap_err().kind(), ErrorKind::InvalidOption);
}

#[testkit::test(Native)]
fn a_hundred_thousand_cycles_leak_nothing() {
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    let mappings = |name| fs::read_to_string("/proc/self/maps").unwrap().matches(name).count();
    let held = || (descriptors(), mappings("[perf_event]"));
    // These also have rings and a thread.
    let with_rings = || {
        let switches = Event::from(ContextSwitches).user_only();
        drop((running(&switches), count::LocalGroup::open([switches]).unwrap()));
    };
    // While one of each stays open, the kernel need not patch its code for the others.
    let _kept = (running(PageFaults), running(Event::from(ContextSwitches).user_only()));
    with_rings();
    let (builder, before) = (Counter::builder(PageFaults), held());
    let mappings_before = mappings("\n");
    (0..100_000).for_each(|_| drop(builder.open().unwrap()));
    (0..20).for_each(|_| with_rings());
    assert_eq!(held(), before);
    // The C library keeps the stacks and arenas of as many threads as have once lived together.
    assert!(mappings("\n") < mappings_before + 20);
}
