//! What a user gets who names no event.

use super::*;
use testkit::Machine::*;
use testkit::assert_near;

const ALL: &[Machine] = &[HybridIntel, Amd, Apple, CountingVm, SilentVm, ManyCpus];

#[testkit::test(MockPmu)]
fn a_profile_is_of_the_cpu_clock_and_has_no_note_on_the_machine() {
    on_each(ALL, |_, user| {
        let done = user.run("profile -- ./split 0.15");
        let said = done.stdout + &done.stderr;
        assert!(said.contains("sixty"), "{said}");
        let report = user.json("report --format json");
        assert_eq!(event_names(&report), ["cpu-clock"]);
        for topic in ["cycles", "PMU", "ring", "locked memory"] {
            let is_about = |note: &Value| note.as_str().unwrap().contains(&format!(" {topic}"));
            assert!(!list(&report["notes"]).iter().any(is_about), "{}", report["notes"]);
        }
        assert_eq!(report["lost"], 0);
        assert!(fs::read_to_string("flamegraph.svg").unwrap().contains("sixty"));
    });
}

#[testkit::test(MockPmu, TimeShares)]
fn a_recording_has_the_programs_time_and_shares() {
    on_each(ALL, |_, user| {
        user.run("record -- ./split 0.3");
        let report = user.json("report --format json --sort symbol");
        let whole = number(&report["events"][0]["period"]);
        assert_near("seconds", whole / 1e9, 0.3, 0.05);
        for (name, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            assert_near(
                name,
                100.0 * number(&only(&report["rows"], "symbol", name)["total_period"]) / whole,
                share,
                5.0,
            );
        }
    });
}

#[testkit::test(MockPmu)]
fn doctor_tells_what_the_pmu_can_do() {
    on_each(ALL, |machine, user| {
        let findings = user.json("doctor --format json");
        let status = |name| &only(&findings["checks"], "name", name)["status"];
        let whole_pmu = ![CountingVm, SilentVm].contains(&machine);
        assert_eq!(status("hardware events") == "works", whole_pmu, "{findings}");
        assert_ne!(status("sampling"), "fails", "{findings}");
    });
}

#[testkit::test(MockPmu)]
fn list_has_the_events_that_open() {
    on_each(&[HybridIntel, Amd, Apple, CountingVm], |machine, user| {
        let events = user.json("list --format json hardware")["events"].take();
        let has = |name: &str| list(&events).iter().any(|event| event["name"] == name);
        assert!(has("cycles") && has("instructions"), "{events}");
        assert_eq!(has("cache-misses"), [HybridIntel, Amd].contains(&machine), "{events}");
        assert_eq!(
            user.run("list topdown-retiring").stdout.contains("cpu_core/topdown-retiring/"),
            machine == HybridIntel
        );
    });
}
