//! `perfuse producer` against Perfetto's own service, and its traces as Perfetto's own tools read them.

#![allow(unsafe_code)] // System calls that the tests count, and mounts.

mod accounting;
mod config;
mod export;
mod lifetime;
mod reading;
mod stacks;
mod system;
mod trust;
mod unit;

use crate::common::perfuse;
use reading::Trace;
use std::process::Command;
use testkit::perfetto::{self, Producer, Service, Shell};

/// A service, and a producer that is confined to a shell.
struct Rig {
    producer: Producer,
    service: Service,
    shell: Shell,
}

impl Rig {
    fn new() -> Self {
        Self::with(Service::started("."), Shell::start(&mut Command::new("sh")))
    }

    fn with(service: Service, shell: Shell) -> Self {
        let producer = service.producer(&mut perfuse(&format!("producer --pid {}", shell.0.pid())));
        Self { producer, service, shell }
    }

    /// Traces a line of the shell, with one data source for each `perf_event_config`.
    fn trace(&mut self, sources: &[&str], line: &str) -> Trace {
        let tracing = self.service.trace(&perfetto::config(sources));
        self.shell.run(line);
        Trace::read(tracing.stop())
    }

    /// Checks that a new session gets samples with stacks.
    #[track_caller]
    fn assert_serves(&mut self) {
        let trace = self.trace(&[DWARF], &workload("split", "0.1"));
        trace.assert_clean();
        assert!(trace.with_frame("sixty") > 20, "{trace:?}");
    }
}

const DWARF: &str = "timebase { frequency: 1000 } callstack_sampling { }";

/// A timebase of one sample for each call that `producer_close` makes.
const CLOSES: &str = "timebase { period: 1 tracepoint { name: 'syscalls/sys_enter_close' filter: 'fd == 777' } }";

/// A workload as a line for the shell.
fn workload(name: &str, args: &str) -> String {
    format!("{} {args}", testkit::program(name).join(" "))
}

/// Closes descriptors 777 and 778, which are not open, a number of times each.
#[testkit::workload]
fn producer_close(args: &[String]) {
    for _ in 0..args[0].parse().unwrap() {
        // SAFETY: takes numbers, which are no descriptors.
        unsafe { (libc::close(777), libc::close(778)) };
    }
}

/// Takes a number of page faults in this function.
#[testkit::workload]
fn producer_fault(args: &[String]) {
    testkit::FreshPages::new(args[0].parse().unwrap()).touch();
}
