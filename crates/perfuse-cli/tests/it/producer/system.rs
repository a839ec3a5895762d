//! The whole system, in a guest. There is no trace_processor, so these tests read the few fields that they need.

use crate::common::perfuse;
use prost::Message;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;
use testkit::perfetto::{Service, config};

#[derive(Message)]
struct Trace {
    #[prost(message, repeated, tag = "1")]
    packets: Vec<Packet>,
}

#[derive(Message)]
struct Packet {
    #[prost(message, optional, tag = "66")]
    sample: Option<Sample>,
}

#[derive(Message)]
struct Sample {
    #[prost(uint32, tag = "1")]
    cpu: u32,
    #[prost(uint32, optional, tag = "2")]
    pid: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    stack: Option<u64>,
    #[prost(uint64, tag = "6")]
    count: u64,
}

fn samples(file: PathBuf) -> Vec<Sample> {
    Trace::decode(&fs::read(file).unwrap()[..])
        .unwrap()
        .packets
        .into_iter()
        .filter_map(|packet| packet.sample)
        .collect()
}

#[testkit::test(Guest, Arch(&["x86_64"]), Tool("traced"))]
fn the_whole_system_is_counted_and_the_scope_gets_stacks() {
    let service = Service::started(".");
    let _producer = service.producer(&mut perfuse("producer"));
    let me = std::process::id();
    let stacks =
        format!("callstack_sampling {{ user_frames: UNWIND_KERNEL_FRAME_POINTER scope {{ target_pid: {me} }} }}");
    let tracing = service.trace(&config(&[&format!("timebase {{ frequency: 50 }} {stacks}")]));
    testkit::spin(Duration::from_millis(500));
    let mut other = testkit::Running::start(testkit::command("split").arg("0.5"));
    other.wait();
    let samples = samples(tracing.stop());
    let of =
        |pid, stack| samples.iter().filter(|sample| sample.pid == Some(pid) && sample.stack.is_some() == stack).count();
    assert!(of(me, true) > 2 && of(other.pid(), false) > 2 && of(other.pid(), true) == 0, "{samples:?}");
}

#[testkit::test(Guest, Arch(&["x86_64"]), Tool("traced"))]
fn an_ordinary_user_is_told_to_confine_it() {
    let service = Service::started(".");
    fs::set_permissions("producer.sock", std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let producer = service.producer(testkit::nobody(crate::common::PERFUSE).arg("producer"));
    assert!(samples(service.trace(&config(&[""])).stop()).is_empty());
    assert!(["nothing is recorded", "perf_event_paranoid", "--pid"].iter().all(|part| producer.log().contains(part)));
}

#[testkit::test(Guest, Arch(&["x86_64"]), Tool("traced"), TwoCpus)]
fn a_cpu_that_comes_online_is_picked_up() {
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            fs::write(ONLINE, "1").unwrap();
        }
    }
    const ONLINE: &str = "/sys/devices/system/cpu/cpu1/online";
    let service = Service::started(".");
    let producer = service.producer(&mut perfuse("producer"));
    let restore = Restore;
    fs::write(ONLINE, "0").unwrap();
    let tracing = service.trace(&config(&["timebase { frequency: 50 }", "timebase { poll_period_ms: 200 }"]));
    drop(restore);
    producer.wait_for("came online", 2);
    testkit::pin_to_cpu(1);
    testkit::spin(Duration::from_millis(500));
    let samples = samples(tracing.stop());
    for pid in [Some(std::process::id()), None] {
        assert!(samples.iter().any(|sample| (sample.cpu, sample.pid) == (1, pid) && sample.count > 0), "{samples:?}");
    }
}
