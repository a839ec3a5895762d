//! Makes and reads small recordings.

use std::fs::File;
use std::path::Path;

use perfuse_data::{Event, Header, Recording, Writer};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{CpuMode, SampleBuilder};
use perfuse_sys::*;

/// A header with one event, whose samples have an address, a thread, a time, a period and a call chain.
pub(crate) fn header() -> Header {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, 0);
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    attr.sample_period = 1000;
    attr.set_sample_id_all(true);
    attr.size = attr.min_size();
    let mut header = Header::default();
    header.arch = Some("x86_64".into());
    header.events.push(Event::new("ticks", attr, vec![1]));
    header
}

/// A sample of the first event, with `number` as its address and `depth` frames.
pub(crate) fn sample(header: &Header, time: u64, number: u64, depth: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Padding by hand, as thousands of words are slow to encode in a build for tests.
    let fields = SampleBuilder::new().cpu_mode(CpuMode::User).thread(7, 7).time(time).ip(number).period(1000).id(1);
    let layout = header.layout(&header.events[0]);
    if depth > 100 {
        fields.encode(&layout, &mut bytes).unwrap();
        bytes.resize(bytes.len() + 8 * depth, 0);
        let size = bytes.len() as u16;
        bytes[6..8].copy_from_slice(&size.to_ne_bytes());
    } else {
        fields.callchain(&vec![number; depth]).encode(&layout, &mut bytes).unwrap();
    }
    bytes
}

/// A record of this machine's byte order.
pub(crate) fn record(kind: u32, body: &[u8]) -> Vec<u8> {
    [&kind.to_ne_bytes()[..], &[0, 0], &(8 + body.len() as u16).to_ne_bytes(), body].concat()
}

pub(crate) fn create(path: &str, header: &Header) -> Writer {
    Writer::new(File::create(path).unwrap(), header).unwrap()
}

/// The time and address of each sample, and the doubts.
pub(crate) fn read(path: impl AsRef<Path>) -> (Vec<(u64, u64)>, Vec<Doubt>) {
    walk(&Recording::open(path).unwrap())
}

pub(crate) fn walk(recording: &Recording) -> (Vec<(u64, u64)>, Vec<Doubt>) {
    let (mut records, mut samples) = (recording.records().unwrap(), Vec::new());
    while let Some(entry) = records.next().unwrap() {
        if let Some(sample) = entry.record.as_sample() {
            let sample = sample.unwrap();
            samples.push((sample.time().unwrap(), sample.ip().unwrap()));
        }
    }
    assert_eq!(records.progress(), 1.0);
    (samples, records.doubts())
}

#[track_caller]
pub(crate) fn doubt_of(doubts: &[Doubt], kind: Kind) -> &Doubt {
    doubts.iter().find(|doubt| doubt.kind == kind).unwrap_or_else(|| panic!("no {kind:?} in {doubts:?}"))
}

pub(crate) fn kinds(doubts: &[Doubt]) -> Vec<Kind> {
    doubts.iter().map(|doubt| doubt.kind).collect()
}
