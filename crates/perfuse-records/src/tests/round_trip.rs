//! Seeded properties: what is encoded decodes the same, and no bytes cause a panic.

use perfuse_sys::{ByteOrder, *};
use testkit::Random;

use super::{ORDERS, layout};
use crate::*;

fn any_layout(random: &mut Random, sample_type: u64) -> Layout {
    layout(*random.pick(&ORDERS), sample_type, |attr| {
        attr.read_format = random.word() % PERF_FORMAT_MAX;
        attr.branch_sample_type = random.word() % PERF_SAMPLE_BRANCH_MAX;
        attr.sample_regs_user = 0b10101 << random.below(59);
        attr.sample_regs_intr = 0b111 << random.below(59);
        attr.set_sample_id_all(random.below(4) != 0);
    })
}

fn check_sample(random: &mut Random, sample_type: u64) {
    let layout = any_layout(random, sample_type);
    let n: [u64; 16] = std::array::from_fn(|_| random.word());
    let sizes = [random.below(16), 4 + 8 * random.below(3), random.below(30), 8 * random.below(3), random.below(3)];
    let (chain, raw, stack, aux) =
        (&n[..sizes[0]], random.bytes(sizes[1]), random.bytes(sizes[2]), random.bytes(sizes[3]));
    let branches: Vec<_> = (0..sizes[4]).map(|at| Branch::new(n[at], n[at + 1], n[at + 2] >> 31)).collect();
    let count = n[15].to_ne_bytes();
    let counts = Counts::new(&count, &Layout::default()).unwrap();

    let mut bytes = Vec::new();
    let builder = SampleBuilder::new().cpu_mode(CpuMode::Kernel).thread(n[0] as u32, n[1] as u32).cpu(n[2] as u32);
    let builder = builder.ip(n[3]).time(n[4]).address(n[5]).id(n[6]).stream_id(n[7]).period(n[8]).counts(counts);
    let builder = builder.callchain(chain).raw(&raw).branches(&branches).user_stack(&stack).aux(&aux);
    let builder =
        builder.user_registers(RegisterAbi::Bits64, &n[..3]).interrupt_registers(RegisterAbi::Bits32, &n[3..6]);
    let builder = builder.weight(n[9] >> 32).data_source(n[10]).transaction(n[11]).physical_address(n[12]);
    builder.cgroup(n[13]).data_page_size(n[14]).code_page_size(n[15]).encode(&layout, &mut bytes).unwrap();
    assert_eq!(bytes.len() % 8, 0);

    let it = RawRecord::new(&bytes, &layout).unwrap().as_sample().unwrap().unwrap();
    macro_rules! check {
        ($($bits:expr => $got:expr, $want:expr;)*) => {$(
            assert_eq!($got, (sample_type & $bits != 0).then_some($want), "{} in {layout:?}", stringify!($bits));
        )*};
    }
    let values = |registers: Registers<'_>| registers.iter().map(|register| register.1).collect::<Vec<_>>();
    let plain = |branch: Branch| (branch.from(), branch.to(), branch.cycles(), branch.kind(), branch.privilege());
    check! {
        PERF_SAMPLE_TID => it.pid().zip(it.tid()), (n[0] as u32, n[1] as u32);
        PERF_SAMPLE_CPU => it.cpu(), n[2] as u32;
        PERF_SAMPLE_IP => it.ip(), n[3];
        PERF_SAMPLE_TIME => it.time().zip(it.record().time()), (n[4], n[4]);
        PERF_SAMPLE_ADDR => it.address(), n[5];
        PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER => it.id(), n[6];
        PERF_SAMPLE_STREAM_ID => it.stream_id(), n[7];
        PERF_SAMPLE_PERIOD => it.period(), n[8];
        PERF_SAMPLE_READ => it.counts().map(|all| all.iter().map(|one| one.value).collect()), vec![n[15]];
        PERF_SAMPLE_CALLCHAIN => it.callchain().map(|chain| chain.iter().collect()), chain.to_vec();
        PERF_SAMPLE_RAW => it.raw(), &raw[..];
        PERF_SAMPLE_BRANCH_STACK => it.branches().map(|all| all.iter().map(plain).collect()),
            branches.iter().copied().map(plain).collect::<Vec<_>>();
        PERF_SAMPLE_REGS_USER => it.user_registers().map(values), n[..3].to_vec();
        PERF_SAMPLE_STACK_USER => it.user_stack(), &stack[..];
        PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT => it.weight().map(|weight| weight.value()), n[9] >> 32;
        PERF_SAMPLE_DATA_SRC => it.data_source().map(|source| source.bits()), n[10];
        PERF_SAMPLE_TRANSACTION => it.transaction().map(|abort| abort.bits()), n[11];
        PERF_SAMPLE_REGS_INTR => it.interrupt_registers().map(values), n[3..6].to_vec();
        PERF_SAMPLE_PHYS_ADDR => it.physical_address(), n[12];
        PERF_SAMPLE_CGROUP => it.cgroup(), n[13];
        PERF_SAMPLE_DATA_PAGE_SIZE => it.data_page_size(), n[14];
        PERF_SAMPLE_CODE_PAGE_SIZE => it.code_page_size(), n[15];
        PERF_SAMPLE_AUX => it.aux(), &aux[..];
    }

    let swapped = layout.with_byte_order(layout.byte_order().swapped());
    let (mut there, mut back) = (Vec::new(), Vec::new());
    SampleBuilder::from(it).encode(&swapped, &mut there).unwrap();
    RawRecord::new(&there, &swapped)
        .unwrap()
        .parse()
        .unwrap()
        .encode(&layout, &SampleId::default(), &mut back)
        .unwrap();
    assert_eq!(back, bytes, "{layout:?}");
}

#[test]
fn samples_of_every_layout_come_back() {
    let mut random = Random(1);
    // All choices of the leading fields and the call chain, all pairs of fields, and then any mixture.
    let leading = (0..1 << 10).flat_map(|low| [low, low | PERF_SAMPLE_IDENTIFIER]);
    let pairs = (0..25).flat_map(|first| (0..=first).map(move |second| 1 << first | 1 << second));
    for sample_type in leading.chain(pairs) {
        check_sample(&mut random, sample_type);
    }
    for _ in 0..5000 {
        let sample_type = random.word() % PERF_SAMPLE_MAX;
        check_sample(&mut random, sample_type);
    }
}

#[test]
fn a_call_chain_takes_the_place_of_a_dump() {
    let kept = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_WEIGHT;
    let dump = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    let [from, to] =
        [kept | dump, kept].map(|fields| layout(ByteOrder::NATIVE, fields, |attr| attr.sample_regs_user = 1));
    let fields = SampleBuilder::new().cpu_mode(CpuMode::User).thread(1, 2).time(3).raw(b"abcd").weight(4);
    let (mut before, mut after, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    fields.user_registers(RegisterAbi::Bits64, &[5]).user_stack(&[6; 512]).encode(&from, &mut before).unwrap();
    let sample = RawRecord::new(&before, &from).unwrap().as_sample().unwrap().unwrap();
    SampleBuilder::from(sample).callchain(&[7, 8]).encode(&to, &mut after).unwrap();
    fields.callchain(&[7, 8]).encode(&to, &mut expected).unwrap();
    assert_eq!(after, expected);
}

#[test]
fn records_of_every_type_come_back() {
    let words = Words::new(&[7; 32], ByteOrder::Little);
    let map = Mmap { pid: 1, tid: 2, address: 3, length: 4, offset: 5, path: b"/a/\xff", ..Mmap::default() };
    let inode = FileId::Inode { major: 1, minor: 2, inode: 3, generation: 4 };
    let task = Task { pid: 1, parent_pid: 2, tid: 3, parent_tid: 4, time: 5, synthesized: true };
    let throttle = Throttle { time: 1, id: 2, stream_id: 3 };
    let mut records = vec![
        Record::Mmap(map),
        Record::Mmap(Mmap { file: inode, protection: 5, flags: 2, executable: true, cpu_mode: CpuMode::User, ..map }),
        Record::Mmap(Mmap { file: FileId::BuildId(&[9; 16]), ..map }),
        Record::Comm(Comm { pid: 1, tid: 2, name: b"8 bytes!", exec: true }),
        Record::Fork(task),
        Record::Exit(task),
        Record::Lost(Lost { id: 1, count: 2 }),
        Record::LostSamples(3),
        Record::Throttle(throttle),
        Record::Unthrottle(throttle),
        Record::Aux(Aux { offset: 1, size: 2, flags: 3 }),
        Record::ItraceStart(ItraceStart { pid: 1, tid: 2 }),
        Record::Switch(Switch { out: true, preempted: false, other: None }),
        Record::Switch(Switch { out: true, preempted: true, other: Some(crate::Thread { pid: 1, tid: 2 }) }),
        Record::Namespaces(Namespaces { pid: 1, tid: 2, links: words }),
        Record::Ksymbol(Ksymbol { address: 1, length: 2, kind: KsymbolKind::Bpf, unregistered: true, name: b"f" }),
        Record::Bpf(Bpf { action: BpfAction::Other(9), flags: 1, id: 2, tag: *b"12345678" }),
        Record::Cgroup(Cgroup { id: 1, path: b"/" }),
        Record::TextPoke(TextPoke { address: 1, old: b"ab", new: b"cde" }),
        Record::AuxOutputHardwareId(4),
        Record::DeferredCallchain(DeferredCallchain { cookie: 1, callchain: Callchain::new(words, CpuMode::User) }),
    ];
    let counts = Counts::new(&[3; 8], &Layout::default()).unwrap();
    records.push(Record::Read(Read { pid: 1, tid: 2, counts }));
    let id = SampleId { pid: Some(1), tid: Some(2), time: Some(3), id: Some(4), stream_id: Some(5), cpu: Some(6) };
    let mut random = Random(2);
    let mut kinds = std::collections::BTreeSet::new();
    for _ in 0..200 {
        let fields = random.word() % PERF_SAMPLE_MAX;
        let layout = layout(*random.pick(&ORDERS), fields, |attr| attr.set_sample_id_all(true));
        for record in &records {
            let mut bytes = Vec::new();
            record.encode(&layout, &id, &mut bytes).unwrap();
            let owned = RawRecord::new(&bytes, &layout).unwrap().to_owned();
            assert_eq!((owned.parse().as_ref(), bytes.len() % 8), (Ok(record), 0));
            let got = owned.raw().sample_id();
            assert_eq!(got.time, id.time.filter(|_| fields & PERF_SAMPLE_TIME != 0));
            assert_eq!(got.tid, id.tid.filter(|_| fields & PERF_SAMPLE_TID != 0));
            assert_eq!(got.cpu, id.cpu.filter(|_| fields & PERF_SAMPLE_CPU != 0));
            assert_eq!(got.stream_id, id.stream_id.filter(|_| fields & PERF_SAMPLE_STREAM_ID != 0));
            assert_eq!(got.id, id.id.filter(|_| fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) != 0));
            kinds.insert(owned.raw().kind().0);
        }
    }
    assert!(kinds.into_iter().eq((1..PERF_RECORD_MAX).filter(|&kind| kind != PERF_RECORD_SAMPLE)));
}

#[test]
fn arbitrary_bytes_never_panic() {
    let mut random = Random(3);
    let mut decoded = 0;
    for _ in 0..20_000 {
        let fields = random.word() & random.word();
        let layout = any_layout(&mut random, fields).with_byte_order(ByteOrder::Little);
        let mut bytes = Vec::new();
        for _ in 0..=random.below(40) {
            // Small numbers pass for counts, and so lead further in.
            let word = if random.below(8) == 0 { random.word() >> random.below(64) } else { random.word() % 9 };
            bytes.extend(word.to_le_bytes());
        }
        let kind = if random.below(2) == 0 { 9 } else { random.below(26) as u64 };
        let size = (bytes.len() - random.below(3)) as u64;
        bytes[..8].copy_from_slice(&(kind | random.word() >> 48 << 32 | size << 48).to_le_bytes());
        let Ok(raw) = RawRecord::new(&bytes, &layout) else { continue };
        let id = raw.sample_id();
        if let Ok(record) = raw.parse() {
            decoded += usize::from(!format!("{record:?}").is_empty());
            let fields = random.word();
            _ = record.encode(&any_layout(&mut random, fields), &id, &mut Vec::new());
        }
    }
    assert!((5000..19_000).contains(&decoded), "{decoded} decoded, so one kind of path was hardly tried");
}
