//! What DWARF says of a function beside its name: where it is defined, and its generic arguments.

use super::units::Slice;
use crate::demangle::Mangling;
use crate::symbol::Declaration;
use gimli::{AttributeValue, DebugInfoOffset, Dwarf, DwarfFileType, FileEntry, Unit, UnitHeader, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Damaged entries may refer to each other in a circle.
const MAX_REFERENCES: usize = 8;

/// The entry of a function, or of one inlined call of it.
#[derive(Clone, Copy)]
pub(super) struct Entry<'u, 'a> {
    pub(super) unit: UnitRef<'u, Slice<'a>>,
    pub(super) offset: UnitOffset,
}

/// Which entry an inlined call is a copy of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    /// A unit stays at its address for as long as its module's DWARF is loaded.
    InUnit {
        unit_address: usize,
        offset: usize,
    },
    InFile {
        home: Home,
        offset: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Main,
    /// The file that `dwz` makes.
    Shared,
}

#[derive(Default)]
pub(super) struct Declared {
    /// The name without its scope.
    name: Option<String>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
}

/// The units that entries of other units refer to, as they do after link-time optimization or `dwz`.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    headers: FxHashMap<Home, Vec<UnitHeader<Slice<'a>>>>,
    units: FxHashMap<(Home, usize), Option<Arc<Unit<Slice<'a>>>>>,
}

impl Entry<'_, '_> {
    pub(super) fn origin(self) -> Option<Origin> {
        let unit_address = std::ptr::from_ref(self.unit.unit).addr();
        match self.unit.entry(self.offset).ok()?.attr_value(gimli::DW_AT_abstract_origin)? {
            AttributeValue::UnitRef(offset) => Some(Origin::InUnit { unit_address, offset: offset.0 }),
            AttributeValue::DebugInfoRef(offset) => Some(Origin::InFile { home: Home::Main, offset: offset.0 }),
            AttributeValue::DebugInfoRefSup(offset) => Some(Origin::InFile { home: Home::Shared, offset: offset.0 }),
            _ => None,
        }
    }
}

impl Declared {
    /// The symbols of Rust's old scheme have none, but the name here does.
    pub(super) fn add_generic_arguments(&self, declaration: &mut Declaration, symbol: &[u8]) {
        let arguments = self.name.as_deref().and_then(|name| name.get(name.find('<')?..));
        if let Some(arguments) = arguments.filter(|_| !declaration.name.ends_with('>'))
            && Mangling::of(symbol) == Mangling::LegacyRust
        {
            declaration.long_name = Some(format!("{}{arguments}", declaration.name).into());
        }
    }
}

impl<'a> Declarations<'a> {
    pub(super) fn read(&mut self, entry: Entry<'_, 'a>) -> Declared {
        let mut declared = Declared::default();
        self.follow(entry, Home::Main, &mut declared, MAX_REFERENCES);
        declared
    }

    /// Takes from an entry what is still missing, and goes on to the entry that it completes.
    fn follow(
        &mut self,
        entry: Entry<'_, 'a>,
        home: Home,
        declared: &mut Declared,
        references_left: usize,
    ) -> Option<()> {
        let Entry { unit, offset } = entry;
        let found = unit.entry(offset).ok()?;
        let number = |name| found.attr(name)?.udata_value();
        if declared.name.is_none() {
            let name = found.attr_value(gimli::DW_AT_name).and_then(|name| unit.attr_string(name).ok());
            declared.name = name.map(|name| name.to_string_lossy().into_owned());
        }
        if declared.file.is_none() {
            let file = |index| source_path(unit, unit.line_program.as_ref()?.header().file(index)?);
            declared.file = number(gimli::DW_AT_decl_file).and_then(file);
        }
        if declared.line.is_none() {
            declared.line = number(gimli::DW_AT_decl_line).and_then(|line| u32::try_from(line).ok());
        }
        if declared.name.is_some() && declared.file.is_some() && declared.line.is_some() {
            return Some(());
        }
        // GCC gives a lambda no place, but does give one to the type that its object pointer leads to.
        let way_on: &[_] = match found.tag() {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => {
                &[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_object_pointer]
            }
            _ => &[gimli::DW_AT_type],
        };
        let references_left = references_left.checked_sub(1)?;
        let (dwarf, home, offset) = match way_on.iter().find_map(|&name| found.attr_value(name))? {
            AttributeValue::UnitRef(offset) => {
                return self.follow(Entry { unit, offset }, home, declared, references_left);
            }
            AttributeValue::DebugInfoRef(offset) => (unit.dwarf, home, offset),
            AttributeValue::DebugInfoRefSup(offset) => (unit.dwarf.sup()?, Home::Shared, offset),
            _ => return None,
        };
        let other = self.unit_at(dwarf, home, offset)?;
        let entry = Entry { unit: other.unit_ref(dwarf), offset: offset.to_unit_offset(&other.header)? };
        self.follow(entry, home, declared, references_left)
    }

    fn unit_at(
        &mut self,
        dwarf: &Dwarf<Slice<'a>>,
        home: Home,
        offset: DebugInfoOffset,
    ) -> Option<Arc<Unit<Slice<'a>>>> {
        if dwarf.file_type != DwarfFileType::Main {
            return None;
        }
        let headers = self.headers.entry(home).or_insert_with(|| {
            let mut headers = dwarf.units();
            std::iter::from_fn(|| headers.next().ok()?).collect()
        });
        let index = headers.partition_point(|header| header.offset().0 <= offset.0).checked_sub(1)?;
        self.units.entry((home, index)).or_insert_with(|| dwarf.unit(headers[index]).ok().map(Arc::new)).clone()
    }
}

/// The path of a file in a unit's line table, spelled as the lines of frames have it.
pub(super) fn source_path<'a>(unit: UnitRef<'_, Slice<'a>>, file: &FileEntry<Slice<'a>>) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts = [
        unit.comp_dir,
        folder.and_then(|folder| unit.attr_string(folder).ok()),
        Some(unit.attr_string(file.path_name()).ok()?),
    ];
    let path: PathBuf = parts.iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect();
    path.into_os_string().into_string().ok()
}
