//! The section that holds the formats of tracepoints, laid out like the start of a trace-cmd file.

use std::collections::{BTreeMap, HashMap};

use perfuse_records::ByteOrder;
use perfuse_records::tracepoint::Format;

use crate::Header;
use crate::codec::{Input, Output};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";
/// No subsystem's name is longer: it is that of a folder.
const MAX_SYSTEM: usize = 255;

/// Adds each format with its subsystem, by id.
pub(super) fn read(data: &[u8], formats: &mut HashMap<u64, (String, Format)>) -> Option<()> {
    let mut at = Input::new(data.strip_prefix(MAGIC)?, ByteOrder::Little);
    let _version = at.c_string()?;
    // The byte order, the size of a long and the size of a page.
    if at.bytes(6)?[0] != 0 {
        at.order = ByteOrder::Big;
    }
    for _header_page_and_header_event in 0..2 {
        at.c_string()?;
        at.block()?;
    }
    let mut system = |at: &mut Input<'_>, name: &str| {
        for _ in 0..at.u32()? {
            if let Ok(format) = Format::parse(&String::from_utf8_lossy(at.block()?)) {
                formats.insert(format.id(), (name.to_owned(), format));
            }
        }
        Some(())
    };
    system(&mut at, "ftrace")?;
    for _ in 0..at.u32()? {
        let name = at.c_string().filter(|name| name.len() <= MAX_SYSTEM)?;
        system(&mut at, &name)?;
    }
    Some(())
}

/// Writes nothing if no event has a format.
pub(super) fn write(header: &Header, out: &mut Output) {
    let mut systems = BTreeMap::<&str, BTreeMap<u64, &str>>::new();
    for event in &header.events {
        if let Some(format) = &event.format {
            let system = event.name.split_once(':').map_or("unknown", |parts| parts.0);
            systems.entry(system).or_default().insert(format.id(), format.text());
        }
    }
    if systems.is_empty() {
        return;
    }
    let long = header.architecture().map_or(8, |arch| arch.pointer_size());
    // Readers take the size of the kernel's long from this description of an ftrace page, and need no more of it.
    let page = format!(
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
         \tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n\
         \tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n\
         \tfield: char data;\toffset:{};\tsize:{};\tsigned:1;\n",
        8 + long,
        4088 - long
    );
    out.raw(MAGIC).raw(b"0.6\0").raw(&[u8::from(header.byte_order == ByteOrder::Big), long as u8]).u32(4096);
    out.raw(b"header_page\0").block(page.as_bytes()).raw(b"header_event\0").block(b"");
    out.count(0).count(systems.len());
    for (system, formats) in systems {
        out.raw(system.as_bytes()).raw(&[0]).count(formats.len());
        for text in formats.values() {
            out.block(text.as_bytes());
        }
    }
    // No kernel symbols, printk formats or command names.
    out.u32(0).u32(0).u64(0);
}
