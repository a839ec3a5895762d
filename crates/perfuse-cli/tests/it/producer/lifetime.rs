//! The daemon outlives whatever the service, its sessions and its targets do.

use super::reading::Trace;
use super::{DWARF, Rig, workload};
use crate::common::perfuse;
use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};
use testkit::perfetto::{Producer, Service, Shell, config};

fn before_the_service() -> Rig {
    Rig::with(Service::stopped("."), Shell::start(&mut Command::new("sh")))
}

fn open_events(producer: &Producer) -> usize {
    producer
        .list("fd")
        .filter(|fd| fs::read_link(fd.path()).is_ok_and(|to| to.as_os_str() == "anon_inode:[perf_event]"))
        .count()
}

#[testkit::test(Tool("traced"))]
fn it_waits_for_the_service_and_outlives_it() {
    let mut rig = before_the_service();
    rig.producer.wait_for("waiting for the service", 1);
    rig.service.start();
    rig.producer.wait_for("serving", 1);
    let _doomed = rig.service.trace(&config(&[DWARF, "timebase { poll_period_ms: 100000 }"]));
    rig.shell.run(&workload("split", "0.05"));
    assert!(open_events(&rig.producer) > 0);
    rig.service.traced = None;
    rig.producer.wait_for("lost the service", 1);
    assert_eq!(open_events(&rig.producer), 0);
    rig.service.start();
    rig.producer.wait_for("serving", 2);
    rig.assert_serves();
}

#[testkit::test(Tool("traced"))]
fn malformed_frames_cost_only_their_connection() {
    let cases: [(&[u8], &str); 4] = [
        (&[0xff; 4], "a frame of 4294967295 bytes"),
        (&[3, 0, 0, 0, 0x22, 0x7f, 0], "a bad frame"),
        (&[4, 0, 0, 0, 0x22, 2, 0x08, 1], "without InitializeConnection"),
        // SetupTracing, as the reply to GetAsyncCommand, without its descriptor.
        (&[14, 0, 0, 0, 0x10, 3, 0x32, 10, 0x08, 1, 0x10, 1, 0x1a, 4, 0x1a, 2, 0x08, 4], "without shared memory"),
    ];
    let listener = UnixListener::bind("producer.sock").unwrap();
    let mut rig = before_the_service();
    for (bytes, complaint) in cases {
        let (mut socket, _) = listener.accept().unwrap();
        socket.write_all(bytes).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
        rig.producer.wait_for(complaint, 1);
    }
    drop(listener);
    rig.service.start();
    rig.producer.wait_for("serving", 1);
    rig.assert_serves();
}

#[testkit::test(Tool("traced"))]
fn a_target_may_exit_at_any_time() {
    let service = Service::started(".");
    let mut doomed = testkit::Running::start(testkit::command("split").arg("100"));
    let (pid, shell) = (doomed.pid(), Shell::start(&mut Command::new("sh")));
    let producer = service.producer(&mut perfuse(&format!("producer --pid {pid} --pid {}", shell.0.pid())));
    let mut rig = Rig { producer, service, shell };
    let tracing = rig.service.trace(&config(&[DWARF]));
    rig.shell.run(&workload("split", "0.1"));
    doomed.signal(libc::SIGKILL);
    doomed.wait();
    let trace = Trace::read(tracing.stop());
    trace.assert_clean();
    assert!(trace.count(|samples| samples.pid == u64::from(pid) && samples.has_frame("sixty")) > 0, "{trace:#?}");
    rig.assert_serves();

    let tracing = rig.service.trace(&config(&[DWARF]));
    drop(rig.shell);
    rig.producer.wait_for("have exited", 1);
    tracing.stop();
    Trace::read(rig.service.trace(&config(&[DWARF])).stop()).assert_note("nothing is recorded: the processes");
}

#[testkit::test(TimeShares, Tool("traced"))]
fn overlapping_traces_each_get_their_own_config_and_time() {
    let mut rig = Rig::new();
    let long = rig.service.trace(&config(&["timebase { period: 2000000 name: 'long' }"]));
    rig.shell.run(&workload("split", "0.2"));
    let short =
        rig.trace(&["timebase { period: 500000 name: 'short' } callstack_sampling { }"], &workload("split", "0.2"));
    rig.shell.run(&workload("split", "0.2"));
    let long = Trace::read(long.stop());
    for (trace, name, samples, stacks) in [(long, "long", 300.0, false), (short, "short", 400.0, true)] {
        trace.assert_clean();
        assert_eq!(Vec::from_iter(trace.counters.keys()), [name]);
        testkit::assert_near(name, trace.count(|_| true) as f64, samples, samples / 4.0);
        assert_eq!(trace.with_frame("sixty") > 0, stacks);
    }
}

#[testkit::test(Tool("traced"))]
fn two_hundred_sessions_leave_nothing_behind_and_then_it_sleeps() {
    let mut shell = Shell::start(&mut Command::new("sh"));
    // A few samples a session, with little CPU time between them.
    shell.run("while sleep 0.01; do :; done &");
    let rig = Rig::with(Service::started("."), shell);
    let source = "timebase { frequency: 2000 } callstack_sampling { } ring_buffer_pages: 64";
    let usage_after = |rounds| {
        // The service allows a user five traces at once.
        let brief = config(&[source]) + "duration_ms: 15";
        let lane = || (0..rounds).for_each(|_| drop(rig.service.trace(&brief).wait()));
        thread::scope(|scope| (0..5).for_each(|_| drop(scope.spawn(lane))));
        rig.producer.wait_until_idle();
        let status = fs::read_to_string(format!("/proc/{}/status", rig.producer.process.pid())).unwrap();
        let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        (rig.producer.list("fd").count(), memory.trim_end_matches("kB").trim().parse::<u64>().unwrap())
    };
    let (early, late) = (usage_after(2), usage_after(38));
    let log = rig.producer.log();
    assert!(log.matches("samples written").count() == 200 && log.matches(": 0 samples").count() < 200);
    assert!(late.0 == early.0 && late.1 < early.1 + 1024, "descriptors and KiB went from {early:?} to {late:?}");

    let sleeps = rig.producer.sleeps();
    thread::sleep(Duration::from_millis(1200));
    assert_eq!(rig.producer.sleeps(), sleeps);
}

#[testkit::test(Tool("traced"))]
fn a_signal_ends_it_after_its_samples_are_handed_over() {
    let mut rig = Rig::new();
    let tracing = rig.service.trace(&config(&[&format!("{DWARF} ring_buffer_read_period_ms: 100000")]));
    rig.shell.run(&workload("split", "0.1"));
    rig.producer.process.signal(libc::SIGTERM);
    assert!(rig.producer.process.wait().success());
    let trace = Trace::read(tracing.stop());
    trace.assert_clean();
    trace.assert_note("the producer was ended");
    assert!(trace.with_frame("sixty") > 20);
}

#[testkit::test(Tool("traced"))]
fn a_flush_brings_samples_that_are_not_yet_due() {
    let mut rig = Rig::new();
    let source = format!("{DWARF} ring_buffer_read_period_ms: 1000000 ring_buffer_pages: 4096");
    let streaming = "write_into_file: true file_write_period_ms: 100 flush_period_ms: 100";
    let tracing = rig.service.trace(&(config(&[&source]) + streaming));
    rig.shell.run(&workload("split", "0.03"));
    let has_names = || fs::read(&tracing.file).unwrap().windows(5).any(|bytes| bytes == b"sixty");
    testkit::wait_until("the samples are in the file", has_names);
    Trace::read(tracing.stop()).assert_clean();
}

#[testkit::test(Tool("traced"))]
fn a_config_picks_a_producer_by_name() {
    let mut rig = Rig::new();
    fs::hard_link("producer.sock", "other.sock").unwrap();
    let other = rig
        .service
        .producer(&mut perfuse(&format!("producer --socket other.sock --name other -p {}", rig.shell.0.pid())));
    assert!(other.log().contains("at other.sock"));
    for name in ["other", "other", "perfetto.traced_perf"] {
        let filter = format!("data_sources {{ producer_name_filter: '{name}'");
        rig.service.trace(&config(&[""]).replace("data_sources {", &filter)).stop();
    }
    assert_eq!([&other, &rig.producer].map(|producer| producer.log().matches("samples written").count()), [2, 1]);
    rig.assert_serves();
}

#[testkit::test]
fn an_abstract_socket_is_reached() {
    let (name, me) = (format!("perfuse-test-{}", std::process::id()), std::process::id());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _producer = Service::stopped(".").producer(&mut perfuse(&format!("producer --socket @{name} --pid {me}")));
    let mut request = [0; 22];
    listener.accept().unwrap().0.read_exact(&mut request).unwrap();
    assert!(request.ends_with(b"ProducerPort"), "{request:?}");
}

#[testkit::test]
fn impossible_arguments_are_refused_at_once() {
    let done = testkit::finish(&mut perfuse("producer --socket ./none --pid 2147483647"));
    assert_eq!((done.status.code(), done.stderr.as_str()), (Some(1), "perfuse: there is no process 2147483647\n"));
    let done = testkit::finish(&mut perfuse(&format!("producer --socket ./{}", "x".repeat(200))));
    assert!(done.status.code() == Some(2) && done.stderr.contains("give a short path"), "{done:?}");
    let done = testkit::finish(&mut perfuse("producer --socket 127.0.0.1:1"));
    assert!(done.status.code() == Some(2) && done.stderr.contains("TCP"), "{done:?}");
}
