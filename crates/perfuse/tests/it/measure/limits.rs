//! Measuring when descriptors or locked memory are short.

use super::*;
use std::{fs::File, sync::Barrier, thread};

#[testkit::test]
fn a_thread_measures_again_after_a_moment_without_descriptors() {
    let scopes = Scopes::new(&fault_events());
    testkit::limit(libc::RLIMIT_NOFILE as _, 128);
    let work = || {
        warm_up();
        let taken: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        drop((scopes.enter("during"), touch(50)));
        drop(taken);
        drop((scopes.enter("after"), touch(50)));
    };
    thread::scope(|scope| drop(scope.spawn(work)));
    let report = scopes.report();
    assert_eq!(report.get(&["during"]).unwrap().cost()[0].status(), Status::Unavailable);
    let after = report.get(&["after"]).unwrap().cost();
    assert_faults(after, 50, 5);
    assert!(!after[0].count().has(Doubt::NewThreadsUnwatched) && !after[0].count().has(Doubt::Unavailable));
}

/// Calls `look` while so many threads are inside a scope.
fn with_threads_in_a_scope<T>(scopes: &Scopes, threads: usize, look: impl FnOnce() -> T) -> T {
    let barrier = Barrier::new(threads + 1);
    let work = || {
        let _scope = scopes.enter("work");
        barrier.wait();
        barrier.wait();
    };
    thread::scope(|scope| {
        (0..threads)
            .for_each(|_| drop(thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work).unwrap()));
        barrier.wait();
        let seen = look();
        barrier.wait();
        seen
    })
}

#[testkit::test(Native)]
fn a_thousand_threads_keep_to_a_quarter_of_the_descriptors() {
    testkit::limit(libc::RLIMIT_NOFILE as _, 1024);
    let before = descriptors();
    let scopes = Scopes::new(&Events::new("task-clock,page-faults").unwrap());
    let taken = with_threads_in_a_scope(&scopes, 1000, descriptors) - before;
    assert!((200..=256).contains(&taken), "{taken} descriptors");

    let report = scopes.report();
    let work = report.get(&["work"]).unwrap();
    assert_eq!((work.calls(), work.cost()["page-faults"].status()), (1000, Status::Partial));
    assert!(!work.cost()["task-clock"].count().has(Doubt::Unavailable));
    assert!(report.to_string().contains("a quarter of the limit of 1024"), "{report}");
}

#[testkit::test(Native, Root)]
fn an_ordinary_users_threads_keep_to_a_quarter_of_the_locked_memory() {
    testkit::limit(libc::RLIMIT_MEMLOCK as _, 64 << 10);
    perfuse::system::raise_file_limit();
    testkit::become_nobody();
    let Some(limit) = perfuse::system::ring_memory_limit() else { return };
    let scopes = Scopes::new(&fault_events());
    let taken = with_threads_in_a_scope(&scopes, 300, perfuse::system::ring_memory_in_use);
    assert!((1..=limit / 4).contains(&taken), "{taken} of {limit} bytes");
}
