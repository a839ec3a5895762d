//! The profiler's share of descriptors and of locked memory.

use crate::{by_faults, touch_pages, touches};
use perfuse::doubt::Kind;
use perfuse::{ErrorKind, system};
use perfuse_inprocess::{Filter, Profiler};
use std::sync::RwLock;
use std::thread;
use std::time::Duration;

#[testkit::test(Native, Root)]
fn an_ordinary_user_can_run_several_profilers() {
    testkit::limit(libc::RLIMIT_MEMLOCK as _, 8 << 20);
    system::raise_file_limit();
    testkit::become_nobody();
    let profilers = [(); 4].map(|()| Profiler::builder().debug_info(false).start().unwrap());
    testkit::split(Duration::from_millis(200));
    for profile in profilers.map(|profiler| profiler.stop().unwrap()) {
        assert!(profile.filtered(&Filter::new().through("sixty")).samples() > 0, "{:?}", profile.notes());
    }
}

#[testkit::test(Native)]
fn many_threads_leave_the_program_half_of_its_descriptors() {
    const THREADS: u32 = 40;
    let places = THREADS * system::online_cpus().unwrap().len() as u32;
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let _closed = gate.write();
        (1..THREADS).for_each(|_| drop(scope.spawn(|| drop(gate.read()))));
        touch_pages(1);

        testkit::limit(libc::RLIMIT_NOFILE as _, 5 * places);
        let free = system::free_descriptors();
        let profiler = by_faults().start().unwrap();
        assert!(system::free_descriptors() >= free / 2);
        touch_pages(5);
        assert_eq!(touches(&profiler.stop().unwrap(), Filter::new()), 5);

        testkit::limit(libc::RLIMIT_NOFILE as _, 3 * places);
        let free = system::free_descriptors();
        let profiler = by_faults().start().unwrap();
        assert!(system::free_descriptors() >= free / 2);
        touch_pages(5);
        let profile = profiler.stop().unwrap();
        assert_eq!(touches(&profile, Filter::new()), 5);
        assert!(profile.doubts().iter().any(|doubt| doubt.kind == Kind::THREADS_LEFT_OUT), "{:?}", profile.notes());

        let open = u64::from(3 * places) - system::free_descriptors();
        testkit::limit(libc::RLIMIT_NOFILE as _, open as u32 + 4);
        let error = Profiler::start().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::FileLimit);
        assert!(error.to_string().contains("can be spared"), "{error}");
    });
}
