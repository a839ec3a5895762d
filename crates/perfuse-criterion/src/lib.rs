//! Makes [criterion] report any perf event in place of time.
//!
//! ```no_run
//! use criterion::{Criterion, criterion_group, criterion_main};
//! use perfuse::Hardware;
//! use perfuse_criterion::EventCount;
//!
//! fn sorting(c: &mut Criterion<EventCount>) {
//!     c.bench_function("sort", |b| b.iter(|| std::hint::black_box([3, 1, 2]).sort()));
//! }
//!
//! criterion_group! {
//!     name = benches;
//!     config = Criterion::default().with_measurement(EventCount::new(Hardware::Instructions).unwrap());
//!     targets = sorting
//! }
//! criterion_main!(benches);
//! ```
//!
//! Criterion keeps baselines by the benchmark's name alone, so put the event in the name if one benchmark is run with
//! several. It refuses a benchmark in which the event never happens, as one that "took zero time".

mod format;

use criterion::measurement::{Measurement, ValueFormatter};
use format::Units;
use perfuse::count::{Counts, Doubt, LocalGroup};
use perfuse::{Count, Event, Group, Target};
use std::cell::{Cell, RefCell};

/// A criterion measurement that counts one event.
///
/// The cost of measuring is taken off. Criterion has room for one number only, so each doubt about the counts, such as
/// kernel mode being left out, is printed once on standard error. If the event does not count at all, the benchmark
/// panics rather than report zero.
#[derive(Debug)]
pub struct EventCount {
    state: RefCell<State>,
    name: String,
    units: Units,
    overhead: u64,
    /// How many values criterion has been given.
    values: Cell<u32>,
}

#[derive(Debug)]
struct State {
    source: Source,
    counts: Counts,
    reported: Vec<Doubt>,
}

#[derive(Debug)]
enum Source {
    Thread(LocalGroup),
    Process(Group),
}

impl EventCount {
    /// Counts on the calling thread, which must be the one that runs the benchmarks.
    pub fn new(event: impl Into<Event>) -> perfuse::Result<Self> {
        let event = event.into();
        let mut builder = Group::builder();
        builder.add(&event);
        Self::calibrated(&event, Source::Thread(builder.enabled(true).open_local()?))
    }

    /// Counts on every thread of the process, for code that hands its work to a pool.
    pub fn whole_process(event: impl Into<Event>) -> perfuse::Result<Self> {
        let event = event.into();
        let mut builder = Group::builder();
        builder.add(&event);
        Self::calibrated(&event, Source::Process(builder.target(Target::ThisProcess).enabled(true).open()?))
    }

    fn calibrated(event: &Event, source: Source) -> perfuse::Result<Self> {
        let mut state = State { source, counts: Counts::default(), reported: Vec::new() };
        let mut overhead = u64::MAX;
        for _ in 0..32 {
            state.start()?;
            overhead = overhead.min(state.end()?.raw());
        }
        let name = event.name().escape_debug().to_string();
        Ok(Self { state: RefCell::new(state), name, units: Units::of(event), overhead, values: Cell::new(0) })
    }
}

impl State {
    #[inline(never)]
    fn start(&mut self) -> perfuse::Result<()> {
        match &mut self.source {
            Source::Thread(group) => group.reset(),
            Source::Process(group) => group.reset(),
        }
    }

    #[inline(never)]
    fn end(&mut self) -> perfuse::Result<Count> {
        match &self.source {
            Source::Thread(group) => group.read_into(&mut self.counts)?,
            Source::Process(group) => group.read_into(&mut self.counts)?,
        }
        Ok(self.counts[0])
    }
}

impl Measurement for EventCount {
    type Intermediate = ();
    type Value = u64;

    fn start(&self) {
        self.state.borrow_mut().start().unwrap_or_else(|error| panic!("{}: {error}", self.name));
    }

    fn end(&self, (): ()) -> u64 {
        let mut state = self.state.borrow_mut();
        let count = state.end().unwrap_or_else(|error| panic!("{}: {error}", self.name)).less(self.overhead);
        let Some(value) = count.value() else { panic!("{}: {count}", self.name) };
        for doubt in count.doubts() {
            if !state.reported.contains(&doubt) {
                state.reported.push(doubt);
                eprintln!("note: {}: {doubt}", self.name);
            }
        }
        value
    }

    fn add(&self, first: &u64, second: &u64) -> u64 {
        first.saturating_add(*second)
    }

    fn zero(&self) -> u64 {
        0
    }

    /// Criterion's statistics divide by the variance, and panic on the equal values that an exact event gives. So the
    /// values are spread by parts in a billion, far below what is printed.
    fn to_f64(&self, value: &u64) -> f64 {
        let turn = self.values.replace(self.values.get().wrapping_add(1)) % 1024;
        *value as f64 * (1.0 + (f64::from(turn * 633 % 1024) / 1024.0 - 0.5) * 1e-9)
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}
