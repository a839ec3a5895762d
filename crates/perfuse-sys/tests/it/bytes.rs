//! Conversions and tables, which are the same on every host.

use perfuse_sys::*;

#[testkit::test]
fn flags_are_where_each_byte_order_has_them() {
    let mut attr = perf_event_attr::new(PERF_TYPE_RAW, 0x01c2);
    attr.set_exclude_kernel(true);
    attr.set_precise_ip(2);
    attr.set_aux_resume(true);
    let (little, big) = (attr.to_bytes(ByteOrder::Little), attr.to_bytes(ByteOrder::Big));
    assert_eq!((&little[..4], &little[40..43], little[116]), (&[4, 0, 0, 0][..], &[0x20, 0, 1][..], 0x04));
    assert_eq!((&big[..4], &big[40..43], big[116]), (&[0, 0, 0, 4][..], &[0x04, 1, 0][..], 0x20));
}

#[testkit::test]
fn a_field_is_set_without_touching_its_neighbours() {
    for level in 0..=u8::MAX {
        let mut attr = perf_event_attr::default();
        attr.set_precise_ip(level);
        assert_eq!((attr.precise_ip(), attr.watermark(), attr.mmap_data()), (level & 3, false, false));
        attr.set_precise_ip(0);
        assert_eq!(attr.flags, 0);
    }
}

#[testkit::test]
fn any_bytes_survive_both_orders() {
    let mut random = testkit::Random(1);
    for _ in 0..50 {
        for order in [ByteOrder::Little, ByteOrder::Big] {
            let bytes = random.bytes(perf_event_attr::SIZE + 8);
            assert_eq!(perf_event_attr::from_bytes(&bytes, order).to_bytes(order), bytes[..perf_event_attr::SIZE]);
            let words = [random.word(), random.word(), random.word()];
            assert_eq!(perf_branch_entry::from_words(words, order).to_words(order), words);
        }
    }
}

#[testkit::test]
fn short_attributes_are_extended_and_the_smallest_size_is_found() {
    let short = perf_event_attr::from_bytes(&[0xff; 64], ByteOrder::Big);
    assert_eq!((short.config1, short.config2, short.min_size()), (u64::MAX, 0, 64));
    let mut attr = perf_event_attr::default();
    assert_eq!(attr.min_size(), 64);
    attr.sample_max_stack = 1;
    assert_eq!(attr.min_size(), 112);
    attr.config3 = 1;
    assert_eq!(attr.min_size(), 136);
    attr.sample_simd_regs_enabled = 1;
    assert_eq!(attr.min_size(), 176);
}

#[testkit::test]
fn registers_and_machines_are_found_by_name() {
    assert_eq!(Arch::X86_64.register_number("R8"), Some(16));
    assert_eq!(Arch::X86_64.general_registers(), 0xff_0fff);
    assert_eq!((Arch::Aarch64.register_name(46), Arch::Aarch64.register_name(33)), (Some("vg"), None));
    for &arch in Arch::ALL {
        assert_eq!(Arch::from_machine(arch.machine()).map(Arch::registers), Some(arch.registers()));
        for number in arch.stack_pointer().into_iter().chain(arch.instruction_pointer()) {
            assert_eq!(arch.general_registers() >> number & 1, 1, "{arch:?}");
        }
    }
}
