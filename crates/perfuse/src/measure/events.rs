//! Events that any thread can measure with.

use super::{
    EventList, MeasureExt,
    calibrate::calibrate,
    cost::Setup,
    gauge::{Gauge, Start, Tally},
    per_thread::PerThread,
};
use crate::{Error, Result, count::Doubt, doubt, event::Event};
use std::{
    future::ready,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Waker},
};

/// The events by which [futures](MeasureExt) and [`Scopes`](super::Scopes) are measured. Clones share them.
///
/// A thread opens its own counters when it first measures, and all its tasks and scopes share those: one descriptor for
/// each event and one more. It closes them when it ends, or when it next opens others after the last clone is gone.
#[derive(Clone, Debug)]
pub struct Events {
    threads: Arc<Threads>,
    pub(super) setup: Arc<Setup>,
}

#[derive(Debug)]
struct Threads {
    events: Vec<Event>,
    gauges: PerThread<Result<Gauge>>,
}

/// A section on the calling thread's gauge.
#[derive(Debug)]
pub(super) struct Open {
    gauge: Rc<Result<Gauge>>,
    start: Result<Start>,
}

impl Events {
    /// Opens the events on the calling thread, to check them and to find out what measuring costs. One that cannot be
    /// opened is [unavailable](crate::count::Status::Unavailable) in the results, with a note.
    ///
    /// # Errors
    /// If no event at all can be opened.
    pub fn new(events: impl EventList) -> Result<Self> {
        Self::open(events.into_events()?)
    }

    fn open(events: Vec<Event>) -> Result<Self> {
        let threads = Arc::new(Threads { events: events.clone(), gauges: PerThread::new() });
        let doubts = threads.gauge().as_ref().as_ref().map_err(Error::clone)?.doubts.clone();
        let blank = Self {
            threads,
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

    #[inline]
    pub(super) fn begin(&self) -> Open {
        let gauge = self.threads.gauge();
        let start = gauge.as_ref().as_ref().map_err(Error::clone).and_then(Gauge::begin);
        Open { gauge, start }
    }
}

impl Threads {
    #[inline]
    fn gauge(&self) -> Rc<Result<Gauge>> {
        self.gauges.get(|| Gauge::open(&self.events, false))
    }
}

impl Open {
    /// Adds the section to `tally`. If it could not be measured, that is a doubt on the tally, and the error says why.
    #[inline]
    pub(super) fn end(self, tally: &mut Tally) -> Result<()> {
        let gauge = self.gauge.as_ref().as_ref().map_err(Error::clone);
        self.start.and_then(|start| gauge?.end(start, tally)).inspect_err(|_| tally.doubt(Doubt::Unavailable))
    }
}

/// The doubt for an error of [`Open::end`].
pub(super) fn unmeasured(error: &Error) -> doubt::Doubt {
    doubt::Doubt::new(doubt::Kind::THREAD_UNMEASURED).detail(error)
}
