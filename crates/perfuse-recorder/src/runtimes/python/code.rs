//! Reading a code object.

use super::layout::{Layout, ObjectFields};
use super::pages::Pages;
use std::sync::Arc;

const MAX_FIELDS: usize = 256;
const MAX_TEXT: usize = 16 << 10;
const MAX_LINE_TABLE: usize = 512 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Code {
    pub(super) address: u64,
    /// Those that never change.
    fields: Vec<u8>,
    pub(super) name: Arc<str>,
    pub(super) file: Arc<str>,
    pub(super) first_line: u32,
    /// `None` if it is too large.
    pub(super) line_table: Option<Vec<u8>>,
    /// The bytes of its instructions, from 3.11 on.
    pub(super) length: u64,
}

impl Code {
    pub(super) fn read(pages: &mut Pages<'_>, layout: &Layout, address: u64) -> Option<Self> {
        let Layout { code, object, .. } = layout;
        let name = pages.word(address, code.name)?;
        let file = pages.word(address, code.file)?;
        let table = pages.word(address, code.line_table)?;
        let table_length = pages.word(table, object.length)?;
        Some(Self {
            address,
            fields: unchanging_fields(pages, layout, address)?,
            first_line: pages.int(address, code.first_line)?.try_into().ok()?,
            length: if code.instructions.is_some() { pages.word(address, object.length)?.checked_mul(2)? } else { 0 },
            name: text(pages, object, name)?.into(),
            file: text(pages, object, file)?.into(),
            line_table: pages.bytes(table, object.bytes, table_length, MAX_LINE_TABLE),
        })
    }

    /// Whether its address still holds it. Without a serial number, another object and its strings may have taken the
    /// very places of this one and its strings.
    pub(super) fn is_in_place(&self, pages: &mut Pages<'_>, layout: &Layout) -> bool {
        if layout.numbers_code() {
            unchanging_fields(pages, layout, self.address).as_ref() == Some(&self.fields)
        } else {
            Self::read(pages, layout, self.address).as_ref() == Some(self)
        }
    }

    /// Whether it was compiled from a string, as by `eval`.
    pub(super) fn has_no_file(&self) -> bool {
        self.file.starts_with('<') && !self.file.starts_with("<frozen ")
    }

    /// Whether it is the code that the interpreter puts around `__init__`, to check that that returns `None`.
    pub(super) fn is_hidden(&self) -> bool {
        self.first_line == 0 && &*self.file == "__init__"
    }

    /// About how much memory it takes here.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() * 4 + self.name.len() + self.file.len() + self.line_table.as_ref().map_or(0, Vec::len)
    }
}

/// Whether this is the type of code objects.
pub(super) fn is_code_class(pages: &mut Pages<'_>, layout: &Layout, class: u64) -> bool {
    pages.word(class, layout.object.class_name).and_then(|name| pages.array(name, 0)) == Some(*b"code\0")
}

fn unchanging_fields(pages: &mut Pages<'_>, layout: &Layout, address: u64) -> Option<Vec<u8>> {
    let length = (layout.code.line_table + 8).checked_sub(layout.code.first_line)?;
    pages.bytes(address, layout.code.first_line, length, MAX_FIELDS)
}

/// Reads a `str`.
fn text(pages: &mut Pages<'_>, fields: &ObjectFields, address: u64) -> Option<String> {
    let state = pages.int(address, fields.text_state)?.cast_unsigned() >> fields.kind_shift;
    let width = Some(state as usize & 7).filter(|width| [1, 2, 4].contains(width))?;
    let is_compact = state & 8 != 0;
    let is_ascii = state & 16 != 0;
    let length = pages.word(address, fields.length)?.checked_mul(width as u64)?;
    let start = match (is_compact, is_ascii) {
        (true, true) => address.checked_add(fields.ascii_text)?,
        (true, false) => address.checked_add(fields.other_text)?,
        (false, _) => pages.word(address, fields.other_text)?,
    };
    let bytes = pages.bytes(start, 0, length, MAX_TEXT)?;
    let points = bytes.chunks(width).map(|unit| unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte)));
    Some(points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}
