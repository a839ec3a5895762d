//! A recording as a trace file, with no service.

use crate::proto::config::Tracepoint;
use crate::proto::trace::{ClockReading, ClockSnapshot, Packet, Process, SampleDefaults};
use crate::stream::{self, Description, Function, Mapping, Output, Place, Stack, Stream};
use crate::{Error, ErrorKind, config};
use perfuse::sample::Clock;
use perfuse_profile::{Location, ResolvedSample, Walk};
use perfuse_stacks::Status;
use perfuse_sys::{PERF_TYPE_TRACEPOINT, perf_event_attr};
use prost::Message;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// The keys of `Trace.packet` and of `TracePacket.trusted_packet_sequence_id`.
const PACKET_KEY: u8 = 1 << 3 | 2;
const SEQUENCE_KEY: u8 = 10 << 3;
/// The sequence of what a service would write itself. Those of the events follow.
const SERVICE_SEQUENCE: usize = 1;
const FIRST_TRACK: u64 = u64::from_be_bytes(*b"perfuse\0");

/// Packets as a file has them, with the sequence id that the service would add.
#[derive(Debug)]
struct Framed {
    sequence: usize,
    bytes: Vec<u8>,
}

impl Framed {
    fn write_to(&mut self, out: &mut dyn Write) -> Result<(), Error> {
        out.write_all(&self.bytes).map_err(unwritten)?;
        self.bytes.clear();
        Ok(())
    }
}

fn unwritten(error: io::Error) -> Error {
    Error::caused(ErrorKind::Io, "cannot write the trace", error)
}

impl Output for Framed {
    fn put(&mut self, packet: &[u8]) {
        self.bytes.push(PACKET_KEY);
        _ = prost::encode_length_delimiter(
            packet.len() + 1 + prost::length_delimiter_len(self.sequence),
            &mut self.bytes,
        );
        self.bytes.extend_from_slice(packet);
        self.bytes.push(SEQUENCE_KEY);
        _ = prost::encode_length_delimiter(self.sequence, &mut self.bytes);
    }
}

/// One event's part of the trace.
struct Series {
    stream: Stream<Framed, u32>,
    /// The sum of the periods on each CPU.
    totals: FxHashMap<u32, u64>,
}

/// Writes the rest of a walk as a Perfetto trace, in many small pieces, so `out` should be buffered.
///
/// Each event becomes a `perf_session` of its own, whose counter adds up the samples' periods. Frames have addresses,
/// source lines and inlined callers as far as the walk's options give them. Its notes and losses go with the first event.
///
/// ```no_run
/// use perfuse_profile::{Options, Walk};
///
/// let recording = perfuse_data::Recording::open("perf.data")?;
/// let out = std::io::BufWriter::new(std::fs::File::create("perf.pftrace")?);
/// perfuse_perfetto::export(&mut Walk::new(&recording, &Options::new().lines(true))?, out)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the recording cannot be read, or `out` fails.
pub fn export(walk: &mut Walk<'_>, mut out: impl Write) -> Result<(), Error> {
    write_trace(walk, &mut out)?;
    out.flush().map_err(unwritten)
}

fn write_trace(walk: &mut Walk<'_>, out: &mut dyn Write) -> Result<(), Error> {
    let events = &walk.header().events;
    // The kernel wants one clock for all events that share a ring.
    let chosen = events.first().filter(|event| event.attr.use_clockid());
    let clock = chosen.and_then(|event| Clock::from_id(event.attr.clockid)).and_then(stream::clock_id);
    if let Some(clock_id) = clock {
        let clocks = vec![ClockReading { clock_id, timestamp: Some(0) }];
        let clock_snapshot = Some(Box::new(ClockSnapshot { clocks, primary_trace_clock: clock_id }));
        let mut framed = Framed { sequence: SERVICE_SEQUENCE, bytes: Vec::new() };
        framed.put(&Packet { clock_snapshot, ..Packet::default() }.encode_to_vec());
        framed.write_to(out)?;
    }
    let begin = |index: usize| {
        let description = events.get(index).map(|event| describe(&event.name, &event.attr, clock)).unwrap_or_default();
        let framed = Framed { sequence: SERVICE_SEQUENCE + 1 + index, bytes: Vec::new() };
        Series { stream: Stream::new(framed, FIRST_TRACK + index as u64, description), totals: FxHashMap::default() }
    };

    let (mut all, mut end, mut lacks_cpus) = (BTreeMap::new(), 0, false);
    let unread = |error| Error::caused(ErrorKind::Recording, "cannot read the recording", error);
    while let Some(sample) = walk.next_sample().map_err(unread)? {
        let series = all.entry(sample.event()).or_insert_with(|| begin(sample.event()));
        series.add(&sample);
        series.stream.output.write_to(out)?;
        end = sample.record().time().unwrap_or(0).max(end);
        lacks_cpus |= sample.record().cpu().is_none();
    }

    if all.is_empty() {
        all.insert(0, begin(0));
    }
    for (index, Series { stream, .. }) in all.values_mut().enumerate() {
        stream.time = Some(end);
        if index == 0 {
            stream.lose(0, walk.lost());
            let on_one_cpu =
                lacks_cpus.then(|| "the recording does not say on which CPUs, so all is shown on CPU 0".into());
            walk.notes().into_iter().chain(on_one_cpu).for_each(|note| _ = stream.note(&note));
        }
        stream.write_totals();
        stream.output.write_to(out)?;
    }
    Ok(())
}

fn describe(name: &str, attr: &perf_event_attr, clock: Option<u32>) -> Description {
    let tracepoint =
        (attr.type_ == PERF_TYPE_TRACEPOINT).then(|| Tracepoint { name: name.into(), filter: String::new() });
    let timebase = Some(config::timebase_of(config::describe(name, attr, tracepoint), Some(attr)));
    Description {
        title: format!("perfuse: {name}"),
        clock,
        events: Some(SampleDefaults { timebase, ..Default::default() }),
    }
}

impl Series {
    fn add(&mut self, sample: &ResolvedSample<'_>) {
        let (stream, record) = (&mut self.stream, sample.record());
        let (time, cpu) = (record.time().unwrap_or(0), record.cpu().unwrap_or(0));
        let task = record.pid().zip(record.tid());
        stream.time = Some(time);
        stream.catch_up();
        if let Some(task) = task {
            let process =
                || Process { cmdline: Vec::from_iter(sample.process_comm().map(String::from)), ..Process::default() };
            stream.name(time, task, sample.comm(), process);
        }
        for (_, location) in sample.stack() {
            stream.frames().push(location.id(), || place(sample, location));
        }
        let total = self.totals.entry(cpu).or_default();
        *total = total.saturating_add(sample.period());
        let stack = if sample.status() == Status::None { Stack::AsAsked } else { Stack::Walked(sample.status(), None) };
        stream.write(&stream::Sample { time, cpu, task, mode: record.cpu_mode(), counts: &[*total], stack });
    }
}

fn place<'a>(sample: &ResolvedSample<'a>, location: Location<'a>) -> Place<'a> {
    let functions = location.frames().map(|frame| Function {
        name: if frame.is_named() { frame.name() } else { "" },
        file: frame.file().unwrap_or_default(),
        line: frame.line().unwrap_or(0),
    });
    let (module, offset, functions) = (location.module(), location.offset(), functions.collect());
    if module.is_kernel() {
        return Place::in_kernel(functions);
    }
    let address = sample.file_address(location).unwrap_or(offset);
    Place {
        mapping: Mapping::of_file(module.path().as_bytes(), module.build_id(), address.wrapping_sub(offset)),
        address,
        functions,
    }
}
