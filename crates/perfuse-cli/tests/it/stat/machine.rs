//! Hardware events, whole CPUs and cgroups.

use super::{count, counter, result, stat, value};
use crate::common::{json, perfuse};
use std::{fs, path::Path, process::Command};
use testkit::{Machine, assert_near, run};

#[testkit::workload]
fn stat_computes(_: &[String]) {
    testkit::spin_turns(3_000_000);
}

#[testkit::test(Pmu, Tool("perf"))]
fn instructions_agree_with_perf() {
    let ours = count("-e {cycles:u,instructions:u}", "stat_computes");
    let mut perf = Command::new(testkit::which("perf").unwrap());
    let theirs = run(perf.args(["stat", "-x,", "-e", "instructions:u"]).args(testkit::program("stat_computes"))).stderr;
    // On a hybrid CPU perf has a row for each type of core, scaled up by the share of its time.
    let part = |line: &str| {
        let fields: Vec<&str> = line.split(',').collect();
        Some(fields[0].parse::<f64>().ok()? * fields.get(4)?.parse::<f64>().ok()? / 100.0)
    };
    let (instructions, theirs) = (value(&ours, "instructions:u"), theirs.lines().filter_map(part).sum::<f64>());
    assert!(instructions > 3e6);
    assert_near("instructions", instructions, theirs, theirs / 50.0);
    let ipc = counter(&ours, "instructions:u")["metric"]["value"].as_f64().unwrap();
    assert_near("IPC", ipc, instructions / value(&ours, "cycles:u"), 1e-6);
}

#[testkit::test(EmulatedPmu)]
fn a_weak_group_that_does_not_fit_takes_turns() {
    let group = format!("{{{}}}", ["instructions:u"; 9].join(","));
    let statuses = |flags: String| -> Vec<String> {
        let result = count(&flags, "stat_computes");
        result["counters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|counter| counter["status"].as_str().unwrap().into())
            .collect()
    };
    assert_eq!(statuses(format!("-e {group}:W")), ["scaled"; 9]);
    assert_eq!(statuses(format!("-e {group}"))[8], "unavailable");
}

#[testkit::test(Guest, TwoCpus, Arch(&["x86_64"]), TimeShares)]
fn whole_cpus_are_counted_together_or_apart() {
    testkit::pin_to_cpu(1);
    let all = count("-a", "stat_touches 2000");
    assert!(value(&all, "page-faults") > 2000.0 && counter(&all, "cpu-clock")["status"] == "exact", "{all}");
    assert_near("CPUs", counter(&all, "cpu-clock")["metric"]["value"].as_f64().unwrap(), 2.0, 0.5);
    assert!(value(&count("-C 0 -e faults", "stat_touches 2000"), "faults") < 1000.0);
    let apart = count("-a -A -e faults", "stat_touches 2000");
    assert!(apart["counters"][1]["cpu"] == 1 && apart["counters"][1]["value"].as_u64() > Some(2000), "{apart}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn each_cgroup_has_its_rows() {
    let root = perfuse::system::cgroup_path(Path::new("/")).unwrap();
    let (busy, idle) = (root.join("stat-busy"), root.join("stat-idle"));
    fs::create_dir(&busy).and(fs::create_dir(&idle)).unwrap();
    let script = format!("echo 0 > {}/cgroup.procs; sleep 0.01; exec \"$@\" 2000", busy.display());
    run(stat("-e faults -G stat-busy,stat-idle sh -c").args([&script, "sh"]).args(testkit::program("stat_touches")));
    testkit::wait_until("the cgroup is empty", || fs::remove_dir(&busy).is_ok());
    fs::remove_dir(idle).unwrap();
    let rows = &result()["counters"];
    assert!(rows[0]["cgroup"] == "stat-busy" && rows[0]["value"].as_u64() > Some(2000), "{rows}");
    assert!(rows[1]["cgroup"] == "stat-idle" && rows[1]["value"].as_u64() <= Some(0), "{rows}");
}

/// The result of `bench` with its default events.
fn benchmark(workload: &str) -> serde_json::Value {
    json(&run(perfuse("bench -r 2 -w 0 --format json").arg(testkit::program(workload).join(" "))).stdout)
}

#[testkit::workload]
fn stat_touches_on_both_cores(_: &[String]) {
    for cpu in [0, 1] {
        testkit::pin_to_cpu(cpu);
        testkit::FreshPages::new(1000).touch();
    }
}

#[testkit::test(MockPmu)]
fn on_a_hybrid_cpu_an_event_is_the_sum_of_both_types_of_core() {
    Machine::HybridIntel.imitate();
    let result = count("", "stat_touches_on_both_cores");
    assert_eq!(result["counters"].as_array().unwrap().len(), 8, "{result}");
    assert_eq!(counter(&result, "cycles")["status"], "exact", "{result}");
    assert_eq!(value(&result, "cycles"), value(&result, "page-faults"));
    assert_eq!(counter(&result, "instructions")["metric"]["value"], 1.0);

    let metrics = &benchmark("stat_touches_on_both_cores")["results"][0]["metrics"];
    assert_eq!(metrics.as_object().unwrap().len(), 6, "{metrics}");
    assert_eq!(metrics["cycles"]["values"], metrics["page-faults"]["values"]);
}

#[testkit::test(MockPmu)]
fn with_half_a_pmu_the_defaults_count_the_rest_and_say_what_is_missing() {
    Machine::CountingVm.imitate();
    let result = count("-d", "stat_touches 100");
    assert_eq!(value(&result, "cycles"), value(&result, "page-faults"));
    for missing in ["branches", "branch-misses", "LLC-loads"].map(|event| counter(&result, event)) {
        assert!(missing["status"] == "unavailable" && missing["doubts"][0]["code"] == "unavailable", "{missing}");
    }
}

#[testkit::test(MockPmu)]
fn a_pmu_that_counts_nothing_gives_no_zeroes() {
    Machine::SilentVm.imitate();
    let result = count("", "stat_touches 100");
    let cycles = counter(&result, "cycles");
    assert!(cycles["value"].is_null() && cycles["notes"].to_string().contains("counts nothing"), "{result}");
    assert!(value(&result, "page-faults") > 100.0);

    let report = benchmark("stat_touches_on_both_cores");
    assert!(report["results"][0]["metrics"]["cycles"].is_null(), "{report}");
    assert!(report["doubts"].as_array().unwrap().iter().any(|doubt| doubt["event"] == "cycles"), "{report}");
}
