//! Files that are cut, changed, hostile or something else altogether.

use std::fs;

use perfuse_data::{Error, ErrorKind, Periods, Recording};
use perfuse_records::ByteOrder;
use perfuse_records::doubt::{Doubt, Kind};
use testkit::Random;

use crate::common::*;
use crate::writer::write_full;

/// Uses all that a reader would. Gives the number of records and the doubts.
fn exercise(bytes: &[u8]) -> Result<(usize, Vec<Doubt>), Error> {
    let recording = Recording::from_reader(bytes)?;
    let header = recording.header();
    assert!(!header.to_string().contains('\x1b'));
    let (mut records, mut periods, mut count) = (recording.records()?, Periods::new(header), 0);
    while let Some(entry) = records.next()? {
        count += 1;
        if let Ok(perfuse_records::Record::Sample(sample)) = entry.record.parse() {
            periods.shares(entry.event, &sample);
            if let Some((format, raw)) = header.events[entry.event].format.as_ref().zip(sample.raw()) {
                format.decode(raw, header.byte_order).for_each(drop);
            }
        }
    }
    Ok((count, records.doubts()))
}

#[testkit::test]
fn other_files_are_named_for_what_they_seem() {
    for (bytes, what) in [
        (&b""[..], "empty"),
        (b"PERF", "first few bytes"),
        (b"\x7fELF\x02\x01", "ELF"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"{\"meta\": 1}", "JSON"),
        (b"<svg>", "SVG"),
        (b"app;main;work 12\n", "folded stacks"),
        (b"\n\x08\x50\x01\x02", "Perfetto"),
        (&[0; 4096], "zeros"),
        (b"\x03\x01\x04\x01\x05", "unknown kind"),
    ] {
        fs::write("input", bytes).unwrap();
        let error = Recording::open("input").unwrap_err();
        assert!(error.to_string().starts_with("input: ") && error.to_string().contains(what), "{error}");
        assert_eq!(error.kind(), ErrorKind::NotARecording);
    }
    assert!(Recording::open(".").unwrap_err().to_string().contains("folder"));
    assert_eq!(Recording::open("absent").unwrap_err().kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    assert_eq!(Recording::from_reader(std::io::repeat(0)).unwrap_err().kind(), ErrorKind::NotARecording);
}

#[testkit::test]
fn a_file_cut_anywhere_gives_its_whole_records_and_a_doubt() {
    let header = write_full("perf.data", ByteOrder::Little, false, 4);
    let bytes = fs::read("perf.data").unwrap();
    let start = u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize;
    let size = sample(&header, 0, 0, 3).len();
    for cut in 0..bytes.len() {
        match exercise(&bytes[..cut]) {
            Ok((count, doubts)) => {
                assert_eq!(count, ((cut - start) / size).min(4), "cut at {cut}");
                assert!(
                    matches!(kinds(&doubts)[..], [kind, ..] if kind == Kind::CUT_SHORT || kind == Kind::DAMAGED_HEADER)
                );
            }
            Err(error) => assert!(cut < start, "cut at {cut}: {error}"),
        }
    }
}

#[testkit::test]
fn a_string_of_three_billion_bytes_is_not_allocated() {
    write_full("perf.data", ByteOrder::Little, false, 4);
    let mut bytes = fs::read("perf.data").unwrap();
    let hostname = bytes.windows(8).rposition(|window| window == b"\x08\0\0\0host").unwrap();
    bytes[hostname..hostname + 4].copy_from_slice(&3_000_000_000u32.to_le_bytes());
    testkit::limit(libc::RLIMIT_DATA as i32, 64 << 20);
    let (count, doubts) = exercise(&bytes).unwrap();
    assert_eq!(count, 4);
    assert_eq!(doubts, [Doubt::new(Kind::DAMAGED_HEADER).detail("feature section 3 of the header")]);
}

#[testkit::test]
fn a_decompression_bomb_is_refused() {
    let header = header();
    // A zstd frame with a window of 128 KiB, whose blocks each say "this byte, 128 Ki times". 8 makes valid records.
    for byte in [0, 8] {
        let blocks = [0x02, 0x00, 0x10, byte].repeat(16_000);
        let mut writer = create("perf.data", &header);
        writer.write(&record(81, &[&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], &blocks[..]].concat())).unwrap();
        writer.finish(&header).unwrap();
        testkit::limit(libc::RLIMIT_DATA as i32, 64 << 20);
        let error = exercise(&fs::read("perf.data").unwrap()).unwrap_err();
        assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("bomb"), "{error}");
    }
}

#[testkit::test(Native)]
fn too_many_events_are_refused() {
    let attr = header().events[0].attr;
    let stream = |events: usize| {
        let event = record(64, &attr.to_bytes(ByteOrder::NATIVE)[..attr.size as usize]);
        [&u64::from_le_bytes(*b"PERFILE2").to_ne_bytes(), &16u64.to_ne_bytes(), &event.repeat(events)[..]].concat()
    };
    testkit::limit(libc::RLIMIT_DATA as i32, 128 << 20);
    testkit::limit(libc::RLIMIT_CPU as i32, 60);
    assert_eq!(Recording::from_reader(&stream(65_536)[..]).unwrap().header().events.len(), 65_536);
    let error = exercise(&stream(65_537)).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("more than 65536 events"), "{error}");
}

/// Changes each file many times, under a memory cap. A panic, a hang or a large allocation fails the test.
fn mutate(files: &[Vec<u8>], rounds: usize) {
    const EXTREMES: [u64; 8] = [0, 1, 8, 0xffff, 3_000_000_000, 0xffff_ffff, 1 << 62, u64::MAX];
    testkit::limit(libc::RLIMIT_DATA as i32, 256 << 20);
    let (mut random, mut read, mut refused) = (Random(7), 0, 0);
    for _ in 0..rounds {
        let mut bytes = random.pick(files).clone();
        for _ in 0..=random.below(4) {
            // The header is at both ends.
            let (last, near) = (bytes.len() - 8, random.below(bytes.len().min(2000) - 8));
            let places = [near / 8, near, last - near, random.below(last)];
            let at = *random.pick(&places);
            match random.below(4) {
                0 => bytes[at] ^= 1 << random.below(8),
                1 => bytes[at] = random.word() as u8,
                2 => bytes[at & !3..][..4].copy_from_slice(&random.pick(&EXTREMES).to_le_bytes()[..4]),
                _ => bytes[at & !7..][..8].copy_from_slice(&random.pick(&EXTREMES).to_le_bytes()),
            }
        }
        if random.below(8) == 0 {
            bytes.truncate(random.below(bytes.len()));
        }
        *(if exercise(&bytes).is_ok() { &mut read } else { &mut refused }) += 1;
    }
    assert!(read > rounds / 2 && refused > 0, "{read} read, {refused} refused");
}

#[testkit::test(Native)]
fn changed_files_of_our_own_never_panic() {
    let kinds = [(ByteOrder::Little, false), (ByteOrder::Little, true), (ByteOrder::Big, false)];
    let files = kinds.map(|(order, compressed)| {
        write_full("perf.data", order, compressed, 12);
        fs::read("perf.data").unwrap()
    });
    mutate(&files, 2000);
}

#[testkit::test(Native, Shared("data/perf-data"))]
fn changed_public_files_never_panic() {
    let paths = fs::read_dir(testkit::shared("data/perf-data")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| fs::read(path).unwrap()).collect();
    files.retain(|bytes| bytes.starts_with(b"PERFILE2") && bytes.len() < 40_000);
    files.sort();
    mutate(&files, 1500);
}
