//! What the writer leaves, when it finishes and when it cannot.

use std::fs::{self, File};
use std::io::ErrorKind;

use perfuse_data::*;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, CpuMode};
use perfuse_sys::*;
use testkit::Random;

use crate::common::*;

pub(crate) fn full_header(byte_order: ByteOrder) -> Header {
    let mut header = header();
    header.byte_order = byte_order;
    header.events[0].attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    header.events[0].attr.set_precise_ip(2);
    let mut tracepoint = header.events[0].clone();
    (tracepoint.name, tracepoint.ids) = ("demo:tick".into(), vec![2, 3]);
    (tracepoint.attr.type_, tracepoint.attr.config) = (PERF_TYPE_TRACEPOINT, 77);
    let format = "name: tick\nID: 77\nformat:\n\tfield:int n;\toffset:0;\tsize:4;\tsigned:1;\n";
    tracepoint.format = Some(Format::parse(format).unwrap());
    header.events.push(tracepoint);
    header.groups.push(Group::new(0, 2));
    [header.hostname, header.os_release, header.tool_version, header.cpu_description, header.cpu_id] =
        ["host", "6.1.0", "1.0", "8 bytes!", "é"].map(|text| Some(text.into()));
    (header.cpus_available, header.cpus_online, header.total_memory) = (Some(4), Some(3), Some(5 << 30));
    header.command = vec!["record".into(), String::new(), "a b".into()];
    header.build_ids =
        vec![BuildId::new("/bin/a", [1; 20], CpuMode::User), BuildId::new("[k]", [2; 8], CpuMode::Kernel)];
    (header.sample_times, header.clock) = (Some(1..=2), Some(ClockReference::new(1, 2, 3)));
    header.origin = Origin::Finished;
    header.doubts = vec![
        Doubt::new(Kind::RECORDED_NOTE).detail("a doubt"),
        Doubt::new(Kind::DAMAGED_RECORDS).event("ticks").part(0, 7).cure(Cure::LowerRate).cure(Cure::other("wait")),
    ];
    header.attachments = vec![Attachment::new("names", vec![0, 1, 2])];
    header.features = vec![Feature::new(200, vec![9])];
    header
}

pub(crate) fn write_full(path: &str, byte_order: ByteOrder, compressed: bool, samples: u64) -> Header {
    let (header, file) = (full_header(byte_order), File::create(path).unwrap());
    let mut writer =
        if compressed { Writer::compressed(file, &header, 1) } else { Writer::new(file, &header) }.unwrap();
    for number in 0..samples {
        writer.write(&sample(&header, number, number, 3)).unwrap();
        if number % 5 == 4 {
            writer.end_round().unwrap();
        }
    }
    assert_eq!(writer.finish(&header).unwrap(), fs::metadata(path).unwrap().len());
    header
}

fn numbered(count: u64) -> Vec<(u64, u64)> {
    (0..count).map(|number| (number, number)).collect()
}

#[testkit::test(Lab)]
fn header_and_records_come_back_in_either_byte_order() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        for (compressed, samples) in [(false, 50), (true, 50), (false, 0), (true, 0)] {
            let header = write_full("perf.data", order, compressed, samples);
            let recording = Recording::open("perf.data").unwrap();
            let mut got = recording.header().clone();
            got.features.retain(|feature| !compressed || feature.number != 27);
            assert_eq!(got, header);
            assert_eq!(walk(&recording), (numbered(samples), vec![]));
        }
    }
}

/// Files of every format version must stay readable. These were written once by `write_full`, and are never made anew.
#[testkit::test(Lab)]
fn frozen_files_read_the_same() {
    for (version, order, bytes) in [
        (1, ByteOrder::Little, &include_bytes!("version-1-little.data")[..]),
        (1, ByteOrder::Big, &include_bytes!("version-1-big.data")[..]),
        (2, ByteOrder::Little, &include_bytes!("version-2-little.data")[..]),
        (2, ByteOrder::Big, &include_bytes!("version-2-big.data")[..]),
    ] {
        let mut header = full_header(order);
        if version == 1 {
            header.doubts.truncate(1);
        }
        let recording = Recording::from_reader(bytes).unwrap();
        assert_eq!((recording.header(), walk(&recording)), (&header, (numbered(5), vec![])));
        // Without its last byte, the doubts and attachments come from the preface.
        header.origin = Origin::Unfinished;
        assert_eq!(Recording::from_reader(&bytes[..bytes.len() - 1]).unwrap().header(), &header);
    }
}

#[testkit::test]
fn what_a_later_release_writes_is_still_told() {
    let written = write_full("perf.data", ByteOrder::Little, false, 5);
    let mut bytes = fs::read("perf.data").unwrap();
    for code in [&b"damaged_records"[..], b"lower_rate"] {
        let at = bytes.windows(code.len()).rposition(|window| window == code).unwrap();
        bytes[at] = b'x';
    }
    let recording = Recording::from_reader(&bytes[..]).unwrap();
    let doubt = &recording.header().doubts[1];
    assert_eq!((doubt.kind, doubt.to_string()), (Kind::RECORDED_NOTE, written.doubts[1].to_string()));

    const VERSION_AT: usize = 112;
    bytes[VERSION_AT] = 3;
    let recording = Recording::from_reader(&bytes[..]).unwrap();
    assert_eq!((recording.header().origin, &recording.header().events), (Origin::Other, &written.events));
    assert_eq!(walk(&recording), (numbered(5), vec![Doubt::new(Kind::NEWER_FORMAT).detail(3)]));
}

#[testkit::test(Root)]
fn a_file_tells_its_owner() {
    write_full("perf.data", ByteOrder::NATIVE, false, 5);
    std::os::unix::fs::chown("perf.data", Some(1234), None).unwrap();
    let file = || File::open("perf.data").unwrap();
    assert_eq!(Recording::open("perf.data").unwrap().owner(), Some(1234));
    assert_eq!(Recording::from_file(file()).unwrap().owner(), Some(1234));
    assert_eq!(Recording::from_reader(file()).unwrap().owner(), None);
}

#[testkit::test]
fn a_32_bit_big_endian_machine_has_a_bitmap_of_short_words() {
    let header = write_full("perf.data", ByteOrder::Big, false, 5);
    let mut bytes = fs::read("perf.data").unwrap();
    bytes[72..104].chunks_mut(8).for_each(|word| word.rotate_left(4));
    assert_eq!(Recording::from_reader(&bytes[..]).unwrap().header(), &header);
}

#[testkit::test]
fn events_may_gain_ids_but_not_change() {
    let mut header = header();
    let writer = create("perf.data", &header);
    header.events[0].ids = vec![1, 5, 9];
    writer.finish(&header).unwrap();
    assert_eq!(Recording::open("perf.data").unwrap().header().events[0].ids, [1, 5, 9]);

    let mut writer = create("perf.data", &header);
    assert_eq!(writer.write(&sample(&header, 0, 0, 1)[1..]).unwrap_err().kind(), ErrorKind::InvalidInput);
    header.events.push(header.events[0].clone());
    assert_eq!(writer.finish(&header).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[testkit::test]
fn records_that_do_not_compress_straddle_pieces() {
    let (header, mut random) = (header(), Random(1));
    let mut writer = Writer::compressed(File::create("perf.data").unwrap(), &header, 3).unwrap();
    for number in 0..12 {
        let mut bytes = sample(&header, number, number, 8180);
        bytes[48..].copy_from_slice(&random.bytes(8 * 8180));
        writer.write(&bytes).unwrap();
    }
    writer.finish(&header).unwrap();
    assert_eq!(read("perf.data"), (numbered(12), vec![]));
}

#[testkit::test]
fn a_writer_that_is_killed_leaves_its_header_and_flushed_records() {
    for compressed in [false, true] {
        let (header, file) = (full_header(ByteOrder::NATIVE), File::create("perf.data").unwrap());
        let mut writer =
            if compressed { Writer::compressed(file, &header, 1) } else { Writer::new(file, &header) }.unwrap();
        (0..100).for_each(|number| writer.write(&sample(&header, number, number, 3)).unwrap());
        writer.flush().unwrap();
        writer.write(&sample(&header, 100, 100, 3)).unwrap();
        std::mem::forget(writer);

        let recording = Recording::open("perf.data").unwrap();
        assert_eq!((&recording.header().events, &recording.header().arch), (&header.events, &header.arch));
        assert_eq!((recording.header().origin, &recording.header().doubts), (Origin::Unfinished, &header.doubts));
        assert_eq!(walk(&recording), (numbered(100), vec![Doubt::new(Kind::UNFINISHED)]));
    }
}

#[testkit::test]
fn a_full_disk_leaves_every_record_that_fitted() {
    let header = header();
    let mut writer = create("perf.data", &header);
    let (start, size) = (writer.size(), sample(&header, 0, 0, 101).len() as u64);
    signal_hook::flag::register(libc::SIGXFSZ, Default::default()).unwrap();
    testkit::limit(libc::RLIMIT_FSIZE as i32, (start + 400 * size + 20) as _);
    let error = (0..1000).find_map(|number| writer.write(&sample(&header, number, number, 101)).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::FileTooLarge);
    assert!(writer.finish(&header).is_err());
    let (samples, doubts) = read("perf.data");
    assert_eq!(samples, numbered(400));
    assert!(doubt_of(&doubts, Kind::CUT_SHORT).detail.contains("the 20 bytes from there on"));
}
