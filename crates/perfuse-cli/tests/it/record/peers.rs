//! Other tools are unharmed by our recordings.

use super::*;
use std::fs;
use testkit::run;

const PERFPARSER: &str = "/usr/lib/x86_64-linux-gnu/libexec/hotspot-perfparser";

const PROGRAM: &str = "
volatile unsigned long turns;
__attribute__((noinline)) void count_up(void) { while (turns < 100000000) turns++; }
int main(void) { count_up(); return 0; }
";

/// Records a small C program, and gives the number of samples.
fn recorded(flags: &str) -> usize {
    testkit::cc("counter", PROGRAM, &[]);
    run(&mut perfuse(&format!("record {flags} ./counter")));
    let samples = number(&report("")["samples"]) as usize;
    assert!(samples > 5);
    samples
}

fn tool(name: &str, args: &str) -> Finished {
    let mut command = Command::new(testkit::which(name).unwrap());
    command.args(args.split(' ')).env("HOME", std::env::current_dir().unwrap());
    run(command.env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null"))
}

fn every_command_works(perf: &str) {
    for flags in ["", "-z"] {
        let samples = recorded(flags);
        let samples_in = |file: &str| tool(perf, &format!("script -i {file} -F period")).stdout.lines().count();
        assert_eq!(samples_in("perf.data"), samples);
        for mode in ["", " --build-ids", " --buildid-all", " --sched-stat", " --jit"] {
            tool(perf, &format!("inject -i perf.data -o injected.data{mode}"));
            assert_eq!(samples_in("injected.data"), samples, "{mode}");
            let ours = report("-i injected.data");
            assert!(number(&ours["samples"]) == samples as f64 && samples_of(&ours, "symbol", "count_up") > 0.0);
        }
        for (args, expected) in [
            ("report --stdio", "count_up"),
            ("buildid-list", "counter"),
            ("diff perf.data injected.data", "count_up"),
            ("annotate --stdio count_up", "count_up"),
            ("evlist", "cpu-clock"),
        ] {
            let done = tool(perf, args);
            assert!(done.stdout.contains(expected), "{args}: {done:?}");
        }
        // It packs what `inject --build-ids` has put in perf's cache.
        tool(perf, "archive perf.data");
        assert!(tool("tar", "tf perf.data.tar.bz2").stdout.contains("counter"));
    }
}

#[testkit::test(Native, Tool("cc"), Tool("objdump"), Tool("tar"), Tool("bzip2"), Tool("perf"))]
fn perf_reads_and_rewrites_them() {
    every_command_works("perf");
}

#[testkit::test(Native, Tool("cc"), Tool("objdump"), Tool("tar"), Tool("bzip2"), Tool("perf-6.3"))]
fn a_later_perf_reads_and_rewrites_them() {
    every_command_works("perf-6.3");
}

#[testkit::test(Root, Tool("perf"))]
fn perf_does_not_take_the_kernel_for_restricted_when_no_sample_is_in_it() {
    run(&mut perfuse("record -e page-faults -c 1000000000 true"));
    assert!(tool("perf", "script --show-mmap-events").stdout.contains("[kernel.kallsyms]"));
    let done = tool("perf", "report --stdio");
    assert!(!done.stderr.contains("restricted"), "{done:?}");
}

#[testkit::test(Native, Tool("cc"), Tool("samply"))]
fn samply_imports_every_sample() {
    let samples = recorded("");
    tool("samply", "import --save-only -o samply.json perf.data");
    let profile = common::json(&fs::read_to_string("samply.json").unwrap());
    let threads = profile["threads"].as_array().unwrap();
    assert_eq!(threads.iter().map(|thread| number(&thread["samples"]["length"])).sum::<f64>(), samples as f64);
}

#[testkit::test(Native, Tool("cc"), File(PERFPARSER))]
fn hotspot_parses_every_sample() {
    let samples = recorded("");
    let done = run(Command::new(PERFPARSER).args(["--input", "perf.data", "--print-stats"]));
    assert!(done.stdout.lines().any(|line| line == format!("samples: {samples}")), "{samples}: {done:?}");
    run(Command::new(PERFPARSER).args(["--input", "perf.data", "--output", "parsed"]));
    assert!(String::from_utf8_lossy(&fs::read("parsed").unwrap()).contains("count_up"));
}
