//! What the recorder asks of the kernel.

use perfuse::child::HeldChild;
use perfuse::event::{Hardware, Software};
use perfuse::sample::Fields;
use perfuse::{Sampler, Target};
use perfuse_recorder::{Config, Rate};
use perfuse_records::doubt::Kind;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use testkit::{FreshPages, Machine, run};

/// Two threads take turns on one CPU, and each has a page fault in every turn.
#[testkit::workload]
fn take_turns(_: &[String]) {
    testkit::pin_to_cpu(0);
    let (ask, asked) = mpsc::channel();
    let (answer, answered) = mpsc::channel();
    let other = std::thread::spawn(move || {
        for () in asked {
            FreshPages::new(1).touch();
            answer.send(()).unwrap();
        }
    });
    for _ in 0..200 {
        FreshPages::new(1).touch();
        ask.send(()).unwrap();
        answered.recv().unwrap();
    }
    drop(ask);
    other.join().unwrap();
}

/// The cheap switch leaves the events running and exchanges their owners, so one copy of an event samples both threads.
#[testkit::test(Native)]
fn the_kernel_need_not_stop_the_events_at_a_switch_between_threads() {
    let child = HeldChild::spawn(testkit::command("take_turns")).unwrap();
    let mut witness = Sampler::builder(Software::PageFaults).fields(Fields::STREAM_ID).target(&child).open().unwrap();
    let _recorder = Config::new().short_lived(true).start(&[(&child).into()]).unwrap();
    assert!(child.release().unwrap().wait().unwrap().success());

    let mut threads_of_copy = BTreeMap::<_, BTreeSet<_>>::new();
    let batch = witness.drain().unwrap();
    for sample in batch.iter().filter_map(|entry| entry.sample()) {
        threads_of_copy.entry(sample.stream_id()).or_default().insert(sample.tid());
    }
    assert!(threads_of_copy.values().any(|threads| threads.len() == 2), "{threads_of_copy:?}");
}

#[testkit::workload]
fn print_dumps(_: &[String]) {
    for rate in [Rate::Period(1_000_000), Rate::Frequency(1000)] {
        let recorder = Config::new().event(Hardware::Instructions).rate(rate).start(&[Target::ThisThread]).unwrap();
        let dumps: Vec<_> = recorder.events().iter().map(|event| event.attr().sample_stack_user).collect();
        println!("{dumps:?}");
    }
}

#[testkit::test(Root, MockPmu, Arch(&["x86_64", "aarch64"]))]
fn an_event_of_two_kinds_of_core_is_one_and_has_small_dumps_if_counted() {
    Machine::HybridIntel.imitate();
    assert_eq!(run(&mut testkit::command("print_dumps")).stdout, "[8192]\n[65528]\n");
}

#[testkit::test(Root, Arch(&["x86_64", "aarch64"]))]
fn dumps_fit_the_rings_that_an_ordinary_user_gets() {
    testkit::limit(libc::RLIMIT_MEMLOCK as _, 256 << 10);
    testkit::become_nobody();
    let recorder = Config::new().start(&[Target::ThisThread]).unwrap();
    let attr = recorder.events()[0].attr();
    // The wake-up comes when the ring is a quarter full.
    assert!(attr.wakeup_events >= 4 * attr.sample_stack_user, "{attr:?}");
    assert!(recorder.doubts().iter().all(|doubt| doubt.kind == Kind::KERNEL_MODE_LEFT_OUT), "{:?}", recorder.doubts());
}
