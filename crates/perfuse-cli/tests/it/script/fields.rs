//! `script -F`, beside perf on the same files.

use super::{lines, perf, script};
use crate::common::perfuse;
use crate::report::made::Made;
use std::fs;

#[track_caller]
fn assert_as_perf(flags: &str, keep: impl Fn(&str) -> bool) {
    let kept = |text: String| lines(&text).into_iter().filter(|line| keep(line)).collect::<Vec<_>>();
    let ours = kept(script(&format!("--no-inline {flags}")));
    let theirs = kept(perf(&format!("script -f --no-inline -i perf.data {flags}")));
    let differing: Vec<_> = ours.iter().zip(&theirs).filter(|pair| pair.0 != pair.1).take(3).collect();
    assert!(!ours.is_empty() && ours.len() == theirs.len() && differing.is_empty(), "{flags}: {differing:#?}");
}

#[testkit::test(Tool("perf"), Tool("cc"), Arch(&["x86_64"]))]
fn the_fields_of_single_samples_are_perfs() {
    testkit::cc("split", testkit::SPLIT_C, &["-g"]);
    let parts = "-k mono -d --sample-cpu -I --user-regs=ax,ip -W --data-page-size --code-page-size";
    perf(&format!("record -q -B -N --no-bpf-event -e cpu-clock:u -F 500 {parts} -o perf.data -- ./split 0.1"));
    for fields in [
        "+pid",
        "comm,pid",
        "tid,time,period",
        "-period,-time",
        "+misc,+tod",
        "ip",
        "ip,dso",
        "ip,sym,symoff",
        "+addr,+weight,+ins_lat",
        "+iregs,+uregs",
        "+data_page_size,+code_page_size",
        "hw:comm",
        "sw:comm,tid,event",
        "comm,tid -F sw:+time",
    ] {
        assert_as_perf(&format!("-S sixty,thirty -F {fields}"), |_| true);
    }
    assert_as_perf("-F time --reltime", |_| true);
    assert_as_perf("-F time --deltatime --ns", |_| true);
}

#[testkit::test(Tool("perf"), Tool("cc"))]
fn the_fields_of_stacks_are_perfs() {
    testkit::cc("split", testkit::SPLIT_C, &["-g", "-fno-omit-frame-pointer"]);
    perf("record -q -B -N --no-bpf-event -e cpu-clock:u -F 500 -g -o perf.data -- ./split 0.1");
    assert_as_perf("-F comm,tid", |_| true);
    assert_as_perf("-F ip -S sixty", |_| true);
    let is_own = |line: &str| {
        ["sixty", "rounds", "main", "cpu-clock:u:"].iter().any(|name| line.split([' ', '+']).any(|word| word == *name))
    };
    for fields in ["comm,pid,tid,time,event,ip,sym,dso,trace", "ip,sym", "-dso", "-symoff", "+pid -G"] {
        assert_as_perf(&format!("-S sixty -F {fields}"), is_own);
    }
    assert_as_perf("-S sixty --max-stack 1 -F ip,sym,srcline", |_| true);
}

#[testkit::test(Tool("perf"), Shared("data/perf-data"))]
fn branches_and_tracepoints_print_as_with_perf() {
    fs::create_dir("empty").unwrap();
    fs::copy(testkit::shared("data/perf-data/quipper-branch-4.14.data"), "perf.data").unwrap();
    for fields in ["brstack", "brstacksym", "ip,brstack,dso"] {
        assert_as_perf(&format!("--symfs empty -F {fields}"), |_| true);
    }
    assert_as_perf("--symfs empty -F ip,brstackoff,dso", |line| !line.contains("kernel"));
    fs::copy(testkit::shared("data/perf-data/tracepoints-pipe.data"), "perf.data").unwrap();
    assert_as_perf("--symfs empty -F trace:comm,pid,cpu,time", |_| true);
}

#[testkit::test]
fn a_field_that_was_not_recorded_is_an_error_and_none_hides_the_event() {
    Made::new().stack(&["main", "work"], 1).write("perf.data");
    assert_eq!(script("-F pid,tid,period"), "   10/10       1000000 \n");
    assert_eq!(script("-F sw:"), "");
    for (fields, text) in [("+addr", "recorded without addr"), ("ip,symoff", "add sym"), ("nonsense", "the fields are")]
    {
        let done = testkit::finish(&mut perfuse(&format!("script -F {fields}")));
        assert!(done.status.code() == Some(2) && done.stderr.contains(text), "{done:?}");
    }
}
