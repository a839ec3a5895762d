//! Real programs, recorded by perf and by us.

use super::{counts, has_note, rows, stdout};
use crate::common::{folded, perfuse, report, share};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

const INLINED_C: &str = "\
static inline __attribute__((always_inline)) void inner(void) {
    for (volatile long turn = 0; turn < 100000000; turn++) {}
}
__attribute__((noinline)) void outer(void) { inner(); }
int main(void) { outer(); return 0; }
";

fn perf(args: &str) -> String {
    testkit::run(Command::new("perf").args(args.split(' ')).env("DEBUGINFOD_URLS", "")).stdout
}

fn record_with_perf(flags: &str, program: &str) {
    perf(&format!("record -o perf.data -F 2000 -N --no-bpf-event {flags} -- {program}"));
}

fn row<'a>(report: &'a Value, symbol: &str) -> &'a Value {
    rows(report).iter().find(|row| row["symbol"] == symbol).unwrap_or_else(|| panic!("no {symbol} in {report}"))
}

#[testkit::test(Root, Tool("perf"), Tool("cc"))]
fn the_stack_dumps_of_perf_are_unwound() {
    testkit::cc("split", testkit::SPLIT_C, &["-fomit-frame-pointer"]);
    record_with_perf("-e cpu-clock --call-graph dwarf -m 2048", "./split 0.3");
    let (ours, stacks) = (report("--no-inline"), folded("--no-inline"));
    let theirs = perf("report -i perf.data --stdio --no-inline --no-children -g none -F sample,symbol");
    for name in ["sixty", "thirty", "ten"] {
        let line = theirs.lines().find(|line| line.trim_end().ends_with(&format!("[.] {name}"))).expect(name);
        assert_eq!(row(&ours, name)["samples"].to_string(), line.split_whitespace().next().unwrap());
    }
    for (frames, _) in stacks.iter().filter(|(frames, _)| frames.last().unwrap() == "sixty") {
        assert!(frames[1] == "_start" && frames[frames.len() - 3..] == ["main", "rounds", "sixty"], "{frames:?}");
    }
    assert!(share(&stacks, "main") > 90.0, "{stacks:?}");
}

#[testkit::test(Root, Tool("perf"), Tool("cc"))]
fn inlined_functions_and_source_lines_are_found() {
    testkit::cc("inlined", INLINED_C, &[]);
    record_with_perf("-e cpu-clock:u", "./inlined");
    let all = report("-d inlined");
    let (outer, inner) = (row(&all, "outer"), row(&all, "inner"));
    assert!(inner["inlined"] == true && inner["samples"] == 0 && inner["total_samples"] == outer["samples"], "{all}");
    assert!(stdout("report --format folded").contains("inlined;outer;inner "));
    assert!(!stdout("report --format folded --no-inline").contains("inner"));
    let samples = &outer["samples"];
    let lines = [format!("inlined.c:2 {samples} {samples}"), format!("inlined.c:4 0 {samples}")];
    assert_eq!(counts(&report("-s srcline --srcline inlined.c:2"), "srcline"), lines);
}

#[testkit::test(Root, Tool("perf"), Tool("cc"))]
fn a_rebuilt_binary_gives_no_wrong_name() {
    let program = testkit::cc("inlined", INLINED_C, &["-Wl,--build-id"]);
    record_with_perf("-e cpu-clock:u --buildid-mmap", "./inlined");
    testkit::run(&mut perfuse("record -e cpu-clock -o ours.data -- ./inlined"));
    let copy = format!("root{}", program.display());
    fs::create_dir_all(std::path::Path::new(&copy).parent().unwrap()).unwrap();
    fs::copy(&program, copy).unwrap();
    testkit::cc("inlined", &INLINED_C.replace("outer", "other"), &["-Wl,--build-id"]);

    let stale = report("");
    assert!(rows(&stale)[0]["symbol"].as_str().unwrap().starts_with("inlined+0x"), "{stale}");
    assert!(has_note(&stale, "build id") && rows(&stale).iter().all(|row| row["symbol"] != "other"), "{stale}");
    assert_eq!(report("--symfs root")["rows"][0]["symbol"], "outer");
    assert_eq!(report("-i ours.data")["rows"][0]["symbol"], "outer");
}

#[testkit::test(Root, Tool("perf"))]
fn a_sampled_group_counts_for_each_member_as_in_perf() {
    let program = testkit::program("split").join(" ");
    record_with_perf("-e {cpu-clock,page-faults}:S", &format!("{program} 0.1"));
    let mut expected = BTreeMap::new();
    for line in perf("script -i perf.data -F period,event").lines() {
        let (period, event) = line.trim().split_once(' ').unwrap();
        *expected.entry(event.trim().trim_end_matches(':').to_owned()).or_insert(0) += period.parse::<u64>().unwrap();
    }
    let report = report("--no-inline");
    let period = |event: &Value| (event["name"].as_str().unwrap().to_owned(), event["period"].as_u64().unwrap());
    assert_eq!(report["events"].as_array().unwrap().iter().map(period).collect::<BTreeMap<_, _>>(), expected);
    assert_eq!((expected.len(), &report["samples"]), (2, &report["events"][0]["samples"]));
}
