//! What DWARF says of a function: its symbol, where it is defined, and its generic arguments.

use super::units::{EntryId, Files, Units};
use crate::demangle::Mangling;
use crate::symbol::Declaration;
use crate::track::Module;
use std::sync::Arc;

/// Damaged entries may refer to each other in a circle.
const MAX_REFERENCES: usize = 16;

#[derive(Default)]
pub(super) struct Declared<'a> {
    /// The linker's name for it, or else its plain one.
    pub(super) symbol: Option<&'a [u8]>,
    /// The name without its scope.
    name: Option<&'a [u8]>,
    file: Option<Arc<str>>,
    line: Option<u32>,
}

impl<'a> Declared<'a> {
    /// From the entry of a function, and those that it completes.
    pub(super) fn read(module: &Module, units: &mut Units<'a>, files: &mut Files, entry: EntryId) -> Self {
        let mut declared = Self::default();
        let mut next = Some(entry);
        for _ in 0..MAX_REFERENCES {
            let Some(entry) = next else { break };
            next = declared.add(module, units, files, entry);
        }
        declared
    }

    /// Takes from an entry what is still missing, and returns the entry to go on with.
    fn add(&mut self, module: &Module, units: &mut Units<'a>, files: &mut Files, id: EntryId) -> Option<EntryId> {
        let unit = units.get(module, id.unit)?;
        let entry = unit.entries().entry(id.offset).ok()?;
        let number = |name| entry.attr(name)?.udata_value();
        let text = |name| Some(unit.entries().attr_string(entry.attr_value(name)?).ok()?.slice());
        let is_function = matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine);
        self.name = self.name.or_else(|| text(gimli::DW_AT_name));
        if is_function && self.symbol.is_none() {
            self.symbol =
                text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name)).or(self.name);
        }
        if self.file.is_none() {
            self.file = number(gimli::DW_AT_decl_file).and_then(|file| unit.path(file, files));
        }
        self.line = self.line.or_else(|| number(gimli::DW_AT_decl_line)?.try_into().ok());
        if self.name.is_some() && self.file.is_some() && self.line.is_some() {
            return None;
        }
        // GCC gives a lambda no place, but does give one to the type that its object pointer leads to.
        let way_on: &[_] = if is_function {
            &[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_object_pointer]
        } else {
            &[gimli::DW_AT_type]
        };
        units.target(&unit, way_on.iter().find_map(|&name| entry.attr_value(name))?)
    }

    /// Adds to what the `symbol` says. `running` is the file of a line that the function has run.
    pub(super) fn complete(self, declaration: &mut Declaration, symbol: &[u8], running: Option<&Arc<str>>) {
        // The symbols of Rust's old scheme have no generic arguments, but the name here does.
        let arguments = self.name.and_then(|name| name.get(memchr::memchr(b'<', name)?..));
        if let Some(arguments) = arguments.filter(|_| !declaration.name.ends_with('>'))
            && Mangling::of(symbol) == Mangling::LegacyRust
        {
            declaration.long_name = Some(format!("{}{}", declaration.name, String::from_utf8_lossy(arguments)).into());
        }
        if let Some(file) = self.file.or_else(|| running.cloned()) {
            declaration.file = Some(file);
            declaration.line = self.line;
        }
    }
}
