//! The flags of `perf record`.

use crate::common::{folded, perfuse, report, share};
use std::time::Duration;
use testkit::{FreshPages, run};

#[testkit::test]
fn quiet_prints_nothing_and_the_recording_keeps_its_notes() {
    let done = run(&mut perfuse("record -q -N -B -T --sample-cpu -g -g -e cpu-clock -F 99 -F 1 echo hello"));
    assert_eq!([done.stdout, done.stderr], ["hello\n", ""]);
    assert_eq!(report("")["doubts"][0]["code"], "no_samples");
}

#[testkit::test]
fn the_level_of_compression_has_all_its_spellings() {
    for (flags, level) in
        [("-z", 1), ("-z3", 3), ("-z=4", 4), ("-z 5 -F 99", 5), ("-gz6", 6), ("--compression-level=7", 7)]
    {
        let done = run(&mut perfuse(&format!("record {flags} echo -z9 -z 8")));
        assert_eq!(done.stdout, "-z9 -z 8\n");
        let recording = perfuse_data::Recording::open("perf.data").unwrap();
        let compression = recording.header().features.iter().find(|feature| feature.number == 27).unwrap();
        assert_eq!(compression.data[8..12], i32::to_ne_bytes(level), "{flags}");
    }
    assert_eq!(run(&mut perfuse("record -N echo -z9 -z 8")).stdout, "-z9 -z 8\n");
}

#[inline(never)]
fn before_the_delay() {
    testkit::spin(Duration::from_millis(20));
}

#[inline(never)]
fn after_the_delay() {
    testkit::spin(Duration::from_millis(300));
}

#[testkit::workload]
fn hab_phases(_: &[String]) {
    before_the_delay();
    std::thread::sleep(Duration::from_millis(1500));
    after_the_delay();
}

#[testkit::test(TimeShares, Native)]
fn a_delay_leaves_the_start_out() {
    run(perfuse("record -e cpu-clock -D 1200 --").args(testkit::program("hab_phases")));
    let stacks = folded("--no-inline");
    assert!(share(&stacks, "before_the_delay") == 0.0 && share(&stacks, "after_the_delay") > 80.0, "{stacks:?}");

    run(perfuse("record -e cpu-clock -D 0-1200 --").args(testkit::program("hab_phases")));
    let stacks = folded("--no-inline");
    assert!(share(&stacks, "before_the_delay") > 0.0 && share(&stacks, "after_the_delay") == 0.0, "{stacks:?}");
}

#[testkit::test]
fn a_run_that_ends_in_the_delay_says_so() {
    assert!(run(&mut perfuse("record -D 1h true")).stderr.contains("ended before the delay"));
}

#[inline(never)]
fn touch_pages() {
    FreshPages::new(5000).touch();
}

#[testkit::workload]
fn hab_faults(_: &[String]) {
    std::thread::scope(|scope| {
        scope.spawn(touch_pages);
        scope.spawn(touch_pages);
    });
}

#[testkit::test(Linux(6, 12))]
fn followers_are_read_at_the_samples_of_their_leader() {
    run(perfuse("record -c 50 -e {page-faults:u,minor-faults:u}:S --").args(testkit::program("hab_faults")));
    let report = report("--no-inline --through touch_pages");
    let [leader, follower] = [0, 1].map(|event| &report["events"][event]);
    assert_eq!(follower["name"], "minor-faults:u");
    for event in [leader, follower] {
        testkit::assert_near("faults", event["period"].as_f64().unwrap(), 10_000.0, 400.0);
    }
    assert_eq!(leader["samples"], follower["samples"]);

    // Sampled by itself at this period, the follower would have no sample at all.
    run(perfuse("record -c 100000 -e {cpu-clock,page-faults:u}:S --").args(testkit::program("hab_faults")));
    let faults = &crate::common::report("--no-inline -e page-faults")["events"][0];
    assert!(faults["period"].as_u64().unwrap() > 9000, "{faults}");
}
