//! Tracepoint formats.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{ORDERS, any_order, seeded};
use crate::ByteOrder;
use crate::tracepoint::{Format, Value};

const FORMAT: &str = "name: demo
ID: 321
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:short delta;\toffset:2;\tsize:2;\tsigned:1;
\tfield:char comm[TASK_COMM_LEN];\toffset:4;\tsize:4;\tsigned:1;
\tfield:const char * name;\toffset:8;\tsize:4;\tsigned:0;
\tfield:unsigned long args[2];\toffset:12;\tsize:8;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:1;
\tfield:__rel_loc u16[] ports;\toffset:24;\tsize:4;\tsigned:0;
\tfield:u8 tail[];\toffset:36;\tsize:0;\tsigned:0;

print fmt: \"field: %d\", REC->delta
";

#[test]
fn every_shape_of_field_is_decoded() {
    let format = Format::parse(FORMAT).unwrap();
    assert_eq!((format.name(), format.id(), format.fields().len()), ("demo", 321, 8));
    assert_eq!(format.field("args").unwrap().type_name(), "unsigned long[2]");
    for order in ORDERS {
        let number = |value: u32, size: usize| match order {
            ByteOrder::Little => value.to_le_bytes()[..size].to_vec(),
            ByteOrder::Big => value.to_be_bytes()[4 - size..].to_vec(),
        };
        let head =
            [number(321, 2), number(0xfffe, 2), b"s\x1b\0x".to_vec(), number(0xbeef, 4), number(1, 4), number(2, 4)];
        let references = [number(4 << 16 | 28, 4), number(4 << 16 | 4, 4)];
        let rest = [b"/ab\0".to_vec(), number(80, 2), number(443, 2), vec![0xa, 0xb]];
        let raw = [head.concat(), references.concat(), rest.concat()].concat();
        let shown: Vec<_> = format.decode(&raw, order).map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(shown.join(" "), r"delta=-2 comm=s\x1b name=0xbeef args=[1,2] path=/ab ports=[80,443] tail=0a0b");
        assert_eq!(format.field("path").unwrap().value(&raw[..30], order), None);
    }
}

#[test]
fn a_bad_format_names_its_fault() {
    assert!(Format::parse("ID: 1").unwrap_err().to_string().contains("`name:`"));
    assert!(Format::parse("name: a\nID: 1\nfield:int x; size:4;").unwrap_err().to_string().contains("field:int x"));
}

/// A field of one of C's integer types.
#[derive(Clone, Debug)]
struct Number {
    size: usize,
    signed: bool,
    /// Unused bytes before it.
    gap: usize,
    value: i64,
}

prop_compose! {
    fn any_number()(size in select(vec![1usize, 2, 4, 8]), signed in any::<bool>(), gap in 0..4usize, bits in any::<i64>())
    -> Number {
        let spare = 64 - 8 * size;
        Number { size, signed, gap, value: if signed { bits >> spare } else { (bits as u64 >> spare) as i64 } }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn numbers_and_text_are_read_where_their_format_puts_them(
        order in any_order(),
        numbers in vec(any_number(), 0..8),
        text in vec(1..=u8::MAX, 0..20),
    ) {
        let stored = |value: i64, size: usize| match order {
            ByteOrder::Little => value.to_le_bytes()[..size].to_vec(),
            ByteOrder::Big => value.to_be_bytes()[8 - size..].to_vec(),
        };
        let mut format = String::from("name: made\nID: 1\nformat:\n");
        let mut raw = Vec::new();
        let mut expected = Vec::new();
        for (index, &Number { size, signed, gap, value }) in numbers.iter().enumerate() {
            raw.resize(raw.len() + gap, 0xff);
            let offset = raw.len();
            format += &format!("\tfield:int n{index};\toffset:{offset};\tsize:{size};\tsigned:{};\n", u8::from(signed));
            raw.extend(stored(value, size));
            expected.push(if signed { Value::Signed(value) } else { Value::Unsigned(value as u64) });
        }
        format += &format!("\tfield:__data_loc char[] text;\toffset:{};\tsize:4;\tsigned:0;\n", raw.len());
        raw.extend(stored(((text.len() + 1) << 16 | (raw.len() + 4)) as i64, 4));
        raw.extend(text.iter().chain(&[0]));
        expected.push(Value::Text(&text));

        let format = Format::parse(&format).unwrap();
        prop_assert_eq!(format.decode(&raw, order).map(|(_, value)| value).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_changed_format_is_refused_or_shows_any_data_safely(
        changes in vec((0..FORMAT.len(), select(&['[', ']', ';', ':', ' ', '*', '0', '9', 'é', '\n'][..])), 1..4),
        raw in vec(any::<u8>(), 0..48),
        order in any_order(),
    ) {
        let mut text: Vec<char> = FORMAT.chars().collect();
        for (at, character) in changes {
            text[at] = character;
        }
        let shown: String = match Format::parse(&String::from_iter(text)) {
            Ok(format) => format.decode(&raw, order).map(|(_, value)| value.to_string()).collect(),
            Err(error) => error.to_string().replace('\t', " "),
        };
        prop_assert!(!shown.contains(char::is_control), "{:?}", shown);
    }
}
