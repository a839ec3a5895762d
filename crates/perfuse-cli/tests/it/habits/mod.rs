//! What people type who know perf, and the tools that take us for it.

mod pipe;
mod record;
mod report;
mod tools;

use crate::common::perfuse;
use std::process::Command;
use testkit::finish;

fn perf(args: &str) -> Command {
    let mut command = Command::new("perf");
    command.args(args.split_whitespace()).env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null");
    command
}

#[track_caller]
fn assert_refused(args: &str, text: &str) {
    let done = finish(&mut perfuse(args));
    assert!(done.status.code() == Some(2) && done.stderr.contains(text), "{args}: {done:?}");
}

#[testkit::test(Tool("perf"))]
fn every_flag_in_perfs_help_is_taken_or_refused_by_name() {
    let mut unknown = Vec::new();
    for command in ["record", "report", "script", "annotate", "top"] {
        let help = finish(&mut perf(&format!("{command} -h")));
        let help = help.stdout + &help.stderr;
        let lines = help.lines().filter(|line| line.starts_with("    -") || line.starts_with("        --"));
        let words = lines.flat_map(|line| line.split_whitespace().take_while(|word| word.starts_with('-')));
        let flags: Vec<_> = words.filter_map(|word| word.split([',', '[', '=']).next()).collect();
        assert!(flags.len() > 30, "{help}");
        for flag in flags {
            let done = finish(&mut perfuse(&format!("{command} {flag} --help")));
            assert!(matches!(done.status.code(), Some(0 | 2)), "{command} {flag}: {done:?}");
            if done.stderr.contains("unexpected argument") {
                unknown.push(format!("{command} {flag}"));
            }
        }
    }
    assert!(unknown.is_empty(), "{unknown:?}");
}

#[testkit::test]
fn a_refusal_names_the_flag_and_what_to_use() {
    for (args, text) in [
        ("record --overwrite touch ran", "--overwrite is not supported; use --flight-recorder"),
        ("record -gu root touch ran", "-u is not supported; name the user's processes"),
        ("profile --max-size=1G touch ran", "--max-size is not supported"),
        ("record -D -1 touch ran", "--regions"),
        ("report -t ,", "-t is not supported; --format csv"),
        ("report -g fractal,5", "fractal is not supported; use graph"),
        ("script -s trace.py", "-s is not supported"),
        ("script -F +insn", "the field insn is not supported"),
        ("script -F comm,+pid", "+ or - before each"),
        ("sched record", "sched is not supported; use `perfuse record --off-cpu`"),
        ("report --nonsense", "unexpected argument"),
    ] {
        assert_refused(args, text);
    }
    assert!(!std::fs::exists("ran").unwrap());
}
