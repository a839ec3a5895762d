//! What the writer leaves, when it finishes and when it cannot.

use std::fs::{self, File};
use std::io::ErrorKind;

use perfuse_data::*;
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
    header.notes = vec!["a doubt".into()];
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

/// Files of format version 1 must stay readable. These were written once by `write_full`, and are never made anew.
#[testkit::test(Lab)]
fn frozen_files_read_the_same() {
    for (order, bytes) in [
        (ByteOrder::Little, &include_bytes!("version-1-little.data")[..]),
        (ByteOrder::Big, &include_bytes!("version-1-big.data")[..]),
    ] {
        let recording = Recording::from_reader(bytes).unwrap();
        assert_eq!((recording.header(), walk(&recording)), (&full_header(order), (numbered(5), vec![])));
        // Without its last byte, the notes and attachments come from the early copy.
        assert_eq!(Recording::from_reader(&bytes[..bytes.len() - 1]).unwrap().header(), &full_header(order));
    }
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
        let (samples, notes) = walk(&recording);
        assert_eq!(samples, numbered(100));
        assert_noted(&notes, "not finished");
    }
}

#[testkit::test]
fn a_full_disk_leaves_every_record_that_fitted() {
    let header = header();
    let mut writer = create("perf.data", &header);
    let (start, size) = (writer.size(), sample(&header, 0, 0, 101).len() as u64);
    limit(libc::RLIMIT_FSIZE as i32, start + 400 * size + 20);
    let error = (0..1000).find_map(|number| writer.write(&sample(&header, number, number, 101)).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::FileTooLarge);
    assert!(writer.finish(&header).is_err());
    let (samples, notes) = read("perf.data");
    assert_eq!(samples, numbered(400));
    assert_noted(&notes, "the 20 bytes from there on");
}
