//! Makes [criterion] report any perf event, or [allocations](perfuse::Heap), in place of time.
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
use perfuse::Event;
use perfuse::count::Doubt;
use perfuse::measure::Meter;
use std::cell::{Cell, RefCell};

/// A criterion measurement that counts one event.
///
/// The cost of measuring is taken off. Criterion has room for one number only, so each doubt about the counts, such as
/// kernel mode being left out, is printed once on standard error. If the event does not count at all, the benchmark
/// panics rather than report zero.
#[derive(Debug)]
pub struct EventCount {
    meter: RefCell<Meter>,
    name: String,
    units: Units,
    reported: RefCell<Vec<Doubt>>,
    /// How many values criterion has been given.
    values: Cell<u32>,
}

impl EventCount {
    /// Counts on the calling thread, which must be the one that runs the benchmarks.
    pub fn new(event: impl Into<Event>) -> perfuse::Result<Self> {
        let event = event.into();
        Ok(Self::with_meter(&event, Meter::new([&event])?))
    }

    /// Counts on every thread of the process, for code that hands its work to a pool.
    pub fn whole_process(event: impl Into<Event>) -> perfuse::Result<Self> {
        let event = event.into();
        Ok(Self::with_meter(&event, Meter::whole_process([&event])?))
    }

    fn with_meter(event: &Event, meter: Meter) -> Self {
        Self {
            meter: RefCell::new(meter),
            name: event.name().escape_debug().to_string(),
            units: Units::of(event),
            reported: RefCell::default(),
            values: Cell::new(0),
        }
    }
}

impl Measurement for EventCount {
    type Intermediate = ();
    type Value = u64;

    fn start(&self) {
        self.meter.borrow_mut().start().unwrap_or_else(|error| panic!("{}: {error}", self.name));
    }

    fn end(&self, (): ()) -> u64 {
        let count = self.meter.borrow_mut().stop().unwrap_or_else(|error| panic!("{}: {error}", self.name))[0].count();
        let Some(value) = count.value() else { panic!("{}: {count}", self.name) };
        let mut reported = self.reported.borrow_mut();
        for doubt in count.doubts() {
            if !reported.contains(&doubt) {
                reported.push(doubt);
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
