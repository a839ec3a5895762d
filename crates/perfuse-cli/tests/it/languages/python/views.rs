//! Python's frames in each view and export.

use super::*;
use crate::common::json;
use testkit::perfetto::{self, Service, Shell};

fn stdout(args: &str) -> String {
    run(&mut perfuse(args)).stdout
}

fn tool(name: &str, args: &str) -> String {
    run(Command::new(testkit::which(name).unwrap()).args(args.split(' '))).stdout
}

/// Asserts that trace_processor finds samples in `sixty`, called by `rounds`.
#[track_caller]
fn assert_trace(trace: &std::path::Path) {
    let query = "select count(*) from perf_sample join stack_profile_callsite c on c.id = callsite_id
        join stack_profile_callsite p on p.id = c.parent_id join stack_profile_frame f on f.id = c.frame_id
        join stack_profile_frame g on g.id = p.frame_id where f.name = 'sixty' and g.name = 'rounds'";
    let rows = json(&run(Command::new(testkit::which("perfetto-query").unwrap()).arg(trace).arg(query)).stdout);
    assert!(rows[0][0].to_string().trim_matches('"').parse::<u64>().unwrap() >= 20, "{rows}");
}

#[testkit::test(File(DEBIAN), Tool("cc"), Tool("go"), Tool("perf"), Tool("perfetto-query"), Arch(X86_64), Native)]
fn a_recording_holds_its_frames_for_every_view_and_perf_reads_it() {
    write_programs();
    let stacks = record(DEBIAN, "shares.py 0.4");
    let read_all = || ["report --format folded", "report --sort symbol,srcline", "script"].map(stdout);
    let before = read_all();
    fs::remove_file("shares.py").unwrap();
    assert_eq!(read_all(), before);

    for view in ["report", "report --format folded", "report --format firefox", "report --format html", "script"] {
        assert!(stdout(view).contains("Größe.thirty"), "{view}");
    }
    stdout("report -o out.pprof");
    let line = SHARES.lines().position(|line| line.contains("(thirty)")).unwrap() + 1;
    let raw = tool("go", "tool pprof -symbolize=none -raw out.pprof");
    let place = format!("shares.py:{line}");
    let is_thirty = |line: &str| line.contains("Größe.thirty") && line.contains(&place);
    assert!(raw.lines().any(is_thirty), "{raw}");
    let first_line = format!(r#"shares.py","first_line":{}"#, line - 2);
    assert!(String::from_utf8_lossy(&fs::read("perf.data").unwrap()).contains(&first_line));
    stdout("report -o out.pftrace --format perfetto");
    assert_trace("out.pftrace".as_ref());

    assert_eq!(stacks.with(&["sixty", "_PyEval_EvalFrameDefault"]), 0);
    let unfolded = Stacks::read("--runtime-frames");
    unfolded.assert_path("unfolded", &["Py_BytesMain", "_PyEval_EvalFrameDefault", "<module>", "rounds", "sixty"]);

    assert!(tool("perf", "report --stdio -g none").contains("_PyEval_EvalFrameDefault"));
    let samples = report("")["samples"].as_u64().unwrap();
    assert_eq!(tool("perf", "script").matches("cpu-clock").count() as u64, samples);
}

#[testkit::test(Root, File(DEBIAN), Tool("cc"), Tool("traced"), Tool("perfetto-query"), Arch(X86_64), Native)]
fn the_producer_sends_them() {
    write_programs();
    let service = Service::started(".");
    let mut shell = Shell::start(&mut Command::new("sh"));
    let _producer = service.producer(&mut perfuse(&format!("producer --pid {}", shell.0.pid())));
    let tracing = service.trace(&perfetto::config(&["timebase { frequency: 1000 } callstack_sampling { }"]));
    shell.run(&format!("{DEBIAN} shares.py 0.4"));
    assert_trace(&tracing.stop());
}
