//! Integration tests of `perfuse-criterion`.

use criterion::{BatchSize, Criterion, measurement::Measurement};
use perfuse::{Hardware, Heap, Software, measure::CountingAllocator};
use perfuse_criterion::EventCount;
use std::time::Duration;
use testkit::FreshPages;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

fn quick(event: impl Into<perfuse::Event>) -> Criterion<EventCount> {
    Criterion::default()
        .with_measurement(EventCount::new(event).unwrap())
        .warm_up_time(Duration::from_millis(10))
        .measurement_time(Duration::from_millis(50))
        .sample_size(10)
        .nresamples(1001)
        .with_output_color(false)
}

#[testkit::workload]
fn bench_of_allocations(_: &[String]) {
    quick(Heap::Allocations).bench_function("boxes", |bencher| bencher.iter(|| [1, 2, 3].map(Box::new)));
}

#[testkit::test]
fn criterion_reports_allocations_where_perf_events_are_forbidden() {
    let mut bench = testkit::command("bench_of_allocations");
    let text = testkit::run(testkit::forbid_perf(bench.env("CRITERION_HOME", "results"))).stdout;
    let words: Vec<&str> = text.split_once("time:").unwrap().1.split_whitespace().collect();
    assert_eq!(words[2..4], ["3.0000", "allocations"], "{text}");
}

#[testkit::workload]
fn bench_of_faults(args: &[String]) {
    let pages = args[0].parse().unwrap();
    quick(Software::PageFaults).bench_function("touch", |bencher| {
        bencher.iter_batched_ref(|| FreshPages::new(pages), FreshPages::touch, BatchSize::PerIteration);
    });
}

#[testkit::test]
fn criterion_reports_the_faults_and_their_change() {
    let bench =
        |pages| testkit::run(testkit::command("bench_of_faults").arg(pages).env("CRITERION_HOME", "results")).stdout;
    let estimate = |text: &str| -> f64 {
        let words: Vec<&str> = text.split_once("time:").unwrap().1.split_whitespace().collect();
        assert_eq!(words[3], "page-faults", "{text}");
        words[2].parse().unwrap()
    };
    testkit::assert_near("faults", estimate(&bench("20")), 20.0, 0.5);
    let same = bench("20");
    assert!(!same.contains("regressed") && !same.contains("NaN"), "{same}");
    let more = bench("30");
    testkit::assert_near("faults", estimate(&more), 30.0, 0.5);
    assert!(more.contains("regressed"), "{more}");
}

#[testkit::test]
fn the_whole_process_includes_other_threads() {
    let in_a_thread = |events: EventCount| {
        events.start();
        std::thread::spawn(|| FreshPages::new(500).touch()).join().unwrap();
        events.end(())
    };
    assert!(in_a_thread(EventCount::new(Software::PageFaults).unwrap()) < 100);
    assert!((500..600).contains(&in_a_thread(EventCount::whole_process(Software::PageFaults).unwrap())));
}

#[testkit::test(NoPmu)]
fn a_missing_pmu_is_an_error_and_no_zero() {
    assert_eq!(EventCount::new(Hardware::Instructions).unwrap_err().kind(), perfuse::ErrorKind::NoPmu);
}

fn main() -> std::process::ExitCode {
    testkit::main()
}
