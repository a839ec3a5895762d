//! Reading a profiler that stays on.

#![allow(unsafe_code)]

use crate::{by_faults, touch_pages, touches};
use perfuse::ErrorKind;
use perfuse::measure::{Events, Scopes, in_current_scope};
use perfuse_inprocess::{Filter, Label, MeasureExt, Profile, Profiler, Weight};
use prost::Message;
use std::collections::BTreeMap;
use std::io::Read;
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

fn all_touches(profile: perfuse::Result<Profile>) -> u64 {
    touches(&profile.unwrap(), Filter::new())
}

#[testkit::test(Native)]
fn snapshots_takes_and_windows_each_have_exactly_their_samples() {
    touch_pages(1);
    let profiler = by_faults().start().unwrap();
    touch_pages(1);
    assert_eq!(all_touches(profiler.snapshot()), 1);
    let (long, dropped) = (profiler.window().unwrap(), profiler.window().unwrap());
    touch_pages(2);
    assert_eq!(all_touches(profiler.take()), 3);
    let short = profiler.window().unwrap();
    drop(dropped);
    touch_pages(4);
    assert_eq!(all_touches(short.finish()), 4);
    touch_pages(8);
    assert_eq!((all_touches(long.finish()), all_touches(profiler.snapshot())), (14, 12));
    let late = profiler.window().unwrap();
    touch_pages(16);
    assert_eq!(all_touches(profiler.stop()), 28);
    assert!(late.finish().unwrap_err().to_string().contains("has stopped"));
}

/// The samples under a label, by the depth of their stacks and their part of the work. Whole names cannot be compared, as
/// a function gets a longer one once a namesake has been sampled.
fn stacks<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> BTreeMap<String, u64> {
    let mut folded = Vec::new();
    for profile in profiles {
        profile.filtered(&Filter::new().label("work")).write_folded(Weight::Samples, &mut folded).unwrap();
    }
    let mut sums = BTreeMap::new();
    for line in String::from_utf8(folded).unwrap().lines() {
        let (stack, samples) = line.rsplit_once(' ').unwrap();
        let part = ["sixty", "thirty", "ten"].into_iter().find(|part| stack.contains(&format!("::{part}")));
        *sums.entry(format!("{} {part:?}", stack.split(';').count())).or_default() += samples.parse::<u64>().unwrap();
    }
    sums
}

/// Takes a profile every 100 ms while two threads work.
fn takes_during(profiler: &Profiler, work: fn()) -> Vec<Profile> {
    let labelled = move || {
        let _label = Label::new("work").enter();
        work();
    };
    let workers = [thread::spawn(labelled), thread::spawn(labelled)];
    let mut takes = Vec::new();
    while !workers.iter().all(|worker| worker.is_finished()) {
        thread::sleep(Duration::from_millis(100));
        takes.push(profiler.take().unwrap());
    }
    takes.push(profiler.take().unwrap());
    takes
}

fn takes_sum_to_one_profile() {
    let profiler = Profiler::builder().debug_info(false).start().unwrap();
    let window = profiler.window().unwrap();
    let takes = takes_during(&profiler, || testkit::split(Duration::from_millis(500)));
    let whole = stacks([&window.finish().unwrap()]);
    assert!(takes.len() > 1 && !whole.is_empty());
    assert_eq!(stacks(&takes), whole);

    // The truth is known for faults, and another profiler that is never read must agree.
    touch_pages(1);
    let start = || by_faults().frame_pointers().start().unwrap();
    let (unread, read) = (start(), start());
    let slowly = || {
        for _ in 0..200 {
            touch_pages(5);
            thread::sleep(Duration::from_millis(2));
        }
    };
    let takes = takes_during(&read, slowly);
    let taken: u64 = takes.iter().map(|profile| touches(profile, Filter::new().label("work"))).sum();
    assert_eq!((taken, all_touches(unread.stop()), all_touches(read.stop())), (2000, 2000, 0));
}

#[testkit::test(Native)]
fn profiles_taken_every_100_ms_sum_to_one_of_the_whole_run() {
    takes_sum_to_one_profile();
}

#[testkit::test(Native, Root)]
fn an_ordinary_users_profiles_sum_up_too() {
    testkit::become_nobody();
    takes_sum_to_one_profile();
}

#[derive(Message)]
struct PprofTimes {
    #[prost(uint64, tag = "9")]
    start: u64,
    #[prost(uint64, tag = "10")]
    duration: u64,
}

#[testkit::test(Native)]
fn pprof_has_the_start_and_duration_of_its_interval() {
    let profiler = by_faults().start().unwrap();
    let (earliest, clock) = (SystemTime::now(), Instant::now());
    profiler.take().unwrap();
    let latest = SystemTime::now();
    thread::sleep(Duration::from_millis(50));
    let (mut packed, mut bytes) = (Vec::new(), Vec::new());
    profiler.take().unwrap().filtered(&Filter::new()).write_pprof(&mut packed).unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    let times = PprofTimes::decode(&bytes[..]).unwrap();
    assert!((earliest..=latest).contains(&(UNIX_EPOCH + Duration::from_nanos(times.start))));
    assert!((Duration::from_millis(50)..=clock.elapsed()).contains(&Duration::from_nanos(times.duration)));
}

#[testkit::test(Native)]
fn spawned_work_has_the_label_of_its_request() {
    let scopes = Scopes::new(&Events::new("task-clock").unwrap());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    touch_pages(1);
    let profiler = by_faults().frame_pointers().start().unwrap();
    let request = |pages: usize| async move {
        tokio::spawn(async move { touch_pages(pages) }.in_current_scope()).await.unwrap();
        tokio::task::spawn_blocking(in_current_scope(move || touch_pages(10 * pages))).await.unwrap();
    };
    let tasks = [runtime.spawn(request(1).in_scope(&scopes, "GET /a")), runtime.spawn(request(2).labelled("GET /b"))];
    tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    let profile = profiler.stop().unwrap();
    assert_eq!(["GET /a", "GET /b"].map(|route| touches(&profile, Filter::new().label(route))), [11, 22]);
}

#[testkit::test(Native)]
fn the_child_of_a_fork_is_refused_and_leaves_the_profiler_on() {
    touch_pages(1);
    let profiler = by_faults().frame_pointers().start().unwrap();
    let window = profiler.window().unwrap();
    // SAFETY: the child only allocates, which the C library keeps working after a fork, and exits.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let outcomes = [profiler.take(), window.finish(), profiler.stop()];
        let is_refused =
            outcomes.iter().all(|outcome| outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Forked));
        // SAFETY: takes a number.
        unsafe { libc::_exit(i32::from(!is_refused)) };
    }
    let mut status = -1;
    // SAFETY: writes to a local of the right type.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    touch_pages(5);
    assert_eq!(all_touches(window.finish()), 5);
}

#[testkit::test(Native)]
fn thousands_of_readings_and_threads_leave_nothing_behind() {
    let profiler = Profiler::builder().debug_info(false).start().unwrap();
    let scrape = |rounds: usize| {
        for _ in 0..rounds {
            let window = profiler.window().unwrap();
            thread::spawn(|| drop(Label::new("brief").enter())).join().unwrap();
            drop(window);
            profiler.take().unwrap();
        }
        (perfuse::system::free_descriptors(), perfuse::system::private_memory().unwrap())
    };
    let (descriptors, memory) = scrape(500);
    let (later_descriptors, later_memory) = scrape(2000);
    // The profiler may be reading a file at this moment.
    assert!(later_descriptors.abs_diff(descriptors) <= 4, "{descriptors} free, then {later_descriptors}");
    assert!(later_memory < memory + (2 << 20), "{memory} bytes, then {later_memory}");
}
