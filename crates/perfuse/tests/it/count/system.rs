//! Whole CPUs and cgroups.

use super::{Setting, in_child, touch};
use perfuse::count::{Doubt, Status};
use perfuse::{Counter, ErrorKind, Group, Software::*, Target, system};
use std::{fs, path::Path, thread::sleep, time::Duration};

#[testkit::test(Guest, TwoCpus, Arch(&["x86_64"]))]
fn each_cpu_has_its_own_count() {
    let mut builder = Group::builder().target(Target::AllCpus).enabled(true);
    let (_, faults) = (builder.add(CpuClock), builder.add(PageFaults));
    let all = builder.open().unwrap();
    let second = builder.target(Target::Cpu(1)).open().unwrap();
    testkit::pin_to_cpu(1);
    in_child(|| touch(2000));
    let each = all.read_each().unwrap();
    assert_eq!((&each[0].0, &each[1].0), (&Target::Cpu(0), &Target::Cpu(1)));
    assert!(each[0].1[faults].exact().unwrap() < 1000, "{each:?}");
    for count in [each[1].1[faults], second.read().unwrap()[faults], all.read().unwrap()[faults]] {
        assert!((2000..3000).contains(&count.exact().unwrap()), "{count:?}");
    }
}

#[testkit::test(Guest, TwoCpus, Arch(&["x86_64"]))]
fn a_cpu_that_goes_offline_is_reported_and_one_that_is_offline_is_skipped() {
    let mut builder = Group::builder().target(Target::AllCpus).enabled(true);
    let (clock, faults) = (builder.add(CpuClock), builder.add(PageFaults));
    let group = builder.open().unwrap();
    let lone = Counter::builder(CpuClock).target(Target::AllCpus).enabled(true).open().unwrap();
    let cgroup = Counter::builder(CpuClock).target(Target::Cgroup("/".into())).enabled(true).open().unwrap();
    assert!(!cgroup.read().unwrap().has(Doubt::CpuWentOffline));
    assert_eq!(lone.read().unwrap().status(), Status::Exact);

    in_child(|| {
        testkit::pin_to_cpu(1);
        touch(500);
    });
    let unplugged = Setting::new("/sys/devices/system/cpu/cpu1/online", 0);
    assert_eq!(system::online_cpus().unwrap(), [0]);
    assert_eq!(builder.open().unwrap().read_each().unwrap().len(), 1);
    assert_eq!(builder.target(Target::Cpu(1)).open().unwrap_err().kind(), ErrorKind::CpuOffline);
    sleep(Duration::from_millis(200));
    drop(unplugged);

    for count in [group.read().unwrap()[clock], lone.read().unwrap()] {
        assert!(count.status() == Status::Partial && count.has(Doubt::CpuWentOffline), "{count:?}");
    }
    assert!(cgroup.read().unwrap().has(Doubt::CpuWentOffline));
    let each = group.read_each().unwrap();
    assert_eq!(each[0].1[clock].status(), Status::Exact);
    assert!((500..5000).contains(&each[1].1[faults].raw()), "what it counted until then is kept: {each:?}");
}

#[testkit::test(Guest, Arch(&["x86_64"]))]
fn a_cgroup_counts_its_own_and_those_below_it() {
    let outer = system::cgroup_path(Path::new("/")).unwrap().join("counted");
    fs::create_dir_all(outer.join("inner")).unwrap();
    let counter = Counter::builder(PageFaults).target(Target::Cgroup("counted".into())).enabled(true).open().unwrap();
    touch(1000);
    in_child(|| {
        fs::write(outer.join("inner/cgroup.procs"), "0").unwrap();
        super::be_switched(1);
        touch(500);
    });
    let count = counter.read().unwrap();
    drop(counter);
    testkit::wait_until("the cgroup is empty", || fs::remove_dir(outer.join("inner")).is_ok());
    fs::remove_dir(outer).unwrap();
    assert!(count.value().is_some_and(|faults| (500..700).contains(&faults)), "{count:?}");
}
