//! The user's own formulas.

use super::{count, value};
use crate::common::{json, perfuse};
use testkit::{assert_near, finish, run};

#[testkit::test]
fn a_formula_brings_its_events_and_follows_from_their_counts() {
    let result = count("-M half=faults:u/2,1e6*faults:u/task-clock,cpus_utilized", "stat_touches 1000");
    let [half, rate, busy] = [0, 1, 2].map(|index| &result["metrics"][index]);
    assert!(half["name"] == "half" && half["status"] == "exact" && rate["name"] == "1e6*faults:u/task-clock");
    assert_eq!(half["value"], value(&result, "faults:u") / 2.0);
    let expected = 1e6 * value(&result, "faults:u") / value(&result, "task-clock");
    assert_near("rate", rate["value"].as_f64().unwrap(), expected, 1e-6);
    assert!(busy["value"].as_f64() > Some(0.0) && busy["value"].as_f64() < Some(1.1), "{result}");
}

#[testkit::test(NoPmu)]
fn a_metric_without_a_value_says_why() {
    let result = count("-M ipc,void=1/(0*faults:u)", "stat_touches 0");
    for (index, status, code) in [(0, "unavailable", "unavailable"), (1, "not_counted", "undefined")] {
        let metric = &result["metrics"][index];
        assert!(
            metric["value"].is_null() && metric["status"] == status && metric["doubts"][0]["code"] == code,
            "{metric}"
        );
    }
    assert!(finish(&mut perfuse("stat --topdown true")).stderr.contains("need a PMU"));
}

#[testkit::test]
fn a_bad_metric_is_refused_before_the_program_starts() {
    for (metric, words) in
        [("ipx", "insn_per_cycle"), ("a=(faults", "`)`"), ("a=fualts/2", "faults"), ("a=1", "no event")]
    {
        let done = finish(&mut perfuse(&format!("stat -M {metric} touch ran")));
        assert!(done.status.code() == Some(2) && done.stderr.contains(words), "{metric}: {done:?}");
    }
    assert!(!std::fs::exists("ran").unwrap());
}

#[testkit::test]
fn every_form_and_the_list_show_metrics() {
    for (flags, words) in
        [("", "1.000 one"), ("-x,", ",,,,,1,one"), ("-j", r#"1.0,"metric-unit":"one""#), ("-I 5000", " s ")]
    {
        let text = run(&mut perfuse(&format!("stat {flags} --metric-only -M one=faults:u/faults:u true"))).stderr;
        assert!(text.contains(words) && !text.contains("faults"), "{text}");
    }
    let listed = json(&run(&mut perfuse("list metric --format json")).stdout);
    assert_eq!(listed["metrics"][0], serde_json::json!({"name": "insn_per_cycle", "formula": "instructions / cycles"}));
}
