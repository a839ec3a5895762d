//! The systemd unit.

use super::reading::Trace;
use super::{Rig, workload};
use crate::common::PERFUSE;
use std::os::unix::process::CommandExt;
use std::process::Command;
use testkit::perfetto::{Service, Shell, config};

const UNIT: &str = include_str!("../../../../../dist/perfuse-producer.service");

#[testkit::test(Root, Tool("traced"), Tool("setpriv"))]
fn its_capabilities_name_another_users_stacks_and_put_the_reader_first() {
    let allowed =
        UNIT.lines().filter_map(|line| line.strip_prefix("CapabilityBoundingSet=")).flat_map(|set| set.split(' '));
    let kept: String = allowed.map(|name| name.replace("CAP_", ",+").to_lowercase()).collect();
    let service = Service::started(".");
    let shell = Shell::start(Command::new("sh").uid(65534).gid(65534));
    let mut command = Command::new("setpriv");
    command.args(["--no-new-privs", &format!("--bounding-set=-all{kept}"), PERFUSE]);
    command.args(["producer", "--pid", &shell.0.pid().to_string()]);
    let mut rig = Rig { producer: service.producer(&mut command), service, shell };

    let tracing =
        rig.service.trace(&config(&["timebase { frequency: 1000 } callstack_sampling { kernel_frames: true }"]));
    rig.shell.run(&workload("producer_fault", "50000"));
    let nice = |thread: std::fs::DirEntry| {
        let tid = rustix::process::Pid::from_raw(thread.file_name().to_str()?.parse().ok()?);
        rustix::process::getpriority_process(tid).ok()
    };
    assert!(rig.producer.list("task").filter_map(nice).any(|nice| nice < 0));
    let trace = Trace::read(tracing.stop());
    assert!(
        trace.count(|samples| samples.has_frame("producer_fault") && samples.has_frame("handle_mm_fault")) > 0,
        "{trace:#?}"
    );
}
