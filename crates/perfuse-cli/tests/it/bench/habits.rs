//! The flags that people know from hyperfine.

use super::bench;
use crate::common::{PERFUSE, json, perfuse};
use serde_json::Value;
use std::{fs, process::Command};
use testkit::{finish, run};

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap()
}

fn names(flags: &str, commands: &[&str]) -> Vec<String> {
    let done = bench(&format!("-r 1 -w 0 --export-json - {flags}"), commands);
    assert!(done.status.success(), "{done:?}");
    json(&done.stdout)["results"].as_array().unwrap().iter().map(|it| it["command"].as_str().unwrap().into()).collect()
}

/// Runs hyperfine and then `bench` with the same arguments, and gives what each left in `files`.
fn both(args: &[&str], files: &[&str]) -> [Vec<String>; 2] {
    [Command::new(testkit::which("hyperfine").unwrap()), perfuse("bench")].map(|mut tool| {
        run(tool.args(args));
        let texts = files.iter().map(|file| read(file)).collect();
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        texts
    })
}

#[testkit::test(Tool("hyperfine"))]
fn exports_have_hyperfines_layouts() {
    let flags = "-N -r 3 -u millisecond -L a 1,2 -L b x,y --export-json j --export-csv c --export-markdown m";
    let args: Vec<&str> = flags.split(' ').chain(["echo {a},{b}", "true {a} {b}"]).collect();
    let [theirs, ours] = both(&args, &["j", "c", "m"]);
    let results = |text: &str| json(text)["results"].as_array().unwrap().clone();
    assert_eq!(results(&ours[0]).len(), 8);
    for (ours, theirs) in results(&ours[0]).iter().zip(results(&theirs[0])) {
        for field in ["command", "exit_codes", "parameters"] {
            assert_eq!(ours[field], theirs[field]);
        }
        assert!(["mean", "stddev", "median", "user", "system", "min", "max"].iter().all(|field| ours[field].is_f64()));
        let times: f64 = ours["times"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
        testkit::assert_near("mean", ours["mean"].as_f64().unwrap(), times / 3.0, 1e-9);
    }
    // Which command is the fastest differs, and with it where a ratio has no error.
    let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit() || ". ±".contains(c), "");
    assert_eq!([shape(&ours[1]), shape(&ours[2])], [shape(&theirs[1]), shape(&theirs[2])]);
}

#[testkit::test(Tool("hyperfine"))]
fn setup_prepare_and_cleanup_run_when_hyperfines_do() {
    let [setup, first, second, cleanup, command] =
        ["S{n}", "p", "q", "C{n}", "{n}"].map(|it| format!("printf {it} >>log"));
    let args = [
        "-r", "2", "-w", "1", "-P", "n", "1", "2", "-s", &setup, "-p", &first, "-p", &second, "-c", &cleanup, &command,
    ];
    let [theirs, ours] = both(&args, &["log"]);
    assert_eq!((&ours, ours[0].as_str()), (&theirs, "S1p1p1p1C1S2q2q2q2C2"));
    assert!(bench("-r 2 --setup true", &["true", "true"]).stderr.contains("one after the other"));
}

#[testkit::test]
fn parameters_make_commands_and_names() {
    assert_eq!(names("-P x -0.1 0.25 -D 0.15", &["true {x}"]), ["true -0.10", "true 0.05", "true 0.20"]);
    assert_eq!(names(r"-L x a\,b,{y} -L y 1", &["true {x}"]), ["true a,b (y = 1)", "true {y} (y = 1)"]);
    assert_eq!(names("-P x 1 2 -n n{x}", &["true {x}"]), ["n1", "n2"]);
    assert_eq!(names("-n one --reference pwd", &["true", "true 2"]), ["pwd", "one", "true 2"]);
}

#[testkit::test]
fn mistakes_and_missing_flags_are_named() {
    for (flags, words) in [
        ("-P x 2 1", "smallest"),
        ("-P x 0.1 0.2", "-D"),
        ("-P x 1 2 -D 0", "above zero"),
        ("-P x 1 999999999999", "take fewer"),
        ("-P x a b", "numbers"),
        ("-p a -p b", "one for each"),
        ("-n a -n b", "more often"),
        ("-m 5 -M 2", "fewest"),
        ("--export-orgmode x", "--export-markdown"),
    ] {
        let done = bench(flags, &["touch ran"]);
        assert!(done.status.code() == Some(2) && done.stderr.contains(words), "{flags}: {done:?}");
    }
    assert!(!fs::exists("ran").unwrap());
}

#[testkit::test(Tool("bash"))]
fn a_shell_is_not_taken_for_a_command() {
    let needs_bash = "test -n \"$BASH_VERSION\" -a \"$0\" = bash";
    for flags in ["--shell bash", "--shell=bash", "-S bash"] {
        assert_eq!(names(flags, &[needs_bash]), [needs_bash]);
    }
    assert_eq!(names("--shell", &["bash --norc -o pipefail", "! false | true"]).len(), 1);
    assert_eq!(names("--shell", &["bash -c :", "true"]).len(), 2);
    assert_eq!(bench("-N -r 1 -w 0", &["echo $x | y"]).stdout, "$x | y\n");
}

#[testkit::test]
fn ignored_failures_are_kept_and_told() {
    let report = json(&bench("-i -M 2 --export-json -", &["exit 3"]).stdout);
    assert_eq!(report["results"][0]["exit_codes"], serde_json::json!([3, 3]));
    assert!(report["notes"].to_string().contains("failed in 2 of its 2 runs"), "{report}");
    assert_eq!(bench("-i", &["./missing"]).status.code(), Some(127));
}

#[testkit::test]
fn a_result_for_programs_has_standard_output_to_itself() {
    assert_eq!(json(&bench("-r 2 --format json", &["echo flood"]).stdout)["version"], 2);
    bench("-r 2 -o r.json", &["true"]);
    assert_eq!(json(&read("r.json"))["version"], 2);
    assert_eq!(bench("-r 1 --output pipe", &["test -p /dev/stdout && echo x"]).status.code(), Some(0));
}

#[testkit::test(Tool("script"))]
fn no_command_waits_on_the_terminal() {
    let line = format!("{PERFUSE} bench -r 2 'test ! -t 0'");
    assert!(finish(Command::new("script").args(["-qec", &line, "/dev/null"])).status.success());
    fs::write("input", "x").unwrap();
    assert_eq!(bench("-r 2 -w 0 --input input", &["cat"]).stdout, "xx");
}
