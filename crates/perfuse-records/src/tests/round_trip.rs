//! What is encoded decodes the same, in either byte order, and no bytes cause a panic.

use perfuse_sys::{ByteOrder, *};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::cell::Cell;

use super::{ORDERS, any_order, layout, seeded};
use crate::*;

prop_compose! {
    /// A sample of it has three registers of each kind.
    fn any_layout()(
        order in any_order(),
        sample_type in prop::bits::u64::masked(PERF_SAMPLE_MAX - 1),
        read_format in 0..PERF_FORMAT_MAX,
        branch_sample_type in 0..PERF_SAMPLE_BRANCH_MAX,
        register_shift in 0..59u32,
        sample_id_all in any::<bool>(),
    ) -> Layout {
        layout(order, sample_type, |attr| {
            attr.read_format = read_format;
            attr.branch_sample_type = branch_sample_type;
            attr.sample_regs_user = 0b10101u64 << register_shift;
            attr.sample_regs_intr = 0b111u64 << register_shift;
            attr.set_sample_id_all(sample_id_all);
        })
    }
}

/// What the fields of a record are filled from.
#[derive(Clone, Debug)]
struct Fields {
    numbers: [u64; 16],
    chain: Vec<u64>,
    raw: Vec<u8>,
    stack: Vec<u8>,
    aux: Vec<u8>,
    branches: usize,
    name: Vec<u8>,
}

prop_compose! {
    fn any_fields()(
        numbers in any::<[u64; 16]>(),
        chain in vec(any::<u64>(), 0..16),
        raw in (any::<[u8; 4]>(), vec(any::<[u8; 8]>(), 0..3)),
        stack in vec(any::<u8>(), 0..30),
        aux in vec(any::<[u8; 8]>(), 0..3),
        branches in 0..3usize,
        name in vec(1..=u8::MAX, 0..20),
    ) -> Fields {
        // The kernel pads raw data so that it ends on a word, together with its 32-bit size.
        let raw = [&raw.0[..], raw.1.as_flattened()].concat();
        Fields { numbers, chain, raw, stack, aux: aux.concat(), branches, name }
    }
}

/// Decodes a record, and encodes it for another layout.
fn recode(bytes: &[u8], from: &Layout, to: &Layout) -> Vec<u8> {
    let raw = RawRecord::new(bytes, from).unwrap();
    let mut recoded = Vec::new();
    raw.parse().unwrap().encode(to, &raw.sample_id(), &mut recoded).unwrap();
    recoded
}

fn assert_survives_the_other_order(bytes: &[u8], layout: &Layout) {
    let swapped = layout.with_byte_order(layout.byte_order().swapped());
    assert_eq!(recode(&recode(bytes, layout, &swapped), &swapped, layout), bytes, "{layout:?}");
}

fn check_sample(layout: &Layout, fields: &Fields) {
    let sample_type = layout.sample_type();
    let n = fields.numbers;
    let branches: Vec<_> = (0..fields.branches).map(|at| Branch::new(n[at], n[at + 1], n[at + 2] >> 31)).collect();
    let count = n[15].to_ne_bytes();

    let mut bytes = Vec::new();
    SampleBuilder::new()
        .cpu_mode(CpuMode::Kernel)
        .thread(n[0] as u32, n[1] as u32)
        .cpu(n[2] as u32)
        .ip(n[3])
        .time(n[4])
        .address(n[5])
        .id(n[6])
        .stream_id(n[7])
        .period(n[8])
        .counts(Counts::new(&count, &Layout::default()).unwrap())
        .callchain(&fields.chain)
        .raw(&fields.raw)
        .branches(&branches)
        .user_stack(&fields.stack)
        .aux(&fields.aux)
        .user_registers(RegisterAbi::Bits64, &n[..3])
        .interrupt_registers(RegisterAbi::Bits32, &n[3..6])
        .weight(n[9] >> 32)
        .data_source(n[10])
        .transaction(n[11])
        .physical_address(n[12])
        .cgroup(n[13])
        .data_page_size(n[14])
        .code_page_size(n[15])
        .encode(layout, &mut bytes)
        .unwrap();
    assert_eq!(bytes.len() % 8, 0);

    let it = RawRecord::new(&bytes, layout).unwrap().as_sample().unwrap().unwrap();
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
        PERF_SAMPLE_CALLCHAIN => it.callchain().map(|chain| chain.iter().collect()), fields.chain.clone();
        PERF_SAMPLE_RAW => it.raw(), &fields.raw[..];
        PERF_SAMPLE_BRANCH_STACK => it.branches().map(|all| all.iter().map(plain).collect()),
            branches.iter().copied().map(plain).collect::<Vec<_>>();
        PERF_SAMPLE_REGS_USER => it.user_registers().map(values), n[..3].to_vec();
        PERF_SAMPLE_STACK_USER => it.user_stack(), &fields.stack[..];
        PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT => it.weight().map(|weight| weight.value()), n[9] >> 32;
        PERF_SAMPLE_DATA_SRC => it.data_source().map(|source| source.bits()), n[10];
        PERF_SAMPLE_TRANSACTION => it.transaction().map(|abort| abort.bits()), n[11];
        PERF_SAMPLE_REGS_INTR => it.interrupt_registers().map(values), n[3..6].to_vec();
        PERF_SAMPLE_PHYS_ADDR => it.physical_address(), n[12];
        PERF_SAMPLE_CGROUP => it.cgroup(), n[13];
        PERF_SAMPLE_DATA_PAGE_SIZE => it.data_page_size(), n[14];
        PERF_SAMPLE_CODE_PAGE_SIZE => it.code_page_size(), n[15];
        PERF_SAMPLE_AUX => it.aux(), &fields.aux[..];
    }

    assert_survives_the_other_order(&bytes, layout);
}

/// One of each shape of record but the sample.
fn other_records<'a>(fields: &'a Fields, word_bytes: &'a [u8; 32]) -> Vec<Record<'a>> {
    let [a, b, c, d, e, flags, ..] = fields.numbers;
    let [pid, tid, parent_pid, parent_tid] = [a, b, c, d].map(|number| (number >> 32) as u32);
    let name = &fields.name[..];
    let flag = flags & 1 == 1;
    let words = Words::new(word_bytes, ByteOrder::Little);
    let map = Mmap { pid, tid, address: a, length: b, offset: c, executable: flag, path: name, ..Mmap::default() };
    let inode = FileId::Inode { major: parent_pid, minor: parent_tid, inode: d, generation: e };
    let task = Task { pid, parent_pid, tid, parent_tid, time: e, synthesized: flag };
    let throttle = Throttle { time: a, id: b, stream_id: c };
    vec![
        Record::Mmap(map),
        Record::Mmap(Mmap { file: inode, protection: 5, flags: 2, cpu_mode: CpuMode::User, ..map }),
        Record::Mmap(Mmap { file: FileId::BuildId(&word_bytes[..1 + e as usize % 20]), ..map }),
        Record::Comm(Comm { pid, tid, name, exec: flag }),
        Record::Fork(task),
        Record::Exit(task),
        Record::Lost(Lost { id: a, count: b }),
        Record::LostSamples(a),
        Record::Throttle(throttle),
        Record::Unthrottle(throttle),
        Record::Read(Read { pid, tid, counts: Counts::new(&word_bytes[..8], &Layout::default()).unwrap() }),
        Record::Aux(Aux { offset: a, size: b, flags }),
        Record::ItraceStart(ItraceStart { pid, tid }),
        Record::Switch(Switch { out: flag, preempted: false, other: None }),
        Record::Switch(Switch { out: true, preempted: flag, other: Some(Thread { pid, tid }) }),
        Record::Namespaces(Namespaces { pid, tid, links: words }),
        Record::Ksymbol(Ksymbol { address: a, length: pid, kind: KsymbolKind::Bpf, unregistered: flag, name }),
        Record::Bpf(Bpf { action: BpfAction::Other(9), flags: flags as u16, id: pid, tag: a.to_le_bytes() }),
        Record::Cgroup(Cgroup { id: a, path: name }),
        Record::TextPoke(TextPoke { address: a, old: name, new: &fields.stack }),
        Record::AuxOutputHardwareId(a),
        Record::DeferredCallchain(DeferredCallchain { cookie: a, callchain: Callchain::new(words, CpuMode::User) }),
    ]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn samples_of_any_layout_come_back(layout in any_layout(), fields in any_fields()) {
        check_sample(&layout, &fields);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn records_of_every_type_come_back(
        order in any_order(),
        sample_type in prop::bits::u64::masked(PERF_SAMPLE_MAX - 1),
        fields in any_fields(),
        word_bytes in any::<[u8; 32]>(),
    ) {
        let layout = layout(order, sample_type, |attr| attr.set_sample_id_all(true));
        let given = |bits: u64, index: usize| (sample_type & bits != 0).then_some(fields.numbers[index]);
        let id = SampleId {
            pid: given(PERF_SAMPLE_TID, 10).map(|pid| pid as u32),
            tid: given(PERF_SAMPLE_TID, 11).map(|tid| tid as u32),
            time: given(PERF_SAMPLE_TIME, 12),
            id: given(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, 13),
            stream_id: given(PERF_SAMPLE_STREAM_ID, 14),
            cpu: given(PERF_SAMPLE_CPU, 15).map(|cpu| cpu as u32),
        };
        let mut kinds = std::collections::BTreeSet::new();
        for record in other_records(&fields, &word_bytes) {
            let mut bytes = Vec::new();
            record.encode(&layout, &id, &mut bytes).unwrap();
            let owned = RawRecord::new(&bytes, &layout).unwrap().to_owned();
            prop_assert_eq!(owned.parse(), Ok(record));
            prop_assert_eq!(owned.raw().sample_id(), id);
            prop_assert_eq!(bytes.len() % 8, 0);
            assert_survives_the_other_order(&bytes, &layout);
            kinds.insert(owned.raw().kind().0);
        }
        prop_assert!(kinds.into_iter().eq((1..PERF_RECORD_MAX).filter(|&kind| kind != PERF_RECORD_SAMPLE)));
    }
}

#[test]
fn samples_of_all_leading_fields_and_all_pairs_come_back() {
    let fields = Fields {
        numbers: std::array::from_fn(|index| 0x0102_0304_0506_0708 * (index as u64 + 1)),
        chain: vec![1, 2],
        raw: b"abcd".into(),
        stack: b"odd".into(),
        aux: b"one word".into(),
        branches: 2,
        name: Vec::new(),
    };
    let leading = (0..1 << 10).flat_map(|low| [low, low | PERF_SAMPLE_IDENTIFIER]);
    let pairs = (0..25).flat_map(|first| (0..=first).map(move |second| 1 << first | 1 << second));
    for sample_type in leading.chain(pairs) {
        for order in ORDERS {
            let layout = layout(order, sample_type, |attr| {
                attr.sample_regs_user = 0b10101;
                attr.sample_regs_intr = 0b111;
            });
            check_sample(&layout, &fields);
        }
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
fn any_bytes_are_refused_or_decode_to_a_record_that_comes_back() {
    const CASES: u32 = 4000;
    // Small numbers pass for counts, and so lead further in.
    let word = (any::<u64>(), 0..512u32).prop_map(|(word, shift)| word.checked_shr(shift).unwrap_or(word % 9));
    let kind = prop_oneof![Just(PERF_RECORD_SAMPLE), 0..26u32];
    let input = (any_layout(), any_layout(), kind, any::<u16>(), vec(word, 0..40), 0..3u16);
    let decoded = Cell::new(0);
    let verdict = TestRunner::new(seeded(CASES)).run(&input, |(layout, other_layout, kind, misc, words, cut)| {
        let layout = layout.with_byte_order(ByteOrder::Little);
        let size = 8 * (words.len() as u16 + 1) - cut;
        let mut bytes = [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &size.to_le_bytes()].concat();
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let Ok(raw) = RawRecord::new(&bytes, &layout) else { return Ok(()) };
        let id = raw.sample_id();
        let Ok(record) = raw.parse() else { return Ok(()) };
        decoded.set(decoded.get() + 1);
        assert!(!format!("{record:?}").is_empty());
        for layout in [layout, other_layout] {
            let mut once = Vec::new();
            if record.encode(&layout, &id, &mut once).is_ok() {
                prop_assert_eq!(recode(&once, &layout, &layout), once);
            }
        }
        Ok(())
    });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
    let decoded = decoded.get();
    assert!((CASES / 5..CASES * 19 / 20).contains(&decoded), "{decoded} decoded, so one kind of path was hardly tried");
}
