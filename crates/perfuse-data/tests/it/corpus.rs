//! Public recordings from many versions of perf and simpleperf, against what perf reports for them.

use std::fs::{self, File};

use perfuse_data::{Periods, Recording};
use perfuse_records::Record;
use serde_json::{Value, json};

use perfuse_records::doubt::{Doubt, Kind};

use crate::common::kinds;

fn open(name: &str) -> Recording {
    Recording::open(testkit::shared("data/perf-data").join(name)).unwrap()
}

/// The totals in the form of `expected.json`, and the doubts. Every record must parse, and come in time order.
fn totals(recording: &Recording) -> (Value, Vec<Doubt>) {
    let header = recording.header();
    let (mut records, mut periods) = (recording.records().unwrap(), Periods::new(header));
    let (mut samples, mut lost, mut now) = (0, 0, 0);
    let mut sums = vec![(0, 0); header.events.len()];
    while let Some(entry) = records.next().unwrap() {
        let time = entry.record.time().filter(|&time| time != u64::MAX).unwrap_or(now);
        assert!(time >= now, "{recording:?}: {time} after {now}");
        now = time;
        match entry.record.parse().unwrap() {
            Record::Sample(sample) => {
                samples += 1;
                for &(event, period) in periods.shares(entry.event, &sample) {
                    sums[event] = (sums[event].0 + 1, sums[event].1 + period);
                }
            }
            Record::Lost(record) => lost += record.count,
            Record::LostSamples(count) => lost += count,
            _ => {}
        }
    }
    let events = header.events.iter().zip(sums).filter(|(_, sum)| sum.0 > 0);
    let events: Vec<_> =
        events.map(|(event, sum)| json!({"name": event.name, "samples": sum.0, "period": sum.1})).collect();
    (json!({"samples": samples, "lost": lost, "events": events}), records.doubts())
}

fn assert_only_aux_is_noted(name: &str, doubts: &[Doubt]) {
    let traced = name.contains("intel_pt") || name.contains("etm");
    assert_eq!(kinds(doubts), Vec::from_iter(traced.then_some(Kind::AUX_DATA)), "{name}");
}

#[testkit::test(Shared("data/perf-data"))]
fn totals_are_those_of_perf() {
    let expected = fs::read(testkit::shared("data/perf-data/expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    assert!(expected.as_object().unwrap().len() >= 27);
    for (name, expected) in expected.as_object().unwrap() {
        let (got, doubts) = totals(&open(name));
        for key in ["samples", "lost", "events"] {
            assert_eq!(got[key], expected[key], "{key} of {name}");
        }
        assert_only_aux_is_noted(name, &doubts);
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn files_that_perf_cannot_read_open_too() {
    for (name, samples) in [
        ("lpd-sleep.data", 7),
        ("lpd-sleep.compressed.data", 8),
        ("lpd-sleep.compressed2.data", 7),
        ("lpd-sleep.compressed.pipe.data", 8),
        ("lpd-fibo.compressed2.pipe.data", 547),
        ("tracepoints-perf.data", 539),
        ("tracepoints-pipe.data", 551),
        ("quipper-piped.intel_pt-4.14.data", 11),
        ("simpleperf-perf_etm.data", 0),
    ] {
        let stream = File::open(testkit::shared("data/perf-data").join(name)).unwrap();
        let (got, doubts) = totals(&Recording::from_reader(stream).unwrap());
        assert_eq!(got["samples"], samples, "{name}");
        assert_only_aux_is_noted(name, &doubts);
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn every_feature_is_understood() {
    for entry in fs::read_dir(testkit::shared("data/perf-data")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".data") {
            let text = open(&name).header().to_string();
            assert!(!text.contains("damaged feature") && !text.contains("unknown feature"), "{name}:\n{text}");
        }
    }
    for (name, line) in [
        ("quipper-i686-3.4.data", "# arch : i686\n"),
        ("quipper-group_desc-4.14.data", "# group : {cache-references,branch-misses}\n"),
        ("quipper-piped.group_desc-6.8.data", "# group : {cycles:u,instructions:u}\n"),
        ("quipper-hybrid_topology.data", "# hybrid cpus : cpu_atom: 4-11\n"),
        ("lpd-sleep.compressed.data", "# compressed : Zstd, level = 1"),
        ("quipper-branch-4.14.data", " [kernel.kallsyms]\n"),
    ] {
        let text = open(name).header().to_string();
        assert!(text.contains(line), "{name} lacks {line:?}:\n{text}");
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn tracepoints_have_their_formats() {
    for name in ["tracepoints-perf.data", "tracepoints-pipe.data"] {
        let recording = open(name);
        let (header, mut records, mut switches) = (recording.header(), recording.records().unwrap(), 0);
        while let Some(entry) = records.next().unwrap() {
            let event = &header.events[entry.event];
            if let (Some(Ok(sample)), "sched:sched_switch") = (entry.record.as_sample(), &event.name[..]) {
                let field = event.format.as_ref().unwrap().field("prev_pid").unwrap();
                let value = field.value(sample.raw().unwrap(), header.byte_order).unwrap();
                switches += usize::from(value.as_u64() == sample.tid().map(u64::from));
            }
        }
        assert!(switches > 100, "{name}: {switches}");
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn a_file_of_a_killed_perf_gives_its_records() {
    let name = "quipper-callgraph-3.8.data";
    let mut bytes = fs::read(testkit::shared("data/perf-data").join(name)).unwrap();
    let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    bytes.truncate(word(40) + word(48));
    bytes[48..56].fill(0);
    let (got, doubts) = totals(&Recording::from_reader(&bytes[..]).unwrap());
    assert_eq!(got["samples"], 1768);
    assert_eq!(kinds(&doubts)[0], Kind::UNFINISHED);
}
