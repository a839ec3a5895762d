//! Recordings hold these bytes, so they must be read for ever.

use super::Carried;
use super::decode::DAMAGED;
use crate::files::Stamp;
use crate::jit::JitFunction;

const VERSION_1: &[u8] = b"names\x01\x04\x05inner\x03a.c\x05outer\x03hot\x01\x05/app\0\x01\
    \x01\x80\x20\x10\x02\x01\x02\x07\x03\x00\x00\x01\x40\x08\x09\x00\x04";

const VERSION_2: &[u8] = b"names\x02\x06\x05inner\x03a.c\x05outer\x09_Z5outeri\x04twin\x03hot\x01\x05/app\0\x01\
    \x02\xab\xcd\x64\x05\x01\xe8\x07\
    \x02\x01\x00\x02\x06\x00\x03\x04\x02\x14\x01\xf0\x1f\x30\x01\x05\
    \x01\x80\x20\x02\x00\x02\x07\x01\x00\x00\
    \x01\x80\x40\x20\
    \x01\x02\x100123456789abcdef\
    \x01\x40\x08\x09\x00\x06";

#[test]
fn both_versions_have_names_lines_and_jit_code() {
    for bytes in [VERSION_1, VERSION_2] {
        let carried = Carried::decode(bytes).unwrap();
        let module = &carried.modules[&b"/app\0"[..]];
        let symbol = &module.symbols[&0x1000];
        assert_eq!((&**symbol.name(), symbol.offset(), module.had_file), ("outer", 16, true));
        assert_eq!(symbol.function().range().unwrap().start, 0xff0);
        let inner = &symbol.frames[0];
        assert_eq!((&**inner.name(), inner.file.as_deref(), inner.line), ("inner", Some("a.c"), Some(7)));
        assert!(inner.function.is_inlined());
        let hot = JitFunction { start: 0x40, end: 0x48, time: 9, order: 0, name: "hot" };
        assert_eq!(module.jit.as_ref().unwrap().functions().collect::<Vec<_>>(), [hot]);
    }
}

#[test]
fn version_2_has_what_tells_functions_and_files_apart() {
    let carried = Carried::decode(VERSION_2).unwrap();
    let module = &carried.modules[&b"/app\0"[..]];
    assert_eq!(module.build_id, Some(vec![0xab, 0xcd]));
    assert_eq!(module.stamp, Some(Stamp { len: 100, modified: 5 }));
    assert_eq!(module.owners, [1000]);
    let outer = module.symbols[&0x1000].function();
    assert_eq!((&*outer.full_name(), outer.line(), outer.range()), ("outer(int)", Some(20), Some(0xff0..0x1020)));
    assert_eq!(outer.folded(), ["twin".into()]);
    assert_eq!([0x201f, 0x2020].map(|offset| module.unnamed_function(offset)), [Some(0x2000..0x2020), None]);
    assert_eq!(&module.sources["a.c"], b"0123456789abcdef");
    assert_eq!(carried.encode(), VERSION_2);
}

#[test]
fn damage_is_an_error() {
    for bytes in [VERSION_1, VERSION_2] {
        for len in 0..bytes.len() {
            assert_eq!(Carried::decode(&bytes[..len]).unwrap_err(), DAMAGED);
        }
    }
    assert!(Carried::decode(b"names\x01\xff\xff\xff\xff\xff\xff\xff\x7f").is_err());
    assert!(Carried::decode(b"names\x03").unwrap_err().to_string().contains("version 3"));
}
