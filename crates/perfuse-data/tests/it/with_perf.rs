//! perf reads what we write, and we read what it writes.

use std::fs;
use std::process::Command;

use perfuse_data::{Event, Header, Periods, Recording};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, Comm, Record, SampleBuilder, SampleId};
use perfuse_sys::*;

use crate::common::*;

fn perf(arguments: &str) -> String {
    let mut command = Command::new("perf");
    testkit::run(command.args(arguments.split(' ')).env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null")).stdout
}

#[testkit::workload]
fn data_spinner(_: &[String]) {
    testkit::spin(std::time::Duration::from_millis(60));
}

#[testkit::test(Tool("perf"))]
fn perf_reads_our_files_in_either_byte_order_and_ignores_our_additions() {
    for (order, compressed) in [(ByteOrder::Little, false), (ByteOrder::Big, false), (ByteOrder::NATIVE, true)] {
        let mut header = header();
        header.byte_order = order;
        header.hostname = Some("somewhere".into());
        header.doubts = vec![Doubt::new(Kind::LOST).amount(1)];
        let file = fs::File::create("perf.data").unwrap();
        let mut writer = match compressed {
            true => perfuse_data::Writer::compressed(file, &header, 1).unwrap(),
            false => perfuse_data::Writer::new(file, &header).unwrap(),
        };
        let (mut bytes, name) = (Vec::new(), Comm::new(7, 7, b"seven"));
        Record::Comm(name).encode(&header.layout(&header.events[0]), &SampleId::default(), &mut bytes).unwrap();
        writer.write(&bytes).unwrap();
        (1..=3000).for_each(|time| writer.write(&sample(&header, time, 0x1000 + time, 2)).unwrap());
        writer.finish(&header).unwrap();

        let text = perf("script -F comm,event,period,ip -G");
        let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!((lines.len(), &lines[0][..]), (3000, "seven 1000 ticks: 1001"), "{order:?}");
        assert!(perf("report --header-only").contains("# hostname : somewhere"));
        if order == ByteOrder::NATIVE {
            perf("inject -i perf.data -o injected.data");
            assert_eq!(perf("script -i injected.data -F comm,event,period,ip -G"), text);
        }
    }
}

#[testkit::test(Tool("perf"))]
fn perf_reads_an_unfinished_file() {
    let header = header();
    let mut writer = create("perf.data", &header);
    (1..=20).for_each(|time| writer.write(&sample(&header, time, time, 2)).unwrap());
    drop(writer);
    assert_eq!(perf("script -F ip -G").lines().count(), 20);
}

#[testkit::test(Tool("perf"))]
fn perf_decodes_our_tracepoints() {
    let mut attr = perf_event_attr::new(PERF_TYPE_TRACEPOINT, 77);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
    let mut event = Event::new("demo:tick", attr, vec![1]);
    let format = "name: tick\nID: 77\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n\
        \tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"n is %d\", REC->n\n";
    event.format = Some(Format::parse(format).unwrap());
    let mut header = Header::default();
    header.events.push(event);
    let (mut writer, mut bytes) = (create("perf.data", &header), Vec::new());
    let raw = [&77u16.to_ne_bytes()[..], &[0; 6], &42i32.to_ne_bytes()].concat();
    SampleBuilder::new().time(1).raw(&raw).encode(&header.layout(&header.events[0]), &mut bytes).unwrap();
    writer.write(&bytes).unwrap();
    writer.finish(&header).unwrap();
    assert_eq!(perf("script -F event,trace").trim(), "demo:tick: n is 42");
}

#[testkit::test(Tool("perf"))]
fn we_read_every_form_that_perf_writes() {
    let program = testkit::program("data_spinner").join(" ");
    for (output, flags) in [
        ("plain", "-e cpu-clock:u -g"),
        ("packed", "-e cpu-clock:u -z --call-graph dwarf"),
        ("folder", "-e cpu-clock:u --threads"),
        ("packed-folder", "-e cpu-clock:u --threads -z"),
        ("layouts", "-e cpu-clock/call-graph=fp/u,page-faults/period=1/u"),
        ("leader", "-e {cpu-clock,page-faults}:uS --no-inherit"),
    ] {
        perf(&format!("record -q -m 64 -B -N --no-bpf-event -o {output} {flags} -- {program}"));
        let text = perf(&format!("script -i {output} -F event,period,time --ns"));
        let mut expected: Vec<_> =
            text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();

        let recording = Recording::open(output).unwrap();
        let (mut records, mut periods) = (recording.records().unwrap(), Periods::new(recording.header()));
        let mut got = Vec::new();
        while let Some(entry) = records.next().unwrap() {
            let Some(sample) = entry.record.as_sample().map(Result::unwrap) else { continue };
            let time = sample.time().unwrap();
            for &(event, period) in periods.shares(entry.event, &sample) {
                let name = &recording.header().events[event].name;
                got.push(format!("{}.{:09}: {period} {name}:", time / 1_000_000_000, time % 1_000_000_000));
            }
        }
        got.sort();
        expected.sort();
        assert!(got.len() > 10 && got == expected, "{output}: {got:?}\nperf: {expected:?}");
        assert_eq!(records.notes(), [""; 0], "{output}");
    }
}
