//! Whether a function was inlined anywhere. Probes on its own code do not see those calls.

use super::binary::last_word;
use crate::demangle::demangle;
use crate::elf::{Elf, MapPolicy};
use crate::spelling::means_function;
use gimli::{AttributeValue, Dwarf, DwarfSections, EndianSlice, RunTimeEndian, Unit, UnitOffset};

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

pub(super) fn is_in(elf: &Elf, wanted: &str) -> bool {
    use gimli::SectionId::{DebugAbbrev, DebugAddr, DebugInfo, DebugLine, DebugLineStr, DebugStr, DebugStrOffsets};
    let load = |id: gimli::SectionId| {
        let is_needed =
            matches!(id, DebugAbbrev | DebugAddr | DebugInfo | DebugLine | DebugLineStr | DebugStr | DebugStrOffsets);
        let section = elf.section(id.name()).filter(|_| is_needed);
        Ok::<_, gimli::Error>(section.and_then(|section| elf.load(section, MapPolicy::Never)).unwrap_or_default())
    };
    let Ok(sections) = DwarfSections::load(load) else { return false };
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, elf.endian));
    let mut headers = dwarf.units();
    let mut units = std::iter::from_fn(|| headers.next().ok()?).filter_map(|header| dwarf.unit(header).ok());
    units.any(|unit| is_in_unit(&dwarf, &unit, wanted).unwrap_or(false))
}

fn is_in_unit(dwarf: &Dwarf<Reader>, unit: &Unit<Reader>, wanted: &str) -> gimli::Result<bool> {
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        if abbreviation.attributes().iter().any(|it| it.name() == gimli::DW_AT_inline) {
            let is_inlined = matches!(
                unit.entry(offset)?.attr_value(gimli::DW_AT_inline),
                Some(AttributeValue::Inline(gimli::DW_INL_inlined | gimli::DW_INL_declared_inlined))
            );
            if is_inlined && is_called(dwarf, unit, offset, wanted)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn is_called(dwarf: &Dwarf<Reader>, unit: &Unit<Reader>, offset: UnitOffset, wanted: &str) -> gimli::Result<bool> {
    let mut entry = unit.entry(offset)?;
    if let Some(AttributeValue::UnitRef(declaration)) = entry.attr_value(gimli::DW_AT_specification) {
        entry = unit.entry(declaration)?;
    }
    let text = |name| Some(dwarf.attr_string(unit, entry.attr_value(name)?).ok()?.to_string_lossy());
    let Some(name) = text(gimli::DW_AT_name).filter(|name| name.contains(last_word(wanted))) else { return Ok(false) };
    Ok(match text(gimli::DW_AT_linkage_name) {
        Some(symbol) => means_function(wanted, &demangle(symbol.as_bytes())),
        None => means_function(wanted, &name),
    })
}
