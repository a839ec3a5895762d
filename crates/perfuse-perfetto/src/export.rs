//! A recording as a trace file, with no service.

use crate::proto::config::Tracepoint;
use crate::proto::trace::{ClockReading, ClockSnapshot, Packet, SampleDefaults};
use crate::sink::{Addresses, Contents, Converter, Resolver};
use crate::stream::{self, Description, Output, Stream};
use crate::{Error, ErrorKind, config};
use perfuse::sample::Clock;
use perfuse_profile::Walk;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_sys::{PERF_TYPE_TRACEPOINT, perf_event_attr};
use prost::Message;
use prost::encoding::{self, WireType};
use std::cell::RefCell;
use std::io::{self, Write};

/// The field numbers of `Trace.packet` and of `TracePacket.trusted_packet_sequence_id`.
const PACKET: u32 = 1;
const SEQUENCE_ID: u32 = 10;
/// The sequence of what a service would write itself. Those of the events follow.
const SERVICE_SEQUENCE: u32 = 1;
const FIRST_TRACK: u64 = u64::from_be_bytes(*b"perfuse\0");

/// What a trace leaves out by default, as it is a file for sharing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "switches that are set in place")]
pub struct Include {
    /// The recording's command line.
    pub arguments: bool,
    /// Addresses in memory: the kernel's, and where processes had their files.
    pub addresses: bool,
}

/// Packets as a file has them, with the sequence id that the service would add.
#[derive(Debug)]
struct Framed<'a> {
    sequence: u32,
    /// What all sequences have yet to write.
    unwritten: &'a RefCell<Vec<u8>>,
}

impl Output for Framed<'_> {
    fn put(&mut self, packet: &[u8]) {
        let bytes = &mut *self.unwritten.borrow_mut();
        let length = packet.len() + encoding::uint32::encoded_len(SEQUENCE_ID, &self.sequence);
        encoding::encode_key(PACKET, WireType::LengthDelimited, bytes);
        encoding::encode_varint(length as u64, bytes);
        bytes.extend_from_slice(packet);
        encoding::uint32::encode(SEQUENCE_ID, &self.sequence, bytes);
    }
}

fn cannot_write(error: io::Error) -> Error {
    Error::caused(ErrorKind::Io, "cannot write the trace", error)
}

fn drain(unwritten: &RefCell<Vec<u8>>, out: &mut dyn Write) -> Result<(), Error> {
    out.write_all(unwritten.borrow_mut().drain(..).as_slice()).map_err(cannot_write)
}

/// Writes the rest of a walk as a Perfetto trace, in many small pieces, so `out` should be buffered.
///
/// Each event becomes a `perf_session` of its own, whose counter adds up the samples' periods. Frames have addresses,
/// source lines and inlined callers as far as the walk's options give them. The doubts are returned, and are in the trace too.
/// It has no command line and no address of the kernel: [`export_with`] adds those.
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
pub fn export(walk: &mut Walk<'_>, out: impl Write) -> Result<Vec<Doubt>, Error> {
    export_with(walk, Include::default(), out)
}

/// As [`export`], with more than is safe to share.
///
/// # Errors
/// If the recording cannot be read, or `out` fails.
pub fn export_with(walk: &mut Walk<'_>, include: Include, mut out: impl Write) -> Result<Vec<Doubt>, Error> {
    let doubts = write_trace(walk, include, &mut out)?;
    out.flush().map_err(cannot_write)?;
    Ok(doubts)
}

fn write_trace(walk: &mut Walk<'_>, include: Include, out: &mut dyn Write) -> Result<Vec<Doubt>, Error> {
    let header = walk.header();
    let events = perfuse_profile::whole_events(header);
    let unwritten = RefCell::default();
    // The kernel wants one clock for all events that share a ring.
    let chosen = header.events.first().filter(|event| event.attr.use_clockid());
    let clock = chosen.and_then(|event| Clock::from_id(event.attr.clockid)).and_then(stream::clock_id);
    if let Some(clock_id) = clock {
        let clocks = vec![ClockReading { clock_id, timestamp: Some(0) }];
        let clock_snapshot = Some(Box::new(ClockSnapshot { clocks, primary_trace_clock: clock_id }));
        let mut framed = Framed { sequence: SERVICE_SEQUENCE, unwritten: &unwritten };
        framed.put(&Packet { clock_snapshot, ..Packet::default() }.encode_to_vec());
    }
    // A stream is in the trace only once something is written to it.
    let new_stream = |index: usize| {
        let description = events.get(index).map(|event| describe(&event.name, &header.events[index].attr, clock));
        let framed = Framed { sequence: SERVICE_SEQUENCE + 1 + index as u32, unwritten: &unwritten };
        let mut stream = Stream::new(framed, FIRST_TRACK + index as u64, description.unwrap_or_default());
        stream.time = Some(0);
        stream
    };
    let mut streams: Vec<_> = (0..events.len().max(1)).map(new_stream).collect();

    let contents = Contents::Recording { stream_of_event: events.iter().map(|event| event.first).collect() };
    let addresses = if include.addresses { Addresses::All } else { Addresses::None };
    let mut converter = Converter::new(contents, Resolver::new(walk.symbolizer(), addresses));
    let cannot_read = |error| Error::caused(ErrorKind::Recording, "cannot read the recording", error);
    while walk.step(&mut converter.sink(&mut streams)).map_err(cannot_read)? {
        drain(&unwritten, out)?;
    }

    let mut found = converter.resolver.doubts(walk.context());
    found.extend(streams.iter().flat_map(Stream::doubts).cloned());
    let skewed = events.iter().enumerate().filter(|&(index, _)| converter.has_unequal_periods(index));
    found.extend(skewed.map(|(_, event)| Doubt::new(Kind::UNEQUAL_PERIODS).event(&event.name)));
    let mut doubts = walk.doubts();
    for doubt in found {
        if !doubts.contains(&doubt) {
            doubts.push(doubt);
        }
    }
    conclude(&mut streams, &doubts, include.arguments.then(|| header.command.join(" ")));
    drain(&unwritten, out)?;
    Ok(doubts)
}

/// Writes the totals of each stream that has any. The first of them also gets what concerns the whole recording.
fn conclude(streams: &mut [Stream<Framed<'_>>], doubts: &[Doubt], command_line: Option<String>) {
    let end = streams.iter().filter_map(|stream| stream.time).max();
    let first = streams.iter().position(|stream| stream.totals.written > 0).unwrap_or(0);
    streams.iter_mut().for_each(|stream| stream.time = end);
    doubts.iter().for_each(|doubt| streams[first].doubt(doubt.clone()));
    if let Some(line) = command_line {
        streams[first].instant("perfuse.command", &line, Vec::new());
    }
    for (index, stream) in streams.iter_mut().enumerate() {
        if index == first || stream.totals != stream::Totals::default() {
            stream.write_totals();
        }
    }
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
