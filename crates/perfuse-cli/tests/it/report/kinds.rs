//! Recordings of special kinds: long ones, several events, waiting time, branches, deferred and very deep stacks.

use super::made::{self, MILLISECOND, Made, attr};
use super::{counts, stdout};
use crate::common::{perfuse, report};
use perfuse_records::{Branch, ByteOrder, Callchain, CpuMode, DeferredCallchain, Mmap, Record, SampleBuilder, Words};
use perfuse_sys::*;

#[testkit::test]
fn graphs_show_one_event_and_say_so() {
    let faults = attr(PERF_COUNT_SW_PAGE_FAULTS);
    let mut made = Made::of(&[("cpu_core/cycles/", faults), ("page-faults:u", faults), ("cpu_atom/cycles/", faults)]);
    for (event, function) in ["large", "touch", "small"].into_iter().enumerate() {
        made.event = event;
        made.stack(&[function], event + 1);
    }
    made.write("perf.data");
    let done = testkit::run(&mut perfuse("report --format folded"));
    assert_eq!(done.stdout, "app;large 1\napp;small 3\n");
    assert!(done.stderr.contains("cycles: only this event is shown, not page-faults:u"), "{}", done.stderr);
    assert_eq!(stdout("report --format folded -e page-faults"), "app;touch 2\n");
    assert_eq!(counts(&report(""), "event"), ["cycles 3 3", "cycles 1 1", "page-faults:u 2 2"]);
}

#[testkit::test]
fn waiting_time_is_weighed_in_microseconds() {
    let events = [("cpu-clock", attr(PERF_COUNT_SW_CPU_CLOCK)), ("offcpu-time", attr(PERF_COUNT_SW_BPF_OUTPUT))];
    let mut made = Made::of(&events);
    made.stack(&["main", "compute"], 10);
    (made.event, made.period) = (1, 7 * MILLISECOND + 500);
    made.stack(&["main", "sleep"], 2).write("perf.data");
    assert_eq!(stdout("report --format folded"), "app;main;compute 10\n");
    assert_eq!(stdout("report --format folded --weight off-cpu"), "app;main;sleep 14001\n");
    assert_eq!(stdout("report --format folded --weight wall"), "app;main;compute 10000\napp;main;sleep 14001\n");
    assert!(stdout("report --format svg --weight wall").contains("<title>sleep (14.00 ms, 58.34%)</title>"));
}

#[testkit::test]
fn samples_without_an_address_have_names() {
    let mut made = Made::new();
    made.sample(SampleBuilder::new().misc(made::ESTIMATED).cpu_mode(CpuMode::User));
    made.sample(SampleBuilder::new().cpu_mode(CpuMode::User));
    made.write("perf.data");
    assert_eq!(stdout("report --format folded"), "app;[no stack] 1\napp;[short-lived] 1\n");
    assert_eq!(report("")["stacks"]["none"], 2);
}

/// Maps a file that does not exist at 0x1000, so that addresses show as its offsets.
fn map_program(made: &mut Made, path: &str) {
    let (pid, tid) = made.thread;
    let mut mmap = Mmap::new(pid, 0x1000, 0x1000, path.as_bytes());
    (mmap.tid, mmap.protection) = (tid, 5);
    made.add(Record::Mmap(mmap));
}

#[testkit::test]
fn equal_addresses_follow_the_maps_of_their_time() {
    let mut made = Made::new();
    let sample = SampleBuilder::new().misc(made::COMPLETE).cpu_mode(CpuMode::User).ip(0x1010);
    for path in ["/nowhere/old", "/nowhere/new"] {
        map_program(&mut made, path);
        made.sample(sample.callchain(&[PERF_CONTEXT_USER, 0x1010, 0x1021]));
    }
    made.write("perf.data");
    assert_eq!(stdout("report --format folded"), "app;new+0x20;new+0x10 1\napp;old+0x20;old+0x10 1\n");
}

#[testkit::test]
fn callers_outside_every_mapping_are_one_frame() {
    let mut made = Made::new();
    map_program(&mut made, "/nowhere/app");
    let sample = SampleBuilder::new().cpu_mode(CpuMode::User);
    for (ip, stray) in [(0x1010, 0x5001), (0x1010, 0x6001), (0x5000, 0x7001)] {
        made.sample(sample.ip(ip).callchain(&[PERF_CONTEXT_USER, ip, stray]));
    }
    made.write("perf.data");
    let expected = "app;[truncated];[unknown];[unknown]+0x5000 1\napp;[truncated];[unknown];app+0x10 2\n";
    assert_eq!(stdout("report --format folded"), expected);
}

#[testkit::test]
fn deferred_user_frames_join_their_samples() {
    let mut made = Made::new();
    map_program(&mut made, "/nowhere/app");
    let call = made.address("system_call");
    for cookie in [7, 7, 8] {
        let chain = [PERF_CONTEXT_KERNEL, call, PERF_CONTEXT_USER_DEFERRED, cookie];
        made.sample(SampleBuilder::new().cpu_mode(CpuMode::Kernel).ip(call).callchain(&chain));
    }
    let user = [0x1010u64, 0x1021].map(u64::to_ne_bytes).concat();
    let callchain = Callchain::new(Words::new(&user, ByteOrder::NATIVE), CpuMode::User);
    made.add(Record::DeferredCallchain(DeferredCallchain::new(7, callchain)));
    made.write("perf.data");
    let expected = "app;[truncated];app+0x20;app+0x10;system_call 2\napp;[truncated];system_call 1\n";
    assert_eq!(stdout("report --format folded"), expected);
}

fn with_branches(kind: u64) -> Made {
    let mut event = attr(PERF_COUNT_SW_CPU_CLOCK);
    event.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    event.branch_sample_type = kind;
    let mut made = Made::of(&[("cpu-clock", event)]);
    map_program(&mut made, "/nowhere/app");
    let (missed, predicted) = (Branch::new(0x1100, 0x1000, 1), Branch::new(0x1200, 0x10f0, 2));
    made.sample(SampleBuilder::new().cpu_mode(CpuMode::User).ip(0x1010).branches(&[missed, predicted, predicted]));
    made
}

#[testkit::test]
fn branches_are_counted_or_give_the_stack() {
    with_branches(PERF_SAMPLE_BRANCH_ANY).write("perf.data");
    let expected = "app;[mispredicted];app+0x100;app+0x0 1\napp;[predicted];app+0x200;app+0xf0 2\n";
    assert_eq!(stdout("report -b --format folded"), expected);
    assert_eq!(counts(&report("-b"), "caller"), ["app+0x200 2 2", "app+0x100 1 1"]);
    assert_eq!(stdout("report --format folded"), "app;app+0x10 1\n");

    with_branches(PERF_SAMPLE_BRANCH_CALL_STACK).write("perf.data");
    assert_eq!(stdout("report --format folded"), "app;[truncated];app+0x200;app+0x200;app+0x100;app+0x10 1\n");
}

#[testkit::test]
fn the_deepest_stack_that_a_record_holds_works_everywhere() {
    Made::new().stack(&["again"; 8000], 2).write("perf.data");
    assert_eq!(stdout("report --format folded"), format!("app{} 2\n", ";again".repeat(8000)));
    for args in ["-g", "-g callers", "-g tree", "--format svg", "--format firefox", "--format pprof"] {
        assert!(stdout(&format!("report {args}")).len() < 3_000_000, "{args}");
    }
}

#[testkit::test]
fn a_long_file_gives_the_same_on_one_cpu_and_on_several() {
    let mut plain = attr(PERF_COUNT_SW_PAGE_FAULTS);
    plain.sample_type &= !PERF_SAMPLE_CALLCHAIN;
    let mut made = Made::of(&[("cpu-clock", attr(PERF_COUNT_SW_CPU_CLOCK)), ("page-faults", plain)]);
    made.stack(&["main", "early"], 15_000);
    made.switch_to(10, 10, "renamed");
    made.stack(&["main", "late"], 12_000).event = 1;
    made.stack(&["touch"], 9000).write("perf.data");

    // The header says where the records are. The file is cut inside the last of them.
    let bytes = std::fs::read("perf.data").unwrap();
    let field = |at: usize| u64::from_ne_bytes(*bytes[at..].first_chunk().unwrap()) as usize;
    std::fs::write("cut.data", &bytes[..field(40) + field(48) - 16]).unwrap();

    for pinned in [false, true] {
        if pinned {
            testkit::pin_to_cpu(0);
        }
        assert_eq!(stdout("report --format folded"), "app;main;early 15000\nrenamed;main;late 12000\n");
        assert_eq!(counts(&report("-s pid"), "event"), ["cpu-clock 27000 27000", "page-faults 9000 9000"]);
        let cut = report("-i cut.data");
        assert!(cut["samples"] == 35_999 && cut["notes"].to_string().contains("bytes from there on"), "{cut}");
    }
}

#[testkit::test]
fn a_walk_sees_what_a_profile_sums() {
    use perfuse_profile::{Filter, Options, Walk};
    made::example();
    let recording = perfuse_data::Recording::open("perf.data").unwrap();
    let mut walk = Walk::new(&recording, &Options::new().filter(Filter::new().through("nest").cpu(1))).unwrap();
    let mut seen = Vec::new();
    while let Some(sample) = walk.next_sample().unwrap() {
        let names: Vec<_> = sample.stack().flat_map(|(_, at)| at.frames()).map(|frame| frame.name()).collect();
        seen.push(format!("{} {} {:?} {names:?}", sample.comm(), sample.period(), sample.status()));
    }
    assert_eq!(seen, [r#"worker 1000000 Truncated ["write", "nest"]"#; 5]);
}
