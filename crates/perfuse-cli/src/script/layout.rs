//! The default layout of `perf script`.
//!
//! A large recording gives gigabytes of text but has few distinct addresses, so the text of each is made once.

use perfuse_data::{Event, Header, PrintFormat};
use perfuse_profile::{Location, ResolvedSample};
use perfuse_records::Printable;
use perfuse_sys::{PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_STACK_USER, PERF_TYPE_RAW, PERF_TYPE_TRACEPOINT};
use std::io::Write;
use std::ops::Range;

/// Event names are aligned to the longest, but not to one that is longer than this.
const WIDEST_EVENT: usize = 256;

/// An event, with what is the same in all its lines.
struct Heading<'a> {
    event: &'a Event,
    name: String,
    /// How it prints its data, if it is a tracepoint whose format is understood.
    format: Option<PrintFormat>,
}

/// The text of one location, as it was last printed.
#[derive(Clone, Default)]
struct Known {
    address: u64,
    text: Range<usize>,
}

pub(super) struct Printer<'a> {
    events: Vec<Heading<'a>>,
    header: &'a Header,
    /// How many addresses of a stack to print; none for one line a sample.
    depth: usize,
    nanoseconds: bool,
    /// The text of all the frames so far.
    texts: Vec<u8>,
    /// Three for each location: in a stack, as a return address, and alone.
    known: Vec<Known>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(header: &'a Header, depth: usize, nanoseconds: bool) -> Self {
        let lengths = header.events.iter().map(|event| event.name.len());
        let width = lengths.filter(|&length| length <= WIDEST_EVENT).max().unwrap_or(0);
        let heading = |event: &'a Event| Heading {
            event,
            name: format!("{:>width$}: ", Printable(&event.name)),
            format: PrintFormat::new(header, event),
        };
        let events = header.events.iter().map(heading).collect();
        Self { events, header, depth, nanoseconds, texts: Vec::new(), known: Vec::new() }
    }

    pub(super) fn print(&mut self, sample: &ResolvedSample<'_>, out: &mut Vec<u8>) {
        let Heading { event, name, .. } = &self.events[sample.event()];
        let has_stack =
            self.depth > 0 && event.attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) != 0;
        let is_tracepoint = event.attr.type_ == PERF_TYPE_TRACEPOINT;
        self.origin(sample, if has_stack { 0 } else { 16 }, out);
        if !is_tracepoint {
            decimal(sample.period(), 10, b' ', out);
            out.push(b' ');
        }
        out.extend_from_slice(name.as_bytes());
        self.details(event, sample, out);
        if has_stack {
            out.push(b'\n');
            for (address, location) in sample.stack().take(self.depth) {
                out.extend_from_slice(self.text(address, location, true));
            }
        } else if let Some((address, location)) = sample.stack().next().filter(|_| !is_tracepoint) {
            out.extend_from_slice(self.text(address, location, false));
        }
        out.push(b'\n');
    }

    /// The thread's name and number, the CPU and the time.
    fn origin(&self, sample: &ResolvedSample<'_>, name_width: usize, out: &mut Vec<u8>) {
        let record = sample.record();
        let name = sample.comm();
        if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            out.resize(out.len() + name_width.saturating_sub(name.len()), b' ');
            out.extend_from_slice(name.as_bytes());
        } else {
            _ = write!(out, "{:>name_width$}", Printable(name));
        }
        out.push(b' ');
        match record.tid().filter(|&tid| tid != u32::MAX) {
            Some(tid) => decimal(tid.into(), 5, b' ', out),
            None => out.extend_from_slice(b"   -1"),
        }
        out.push(b' ');
        if let Some(cpu) = record.cpu() {
            out.push(b'[');
            decimal(cpu.into(), 3, b'0', out);
            out.extend_from_slice(b"] ");
        }
        if let Some(time) = record.time() {
            let (unit, digits) = if self.nanoseconds { (1, 9) } else { (1000, 6) };
            decimal(time / 1_000_000_000, 5, b' ', out);
            out.push(b'.');
            decimal(time % 1_000_000_000 / unit, digits, b'0', out);
            out.extend_from_slice(b": ");
        }
    }

    /// A tracepoint's fields, or what a raw event says of a memory access.
    fn details(&self, event: &Event, sample: &ResolvedSample<'_>, out: &mut Vec<u8>) {
        let record = sample.record();
        let worded = self.events[sample.event()].format.as_ref().and_then(|format| format.apply(record.raw()?));
        if let Some(text) = worded {
            _ = write!(out, "{}", Printable(text));
        } else if let (Some(format), Some(raw)) = (&event.format, record.raw()) {
            for (index, (name, value)) in format.decode(raw, self.header.byte_order).enumerate() {
                _ = write!(out, "{}{}={value}", if index == 0 { "" } else { " " }, Printable(name));
            }
        } else if event.attr.type_ == PERF_TYPE_RAW {
            for word in [record.address(), record.data_source().map(|source| source.bits())].into_iter().flatten() {
                _ = write!(out, "{word:16x}");
            }
            if let Some(weight) = record.weight() {
                decimal(weight.value(), 16, b' ', out);
            }
        }
    }

    /// The lines of one address of a stack, or the end of the line of a sample without a stack.
    #[inline]
    fn text(&mut self, address: u64, location: Location<'_>, in_stack: bool) -> &[u8] {
        // A return address is looked up one byte back, and mappings start at whole pages.
        let back = (address ^ location.offset()) & 1;
        // In a stack, perf gives user addresses as offsets in their files.
        let shown =
            if in_stack && !location.module().is_kernel() { location.offset().wrapping_add(back) } else { address };
        let slot = 3 * location.id() as usize + if in_stack { back as usize } else { 2 };
        if slot >= self.known.len() {
            self.known.resize(slot + 1, Known::default());
        }
        let known = &mut self.known[slot];
        if known.text.is_empty() {
            let start = self.texts.len();
            describe(self.header, shown, back, location, in_stack, &mut self.texts);
            known.text = start..self.texts.len();
        } else if known.address != shown {
            // Another process has the file at another address. The text has the same length, as addresses are padded.
            let mut text = Vec::with_capacity(known.text.len());
            describe(self.header, shown, back, location, in_stack, &mut text);
            self.texts[known.text.clone()].copy_from_slice(&text);
        }
        known.address = shown;
        &self.texts[known.text.clone()]
    }
}

#[cold]
fn describe(header: &Header, address: u64, back: u64, location: Location<'_>, in_stack: bool, out: &mut Vec<u8>) {
    let module = location.module();
    // perf has the path of a kernel module only from its entry among the build ids.
    let listed =
        || module.path().contains(".ko") && header.build_ids.iter().any(|id| id.path == module.path().as_bytes());
    let file = if module.is_kernel() && !listed() { module.name() } else { module.path() };
    for frame in location.frames().filter(|frame| in_stack || !frame.is_inlined()) {
        let name = if frame.is_named() { frame.name() } else { "[unknown]" };
        _ = write!(out, "{}{address:16x} {}", if in_stack { '\t' } else { ' ' }, Printable(name));
        if let Some(offset) = location.symbol_offset() {
            _ = write!(out, "+{:#x}", offset + back);
        }
        let place = if frame.is_inlined() { "inlined" } else { file };
        _ = write!(out, " ({}){}", Printable(place), if in_stack { "\n" } else { "" });
    }
}

/// Appends a number, filled on the left to `width` characters.
#[inline]
fn decimal(value: u64, width: usize, filler: u8, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(value).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), filler);
    out.extend_from_slice(digits);
}
