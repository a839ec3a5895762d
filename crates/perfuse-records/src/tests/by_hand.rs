//! Records that are spelled out word by word from the kernel's header, so that the encoder cannot hide a mistake.

use std::time::Duration;

use perfuse_sys::{ByteOrder, *};

use super::{ORDERS, layout};
use crate::memory::{DataSource, Hops, Level, Region};
use crate::*;

fn record(order: ByteOrder, kind: u32, misc: u16, words: &[u64]) -> Vec<u8> {
    let size = 8 + 8 * words.len() as u64;
    let (kind, misc) = (u64::from(kind), u64::from(misc));
    let big = order == ByteOrder::Big;
    let header = if big { kind << 32 | misc << 16 | size } else { kind | misc << 32 | size << 48 };
    [header].iter().chain(words).flat_map(|word| if big { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
}

/// The word that holds two 32-bit numbers in this order.
fn pair(order: ByteOrder, first: u64, second: u64) -> u64 {
    if order == ByteOrder::Big { first << 32 | second } else { first | second << 32 }
}

fn sample<'a>(bytes: &'a [u8], layout: &'a Layout) -> Sample<'a> {
    RawRecord::new(bytes, layout).unwrap().as_sample().unwrap().unwrap()
}

#[test]
fn every_field_is_in_the_kernels_order() {
    for order in ORDERS {
        let layout = layout(order, (PERF_SAMPLE_MAX - 1) & !PERF_SAMPLE_WEIGHT, |attr| {
            attr.read_format = PERF_FORMAT_MAX - 1;
            (attr.sample_regs_user, attr.sample_regs_intr) = (0b1_1000_0000, 1);
            attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_COUNTERS;
        });
        let parts: [&[u64]; 10] = [
            &[1, 2, pair(order, 3, 4), 5, 6, 1, 7, pair(order, 8, 0), 9],
            &[2, 10, 11, 12, 13, 14, 15, 16, 17],
            &[3, PERF_CONTEXT_USER, 18, 19],
            &[pair(order, 4, 0x14141414)],
            &[1, 21, 22, 23, 0, 24],
            &[2, 25, 26],
            &[16, u64::MAX, 0, 3],
            &[27 | 28 << 32 | 29 << 48, 30, 31 << 32 | 0x20],
            &[1, 32],
            &[33, 34, 35, 36, 8, 0],
        ];
        let bytes = record(order, 9, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, &parts.concat());
        let it = sample(&bytes, &layout);
        let words = [it.id(), it.ip(), it.time(), it.address(), it.stream_id(), it.period()];
        assert_eq!(words.map(Option::unwrap), [1, 2, 5, 6, 7, 9]);
        assert_eq!([it.pid(), it.tid(), it.cpu()].map(Option::unwrap), [3, 4, 8]);
        assert_eq!((it.cpu_mode(), it.is_exact_ip()), (CpuMode::User, true));

        let counts = it.counts().unwrap();
        assert_eq!(
            (counts.time_enabled(), counts.time_running()),
            (Some(Duration::from_nanos(10)), Some(Duration::from_nanos(11)))
        );
        let values: Vec<_> = counts.iter().map(|count| (count.value, count.id.unwrap(), count.lost.unwrap())).collect();
        assert_eq!(values, [(12, 13, 14), (15, 16, 17)]);
        assert!(it.callchain().unwrap().frames().eq([(CpuMode::User, 18), (CpuMode::User, 19)]));
        assert_eq!(it.raw(), Some(&[0x14; 4][..]));

        let branches = it.branches().unwrap();
        let branch = branches.iter().next().unwrap();
        assert_eq!(
            (branches.hardware_index(), branch.from(), branch.to(), branch.counters()),
            (Some(21), 22, 23, Some(24))
        );
        let registers = it.user_registers().unwrap();
        assert!(registers.named(Arch::X86_64).eq([("sp", 25), ("ip", 26)]));
        assert_eq!(
            (registers.by_name(Arch::X86_64, "ip"), registers.get(0), registers.get(64)),
            (Some(26), None, None)
        );
        assert_eq!((it.user_stack(), it.user_stack_capacity()), (Some(&[0xff; 3][..]), Some(16)));

        let weight = it.weight().unwrap();
        assert_eq!((weight.value(), weight.second(), weight.third()), (27, Some(28), Some(29)));
        assert_eq!(it.data_source().unwrap().bits(), 30);
        let transaction = it.transaction().unwrap();
        assert_eq!((transaction.abort_code(), transaction.is_conflict(), transaction.may_retry()), (31, true, false));
        let interrupt = it.interrupt_registers().unwrap();
        assert_eq!((interrupt.abi(), interrupt.get(0)), (RegisterAbi::Bits32, Some(32)));
        let late = [it.physical_address(), it.cgroup(), it.data_page_size(), it.code_page_size()];
        assert_eq!((late.map(Option::unwrap), it.aux()), ([33, 34, 35, 36], Some(&[0; 8][..])));
    }
}

#[test]
fn a_single_count_has_its_times_after_its_value() {
    let layout = layout(ByteOrder::Little, PERF_SAMPLE_READ, |attr| {
        attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
    });
    let bytes = record(ByteOrder::Little, 9, 0, &[5, 6, 7]);
    let counts = sample(&bytes, &layout).counts().unwrap();
    assert_eq!((counts.time_enabled(), counts.time_running()), (None, Some(Duration::from_nanos(6))));
    assert!(counts.iter().eq([CountValue { value: 5, id: None, lost: Some(7) }]));
}

#[test]
fn a_kernel_thread_has_neither_registers_nor_a_used_size() {
    let fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT;
    let layout = layout(ByteOrder::Little, fields, |attr| attr.sample_regs_user = 0xff);
    let bytes = record(ByteOrder::Little, 9, 0, &[0, 0, 77]);
    let it = sample(&bytes, &layout);
    assert_eq!((it.user_registers(), it.user_stack(), it.weight().unwrap().value()), (None, Some(&[][..]), 77));
}

#[test]
fn vector_registers_follow_the_others() {
    let layout = layout(ByteOrder::Big, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_WEIGHT, |attr| attr.sample_regs_user = 1);
    let bytes = record(ByteOrder::Big, 9, 0, &[2 | 4, 9, 2, 2, 1, 1, 10, 11, 12, 13, 14, 77]);
    let it = sample(&bytes, &layout);
    let registers = it.user_registers().unwrap();
    let list = |words: Words<'_>| words.iter().collect::<Vec<_>>();
    assert_eq!(registers.vectors().map(list).collect::<Vec<_>>(), [[10, 11], [12, 13]]);
    assert_eq!(registers.predicates().map(list).collect::<Vec<_>>(), [[14]]);
    assert_eq!((registers.abi(), it.weight().unwrap().value()), (RegisterAbi::Bits64, 77));
}

#[test]
fn an_empty_branch_stack_may_lack_its_index() {
    let layout = layout(ByteOrder::Little, PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT, |attr| {
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    });
    for (words, index) in [(&[0, 77][..], None), (&[0, 5, 77], Some(5))] {
        let bytes = record(ByteOrder::Little, 9, 0, words);
        let it = sample(&bytes, &layout);
        assert_eq!((it.branches().unwrap().hardware_index(), it.weight().unwrap().value()), (index, 77));
    }
}

#[test]
fn branch_flags_are_bit_fields_of_the_writers_order() {
    // Mispredicted, 0x1234 cycles, the extended kind 1, speculation 3, kernel.
    let little = 1 | 0x1234 << 4 | 15 << 20 | 3 << 24 | 1 << 26 | 2 << 30;
    let big = 1 << 63 | 0x1234 << 44 | 15 << 40 | 3 << 38 | 1 << 34 | 2 << 31;
    for (order, flags) in [(ByteOrder::Little, little), (ByteOrder::Big, big)] {
        let layout = layout(order, PERF_SAMPLE_BRANCH_STACK, |_| {});
        let bytes = record(order, 9, 0, &[1, 0, 0, flags]);
        let it = sample(&bytes, &layout).branches().unwrap().iter().next().unwrap();
        assert_eq!((it.is_mispredicted(), it.is_predicted(), it.cycles()), (true, false, Some(0x1234)));
        assert_eq!(it.kind(), BranchKind::DataFault);
        assert_eq!((it.speculation(), it.privilege()), (Speculation::CorrectPath, BranchPrivilege::Kernel));
    }
    let all_cycles = Branch::new(0, 0, 0xffff << 4 | 6 << 20);
    assert_eq!((all_cycles.kind(), all_cycles.cycles()), (BranchKind::Return, Some(0xffff)));
}

#[test]
fn the_parts_of_a_data_source_do_not_leak_into_each_other() {
    let level = |code: u64| DataSource::from_bits(code << 33).level();
    assert_eq!([1, 11, 12, 13, 14].map(level).map(Option::unwrap), {
        [Level::L1, Level::AnyCache, Level::FillBuffer, Level::Ram, Level::PersistentMemory]
    });
    assert_eq!([0, 15].map(level), [None, None]);
    let (remote, forwarded) = (DataSource::from_bits(1 << 37), DataSource::from_bits(1 << 38));
    assert_eq!((remote.is_remote(), remote.snoop().bits(), remote.level()), (true, 0, None));
    assert_eq!((forwarded.is_remote(), forwarded.snoop().is_forwarded()), (false, true));

    let all = DataSource::from_bits(u64::MAX);
    let widths =
        [all.operation().bits(), all.lookup().bits(), all.snoop().bits(), all.tlb().bits(), all.blocked().bits()];
    assert_eq!(widths, [0x1f, 0x3fff, 0x7f, 0x7f, 7]);
    let load = DataSource::from_bits(2 | 0x22 << 5 | 2 << 24 | 0x12 << 26 | 3 << 43 | 7 << 46);
    assert!(load.operation().is_load() && load.lookup().is_hit() && load.lookup().in_l2());
    assert!(load.is_locked() && load.tlb().in_l2() && load.tlb().is_hit());
    assert_eq!((load.hops(), load.region()), (Some(Hops::Socket), Some(Region::Mmio)));
}

#[test]
fn a_cookie_is_no_address() {
    let layout = layout(ByteOrder::Little, PERF_SAMPLE_CALLCHAIN, |_| {});
    let bytes = record(ByteOrder::Little, 9, 0, &[4, PERF_CONTEXT_KERNEL, 5, PERF_CONTEXT_USER_DEFERRED, 99]);
    let chain = sample(&bytes, &layout).callchain().unwrap();
    assert_eq!((chain.frames().collect::<Vec<_>>(), chain.deferred_cookie()), (vec![(CpuMode::Kernel, 5)], Some(99)));
}

#[test]
fn other_records_end_in_their_identity() {
    for order in ORDERS {
        let layout = layout(order, PERF_SAMPLE_MAX - 1, |attr| attr.set_sample_id_all(true));
        let words = [pair(order, 1, 2), pair(order, 3, 4), 5, pair(order, 6, 7), 8, 9, 10, pair(order, 11, 0), 9];
        let bytes = record(order, 7, 0, &words);
        let raw = RawRecord::new(&bytes, &layout).unwrap();
        let task = Task { pid: 1, parent_pid: 2, tid: 3, parent_tid: 4, time: 5, synthesized: false };
        assert_eq!(raw.parse(), Ok(Record::Fork(task)));
        let id =
            SampleId { pid: Some(6), tid: Some(7), time: Some(8), id: Some(9), stream_id: Some(10), cpu: Some(11) };
        assert_eq!(raw.sample_id(), id);

        for (kind, time) in [(63, Some(8)), (64, None)] {
            let bytes = record(order, kind, 0, &words);
            let raw = RawRecord::new(&bytes, &layout).unwrap();
            assert_eq!((raw.parse(), raw.time()), (Ok(Record::Unknown(raw)), time));
        }
    }
}

#[test]
fn sizes_and_counts_are_not_trusted() {
    let layout = layout(ByteOrder::Little, PERF_SAMPLE_CALLCHAIN, |_| {});
    assert_eq!(RawRecord::new(&[9, 0, 0, 0, 0, 0, 4, 0], &layout), Err(Error::BadSize(4)));
    assert_eq!(RawRecord::new(&[9, 0, 0, 0, 0, 0, 9, 0], &layout), Err(Error::Incomplete));
    for count in [2, 1 << 32, 1 << 61, u64::MAX] {
        let bytes = record(ByteOrder::Little, 9, 0, &[count, 1]);
        assert_eq!(RawRecord::new(&bytes, &layout).unwrap().parse(), Err(Error::Malformed(RecordType::SAMPLE)));
    }
}

#[test]
fn a_records_size_never_wraps() {
    let layout = layout(ByteOrder::Little, PERF_SAMPLE_CALLCHAIN, |_| {});
    let mut out = vec![1, 2, 3];
    assert_eq!(SampleBuilder::new().callchain(&[0; 8190]).encode(&layout, &mut out), Err(Error::TooLarge(65536)));
    assert_eq!(out, [1, 2, 3]);
    SampleBuilder::new().callchain(&[0; 8189]).encode(&layout, &mut out).unwrap();
    assert_eq!(sample(&out[3..], &layout).callchain().unwrap().len(), 8189);
}

#[test]
fn names_cannot_act_on_a_terminal() {
    let shown = Printable("a\u{1b}]0;x\u{7}\r\u{9b}\u{202e}é").to_string();
    assert_eq!(shown, r"a\x1b]0;x\x07\x0d\u{9b}\u{202e}é");
}
