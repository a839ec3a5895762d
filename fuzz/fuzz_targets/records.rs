//! The input is a layout, a type and a record's body. What decodes must encode, and from then on come back the same.

#![no_main]

use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, Layout, RawRecord};
use perfuse_sys::perf_event_attr;
use std::hint::black_box;

fn encoded(bytes: &[u8], layout: &Layout) -> Option<Vec<u8>> {
    let (raw, mut out) = (RawRecord::new(bytes, layout).ok()?, Vec::new());
    let record = raw.parse().ok()?;
    black_box(format!("{record:?}"));
    record.encode(layout, &raw.sample_id(), &mut out).ok().map(|()| out)
}

fn check(input: &[u8]) -> Option<()> {
    let (&[a, b, c, d, read_format, branches, user, interrupt, flags, kind, misc], body) = input.split_first_chunk()?;
    let mut attr = perf_event_attr::default();
    attr.sample_type = u32::from_le_bytes([a, b, c, d]).into();
    (attr.read_format, attr.branch_sample_type) = (read_format.into(), u64::from(branches) << 12);
    (attr.sample_regs_user, attr.sample_regs_intr) = (user.into(), interrupt.into());
    attr.set_sample_id_all(flags & 1 != 0);
    let order = if flags & 2 != 0 { ByteOrder::Big } else { ByteOrder::Little };
    let layout = Layout::new(&attr).with_byte_order(order);

    let [low, high] = u16::try_from(body.len() + 8).ok()?.to_le_bytes();
    let header = match order {
        ByteOrder::Little => [kind, 0, 0, 0, flags >> 2, misc, low, high],
        ByteOrder::Big => [0, 0, 0, kind, misc, flags >> 2, high, low],
    };
    let once = encoded(&[&header, body].concat(), &layout)?;
    assert_eq!(encoded(&once, &layout), Some(once));
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check(input);
    if let Ok(format) = Format::parse(&format!("name: a\nID: 1\nfield:{}", String::from_utf8_lossy(input))) {
        format.decode(input, ByteOrder::Little).for_each(|(_, value)| _ = black_box(value.to_string()));
    }
});
