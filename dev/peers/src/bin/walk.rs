//! Walks a recording in time order, with every record parsed and every frame read, beside linux-perf-data.

use linux_perf_data::linux_perf_event_reader::EventRecord;
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use peers::{cpu_time, medians};
use perfuse_data::Recording;
use perfuse_records::Record;
use std::fs::File;
use std::io::BufReader;
use testkit::{Goal, figure};

/// The number of records, and the sum of the samples' times and frames.
type Totals = (u64, u64);

fn ours(path: &str) -> Totals {
    let recording = Recording::open(path).unwrap();
    let (mut records, mut count, mut sum) = (recording.records().unwrap(), 0, 0u64);
    while let Some(entry) = records.next().unwrap() {
        count += 1;
        if let Record::Sample(sample) = entry.record.parse().unwrap() {
            sum = sample.callchain().unwrap().iter().fold(sum, u64::wrapping_add).wrapping_add(sample.time().unwrap());
        }
    }
    (count, sum)
}

fn theirs(path: &str) -> Totals {
    let mut reader = PerfFileReader::parse_file(BufReader::new(File::open(path).unwrap())).unwrap();
    let (mut count, mut sum) = (0, 0u64);
    while let Some(record) = reader.record_iter.next_record(&mut reader.perf_file).unwrap() {
        let PerfFileRecord::EventRecord { record, .. } = record else { continue };
        count += 1;
        if let EventRecord::Sample(sample) = record.parse().unwrap() {
            let chain = sample.callchain.unwrap();
            sum = (0..chain.len()).map(|index| chain.get(index).unwrap()).fold(sum, u64::wrapping_add);
            sum = sum.wrapping_add(sample.timestamp.unwrap());
        }
    }
    (count, sum)
}

fn main() {
    let path = std::env::args().nth(1).expect("the argument is a recording with call chains");
    let expected = theirs(&path);
    let timed = |walk: fn(&str) -> Totals| cpu_time(|| assert_eq!(walk(&path), expected));
    let times = medians(5, [&mut || timed(ours), &mut || timed(theirs)]);
    let [ours, theirs] = times.map(|time| time.as_nanos() as f64 / expected.0 as f64);
    let detail = format!("{ours:.0} ns and {theirs:.0} ns a record, {} records", expected.0);
    figure("ordered walk: times as fast as linux-perf-data", theirs / ours, Goal::AtLeast(12.0), &detail);
}
