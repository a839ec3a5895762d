//! `perfuse bench`. The statistics and the measuring have their tests in `perfuse-bench`.

mod habits;

use crate::common::{PERFUSE, json, perfuse};
use std::{fs, fs::File, path::Path, process::Command};
use testkit::{Finished, Running, finish, run, wait_until};

#[testkit::workload]
fn bench_toucher(_: &[String]) {
    testkit::FreshPages::new(fs::read_to_string("pages").unwrap().parse().unwrap()).touch();
}

fn bench(flags: &str, commands: &[&str]) -> Finished {
    finish(perfuse(&format!("bench {flags}")).args(commands))
}

#[testkit::test(TimeShares)]
fn json_has_the_fields_of_the_contract() {
    let done = bench("--runs 12 --warmup 1 --format json", &["true", "sleep 0.08"]);
    let report = json(&done.stdout);
    assert_eq!((&report["results"][1]["command"], &report["results"][1]["runs"]), (&"sleep 0.08".into(), &12.into()));
    for metric in ["wall_ns", "max_rss_bytes", "page-faults"] {
        let figure = |name| report["results"][1]["metrics"][metric][name].as_f64().unwrap();
        assert!(
            [figure("min"), figure("median"), figure("max")].is_sorted()
                && figure("mean") > 0.0
                && figure("stddev") >= 0.0
        );
    }
    let wall = &report["comparisons"][0];
    assert_eq!(
        ["baseline", "command", "metric", "verdict"].map(|name| &wall[name]),
        ["true", "sleep 0.08", "wall_ns", "worse"]
    );
    assert!(["ci_low", "ratio", "ci_high"].map(|name| wall[name].as_f64().unwrap()).is_sorted(), "{wall}");
}

#[testkit::test]
fn a_baseline_gates_a_regression_and_survives_it() {
    let command = testkit::program("bench_toucher").join(" ");
    let gate = "-r 8 -e page-faults --gate page-faults --fail-above 5% --baseline base.json --save base.json";
    fs::write("pages", "2000").unwrap();
    assert!(bench("-r 8 --save base.json", &[&command]).status.success());
    assert!(bench(gate, &[&command]).status.success());

    let saved = fs::read("base.json").unwrap();
    fs::write("pages", "2400").unwrap();
    let done = bench(gate, &[&command]);
    assert!(done.status.code() == Some(1) && done.stderr.contains("above the limit: page-faults"), "{done:?}");
    assert_eq!(bench("--save base.json", &["false"]).status.code(), Some(1));
    assert_eq!(fs::read("base.json").unwrap(), saved);
}

#[testkit::test]
fn mistakes_are_found_before_anything_runs() {
    fs::write("junk", "junk").unwrap();
    for (flags, status, words) in [
        ("--runs 0", 2, "--runs"),
        ("--fail-above 5%", 2, "a second command"),
        ("--fail-above much true", 2, "percentage"),
        ("--fail-above 5% --gate wall true", 2, "wall_ns"),
        ("-e cylces", 2, "cycles"),
        ("--baseline missing", 125, "--save"),
        ("--baseline junk", 125, "no usable baseline"),
        ("--baseline /dev/zero", 125, "no usable baseline"),
        ("--save no/folder", 125, "cannot write"),
        ("no-such-program", 127, "not found"),
    ] {
        let done = bench(flags, &["touch ran"]);
        assert!(done.status.code() == Some(status) && done.stderr.contains(words), "{flags}: {done:?}");
    }
    assert!(!Path::new("ran").exists());
    assert_eq!(bench("", &["exit 7"]).status.code(), Some(7));
}

#[testkit::test]
fn every_run_gets_the_same_input_and_keeps_its_output() {
    fs::write("input", "x").unwrap();
    assert_eq!(run(perfuse("bench -r 3 -w 1 cat").stdin(File::open("input").unwrap())).stdout, "xxxx");
    assert_eq!(bench("-r 1 --quiet", &["echo x"]).stdout, "");
    assert_eq!(json(&bench("-r 1 --format json -o -", &["echo x"]).stdout)["version"], 2);
}

#[testkit::test]
fn a_commands_text_stays_text() {
    let commands = ["true", "true '<b>|\x1b[2J'"];
    let (text, markdown) = (bench("-r 6", &commands).stderr, bench("-r 6 --format markdown", &commands).stdout);
    assert!(text.contains("wall time") && text.contains("× (") && !text.contains('\x1b'), "{text}");
    assert!(
        markdown.contains("| wall time |") && markdown.contains(r"b&#62;\|") && !markdown.contains(['<', '\x1b']),
        "{markdown}"
    );
}

#[testkit::test]
fn ending_the_benchmark_ends_its_command_and_leaves_no_file() {
    let mut bench =
        Running::start(perfuse("bench -o result --save base").arg("echo $$ >new; mv new pid; exec sleep 100"));
    wait_until("the command runs", || Path::new("pid").exists());
    let status = format!("/proc/{}/status", fs::read_to_string("pid").unwrap().trim());
    bench.signal(libc::SIGTERM);
    bench.wait();
    wait_until("the command ends", || fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
    assert_eq!(fs::read_dir(".").unwrap().count(), 1);
}

#[testkit::test(EmulatedPmu)]
fn instructions_are_counted_where_there_is_a_pmu() {
    let report = json(&bench("-r 3 -w 0 --format json -e instructions:u", &["true"]).stdout);
    let figure = |name| report["results"][0]["metrics"]["instructions:u"][name].as_f64().unwrap();
    assert!(figure("min") > 100.0 && figure("max") < 1.2 * figure("min"), "{report}");
}

#[testkit::test(Root, Tool("cc"))]
fn a_program_that_the_kernel_does_not_count_gets_no_verdict_on_events() {
    crate::stat::make_programs();
    for (mut user, other) in [(Command::new(PERFUSE), "./setuid"), (testkit::nobody(PERFUSE), "./unreadable")] {
        let report = json(&run(user.args(["bench", "-r", "6", "--format", "json", "./plain", other])).stdout);
        let judged: Vec<_> = report["comparisons"].as_array().unwrap().iter().map(|it| &it["metric"]).collect();
        assert!(judged[0] == "wall_ns" && judged[1..].iter().all(|metric| *metric == "max_rss_bytes"), "{report}");
        let [whole, partial] = [0, 1].map(|index| &report["results"][index]["metrics"]["task-clock"]);
        assert!(whole["status"] == "exact" && partial["status"] == "partial", "{report}");
        assert_eq!(partial["doubts"][0]["code"], "privileged_exec");
    }
    for format in ["text", "markdown"] {
        let text = bench(&format!("-r 6 -o - --format {format}"), &["./plain", "./setuid"]).stdout;
        assert!(
            text.lines().any(|line| line.contains("task-clock (partial)") && line.contains("no verdict")),
            "{text}"
        );
    }
}

#[testkit::test(Root, Tool("cc"))]
fn a_gate_does_not_pass_on_a_partial_count() {
    crate::stat::make_programs();
    let gate = "-r 6 -e faults --gate faults --fail-above 50%";
    assert!(bench("-r 6 -e faults --save partial.json", &["./setuid"]).status.success());
    for done in [
        bench(gate, &["./plain", "./plain", "./setuid"]),
        bench(&format!("{gate} --baseline partial.json"), &["./plain"]),
    ] {
        assert!(done.status.code() == Some(125) && done.stderr.contains("cannot judge faults"), "{done:?}");
    }
    // What --prepare starts is no part of a run.
    assert!(bench(&format!("{gate} --prepare ./setuid"), &["./plain", "./plain"]).status.success());
}

#[testkit::test]
fn an_ended_benchmark_lets_its_command_clean_up() {
    let script = "trap ': >cleaned; exit' TERM; : >started; for n in $(seq 1000); do sleep 0.02; done";
    let mut bench = Running::start(perfuse("bench").arg(script));
    wait_until("the command runs", || Path::new("started").exists());
    bench.signal(libc::SIGKILL);
    bench.wait();
    wait_until("the command has cleaned up", || Path::new("cleaned").exists());
}
