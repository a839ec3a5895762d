//! What only the lab may do, and what every architecture must.

use super::*;
use std::fs;
use testkit::{Running, run};

#[testkit::test(Lab)]
fn recording_works_and_says_where_stacks_come_from() {
    let done = run(&mut record("-F 199", "split 0.5"));
    let report = report("");
    assert!(samples_of(&report, "symbol", "sixty") > samples_of(&report, "symbol", "split::ten"), "{report}");
    let unwinds = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    assert_eq!(done.stderr.contains("the kernel's call chains"), !unwinds, "{}", done.stderr);
    // In an emulator, much of the time goes to starting and ending the process.
    let mut stacks = folded("");
    stacks.retain(|(frames, _)| frames.iter().any(|frame| frame.contains("sixty")));
    assert!(!unwinds || share(&stacks, "testkit::runner") > 80.0, "{stacks:?}");
}

#[testkit::test(Pmu)]
fn cycles_are_sampled() {
    run(&mut on(perfuse("record -e cycles -F 199"), "split 0.3"));
    let report = report("");
    assert_eq!(report["events"][0]["name"], "cycles");
    assert!(samples_of(&report, "symbol", "sixty") > 5.0, "{report}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn all_cpus_see_a_process_that_ran_before() {
    let _target = Running::start(&mut testkit::command("rec_forever"));
    pid_of_forever();
    run(&mut perfuse("record -a -F 99 --duration 1s"));
    let report = report("");
    assert!(samples_of(&report, "symbol", "burn") > 3.0, "{report}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn a_cgroup_is_sampled_and_nothing_else() {
    let group = "/sys/fs/cgroup/recorded";
    fs::create_dir(group).unwrap();
    let inside = Running::start(&mut testkit::command("rec_forever"));
    fs::write(format!("{group}/cgroup.procs"), pid_of_forever().to_string()).unwrap();
    let done = testkit::finish(&mut record("-G recorded -F 99", "split 1"));
    drop(inside);
    fs::remove_dir(group).unwrap();
    assert!(done.status.success(), "{}", done.stderr);
    let report = report("");
    assert!(samples_of(&report, "symbol", "burn") > 3.0 && samples_of(&report, "comm", "split") == 0.0, "{report}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn the_time_for_which_a_cgroup_is_throttled_is_runnable() {
    let group = "/sys/fs/cgroup/throttled";
    fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+cpu").unwrap();
    fs::create_dir(group).unwrap();
    fs::write(format!("{group}/cpu.max"), "20000 100000").unwrap();
    let inside = Running::start(&mut testkit::command("rec_forever"));
    let pid = pid_of_forever();
    fs::write(format!("{group}/cgroup.procs"), pid.to_string()).unwrap();
    let done = testkit::finish(&mut perfuse(&format!("record --off-cpu --call-graph fp -F 99 --duration 3s -p {pid}")));
    drop(inside);
    fs::remove_dir(group).unwrap();
    assert!(done.status.success(), "{}", done.stderr);
    let total = |weight| number(&report(&format!("--weight {weight}"))["events"][0]["period"]);
    assert!(total("runnable") > 0.5 * total("wall"), "{}", report("--sort wait"));
}

#[testkit::workload]
fn rec_unplugs(_: &[String]) {
    for state in ["0", "1"] {
        fs::write("/sys/devices/system/cpu/cpu1/online", state).unwrap();
    }
    testkit::pin_to_cpu(1);
    burn_later(2.0);
}

#[testkit::test(Guest, Arch(&["x86_64"]), TwoCpus)]
fn a_cpu_that_returns_is_sampled_again() {
    for flags in ["-a", ""] {
        run(&mut record(&format!("{flags} -F 99 --call-graph fp"), "rec_unplugs"));
        let report = report("");
        assert!(samples_of(&report, "symbol", "burn_later") > 5.0, "{flags}: {report}");
        assert!(flags.is_empty() || report["notes"].to_string().contains("CPU 1"), "{}", report["notes"]);
    }
}

#[testkit::test(Kprobes, Tracefs, Arch(&["x86_64"]))]
fn each_call_under_a_kprobe_is_a_sample() {
    run(&mut record("-e kprobe:__x64_sys_getppid --call-graph fp", "rec_calls"));
    assert_eq!(report("")["samples"], 200);
}
