//! `perfuse doctor`.

use crate::common::{PERFUSE, json, perfuse};
use serde_json::Value;
use testkit::run;

#[track_caller]
fn assert_check(findings: &Value, name: &str, status: &str, words: &str) {
    let check = findings["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
    assert!(check["status"] == status && check["detail"].as_str().unwrap().contains(words), "{check}");
}

#[testkit::test(Root, NoPmu)]
fn an_ordinary_user_learns_what_works_and_the_cure_for_the_rest() {
    let findings = json(&run(testkit::nobody(PERFUSE).args(["doctor", "--format", "json"])).stdout);
    assert_eq!(findings["capabilities"], serde_json::json!([]));
    assert_check(&findings, "software events", "works", "task-clock");
    assert_check(&findings, "hardware events", "fails", "has no PMU");
    let restricted = findings["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "works").count();
    assert_eq!(["notes", "doubts"].map(|list| findings[list].as_array().unwrap().len()), [restricted; 2]);
    for (name, needed) in [("kernel mode", 1), ("whole system", 0)] {
        if findings["perf_event_paranoid"].as_i64().unwrap() > needed {
            assert_check(&findings, name, "fails", &format!("sysctl kernel.perf_event_paranoid={needed}"));
        } else {
            assert_check(&findings, name, "works", "");
        }
    }
    let text = run(testkit::nobody(PERFUSE).arg("doctor")).stdout;
    assert!(text.contains("yes  software events") && text.contains("no  hardware events"), "{text}");
}

#[testkit::test(EmulatedPmu)]
fn root_with_a_pmu_has_everything() {
    let findings = json(&run(&mut perfuse("doctor --format json")).stdout);
    for name in
        ["hardware events", "kernel mode", "sampling", "whole system", "tracepoints", "kprobes", "kernel symbols"]
    {
        assert_check(&findings, name, "works", "");
    }
    assert_check(&findings, "user-space reads", "limited", "perf_user_access=1");
}
