//! Any header comes back as it was written. The cases are seeded, and a failure is shrunk to a small one.

use std::fs::{self, File};

use perfuse_data::*;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use perfuse_records::tracepoint::Format;
use perfuse_records::{ByteOrder, CpuMode};
use perfuse_sys::*;
use proptest::collection::{btree_map, vec};
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::common::{header, sample, walk};

fn check<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value) -> Result<(), TestCaseError>) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&strategy, property).unwrap_or_else(|failure| panic!("{failure}"));
}

/// Not empty, and without the NUL that ends a stored string.
fn any_text() -> impl Strategy<Value = String> {
    vec(any::<char>().prop_map(|character| character.max('\x01')), 1..20).prop_map(String::from_iter)
}

prop_compose! {
    /// An event of the layout that [`sample`] writes, yet without ids.
    fn any_event()(name in any_text(), config in any::<u32>(), config3 in any::<u64>(), precise in 0..4u8, traced in any::<bool>())
    -> Event {
        let mut attr = header().events[0].attr;
        attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
        attr.config = config.into();
        attr.config3 = config3 | 1;
        attr.size = attr.min_size();
        attr.set_precise_ip(precise);
        attr.type_ = if traced { PERF_TYPE_TRACEPOINT } else { PERF_TYPE_RAW };
        Event::new(name, attr, Vec::new())
    }
}

prop_compose! {
    fn any_doubt()(
        kind in select(Kind::all().collect::<Vec<_>>()),
        event in maybe(any_text()),
        amount in any::<Option<u64>>(),
        whole in any::<Option<u64>>(),
        detail in maybe(any_text()),
        cures in vec(prop_oneof![Just(Cure::LowerRate), any_text().prop_map(Cure::other)], 0..3),
    ) -> Doubt {
        let mut doubt = Doubt::new(kind).detail(detail.unwrap_or_default());
        doubt.event = event;
        doubt.amount = amount;
        doubt.whole = whole;
        doubt.cures = cures;
        doubt
    }
}

prop_compose! {
    fn any_build_id()(path in any_text(), id in vec(any::<u8>(), 1..=20), kernel in any::<bool>()) -> BuildId {
        BuildId::new(path, id, if kernel { CpuMode::Kernel } else { CpuMode::User })
    }
}

prop_compose! {
    /// What perf's own features say of the machine and the run.
    fn any_features()(
        texts in prop::array::uniform6(maybe(any_text())),
        cpus in any::<Option<[u32; 2]>>(),
        memory_kib in any::<Option<u32>>(),
        command in vec(maybe(any_text()), 0..4),
        build_ids in vec(any_build_id(), 0..3),
        times in any::<Option<[u64; 2]>>(),
        clock in any::<Option<(u32, u64, u64)>>(),
        unknown in btree_map(200..250u8, vec(any::<u8>(), 0..20), 0..3),
    ) -> Header {
        let mut header = Header::default();
        [header.arch, header.hostname, header.os_release, header.tool_version, header.cpu_description, header.cpu_id] = texts;
        header.cpus_available = cpus.map(|[available, _]| available);
        header.cpus_online = cpus.map(|[_, online]| online);
        header.total_memory = memory_kib.map(|kib| u64::from(kib) * 1024);
        header.command = command.into_iter().map(Option::unwrap_or_default).collect();
        header.build_ids = build_ids;
        header.sample_times = times.map(|[first, last]| first..=last);
        header.clock = clock.map(|(id, time, wall_time)| ClockReference::new(id, time, wall_time));
        header.features = unknown.into_iter().map(|(number, data)| Feature::new(number, data)).collect();
        header
    }
}

prop_compose! {
    fn any_header()(
        mut header in any_features(),
        order in select(vec![ByteOrder::Little, ByteOrder::Big]),
        events in vec((any_event(), 1..4u64), 1..4),
        grouped in any::<bool>(),
        doubts in vec(any_doubt(), 0..3),
        attachments in vec((any_text(), vec(any::<u8>(), 0..20)), 0..3),
    ) -> Header {
        header.byte_order = order;
        for (index, (mut event, ids)) in events.into_iter().enumerate() {
            event.ids = (1..=ids).map(|id| 10 * index as u64 + id).collect();
            if event.attr.type_ == PERF_TYPE_TRACEPOINT {
                event.attr.config = index as u64;
                let format = format!("name: tick\nID: {index}\nformat:\n\tfield:int n;\toffset:0;\tsize:4;\tsigned:1;\n");
                event.format = Some(Format::parse(&format).unwrap());
            }
            header.events.push(event);
        }
        header.groups.extend(grouped.then(|| Group::new(0, header.events.len())));
        header.doubts = doubts;
        header.attachments = attachments.into_iter().map(|(name, data)| Attachment::new(name, data)).collect();
        header.origin = Origin::Finished;
        header
    }
}

/// A writer that has been given three samples.
fn started(header: &Header) -> Writer {
    let mut writer = Writer::new(File::create("perf.data").unwrap(), header).unwrap();
    for number in 0..3 {
        writer.write(&sample(header, number, number, 2)).unwrap();
    }
    writer
}

#[testkit::test(Native)]
fn a_header_comes_back_with_its_features_and_our_additions() {
    check(200, any_header(), |header| {
        started(&header).finish(&header).unwrap();
        let recording = Recording::open("perf.data").unwrap();

        prop_assert_eq!(recording.header(), &header);
        prop_assert_eq!(walk(&recording), (vec![(0, 0), (1, 1), (2, 2)], vec![]));
        Ok(())
    });
}

#[testkit::test(Native)]
fn a_damaged_header_is_refused_or_shown_safely() {
    check(300, (any_header(), vec(any::<(Index, u8)>(), 1..4)), |(header, changes)| {
        started(&header).finish(&header).unwrap();
        let mut bytes = fs::read("perf.data").unwrap();
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        fs::write("perf.data", bytes).unwrap();
        let shown = match Recording::open("perf.data") {
            Ok(recording) => recording.header().to_string(),
            Err(error) => error.to_string(),
        };
        prop_assert!(!shown.is_empty() && !shown.contains(['\x1b', '\r', '\x07']), "{:?}", shown);
        Ok(())
    });
}
