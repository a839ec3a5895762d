//! Events whose counts are known to the last one.

use super::{Watched, running};
use perfuse::event::{Probe, Tracepoint};
use perfuse::{Counter, ErrorKind, Event, Group, Software, Target};
use std::os::fd::{FromRawFd, OwnedFd};

#[testkit::test(Breakpoints)]
fn n_stores_are_n_hits_and_a_breakpoint_can_move() {
    static FIRST: Watched = Watched::new();
    static SECOND: Watched = Watched::new();
    let store_to_both = || (FIRST.store(100), SECOND.store(7));
    let counter = running(FIRST.breakpoint());
    counter.set_breakpoint(SECOND.breakpoint().with_length(9)).unwrap_err();
    store_to_both();
    assert_eq!(counter.read().unwrap().value(), Some(100));
    counter.set_breakpoint(SECOND.breakpoint()).unwrap();
    store_to_both();
    assert_eq!(counter.read().unwrap().value(), Some(107));

    // A refused change leaves it as it was, and a change does not enable it.
    assert_eq!(
        counter.set_breakpoint(FIRST.breakpoint().with_length(9)).unwrap_err().kind(),
        ErrorKind::InvalidBreakpoint
    );
    store_to_both();
    counter.disable().unwrap();
    counter.set_breakpoint(FIRST.breakpoint()).unwrap();
    store_to_both();
    assert_eq!(counter.read().unwrap().value(), Some(114));
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn counted_function(value: u32) -> u32 {
    std::hint::black_box(value) + 1
}

fn call(times: u32) {
    (0..times).for_each(|value| _ = std::hint::black_box(counted_function(value)));
}

fn probe() -> Probe {
    Probe::user(std::env::current_exe().unwrap(), "counted_function")
}

#[testkit::test(Uprobes, Arch(&["x86_64", "aarch64"]))]
fn n_calls_are_n_uprobe_hits() {
    let group = Group::open([probe().event().unwrap(), probe().on_return().event().unwrap()]).unwrap();
    let (_, counts) = group.measure(|| call(200)).unwrap();
    assert_eq!((counts[0].exact(), counts[1].exact()), (Some(200), Some(200)));
}

#[testkit::test(Uprobes, Tracefs, Arch(&["x86_64", "aarch64"]))]
fn a_uprobe_follows_new_threads() {
    let counter = Counter::builder(probe().event().unwrap()).target(Target::ThisProcess).enabled(true).open().unwrap();
    call(5);
    std::thread::spawn(|| call(50)).join().unwrap();
    assert_eq!(counter.read().unwrap().exact(), Some(55));
}

fn getpgid(pid: i32, times: usize) {
    // SAFETY: takes a number.
    (0..times).for_each(|_| _ = unsafe { libc::syscall(libc::SYS_getpgid, libc::c_long::from(pid)) });
}

fn tracepoint() -> Event {
    Tracepoint::find("syscalls", "sys_enter_getpgid").unwrap().into()
}

#[testkit::test(Tracefs, Arch(&["x86_64", "aarch64"]))]
fn a_tracepoint_counts_the_same_in_a_group_as_alone() {
    let alone = running(tracepoint());
    let only_own = tracepoint().with_filter("pid == 0").unwrap();
    let behind = Group::open([Software::TaskClock.into(), tracepoint(), only_own]).unwrap();
    let ahead = Group::open([tracepoint(), Software::PageFaults.into()]).unwrap();
    ahead.enable().unwrap();
    let (_, counts) = behind.measure(|| (getpgid(0, 70), getpgid(1, 30))).unwrap();
    let all = [alone.read().unwrap(), counts[1], ahead.read().unwrap()[0], counts[2]];
    assert_eq!(all.map(|count| count.exact()), [100, 100, 100, 70].map(Some));
}

#[testkit::test(Tracefs, Arch(&["x86_64", "aarch64"]))]
fn an_ordinary_user_counts_system_calls_exactly_and_gets_no_false_zero_from_the_kernel() {
    let (in_user_mode, in_kernel) = (tracepoint(), Tracepoint::find("sched", "sched_switch").unwrap());
    testkit::become_nobody();
    assert_eq!(Counter::open(in_user_mode).unwrap().measure(|| getpgid(0, 40)).unwrap().1.exact(), Some(40));
    let expected = (perfuse::system::paranoid() > Some(1)).then_some(ErrorKind::Paranoid);
    assert_eq!(Counter::open(in_kernel).err().map(|error| error.kind()), expected);
}

/// A tracepoint program that does nothing but return this.
fn program_returning(value: u32) -> OwnedFd {
    const LOAD: libc::c_long = 5;
    const TRACEPOINT: u64 = 5;
    let code = [0xb7 | u64::from(value) << 32, 0x95];
    let attr = [TRACEPOINT | 2 << 32, code.as_ptr() as u64, c"MIT".as_ptr() as u64];
    // SAFETY: the attributes and what they point to outlive the call, which returns a new descriptor.
    unsafe {
        let fd = libc::syscall(libc::SYS_bpf, LOAD, attr.as_ptr(), size_of_val(&attr));
        assert!(fd >= 0, "{}", std::io::Error::last_os_error());
        OwnedFd::from_raw_fd(fd as i32)
    }
}

#[testkit::test(Tracefs, Arch(&["x86_64"]))]
fn a_bpf_program_decides_which_hits_count() {
    // Programs affect all users of a tracepoint, so this one is used by no other test.
    let event = Event::from(Tracepoint::find("syscalls", "sys_exit_getpgid").unwrap());
    let (counter, second) = (Counter::open(&event).unwrap(), Counter::open(&event).unwrap());
    let hits = || counter.measure(|| getpgid(0, 20)).unwrap().1.exact();
    assert_eq!(counter.bpf_programs().unwrap(), [0; 0]);
    counter.attach_bpf(program_returning(1)).unwrap();
    assert_eq!((hits(), counter.bpf_programs().unwrap().len()), (Some(20), 1));
    second.attach_bpf(program_returning(0)).unwrap();
    assert_eq!((hits(), counter.bpf_programs().unwrap().len()), (Some(0), 2));
    drop(second);
    assert_eq!(hits(), Some(20));
}

#[testkit::test(Kprobes, Arch(&["x86_64", "aarch64"]))]
fn n_system_calls_are_n_kprobe_hits() {
    let probe =
        || Probe::kernel(if cfg!(target_arch = "aarch64") { "__arm64_sys_getpgid" } else { "__x64_sys_getpgid" });
    let (entry, exit) = (running(probe().event().unwrap()), running(probe().on_return().event().unwrap()));
    getpgid(0, 100);
    assert_eq!((entry.read().unwrap().exact(), exit.read().unwrap().exact()), (Some(100), Some(100)));
}
