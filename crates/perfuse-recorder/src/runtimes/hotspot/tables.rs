//! The tables in which the JVM describes its own types to debuggers (VMStructs).

use super::bytes::Fields;
use crate::runtimes::{Image, Memory};
use rustc_hash::FxHashMap;

const PREFIX: &str = "gHotSpotVM";
const MAX_ENTRIES: u64 = 8192;
const MAX_ENTRY_SIZE: usize = 256;
const MAX_NAME: usize = 128;

/// The addresses of the variables that lead to the tables, by their names without the common prefix.
#[derive(Debug)]
pub(super) struct Exports(FxHashMap<String, u64>);

impl Exports {
    pub(super) fn of(image: &Image<'_>) -> Self {
        let exports = image.exports(PREFIX);
        Self(exports.iter().map(|export| (export.name[PREFIX.len()..].into(), image.address_of(export))).collect())
    }

    fn value(&self, memory: &Memory, name: &str) -> Option<u64> {
        memory.u64(*self.0.get(name)?)
    }
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// By `Type::field`, the offset of a field or the address of a static one. By `Type`, its size.
    values: FxHashMap<String, u64>,
}

impl Tables {
    /// `None` until the library's constructors have run.
    pub(super) fn read(memory: &Memory, exports: &Exports) -> Option<Self> {
        let column = |name: &str| usize::try_from(exports.value(memory, name)?).ok();
        let mut tables = Self::default();

        let field = column("StructEntryFieldNameOffset")?;
        let is_static = column("StructEntryIsStaticOffset")?;
        let offset = column("StructEntryOffsetOffset")?;
        let address = column("StructEntryAddressOffset")?;
        for (owner, entry) in entries(memory, exports, "Struct")? {
            let value = entry.u64(if entry.u32(is_static)? == 0 { offset } else { address })?;
            tables.values.insert(format!("{owner}::{}", name_at(memory, entry.u64(field)?)?), value);
        }

        let size = column("TypeEntrySizeOffset")?;
        for (name, entry) in entries(memory, exports, "Type")? {
            tables.values.insert(name, entry.u64(size)?);
        }
        Some(tables)
    }

    /// The offset of a field, or the size of a type.
    pub(super) fn offset(&self, name: &str) -> Option<usize> {
        self.values.get(name).and_then(|&value| u16::try_from(value).ok()).map(usize::from)
    }

    /// The address of a static field.
    pub(super) fn address(&self, name: &str) -> Option<u64> {
        self.values.get(name).copied()
    }
}

/// The entries of a table, each with the name of its type. The last has none.
fn entries(memory: &Memory, exports: &Exports, table: &str) -> Option<Vec<(String, Fields)>> {
    let start = exports.value(memory, &format!("{table}s"))?;
    let stride = exports.value(memory, &format!("{table}EntryArrayStride"))?;
    let type_name = usize::try_from(exports.value(memory, &format!("{table}EntryTypeNameOffset"))?).ok()?;
    let size = usize::try_from(stride).ok().filter(|&size| size <= MAX_ENTRY_SIZE)?;
    let mut entries = Vec::new();
    for index in 0..MAX_ENTRIES {
        let entry = Fields::read(memory, start.wrapping_add(index * stride), size)?;
        match entry.u64(type_name)? {
            0 => return Some(entries),
            name => entries.push((name_at(memory, name)?, entry)),
        }
    }
    None
}

fn name_at(memory: &Memory, address: u64) -> Option<String> {
    String::from_utf8(memory.c_string(address, MAX_NAME)?).ok()
}
