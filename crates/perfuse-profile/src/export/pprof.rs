//! The format of pprof and of the stores built on it: gzipped protocol buffers.

use crate::intern::{Interner, NONE, Strings};
use crate::model::{Profile, Reach, TRUNCATED, Unit};
use crate::text::hex;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use std::io::{self, Write};

/// The schema's `Profile`, with the fields that are used. Messages that follow each other merge into one, so the
/// samples can go out in batches.
#[derive(Message)]
struct Document {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
    #[prost(uint32, repeated, tag = "13")]
    comments: Vec<u32>,
    #[prost(uint32, tag = "14")]
    default_sample_type: u32,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint32, tag = "1")]
    name: u32,
    #[prost(uint32, tag = "2")]
    unit: u32,
}

#[derive(Message)]
struct Sample {
    #[prost(uint32, repeated, tag = "1")]
    locations: Vec<u32>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Clone, Message)]
struct Label {
    #[prost(uint32, tag = "1")]
    key: u32,
    #[prost(uint32, tag = "2")]
    text: u32,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint64, tag = "3")]
    limit: u64,
    #[prost(uint32, tag = "5")]
    file: u32,
    #[prost(uint32, tag = "6")]
    build_id: u32,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    mapping: u32,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint32, tag = "1")]
    function: u32,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    name: u32,
    #[prost(uint32, tag = "4")]
    file: u32,
}

impl Profile {
    /// Writes a gzipped pprof profile, already symbolized. Read with [`Options::lines`](crate::Options::lines) to have
    /// source lines in it.
    ///
    /// Each event gives two values, its samples and its period. Samples carry the labels `comm`, `pid`, `tid` and,
    /// where there are any, `cpu` and `label`. The notes are the comments.
    pub fn write_pprof(&self, mut out: impl Write) -> io::Result<()> {
        write(self, &mut out)
    }
}

fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut out = GzEncoder::new(out, Compression::fast());
    let mut strings = Strings::default();
    strings.intern("");
    let mut document = Document::default();
    let columns = describe_events(profile, &mut strings, &mut document);
    let labels = labels(profile, &mut strings);

    let mut used = Interner::default();
    for batch in profile.entries.chunks(1024) {
        let samples = batch.iter().map(|entry| {
            let context = profile.context(entry);
            let stack = profile.locations(entry.stack).chain((context.reach == Reach::Truncated).then_some(NONE));
            let mut values = vec![0; document.sample_types.len()];
            let column = columns[context.event as usize];
            let pair = [entry.samples, entry.period].map(|value| value.try_into().unwrap_or(i64::MAX));
            values[column..column + 2].copy_from_slice(&pair);
            let locations = stack.map(|location| used.intern(location) + 1).collect();
            Sample { locations, values, labels: labels[entry.context as usize].clone() }
        });
        out.write_all(&Document { samples: samples.collect(), ..Document::default() }.encode_to_vec())?;
    }
    describe_code(profile, &used.values, &mut strings, &mut document);
    document.comments = profile.notes().iter().map(|note| strings.intern(note)).collect();
    document.strings = strings.values.iter().map(|text| text.to_string()).collect();
    out.write_all(&document.encode_to_vec())?;
    out.finish()?.flush()
}

/// Returns the first of each event's two columns.
fn describe_events(profile: &Profile, strings: &mut Strings, document: &mut Document) -> Vec<usize> {
    let mut value_type = |name: &str, unit| ValueType { name: strings.intern(name), unit: strings.intern(unit) };
    let (mut columns, mut names) = (Vec::new(), Strings::default());
    for event in &profile.events {
        let name = match event.unit {
            Unit::CpuTime if names.values.is_empty() => "cpu",
            Unit::OffCpuTime => "off_cpu",
            _ => event.name(),
        };
        let column = if event.samples > 0 { 2 * names.intern(name) as usize } else { usize::MAX };
        columns.push(column);
        if column == document.sample_types.len() {
            let count = if column == 0 { "samples".into() } else { format!("{name}_samples") };
            let period = value_type(name, if event.is_time() { "nanoseconds" } else { "count" });
            document.sample_types.extend([value_type(&count, "count"), period]);
            if column == 0 {
                document.period = event.period / event.samples;
                (document.period_type, document.default_sample_type) = (Some(period), period.name);
            }
        }
    }
    if document.sample_types.is_empty() {
        document.sample_types.push(value_type("samples", "count"));
    }
    columns
}

/// The labels of each context. Numbers go as text, which pprof can filter and group by, and which may be zero.
fn labels(profile: &Profile, strings: &mut Strings) -> Vec<Vec<Label>> {
    let names = &profile.code.strings;
    let number = |value: u32| (value != NONE).then(|| value.to_string());
    let of_context = profile.contexts.iter().map(|context| {
        let all = [
            ("comm", names.get(context.comm).map(String::from)),
            ("pid", number(context.pid)),
            ("tid", number(context.tid)),
            ("cpu", number(context.cpu)),
            ("label", names.get(profile.code.label(context.labels)).map(String::from)),
        ];
        let known = all.into_iter().filter_map(|(key, text)| Some((key, text?)));
        known.map(|(key, text)| Label { key: strings.intern(key), text: strings.intern(&text) }).collect()
    });
    of_context.collect()
}

/// Describes the locations in `used`, where [`NONE`] is the mark of a truncated stack.
fn describe_code(profile: &Profile, used: &[u32], strings: &mut Strings, document: &mut Document) {
    let code = &profile.code;
    let (mut modules, mut functions) = (Interner::default(), Interner::default());
    // pprof takes the first mapping for the program.
    let is_program = |name: &str| !name.starts_with('[') && !name.contains(".so");
    if let Some(program) = code.modules.iter().position(|module| is_program(&code.strings[module.name])) {
        modules.intern(program as u32);
    }
    for (id, &location) in (1..).zip(used) {
        let mut line = |name: &str, file: Option<&str>, line| Line {
            function: functions.intern((strings.intern(name), strings.intern(file.unwrap_or("")))) + 1,
            line,
        };
        document.locations.push(match code.locations.get(location as usize) {
            None => Location { id, mapping: 0, address: 0, lines: vec![line(TRUNCATED, None, 0)] },
            Some(place) => {
                let frames = code.frames_at(location).iter();
                let lines = frames.map(|at| line(&code.strings[at.name], code.strings.get(at.file), at.line)).collect();
                Location { id, mapping: modules.intern(place.module) + 1, address: place.offset, lines }
            }
        });
    }
    document.functions = (1..).zip(functions.values).map(|(id, (name, file))| Function { id, name, file }).collect();
    // Addresses are offsets in files, so every mapping starts at zero.
    for (id, module) in (1..).zip(modules.values) {
        let module = &code.modules[module as usize];
        let (file, build_id) = (strings.intern(&code.strings[module.path]), strings.intern(&hex(&module.build_id)));
        document.mappings.push(Mapping { id, limit: 0, file, build_id, has_functions: true });
    }
    for location in document.locations.iter().filter(|location| location.mapping != 0) {
        let limit = &mut document.mappings[location.mapping as usize - 1].limit;
        *limit = location.address.saturating_add(1).max(*limit);
    }
}
