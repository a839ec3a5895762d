//! A sample in the layout of `perf script`.

use super::details;
use super::fields::{self, Choice, Fields};
use super::frames::{Style, Texts};
use super::time::Times;
use crate::failure::Failure;
use perfuse_data::{Event, Header, PrintFormat};
use perfuse_profile::ResolvedSample;
use perfuse_records::{CpuMode, Printable};
use perfuse_sys::{PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_STACK_USER};
use std::io::Write;

/// Event names are aligned to the longest, but not to one that is longer than this.
const WIDEST_EVENT: usize = 256;

/// An event, with what is the same in all its lines.
struct Heading<'a> {
    event: &'a Event,
    name: String,
    /// How it prints its data, if it is a tracepoint whose format is understood.
    format: Option<PrintFormat>,
    fields: Fields,
    shows_stack: bool,
    /// Which of the printer's texts are in its style.
    texts: usize,
}

pub(super) struct Printer<'a> {
    events: Vec<Heading<'a>>,
    header: &'a Header,
    /// How many addresses of a stack to print; none for one line a sample.
    depth: usize,
    times: Times,
    texts: Vec<Texts<'a>>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(header: &'a Header, choices: &[Choice], depth: usize, times: Times) -> Result<Self, Failure> {
        let lengths = header.events.iter().map(|event| event.name.len());
        let width = lengths.filter(|&length| length <= WIDEST_EVENT).max().unwrap_or(0);
        let mut printer = Self { events: Vec::new(), header, depth, times, texts: Vec::new() };
        for event in &header.events {
            let has_stack = depth > 0 && event.attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) != 0;
            let fields = fields::of_event(event, has_stack, choices)?;
            if fields.contains(Fields::TOD) && header.clock.is_none() {
                return Err(Failure::usage("the recording has no time of day; leave tod out, or record with -k"));
            }
            let shows_stack = has_stack && fields.contains(Fields::IP);
            let texts = printer.texts_in(Style::new(fields, shows_stack));
            let name = format!("{:>width$}: ", Printable(&event.name));
            let format = PrintFormat::new(header, event);
            printer.events.push(Heading { event, name, format, fields, shows_stack, texts });
        }
        Ok(printer)
    }

    fn texts_in(&mut self, style: Style) -> usize {
        self.texts.iter().position(|texts| texts.style == style).unwrap_or_else(|| {
            self.texts.push(Texts::new(self.header, style));
            self.texts.len() - 1
        })
    }

    pub(super) fn print(&mut self, sample: &ResolvedSample<'_>, out: &mut Vec<u8>) {
        let Heading { fields, shows_stack, texts, .. } = self.events[sample.event()];
        if fields.is_empty() {
            return;
        }
        if fields.contains(Fields::COMM) {
            thread_name(sample.comm(), if shows_stack { 0 } else { 16 }, out);
        }
        self.origin(fields, sample, out);
        if fields.contains(Fields::PERIOD) {
            decimal(sample.period(), 10, b' ', out);
            out.push(b' ');
        }
        if fields.contains(Fields::EVENT) {
            out.extend_from_slice(self.events[sample.event()].name.as_bytes());
        }
        if let Some(raw) = sample.record().raw().filter(|_| fields.contains(Fields::TRACE)) {
            self.tracepoint(&self.events[sample.event()], raw, out);
        }
        if fields.intersects(details::BEFORE_CODE) {
            _ = details::before_code(fields, sample.record(), out);
        }
        if shows_stack {
            out.push(b'\n');
        }
        if fields.contains(Fields::IP) {
            for (address, location) in sample.stack().take(if shows_stack { self.depth } else { 1 }) {
                out.extend_from_slice(self.texts[texts].of(address, location));
            }
        }
        if fields.intersects(details::AFTER_CODE) {
            _ = details::after_code(fields, self.header, sample, out);
        }
        out.push(b'\n');
    }

    /// The process and the thread, the CPU and its mode, and the time.
    fn origin(&mut self, fields: Fields, sample: &ResolvedSample<'_>, out: &mut Vec<u8>) {
        let record = sample.record();
        // The kernel gives -1 for a task that is being torn down.
        let signed = |id: Option<u32>| id.map_or(-1, |id| id as i32);
        if fields.contains(Fields::PID | Fields::TID) {
            _ = write!(out, "{:5}/{:<5} ", signed(record.pid()), signed(record.tid()));
        } else if fields.intersects(Fields::PID | Fields::TID) {
            match u64::try_from(signed(if fields.contains(Fields::PID) { record.pid() } else { record.tid() })) {
                Ok(id) => decimal(id, 5, b' ', out),
                Err(_) => out.extend_from_slice(b"   -1"),
            }
            out.push(b' ');
        }
        if let Some(cpu) = record.cpu().filter(|_| fields.contains(Fields::CPU)) {
            out.push(b'[');
            decimal(cpu.into(), 3, b'0', out);
            out.extend_from_slice(b"] ");
        }
        if fields.contains(Fields::MISC) {
            _ = write!(out, "{:6}", mode_letter(record.cpu_mode()));
        }
        let Some(time) = record.time() else { return };
        if let Some(clock) = self.header.clock.filter(|_| fields.contains(Fields::TOD)) {
            self.times.of_day(time, clock, out);
            out.push(b' ');
        }
        if fields.contains(Fields::TIME) {
            self.times.seconds(time, out);
            out.extend_from_slice(b": ");
        }
    }

    fn tracepoint(&self, heading: &Heading<'_>, raw: &[u8], out: &mut Vec<u8>) {
        if let Some(text) = heading.format.as_ref().and_then(|format| format.apply(raw)) {
            _ = write!(out, "{}", Printable(text));
        } else if let Some(format) = &heading.event.format {
            for (index, (name, value)) in format.decode(raw, self.header.byte_order).enumerate() {
                _ = write!(out, "{}{}={value}", if index == 0 { "" } else { " " }, Printable(name));
            }
        }
    }
}

fn thread_name(name: &str, width: usize, out: &mut Vec<u8>) {
    if name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        out.resize(out.len() + width.saturating_sub(name.len()), b' ');
        out.extend_from_slice(name.as_bytes());
    } else {
        _ = write!(out, "{:>width$}", Printable(name));
    }
    out.push(b' ');
}

fn mode_letter(mode: CpuMode) -> &'static str {
    match mode {
        CpuMode::Kernel => "K",
        CpuMode::User => "U",
        CpuMode::Hypervisor => "H",
        CpuMode::GuestKernel => "G",
        CpuMode::GuestUser => "g",
        _ => "",
    }
}

/// Appends a number, filled on the left to `width` characters.
#[inline]
pub(super) fn decimal(value: u64, width: usize, filler: u8, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(value).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), filler);
    out.extend_from_slice(digits);
}
