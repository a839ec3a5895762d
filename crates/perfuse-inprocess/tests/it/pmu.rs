//! On machines with a PMU, where the mock counts page faults as cycles.

use crate::touch_pages;
use perfuse::Hardware;
use perfuse_inprocess::{Filter, Profile, Profiler};
use std::time::Duration;
use testkit::Machine::*;
use testkit::assert_near;

fn event_names(profile: &Profile) -> Vec<&str> {
    profile.events().map(|event| event.name()).collect()
}

/// The mock is in the programs that a test starts, and not in the test itself.
fn run_as_both_users(workload: &str) {
    let [path, flag] = testkit::program(workload);
    testkit::run(&mut testkit::command(workload));
    testkit::run(testkit::nobody(path).arg(flag));
}

#[testkit::workload]
fn profiles_by_default(_: &[String]) {
    let profiler = Profiler::builder().debug_info(false).start().unwrap();
    testkit::split(Duration::from_millis(100));
    let profile = profiler.stop().unwrap();
    assert_eq!(event_names(&profile), ["cpu-clock"]);
    assert!(profile.filtered(&Filter::new().through("sixty")).samples() > 0);
}

#[testkit::test(MockPmu)]
fn the_cpu_clock_is_the_default_on_every_machine() {
    for machine in [HybridIntel, Amd, Apple, CountingVm, SilentVm, ManyCpus] {
        println!("{machine:?}");
        machine.imitate();
        run_as_both_users("profiles_by_default");
    }
}

#[testkit::workload]
fn profiles_cycles_on_both_cores(_: &[String]) {
    let profiler = Profiler::builder().event(Hardware::Cycles).frequency(4000).debug_info(false).start().unwrap();
    for cpu in [0, 1] {
        testkit::pin_to_cpu(cpu);
        (0..30).for_each(|_| touch_pages(1000));
    }
    let profile = profiler.stop().unwrap();
    assert_eq!(event_names(&profile), ["cycles"]);
    let touches = profile.filtered(&Filter::new().through("touch_pages"));
    assert_near("cycles", touches.events().map(|event| event.period() as f64).sum(), 60_000.0, 6000.0);
}

#[testkit::test(MockPmu)]
fn cycles_of_two_types_of_core_are_one_event() {
    for machine in [HybridIntel, Apple] {
        println!("{machine:?}");
        machine.imitate();
        run_as_both_users("profiles_cycles_on_both_cores");
    }
}
