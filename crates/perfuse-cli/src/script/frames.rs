//! The text of addresses in code.
//!
//! A large recording gives gigabytes of text but has few distinct addresses, so the text of each is made once.

use super::fields::Fields;
use perfuse_data::Header;
use perfuse_profile::Location;
use perfuse_records::Printable;
use std::io::Write;
use std::ops::Range;

/// How an address is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Style {
    fields: Fields,
    /// On lines of its own, and not at the end of its sample's.
    in_stack: bool,
}

impl Style {
    pub(super) fn new(fields: Fields, in_stack: bool) -> Self {
        let relevant = Fields::SYM | Fields::SYMOFF | Fields::DSO | Fields::DSOFF | Fields::SRCLINE;
        Self { fields: fields & relevant, in_stack }
    }
}

/// The text of one location, as it was last printed.
#[derive(Clone, Default)]
struct Known {
    address: u64,
    text: Range<usize>,
}

/// The texts so far in one style.
pub(super) struct Texts<'a> {
    header: &'a Header,
    pub(super) style: Style,
    bytes: Vec<u8>,
    /// Two for each location: as an instruction, and as a return address.
    known: Vec<Known>,
}

impl<'a> Texts<'a> {
    pub(super) fn new(header: &'a Header, style: Style) -> Self {
        Self { header, style, bytes: Vec::new(), known: Vec::new() }
    }

    #[inline]
    pub(super) fn of(&mut self, address: u64, location: Location<'_>) -> &[u8] {
        // A return address is looked up one byte back, and mappings start at whole pages.
        let back = (address ^ location.offset()) & 1;
        // In a stack, perf gives user addresses as offsets in their files.
        let is_offset = self.style.in_stack && !location.module().is_kernel();
        let shown = if is_offset { location.offset().wrapping_add(back) } else { address };
        let slot = 2 * location.id() as usize + back as usize;
        if slot >= self.known.len() {
            self.known.resize(slot + 1, Known::default());
        }
        let known = &mut self.known[slot];
        if known.text.is_empty() {
            let start = self.bytes.len();
            describe(self.header, self.style, shown, back, location, &mut self.bytes);
            known.text = start..self.bytes.len();
        } else if known.address != shown {
            // Another process has the file at another address. The text has the same length, as addresses are padded.
            let mut text = Vec::with_capacity(known.text.len());
            describe(self.header, self.style, shown, back, location, &mut text);
            self.bytes[known.text.clone()].copy_from_slice(&text);
        }
        known.address = shown;
        &self.bytes[known.text.clone()]
    }
}

#[cold]
fn describe(header: &Header, style: Style, address: u64, back: u64, location: Location<'_>, out: &mut Vec<u8>) {
    let Style { fields, in_stack } = style;
    let file = Printable(file_of(header, location));
    let offset = location.offset().wrapping_add(back);
    for frame in location.frames().filter(|frame| in_stack || !frame.is_inlined()) {
        _ = write!(out, "{}{address:16x}", if in_stack { '\t' } else { ' ' });
        if fields.contains(Fields::SYM) {
            _ = write!(out, " {}", Printable(if frame.is_named() { frame.name() } else { "[unknown]" }));
            if let Some(offset) = location.symbol_offset().filter(|_| fields.contains(Fields::SYMOFF)) {
                _ = write!(out, "+{:#x}", offset + back);
            }
        }
        if fields.contains(Fields::DSOFF) && !frame.is_inlined() {
            _ = write!(out, " ({file}+{offset:#x})");
        } else if fields.contains(Fields::DSO) && !frame.is_inlined() {
            _ = write!(out, " ({file})");
        }
        if fields.contains(Fields::SRCLINE) {
            // A sample on one line has no inlined frames, and gets the line of the innermost.
            let placed = if in_stack { frame } else { location.frames().next().unwrap_or(frame) };
            _ = match placed.file().zip(placed.line()) {
                Some((path, line)) => write!(out, "\n  {}:{line}", Printable(path.rsplit('/').next().unwrap_or(path))),
                None => write!(out, "\n  {}[{offset:x}]", Printable(location.module().name())),
            };
        }
        if frame.is_inlined() {
            out.extend_from_slice(b" (inlined)");
        }
        if in_stack {
            out.push(b'\n');
        }
    }
}

/// What perf calls the binary of a location.
pub(super) fn file_of<'a>(header: &Header, location: Location<'a>) -> &'a str {
    let module = location.module();
    // perf has the path of a kernel module only from its entry among the build ids.
    let listed =
        || module.path().contains(".ko") && header.build_ids.iter().any(|id| id.path == module.path().as_bytes());
    if module.is_kernel() && !listed() { module.name() } else { module.path() }
}
