//! The cost of one future.

use super::{
    Call, Cost, Events, InCurrentScope, Label, Scopes,
    allocator::uncounted,
    events::Open,
    pauses::{Pauses, Relay, Wakening, now},
    scopes::PollStart,
    tally::Tally,
};
use crate::doubt::Doubt;
use pin_project_lite::pin_project;
use std::{
    fmt,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll, ready},
};

/// Measures futures, under any executor.
///
/// A future is charged for its own polls alone, on whichever threads they happen. The time between them is in its
/// [`Times`](super::Times). A future that it awaits is part of it, also if that is measured too.
///
/// ```
/// use perfuse::measure::{Events, MeasureExt};
///
/// # async fn handle(request: &str) -> usize { request.len() }
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let events = Events::new("task-clock,page-faults")?;
/// let (reply, cost) = handle("GET /").measured(&events).await;
/// println!("{reply}\n{cost}");
/// # Ok::<(), perfuse::Error>(()) }).unwrap();
/// ```
pub trait MeasureExt: Future + Sized {
    /// Gives the future's cost with its output. Tasks that it spawns are not in that.
    fn measured(self, events: &Events) -> Measured<Self> {
        let tally = uncounted(|| Tally::new(events.setup.events.len()));
        let sums = Sums { tally, pauses: Pauses::new(), failure: None };
        let account =
            Account { events: events.clone(), relay: Relay::default(), sums, is_done: false, unfinished: None };
        Measured { future: self, account }
    }

    /// Adds the future's polls to a scope, whether it finishes or not. The scope is below the one that is open where
    /// this is called, wherever the future is polled, and it labels the future's samples.
    fn in_scope(self, scopes: &Scopes, name: &str) -> InScope<Self> {
        InScope { future: self, call: Some(scopes.call(name)) }
    }

    /// For a task that is to be spawned: counts it for the scope that is open where this is called, and gives its samples
    /// the same labels. In a [`Report`](super::Report) it is the scope's child `[spawned]`.
    fn in_current_scope(self) -> InCurrentScope<Self> {
        InCurrentScope::new(self)
    }

    /// Labels the samples that the in-process profiler takes during the future's polls.
    fn labelled(self, label: impl Into<Label>) -> Labelled<Self> {
        Labelled { future: self, label: label.into() }
    }
}

impl<F: Future> MeasureExt for F {}

pin_project! {
    /// The future of [`MeasureExt::measured`].
    #[derive(Debug)]
    #[must_use = "a future does nothing until it is polled"]
    pub struct Measured<F> {
        #[pin]
        future: F,
        account: Account,
    }
}

type Report = Box<dyn FnOnce(Cost) + Send>;

struct Account {
    events: Events,
    relay: Relay,
    sums: Sums,
    is_done: bool,
    /// The mutex is never locked: it only keeps the future `Sync`.
    unfinished: Option<Mutex<Report>>,
}

struct Sums {
    tally: Tally,
    pauses: Pauses,
    failure: Option<Doubt>,
}

impl Account {
    fn cost(&self) -> Cost {
        let Sums { tally, pauses, failure } = &self.sums;
        let mut times = tally.times;
        if !self.is_done {
            times += pauses.until(now(), self.relay.woken());
        }
        uncounted(|| {
            let mut cost = Cost::new(&self.events.setup, tally);
            cost.times = Some(times);
            cost.further_doubts.extend(failure.clone());
            cost
        })
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if let Some(report) = self.unfinished.take() {
            report.into_inner().unwrap_or_else(PoisonError::into_inner)(self.cost());
        }
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cost().fmt(f)
    }
}

/// Charges a poll when it is dropped, so also one that panics.
struct Charge<'a> {
    section: Option<Open>,
    woken: Option<u64>,
    sums: &'a mut Sums,
}

impl Drop for Charge<'_> {
    #[inline]
    fn drop(&mut self) {
        let Some(section) = self.section.take() else { return };
        let Sums { tally, pauses, failure } = self.sums;
        let closed = uncounted(|| section.end(tally, 0));
        tally.times += pauses.interrupt(&closed.stretch, self.woken);
        tally.times += closed.stretch.as_poll();
        if closed.failure.is_some() {
            *failure = closed.failure;
        }
    }
}

impl<F: Future> Measured<F> {
    /// The cost of the polls so far.
    pub fn cost(&self) -> Cost {
        self.account.cost()
    }

    /// Has `report` called with the cost so far if the future is dropped before it finishes: when it is cancelled, or
    /// has panicked.
    pub fn on_unfinished(mut self, report: impl FnOnce(Cost) + Send + 'static) -> Self {
        self.account.unfinished = Some(Mutex::new(uncounted(|| Box::new(report))));
        self
    }

    pub(super) fn tally(&self) -> &Tally {
        &self.account.sums.tally
    }

    #[inline]
    pub(super) fn poll_inner(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Account { events, relay, sums, .. } = this.account;
        let start = PollStart::of_future_from(sums.pauses.created);
        let Wakening { waker, woken } = relay.arm(context.waker());
        let context = &mut Context::from_waker(waker);
        let charge = Charge { section: Some(uncounted(|| events.begin())), woken, sums };
        let outcome = this.future.poll(context);
        drop(charge);
        start.end(outcome)
    }
}

impl<F: Future> Future for Measured<F> {
    type Output = (F::Output, Cost);

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.as_mut().poll_inner(context).map(|output| {
            let account = self.project().account;
            account.unfinished = None;
            account.is_done = true;
            (output, account.cost())
        })
    }
}

pin_project! {
    /// The future of [`MeasureExt::in_scope`].
    #[derive(Debug)]
    #[must_use = "a future does nothing until it is polled"]
    pub struct InScope<F> {
        #[pin]
        future: F,
        // It ends with the last poll, however long the future is kept.
        call: Option<Call>,
    }
}

impl<F: Future> Future for InScope<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(call) = this.call else { return this.future.poll(context) };
        let output = ready!(call.poll(context, |context| this.future.poll(context)));
        *this.call = None;
        Poll::Ready(output)
    }
}

pin_project! {
    /// The future of [`MeasureExt::labelled`].
    #[derive(Debug)]
    #[must_use = "a future does nothing until it is polled"]
    pub struct Labelled<F> {
        #[pin]
        future: F,
        label: Label,
    }
}

impl<F: Future> Future for Labelled<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _label = self.label.enter();
        PollStart::now().end(self.project().future.poll(context))
    }
}
