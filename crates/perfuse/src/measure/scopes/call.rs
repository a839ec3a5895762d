//! A call of a scope that runs in any number of sections.

use super::Scopes;
use super::node::Node;
use super::stack::{self, Owner, PollStart, Section, Ticket};
use crate::measure::allocator::uncounted;
use crate::measure::pauses::{Pauses, Relay, Wakening, now};
use crate::measure::tally::Tally;
use std::sync::Arc;
use std::task::{Context, Poll};

/// One [call](Scopes::call) of a scope. It is charged for what runs through its methods, on any thread, and its wall time
/// ends when it is dropped.
#[derive(Debug)]
#[must_use = "the call ends when this is dropped"]
pub struct Call {
    pub(super) scopes: Scopes,
    /// `None` past the limits of the tree.
    pub(super) node: Option<Arc<Node>>,
    pub(super) progress: Progress,
    relay: Relay,
    /// The node is a draft of this call's own.
    pub(super) is_draft: bool,
}

#[derive(Debug)]
pub(super) struct Progress {
    tally: Tally,
    pauses: Pauses,
    is_counted: bool,
}

/// Why a section runs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Turn {
    Closure,
    Poll { woken: Option<u64> },
}

impl Progress {
    #[inline]
    pub(super) fn add(&mut self, section: &mut Section, turn: Turn) {
        section.tally.times += match turn {
            Turn::Closure => self.pauses.interrupt(&section.stretch, None),
            Turn::Poll { woken } => self.pauses.interrupt(&section.stretch, woken) + section.stretch.as_poll(),
        };
        section.is_first = !std::mem::replace(&mut self.is_counted, true);
        self.tally.add(&section.tally);
    }
}

/// Ends a section when it is dropped, so also one that panics.
struct Running<'a> {
    ticket: Option<Ticket>,
    turn: Turn,
    progress: &'a mut Progress,
}

impl Drop for Running<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            stack::close(ticket, |section| self.progress.add(section, self.turn));
        }
    }
}

#[inline(never)]
pub(super) fn resume(scopes: &Scopes, node: Option<&Arc<Node>>, owner: Owner) -> Option<Ticket> {
    uncounted(|| {
        let local = scopes.local();
        let seat = local.seat(node?);
        stack::open(&scopes.0.events, local, seat, owner)
    })
}

impl Call {
    pub(super) fn new(scopes: Scopes, node: Option<Arc<Node>>) -> Self {
        let tally = Tally::new(scopes.0.setup.events.len());
        let progress = Progress { tally, pauses: Pauses::new(), is_counted: false };
        Self { scopes, node, progress, relay: Relay::default(), is_draft: false }
    }

    pub(super) fn draft(scopes: Scopes, parent: &Arc<Node>, name: &str) -> Self {
        let node = Node::draft(parent.current(), name, scopes.0.setup.events.len());
        let mut call = Self::new(scopes, Some(node));
        call.is_draft = true;
        call
    }

    /// Gives the call to a scope, with all that a draft has kept.
    pub(super) fn file(&mut self, parent: &Arc<Node>, name: &str) {
        let local = self.scopes.local();
        let scope = local.child(&local.seat(parent), name).map(|seat| seat.node.clone());
        if std::mem::take(&mut self.is_draft)
            && let Some(draft) = &self.node
        {
            draft.settle(scope.as_ref(), &self.scopes.0.tree);
        }
        self.node = scope;
    }

    /// Gives a [draft](Scopes::draft) its final name. All that it has cost and will cost goes to that scope, with the
    /// scopes inside it and the work that it has spawned.
    ///
    /// It returns `false` and does nothing if the name is final already, since a call is never split over two scopes.
    pub fn rename(&mut self, name: &str) -> bool {
        let parent = self.node.as_ref().filter(|_| self.is_draft).and_then(|draft| draft.parent.clone());
        let Some(parent) = parent else { return false };
        uncounted(|| self.file(&parent, name));
        true
    }

    /// Runs a closure in the scope.
    #[inline]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let ticket = resume(&self.scopes, self.node.as_ref(), Owner::Call);
        let _running = Running { ticket, turn: Turn::Closure, progress: &mut self.progress };
        work()
    }

    /// Polls something in the scope. `poll` must use the context that it is given, whose waker notes the time.
    #[inline]
    pub fn poll<T>(&mut self, context: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let start = PollStart::of_future_from(self.progress.pauses.created);
        let Wakening { waker, woken } = self.relay.arm(context.waker());
        let context = &mut Context::from_waker(waker);
        let ticket = resume(&self.scopes, self.node.as_ref(), Owner::Call);
        let running = Running { ticket, turn: Turn::Poll { woken }, progress: &mut self.progress };
        let outcome = poll(context);
        drop(running);
        start.end(outcome)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.is_draft
            && let Some(draft) = self.node.clone()
        {
            self.rename(&draft.name);
        }
        let Some(node) = &self.node else { return };
        let Progress { tally, pauses, is_counted } = &mut self.progress;
        // One that never had a section of its own is counted, and says nothing of what a call costs.
        let has_run = *is_counted;
        let last_pause = if has_run { pauses.until(now(), self.relay.woken()) } else { Default::default() };
        tally.times += last_pause;
        uncounted(|| {
            self.scopes.local().add(node, has_run.then_some(&*tally), |share| {
                share.direct.times += last_pause;
                share.calls += u64::from(!has_run);
            });
        });
    }
}
