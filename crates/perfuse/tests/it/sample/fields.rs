//! What the kernel puts in samples and side-band records, decoded on the machine that made them.

use super::*;
use perfuse::{
    event::{Breakpoint, Event},
    sample::SideBand,
    system,
};
use perfuse_records::{ByteOrder, CpuMode, Record, tracepoint::Format};
use perfuse_sys::Arch;
use std::{
    fs,
    os::fd::AsRawFd,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
};

#[testkit::test]
fn fields_hold_what_really_happened() {
    let (cpu, arch) = (*allowed_cpus().last().unwrap(), Arch::HOST.unwrap());
    testkit::pin_to_cpu(cpu as usize);
    let fields = Fields::CPU | Fields::ID | Fields::STREAM_ID | Fields::PERIOD | Fields::WEIGHT | Fields::DATA_SRC;
    let builder = faults().fields(fields).callchain().user_stack(1021).user_registers(arch.general_registers());
    let mut sampler = builder.open().unwrap();
    let marker = std::hint::black_box(*b"this is on the stack");
    let pages = Pages::touched(5);
    sampler.disable().unwrap();

    let id = sampler.events()[0].ids()[0];
    let batch = sampler.drain().unwrap();
    assert_eq!(pages.hits(&batch), pages.addresses);
    for sample in batch.iter().filter_map(|entry| entry.sample()).filter(|sample| pages.holds(sample.address())) {
        assert_eq!((sample.pid(), sample.tid()), (Some(std::process::id()), Some(system::thread_id())));
        assert_eq!((sample.cpu(), sample.period(), sample.cpu_mode()), (Some(cpu), Some(1), CpuMode::User));
        assert_eq!((sample.id(), sample.stream_id()), (Some(id), Some(id)));
        let (ip, registers) = (sample.ip().unwrap(), sample.user_registers().unwrap());
        assert!(ip.abs_diff(Pages::touch as *const () as usize as u64) < 64 << 20);
        assert_eq!(registers.get(arch.instruction_pointer().unwrap()), Some(ip));
        // Older s390x kernels have no user call chains.
        let leaf = sample.callchain().unwrap().frames().next();
        assert!(leaf == Some((CpuMode::User, ip)) || cfg!(target_arch = "s390x") && leaf.is_none(), "{leaf:x?}");
        let depth = marker.as_ptr() as usize as u64 - registers.get(arch.stack_pointer().unwrap()).unwrap();
        assert!(depth < 1 << 16);
        assert_eq!(sample.user_stack().unwrap().len(), 1024);
    }
}

#[testkit::test(Linux(5, 11), Arch(&["x86_64", "aarch64"]))]
fn page_sizes_are_sampled() {
    let mut sampler = faults().fields(Fields::CODE_PAGE_SIZE | Fields::DATA_PAGE_SIZE).open().unwrap();
    let pages = Pages::touched(1);
    let batch = sampler.drain().unwrap();
    let sample = batch.iter().filter_map(|entry| entry.sample()).find(|sample| pages.holds(sample.address())).unwrap();
    // The page is not there yet when its fault is sampled.
    assert_eq!(sample.data_page_size(), Some(0));
    assert!(sample.code_page_size().is_some_and(|size| size >= 4096 && size.is_power_of_two()));
}

#[testkit::test]
fn a_leader_samples_the_counts_of_its_group() {
    let builder = faults().period(10).fields(Fields::READ).member(Software::MinorFaults);
    let mut sampler = builder.open().unwrap();
    let pages = Pages::touched(100);
    sampler.disable().unwrap();
    let batch = sampler.drain().unwrap();
    let ours = batch.iter().filter_map(|entry| entry.sample()).filter(|sample| pages.holds(sample.address()));
    let counts: Vec<Vec<u64>> =
        ours.map(|sample| sample.counts().unwrap().iter().map(|count| count.value).collect()).collect();
    assert!(batch.iter().all(|entry| entry.event() == 0));
    assert_eq!(counts.len(), 10);
    assert!(counts.windows(2).all(|pair| pair[1] == [pair[0][0] + 10, pair[0][1] + 10]), "{counts:?}");
    drop(batch);
    assert!(sampler.control().tallies().unwrap().iter().all(|tally| (100..200).contains(&tally.count().unwrap())));
}

#[testkit::test]
fn side_band_records_tell_of_threads_names_and_mappings() {
    let wanted = SideBand::MMAP | SideBand::BUILD_ID | SideBand::COMM | SideBand::TASK;
    let mut sampler = Sampler::builder(Software::Dummy).side_band(wanted).inherit(true).open().unwrap();
    let tid = thread::Builder::new().name("worker".into()).spawn(system::thread_id).unwrap().join().unwrap();
    testkit::wait_until("the thread is gone", || !system::is_alive(tid));
    let (path, access) = (fs::read_link("/proc/self/exe").unwrap(), libc::PROT_READ | libc::PROT_EXEC);
    let file = fs::File::open(&path).unwrap();
    // SAFETY: a new mapping, at a place of the kernel's choice.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };

    let mut seen = Vec::new();
    for entry in &sampler.drain().unwrap() {
        seen.push(match entry.parse().unwrap() {
            Record::Fork(task) if (task.tid, task.parent_tid) == (tid, system::thread_id()) => "born",
            Record::Comm(comm) if (comm.tid, comm.name) == (tid, b"worker") => "named",
            Record::Exit(task) if task.tid == tid => "ended",
            Record::Mmap(map) if map.address == address as usize as u64 => {
                assert_eq!((map.path, map.length), (path.as_os_str().as_encoded_bytes(), page_size() as u64));
                "mapped"
            }
            _ => continue,
        });
        assert!(entry.raw().time().is_some());
    }
    seen.sort_unstable();
    assert_eq!(seen, ["born", "ended", "mapped", "named"]);
}

#[testkit::test(Root)]
fn an_ordinary_user_gets_call_chains_and_switches() {
    testkit::become_nobody();
    let mut sampler = faults().callchain().side_band(SideBand::SWITCH).open().unwrap();
    let left_out = sampler.notes().iter().any(|note| note.contains("kernel mode is left out"));
    assert_eq!(left_out, system::paranoid().unwrap() >= 2);
    let pages = Pages::touched(5);
    (0..10).for_each(|_| thread::sleep(Duration::from_millis(10)));
    let batch = sampler.drain().unwrap();
    assert_eq!(pages.hits(&batch), pages.addresses);
    let switches = |out| batch.iter().filter(|e| matches!(e.parse(), Ok(Record::Switch(s)) if s.out == out)).count();
    assert!(switches(true) >= 10);
    assert_eq!(switches(true), switches(false));
}

#[testkit::test(Breakpoints)]
fn each_store_is_a_sample() {
    // Arm's watchpoints see a whole aligned block.
    #[repr(align(64))]
    struct Apart(AtomicU32);
    static OTHER: Apart = Apart(AtomicU32::new(0));
    static WATCHED: AtomicU32 = AtomicU32::new(0);
    let event = Event::from(Breakpoint::writes_to(&WATCHED)).user_only();
    let mut sampler = Sampler::builder(event).fields(Fields::ADDR).open().unwrap();
    (0..100).for_each(|value| WATCHED.store(value, Relaxed));
    let batch = sampler.drain().unwrap();
    let addresses: Vec<_> = batch.iter().map(|entry| entry.sample().unwrap().address().unwrap()).collect();
    assert_eq!(addresses, [WATCHED.as_ptr() as usize as u64; 100]);
    drop(batch);

    sampler.control().set_period(10).unwrap();
    sampler.control().set_breakpoint(Breakpoint::writes_to(&OTHER.0)).unwrap();
    (0..100).for_each(|value| WATCHED.store(value, Relaxed));
    assert!(sampler.drain().unwrap().is_empty());
    (0..100).for_each(|value| OTHER.0.store(value, Relaxed));
    // The first sample of a new period may come at once.
    assert!((10..=11).contains(&samples(&sampler.drain().unwrap())));
    let error = faults().open().unwrap().control().set_breakpoint(Breakpoint::writes_to(&WATCHED)).unwrap_err();
    assert_eq!(error.kind(), perfuse::ErrorKind::UnsupportedOption);
}

#[testkit::test(Tracefs, Arch(&["x86_64", "aarch64", "s390x"]))]
fn tracepoint_samples_hold_the_arguments() {
    let event: Event = "syscalls:sys_enter_getpgid".parse().unwrap();
    let format = Format::parse(&event.tracepoint().unwrap().format().unwrap()).unwrap();
    let mut sampler = Sampler::builder(event.with_filter("pid >= 1010").unwrap()).fields(Fields::RAW).open().unwrap();
    // SAFETY: takes a number.
    (1000..1100).for_each(|pid| _ = unsafe { libc::getpgid(pid) });
    let batch = sampler.drain().unwrap();
    let argument = |raw| format.field("pid")?.value(raw, ByteOrder::NATIVE)?.as_u64();
    let arguments: Vec<_> = batch.iter().filter_map(|entry| argument(entry.sample()?.raw()?)).collect();
    assert_eq!(arguments, Vec::from_iter(1010..1100));
}

#[testkit::test(Native, Root, Linux(6, 19), Arch(&["x86_64"]))]
fn a_deferred_call_chain_comes_with_its_cookie() {
    let mut sampler = Sampler::builder(Software::ContextSwitches).deferred_callchain().open().unwrap();
    thread::sleep(Duration::from_millis(20));
    sampler.disable().unwrap();
    let batch = sampler.drain().unwrap();
    let cookies: Vec<_> = batch.iter().filter_map(|entry| entry.sample()?.callchain()?.deferred_cookie()).collect();
    let answered = |entry: perfuse::sample::Entry<'_>| matches!(entry.parse(), Ok(Record::DeferredCallchain(rest)) if cookies.contains(&rest.cookie) && !rest.callchain.is_empty());
    assert!(batch.iter().any(answered), "{batch:?}");
}
