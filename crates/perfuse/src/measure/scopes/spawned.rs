//! Work that counts for the scope which spawned it.

use super::Call;
use super::node::SPAWNED;
use super::stack::{self, Current, PollStart};
use crate::measure::{Label, allocator::uncounted};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};

/// The scopes and labels of the place where some work was spawned.
#[derive(Debug)]
struct Origin {
    /// One for each tree that had a scope open.
    calls: Vec<Call>,
    labels: Option<Label>,
}

impl Origin {
    fn here() -> Self {
        let call_below = |Current { local, seat }| {
            // What spawned work spawns is in the same scope, or a task that starts its successor would nest without end.
            let seat = if *seat.node.name == *SPAWNED { Some(seat) } else { local.child(&seat, SPAWNED) };
            Some(Call::new(local.scopes()?, seat.map(|seat| seat.node.clone())))
        };
        uncounted(|| Self {
            calls: stack::current().into_iter().filter_map(call_below).collect(),
            labels: Label::current(),
        })
    }
}

fn run_in<T>(calls: &mut [Call], work: impl FnOnce() -> T) -> T {
    match calls.split_first_mut() {
        Some((call, others)) => call.run(|| run_in(others, work)),
        None => work(),
    }
}

fn poll_in<F: Future>(calls: &mut [Call], future: Pin<&mut F>, context: &mut Context<'_>) -> Poll<F::Output> {
    match calls.split_first_mut() {
        Some((call, others)) => call.poll(context, |context| poll_in(others, future, context)),
        None => future.poll(context),
    }
}

/// Wraps a closure that is to run on another thread, so that it counts for the scope that is open here, and its samples get
/// the same labels. In a [`Report`](super::Report) it is the scope's child `[spawned]`. For a future, use
/// [`MeasureExt::in_current_scope`](crate::measure::MeasureExt::in_current_scope).
///
/// ```
/// use perfuse::measure::{Events, Scopes, in_current_scope};
///
/// let scopes = Scopes::new(&Events::new("page-faults")?);
/// let request = scopes.enter("request");
/// std::thread::spawn(in_current_scope(|| vec![1u8; 1 << 20])).join().unwrap();
/// drop(request);
/// assert_eq!(scopes.report().get(&["request", "[spawned]"]).unwrap().calls(), 1);
/// # Ok::<(), perfuse::Error>(())
/// ```
pub fn in_current_scope<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    stack::note_hand_over();
    let mut origin = Origin::here();
    move || {
        let _labels = origin.labels.map(Label::enter_alone);
        run_in(&mut origin.calls, work)
    }
}

pin_project! {
    /// The future of [`MeasureExt::in_current_scope`](crate::measure::MeasureExt::in_current_scope).
    #[derive(Debug)]
    #[must_use = "a future does nothing until it is polled"]
    pub struct InCurrentScope<F> {
        #[pin]
        future: F,
        origin: Origin,
    }
}

impl<F> InCurrentScope<F> {
    pub(in crate::measure) fn new(future: F) -> Self {
        Self { future, origin: Origin::here() }
    }
}

impl<F: Future> Future for InCurrentScope<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _labels = this.origin.labels.map(Label::enter_alone);
        let outcome = PollStart::now().end(poll_in(&mut this.origin.calls, this.future, context));
        if outcome.is_ready() {
            this.origin.calls.clear();
        }
        outcome
    }
}
