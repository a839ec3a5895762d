//! Events that any thread can measure with.

use super::{
    EventList, MeasureExt,
    allocator::uncounted,
    calibrate::calibrate,
    cost::Setup,
    gauge::{Gauge, Start},
    off_cpu::{Clocks, Switches},
    pauses::{Stretch, now},
    per_thread::PerThread,
    quota::{Quota, is_shortage},
    sources::Subject,
    tally::Tally,
};
use crate::{Error, Result, count::Doubt, doubt, event::Event};
use std::{
    cell::{Cell, RefCell},
    future::ready,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Waker},
};

/// After so many failures in a row, a thread that lacks descriptors waits between its tries.
const PROMPT_TRIES: u32 = 3;
/// The first such wait in nanoseconds. It doubles this often, which makes about a second.
const FIRST_WAIT: u64 = 1_000_000;
const DOUBLINGS: u32 = 10;

/// The events by which [futures](MeasureExt) and [`Scopes`](super::Scopes) are measured. Clones share them.
///
/// A thread opens its own counters when it first measures, and all its tasks and scopes share those: one descriptor for
/// each of the kernel's events and one more. It closes them when it ends, or when it next opens others after the last
/// clone is gone.
///
/// The counters of all threads keep to a quarter of the limits of descriptors and of locked memory. A thread that gets
/// none tries again within a second. It still measures times, `task-clock` and allocations, which need no perf events.
#[derive(Clone, Debug)]
pub struct Events {
    threads: Arc<Threads>,
    pub(super) setup: Arc<Setup>,
}

#[derive(Debug)]
struct Threads {
    events: Vec<Event>,
    quota: Quota,
    /// The kernel's events could be opened at the start, so it is news if a thread cannot.
    expects_group: bool,
    locals: PerThread<Local>,
}

/// One thread's side.
#[derive(Debug)]
struct Local {
    counters: RefCell<Rc<Counters>>,
    retry: Cell<Option<Retry>>,
}

#[derive(Debug)]
struct Counters {
    gauge: Gauge,
    switches: Cell<Switches>,
    /// Why this thread lacks events that the others have.
    shortfall: Option<Error>,
}

/// When to try again for what there was no room for.
#[derive(Clone, Copy, Debug)]
struct Retry {
    failures: u32,
    at: u64,
}

/// A section on the calling thread's gauge.
#[derive(Debug)]
pub(super) struct Open {
    counters: Rc<Counters>,
    start: Result<Start>,
    pub(super) began: u64,
    switches: Switches,
}

/// A section that has been added to a tally.
pub(super) struct Closed {
    pub(super) stretch: Stretch,
    /// Why some or all of the events were not counted.
    pub(super) failure: Option<doubt::Doubt>,
}

impl Events {
    /// Opens the events on the calling thread, to check them and to find out what measuring costs. One that cannot be
    /// opened is [unavailable](crate::count::Status::Unavailable) in the results, with a note.
    ///
    /// # Errors
    /// If no event at all can be counted, or there are no descriptors left.
    pub fn new(events: impl EventList) -> Result<Self> {
        uncounted(|| Self::open(events.into_events()?))
    }

    fn open(events: Vec<Event>) -> Result<Self> {
        let gauge = Gauge::open(&events, Subject::Tasks)?;
        if let Some(error) = gauge.sources.refusal.as_ref().filter(|error| is_shortage(error)) {
            return Err(error.clone());
        }
        let doubts = gauge.doubts();
        let expects_group = gauge.sources.refusal.is_none();
        let threads =
            Threads { events: events.clone(), quota: Quota::share(), expects_group, locals: PerThread::new() };
        threads.locals.get(|| threads.local_with(gauge));
        let blank = Self {
            threads: Arc::new(threads),
            setup: Arc::new(Setup { events: events.clone(), overheads: Vec::new(), doubts: Vec::new() }),
        };
        let overheads = calibrate(events.len(), false, true, &mut |nested, tally| {
            let context = &mut Context::from_waker(Waker::noop());
            let mut inner = pin!(ready(()).measured(&blank));
            let work =
                std::future::poll_fn(|context| if nested { inner.as_mut().poll_inner(context) } else { ().into() });
            let mut outer = pin!(work.measured(&blank));
            _ = outer.as_mut().poll_inner(context);
            tally.add(outer.tally());
            Ok(())
        })?;
        Ok(Self { threads: blank.threads, setup: Arc::new(Setup { events, overheads, doubts }) })
    }

    /// Begins a section. Like [`Open::end`], it belongs inside [`uncounted`].
    #[inline]
    pub(super) fn begin(&self) -> Open {
        let counters = self.threads.counters();
        let mut is_fresh = false;
        loop {
            let began = now();
            let start = counters.gauge.begin();
            let clocks = Clocks { wall: began, cpu: start.as_ref().map_or(0, |start| start.cpu_time) };
            let switches = counters.switches.get();
            // Both rounds must end by the same instructions, which the section counts.
            if is_fresh | switches.hold_at(clocks) {
                return Open { counters, start, began, switches };
            }
            start.into_iter().for_each(|start| counters.gauge.abandon(start));
            counters.switches.set(Switches::read(clocks));
            is_fresh = true;
        }
    }

    /// Does a chore of perfuse's own, for which this thread's open sections are not charged.
    pub(super) fn leave_out(&self, chore: impl FnOnce()) {
        match self.threads.locals.existing().map(|local| local.counters.borrow().clone()) {
            Some(counters) => counters.gauge.leave_out(chore),
            None => chore(),
        }
    }
}

impl Threads {
    #[inline]
    fn counters(&self) -> Rc<Counters> {
        let local = self.locals.get(|| self.local_with(self.gauge()));
        if let Some(retry) = local.retry.get() {
            self.try_again(&local, retry);
        }
        local.counters.borrow().clone()
    }

    fn gauge(&self) -> Gauge {
        Gauge::within(&self.events, Subject::Tasks, self.quota)
    }

    fn local_with(&self, gauge: Gauge) -> Local {
        let retry = is_short(&gauge).then(|| Retry::after(1));
        Local { counters: RefCell::new(self.counters_with(gauge)), retry: Cell::new(retry) }
    }

    fn counters_with(&self, gauge: Gauge) -> Rc<Counters> {
        let shortfall = gauge.sources.refusal.clone().filter(|_| self.expects_group && gauge.sources.lacks_events());
        Rc::new(Counters { gauge, switches: Cell::default(), shortfall })
    }

    #[cold]
    fn try_again(&self, local: &Local, retry: Retry) {
        if now() < retry.at {
            return;
        }
        let old = local.counters.borrow().clone();
        let is_still_short = if old.gauge.sources.refusal.as_ref().is_some_and(is_shortage) {
            let new = self.gauge();
            let is_short = is_short(&new);
            if !new.sources.refusal.as_ref().is_some_and(is_shortage) {
                local.counters.replace(self.counters_with(new));
            }
            is_short
        } else {
            old.gauge.watch_births(self.quota).is_err_and(|error| is_shortage(&error))
        };
        local.retry.set(is_still_short.then(|| Retry::after(retry.failures.saturating_add(1))));
    }
}

/// Whether it lacks something for which there may be room later.
fn is_short(gauge: &Gauge) -> bool {
    gauge.sources.refusal.iter().chain(&gauge.blindness).any(is_shortage)
}

impl Retry {
    fn after(failures: u32) -> Self {
        let wait = failures.checked_sub(PROMPT_TRIES).map_or(0, |late| FIRST_WAIT << late.min(DOUBLINGS));
        Self { failures, at: now() + wait }
    }
}

impl Open {
    /// Adds the section to `tally`, with its times. For `covered`, see [`Gauge::end`].
    #[inline]
    pub(super) fn end(self, tally: &mut Tally, covered: u64) -> Closed {
        let Self { counters, start, began, switches } = self;
        let cpu_times = start.and_then(|start| Ok(start.cpu_time..counters.gauge.end(start, tally, covered)?));
        let stretch = Stretch { start: began, end: now() };
        let failure = match cpu_times {
            Ok(cpu) => {
                let end = Clocks { wall: stretch.end, cpu: cpu.end };
                // This reading is not kept: its clocks were read in the other order, which the next section would
                // take for a drift.
                tally.times += switches.split(Clocks { wall: began, cpu: cpu.start }, end, || Switches::read(end));
                counters.shortfall.as_ref().map(unmeasured)
            }
            Err(error) => {
                tally.doubt(Doubt::Unavailable);
                Some(unmeasured(&error))
            }
        };
        Closed { stretch, failure }
    }
}

#[cold]
fn unmeasured(error: &Error) -> doubt::Doubt {
    doubt::Doubt::new(doubt::Kind::THREAD_UNMEASURED).detail(error)
}
