//! The cost of one future.

use super::{
    Cost, Events, Label, Scopes,
    events::{Open, unmeasured},
    gauge::Tally,
    scopes::tree::Place,
};
use crate::Error;
use pin_project_lite::pin_project;
use std::{
    fmt,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll},
};

/// Measures futures, under any executor.
///
/// A future is charged for its own polls alone, on whichever threads they happen: not for the time between them, nor for
/// tasks that it spawns. A future that it awaits is part of it, also if that is measured too.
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
    /// Gives the future's cost with its output.
    fn measured(self, events: &Events) -> Measured<Self> {
        let tally = Tally::new(events.setup.events.len());
        Measured { future: self, account: Account { events: events.clone(), tally, failure: None, unfinished: None } }
    }

    /// Adds the future's polls to a scope, whether it finishes or not. The scope is below the one that is open where
    /// this is called, and it labels the future's samples.
    fn in_scope(self, scopes: &Scopes, name: &str) -> InScope<Self> {
        InScope { future: self, place: scopes.call(scopes.current(), name), scopes: scopes.clone() }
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
    tally: Tally,
    failure: Option<Error>,
    /// The mutex is never locked: it only keeps the future `Sync`.
    unfinished: Option<Mutex<Report>>,
}

impl Account {
    fn cost(&self) -> Cost {
        let mut cost = Cost::new(&self.events.setup, &self.tally);
        cost.failure = self.failure.as_ref().map(unmeasured);
        cost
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
    account: &'a mut Account,
}

impl Drop for Charge<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Err(error)) = self.section.take().map(|section| section.end(&mut self.account.tally)) {
            self.account.failure = Some(error);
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
        self.account.unfinished = Some(Mutex::new(Box::new(report)));
        self
    }

    pub(super) fn tally(&self) -> &Tally {
        &self.account.tally
    }

    #[inline]
    pub(super) fn poll_inner(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _charge = Charge { section: Some(this.account.events.begin()), account: this.account };
        this.future.poll(context)
    }
}

impl<F: Future> Future for Measured<F> {
    type Output = (F::Output, Cost);

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.as_mut().poll_inner(context).map(|output| {
            let account = self.project().account;
            account.unfinished = None;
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
        scopes: Scopes,
        place: Option<Place>,
    }
}

impl<F: Future> Future for InScope<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _scope = self.scopes.resume(self.place);
        self.project().future.poll(context)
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
        self.project().future.poll(context)
    }
}
