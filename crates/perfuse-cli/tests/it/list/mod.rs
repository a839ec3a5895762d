//! `perfuse list`, and the flags that choose events.

use crate::common::{json, perfuse};
use testkit::{finish, run};

fn listed(pattern: &str) -> Vec<String> {
    let list = json(&run(&mut perfuse(&format!("list --format json {pattern}"))).stdout);
    list["events"].as_array().unwrap().iter().map(|event| event["name"].as_str().unwrap().into()).collect()
}

#[testkit::test]
fn a_pattern_is_part_of_a_name_a_wildcard_or_a_category() {
    assert_eq!(listed("m??or-faults"), ["minor-faults", "major-faults"]);
    assert_eq!(listed("TASK-CLO"), ["task-clock"]);
    assert_eq!(listed("sw"), listed("software"));
    assert!(listed("sw").contains(&"dummy".into()));

    let nothing = run(&mut perfuse("list nothing-like-it"));
    assert!(nothing.stdout.is_empty() && nothing.stderr.contains("no event"), "{nothing:?}");
    let nothing = json(&run(&mut perfuse("list --format json nothing-like-it")).stdout);
    assert!(nothing["doubts"].as_array().unwrap().iter().any(|doubt| doubt["code"] == "no_such_event"), "{nothing}");
    let all = run(&mut perfuse("list")).stdout;
    assert!(
        all.contains("page-faults") && all.contains("(also faults)") && all.contains("uprobe:PATH:SYMBOL"),
        "{all}"
    );
}

#[testkit::test(NoPmu)]
fn without_a_pmu_no_hardware_event_is_listed() {
    let done = run(&mut perfuse("list hardware"));
    assert!(done.stdout.is_empty() && done.stderr.contains("no PMU"), "{done:?}");
}

#[testkit::test(EmulatedPmu)]
fn only_the_hardware_events_that_open_are_listed() {
    let hardware = listed("hardware");
    assert!(hardware.starts_with(&["cycles".into(), "instructions".into()]), "{hardware:?}");
    assert!(!hardware.contains(&"branch-misses".into()), "{hardware:?}");
}

#[testkit::test(Tracefs)]
fn tracepoints_are_listed() {
    assert_eq!(listed("sched:sched_process_e*"), ["sched:sched_process_exec", "sched:sched_process_exit"]);
}

#[testkit::test(File("/usr/lib/x86_64-linux-gnu/libpfm.so.4"))]
fn the_vendors_names_are_listed() {
    let done = run(perfuse("list mem_load_retired.l3").env("LIBPFM_FORCE_PMU", "skl"));
    assert!(done.stdout.contains("mem_load_retired.l3_miss"), "{done:?}");
}

#[testkit::test(Tracefs, Tool("dd"))]
fn a_filter_belongs_to_the_events_before_it() {
    let flags = "-e syscalls:sys_enter_write,page-faults --filter count==7 --filter fd==1 -e syscalls:sys_enter_write --filter count==8";
    let dd = "dd if=/dev/zero of=/dev/null bs=7 count=12 status=none";
    let counts = json(&run(&mut perfuse(&format!("stat --format json {flags} -- {dd}"))).stderr);
    assert_eq!((&counts["counters"][0]["value"], &counts["counters"][2]["value"]), (&12.into(), &0.into()));
}

#[testkit::test]
fn wrong_events_and_filters_are_wrong_usage() {
    for (flags, words) in [
        ("-e cs,cylces", "did you mean cycles"),
        ("--filter x -e cs", "must follow"),
        ("-e cs --filter x", "only tracepoints"),
    ] {
        let done = finish(&mut perfuse(&format!("stat {flags} -- touch ran")));
        assert!(done.status.code() == Some(2) && done.stderr.contains(words), "{done:?}");
    }
    assert!(!std::path::Path::new("ran").exists());
}
