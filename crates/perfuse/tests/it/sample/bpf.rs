//! Real BPF programs, on events of this thread alone.

use super::*;
use perfuse::{ErrorKind, event::Probe, sample::SideBand};
use perfuse_records::{BpfAction, Record};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

const KPROBE: u32 = 2;
const PERF_EVENT: u32 = 7;
const EXIT: u64 = 0x95;

/// An instruction of a little-endian machine.
fn instruction(code: u64, destination: u64, source: u64, offset: i16, immediate: i32) -> u64 {
    code | destination << 8 | source << 12 | u64::from(offset as u16) << 16 | u64::from(immediate as u32) << 32
}

fn set(register: u64, value: i32) -> u64 {
    instruction(0xb7, register, 0, 0, value)
}

fn bpf(command: i32, attr: &[u64]) -> i32 {
    // SAFETY: the length is that of the attributes, and the callers keep alive what they point to.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_ptr(), size_of_val(attr)) };
    assert!(result >= 0, "BPF command {command}: {}", std::io::Error::last_os_error());
    result as i32
}

fn create(command: i32, attr: &[u64]) -> OwnedFd {
    // Before Linux 5.11, maps and programs are charged to the same locked memory as rings, even for root. Later kernels
    // do not need the call to succeed.
    _ = testkit::setrlimit(libc::RLIMIT_MEMLOCK as _, u64::MAX);
    // SAFETY: the commands that are passed return a new descriptor.
    unsafe { OwnedFd::from_raw_fd(bpf(command, attr)) }
}

fn load(kind: u32, code: &[u64]) -> OwnedFd {
    create(5, &[u64::from(kind) | (code.len() as u64) << 32, code.as_ptr() as u64, c"Dual MIT/GPL".as_ptr() as u64])
}

#[testkit::test(Root, Arch(&["x86_64", "aarch64"]))]
fn a_program_drops_the_samples_and_writes_its_own() {
    let builder = faults().event(Software::BpfOutput).fields(Fields::RAW);
    let mut sampler = builder.enabled(false).open().unwrap();
    let (_, output) = sampler.control().only(1).descriptors().unwrap().remove(0);
    // An array of one perf event, and that event at index 0.
    let map = create(0, &[4 | 4 << 32, 4 | 1 << 32]);
    let (key, value) = (0u32, output.as_raw_fd());
    bpf(2, &[map.as_raw_fd() as u64, &raw const key as u64, &raw const value as u64, 0]);
    // bpf_perf_event_output(context, map, 0, &42, 4); return 0;
    let code = [
        instruction(0x62, 10, 0, -4, 42),
        instruction(0x18, 2, 1, 0, map.as_raw_fd()),
        0,
        set(3, 0),
        instruction(0xbf, 4, 10, 0, 0),
        instruction(0x07, 4, 0, 0, -4),
        set(5, 4),
        instruction(0x85, 0, 0, 0, 25),
        set(0, 0),
        EXIT,
    ];
    let control = sampler.control().only(0);
    control.attach_bpf(load(PERF_EVENT, &code)).unwrap();
    sampler.enable().unwrap();
    Pages::touched(50);
    control.disable().unwrap();

    let made = control.tallies().unwrap()[0].count().unwrap();
    let batch = sampler.drain().unwrap();
    assert!(batch.iter().all(|entry| entry.event() == 1 && entry.sample().unwrap().raw() == Some(&[42, 0, 0, 0])));
    assert!(made >= 50);
    assert_eq!(samples(&batch), made);
    assert_eq!(control.attach_bpf(load(PERF_EVENT, &code)).unwrap_err().kind(), ErrorKind::InvalidBpf);
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn sample_probed_function(value: u32) -> u32 {
    std::hint::black_box(value)
}

#[testkit::test(Uprobes, Tracefs, Arch(&["x86_64", "aarch64"]))]
fn a_program_on_a_probe_is_announced_and_found_again() {
    let probe = Probe::user(std::env::current_exe().unwrap(), "sample_probed_function").event().unwrap();
    // Only the programs of tracepoints can be listed, and this makes it one.
    let probe = probe.inheritable().unwrap();
    let mut sampler = Sampler::builder(probe).event(Software::Dummy).side_band(SideBand::BPF).open().unwrap();
    let control = sampler.control().only(0);
    assert!(control.bpf_programs().unwrap().is_empty());
    assert_eq!(control.attach_bpf(std::io::stdin()).unwrap_err().kind(), ErrorKind::InvalidBpf);
    control.attach_bpf(load(KPROBE, &[set(0, 1), EXIT])).unwrap();
    (0..20).for_each(|value| _ = sample_probed_function(value));

    let batch = sampler.drain().unwrap();
    let loaded = batch.iter().filter_map(|entry| match entry.parse().unwrap() {
        Record::Bpf(program) if program.action == BpfAction::Load => Some(program.id),
        _ => None,
    });
    let loaded: Vec<u32> = loaded.collect();
    assert_eq!((loaded.len(), samples(&batch)), (1, 20));
    assert_eq!(control.bpf_programs().unwrap(), loaded);
}
