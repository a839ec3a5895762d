//! Regions, under our listener and under perf.

use super::*;
use perfuse::{
    Counter,
    child::HeldChild,
    measure::{RegionListener, region},
};
use std::{fs, process::Command};

/// Touches 300 pages in two regions, and 1,200 outside them.
#[testkit::workload]
fn measure_regions(_: &[String]) {
    touch(400);
    let outer = region();
    touch(100);
    std::thread::spawn(|| drop(region())).join().unwrap();
    touch(100);
    let measured = outer.is_measured();
    drop(outer);
    touch(400);
    drop((region(), touch(100)));
    touch(400);
    println!("measured: {measured}");
}

#[track_caller]
fn assert_only_regions(faults: u64) {
    assert!((300..400).contains(&faults), "{faults}");
}

#[testkit::test]
fn only_the_regions_are_counted() {
    let (mut listener, mut command) = (RegionListener::new().unwrap(), testkit::command("measure_regions"));
    let (name, value) = listener.variable();
    command.env(name, &value).stdout(fs::File::create("out").unwrap());
    let child = HeldChild::spawn(command).unwrap();
    let counter = Counter::builder(Software::PageFaults).target(&child).enable_on_exec(false).open().unwrap();
    let mut child = child.release().unwrap();
    while child.try_wait().unwrap().is_none() {
        listener.serve(Duration::from_millis(10), |on| if on { counter.enable() } else { counter.disable() }).unwrap();
    }
    assert_only_regions(counter.read().unwrap().value().unwrap());
    assert_eq!((listener.regions(), fs::read_to_string("out").unwrap().trim()), (2, "measured: true"));
    drop(listener);
    assert!(!fs::exists(value.to_str().unwrap().rsplit(',').next().unwrap()).unwrap());
}

#[testkit::test]
fn regions_of_several_processes_overlap() {
    let (mut listener, mut switches) = (RegionListener::new().unwrap(), Vec::new());
    let (name, value) = listener.variable();
    let start = |_| testkit::command("measure_regions").env(name, &value).stdout(std::process::Stdio::null()).spawn();
    let mut children: Vec<_> = (0..3).map(start).map(Result::unwrap).collect();
    while children.iter_mut().any(|child| child.try_wait().unwrap().is_none()) {
        let note = |on| {
            switches.push(on);
            Ok(())
        };
        listener.serve(Duration::from_millis(10), note).unwrap();
    }
    assert_eq!(listener.regions(), 6);
    assert!(!switches.is_empty() && switches.chunks(2).all(|pair| pair == [true, false]), "{switches:?}");
}

#[testkit::test]
fn a_program_runs_on_without_its_tool() {
    let run = |value: &str| {
        let finished = testkit::run(testkit::command("measure_regions").env("PERFUSE_CONTROL", value));
        assert_eq!(finished.stdout.trim(), "measured: false");
        finished.stderr
    };
    assert_eq!(run(""), "");
    fs::write("file", "precious").unwrap();
    assert!(run("fifo:file,file").contains("not a pipe"));
    assert_eq!(fs::read_to_string("file").unwrap(), "precious");
    assert_eq!(run("nonsense").matches("fifo:CTL,ACK").count(), 1);
    // Pipes whose tool has been killed.
    testkit::run(Command::new("mkfifo").args(["ctl", "ack"]));
    assert_eq!(run("fifo:ctl,ack"), "");
}

#[testkit::test(Native, Tool("perf"))]
fn perf_stat_and_perf_record_obey() {
    let perf = testkit::which("perf").unwrap();
    testkit::run(Command::new("mkfifo").args(["ctl", "ack"]));
    let run = |control: &str, arguments: &str| {
        let script =
            format!(r#"exec "$0" {arguments} -e page-faults --delay=-1 --control={control} -- "$@" 8<>ctl 9<>ack"#);
        let mut command = Command::new("sh");
        command.arg("-c").arg(script).arg(&perf).args(testkit::program("measure_regions"));
        let finished = testkit::run(command.env("PERFUSE_CONTROL", control));
        assert!(finished.stdout.contains("measured: true"), "{control}: {}", finished.stderr);
    };
    for control in ["fifo:ctl,ack", "fd:8,9"] {
        run(control, "stat -x, -o counts");
        let counts = fs::read_to_string("counts").unwrap();
        let line = counts.lines().find(|line| line.contains("page-faults")).unwrap();
        assert_only_regions(line.split(',').next().unwrap().parse().unwrap());
    }
    run("fifo:ctl,ack", "record -c 1 --no-bpf-event -N -B -o perf.data");
    let samples = testkit::run(Command::new(&perf).args(["script", "-i", "perf.data", "-F", "event"])).stdout;
    assert_only_regions(samples.matches("page-faults").count() as u64);
}
