//! `perfuse bench`. The statistics and the measuring have their tests in `perfuse-bench`.

use crate::common::{json, perfuse};
use std::{fs, fs::File, path::Path};
use testkit::{Finished, Running, finish, run, wait_until};

#[testkit::workload]
fn bench_toucher(_: &[String]) {
    testkit::FreshPages::new(fs::read_to_string("pages").unwrap().parse().unwrap()).touch();
}

fn bench(flags: &str, commands: &[&str]) -> Finished {
    finish(perfuse(&format!("bench {flags}")).args(commands))
}

#[testkit::test]
fn json_has_the_fields_of_the_contract() {
    let done = bench("--runs 12 --warmup 1 --format json", &["true", "sleep 0.08"]);
    let report = json(&done.stderr);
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
    assert_eq!(json(&bench("-r 1 --format json -o -", &["echo x"]).stdout)["version"], 1);
}

#[testkit::test]
fn a_commands_text_stays_text() {
    let commands = ["true", "true '<b>|\x1b[2J'"];
    let (text, markdown) = (bench("-r 6", &commands).stderr, bench("-r 6 --format markdown", &commands).stderr);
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
    let report = json(&bench("-r 3 -w 0 --format json -e instructions:u", &["true"]).stderr);
    let figure = |name| report["results"][0]["metrics"]["instructions:u"][name].as_f64().unwrap();
    assert!(figure("min") > 100.0 && figure("max") < 1.2 * figure("min"), "{report}");
}
