//! What needs a PMU, or the whole machine.

use super::*;
use perfuse::{
    Target,
    event::{Event, Hardware},
    system,
};
use std::fs;

/// Runs a loop of two instructions, and returns the addresses that it spans.
#[cfg(target_arch = "aarch64")]
#[inline(never)]
fn known_loop(turns: u64) -> std::ops::Range<u64> {
    let start: u64;
    // SAFETY: counts a register down.
    unsafe {
        std::arch::asm!("adr {start}, 2f", "2: subs {n}, {n}, 1", "b.ne 2b", start = out(reg) start, n = inout(reg) turns => _);
    }
    start..start + 8
}

#[cfg(target_arch = "aarch64")]
#[testkit::test(EmulatedPmu)]
fn cycle_samples_are_exact_and_in_the_loop() {
    let builder = Sampler::builder(Event::from(Hardware::Cycles).user_only()).period(100_000).fields(Fields::READ);
    let mut sampler = builder.member(Event::from(Hardware::Instructions).user_only()).open().unwrap();
    let code = known_loop(5_000_000);
    sampler.disable().unwrap();
    let tallies = sampler.control().tallies().unwrap();
    let (cycles, instructions) = (tallies[0].count().unwrap(), tallies[1].count().unwrap());
    assert!((10_000_000..10_050_000).contains(&instructions), "{instructions}");
    let batch = sampler.drain().unwrap();
    let inside = batch.iter().filter_map(|entry| entry.sample()?.ip()).filter(|ip| code.contains(ip)).count();
    testkit::assert_near("samples", samples(&batch) as f64, (cycles / 100_000) as f64, 2.0);
    testkit::assert_near("samples in the loop", inside as f64, samples(&batch) as f64, 1.0);
    assert!(batch.iter().filter_map(|entry| entry.sample()).all(|sample| sample.counts().unwrap().iter().len() == 2));
}

#[testkit::test(Pmu)]
fn the_periods_of_cycle_samples_add_up_to_the_count() {
    let builder = Sampler::builder(Event::from(Hardware::Cycles).user_only()).period(500_000).fields(Fields::PERIOD);
    let mut sampler = builder.open().unwrap();
    testkit::spin(Duration::from_millis(100));
    sampler.disable().unwrap();
    let counted: u64 = sampler.control().tallies().unwrap().iter().map(|tally| tally.count().unwrap()).sum();
    let sampled: u64 = sampler.drain().unwrap().iter().filter_map(|entry| entry.sample()?.period()).sum();
    testkit::assert_near("sampled cycles", sampled as f64, counted as f64, counted as f64 * 0.1);
}

#[testkit::test(Guest, TwoCpus, Arch(&["x86_64"]))]
fn a_cpu_that_comes_back_is_sampled_again() {
    struct Plug;
    impl Drop for Plug {
        fn drop(&mut self) {
            fs::write("/sys/devices/system/cpu/cpu1/online", "1").unwrap();
        }
    }
    let unplug = || {
        fs::write("/sys/devices/system/cpu/cpu1/online", "0").unwrap();
        Plug
    };
    let sees_cpu_1 = |sampler: &mut Sampler| {
        testkit::pin_to_cpu(1);
        sampler.drain().unwrap();
        let pages = Pages::touched(10);
        testkit::pin_to_cpu(0);
        pages.hits(&sampler.drain().unwrap()) == pages.addresses
    };
    let mut early = faults().target(Target::AllCpus).open().unwrap();
    assert!(early.follow_cpus().unwrap().is_empty() && sees_cpu_1(&mut early));

    let plug = unplug();
    let mut late = faults().target(Target::AllCpus).open().unwrap();
    let mut own = faults().target(Target::ThisProcess).open().unwrap();
    assert!(late.follow_cpus().unwrap().is_empty());
    drop(plug);
    for sampler in [&mut early, &mut late] {
        assert_eq!(sampler.follow_cpus().unwrap(), [1]);
        assert!(sampler.follow_cpus().unwrap().is_empty() && sees_cpu_1(sampler));
    }
    assert!(sees_cpu_1(&mut own));
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn a_cgroup_is_sampled_and_nothing_outside_it() {
    let root = system::cgroup_path("/".as_ref()).unwrap();
    let folder = root.join("perfuse-sample");
    let enter = |folder: &std::path::Path| fs::write(folder.join("cgroup.procs"), "0").unwrap();
    fs::create_dir(&folder).unwrap();
    let mut sampler = faults().fields(Fields::CGROUP).target(Target::Cgroup("perfuse-sample".into())).open().unwrap();
    let outside = Pages::touched(10);
    enter(&folder);
    let inside = Pages::touched(10);
    enter(&root);
    let id = std::os::unix::fs::MetadataExt::ino(&fs::metadata(&folder).unwrap());
    fs::remove_dir(&folder).unwrap();
    let batch = sampler.drain().unwrap();
    assert_eq!((outside.hits(&batch).len(), inside.hits(&batch).len()), (0, 10));
    let mut ours = batch.iter().filter_map(|entry| entry.sample()).filter(|sample| inside.holds(sample.address()));
    assert!(ours.all(|sample| sample.cgroup() == Some(id)));
}
