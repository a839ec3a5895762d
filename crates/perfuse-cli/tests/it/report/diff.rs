//! Comparing two recordings.

use super::made::{self, MILLISECOND, Made, attr};
use super::{has_note, rows, stdout};
use crate::common::json;
use perfuse_records::{CpuMode, SampleBuilder};
use perfuse_sys::{PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_TASK_CLOCK};
use std::fs;
use std::process::Command;

fn before_and_after() {
    let mut before = Made::new();
    before.stack(&["main", "steady"], 50).stack(&["main", "slower"], 30).stack(&["main", "removed"], 20).write("a");
    let mut after = Made::new();
    after.switch_to(30, 30, "renamed");
    after.stack(&["main", "added"], 2).stack(&["main", "slower"], 148).stack(&["main", "steady"], 50).write("b");
}

/// The lines of a table, with single blanks.
fn lines(args: &str) -> Vec<String> {
    stdout(args).lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[testkit::test]
fn the_largest_change_in_cost_comes_first() {
    before_and_after();
    let expected = [
        "change +100 ms, 2.00×",
        "",
        "Before After Change Ratio Total Symbol",
        "30 ms 148 ms +118 ms* 4.93× +118 ms slower",
        "20 ms 0 ms -20 ms* gone -20 ms removed",
        "0 ms 2 ms +2 ms new +2 ms added",
        "0 ms 0 ms 0 ms - +100 ms main",
        "50 ms 50 ms 0 ms 1.00× 0 ms steady",
    ];
    assert_eq!(lines("diff a b")[2..10], expected);
    let first = &json(&stdout("diff a b --format json"))["rows"][0];
    assert!(first["symbol"] == "slower" && first["change"] == 118 * MILLISECOND && first["delta"] == 44.0, "{first}");
    let same = json(&stdout("diff a a --format json"));
    assert!(rows(&same).len() == 4 && rows(&same).iter().all(|row| row["change"] == 0 && row["significant"] == false));
}

fn starred(args: &str) -> Vec<String> {
    let diff = json(&stdout(&format!("diff --format json {args}")));
    let starred = rows(&diff).iter().filter(|row| row["significant"] == true);
    starred.map(|row| row["symbol"].as_str().unwrap().into()).collect()
}

/// The later run is sampled half as often, on a machine that is 6% slower.
#[testkit::test]
fn fixing_one_loop_stars_nothing_else() {
    Made::new().stack(&["main", "memcmp"], 10_000).stack(&["main", "fixed"], 8000).write("a");
    let mut after = Made::new();
    after.period = 2 * MILLISECOND;
    after.stack(&["main", "memcmp"], 5300).stack(&["main", "fixed"], 50).write("b");
    assert_eq!(starred("a b"), ["fixed"]);
}

#[testkit::test]
fn runs_of_different_lengths_compare_by_shares() {
    Made::new().stack(&["steady"], 200).stack(&["fading"], 150).stack(&["rising"], 50).write("a");
    Made::new().stack(&["steady"], 600).stack(&["fading"], 150).stack(&["rising"], 450).write("b");
    assert_eq!(starred("a b"), ["rising", "steady"]);
    assert_eq!(starred("a b --normalize"), ["fading", "rising"]);
    assert!(lines("diff a b --normalize").contains(&"600 ms 600 ms 0 ms 1.00× 0 ms steady".into()));
    assert!(stdout("diff a b --normalize --format svg").contains("steady (600.00 ms before, 600.00 ms after"));
}

#[testkit::test]
fn the_picture_shows_what_grew_and_what_shrank_or_is_gone() {
    before_and_after();
    // The width of a frame in milliseconds, and how much more red than blue it is.
    let frame = |svg: &str, title: &str| {
        let frame = svg.lines().find(|line| line.contains(title)).unwrap_or_else(|| panic!("no {title} in {svg}"));
        let attribute = |name: &str| frame.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap();
        let channel = |at: usize| i32::from_str_radix(&attribute("fill")[at..at + 2], 16).unwrap();
        let weight: u64 = attribute("data-at").split(' ').nth(1).unwrap().parse().unwrap();
        (weight / MILLISECOND, (channel(1) - channel(5)).signum())
    };
    let svg = stdout("diff a b --format svg");
    assert_eq!(frame(&svg, "slower (30.00 ms before, 148.00 ms after, +118.00 ms, 4.93×)"), (148, 1));
    assert_eq!(frame(&svg, "steady (50.00 ms before, 50.00 ms after, 0 ns, 1.00×)"), (50, 0));
    assert_eq!(frame(&svg, "removed (20.00 ms before, 0 ns after, -20.00 ms, gone)"), (20, -1));
    assert_eq!(frame(&svg, "main (100.00 ms before, 200.00 ms after"), (220, 1));
    assert_eq!(frame(&stdout("diff b a --format svg"), "slower (148.00 ms before, 30.00 ms after"), (148, -1));
    Made::new().write("empty");
    assert_eq!(frame(&stdout("diff a empty --format svg"), "main (100.00 ms before, 0 ns after"), (100, -1));
}

#[testkit::test]
fn the_page_has_the_rows_of_the_table_and_names_stay_text() {
    before_and_after();
    stdout("diff a b -o page.html --limit 2");
    let page = fs::read_to_string("page.html").unwrap();
    let rows: Vec<_> = page.lines().filter(|line| line.starts_with("<tr ")).collect();
    assert!(rows.len() == 2 && page.contains("3 more rows"), "{page}");
    assert!(["grew", "+118 ms*", "slower"].iter().all(|part| rows[0].contains(part)), "{rows:?}");
    assert!(["shrank", "gone", "removed"].iter().all(|part| rows[1].contains(part)), "{rows:?}");

    made::hostile();
    let page = stdout("diff a perf.data --format html --sort comm,symbol");
    assert!(page.contains("&lt;script&gt;alert(1)") && page.matches("<script").count() == 1 && !page.contains("<b>"));
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn the_page_shows_the_whole_picture_and_the_table_in_one_window() {
    let mut deep = vec!["again"; 60];
    deep.push("removed");
    Made::new().stack(&["steady"], 20).stack(&deep, 20).write("a");
    Made::new().stack(&["steady"], 20).write("b");
    stdout("diff a b -o page.html");
    ["report", "viewer"].into_iter().try_for_each(fs::create_dir).unwrap();
    fs::write("viewer/browser.mjs", include_str!("../viewer/browser.mjs")).unwrap();
    fs::write("report/diff_page.mjs", include_str!("diff_page.mjs")).unwrap();
    testkit::run(Command::new("node").arg("report/diff_page.mjs"));
}

#[testkit::test]
fn different_events_are_pointed_out() {
    before_and_after();
    Made::of(&[("task-clock", attr(PERF_COUNT_SW_TASK_CLOCK))]).stack(&["main"], 1).write("c");
    assert!(has_note(&json(&stdout("diff a c --format json")), "cpu-clock is compared with task-clock"));

    let mut faults = Made::of(&[("page-faults", attr(PERF_COUNT_SW_PAGE_FAULTS))]);
    faults.period = 1;
    faults.stack(&["main", "steady"], 500).stack(&["main", "slower"], 300).stack(&["main", "removed"], 200).write("d");
    let diff = json(&stdout("diff a d --format json"));
    assert!(has_note(&diff, "by shares") && rows(&diff).iter().all(|row| row["change"] == 0), "{diff}");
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
