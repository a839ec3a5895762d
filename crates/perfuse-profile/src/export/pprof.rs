//! The format of pprof and of the stores built on it: gzipped protocol buffers.

use crate::event::{Event, HeapPart};
use crate::function::Naming;
use crate::intern::{Interner, NONE, Strings, known};
use crate::model::{Activity, Context, Profile};
use crate::text::hex;
use crate::tree::{Heading, Items, Shape};
use crate::weight::WALL_TIME;
use flate2::{Compression, write::GzEncoder};
use perfuse_recorder::model::Unit;
use prost::Message;
use std::io::{self, Write};
use std::time::UNIX_EPOCH;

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
    #[prost(uint64, tag = "9")]
    start_nanos: u64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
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
    /// where there are any, `cpu`, `label` and `wait`. The heap has Go's types, `alloc_objects`, `alloc_space`,
    /// `inuse_objects` and `inuse_space`, and also `peak_objects` and `peak_space`. The doubts are the comments.
    pub fn write_pprof(&self, mut out: impl Write) -> io::Result<()> {
        write(self, &mut out)
    }
}

/// What a location of the document stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Location(u32),
    Heading(Heading),
}

fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut out = GzEncoder::new(out, Compression::fast());
    let mut strings = Strings::default();
    strings.intern("");
    let mut document = Document::default();
    let columns = describe_events(profile, &mut strings, &mut document);
    let labels: Vec<_> = profile.contexts.iter().map(|context| labels(profile, context, &mut strings)).collect();

    let mut used = Interner::default();
    for batch in profile.entries.chunks(1024) {
        let samples = batch.iter().map(|entry| {
            let context = profile.context(entry);
            // The other headings are labels here.
            let headings = profile.headings(context).filter(|&heading| heading == Heading::Truncated);
            let stack = profile.locations(entry.stack).map(Step::Location).chain(headings.map(Step::Heading));
            let mut values = vec![0; document.sample_types.len()];
            let column = columns[context.event as usize];
            let count = if context.activity == Activity::Allocating { entry.occurrences } else { entry.samples };
            let pair = [count, entry.period].map(|value| value.try_into().unwrap_or(i64::MAX));
            values[column..column + 2].copy_from_slice(&pair);
            let locations = stack.map(|step| used.intern(step) + 1).collect();
            Sample { locations, values, labels: labels[entry.context as usize].clone() }
        });
        out.write_all(&Document { samples: samples.collect(), ..Document::default() }.encode_to_vec())?;
    }
    describe_code(profile, &used.values, &mut strings, &mut document);
    let start = profile.start.and_then(|start| start.duration_since(UNIX_EPOCH).ok());
    document.start_nanos = start.unwrap_or_default().as_nanos() as u64;
    document.duration_nanos = profile.duration.unwrap_or_default().as_nanos() as u64;
    document.comments = profile.notes().iter().map(|note| strings.intern(note)).collect();
    document.strings = strings.values.iter().map(|text| text.to_string()).collect();
    out.write_all(&document.encode_to_vec())?;
    out.finish()?.flush()
}

/// Returns the first of each event's two columns.
fn describe_events(profile: &Profile, strings: &mut Strings, document: &mut Document) -> Vec<usize> {
    let mut value_type = |name: &str, unit| ValueType { name: strings.intern(name), unit: strings.intern(unit) };
    let mut columns = vec![0; profile.events.len()];
    let mut names = Vec::new();
    let has_heap = profile.events().any(|event| event.heap.is_some());
    // A store takes the profile of an idle program only if it has the same columns as the others.
    let is_idle = profile.entries.is_empty();
    let is_listed = |event: &Event| {
        event.samples > 0 || (has_heap && event.heap.is_some()) || (is_idle && event.unit != Unit::Mark)
    };
    for (event, column) in profile.events.iter().zip(&mut columns).filter(|(event, _)| is_listed(event)) {
        let is_first = document.period_type.is_none() && (event.samples > 0 || is_idle);
        let name = match (event.unit, event.heap) {
            (_, Some(HeapPart::Allocated)) => "alloc",
            (_, Some(HeapPart::Peak)) => "peak",
            (_, Some(HeapPart::Live)) => "inuse",
            (Unit::CpuTime, _) if is_first => "cpu",
            (Unit::OffCpuTime, _) if event.name() == WALL_TIME => "wall",
            (Unit::OffCpuTime, _) => "off_cpu",
            _ => event.name(),
        };
        // pprof refuses two columns of one name.
        let copies = names.iter().filter(|&&known| known == name).count();
        names.push(name);
        let name = if copies == 0 { name.into() } else { format!("{name}_{}", copies + 1) };
        let [count, period] = if event.heap.is_some() {
            [value_type(&format!("{name}_objects"), "count"), value_type(&format!("{name}_space"), "bytes")]
        } else {
            let count = value_type(&if is_first { "samples".into() } else { format!("{name}_samples") }, "count");
            [count, value_type(&name, if event.is_time() { "nanoseconds" } else { "count" })]
        };
        *column = document.sample_types.len();
        document.sample_types.extend([count, period]);
        if is_first {
            document.period = event.period.checked_div(event.samples).or(event.tick).unwrap_or(0);
            document.period_type = Some(if event.heap.is_some() { value_type("space", "bytes") } else { period });
            document.default_sample_type = if event.counts_samples { count.name } else { period.name };
        }
    }
    if document.sample_types.is_empty() {
        document.sample_types.push(value_type("samples", "count"));
    }
    columns
}

/// Numbers go as text, which pprof can filter and group by, and which may be zero.
fn labels(profile: &Profile, context: &Context, strings: &mut Strings) -> Vec<Label> {
    let names = &profile.code.strings;
    let mut label = |key: &str, text: &str| Label { key: strings.intern(key), text: strings.intern(text) };
    let mut labels = vec![label("comm", &names[context.comm])];
    for (key, number) in [("pid", context.pid), ("tid", context.tid), ("cpu", context.cpu)] {
        labels.extend(known(number).map(|number| label(key, &number.to_string())));
    }
    labels.extend(context.wait().map(|kind| label("wait", kind.name())));
    for own in profile.code.labels.get(context.labels) {
        labels.push(label(if own.is_main(names) { "label" } else { &names[own.key] }, &names[own.value]));
    }
    labels
}

fn describe_code(profile: &Profile, used: &[Step], strings: &mut Strings, document: &mut Document) {
    let code = &profile.code;
    let items = Items::new(profile, Shape::shared(profile));
    let mut modules = Interner::default();
    let mut functions = Interner::default();
    // pprof takes the first mapping for the program.
    if let Some(program) = code.modules.iter().position(|module| module.binary.is_program()) {
        modules.intern(program as u32);
    }
    // pprof sums by name, so each function has to have its own.
    let mut line = |name: &str, file: u32, line: u32| {
        let function = (strings.intern(name), strings.intern(code.strings.get(file).unwrap_or_default()));
        Line { function: functions.intern(function) + 1, line }
    };
    for (id, &step) in (1..).zip(used) {
        document.locations.push(match step {
            Step::Heading(heading) => {
                Location { id, mapping: 0, address: 0, lines: vec![line(&heading.text(profile), NONE, 0)] }
            }
            Step::Location(location) => {
                let place = &code.locations[location as usize];
                let function = &code.functions[code.function_at(location) as usize];
                let is_private = function.binary.kernel || function.naming == Naming::Address;
                let frames = code.frames_at(location).iter();
                Location {
                    id,
                    mapping: modules.intern(place.module) + 1,
                    address: if is_private && !profile.includes_addresses { 0 } else { place.offset },
                    lines: frames.map(|at| line(&items[at.function].unique_name, at.file, at.line)).collect(),
                }
            }
        });
    }
    document.functions = (1..).zip(functions.values).map(|(id, (name, file))| Function { id, name, file }).collect();
    // Addresses are offsets in files, so every mapping starts at zero.
    for (id, module) in (1..).zip(modules.values) {
        let module = &code.modules[module as usize];
        let file = strings.intern(&code.strings[module.path]);
        let build_id = strings.intern(&hex(&module.binary.build_id));
        document.mappings.push(Mapping { id, limit: 0, file, build_id, has_functions: true });
    }
    for location in document.locations.iter().filter(|location| location.mapping != 0) {
        let limit = &mut document.mappings[location.mapping as usize - 1].limit;
        *limit = location.address.saturating_add(1).max(*limit);
    }
}
