//! Tracepoint formats.

use testkit::Random;

use super::ORDERS;
use crate::ByteOrder;
use crate::tracepoint::Format;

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

#[test]
fn changed_formats_never_panic() {
    let mut random = Random(4);
    let mut fields = 0;
    for _ in 0..2000 {
        let mut text: Vec<char> = FORMAT.chars().collect();
        for _ in 0..3 {
            let at = random.below(text.len());
            text[at] = *random.pick(&['[', ']', ';', ':', ' ', '*', '0', '9', 'é', '\n']);
        }
        if let Ok(format) = Format::parse(&text.into_iter().collect::<String>()) {
            let raw = random.bytes(40);
            fields += format.decode(&raw, ByteOrder::Big).filter(|(_, value)| !value.to_string().is_empty()).count();
        }
    }
    assert!(fields > 1000);
}
