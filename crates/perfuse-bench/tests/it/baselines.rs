//! Saved results.

use crate::benchmark;
use perfuse::{Event, Software, count::Status, doubt::Kind};
use perfuse_bench::{ErrorKind, Report, Verdict, WALL_TIME};

/// As the first release wrote it. Every later one must read it.
const VERSION_1: &str = include_str!("../fixtures/baseline-v1.json");
/// A set-user-ID program.
const VERSION_2: &str = include_str!("../fixtures/baseline-v2.json");

fn frozen() -> Report {
    Report::from_json(VERSION_1.as_bytes()).unwrap()
}

#[testkit::test]
fn version_1_is_read_whole() {
    let report = frozen();
    let (result, wall) = (&report.results()[0], report.results()[0].metric(WALL_TIME).unwrap());
    assert_eq!((result.command(), result.runs(), result.outliers()), ("true", 8, vec![4]));
    assert_eq!((wall.median(), wall.mean(), wall.min(), wall.max()), (1.005e7, 1.25375e7, 9.8e6, 3e7));
    assert!(report.to_string().contains("outliers: run 5 (30.00 ms)"), "{report}");

    let [mut written, stored] = [&*report.to_json(), VERSION_1].map(|text| text.parse::<serde_json::Value>().unwrap());
    let stddev = &mut written["results"][0]["metrics"][WALL_TIME]["stddev"];
    *stddev = ((stddev.as_f64().unwrap() * 1000.0).round() / 1000.0).into();
    // Apart from what version 2 adds, it is written as it was read.
    written["version"] = 1.into();
    written.as_object_mut().unwrap().remove("doubts");
    for metric in written["results"][0]["metrics"].as_object_mut().unwrap().values_mut() {
        metric.as_object_mut().unwrap().retain(|field, _| field != "doubts" && field != "status");
    }
    assert_eq!(written, stored);
}

#[testkit::test]
fn another_machine_is_pointed_out_and_the_same_is_not() {
    // Every user gets these exactly, as the frozen baseline has them.
    let faults = Event::from(Software::PageFaults).user_only().named("page-faults");
    let mut report =
        benchmark(&["true"]).events([faults, Software::TaskClock.into()].map(Into::into)).runs(8).run().unwrap();
    let mut again = report.clone();
    again.compare_with(&Report::from_json(report.to_json().as_bytes()).unwrap()).unwrap();
    assert!(!again.doubts().iter().any(|doubt| doubt.kind == Kind::OTHER_MACHINE), "{again}");
    assert!(again.comparisons().iter().all(|it| it.verdict() == Verdict::Same && it.ratio() == Some(1.0)), "{again}");

    report.compare_with(&frozen()).unwrap();
    assert!(
        report.doubts().iter().any(|doubt| doubt.kind == Kind::OTHER_MACHINE && doubt.detail.contains("elsewhere")),
        "{report}"
    );
    assert_eq!(report.regressions(&["page-faults"], 0.05).unwrap().len(), 1);
    assert_eq!(report.regressions(&["page-faults"], 1e6).unwrap().len(), 0);
    assert_eq!(report.regressions(&["task-clock"], 0.05).unwrap_err().kind(), ErrorKind::Baseline);
}

#[testkit::test]
fn commands_find_their_counterparts() {
    let report = benchmark(&["true 1", "true 2"]).runs(1).run().unwrap();
    let found = |commands: &[&str]| {
        let found = report.counterparts(commands).ok()?;
        Some(found.into_iter().map(|old| old.map_or("", |old| old.command())).collect::<Vec<_>>())
    };
    assert_eq!(found(&["true 2", "new"]), Some(vec!["true 2", ""]));
    assert_eq!(found(&["a", "b"]), Some(vec!["true 1", "true 2"]));
    assert_eq!(found(&["a"]), None);
}

#[testkit::test]
fn damaged_baselines_are_refused() {
    let changed = |from: &str, to: &str| VERSION_1.replace(from, to);
    for (text, words) in [
        (changed(r#""version":1"#, r#""version":3"#), "version 3"),
        ("[]".into(), "no format version"),
        (VERSION_1[..300].into(), "EOF"),
        ("[".repeat(100_000), "recursion"),
        (changed("[10000000.0,", "[-1.0,"), "out of range"),
        (changed("[10000000.0,", "["), "missing"),
        (changed("wall_ns", "other"), "missing"),
    ] {
        let error = Report::from_json(text.as_bytes()).unwrap_err();
        assert!(error.kind() == ErrorKind::Baseline && error.to_string().contains(words), "{error}");
    }
}

#[testkit::test]
fn version_2_is_read_and_written_alike_and_keeps_its_doubts() {
    let saved = Report::from_json(VERSION_2.as_bytes()).unwrap();
    let clock = saved.results()[0].metric("task-clock").unwrap();
    assert_eq!((clock.status(), clock.doubts()[0].kind), (Status::Partial, Kind::PRIVILEGED_EXEC));
    let [written, stored] = [&*saved.to_json(), VERSION_2].map(|text| text.parse::<serde_json::Value>().unwrap());
    for field in ["status", "notes", "doubts", "values"] {
        let of = |report: &serde_json::Value| report["results"][0]["metrics"]["task-clock"][field].clone();
        assert_eq!(of(&written), of(&stored));
    }

    let mut report = benchmark(&["true"]).runs(2).run().unwrap();
    report.compare_with(&saved).unwrap();
    let is_judged = |metric| report.comparisons().iter().any(|it| it.metric() == metric);
    assert_eq!([WALL_TIME, "task-clock", "page-faults"].map(is_judged), [true, false, false]);
}

#[testkit::test]
fn user_mode_is_compared_only_with_user_mode() {
    let note = r#""unit":"","notes":["kernel mode is left out: it is forbidden"]"#;
    let user_mode = || Report::from_json(VERSION_1.replace(r#""unit":"","notes":[]"#, note).as_bytes()).unwrap();
    for (baseline, is_judged) in [(user_mode(), true), (frozen(), false)] {
        let mut report = user_mode();
        report.compare_with(&baseline).unwrap();
        assert_eq!(report.regressions(&["page-faults"], 0.05).is_ok(), is_judged, "{report}");
    }
}
