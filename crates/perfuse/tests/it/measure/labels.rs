//! The log of labels.

use super::*;
use perfuse::{
    measure::{Label, LabelLog},
    sample::Clock,
    system::thread_id,
};

/// A time that is later than all before and earlier than all after, however coarse the clock is.
fn moment() -> u64 {
    let tick = || {
        let now = Clock::Monotonic.now();
        std::iter::repeat_with(|| Clock::Monotonic.now()).find(|&later| later > now).unwrap()
    };
    (tick(), tick()).0
}

#[testkit::test]
fn the_log_knows_each_moment() {
    let outer = Label::new("outer").enter();
    let mut log = LabelLog::start();
    let mut expected = vec![(moment(), Some("outer"))];
    let (inner, again) = (Label::new("inner").enter(), Label::new("inner").enter());
    expected.push((moment(), Some("outer > inner")));
    drop(outer);
    expected.push((moment(), Some("inner")));
    drop((inner, again));
    expected.push((moment(), None));
    let Poll::Ready(polled) = poll(std::pin::pin!(async { moment() }.labelled("task"))) else {
        panic!("it is not done")
    };
    expected.extend([(polled, Some("task")), (moment(), None)]);

    let work = || {
        let _label = Label::new("ended").enter();
        (thread_id(), moment())
    };
    let (ended, then) = std::thread::spawn(work).join().unwrap();
    LabelLog::start().forget_before(u64::MAX);
    for (time, label) in expected {
        assert_eq!(log.label_at(thread_id(), time).as_deref(), label);
    }
    assert_eq!(log.label_at(ended, then).as_deref(), Some("ended"));
    log.forget_before(moment());
    assert_eq!((log.label_at(ended, then), log.unknown()), (None, 0));
}

#[testkit::test(Native)]
fn past_the_limits_a_label_is_unknown_and_never_wrong() {
    let mut log = LabelLog::start();
    let guards: Vec<_> = (0..40).map(|depth| Label::new(["a", "b"][depth % 2]).enter()).collect();
    assert_eq!(log.label_at(thread_id(), moment()).unwrap().split(" > ").count(), 16);
    drop(guards);
    let long = Label::new(&"é".repeat(1000)).enter();
    assert_eq!(log.label_at(thread_id(), moment()).unwrap().len(), 256);
    drop(long);

    let busy = Label::new("busy");
    (0..1 << 19).for_each(|_| drop(busy.enter()));
    let (guard, then) = (busy.enter(), moment());
    drop(guard);
    assert_eq!((log.label_at(thread_id(), then), log.unknown()), (None, 1));
}
