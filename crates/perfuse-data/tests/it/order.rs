//! Time order, and the memory that it takes.

use std::fs;

use perfuse_data::{Feature, Recording, Writer};
use perfuse_sys::*;
use testkit::Random;

use perfuse_records::doubt::{Doubt, Kind};

use crate::common::*;

/// Writes samples at these times, with a round marker after every `round` of them. Gives them in the right order.
fn write(times: &[u64], depth: usize, round: usize) -> Vec<(u64, u64)> {
    let header = header();
    let mut writer = create("perf.data", &header);
    let mut samples: Vec<_> = times.iter().copied().zip(0..).collect();
    for batch in samples.chunks(round) {
        batch.iter().for_each(|&(time, number)| writer.write(&sample(&header, time, number, depth)).unwrap());
        writer.end_round().unwrap();
    }
    writer.finish(&header).unwrap();
    samples.sort();
    samples
}

/// Reads a file of 160 MB with room for 70.
fn assert_sorted_in_bounded_memory(times: &[u64], round: usize) {
    let expected = write(times, 1000, round);
    assert!(fs::metadata("perf.data").unwrap().len() > 160_000_000);
    testkit::limit(libc::RLIMIT_DATA as i32, 70 << 20);
    let (samples, doubts) = read("perf.data");
    assert!(samples == expected && doubts.is_empty(), "{doubts:?}");
}

/// Four CPUs whose rings are read in turn, 50 samples at a time.
fn by_rings() -> Vec<u64> {
    (0..20_000).map(|index| 1 + index / 200 * 50 + index % 50).collect()
}

#[testkit::test]
fn equal_times_keep_their_order_in_the_file() {
    let mut random = Random(1);
    let times: Vec<_> = (0..3000).map(|_| random.below(20) as u64).collect();
    let expected = write(&times, 101, 100);
    assert_eq!(read("perf.data"), (expected, vec![]));
}

#[testkit::test]
fn small_records_of_many_cpus_are_merged() {
    // Twenty rings of 3,000 samples in each round, with many equal times.
    let times: Vec<_> = (0..180_000).map(|index| 1 + index / 60_000 * 1000 + index % 3000 / 3).collect();
    let expected = write(&times, 1, 60_000);
    assert!(read("perf.data") == (expected, vec![]));
}

#[testkit::test(Native)]
fn round_markers_bound_the_memory() {
    assert_sorted_in_bounded_memory(&by_rings(), 200);
}

#[testkit::test(Native)]
fn a_file_without_markers_needs_neither_memory_nor_a_temporary_file() {
    let expected = write(&by_rings(), 1000, usize::MAX);
    testkit::limit(libc::RLIMIT_DATA as i32, 70 << 20);
    testkit::limit(libc::RLIMIT_FSIZE as i32, 1 << 16);
    assert!(read("perf.data").0 == expected);
}

#[testkit::test(Native)]
fn a_shuffled_file_is_sorted_through_a_temporary_one() {
    let mut random = Random(2);
    assert_sorted_in_bounded_memory(&(0..20_000).map(|_| random.below(5000) as u64).collect::<Vec<_>>(), usize::MAX);
}

#[testkit::test(Native)]
fn a_compressed_file_without_markers_needs_neither_too() {
    let header = header();
    let mut writer = Writer::compressed(fs::File::create("perf.data").unwrap(), &header, 1).unwrap();
    let mut expected: Vec<_> = by_rings().into_iter().zip(0..).collect();
    expected.iter().for_each(|&(time, number)| writer.write(&sample(&header, time, number, 1000)).unwrap());
    writer.finish(&header).unwrap();
    expected.sort();
    testkit::limit(libc::RLIMIT_DATA as i32, 70 << 20);
    testkit::limit(libc::RLIMIT_FSIZE as i32, 1 << 16);
    assert!(read("perf.data").0 == expected);
}

#[testkit::test(Native)]
fn a_long_stream_is_not_kept_in_memory() {
    let expected = write(&by_rings(), 1000, 200);
    testkit::limit(libc::RLIMIT_DATA as i32, 70 << 20);
    assert!(walk(&Recording::from_reader(fs::File::open("perf.data").unwrap()).unwrap()).0 == expected);
}

#[testkit::test]
fn markers_that_lie_are_noted() {
    let mut times: Vec<_> = (10..1010).collect();
    times[900] = 5;
    write(&times, 1000, 10);
    let (samples, doubts) = read("perf.data");
    assert_eq!(samples.len(), 1000);
    assert_eq!(doubts, [Doubt::new(Kind::OUT_OF_ORDER).amount(1)]);
}

#[testkit::test]
fn the_files_of_a_directory_are_merged() {
    let header = header();
    fs::create_dir("folder").unwrap();
    create("folder/data", &header).finish(&header).unwrap();
    for part in 0..12 {
        let samples: Vec<_> = (0..5).flat_map(|time| sample(&header, time, part, 1)).collect();
        fs::write(format!("folder/data.{part}"), samples).unwrap();
    }
    let expected: Vec<_> = (0..5).flat_map(|time| (0..12).map(move |part| (time, part))).collect();
    assert_eq!(read("folder"), (expected, vec![]));
    fs::remove_file("folder/data.3").unwrap();
    assert_eq!(kinds(&read("folder").1), [Kind::MISSING_PARTS]);
}

#[testkit::test]
fn each_record_is_read_by_the_layout_of_its_event() {
    let mut header = header();
    header.features.push(Feature::new(200, vec![1, 2, 3]));
    header.events[0].attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    let mut other = header.events[0].clone();
    other.attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    other.ids = vec![2];
    header.events.push(other);

    let mut writer = create("perf.data", &header);
    let words = |words: [u64; 3]| words.map(u64::to_ne_bytes).concat();
    writer.write(&sample(&header, 20, 0, 1)).unwrap();
    writer.write(&[record(9, &words([2, 10, 0])), record(9, &words([3, 5, 0]))].concat()).unwrap();
    writer.write(&[record(40, &[0; 24]), record(999, &[]), record(999, &[])].concat()).unwrap();
    writer.finish(&header).unwrap();

    let recording = Recording::open("perf.data").unwrap();
    let (mut records, mut seen) = (recording.records().unwrap(), Vec::new());
    while let Some(entry) = records.next().unwrap() {
        seen.push((entry.event, entry.record.time()));
    }
    assert_eq!(seen, [(1, Some(10)), (0, Some(20))]);
    let unknown = Doubt::new(Kind::UNKNOWN_RECORDS).amount(3).detail("40, 999");
    assert_eq!(records.doubts(), [unknown, Doubt::new(Kind::STRAY_SAMPLES).amount(1)]);
}
