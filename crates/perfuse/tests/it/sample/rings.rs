//! Reading rings: wrapping, loss, order, overwriting, limits and forks.

use super::*;
use perfuse::{ErrorKind, Target};
use perfuse_records::Record;
use std::{fs, thread};

#[testkit::test]
fn each_fault_gives_one_sample_as_the_ring_wraps() {
    let mut sampler = faults().ring_bytes(8192).enabled(false).open().unwrap();
    for _ in 0..sampler.ring_bytes() / 200 {
        let mut pages = Pages::new(23);
        sampler.enable().unwrap();
        pages.touch();
        sampler.disable().unwrap();
        let before = crate::count::allocations();
        let batch = sampler.drain().unwrap();
        let read = samples(&batch);
        assert!(read >= 23 && crate::count::allocations() == before);
        assert_eq!(pages.hits(&batch), pages.addresses);
    }
    assert_eq!(sampler.lost().unwrap().records(), 0);
}

#[testkit::test(Linux(6, 0))]
fn received_and_lost_add_up_to_made() {
    let mut sampler = faults().ring_bytes(1).target(Target::ThisProcess).open().unwrap();
    let pages = sampler.ring_bytes() / 16;
    let writers = [(); 2].map(|()| thread::spawn(move || flood(4 * pages)));
    let mut received = 0;
    while !writers.iter().all(|writer| writer.is_finished()) {
        received += samples(&sampler.wait(Duration::from_millis(5)).unwrap().unwrap());
    }
    writers.into_iter().for_each(|writer| writer.join().unwrap());
    // This loss is at the very end, where no record tells of it.
    testkit::pin_to_cpu(allowed_cpus()[0] as usize);
    flood(pages);
    sampler.disable().unwrap();
    received += samples(&sampler.drain().unwrap());

    let (lost, made) = (sampler.lost().unwrap(), sampler.control().tallies().unwrap()[0].count().unwrap());
    assert!(lost.is_exact() && lost.records() > 0 && made >= 9 * pages as u64);
    assert_eq!(received + lost.records(), made);
}

#[testkit::test]
fn a_held_record_stays_intact_and_the_loss_is_told() {
    let mut sampler = faults().ring_bytes(1).open().unwrap();
    let (control, plenty) = (sampler.control(), sampler.ring_bytes() / 16);
    Pages::touched(5);
    let batch = sampler.drain().unwrap();
    let held = batch.iter().next().unwrap();
    let copy = held.to_owned();
    flood(plenty);
    assert_eq!(held.raw(), copy.raw());
    let mut received = samples(&batch);
    drop(batch);

    // The loss is told with the next sample that finds room, and any fault from here on may be that.
    let mut told = 0;
    for _ in 0..2 {
        control.enable().unwrap();
        Pages::touched(1);
        control.disable().unwrap();
        let batch = sampler.drain().unwrap();
        received += samples(&batch);
        let lost = batch.iter().map(|entry| if let Ok(Record::Lost(lost)) = entry.parse() { lost.count } else { 0 });
        told += lost.sum::<u64>();
    }
    assert!(told > 0);
    assert_eq!(Some(received + told), control.tallies().unwrap()[0].count());
    assert_eq!(sampler.lost().unwrap().records(), told);
    assert!(thread::spawn(move || matches!(copy.parse(), Ok(Record::Sample(_)))).join().unwrap());
}

#[testkit::test]
fn several_events_share_a_ring_and_are_told_apart() {
    let both = faults().event(Software::MinorFaults).fields(Fields::ADDR | Fields::CPU);
    let mut sampler = both.open().unwrap();
    let pages = Pages::touched(30);
    sampler.disable().unwrap();
    let (events, mut hits) = (sampler.events().to_vec(), [0, 0]);
    for entry in &sampler.drain().unwrap() {
        let sample = entry.sample().unwrap();
        assert_eq!(events[entry.event()].ids(), [sample.id().unwrap()]);
        assert_eq!(sample.cpu().is_some(), entry.event() == 1);
        hits[entry.event()] += usize::from(pages.holds(sample.address()));
    }
    assert_eq!(hits, [30, 30]);
}

#[testkit::test(TwoCpus)]
fn rings_are_merged_in_time_order() {
    let cpus = allowed_cpus();
    let builder = faults().target(Target::ThisProcess).clock(perfuse::sample::Clock::Monotonic);
    let mut sampler = builder.time_ordered(Duration::from_millis(20)).open().unwrap();
    let (mut kept, mut expected, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    let mut take = |batch: Batch<'_>| {
        seen.extend(batch.iter().filter_map(|entry| Some((entry.sample()?.address()?, entry.ring_cpu()?))));
    };
    for turn in 0..20 {
        testkit::pin_to_cpu(cpus[turn % 2] as usize);
        let pages = Pages::touched(3);
        expected.extend(pages.addresses.iter().map(|&address| (address, cpus[turn % 2])));
        kept.push(pages);
        if turn % 7 == 0 {
            take(sampler.wait(Duration::from_millis(25)).unwrap().unwrap());
        }
    }
    take(sampler.drain().unwrap());
    seen.retain(|&(address, _)| kept.iter().any(|pages| pages.holds(Some(address))));
    assert_eq!(seen, expected);
    assert_eq!(sampler.late(), 0);
}

#[testkit::test]
fn held_records_come_without_new_ones() {
    let mut sampler = faults().time_ordered(Duration::from_millis(5)).open().unwrap();
    let pages = Pages::touched(3);
    sampler.disable().unwrap();
    assert!(sampler.wait(Duration::ZERO).unwrap().unwrap().is_empty());
    assert_eq!(pages.hits(&sampler.wait(LONG).unwrap().unwrap()), pages.addresses);
}

#[testkit::test]
fn a_flight_recorder_keeps_the_newest() {
    // Each sample has seven words and the copy of the stack.
    let room = (64 << 10) / (56 + 1024);
    let mut recorder = faults().user_stack(1024).ring_bytes(64 << 10).enabled(false).open_flight_recorder().unwrap();
    assert!(recorder.snapshot().unwrap().is_empty());
    for count in [10, 3 * room] {
        let mut pages = Pages::new(count);
        recorder.control().enable().unwrap();
        pages.touch();
        recorder.control().disable().unwrap();
        let snapshot = recorder.snapshot().unwrap();
        let (hits, all) = (pages.hits(&snapshot), samples(&snapshot) as usize);
        drop(snapshot);
        assert!(pages.addresses.ends_with(&hits));
        assert!(if count < room { hits.len() == count } else { all == room && hits.len() > room - 10 }, "{all}");
        assert_eq!(pages.hits(&recorder.snapshot().unwrap()), hits);
    }
}

#[testkit::test(Root)]
fn a_ring_that_does_not_fit_is_made_smaller() {
    testkit::limit(libc::RLIMIT_MEMLOCK as _, 0);
    testkit::become_nobody();
    let mut sampler = faults().ring_bytes(1 << 30).wake_after_bytes(1 << 29).open().unwrap();
    assert!(sampler.notes().iter().any(|note| note.contains("ulimit -l")), "{:?}", sampler.notes());
    assert!(sampler.ring_bytes() < 1 << 30);
    assert_eq!(sampler.events()[0].attr().wakeup_events as usize, sampler.ring_bytes() / 2);
    let pages = Pages::touched(10);
    assert_eq!(pages.hits(&sampler.drain().unwrap()), pages.addresses);
}

#[testkit::test]
fn the_child_of_a_fork_cannot_reach_the_ring() {
    let mut sampler = faults().open().unwrap();
    let pages = Pages::touched(4);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.contains("perf_event")).unwrap();
    let ring = usize::from_str_radix(line.split('-').next().unwrap(), 16).unwrap() as *mut u8;
    let mut status = -1;
    // SAFETY: the process has one thread. The child maps a page where it has no mapping, and ends by `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let refused = sampler.drain().is_err_and(|error| error.kind() == ErrorKind::Forked);
            let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
            libc::mmap(ring.cast(), 1, libc::PROT_WRITE, kind, -1, 0);
            drop(sampler);
            ring.write_volatile(1);
            libc::_exit(i32::from(!refused));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
    assert_eq!(pages.hits(&sampler.drain().unwrap()), pages.addresses);
}

#[testkit::test]
fn nothing_is_left_open_or_mapped() {
    let held = || {
        let rings = fs::read_to_string("/proc/self/maps").unwrap().matches("perf_event").count();
        (rings, fs::read_dir("/proc/self/fd").unwrap().count())
    };
    let (before, builder) = (held(), faults().event(Software::Dummy).ring_bytes(1).enabled(false));
    for _ in 0..if testkit::in_guest() { 20 } else { 500 } {
        builder.open().unwrap();
        builder.clone().aux_bytes(1).open().unwrap_err();
    }
    assert_eq!(held(), before);
    let control = builder.open().unwrap().control();
    assert_eq!((held().0, control.tallies().unwrap()), (0, vec![]));
}

#[testkit::test]
fn impossible_options_are_refused_with_their_cause() {
    for (builder, kind, words) in [
        (faults().period(0), ErrorKind::InvalidOption, "from 1"),
        (faults().frequency(u64::MAX), ErrorKind::InvalidOption, "from 1"),
        (faults().ring_bytes(usize::MAX), ErrorKind::InvalidOption, "1 GiB"),
        (faults().signal(-1), ErrorKind::InvalidOption, "kill -l"),
        (faults().aux_bytes(1).event(Software::Dummy).aux_bytes(1), ErrorKind::InvalidOption, "another event"),
        (faults().aux_bytes(1), ErrorKind::UnsupportedOption, "writes no trace"),
        (faults().cpus(&[]), ErrorKind::NoSuchCpu, "CPUs"),
        (faults().cpus(&[9999]), ErrorKind::NoSuchCpu, "9999"),
        (faults().target(Target::Process(i32::MAX as u32)), ErrorKind::NoSuchProcess, "2147483647"),
    ] {
        let error = builder.open().unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    }
    assert_eq!(faults().open().unwrap().aux_snapshot(|_| ()).unwrap_err().kind(), ErrorKind::InvalidOption);
}
