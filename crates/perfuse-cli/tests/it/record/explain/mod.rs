//! The slowness that is not CPU time: waits and their wakers, timed calls, and the heap.

mod calls;
mod heap;
mod waits;

use super::*;
use testkit::{assert_near, finish, run};

const SIXTY_FOUR: &[&str] = &["x86_64", "aarch64"];
/// Each call in these programs stays a call.
const AS_WRITTEN: &str = "-fno-optimize-sibling-calls";

#[track_caller]
fn list<'a>(document: &'a Value, field: &str) -> &'a [Value] {
    document[field].as_array().unwrap_or_else(|| panic!("no {field} in {document}"))
}

/// The sum of the periods of the rows that have these fields.
fn period(report: &Value, fields: &[(&str, &str)]) -> f64 {
    let rows = list(report, "rows").iter().filter(|row| fields.iter().all(|&(key, value)| row[key] == value));
    rows.map(|row| number(&row["period"])).sum()
}

fn has_doubt(document: &Value, code: &str) -> bool {
    list(document, "doubts").iter().any(|doubt| doubt["code"] == code)
}

/// Whether a stack of names has these, in this order.
fn passes(stack: &Value, path: &[&str]) -> bool {
    let mut names = stack.as_array().into_iter().flatten();
    path.iter().all(|wanted| names.any(|name| name == wanted))
}

#[track_caller]
fn assert_within(what: &str, value: f64, expected: f64, percent: f64) {
    assert_near(what, value, expected, expected * percent / 100.0);
}

/// The file is what `perfuse record --heap --off-cpu --latency victim` wrote in version 2 of our additions to the format.
/// It must never be made anew.
#[testkit::test]
fn a_recording_of_version_2_still_has_its_wakers_calls_and_heap() {
    std::fs::write("perf.data", include_bytes!("version-2.data")).unwrap();
    let wait = &report("--symfs . --wakers --wait lock")["waits"][0];
    assert!(wait["symbol"] == "victim" && wait["waker_symbol"] == "hoarder" && wait["ns"] == 211_950_662, "{wait}");
    let call = &report("--symfs . --latency")["functions"][0];
    assert!(call["max_ns"] == 212_021_995 && call["slowest"][0]["during"][0]["wait"] == "lock", "{call}");
    let heap = report("--symfs .");
    let bytes = |event, symbol| period(&heap, &[("event", event), ("symbol", symbol)]);
    assert_eq!([bytes("heap-peak", "spike"), bytes("heap-live", "spike"), bytes("heap-live", "leak")], [3e6, 0.0, 1e6]);
}
