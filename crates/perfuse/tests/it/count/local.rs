//! The reader that stays on its thread.

use super::{allocations, assert_faults, in_child, touch};
use perfuse::count::LocalGroup;
use perfuse::{ErrorKind, Event, Group, Hardware, Software::*, Target};

#[testkit::test]
fn software_events_fall_back_to_a_read_without_allocating() {
    let mut group = LocalGroup::open([PageFaults.into(), Event::from(ContextSwitches).user_only()]).unwrap();
    let mut counts = group.read().unwrap();
    assert_eq!(counts[0].value(), None);
    group.enable().unwrap();
    assert!(!group.reads_in_user_space());
    touch(300);
    let before = allocations();
    group.reset().unwrap();
    touch(100);
    group.read_into(&mut counts).unwrap();
    assert_eq!(allocations(), before);
    assert_faults(counts[0], 100);
}

#[testkit::test]
fn it_is_refused_for_anything_but_the_calling_thread() {
    let mut builder = Group::builder();
    builder.add(PageFaults);
    for builder in
        [builder.clone().target(Target::ThisProcess), builder.clone().inherit(true), builder.clone().cpus(&[0])]
    {
        assert_eq!(builder.open_local().unwrap_err().kind(), ErrorKind::InvalidOption);
    }
}

/// The child has no mappings of events: using them would crash, and unmapping them could hit something else.
fn survives_a_fork(event: Event) {
    let mut group = Some(LocalGroup::open([event]).unwrap());
    group.as_ref().unwrap().enable().unwrap();
    in_child(|| {
        let mut in_their_place: Vec<_> = (0..8).map(|_| testkit::FreshPages::new(1)).collect();
        assert_eq!(group.take().unwrap().read().unwrap_err().kind(), ErrorKind::Forked);
        in_their_place.iter_mut().for_each(testkit::FreshPages::touch);
    });
    super::be_switched(1);
    assert!(group.unwrap().read().unwrap()[0].value() > Some(0));
}

#[testkit::test]
fn a_ring_is_not_used_after_a_fork() {
    survives_a_fork(Event::from(ContextSwitches).user_only());
}

#[testkit::test(Pmu)]
fn a_control_page_is_not_used_after_a_fork() {
    survives_a_fork(Hardware::Instructions.into());
}

#[testkit::test(Pmu)]
fn it_agrees_with_a_read() {
    let event = Event::from(Hardware::Instructions).user_only();
    let (local, plain) = (LocalGroup::open([&event]).unwrap(), super::running(&event));
    local.enable().unwrap();
    testkit::spin_turns(1_000_000);
    let (ours, theirs) =
        (local.read().unwrap()[0].value().unwrap() as f64, plain.read().unwrap().value().unwrap() as f64);
    assert!(ours > 1e6);
    testkit::assert_near("instructions", ours, theirs, theirs / 20.0);
}
