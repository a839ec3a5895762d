//! The recorder on this process, against the real kernel.

use perfuse::Target;
use perfuse::event::Software;
use perfuse_recorder::*;
use perfuse_records::CpuMode;
use perfuse_records::doubt::Kind;
use std::time::Duration;
use std::{fs, io};
use testkit::FreshPages;

#[derive(Default)]
struct Kept {
    unwanted: bool,
    /// The time, the number of user frames beyond the leaf, and why they are missing.
    samples: Vec<(u64, usize, Option<Skip>)>,
    addresses: Vec<u64>,
    counts: Vec<Vec<u64>>,
    threads: std::collections::BTreeSet<u32>,
    lost: u64,
}

impl Sink for Kept {
    fn wants(&mut self, _: u32, _: &Context) -> bool {
        !self.unwanted
    }

    fn sample(&mut self, sample: &Sample<'_>, _: &Context) -> io::Result<()> {
        let callers = sample.stack.frames.iter().skip(1).filter(|frame| frame.mode() == Some(CpuMode::User));
        self.samples.push((sample.time.unwrap(), callers.count(), sample.stack.skipped));
        self.addresses.extend(sample.record.and_then(|record| record.address()));
        self.threads.insert(sample.task.unwrap().tid);
        let counts = sample.record.and_then(|record| record.counts());
        self.counts.push(counts.iter().flat_map(|counts| counts.iter()).map(|count| count.value).collect());
        Ok(())
    }

    fn lost(&mut self, loss: &Loss) -> io::Result<()> {
        self.lost += loss.count;
        Ok(())
    }
}

fn faults() -> Config {
    Config::new()
        .event(Software::PageFaults)
        .rate(Rate::Period(1))
        .addresses(true)
        .ring_pages((8 << 20) / testkit::page_size())
}

/// Touches fresh pages, and returns a test for their addresses.
fn touch(count: usize) -> (FreshPages, impl Fn(&&u64) -> bool) {
    let mut pages = FreshPages::new(count);
    pages.touch();
    let range = pages.address()..pages.address() + (count * testkit::page_size()) as u64;
    (pages, move |address: &&u64| range.contains(address))
}

#[testkit::test(Root)]
fn two_recorders_each_get_every_sample_by_the_flush_and_in_order() {
    let mut recorders = [false, true].map(|unwanted| {
        let recorder = faults().read_period(Duration::from_secs(600)).start(&[Target::ThisThread]).unwrap();
        (recorder, Kept { unwanted, ..Kept::default() })
    });
    let (_pages, is_ours) = touch(100);
    for (recorder, _) in &recorders {
        recorder.control().disable().unwrap();
    }
    for (recorder, kept) in &mut recorders {
        recorder.flush(kept).unwrap();
        assert_eq!(kept.addresses.iter().filter(&is_ours).count(), 100);
        assert!(kept.samples.is_sorted_by_key(|sample| sample.0));
        let expected = kept.unwanted.then_some(Skip::Unwanted);
        assert!(kept.samples.iter().all(|sample| sample.2 == expected && (sample.1 == 0 || !kept.unwanted)));
        assert_eq!(kept.samples.iter().any(|sample| sample.1 > 0), !kept.unwanted);
    }
}

#[testkit::test(Root)]
fn a_process_that_records_itself_can_leave_out_the_recorders_threads() {
    let (go, wait) = std::sync::mpsc::channel();
    let worker = std::thread::spawn(move || wait.recv().map(|()| touch(100)).unwrap());
    let config = faults().except_thread(perfuse::system::thread_id());
    let (mut recorder, mut kept) = (config.start(&[Target::ThisProcess]).unwrap(), Kept::default());
    go.send(()).unwrap();
    let ((_pages, is_the_workers), (_more, is_mine)) = (worker.join().unwrap(), touch(100));
    recorder.flush(&mut kept).unwrap();
    recorder.finish(&mut kept).unwrap();
    assert_eq!(kept.addresses.iter().filter(&is_the_workers).count(), 100);
    assert_eq!((kept.addresses.iter().filter(&is_mine).count(), kept.threads.len()), (0, 1));
}

#[testkit::test(Root)]
fn followers_are_read_with_each_sample() {
    let config = Config::new()
        .group(Software::PageFaults, [Software::MinorFaults.into()])
        .rate(Rate::Period(10))
        .stacks(Stacks::None);
    let (mut recorder, mut kept) = (config.start(&[Target::ThisThread]).unwrap(), Kept::default());
    drop(touch(200));
    recorder.finish(&mut kept).unwrap();
    assert_eq!(kept.counts[19][0], 200);
    testkit::assert_near("the follower", kept.counts[19][1] as f64, 200.0, 10.0);
}

#[testkit::test(Root, Arch(&["x86_64", "aarch64"]))]
fn a_stalled_reader_costs_stacks_then_samples_and_all_are_counted() {
    let config = faults().dump_bytes(256).queue_limit(100_000).ring_pages((64 << 20) / testkit::page_size());
    let (mut recorder, mut kept) = (config.start(&[Target::ThisThread]).unwrap(), Kept::default());
    (0..8).for_each(|_| drop(touch(5000)));
    let summary = recorder.finish(&mut kept).unwrap();
    let stripped = kept.samples.iter().filter(|sample| sample.2 == Some(Skip::QueueFull)).count() as u64;
    assert!(summary.dropped() > 0 && stripped > 0 && stripped < summary.samples(), "{summary:?}");
    assert_eq!((summary.not_unwound(), summary.lost() + summary.dropped()), (stripped, kept.lost));
    testkit::assert_near("events", (summary.samples() + kept.lost) as f64, 40_050.0, 50.0);
}

#[testkit::test(TimeShares, Root, Native, Arch(&["x86_64", "aarch64"]))]
fn a_change_of_dump_size_leaves_no_gap_and_no_overlap() {
    let config =
        Config::new().event(Software::CpuClock).rate(Rate::Frequency(8000)).read_period(Duration::from_millis(10));
    let mut child = testkit::command("split");
    child.arg("0.6");
    let child = perfuse::child::HeldChild::spawn(child).unwrap();
    let (mut recorder, mut kept) = (config.start(&[(&child).into()]).unwrap(), Kept::default());
    let mut child = child.release().unwrap();
    while !recorder.ended() {
        recorder.pump(&mut kept, Duration::from_secs(1)).unwrap();
    }
    child.wait().unwrap();
    let summary = recorder.finish(&mut kept).unwrap();
    testkit::assert_near("samples", (summary.samples() + summary.lost()) as f64, 4800.0, 900.0);
}

#[testkit::test(Root)]
fn the_flight_recorder_keeps_to_its_memory_and_says_so() {
    let mut recorder = faults().stacks(Stacks::None).start(&[Target::ThisThread]).unwrap();
    let mut flight = FlightSink::new(Duration::from_secs(600), &recorder, &FileOptions::new());
    flight.set_memory_limit(100_000);
    drop(touch(5000));
    let summary = recorder.finish(&mut flight).unwrap();
    let samples = flight.write(fs::File::create("perf.data").unwrap(), &recorder, &summary).unwrap();
    assert!((100..1600).contains(&samples), "{samples}");
    let recording = perfuse_data::Recording::open("perf.data").unwrap();
    assert!(recording.header().doubts.iter().any(|doubt| doubt.kind == Kind::WINDOW_CUT));
}

#[testkit::test]
fn the_flight_recorders_window_ends_with_the_program() {
    let mut child = testkit::command("split");
    child.arg("0.1");
    let child = perfuse::child::HeldChild::spawn(child).unwrap();
    let mut recorder = Config::new().stacks(Stacks::None).start(&[(&child).into()]).unwrap();
    let window = Duration::from_millis(400);
    let mut flight = FlightSink::new(window, &recorder, &FileOptions::new());
    child.release().unwrap().wait().unwrap();
    std::thread::sleep(window);
    let summary = recorder.finish(&mut flight).unwrap();
    assert!(flight.write(fs::File::create("perf.data").unwrap(), &recorder, &summary).unwrap() > 5);
}

#[testkit::test]
fn nothing_outlives_a_recorder_or_a_failed_start() {
    let count = |folder| fs::read_dir(folder).unwrap().count();
    let rings = || fs::read_to_string("/proc/self/maps").unwrap().matches("perf_event").count();
    let (descriptors, threads) = (count("/proc/self/fd"), count("/proc/self/task"));
    let config = Config::new().short_lived(true).ring_pages(32);
    let mut controls = Vec::new();
    for round in 0..6 {
        let mut recorder = config.start(&[Target::ThisProcess]).unwrap();
        assert!(rings() > 0);
        controls.push(recorder.control());
        if round % 2 == 0 {
            recorder.finish(&mut Kept::default()).unwrap();
        }
        assert!(config.start(&[Target::Process(i32::MAX as u32)]).is_err());
    }
    assert_eq!((count("/proc/self/fd"), rings()), (descriptors, 0));
    testkit::wait_until("the threads are gone", || count("/proc/self/task") == threads);
    controls[0].enable().unwrap();
}

#[testkit::test(Root, Native, TwoCpus, Arch(&["x86_64", "aarch64"]))]
fn a_backlog_is_unwound_on_several_threads_and_loses_nothing() {
    const PAGES: usize = 7000;
    fn below<T>(depth: u32, work: &dyn Fn() -> T) -> T {
        std::hint::black_box(if depth == 0 { work() } else { below(depth - 1, work) })
    }
    let config = faults().dump_bytes(8 << 10).ring_pages((64 << 20) / testkit::page_size());
    let mut recorder = config.start(&[Target::ThisThread]).unwrap();
    let (_pages, is_ours) = below(10, &|| touch(PAGES));
    recorder.control().disable().unwrap();
    let mut kept = Kept::default();
    recorder.flush(&mut kept).unwrap();

    let ours = kept.samples.iter().zip(&kept.addresses).filter(|(_, address)| is_ours(address));
    let callers: Vec<_> = ours.map(|(sample, _)| sample.1).collect();
    assert!(callers[0] > 10 && callers == [callers[0]; PAGES], "{callers:?}");
    testkit::wait_until("a thread that walks dumps has named itself", || {
        let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
        tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok()).any(|name| name == "perfuse-walk\n")
    });
}
