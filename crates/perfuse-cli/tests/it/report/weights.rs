//! Events whose period varies, and events of a hybrid CPU.

use super::made::{MILLISECOND, Made, attr};
use super::{counts, firefox_stacks, pprof, rows, stdout};
use crate::common::{json, perfuse, report};
use perfuse_sys::*;
use serde_json::json;
use std::fs;

/// Cycles at 1,000 Hz on a PMU, or on any if that is 0.
fn cycles(pmu: u64) -> perf_event_attr {
    let mut attr = attr(pmu << 32 | PERF_COUNT_HW_CPU_CYCLES);
    attr.type_ = PERF_TYPE_HARDWARE;
    attr.sample_period = 1000;
    attr.set_freq(true);
    attr
}

/// Two functions do equal work. One is sampled while the period is still small.
fn equal_work(made: &mut Made) {
    made.period = 1000;
    made.stack(&["early"], 30);
    made.period = 3000;
    made.stack(&["late"], 10).write("perf.data");
}

const EQUAL: &str = "app;early 30000\napp;late 30000\n";

/// The page's names and measures.
fn page_data() -> serde_json::Value {
    let page = stdout("report --format html");
    let element = page.lines().find(|line| line.starts_with("<script id=\"names\"")).unwrap();
    json(element.split_once('>').unwrap().1.trim_end_matches("</script>"))
}

#[testkit::test]
fn every_view_weighs_by_a_period_that_varies() {
    for event in [("cycles", cycles(0)), ("cpu-clock", attr(PERF_COUNT_SW_CPU_CLOCK))] {
        equal_work(&mut Made::of(&[event]));
        assert_eq!(stdout("report --format folded"), EQUAL);
        assert_eq!(stdout("report --format folded -S late"), "app;late 30000\n");
        assert_eq!(stdout("report --format folded --weight samples"), "app;early 30\napp;late 10\n");
        assert_eq!(firefox_stacks(&json(&stdout("report --format firefox"))), EQUAL);
        assert_eq!(page_data()["measures"][0]["factors"], json!([[0, 1]]));
        assert_eq!(stdout("report --format svg").matches(", 50.00%)</title>").count(), 2);
        assert_eq!(stdout("report -g").matches("(self 50.00%)").count(), 2);
    }
}

#[testkit::test]
fn a_late_sample_of_a_clock_counts_for_those_that_it_replaces() {
    let mut made = Made::new();
    made.stack(&["punctual"], 5).period = 3 * MILLISECOND;
    made.stack(&["late"], 1).write("perf.data");
    assert_eq!(stdout("report --format folded"), "app;late 3\napp;punctual 5\n");
    assert_eq!(firefox_stacks(&json(&stdout("report --format firefox"))), "app;late 3\napp;punctual 5\n");
}

#[testkit::test(Tool("go"))]
fn pprof_weighs_cycles_by_their_period() {
    equal_work(&mut Made::of(&[("cycles", cycles(0))]));
    stdout("report -o out.pprof");
    let top = pprof(&["-top"]);
    assert!(top.contains("Type: cycles") && top.matches("30000 50.00%").count() == 4, "{top}");
}

#[testkit::test]
fn no_time_is_derived_from_cycles() {
    let mut made = Made::of(&[("cycles", cycles(0)), ("offcpu-time", attr(PERF_COUNT_SW_BPF_OUTPUT))]);
    made.event = 1;
    made.stack(&["sleep"], 1).event = 0;
    equal_work(&mut made);
    let wall = testkit::finish(&mut perfuse("report --format folded --weight wall"));
    assert!(wall.status.code() == Some(1) && wall.stderr.contains("-e cpu-clock"), "{wall:?}");
    assert_eq!(stdout("report --format folded --weight off-cpu"), "app;sleep 1000\n");
    let measures = page_data()["measures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["time"]]))
        .collect::<Vec<_>>();
    assert_eq!(measures, [json!(["cycles", false]), json!(["waiting time", true])]);
    for thread in json(&stdout("report --format firefox"))["threads"].as_array().unwrap() {
        assert!(thread["samples"]["threadCPUDelta"].as_array().unwrap().iter().all(|time| time == 0), "{thread}");
    }
}

#[testkit::test]
fn a_few_heavy_samples_make_no_significant_change() {
    for (name, samples, period) in [("a", 0, 0), ("few", 2, 250 * MILLISECOND), ("many", 500, MILLISECOND)] {
        let mut made = Made::of(&[("cycles", cycles(0))]);
        made.stack(&["steady"], 1000).period = period;
        made.stack(&["new"], samples).write(name);
    }
    for (name, is_significant) in [("few", false), ("many", true)] {
        let diff = json(&stdout(&format!("diff a {name} --format json")));
        let new = rows(&diff).iter().find(|row| row["symbol"] == "new").unwrap();
        assert!(new["delta"].as_f64().unwrap().round() == 33.0 && new["significant"] == is_significant, "{diff}");
    }
}

#[testkit::test]
fn the_core_types_of_a_hybrid_cpu_are_one_event() {
    for [small, large] in [["cpu_atom/cycles/", "cpu_core/cycles/"], ["cycles", "cycles"]] {
        let mut made = Made::of(&[(small, cycles(10)), (large, cycles(4))]);
        made.period = 100;
        made.stack(&["work"], 1).write("small.data");
        made.event = 1;
        made.stack(&["work"], 2).stack(&["rest"], 1).write("perf.data");

        let whole = report("");
        assert_eq!(whole["events"], json!([{"name": "cycles", "samples": 4, "period": 400}]));
        assert_eq!(counts(&whole, "symbol"), ["work 3 3", "rest 1 1"]);
        assert_eq!(report("-e cycles")["samples"], 4);
        assert_eq!(stdout("report").matches("Symbol").count(), 1);
        assert_eq!(stdout("report --format folded"), "app;rest 100\napp;work 300\n");
        assert_eq!(firefox_stacks(&json(&stdout("report --format firefox"))), "app;rest 100\napp;work 300\n");
        assert_eq!(page_data()["measures"].as_array().unwrap().len(), 1);
        let diff = json(&stdout("diff small.data perf.data --format json"));
        assert!(rows(&diff).len() == 2 && diff["doubts"] == json!([]), "{diff}");
        fs::rename("perf.data", large.replace('/', "-")).unwrap();
    }
    assert_eq!(report("-i cpu_core-cycles- -e cpu_atom/cycles/")["samples"], 1);
}
