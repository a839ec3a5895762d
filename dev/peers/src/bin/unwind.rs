//! Unwinds a second of 192 busy CPUs on one thread and on two. Each CPU plays the samples of a recording with stack
//! dumps, from a place of its own.

use peers::medians;
use perfuse_data::Recording;
use perfuse_records::{OwnedRecord, RecordType};
use perfuse_stacks::{Crew, Dump, Observed, Search, Status, Tracker, Unwinder, Walked};
use perfuse_sys::Arch;
use std::time::{Duration, Instant};
use testkit::{Goal, figure};

const CPUS: usize = 192;
const SAMPLES_OF_A_CPU: usize = 1000;
/// The recorder reads the rings every four milliseconds.
const SAMPLES_IN_A_PASS: usize = 4;

/// What tells that two runs have found the same stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Totals {
    complete: usize,
    frames: usize,
    digest: u64,
}

struct Machine {
    tracker: Tracker,
    samples: Vec<OwnedRecord>,
}

impl Machine {
    fn read(path: &str) -> Self {
        let recording = Recording::open(path).unwrap();
        let mut records = recording.records().unwrap();
        let mut machine = Self { tracker: Tracker::new(Search::recorded()), samples: Vec::new() };
        while let Some(entry) = records.next().unwrap() {
            match entry.record.kind() {
                RecordType::SAMPLE => machine.samples.push(entry.record.to_owned()),
                RecordType::EXIT => {}
                _ => machine.tracker.observe(&entry.record.parse().unwrap()),
            }
        }
        machine
    }

    fn pass(&self, first: usize) -> Vec<Dump<'_>> {
        let stagger = self.samples.len() / CPUS;
        let places = (first..first + SAMPLES_IN_A_PASS).flat_map(|turn| (0..CPUS).map(move |cpu| cpu * stagger + turn));
        let samples = places.map(|place| self.samples[place % self.samples.len()].raw().as_sample().unwrap().unwrap());
        samples.map(|sample| Dump { sample, beyond: &[] }).collect()
    }

    /// Takes each pass as the recorder does, starting with no rule cached.
    fn unwind(&self, threads: usize) -> Totals {
        let mut unwinder = Unwinder::new(Arch::HOST.unwrap());
        let mut crew = Crew::new(threads);
        let mut walked = Walked::default();
        let mut totals = Totals::default();
        for first in (0..SAMPLES_OF_A_CPU).step_by(SAMPLES_IN_A_PASS) {
            let dumps = self.pass(first);
            crew.walk(&mut unwinder, &self.tracker, &dumps);
            for Dump { sample, .. } in &dumps {
                let unwound = (crew.take(&self.tracker, sample, &mut walked)).unwrap_or_else(|| {
                    unwinder.unwind_observed(&self.tracker, sample, Observed::default(), &mut walked)
                });
                totals.complete += usize::from(unwound.status() == Status::Complete);
                totals.frames += walked.chain.len();
                totals.digest = walked.chain.iter().fold(totals.digest, |digest, frame| digest.rotate_left(1) ^ frame);
            }
        }
        totals
    }
}

fn main() {
    let machine = Machine::read(&std::env::args().nth(1).expect("the argument is a recording with stack dumps"));
    let expected = machine.unwind(1);
    let timed = |threads| {
        let start = Instant::now();
        assert_eq!(machine.unwind(threads), expected);
        start.elapsed()
    };
    let samples = CPUS * SAMPLES_OF_A_CPU;
    let [one, two] = medians(9, [&mut || timed(1), &mut || timed(2)]).map(|time: Duration| time.as_secs_f64());
    let detail = format!(
        "{one:.3} s and {two:.3} s for the same {samples} stacks of {} frames, {:.0}% complete",
        expected.frames / samples,
        100.0 * expected.complete as f64 / samples as f64
    );
    figure("a second of 192 CPUs: two threads, times as fast as one", one / two, Goal::AtLeast(1.7), &detail);
}
