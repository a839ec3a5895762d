//! The input is a recording. Reading it must not panic, and must give time order or say why not.

#![no_main]

use perfuse_data::{Error, Periods, Recording};
use perfuse_records::{Record, doubt::Kind};
use std::hint::black_box;

fn read(bytes: &[u8]) -> Result<(), Error> {
    let recording = Recording::from_reader(bytes)?;
    let header = recording.header();
    assert!(!header.to_string().contains('\x1b'));
    let (mut records, mut periods) = (recording.records()?, Periods::new(header));
    let (mut now, mut ordered) = (0, true);
    while let Some(entry) = records.next()? {
        if let Some(time) = entry.record.time().filter(|time| (1..u64::MAX).contains(time)) {
            ordered &= time >= now;
            now = time;
        }
        if let Ok(Record::Sample(sample)) = entry.record.parse() {
            periods.shares(entry.event, &sample);
            if let Some((format, raw)) = header.events[entry.event].format.as_ref().zip(sample.raw()) {
                format.decode(raw, header.byte_order).for_each(|field| _ = black_box(field));
            }
        }
    }
    assert!(ordered || records.doubts().iter().any(|doubt| doubt.kind == Kind::OUT_OF_ORDER));
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(read(bytes)));
