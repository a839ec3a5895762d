//! `report --format perfetto`.

use super::reading::{Trace, decode, number};
use crate::common::{perfuse, report};
use testkit::{SPLIT_C, cc, run};

fn export() -> Trace {
    run(&mut perfuse("report --format perfetto -o out.pftrace"));
    Trace::read("out.pftrace".into())
}

#[testkit::test(Tool("perfetto-query"), Tool("cc"))]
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

#[testkit::test(Tool("perfetto-query"), Tool("cc"), Tool("perf"))]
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
