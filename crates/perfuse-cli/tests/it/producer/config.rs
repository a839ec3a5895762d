//! The fields of `PerfEventConfig`.

use super::reading::{Trace, decode, encode, number, query};
use super::{CLOSES, Rig, workload};
use crate::common::PERFUSE;
use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use testkit::perfetto::{Service, Shell, config};

#[testkit::test(Tool("traced"), Tracefs, Linux(6, 12))]
fn a_filtered_tracepoint_and_its_followers_count_exactly() {
    let followers = "followers { name: 'others' tracepoint { name: 'syscalls:sys_enter_close' filter: 'fd == 778' } }
        followers { counter: SW_DUMMY name: 'nothing' }";
    let line = workload("producer_close", "300");
    let tenths = CLOSES.replace("period: 1", "period: 10 name: 'tenths'");
    let mut rig = Rig::new();
    // On one CPU, since a count is seen only at a sample, and a period is kept for each CPU.
    let trace =
        rig.trace(&[&format!("{CLOSES} {followers}"), &tenths], &format!("taskset -c 0 {line}; taskset -c 0 {line}"));
    trace.assert_clean();
    assert_eq!(trace.count(|samples| samples.stream == "syscalls/sys_enter_close"), 600, "{trace:#?}");
    assert_eq!(trace.count(|samples| samples.stream == "tenths"), 60);
    assert_eq!(
        trace.count(|samples| !samples.frames.is_empty() || samples.thread != "producer_close"),
        0,
        "{trace:#?}"
    );
    // Each process closes 778 once more after its last sample.
    let counts = ["syscalls/sys_enter_close", "tenths", "others", "nothing"].map(|name| trace.counters[name]);
    assert_eq!(counts, [600, 600, 598, 0]);
}

#[testkit::test(Tool("traced"))]
fn a_raw_event_is_found_by_type_or_by_its_pmu() {
    let source = |name, pmu| {
        let event = format!("raw_event {{ {pmu} config: 2 }} modifiers: EVENT_MODIFIER_COUNT_USERSPACE");
        format!(
            "timebase {{ period: 1 name: '{name}' {event} }} callstack_sampling {{ user_frames: UNWIND_KERNEL_FRAME_POINTER }}"
        )
    };
    let mut rig = Rig::new();
    let sources = [source("type", "type: 1"), source("pmu", "pmu_name: 'software'")];
    let tracing = rig.service.trace_binary(&encode(&config(&[&sources[0], &sources[1]])));
    rig.shell.run(&workload("producer_fault", "500"));
    let trace = Trace::read(tracing.stop());
    trace.assert_clean();
    for stream in ["type", "pmu"] {
        let most = trace.samples.iter().filter(|samples| samples.stream == stream);
        let here: u64 = most
            .filter(|samples| samples.frames.last().is_some_and(|leaf| leaf.ends_with("producer_fault")))
            .map(|samples| samples.count)
            .sum();
        // The function's own code and stack may fault too.
        assert!((500..505).contains(&here), "{here} in {stream}");
    }
}

#[testkit::test(Tool("traced"))]
fn every_clock_puts_samples_where_they_happened() {
    let clocks = [("", 5), ("REALTIME", 1), ("MONOTONIC", 3), ("MONOTONIC_RAW", 5), ("BOOTTIME", 6)];
    let sources = clocks.map(|(name, _)| {
        let clock = if name.is_empty() { String::new() } else { format!("timestamp_clock: PERF_CLOCK_{name}") };
        format!("timebase {{ frequency: 500 name: 'clock {name}' {clock} }}")
    });
    let trace = Rig::new().trace(&sources.each_ref().map(String::as_str), &workload("split", "0.1"));
    trace.assert_clean();
    let declared = |packet: &serde_json::Value| {
        let defaults = packet.get("trace_packet_defaults")?;
        Some((
            defaults["perf_sample_defaults"]["timebase"]["name"].as_str()?.to_owned(),
            number(&defaults["timestamp_clock_id"]),
        ))
    };
    let declared: BTreeSet<_> = decode(&trace.file).iter().filter_map(declared).collect();
    assert_eq!(declared, clocks.map(|(name, id)| (format!("clock {name}"), id)).into());
    let sql = "select count(distinct perf_session_id), min(ts) > (select int_value from metadata where name = 'tracing_started_ns'),
        max(ts) < (select int_value from metadata where name = 'tracing_disabled_ns') from perf_sample";
    assert_eq!(query(&trace.file, [sql])[0], [serde_json::json!([5, 1, 1])]);
}

#[testkit::test(Tool("traced"), Tool("cc"))]
fn a_scope_takes_away_stacks_and_leaves_counts() {
    testkit::cc("alpha", testkit::SPLIT_C, &[]);
    std::fs::copy("alpha", "beta").unwrap();
    let source = |name, fields: &str| format!("timebase {{ frequency: 500 name: '{name}' }} {fields}");
    let scoped = |name, scope| source(name, &format!("callstack_sampling {{ scope {{ {scope} }} }}"));
    let sources = [
        scoped("target", "target_cmdline: 'al*'"),
        scoped("exclude", "exclude_cmdline: 'alpha'"),
        scoped("shard", "process_shard_count: 2"),
        scoped("same shard", "process_shard_count: 2"),
        source("old", "all_cpus: true target_cmdline: 'beta'"),
    ];
    let trace = Rig::new().trace(&sources.each_ref().map(String::as_str), "./alpha 0.1; ./beta 0.1");
    trace.assert_clean();
    let pid = |name| trace.samples.iter().find(|samples| samples.thread == name).unwrap().pid;
    let pids = [pid("alpha"), pid("beta")];
    let unwound = |stream: &str| {
        pids.map(|pid| {
            assert!(trace.count(|samples| samples.stream == stream && samples.pid == pid) > 20, "{trace:#?}");
            trace.count(|samples| samples.stream == stream && samples.pid == pid && samples.has_frame("sixty")) > 0
        })
    };
    assert_eq!(["target", "exclude", "old"].map(unwound), [[true, false], [false, true], [false, true]]);
    let sql = "select value from stats where name = 'perf_chosen_process_shard'
        and idx in (select idx from stats where name = 'perf_process_shard_count' and value = 2) group by value";
    let [chosen] = query(&trace.file, [sql]);
    assert_eq!(chosen.len(), 1);
    assert_eq!(["shard", "same shard"].map(unwound), [pids.map(|pid| pid % 2 == number(&chosen[0][0])); 2]);
    assert!(trace.totals["out_of_scope"] > 60);
}

#[testkit::test(Tool("traced"), Tracefs, TwoCpus)]
fn only_the_target_cpus_are_measured() {
    let line =
        [(0, "30"), (1, "50")].map(|(cpu, calls)| format!("taskset -c {cpu} {}", workload("producer_close", calls)));
    let polled = CLOSES.replace("period: 1", "poll_period_ms: 50 name: 'polled'") + "target_cpu: 0";
    let trace = Rig::new().trace(&[&format!("{CLOSES} target_cpu: 1 target_cpu: 9999"), &polled], &line.join(";"));
    trace.assert_clean();
    assert_eq!([0, 1].map(|cpu| trace.count(|samples| samples.stream != "polled" && samples.cpu == cpu)), [0, 50]);
    assert_eq!(trace.counters["polled"], 30);
    trace.assert_note("target_cpu 9999");
}

#[testkit::test(Tool("traced"), Tracefs)]
fn polled_counters_are_read_on_time_and_at_the_end() {
    let timebase = |millis| CLOSES.replace("period: 1", &format!("poll_period_ms: {millis} name: 'every {millis}'"));
    let follower = "followers { name: 'both' tracepoint { name: 'syscalls/sys_enter_close' filter: 'fd >= 777' } }";
    let line = format!("sleep 0.3; {}", workload("producer_close", "1234"));
    let trace = Rig::new().trace(&[&(timebase(10) + follower), &timebase(3_600_000)], &line);
    trace.assert_clean();
    assert_eq!(["every 10", "both", "every 3600000"].map(|name| trace.counters[name]), [1234, 2468, 1234]);
    let readings = |stream| trace.count(|samples| samples.stream == stream && samples.cpu == 0);
    assert!(readings("every 10") > readings("every 3600000") && readings("every 3600000") <= 3, "{trace:#?}");
}

#[testkit::test(Tool("traced"))]
fn nonsense_is_refused_in_the_log_and_in_the_trace() {
    let cases = [
        ("ring_buffer_pages: 3", "power of two"),
        ("timebase { counter: UNKNOWN_COUNTER }", "counter 0 is unknown"),
        ("timebase { tracepoint { name: '../../x' } }", "is not GROUP/NAME"),
        ("timebase { tracepoint { name: 'no_such/event' } }", "no_such"),
        ("timebase { raw_event { type: 54321 } }", "54321"),
        ("timebase { raw_event { type: 1 pmu_name: 'software' } }", "only one of type and pmu_name"),
        ("followers { raw_event { pmu_name: 'absent' } }", "no PMU `absent`"),
        ("timebase { poll_period_ms: 5 } callstack_sampling { }", "poll_period_ms takes no samples"),
        ("target_cpu: 9999", "target_cpu matches none"),
        ("cpuid: 'zz'", "cpuid"),
        ("callstack_sampling { scope { target_cmdline: 'a\\000b' } }", "NUL"),
        (&"followers { counter: SW_DUMMY } ".repeat(65), "the limit is 64"),
    ];
    let mut bytes = encode(&config(&cases.map(|(source, _)| source)));
    // A data source whose perf_event_config is cut short, and ones with an unwinder and a field of the future.
    for fields in [&[0x7a, 9, 0][..], &[0x82, 0x01, 2, 0x18, 99], &[0x98, 0x06, 1]] {
        let length = fields.len() as u8;
        bytes.extend(
            [&[0x12, 17 + length, 0x0a, 15 + length, 0x0a, 10][..], b"linux.perf", &[0xfa, 0x06, length], fields]
                .concat(),
        );
    }
    let mut rig = Rig::new();
    let trace = Trace::read(rig.service.trace_binary(&bytes).stop());
    trace.assert_clean();
    for cause in cases.iter().map(|(_, cause)| *cause).chain(["is malformed", "user_frames 99"]) {
        let says = |line: &str| line.contains("nothing is recorded") && line.contains(cause);
        assert!(trace.notes.iter().any(|note| says(note)), "{cause}: {:#?}", trace.notes);
        assert!(rig.producer.log().lines().any(says), "{cause}");
    }
    trace.assert_note("field 99 of perf_event_config is unknown");
    rig.assert_serves();
}

#[testkit::test(Tool("traced"))]
fn what_cannot_be_honoured_is_said_and_the_rest_goes_on() {
    let sources = [
        "timebase { frequency: 500 } target_installed_by: '@system' remote_descriptor_timeout_ms: 5 target_pid: 1",
        "timebase { frequency: 4000000000 name: 'fast' counter: SW_CPU_MIGRATIONS }",
        "timebase { frequency: 500 name: 'forgetful' } callstack_sampling { } unwind_state_clear_period_ms: 10",
    ];
    let mut rig = Rig::new();
    let trace = rig.trace(&sources, &workload("split", "0.1"));
    for field in ["target_installed_by", "remote_descriptor_timeout_ms", "target_pid", "perf_event_max_sample_rate"] {
        trace.assert_note(field);
        assert!(rig.producer.log().contains(field), "{field}");
    }
    assert!(trace.count(|samples| samples.stream == "cpu-clock") > 20 && trace.with_frame("sixty") > 10, "{trace:#?}");
}

#[testkit::test(Root, Tool("traced"))]
fn an_ordinary_user_gets_stacks_from_a_smaller_ring() {
    let service = Service::started(".");
    std::fs::set_permissions("producer.sock", std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let shell = Shell::start(std::process::Command::new("sh").uid(65534).gid(65534));
    let mut command = testkit::nobody(PERFUSE);
    command.args(["producer", "--pid", &shell.0.pid().to_string()]);
    testkit::limited(&mut command, libc::RLIMIT_MEMLOCK as _, 8 << 20);
    let mut rig = Rig { producer: service.producer(&mut command), service, shell };
    let trace = rig.trace(
        &["timebase { frequency: 200 } callstack_sampling { } ring_buffer_pages: 16384"],
        &workload("split", "0.2"),
    );
    trace.assert_note("ring");
    assert!(trace.with_frame("sixty") > 10, "{trace:#?}");
}
