//! Every sample is written, or counted where it was lost.

use super::reading::{Trace, query};
use super::{CLOSES, DWARF, Rig, workload};
use testkit::perfetto::config;

#[testkit::test(Tool("traced"), Tracefs)]
fn a_service_that_stalls_costs_counted_samples_and_nothing_else() {
    let mut rig = Rig::new();
    let small = "producers { producer_name: 'perfetto.traced_perf' shm_size_kb: 16 page_size_kb: 4 }";
    let source =
        format!("{CLOSES} callstack_sampling {{ user_frames: UNWIND_KERNEL_FRAME_POINTER }} ring_buffer_pages: 1024");
    let tracing = rig.service.trace(&(config(&[&source]) + small));
    let traced = rig.service.traced.as_ref().unwrap();
    traced.signal(libc::SIGSTOP);
    rig.shell.run(&workload("producer_close", "5000"));
    rig.producer.wait_for("the service is not taking", 1);
    traced.signal(libc::SIGCONT);
    let trace = Trace::read(tracing.stop());
    let totals = &trace.totals;
    assert!(totals["written"] > 300 && totals["dropped"] > 0, "{totals:?}");
    assert_eq!((totals["written"] + totals["dropped"], totals["lost_in_kernel"]), (5000, 0));
    assert_eq!(trace.count(|samples| !samples.frames.is_empty()), totals["written"]);
    assert!(trace.problems.contains_key("traced_buf_trace_writer_packet_loss"), "{:?}", trace.problems);
    assert!(trace.problems.keys().all(|name| name.contains("packet_loss")), "{:?}", trace.problems);
    let sql = "select string_value from args where key = 'debug.code' and string_value like 'buffer%'";
    assert_eq!(query(&trace.file, [sql])[0], [serde_json::json!(["buffer_full"])]);
    trace.assert_note(&perfuse_records::text::counted(totals["dropped"], "sample"));
    rig.assert_serves();
}

#[testkit::test(Tool("traced"), Tracefs, Linux(6, 0))]
fn what_the_kernel_loses_is_in_the_trace() {
    let mut rig = Rig::new();
    let tracing = rig.service.trace(&config(&[&format!("{CLOSES} ring_buffer_pages: 4")]));
    rig.producer.process.signal(libc::SIGSTOP);
    rig.shell.run(&workload("producer_close", "20000"));
    rig.producer.process.signal(libc::SIGCONT);
    let trace = Trace::read(tracing.stop());
    let (written, lost) = (trace.count(|_| true), trace.problems["perf_cpu_lost_records"]);
    assert_eq!((trace.totals["written"], trace.totals["lost_in_kernel"]), (written, lost));
    // The kernel's figure may include the few records of the process's start and exit.
    assert!(written > 0 && (20_000..20_030).contains(&(written + lost)), "{written} + {lost}");
}

#[testkit::test(Tool("traced"), Tracefs)]
fn stacks_past_the_footprint_are_counted() {
    let source = format!("{CLOSES} callstack_sampling {{ }} max_enqueued_footprint_kb: 1 ring_buffer_pages: 4096");
    let trace = Rig::new().trace(&[&source], &workload("producer_close", "100"));
    let totals = &trace.totals;
    assert_eq!(totals["written"] + totals["dropped"], 100, "{trace:#?}");
    assert!(totals["not_unwound"] + totals["dropped"] > 0, "{totals:?}");
    assert_eq!(trace.problems.get("perf_samples_skipped_dataloss").copied().unwrap_or(0), totals["not_unwound"]);
}

#[testkit::test(Tool("traced"))]
fn the_memory_guardrail_stops_its_own_source_alone() {
    let mut rig = Rig::new();
    let tracing = rig.service.trace(&config(&[
        "timebase { name: 'limited' frequency: 1000 } max_daemon_memory_kb: 1",
        &format!("{DWARF} max_daemon_memory_kb: 4000000"),
    ]));
    rig.producer.wait_for("over max_daemon_memory_kb", 1);
    rig.shell.run(&workload("split", "0.1"));
    let trace = Trace::read(tracing.stop());
    trace.assert_note("over max_daemon_memory_kb");
    assert!(trace.count(|samples| samples.stream == "limited") == 0 && trace.with_frame("sixty") > 20, "{trace:#?}");
    let [stops] = query(&trace.file, ["select value from stats where name = 'perf_guardrail_stop_ts' and value > 0"]);
    assert_eq!(stops.len(), 1);
}

#[testkit::test(Tool("traced"))]
fn an_overwritten_buffer_is_readable_from_the_next_clearing() {
    let mut rig = Rig::new();
    let source = "timebase { frequency: 4000 } callstack_sampling { user_frames: UNWIND_KERNEL_FRAME_POINTER } target_installed_by: 'x'";
    let ring = config(&[source]).replace("size_kb: 8192", "size_kb: 96 fill_policy: RING_BUFFER");
    let tracing = rig.service.trace(&(ring + "incremental_state_config { clear_period_ms: 100 }"));
    rig.shell.run(&workload("split", "1"));
    let trace = Trace::read(tracing.stop());
    assert!(trace.count(|_| true) < trace.totals["written"] && trace.with_frame("::ten") > 0, "{trace:#?}");
    assert!(!trace.problems.keys().any(|name| name.starts_with("stackprofile")), "{:?}", trace.problems);
    let [notes] = query(&trace.file, ["select string_value from args where key = 'debug.notes'"]);
    assert!(notes[0][0].as_str().unwrap().contains("target_installed_by"));
}
