//! What is in a trace's stacks.

use super::reading::{Trace, decode, number, query};
use super::{DWARF, Rig, workload};
use crate::common::perfuse;
use std::collections::HashMap;
use std::process::Command;
use testkit::perfetto::{Service, Shell, config};
use testkit::{SPLIT_C, cc};

#[testkit::test(TimeShares, Tool("traced"), Tool("cc"), Tool("nm"))]
fn the_split_program_has_its_shares_whole_stacks_and_names() {
    let program = cc("split", SPLIT_C, &["-fomit-frame-pointer", "-no-pie", "-Wl,--build-id=0xfeed0123456789ab"]);
    let mut rig = Rig::new();
    let restless = "flush_period_ms: 400 incremental_state_config { clear_period_ms: 300 }";
    let tracing = rig.service.trace(&(config(&[DWARF]) + restless));
    rig.shell.run("./split 0.6 2");
    let trace = Trace::read(tracing.stop());
    trace.assert_clean();
    trace.assert_split("cpu-clock");
    for samples in trace.samples.iter().filter(|samples| samples.has_frame("sixty")) {
        let root = &samples.frames[0];
        assert!(samples.error.is_empty() && (root == "_start" || root.contains("clone")), "{samples:?}");
        assert!(samples.process.contains("split"), "{samples:?}");
    }
    assert!(
        ["split", "worker-1"].iter().all(|name| trace.count(|samples| samples.thread == *name) > 400),
        "{trace:#?}"
    );

    // Offline symbolizers go by the build id, the path and the address in the file.
    let sql = "select distinct build_id, m.name, rel_pc from stack_profile_frame f
        join stack_profile_mapping m on m.id = f.mapping where f.name = 'sixty'";
    let symbols = testkit::run(Command::new("nm").arg("-S").arg(&program)).stdout;
    let mut line = symbols.lines().find(|line| line.ends_with(" sixty")).unwrap().split(' ');
    let [start, size] = [(); 2].map(|()| u64::from_str_radix(line.next().unwrap(), 16).unwrap());
    let [frames] = query(&trace.file, [sql]);
    assert!(!frames.is_empty());
    for frame in frames {
        assert_eq!((frame[0].as_str(), frame[1].as_str()), (Some("feed0123456789ab"), program.to_str()));
        assert!((start..start + size).contains(&number(&frame[2])), "{frame}");
    }

    // The decoder agrees, from the packets alone. Ids do not outlive a clearing of the state.
    let (mut names, mut frames, mut stacks) = (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut clears, mut in_sixty) = (0, 0);
    for packet in decode(&trace.file) {
        if packet["trace_packet_defaults"].is_object() {
            assert_eq!(packet["sequence_flags"], 1);
            assert_eq!(packet["trace_packet_defaults"]["perf_sample_defaults"]["timebase"]["frequency"], "1000");
            (names, frames, stacks, clears) = (HashMap::new(), HashMap::new(), HashMap::new(), clears + 1);
        }
        let new = |table: &str| packet["interned_data"][table].as_array().cloned().unwrap_or_default();
        // That is `sixty` in Base64.
        names.extend(new("function_names").iter().map(|name| (number(&name["iid"]), name["str"] == "c2l4dHk=")));
        for frame in new("frames") {
            frames.insert(number(&frame["iid"]), frame.get("function_name_id").is_some_and(|id| names[&number(id)]));
        }
        for stack in new("callstacks") {
            stacks.insert(
                number(&stack["iid"]),
                stack["frame_ids"].as_array().unwrap().iter().any(|id| frames[&number(id)]),
            );
        }
        in_sixty += u64::from(packet["perf_sample"].get("callstack_iid").is_some_and(|id| stacks[&number(id)]));
    }
    assert_eq!(in_sixty, trace.with_frame("sixty"));
    assert!(clears > 1);
}

#[testkit::test(Tool("traced"), Tool("cc"))]
fn processes_that_are_gone_before_they_are_read_have_stacks_and_names() {
    cc("brief", SPLIT_C, &["-fomit-frame-pointer"]);
    let source = "timebase { frequency: 2000 } ring_buffer_read_period_ms: 5000
        callstack_sampling { scope { target_cmdline: '/*/brief' target_cmdline: 'brief' } }";
    let trace = Rig::new().trace(&[source], "for n in 1 2 3 4 5 6 7 8 9 10; do ./brief 0.02; done");
    trace.assert_clean();
    let whole = trace.samples.iter().filter(|samples| samples.has_frame("sixty") && samples.frames[0] == "_start");
    let pids: std::collections::BTreeSet<_> =
        whole.filter(|samples| samples.process.contains("brief")).map(|samples| samples.pid).collect();
    assert_eq!(pids.len(), 10, "{trace:#?}");
}

#[testkit::test(Tool("traced"), Tool("cc"))]
fn children_that_already_run_are_sampled_and_strangers_are_not() {
    cc("split", SPLIT_C, &[]);
    let mut shell = Shell::start(&mut Command::new("sh"));
    let child: u64 = shell.run("./split 100 & echo $!").parse().unwrap();
    let stranger = testkit::Running::start(Command::new("./split").arg("100"));
    let mut rig = Rig::with(Service::started("."), shell);
    let cpu_time = || -> u64 {
        std::fs::read_to_string(format!("/proc/{child}/schedstat")).unwrap().split(' ').next().unwrap().parse().unwrap()
    };
    let tracing = rig.service.trace(&config(&[DWARF]));
    let start = cpu_time();
    testkit::wait_until("the child has run", || cpu_time() > start + 100_000_000);
    let (file, stranger_pid) = (tracing.stop(), u64::from(stranger.pid()));
    drop((stranger, rig.shell.run("kill $!")));
    let trace = Trace::read(file);
    trace.assert_clean();
    let named =
        trace.count(|samples| samples.pid == child && samples.process == "./split" && samples.has_frame("main"));
    assert!(named > 50, "{trace:#?}");
    assert_eq!(trace.count(|samples| samples.pid == stranger_pid), 0);
}

#[testkit::test(TimeShares, Tool("traced"), Tool("cc"))]
fn both_frame_pointer_modes_find_the_callers() {
    cc("split", SPLIT_C, &["-O0", "-fno-omit-frame-pointer"]);
    let mode =
        |name| format!("timebase {{ frequency: 1000 name: '{name}' }} callstack_sampling {{ user_frames: {name} }}");
    let modes = ["UNWIND_FRAME_POINTER", "UNWIND_KERNEL_FRAME_POINTER"];
    let trace = Rig::new().trace(&[&mode(modes[0]), &mode(modes[1])], "./split 0.6");
    trace.assert_clean();
    modes.iter().for_each(|mode| trace.assert_split(mode));
}

#[testkit::test(Root, Tool("traced"))]
fn kernel_frames_come_when_asked_for_with_or_without_the_users() {
    let source =
        |name, fields| format!("timebase {{ frequency: 2000 name: '{name}' }} callstack_sampling {{ {fields} }}");
    let sources = [
        source("both", "kernel_frames: true"),
        source("user", ""),
        source("kernel", "kernel_frames: true user_frames: UNWIND_SKIP"),
    ];
    let trace = Rig::new().trace(&sources.each_ref().map(String::as_str), &workload("producer_fault", "50000"));
    trace.assert_clean();
    let has = |stream: &str, frame| trace.count(|samples| samples.stream == stream && samples.has_frame(frame)) > 0;
    let seen = ["both", "user", "kernel"].map(|stream| (has(stream, "producer_fault"), has(stream, "handle_mm_fault")));
    assert_eq!(seen, [(true, true), (true, false), (false, true)], "{trace:#?}");
    let sql = "select distinct m.name from stack_profile_frame f join stack_profile_mapping m on m.id = f.mapping
        where f.name = 'handle_mm_fault'";
    assert_eq!(query(&trace.file, [sql])[0], [serde_json::json!(["/kernel"])]);
}

#[testkit::test(Tool("traced"), Tool("cc"), Arch(&["x86_64"]))]
fn a_stack_that_cannot_be_followed_says_so() {
    let flags = ["-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-g0"];
    let source = r#"__attribute__((noinline)) void lost(void) {
        __asm__ volatile("mov $64, %%r11; sub %%r11, %%rsp; mov $300000000, %%ecx; 1: dec %%ecx; jnz 1b; add %%r11, %%rsp"
            ::: "r11", "rcx", "cc");
    }
    int main(void) { lost(); }"#;
    cc("bare", source, &flags);
    let trace = Rig::new().trace(&[DWARF], "./bare");
    trace.assert_clean();
    let marked = trace
        .count(|samples| samples.has_frame("lost") && samples.frames[0] == "[truncated]" && !samples.error.is_empty());
    assert!(marked > 10 && marked == trace.with_frame("lost") && trace.totals["truncated"] >= marked, "{trace:#?}");
}

#[testkit::test(Tool("traced"), Tool("cc"), Arch(&["x86_64"]))]
fn generated_code_gets_its_name_once_the_runtime_lists_it() {
    let source = r#"#include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <unistd.h>
    int main(void) {
        // dec %edi; jnz back; ret
        void (*spin)(int) = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), "\xff\xcf\x75\xfc\xc3", 5);
        char map[40];
        sprintf(map, "/tmp/perf-%d.map", getpid());
        while (access("seen", F_OK)) spin(1000000);
        FILE *file = fopen(map, "w");
        fprintf(file, "%lx 5 listed_late\n", (long)spin);
        fclose(file);
        while (access("named", F_OK)) spin(1000000);
        return unlink(map);
    }"#;
    cc("jit", source, &[]);
    let mut rig = Rig::new();
    let streaming = "write_into_file: true file_write_period_ms: 100 flush_period_ms: 100";
    let tracing = rig.service.trace(&(config(&[DWARF]) + streaming));
    let pid = rig.shell.run("./jit & echo $!");
    for (text, signal) in [(format!("perf-{pid}.map"), "seen"), ("listed_late".into(), "named")] {
        testkit::wait_until(&text, || String::from_utf8_lossy(&std::fs::read(&tracing.file).unwrap()).contains(&text));
        std::fs::write(signal, "").unwrap();
    }
    rig.shell.run("wait $!");
    assert!(Trace::read(tracing.stop()).with_frame("listed_late") > 0);
}

#[testkit::test(Tool("traced"), Tool("cc"))]
fn arguments_are_in_a_trace_only_when_asked_for() {
    cc("split", SPLIT_C, &[]);
    let mut shell = Shell::start(&mut Command::new("sh"));
    shell.run("./split 100 1 --password=hunter2 &");
    let service = Service::started(".");
    for (flags, expected) in [("", "./split"), ("--include arguments", "./split 100 1 --password=hunter2")] {
        let _producer = service.producer(&mut perfuse(&format!("producer --pid {} {flags}", shell.0.pid())));
        let streaming = "write_into_file: true file_write_period_ms: 100 flush_period_ms: 100";
        let tracing = service.trace(&(config(&[DWARF]) + streaming));
        let text = || String::from_utf8_lossy(&std::fs::read(&tracing.file).unwrap()).into_owned();
        testkit::wait_until("there are samples", || text().contains("sixty"));
        assert_eq!(text().contains("hunter2"), !flags.is_empty());
        let trace = Trace::read(tracing.stop());
        assert!(trace.count(|samples| samples.process == expected) > 0, "{trace:#?}");
    }
    shell.run("kill $!");
}

#[testkit::test(Tool("traced"))]
fn the_example_config_runs_as_it_is() {
    let mut rig = Rig::new();
    let tracing = rig.service.trace(include_str!("../../../../../dist/cpu-profile.pbtxt"));
    rig.shell.run(&workload("split", "0.2"));
    let trace = Trace::read(tracing.stop());
    assert!(trace.with_frame("sixty") > 10 && trace.counters.contains_key("page-faults"), "{trace:#?}");
}
