//! Integration tests of `perfuse-inprocess`: the test process profiles itself.

mod limits;
mod pmu;
mod running;
mod waits;

use perfuse::{
    ErrorKind, Software,
    measure::{Events, Scopes},
};
use perfuse_inprocess::{Builder, Filter, Key, Label, MeasureExt, Profile, Profiler, Weight};
use std::{fs, io::Read, sync::Barrier, thread, time::Duration};
use testkit::{FreshPages, assert_near};

fn main() -> std::process::ExitCode {
    testkit::main()
}

/// A sample for each page fault, which gives exact numbers.
fn by_faults() -> Builder {
    Profiler::builder().event(Software::PageFaults).period(1).debug_info(false)
}

#[inline(never)]
fn touch_pages(count: usize) {
    FreshPages::new(count).touch();
}

fn touches(profile: &Profile, filter: Filter) -> u64 {
    profile.filtered(&filter.symbol("touch_pages")).samples()
}

fn signal_handlers() -> String {
    fs::read_to_string("/proc/self/status").unwrap().lines().find(|line| line.starts_with("SigCgt")).unwrap().into()
}

fn known_shares_with_whole_stacks() {
    // The C library takes two signals for itself with the first thread.
    thread::spawn(|| ()).join().unwrap();
    let handlers = signal_handlers();
    let profiler = Profiler::builder().event(Software::CpuClock).debug_info(false).start().unwrap();
    assert_eq!(signal_handlers(), handlers);
    testkit::split(Duration::from_millis(900));
    let profile = profiler.stop().unwrap();

    let through = |name: &str| profile.filtered(&Filter::new().through(name)).samples() as f64;
    assert!(through("split") > 300.0, "{:?}", profile.notes());
    for (name, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert_near(name, 100.0 * through(name) / through("split"), share, 4.0);
    }
    assert!(through("known_shares_with_whole_stacks") >= 0.98 * profile.samples() as f64);
    assert!(profile.table(&[Key::Comm]).rows().iter().all(|row| !row.comm().unwrap().starts_with("perfuse-")));
}

#[testkit::test(TimeShares, Native)]
fn the_profile_has_the_true_shares() {
    known_shares_with_whole_stacks();
}

#[testkit::test(TimeShares, Native, Root)]
fn an_ordinary_user_gets_the_same() {
    testkit::become_nobody();
    known_shares_with_whole_stacks();
}

#[testkit::test(Native)]
fn old_and_new_threads_are_sampled_with_their_labels() {
    let (barrier, scopes) = (Barrier::new(2), Scopes::new(&Events::new("page-faults").unwrap()));
    touch_pages(1);
    let profile = thread::scope(|scope| {
        let old = scope.spawn(|| {
            // It was entered before the profiler began.
            let _label = Label::new("old").enter();
            barrier.wait();
            barrier.wait();
            touch_pages(11);
        });
        barrier.wait();
        let profiler = by_faults().start().unwrap();
        barrier.wait();
        old.join().unwrap();
        let new = scope.spawn(|| {
            let _outer = scopes.enter("request");
            touch_pages(7);
            let _inner = scopes.enter("parse");
            touch_pages(5);
        });
        new.join().unwrap();
        touch_pages(3);
        profiler.stop().unwrap()
    });
    assert_eq!(profile.labels(), ["old", "request", "request > parse"]);
    let labelled = ["old", "request", "request > parse"].map(|label| touches(&profile, Filter::new().label(label)));
    assert_eq!((labelled, touches(&profile, Filter::new())), ([11, 12, 5], 26));
}

#[testkit::test(Native)]
fn tasks_keep_their_labels_across_threads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(3).build().unwrap();
    touch_pages(1);
    let profiler = by_faults().start().unwrap();
    let task = |pages| async move {
        for _ in 0..3 {
            touch_pages(pages);
            tokio::task::yield_now().await;
        }
    };
    let kinds = [("GET /a", 1), ("GET /b", 2)].repeat(3);
    let tasks: Vec<_> = kinds.iter().map(|&(kind, pages)| runtime.spawn(task(pages).labelled(kind))).collect();
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    let profile = profiler.stop().unwrap();
    assert_eq!(["GET /a", "GET /b"].map(|kind| touches(&profile, Filter::new().label(kind))), [9, 18]);

    let (mut folded, mut svg, mut packed, mut pprof) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    profile.write_folded(Weight::Samples, &mut folded).unwrap();
    profile.write_flame_graph(Weight::Samples, "tasks", &mut svg).unwrap();
    profile.write_pprof(&mut packed).unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut pprof).unwrap();
    for text in [folded, svg, pprof].iter().map(|bytes| String::from_utf8_lossy(bytes)) {
        assert!(text.contains("GET /b") && text.contains("touch_pages"), "{text}");
    }
}

#[testkit::test(Native)]
fn profilers_overlap_and_leave_nothing_behind() {
    let held = || ["fd", "task"].map(|what| fs::read_dir(format!("/proc/self/{what}")).unwrap().count());
    let before = held();
    touch_pages(1);
    // An earlier profiler sees the faults of a later one's threads. Without copies of the stack, its rings hold them.
    let start = || by_faults().frame_pointers().start().unwrap();
    let (first, dropped) = (start(), start());
    let _label = Label::new("work").enter();
    touch_pages(4);
    drop(dropped);
    let second = start();
    touch_pages(2);
    let counts = [first, second].map(|profiler| touches(&profiler.stop().unwrap(), Filter::new().label("work")));
    assert_eq!(counts, [6, 2]);

    assert_eq!(Profiler::builder().frequency(0).start().unwrap_err().kind(), ErrorKind::InvalidOption);
    testkit::wait_until("all is closed", || held() == before);
}
