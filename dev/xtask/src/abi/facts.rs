//! What `perfuse-sys` claims, as C constants and the bytes that they should compile to.

use perfuse_sys::{Arch, ByteOrder, perf_branch_entry, perf_event_attr, tables};

pub(super) struct Fact {
    pub(super) c_type: &'static str,
    /// An initializer.
    pub(super) value: String,
    pub(super) bytes: Vec<u8>,
}

/// A name without the underscore that keeps it from being a Rust keyword.
pub(super) fn c_name(name: &str) -> &str {
    name.trim_end_matches('_')
}

pub(super) fn of(arch: Arch, order: ByteOrder) -> Vec<Fact> {
    let number = |value: String, expected: u64| Fact { c_type: "__u64", value, bytes: stored(expected, 8, order) };
    let mut facts = vec![
        number("__NR_perf_event_open".into(), arch.syscall_number().into()),
        number("sizeof(void *)".into(), arch.pointer_size() as u64),
    ];
    facts.extend(tables::constants(arch).map(|(name, value)| number(name.into(), value)));
    for layout in tables::LAYOUTS {
        let c_type = layout.name;
        facts.push(number(format!("sizeof({c_type})"), layout.size as u64));
        for &(field, offset, size) in layout.fields.iter().copied().flatten() {
            // C has no name for a word of bit fields; theirs pin it down.
            if field == "flags" {
                continue;
            }
            let field = c_name(field);
            facts.push(number(format!("__builtin_offsetof({c_type}, {field})"), offset as u64));
            if size > 0 {
                facts.push(number(format!("sizeof((({c_type} *)0)->{field})"), size as u64));
            }
        }
        bit_fields(layout, order, &mut facts);
    }
    facts.extend(converted(order));
    facts
}

/// Each bit field by itself, set to 1 for its lowest bit and to all ones for its width.
fn bit_fields(layout: &tables::Layout, order: ByteOrder, facts: &mut Vec<Fact>) {
    for &(word, fields) in layout.words {
        let &(_, offset, size) = layout.fields[0].iter().find(|field| field.0 == word).expect("the word is a field");
        for &(field, position, width) in fields {
            let shift =
                if layout.fixed_bits { position } else { order.bit_field_shift(size as u32 * 8, position, width) };
            for value in [1, (1 << width) - 1].into_iter().take(width as usize) {
                let mut bytes = vec![0; layout.size];
                bytes[offset..offset + size].copy_from_slice(&stored(value << shift, size, order));
                facts.push(Fact { c_type: layout.name, value: format!("{{ .{} = {value}u }}", c_name(field)), bytes });
            }
        }
    }
}

/// Values that go through the accessors and the conversions between byte orders.
fn converted(order: ByteOrder) -> [Fact; 2] {
    let mut attr = perf_event_attr::new(4, 0x0102_0304_0506_0708);
    attr.set_exclude_kernel(true);
    attr.set_precise_ip(2);
    attr.set_defer_output(true);
    attr.set_aux_pause(true);
    (attr.clockid, attr.sample_max_stack, attr.sample_simd_pred_reg_user) = (-2, 0x0a0b, 0x0c0d_0e0f);
    let attr_value = "{ .type = 4, .size = sizeof(struct perf_event_attr), .config = 0x0102030405060708, \
        .exclude_kernel = 1, .precise_ip = 2, .defer_output = 1, .aux_pause = 1, .clockid = -2, \
        .sample_max_stack = 0x0a0b, .sample_simd_pred_reg_user = 0x0c0d0e0f }";

    let mut branch = perf_branch_entry { from: 1, to: 2, flags: 0 };
    branch.set_predicted(true);
    branch.set_cycles(0x1234);
    branch.set_type(13);
    branch.set_priv(3);
    let branch_value = "{ .from = 1, .to = 2, .predicted = 1, .cycles = 0x1234, .type = 13, .priv = 3 }";
    let branch_bytes = branch.to_words(order).into_iter().flat_map(|word| stored(word, 8, order)).collect();
    [
        Fact { c_type: "struct perf_event_attr", value: attr_value.into(), bytes: attr.to_bytes(order).into() },
        Fact { c_type: "struct perf_branch_entry", value: branch_value.into(), bytes: branch_bytes },
    ]
}

fn stored(value: u64, size: usize, order: ByteOrder) -> Vec<u8> {
    match order {
        ByteOrder::Little => value.to_le_bytes()[..size].into(),
        ByteOrder::Big => value.to_be_bytes()[8 - size..].into(),
    }
}
