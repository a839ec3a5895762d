//! Parsed events count what they name, on the real kernel.

use perfuse::event::{Event, Tracepoint};
use perfuse::{Counter, ErrorKind};
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs::File, os::fd::AsRawFd};

/// The count of an event on this thread during `work`.
#[track_caller]
pub(super) fn count(event: Event, work: impl FnOnce()) -> u64 {
    let counter = Counter::builder(event).open().unwrap();
    counter.enable().unwrap();
    work();
    counter.disable().unwrap();
    counter.read().unwrap().value().unwrap()
}

#[testkit::test(Breakpoints)]
fn a_parsed_breakpoint_counts_stores() {
    static WATCHED: AtomicU32 = AtomicU32::new(0);
    let event = format!("mem:{:p}/4:w", &WATCHED).parse().unwrap();
    assert_eq!(count(event, || (0..37).for_each(|n| WATCHED.store(n, Ordering::Relaxed))), 37);
}

#[testkit::test(Tracefs, Arch(&["x86_64", "aarch64", "s390x"]))]
fn a_filter_counts_only_the_matching_calls() {
    let mut null = File::create("/dev/null").unwrap();
    let event = Event::from(Tracepoint::find("syscalls", "sys_enter_write").unwrap());
    let filtered = event.clone().with_filter(&format!("fd == {} && count > 30", null.as_raw_fd())).unwrap();
    let mut work = || (1..=40).for_each(|length| null.write_all(&[0; 40][..length]).unwrap());
    assert_eq!(count(filtered, &mut work), 10);

    // It is said to fire in user mode, and must then count without kernel mode.
    assert!(!event.fires_only_in_kernel());
    assert_eq!(count(event.user_only(), &mut work), 40);
}

#[testkit::test(Tracefs, Native)]
fn real_tracepoints_are_found_by_wildcard_and_suggested() {
    let found = perfuse::event::parse_list("sched:sched_process_e*").unwrap();
    let names: Vec<_> = found.iter().map(|group| group.events()[0].name()).collect();
    assert_eq!(names, ["sched:sched_process_exec", "sched:sched_process_exit"]);
    assert!(Tracepoint::find("sched", "sched_switch").unwrap().format().unwrap().contains("prev_pid"));
    assert!(Tracepoint::find("sched", "sched_swtich").unwrap_err().to_string().contains("mean sched:sched_switch"));
    assert_eq!(Tracepoint::find("sched", "../sched/sched_switch").unwrap_err().kind(), ErrorKind::UnknownEvent);
}

#[testkit::test(Root, Native, File("/sys/bus/event_source/devices/msr/events/tsc"))]
fn a_pmu_alias_opens() {
    for text in ["msr/tsc/", "tsc", "msr/event=0/"] {
        let ticks = count(text.parse().unwrap(), || testkit::spin(std::time::Duration::from_millis(5)));
        assert!(ticks > 1_000_000, "{text}: {ticks}");
    }
}

#[testkit::test(EmulatedPmu)]
fn every_spelling_of_an_arm_event_counts_the_same() {
    let work = || testkit::spin_turns(10_000);
    let counts =
        ["instructions:u", "r8:u", "inst_retired:u", "armv8*/event=8/u"].map(|text| count(text.parse().unwrap(), work));
    assert!(counts[0] > 10_000 && counts.iter().all(|count| count.abs_diff(counts[0]) < counts[0] / 100), "{counts:?}");
}
