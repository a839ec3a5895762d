//! `report --format perfetto`.

use super::reading::{Trace, decode, number, query};
use crate::common::{perfuse, report};
use std::collections::BTreeSet;
use testkit::{SPLIT_C, cc, run};

fn export() -> Trace {
    run(&mut perfuse("report --format perfetto -o out.pftrace"));
    Trace::read("out.pftrace".into())
}

#[testkit::test(TimeShares, Tool("perfetto-query"), Tool("cc"))]
fn two_events_stay_two_streams_with_their_own_totals() {
    cc("split", SPLIT_C, &["-fomit-frame-pointer", "-Wl,--build-id=0xfeed0123456789abcdeffeed0123456789abcdef"]);
    run(&mut perfuse("record -e cpu-clock/period=1000000/,page-faults/period=1/ -- ./split 0.4 2"));
    let (trace, table) = (export(), report(""));
    trace.assert_clean();
    let events = table["events"].as_array().unwrap();
    assert_eq!((events.len(), trace.counters.len()), (2, 2));
    for event in events {
        let name = event["name"].as_str().unwrap();
        assert_eq!(trace.count(|samples| samples.stream == name), number(&event["samples"]), "{name}");
        assert_eq!(trace.counters[name], number(&event["period"]), "{name}");
    }
    trace.assert_split(events[0]["name"].as_str().unwrap());
    assert!(trace.count(|samples| samples.thread == "worker-1" && samples.process == "split") > 300, "{trace:#?}");
    assert!(trace.count(|samples| samples.has_frame("sixty") && samples.frames[0] == "_start") > 200, "{trace:#?}");
    let packets = serde_json::to_string(&decode(&trace.file)).unwrap();
    // The build id in Base64.
    assert!(packets.contains("/u0BI0VniavN7/7tASNFZ4mrze8="));
}

#[testkit::test(TimeShares, Tool("perfetto-query"), Tool("cc"), Tool("perf"))]
fn a_recording_of_perf_with_stack_dumps_is_unwound() {
    cc("split", SPLIT_C, &["-fomit-frame-pointer"]);
    let flags =
        "record -N -o perf.data -e cpu-clock -F 1000 -m 2048 --call-graph dwarf,4096 --no-bpf-event ./split 0.6";
    run(std::process::Command::new(testkit::which("perf").unwrap()).args(flags.split(' ')));
    let trace = export();
    trace.assert_split(trace.counters.keys().next().unwrap());
    assert_eq!(trace.count(|_| true), number(&report("")["samples"]));
}

#[testkit::test(Tool("perfetto-query"), Shared("data/perf-data"))]
fn recordings_from_other_machines_keep_their_samples_and_losses() {
    for name in ["quipper-hw_and_sw-3.4", "quipper-lost_samples-4.4", "tracepoints-pipe"] {
        std::fs::write("perf.data", std::fs::read(testkit::shared(&format!("data/perf-data/{name}.data"))).unwrap())
            .unwrap();
        let (mut trace, table) = (export(), report(""));
        assert_eq!(trace.problems.remove("perf_cpu_lost_records").unwrap_or(0), number(&table["lost"]), "{name}");
        trace.assert_clean();
        assert_eq!(trace.count(|samples| !samples.frames.is_empty()), number(&table["samples"]), "{name}");
    }
}

/// The manual's query: the periods of each innermost function.
fn periods_by_function(trace: &Trace) -> Vec<(String, u64)> {
    let manual = include_str!("../../../../../docs/perfetto.md");
    let sql = manual.split("```").find_map(|block| block.strip_prefix("sql\nwith growth")).unwrap();
    let [rows] = query(&trace.file, [&format!("with growth{sql}")]);
    rows.iter().map(|row| (row[1].as_str().unwrap_or_default().into(), number(&row[2]))).collect()
}

#[testkit::test(Tool("perfetto-query"))]
fn unequal_periods_are_in_the_counter_and_are_pointed_out() {
    let program = super::workload("producer_fault", "30000");
    run(&mut perfuse(&format!("record -e page-faults -F 2000 -- {program}")));
    let (trace, table) = (export(), report("--no-inline"));
    trace.assert_clean();
    trace.assert_note("unequal amounts");
    let periods = periods_by_function(&trace);
    assert_eq!(periods.iter().map(|(_, period)| period).sum::<u64>(), number(&table["events"][0]["period"]));
    let (_, most) = periods[0];
    assert_eq!(most, number(&table["rows"][0]["period"]), "{periods:?}");
}

#[testkit::test(MockPmu, TwoCpus, Tool("perfetto-query"))]
fn the_core_types_of_a_hybrid_cpu_share_a_stream() {
    testkit::Machine::HybridIntel.imitate();
    let program = super::workload("producer_fault", "20000");
    std::fs::write("both.sh", format!("taskset -c 0 {program}; taskset -c 1 {program}")).unwrap();
    run(&mut perfuse("record -e cycles -F 2000 -- sh both.sh"));
    let (trace, table) = (export(), report(""));
    let [sessions] =
        query(&trace.file, ["select count(distinct perf_session_id), count(distinct cpu) > 1 from perf_sample"]);
    assert_eq!(sessions, [serde_json::json!([1, 1])]);
    assert_eq!(trace.counters["cycles"], number(&table["events"][0]["period"]));
}

#[testkit::test(Tool("perfetto-query"), Shared("data/perf-data"))]
fn a_hybrid_event_in_a_recording_of_perf_is_named_without_a_core_type() {
    std::fs::copy(testkit::shared("data/perf-data/quipper-hybrid_topology.data"), "perf.data").unwrap();
    assert_eq!(Vec::from_iter(export().counters.keys()), ["cycles:ppp"]);
}

#[testkit::test(Tool("perfetto-query"), Tool("cc"))]
fn a_filter_keeps_the_samples_that_a_table_would() {
    cc("split", SPLIT_C, &[]);
    run(&mut perfuse("record -e cpu-clock -- ./split 0.1 2"));
    run(&mut perfuse("report -o out.pftrace --comms worker-1"));
    let trace = Trace::read("out.pftrace".into());
    let kept = number(&report("--comms worker-1")["samples"]);
    assert!(kept > 0 && kept < number(&report("")["samples"]));
    assert_eq!([trace.count(|_| true), trace.count(|samples| samples.thread == "worker-1")], [kept; 2]);
}

#[testkit::test(Root, Tool("perfetto-query"))]
fn arguments_and_kernel_addresses_are_there_only_when_asked_for() {
    let program = super::workload("producer_fault", "30000 --password=hunter2");
    run(&mut perfuse(&format!("record -e cpu-clock -- {program}")));
    for (flags, expected) in
        [("", [false, false]), ("--include arguments", [true, false]), ("--include addresses", [false, true])]
    {
        run(&mut perfuse(&format!("report -o out.pftrace {flags}")));
        let has_arguments = String::from_utf8_lossy(&std::fs::read("out.pftrace").unwrap()).contains("hunter2");
        let sql = "select count(*), sum(rel_pc != 0) from stack_profile_frame f
            join stack_profile_mapping m on m.id = f.mapping where m.name = '/kernel'";
        let [rows] = query("out.pftrace".as_ref(), [sql]);
        assert!(number(&rows[0][0]) > 0);
        assert_eq!([has_arguments, number(&rows[0][1]) > 0], expected, "{flags}");
    }
}

#[testkit::test(Tool("perfetto-query"), Tool("cc"), Tool("strip"))]
fn a_function_has_one_name_of_its_own() {
    let source = |entry: &str| {
        format!(
            "__attribute__((noinline)) static void twin(void) {{ for (volatile int i = 0; i < 60000000; i++); }}
            {entry} {{ twin(); return 0; }}"
        )
    };
    std::fs::write("other.c", source("int other(void)")).unwrap();
    cc(
        "twins",
        &source("int other(void); int first(void)")
            .replace("return 0; }", "return other(); } int main(void) { first(); }"),
        &["-O0", "other.c"],
    );
    let busy_leaves = || {
        run(&mut perfuse("record -e cpu-clock -- ./twins"));
        let trace = export();
        let leaves = trace.samples.iter().filter_map(|samples| samples.frames.last().cloned());
        let count = |leaf: &String| trace.count(|samples| samples.frames.last() == Some(leaf));
        leaves.filter(|leaf| leaf.starts_with("twin") && count(leaf) > 5).collect::<BTreeSet<_>>()
    };
    assert_eq!(Vec::from_iter(busy_leaves()), ["twin", "twin (other.c)"]);
    run(std::process::Command::new("strip").args(["--remove-section=.note.gnu.build-id", "twins"]));
    let stripped = busy_leaves();
    assert!(stripped.len() == 2 && stripped.iter().all(|leaf| leaf.starts_with("twins+0x")), "{stripped:?}");
}
