//! Sections: the cost of a closure.

use super::{
    Cost, EventList,
    allocator::uncounted,
    calibrate::{Overhead, calibrate},
    cost::Setup,
    gauge::{Gauge, Start},
    sources::Subject,
    tally::Tally,
};
use crate::{
    Result,
    count::{Count, Doubt, Status},
    doubt::{self, Cure},
    event::Event,
};
use std::{hint::black_box, sync::Arc};

/// Runs `work` and tells what it cost the calling thread.
///
/// ```
/// use perfuse::event::{Hardware::Instructions, Software::PageFaults};
///
/// let mut data: Vec<u32> = (0..100_000).rev().collect();
/// let ((), cost) = perfuse::measure::measure((Instructions, PageFaults), || data.sort())?;
/// println!("{cost}");
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// An event that cannot be opened, such as `instructions` without a PMU, is [unavailable](Status::Unavailable), and the
/// result's notes say why.
///
/// # Errors
/// If no event at all can be opened. `work` is then not run.
pub fn measure<T>(events: impl EventList, work: impl FnOnce() -> T) -> Result<(T, Cost)> {
    let mut meter = Meter::new(events)?;
    let result = meter.measure(work)?.0;
    Ok((result, meter.cost))
}

/// Like [`measure`], for more events than the PMU holds: runs `work` once for each set of them that fits, so that none is
/// an estimate. It returns the result of the last run, and [`Cost::runs`] tells their number.
///
/// The runs must do the same work. If the first one fills caches or touches fresh pages, call `work` once beforehand.
///
/// # Errors
/// As [`measure`].
pub fn measure_repeatedly<T>(events: impl EventList, mut work: impl FnMut() -> T) -> Result<(T, Cost)> {
    let mut result = None;
    let cost = repeat(events.into_events()?, &mut |meter| {
        drop(result.take());
        result = Some(meter.measure(&mut work)?.0);
        Ok(())
    })?;
    Ok((result.expect("there is a run, or else an error"), cost))
}

/// Whether all these events are on the PMU together, all the time.
fn fit(events: &[Event]) -> Result<bool> {
    let (gauge, mut tally) = (Gauge::open(events, Subject::Thread)?, Tally::new(events.len()));
    gauge.end(gauge.begin()?, &mut tally, 0)?;
    let counts = |count: &Count| count.value().is_some() && !count.has(Doubt::Multiplexed);
    Ok(tally.counts.iter().all(counts))
}

fn repeat(events: Vec<Event>, run: &mut dyn FnMut(&mut Meter) -> Result<()>) -> Result<Cost> {
    let pick = |indices: &[usize]| indices.iter().map(|&index| events[index].clone()).collect::<Vec<_>>();
    let mut sets = Vec::<Vec<usize>>::new();
    let mut doubts = Vec::new();
    let mut first_error = None;
    for index in 0..events.len() {
        if let Err(error) = fit(&events[index..=index]) {
            doubts.push(doubt::Doubt::from(Doubt::Unavailable).event(events[index].name()).detail(error.reason()));
            first_error.get_or_insert(error);
            continue;
        }
        match sets.iter_mut().find(|set| fit(&pick(&[set, &[index][..]].concat())).unwrap_or(false)) {
            Some(set) => set.push(index),
            None => sets.push(vec![index]),
        }
    }
    if sets.is_empty() {
        // With no events at all, this finds the error that says so.
        first_error.map_or_else(|| fit(&[]), Err)?;
    }

    let mut overheads = vec![Overhead::default(); events.len()];
    let mut tally = Tally { sections: 1, ..Tally::new(events.len()) };
    tally.doubt(Doubt::Unavailable);
    for set in &sets {
        let mut meter = Meter::new(pick(set))?;
        run(&mut meter)?;
        for (position, &index) in set.iter().enumerate() {
            tally.counts[index] = meter.tally.counts[position];
            overheads[index] = meter.cost.setup.overheads[position];
        }
        let new: Vec<_> = meter.cost.setup.doubts.iter().filter(|doubt| !doubts.contains(doubt)).cloned().collect();
        doubts.extend(new);
    }
    let mut cost = Cost::new(&Arc::new(Setup { events, overheads, doubts }), &tally);
    cost.runs = sets.len();
    Ok(cost)
}

/// Measures one section after another with events that stay open. A section takes two readings, and neither allocates
/// nor locks.
///
/// ```
/// let mut meter = perfuse::measure::Meter::new("task-clock,page-faults")?;
/// for size in [1 << 10, 1 << 20] {
///     let (_, cost) = meter.measure(|| vec![1u8; size])?;
///     println!("{size} bytes: {} faults", cost["page-faults"]);
/// }
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// It stays on the thread that it measures:
///
/// ```compile_fail,E0277
/// let mut meter = perfuse::measure::Meter::new("page-faults").unwrap();
/// std::thread::spawn(move || meter.measure(|| ()).is_ok());
/// ```
#[derive(Debug)]
pub struct Meter {
    gauge: Gauge,
    tally: Tally,
    cost: Cost,
    start: Option<Start>,
}

impl Meter {
    /// Opens the events for the calling thread, and finds out what measuring costs.
    ///
    /// # Errors
    /// If no event at all can be opened.
    pub fn new(events: impl EventList) -> Result<Self> {
        uncounted(|| Self::open(events.into_events()?, Subject::Thread))
    }

    /// Opens the events for all threads of this process: those that run already, such as a thread pool's, and those and
    /// the processes that start later. A section then costs two readings for each thread that ran already, and counts
    /// whatever any thread does meanwhile. Allocations are those of this process alone.
    ///
    /// # Errors
    /// If no event at all can be opened.
    pub fn whole_process(events: impl EventList) -> Result<Self> {
        uncounted(|| Self::open(events.into_events()?, Subject::Process))
    }

    fn open(events: Vec<Event>, subject: Subject) -> Result<Self> {
        let (gauge, tally) = (Gauge::open(&events, subject)?, Tally::new(events.len()));
        let mut setup = Setup { events: events.clone(), overheads: Vec::new(), doubts: gauge.doubts() };
        let blank = Arc::new(Setup { events, overheads: Vec::new(), doubts: Vec::new() });
        let mut meter = Self { cost: Cost::new(&blank, &tally), gauge, tally, start: None };
        setup.overheads = calibrate(setup.events.len(), subject == Subject::Process, false, &mut |_, tally| {
            meter.measure(|| ())?;
            tally.add(&meter.tally);
            Ok(())
        })?;
        if meter.tally.counts.iter().any(|count| count.status() == Status::NotCounted) {
            let cure = Cure::other("count them in turns with `measure_repeatedly`");
            setup.doubts.push(doubt::Doubt::from(Doubt::NeverScheduled).cure(cure));
        }
        meter.cost.setup = Arc::new(setup);
        Ok(meter)
    }

    /// Runs `work` and tells what it cost. The result passes through [`black_box`], so it is really computed inside the
    /// section. The cost is overwritten by the next section; clone it to keep it.
    ///
    /// # Errors
    /// In the child of a `fork`, as the events are still the parent's.
    #[inline]
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> Result<(T, &Cost)> {
        self.start()?;
        // The first keeps the work from being done ahead, when its inputs are known.
        let result = black_box(black_box(work)());
        Ok((result, self.stop()?))
    }

    /// Begins a section that does not fit in a closure. One that was begun before is forgotten.
    ///
    /// # Errors
    /// As [`measure`](Self::measure).
    #[inline(never)]
    pub fn start(&mut self) -> Result<()> {
        if let Some(start) = self.start.take() {
            self.gauge.abandon(start);
        }
        self.tally.clear();
        self.start = Some(self.gauge.begin()?);
        Ok(())
    }

    /// Ends the section.
    ///
    /// # Errors
    /// If none was [started](Self::start), and as [`measure`](Self::measure).
    #[inline(never)]
    pub fn stop(&mut self) -> Result<&Cost> {
        let Some(start) = self.start.take() else {
            return Err(crate::Error::new(crate::ErrorKind::InvalidOption, "no section is open; call `start` first"));
        };
        self.gauge.end(start, &mut self.tally, 0)?;
        self.cost.set(&self.tally);
        Ok(&self.cost)
    }

    /// Whether a section makes no system call. See [`LocalGroup`](crate::count::LocalGroup) for what that takes.
    pub fn reads_in_user_space(&self) -> bool {
        self.gauge.sources.reads_in_user_space()
    }
}
