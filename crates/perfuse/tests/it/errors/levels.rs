//! Each paranoid level with each capability, and kernels of each age.

use super::open_edited;
use crate::count::{Setting, in_child};
use perfuse::ErrorKind::{KernelTooOld, MissingCapability, Paranoid};
use perfuse::system::{self, Capability};
use perfuse::{Counter, Event, Result, Software, Target, event::Probe};

fn become_nobody_with(capability: Option<Capability>) {
    const VERSION_3: u32 = 0x2008_0522;
    let bits = capability.map_or(0, |capability| 1u64 << capability as u32);
    let (low, high) = (bits as u32, (bits >> 32) as u32);
    // SAFETY: the header and the two sets of three words are what `capset` reads.
    unsafe {
        libc::prctl(libc::PR_SET_KEEPCAPS, 1usize);
        testkit::become_nobody();
        assert_eq!(libc::syscall(libc::SYS_capset, [VERSION_3, 0].as_ptr(), [low, low, 0, high, high, 0].as_ptr()), 0);
    }
    assert!(capability.is_none_or(system::has_capability));
}

/// Level 3 is Debian's, as the guests' kernels are.
#[testkit::test(Guest, Kprobes, Arch(&["x86_64"]))]
fn each_level_and_capability_gives_its_own_answer() {
    let kprobe = Probe::kernel("vfs_read").event().unwrap();
    let faults = Event::from(Software::PageFaults);
    let open = |event: Event, target| Counter::builder(event).target(target).open().map(drop);
    for level in -1..=3 {
        let _setting = Setting::new("/proc/sys/kernel/perf_event_paranoid", level);
        for capability in [None, Some(Capability::Perfmon), Some(Capability::SysAdmin)] {
            in_child(|| {
                become_nobody_with(capability);
                let shut_out = level == 3 && capability != Some(Capability::SysAdmin);
                let check = |what: &str, result: Result<()>, allowed: bool, kind, cure: &str| {
                    let context = format!("{what} at level {level} with {capability:?}: {result:?}");
                    let refused = (!allowed && capability.is_none()).then_some((kind, cure));
                    let expected = if shut_out { Some((Paranoid, "CAP_SYS_ADMIN")) } else { refused };
                    assert_eq!(
                        result.as_ref().err().map(|error| error.kind()),
                        expected.map(|pair| pair.0),
                        "{context}"
                    );
                    assert!(expected.is_none_or(|(_, cure)| context.contains(cure)), "{context}");
                };
                let (user, both) = (faults.clone().user_only(), faults.clone().all_modes());
                check("user mode", open(user, Target::ThisThread), true, Paranoid, "");
                check("kernel mode", open(both, Target::ThisThread), level <= 1, Paranoid, "paranoid=1");
                check("a CPU", open(faults.clone(), Target::Cpu(0)), level <= 0, Paranoid, "paranoid=0");
                check(
                    "namespaces",
                    open_edited(|attr| attr.set_namespaces(true)),
                    false,
                    MissingCapability,
                    "CAP_PERFMON",
                );
                if capability != Some(Capability::Perfmon) {
                    check(
                        "a kprobe",
                        open(kprobe.clone(), Target::ThisThread),
                        false,
                        MissingCapability,
                        "CAP_PERFMON",
                    );
                }
            });
        }
    }
}

#[testkit::test]
fn an_option_works_or_names_the_kernel_that_has_it() {
    let release = system::kernel_release().unwrap();
    let version: Vec<u32> = release.split(['.', '-']).take(2).map(|number| number.parse().unwrap()).collect();
    let result = open_edited(|attr| attr.set_remove_on_exec(true));
    if version[..] >= [5, 13][..] {
        result.unwrap();
    } else {
        let error = result.unwrap_err();
        assert!(
            error.kind() == KernelTooOld && error.to_string().contains("remove_on_exec; leave it out, or use 5.13")
        );
    }
}
