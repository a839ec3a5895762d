//! Counts the samples of a `perf.data` by event and thread.
//!
//! Give it a recording. Without one it writes a small one of its own, and reads that.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;

use perfuse_data::{Event, Header, Periods, Recording, Writer};
use perfuse_records::{Comm, Printable, Record, SampleBuilder, SampleId};
use perfuse_sys::{PERF_SAMPLE_PERIOD, PERF_SAMPLE_TID, PERF_TYPE_SOFTWARE, perf_event_attr};

#[derive(Default)]
struct Total {
    samples: u64,
    period: u64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let recording = match std::env::args_os().nth(1) {
        Some(path) => Recording::open(path)?,
        None => small_recording()?,
    };
    let header = recording.header();
    let mut records = recording.records()?;
    let mut periods = Periods::new(header);
    let mut names = HashMap::new();
    let mut totals = BTreeMap::<_, Total>::new();
    while let Some(entry) = records.next()? {
        match entry.record.parse()? {
            Record::Comm(comm) => {
                names.insert(comm.tid, Printable(comm.name).to_string());
            }
            // A new thread has its parent's name until it takes another.
            Record::Fork(task) => {
                if let Some(name) = names.get(&task.parent_tid) {
                    names.insert(task.tid, name.clone());
                }
            }
            Record::Sample(sample) => {
                let name = sample.tid().and_then(|tid| names.get(&tid)).map_or("[unknown]", String::as_str);
                for &(event, period) in periods.shares(entry.event, &sample) {
                    let total = totals.entry((&header.events[event].name, name.to_owned())).or_default();
                    total.samples += 1;
                    total.period += period;
                }
            }
            _ => {}
        }
    }
    for ((event, name), Total { samples, period }) in totals {
        println!("{:<16} {name:<16} {samples:>8} samples {period:>14} events", Printable(event));
    }
    for doubt in header.doubts.iter().chain(&records.doubts()) {
        eprintln!("note: {}", Printable(doubt.to_string()));
    }
    Ok(())
}

/// Three samples of one thread.
fn small_recording() -> Result<Recording, Box<dyn Error>> {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, 0);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
    let mut header = Header::default();
    header.events.push(Event::new("cpu-clock", attr, vec![1]));
    let layout = header.layout(&header.events[0]);

    let mut records = Vec::new();
    Record::Comm(Comm::new(7, 7, b"worker")).encode(&layout, &SampleId::default(), &mut records)?;
    for _ in 0..3 {
        SampleBuilder::new().thread(7, 7).period(1_000_000).encode(&layout, &mut records)?;
    }
    let file = tempfile::tempfile()?;
    let mut writer = Writer::new(file.try_clone()?, &header)?;
    writer.write(&records)?;
    writer.finish(&header)?;
    Ok(Recording::from_file(file)?)
}
