//! Comparing two recordings.

use super::made::{Made, attr};
use super::{has_note, rows, stdout};
use crate::common::json;
use perfuse_records::{CpuMode, SampleBuilder};
use perfuse_sys::PERF_COUNT_SW_TASK_CLOCK;

fn before_and_after() {
    let mut before = Made::new();
    before.stack(&["main", "steady"], 50).stack(&["main", "slower"], 30).stack(&["main", "removed"], 20).write("a");
    let mut after = Made::new();
    after.switch_to(30, 30, "renamed");
    after.stack(&["main", "added"], 2).stack(&["main", "slower"], 148).stack(&["main", "steady"], 50).write("b");
}

#[testkit::test]
fn the_largest_change_comes_first() {
    before_and_after();
    let table = stdout("diff a b");
    let lines: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "30.00% 74.00% +44.00* +44.00 4.93× slower",
        "50.00% 25.00% -25.00* -25.00 1.00× steady",
        "20.00% 0.00% -20.00* -20.00 gone removed",
        "0.00% 1.00% +1.00 +1.00 new added",
        "0.00% 0.00% +0.00 +0.00 - main",
    ];
    assert_eq!(lines[4..9], expected, "{table}");
    let first = &json(&stdout("diff a b --format json"))["rows"][0];
    assert!(first["symbol"] == "slower" && first["delta"] == 44.0 && first["after"]["samples"] == 148, "{first}");
    let same = json(&stdout("diff a a --format json"));
    assert!(rows(&same).len() == 4 && rows(&same).iter().all(|row| row["delta"] == 0.0 && row["significant"] == false));
}

#[testkit::test]
fn growth_is_red_and_shrinking_blue() {
    before_and_after();
    let svg = stdout("diff a b --format svg");
    let red_over_blue = |title: &str| {
        let frame = svg.lines().find(|line| line.contains(title)).unwrap_or_else(|| panic!("no {title} in {svg}"));
        let colour = frame.split_once("fill=\"#").unwrap().1;
        colour[..2] > colour[4..6]
    };
    assert!(red_over_blue("slower (30.00% before, 74.00% after, +44.00 points)"));
    assert!(!red_over_blue("steady (50.00% before, 25.00% after, -25.00 points)"));
    assert!(svg.contains("Stacks that are gone had 20.00%"));
}

#[testkit::test]
fn different_events_are_pointed_out() {
    before_and_after();
    Made::of(&[("task-clock", attr(PERF_COUNT_SW_TASK_CLOCK))]).stack(&["main"], 1).write("c");
    assert!(has_note(&json(&stdout("diff a c --format json")), "cpu-clock is compared with task-clock"));
}

#[testkit::test]
fn two_identical_runs_have_no_difference_under_any_key() {
    for (name, pid, unmapped) in [("a", 100, 0x7f00_0000), ("b", 101, 0x7e00_0000)] {
        let mut made = Made::new();
        for (thread, comm, samples) in [(0, "server", 10), (1, "worker", 20), (2, "worker", 40)] {
            made.switch_to(pid, pid + thread, comm);
            made.stack(&["main", comm], samples);
        }
        made.thread = (pid + 9, pid + 9);
        made.sample(SampleBuilder::new().cpu_mode(CpuMode::User).ip(unmapped));
        made.write(name);
    }
    for (keys, expected) in [("tid", 4), ("pid", 2), ("comm", 3), ("comm,pid,tid,dso,symbol", 7)] {
        let diff = json(&stdout(&format!("diff a b --format json --sort {keys}")));
        assert!(rows(&diff).len() == expected && rows(&diff).iter().all(|row| row["before"] == row["after"]), "{diff}");
    }
}
