//! Measuring commands whose cost is known.

use crate::benchmark;
use perfuse::{doubt::Kind, event::parse_list};
use perfuse_bench::{CommandLine, ErrorKind, MAX_RSS, Report, Verdict, WALL_TIME};
use std::{fs, time::Duration};
use testkit::{FreshPages, assert_near, page_size};

#[testkit::workload]
fn toucher(args: &[String]) {
    FreshPages::new(args[0].parse().unwrap()).touch();
}

fn medians(report: &Report, metric: &str) -> Vec<f64> {
    report.results().iter().map(|result| result.metric(metric).unwrap().median()).collect()
}

#[testkit::test]
fn faults_and_memory_are_each_runs_own() {
    let toucher = testkit::program("toucher").join(" ");
    let report = benchmark(&[&format!("{toucher} 0"), &format!("{toucher} 3000")]).runs(8).run().unwrap();
    let (faults, memory) = (medians(&report, "page-faults"), medians(&report, MAX_RSS));
    assert_near("faults", faults[1] - faults[0], 3000.0, 30.0);
    assert_near("pages", (memory[1] - memory[0]) / page_size() as f64, 3000.0, 600.0);
    let every_run = report.results()[1].metric("page-faults").unwrap();
    assert!(every_run.values().len() == 8 && every_run.max() - every_run.min() < 60.0, "{report}");

    let comparison = report.comparisons().iter().find(|it| it.metric() == "page-faults").unwrap();
    assert_eq!(comparison.verdict(), Verdict::Worse);
    assert_near("ratio", comparison.ratio().unwrap() * faults[0] / faults[1], 1.0, 0.05);
}

#[testkit::test]
fn memory_below_the_launchers_is_called_an_upper_limit() {
    let mut ballast = FreshPages::new((32 << 20) / page_size());
    ballast.touch();
    let report = benchmark(&["true", "sh -c :"]).runs(2).run().unwrap();
    assert!(report.comparisons().iter().all(|it| it.metric() != MAX_RSS), "{report}");
    assert!(report.regressions(&[MAX_RSS], 0.0).unwrap().is_empty());
    assert!(report.results()[0].metric(MAX_RSS).unwrap().doubts()[0].kind == Kind::UPPER_LIMIT, "{report}");
}

#[testkit::test]
fn wall_time_covers_the_whole_run() {
    let report = benchmark(&["sleep 0.05"]).runs(3).warmup(0).run().unwrap();
    assert!(report.results()[0].metric(WALL_TIME).unwrap().min() >= 5e7, "{report}");
    assert!(medians(&report, "task-clock")[0] < medians(&report, WALL_TIME)[0], "{report}");
}

#[testkit::test]
fn rounds_are_interleaved_in_changing_order_after_the_warm_up() {
    let commands =
        benchmark(&["printf a >>log", "printf b >>log"]).prepare(CommandLine::parse("printf . >>log").unwrap());
    let mut shares = Vec::new();
    commands.runs(40).warmup(2).run_with_progress(|done| shares.push(done)).unwrap();
    let log = fs::read_to_string("log").unwrap();
    let count = |round: &str| log.as_bytes()[8..].chunks(4).filter(|it| *it == round.as_bytes()).count();
    assert!(log.len() == 42 * 4 && count(".a.b") + count(".b.a") == 40 && (2..=38).contains(&count(".a.b")), "{log}");
    assert!(shares.is_sorted() && shares[shares.len() - 1] > 0.9, "{shares:?}");
}

#[testkit::test]
fn a_time_limit_still_leaves_ten_runs() {
    let report = benchmark(&["true"]).time_limit(Duration::from_nanos(1)).run().unwrap();
    assert_eq!(report.results()[0].runs(), 10);
}

#[testkit::test]
fn a_failure_in_any_run_is_an_error() {
    fs::write("plain", "").unwrap();
    for (command, status, words) in [
        ("echo >>log; test $(wc -l <log) -lt 6", 1, "status 1"),
        ("yes | head -c 300000 >&2; echo last words >&2; exit 3", 3, "| last words"),
        ("kill -9 $$", 137, "signal 9"),
        ("no-such-program", 127, "PATH"),
        ("./plain", 126, "executable"),
    ] {
        let error = benchmark(&["true", command]).runs(5).run().unwrap_err();
        assert!(error.kind() == ErrorKind::Command(status) && error.to_string().contains(words), "{command}: {error}");
    }
}

#[testkit::test(Tracefs, Tool("dd"))]
fn a_prepare_command_is_not_counted() {
    let dd = |count| format!("dd if=/dev/zero of=/dev/null count={count} status=none");
    let writes = benchmark(&[&dd(10), &dd(15)]).events(parse_list("{syscalls:sys_enter_write,cs}").unwrap());
    let report = writes.prepare(CommandLine::parse(&dd(100)).unwrap()).runs(20).run().unwrap();
    for (result, expected) in report.results().iter().zip([10.0, 15.0]) {
        assert_eq!(result.metric("syscalls:sys_enter_write").unwrap().values(), [expected; 20]);
    }
}

#[testkit::test(NoPmu)]
fn an_event_that_cannot_be_counted_is_left_out_aloud() {
    let with = |events| benchmark(&["true"]).events(parse_list(events).unwrap()).runs(2).run();
    let report = with("{cycles,faults}").unwrap();
    assert!(report.results()[0].metric("cycles").is_none() && medians(&report, "faults")[0] > 10.0, "{report}");
    assert!(
        report.doubts().iter().any(|doubt| doubt.kind == Kind::UNAVAILABLE && doubt.event.as_deref() == Some("cycles")),
        "{report}"
    );
    assert_eq!(with("cycles").unwrap_err().kind(), ErrorKind::System);
    assert_eq!(with("cs,cs").unwrap_err().kind(), ErrorKind::Usage);
}

#[testkit::test(Root)]
fn an_ordinary_user_gets_true_switches_and_is_told_of_kernel_mode() {
    testkit::become_nobody();
    let report = benchmark(&["sleep 0.01"]).events(parse_list("cs,faults").unwrap()).runs(4).run().unwrap();
    let metric = |name| report.results()[0].metric(name).unwrap();
    assert!(metric("cs").min() >= 1.0, "{report}");
    assert_eq!(metric("faults").doubts().is_empty(), perfuse::system::paranoid() < Some(2), "{report}");
}
