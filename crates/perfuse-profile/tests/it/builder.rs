//! The builder, against a plain model of it.

use perfuse_profile::{Builder, Filter, Key, Options, Profile, Weight};
use perfuse_recorder::model::*;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Comm, CpuMode, Ksymbol, KsymbolKind, Layout, Mmap, Record, SampleBuilder};
use perfuse_stacks::{Search, Status, Tracker};
use perfuse_sys::*;
use std::collections::BTreeMap;
use std::fs::File;
use testkit::Random;

const CODE: u64 = 0xffff_ffff_c000_0000;
const FUNCTIONS: usize = 12;
/// The `misc` field of a sample whose stack our recorder found complete.
const COMPLETE: u16 = 1 << 9;

fn attr() -> perf_event_attr {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attr.sample_period = 1000;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN;
    attr
}

fn encoded(tid: u32, mode: CpuMode, chain: &[u64]) -> Vec<u8> {
    let sample = SampleBuilder::new().misc(COMPLETE).cpu_mode(mode).thread(1, tid).ip(chain[0]).callchain(chain);
    let mut bytes = Vec::new();
    sample.encode(&Layout::new(&attr()), &mut bytes).unwrap();
    bytes
}

fn folded(profile: &Profile) -> String {
    let mut text = Vec::new();
    profile.write_folded(Weight::Samples, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// A process `app` that has mapped `lib` at 0x1000.
fn app() -> Context {
    let mut context = Context::new(Tracker::new(Search::recorded()), vec![EventInfo::new("cpu-clock", attr())]);
    context.observe(&Record::Comm(Comm::new(1, 1, b"app")));
    context.observe(&Record::Mmap(Mmap::new(1, 0x1000, 0x1000, b"/nowhere/lib")));
    context
}

fn in_lib(addresses: &[u64]) -> Stack {
    let mut stack = Stack::new(Vec::new(), Status::Complete);
    stack.push_chain(CpuMode::User, addresses.iter().copied());
    stack
}

fn add(builder: &mut Builder, context: &Context, stack: &Stack, scope: Option<&str>) {
    let label = scope.map(|value| Label { key: Label::SCOPE, value });
    let mut sample = Sample::new(&[Value { event: 0, amount: 1000 }], stack);
    sample.task = Some(Task { pid: 1, tid: 1 });
    sample.labels = label.as_slice();
    builder.sample(&sample, context).unwrap();
}

#[testkit::test]
fn labels_cut_a_live_profile() {
    let (mut builder, context) = (Builder::new(&Options::new()), app());
    for label in [Some("GET"), None, Some("PUT > parse"), Some("GET")] {
        add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), label);
    }
    let profile = builder.finish(&context, vec![Doubt::new(Kind::THROTTLED).amount(1)]);
    assert_eq!((profile.labels(), profile.doubts()[0].kind), (vec!["GET", "PUT > parse"], Kind::THROTTLED));
    assert_eq!(folded(&profile.filtered(&Filter::new().label("GET"))), "app;[GET];lib+0x20;lib+0x10 2\n");
    assert_eq!(["PUT", "parse", "P"].map(|label| profile.filtered(&Filter::new().label(label)).samples()), [1, 1, 0]);
    let table = profile.table(&[Key::Label]);
    let rows: Vec<_> = table.rows().iter().map(|row| (row.label(), row.period())).collect();
    assert_eq!(rows, [(Some("GET"), 2000), (Some("PUT > parse"), 1000), (None, 1000)]);
}

#[testkit::test]
fn the_same_addresses_are_other_callers_after_a_new_mapping() {
    let (mut builder, mut context) = (Builder::new(&Options::new()), app());
    add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), None);
    add(&mut builder, &context, &in_lib(&[0x1030, 0x1021]), None);
    context.observe(&Record::Mmap(Mmap::new(1, 0x1000, 0x1000, b"/nowhere/new")));
    add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), None);
    let profile = builder.finish(&context, Vec::new());
    assert_eq!(folded(&profile), "app;lib+0x20;lib+0x10 1\napp;lib+0x20;lib+0x30 1\napp;new+0x20;new+0x10 1\n");
}

#[testkit::test]
fn sums_are_read_and_reset_between_samples() {
    let (mut builder, context) = (Builder::new(&Options::new()), app());
    add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), None);
    let early = builder.snapshot(&context, Vec::new());
    add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), None);
    let first = builder.take(&context, Vec::new());
    add(&mut builder, &context, &in_lib(&[0x1030]), None);
    add(&mut builder, &context, &in_lib(&[0x1010, 0x1021]), None);
    let second = builder.take(&context, Vec::new());
    assert_eq!(folded(&early), "app;lib+0x20;lib+0x10 1\n");
    assert_eq!(folded(&first), "app;lib+0x20;lib+0x10 2\n");
    assert_eq!(folded(&second), "app;lib+0x20;lib+0x10 1\napp;lib+0x30 1\n");
    assert_eq!(builder.finish(&context, Vec::new()).samples(), 0);
}

#[testkit::test]
fn interpreted_frames_stand_among_native_ones() {
    let (mut builder, mut context) = (Builder::new(&Options::new()), app());
    let (runtime, function, file) = ("python".into(), "Parser.parse".into(), Some("parser.py".into()));
    let mut stack = in_lib(&[0x1010, 0x1021]);
    stack.frames.insert(
        1,
        context.intern(InterpretedFrame { runtime, function, file, first_line: Some(3), line: Some(7) }).unwrap(),
    );
    add(&mut builder, &context, &stack, None);
    assert_eq!(folded(&builder.finish(&context, Vec::new())), "app;lib+0x20;Parser.parse;lib+0x10 1\n");
}

/// There are enough distinct chains for the caches to grow and evict, and for addresses to be merged by function.
#[testkit::test]
fn random_stacks_add_up_as_in_a_plain_map() {
    let mut header = perfuse_data::Header::default();
    header.events.push(perfuse_data::Event::new("cpu-clock", attr(), vec![]));
    let mut writer = perfuse_data::Writer::new(File::create("perf.data").unwrap(), &header).unwrap();
    for function in 0..FUNCTIONS as u64 {
        let (name, address, mut bytes) = (format!("f{function}"), CODE + function * 0x100, Vec::new());
        let symbol = Ksymbol::new(address, 0x100, KsymbolKind::OutOfLine, name.as_bytes());
        Record::Ksymbol(symbol).encode(&Layout::new(&attr()), &Default::default(), &mut bytes).unwrap();
        writer.write(&bytes).unwrap();
    }
    let (mut random, mut expected, mut totals) = (Random(7), BTreeMap::new(), [0; FUNCTIONS]);
    for _ in 0..30_000 {
        let (tid, depth) = (1 + random.below(20) as u32, 1 + random.below(6));
        let functions: Vec<_> = (0..depth).map(|_| random.below(FUNCTIONS)).collect();
        let address = |&function: &usize| CODE + (function * 0x100 + 1 + random.below(3)) as u64;
        writer.write(&encoded(tid, CpuMode::Kernel, &functions.iter().rev().map(address).collect::<Vec<_>>())).unwrap();
        let names = functions.iter().map(|function| format!(";f{function}"));
        *expected.entry(format!(":{tid}{}", names.collect::<String>())).or_insert(0) += 1;
        (0..FUNCTIONS).for_each(|function| totals[function] += u64::from(functions.contains(&function)));
    }
    writer.finish(&header).unwrap();

    for lines in [false, true] {
        let profile = Profile::open("perf.data", &Options::new().lines(lines)).unwrap();
        let text = folded(&profile);
        let stacks = text.lines().filter_map(|line| line.rsplit_once(' '));
        let stacks: BTreeMap<_, u64> = stacks.map(|(stack, count)| (stack.into(), count.parse().unwrap())).collect();
        assert!(stacks == expected && text.lines().count() == expected.len(), "lines: {lines}");
        let table = profile.table(&[Key::Symbol]);
        assert_eq!(table.rows().len(), FUNCTIONS);
        for row in table.rows() {
            assert_eq!(row.total_samples(), totals[row.symbol().unwrap()[1..].parse::<usize>().unwrap()]);
        }
    }
}
