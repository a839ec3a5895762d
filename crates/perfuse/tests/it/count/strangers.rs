//! Threads and processes other than the one that opened the events.

use super::{assert_faults, in_child, running, touch};
use perfuse::count::{self, Doubt};
use perfuse::{Counter, ErrorKind, Group, Software, Target};
use std::thread;

#[testkit::test]
fn the_child_of_a_fork_cannot_switch_its_parents_events() {
    let counter = running(Software::PageFaults);
    let idle = Group::open([Software::PageFaults, Software::MinorFaults]).unwrap();
    in_child(|| {
        assert_eq!(counter.measure(|| unreachable!("it must not run")).unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(counter.disable().unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(idle.enable().unwrap_err().kind(), ErrorKind::Forked);
        count::enable_opened_here().unwrap();
    });
    let before = counter.read().unwrap().raw();
    touch(300);
    assert_faults(counter.read().unwrap().less(before), 300);
    assert_eq!(idle.read().unwrap()[0].value(), None);
}

#[testkit::test]
fn measuring_on_another_thread_is_refused_or_doubted() {
    let builder = || Counter::builder(Software::PageFaults);
    let elsewhere = |counter: Counter| thread::spawn(move || counter.measure(|| touch(300))).join().unwrap();
    assert_eq!(elsewhere(builder().open().unwrap()).unwrap_err().kind(), ErrorKind::OtherThread);

    let ((), inherited) = elsewhere(builder().inherit(true).open().unwrap()).unwrap();
    assert!(inherited.has(Doubt::OtherThread) && inherited.exact().is_none(), "{inherited}");

    let ((), whole) = elsewhere(builder().target(Target::ThisProcess).open().unwrap()).unwrap();
    assert_faults(whole, 300);
    assert!(!whole.has(Doubt::OtherThread));
}
