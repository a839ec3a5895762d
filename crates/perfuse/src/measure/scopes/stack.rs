//! The sections of scopes that are open on a thread, of all trees.

use super::local::{Local, Seat};
use super::node::Node;
use crate::count::Doubt;
use crate::measure::allocator::uncounted;
use crate::measure::events::Open;
use crate::measure::pauses::Stretch;
use crate::measure::tally::Tally;
use crate::measure::{Events, LabelGuard, label};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

/// Names an open section. Later ones are greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

/// What ends a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    /// A guard, for which the section is a whole call.
    Guard,
    /// The end of a poll or a closure.
    Call,
    /// The exit from a span, which is often a guard's doing too.
    #[cfg(feature = "tracing")]
    Span,
}

#[derive(Debug)]
struct Entry {
    ticket: Ticket,
    owner: Owner,
    local: Rc<Local>,
    seat: Rc<Seat>,
    /// The scope around it is not open here.
    is_detached: bool,
    /// It may have been held across an `await`.
    is_suspect: bool,
    /// The thread's hand-overs when it began.
    hand_overs: u64,
    /// The sections that have ended directly inside it.
    inner: Option<Tally>,
    label: Option<LabelGuard>,
    section: Open,
}

#[derive(Debug)]
struct Stack {
    entries: Vec<Entry>,
    last_ticket: Ticket,
    /// The closures that have been wrapped to count for their scopes on other threads. Each may start one.
    hand_overs: u64,
}

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack { entries: Vec::new(), last_ticket: Ticket(0), hand_overs: 0 }) };
}

/// There is no stack while the thread is ending.
#[inline]
fn with_stack<T>(act: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    STACK.try_with(|stack| act(&mut stack.borrow_mut())).ok()
}

impl Stack {
    /// The open sections of one tree, the innermost first.
    #[inline]
    fn of<'a>(&'a self, local: &'a Rc<Local>) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().rev().filter(move |entry| Rc::ptr_eq(&entry.local, local))
    }

    /// Whether what runs now will be counted for a scope in any case.
    #[inline]
    fn counts_for(&self, local: &Rc<Local>, scope: &Arc<Node>) -> bool {
        self.of(local).any(|entry| entry.seat.node.is_within(scope))
    }

    /// Sections that do not nest are what two tasks leave that hold guards across their `await`s.
    #[inline]
    fn remove(&mut self, ticket: Ticket) -> Option<Entry> {
        let position = self.entries.iter().rposition(|entry| entry.ticket == ticket)?;
        let mut entry = self.entries.remove(position);
        if entry.owner != Owner::Call {
            for later in self.entries[position..].iter_mut().filter(|later| Rc::ptr_eq(&later.local, &entry.local)) {
                later.is_suspect |= later.owner != Owner::Call;
                entry.is_suspect = true;
            }
        }
        Some(entry)
    }
}

/// The innermost open scope of a tree, or its root.
#[inline]
pub(super) fn innermost(local: &Rc<Local>) -> Rc<Seat> {
    let open = with_stack(|stack| stack.of(local).next().map(|entry| entry.seat.clone()));
    open.flatten().unwrap_or_else(|| local.root.clone())
}

/// The innermost open scope of one tree.
pub(super) struct Current {
    pub(super) local: Rc<Local>,
    pub(super) seat: Rc<Seat>,
}

/// That of each tree.
pub(super) fn current() -> Vec<Current> {
    let mut found = Vec::<Current>::new();
    with_stack(|stack| {
        for entry in stack.entries.iter().rev() {
            if !found.iter().any(|known| Rc::ptr_eq(&known.local, &entry.local)) {
                found.push(Current { local: entry.local.clone(), seat: entry.seat.clone() });
            }
        }
    });
    found
}

/// Says that a closure will count for the open scopes, so that a thread which is started for it is no doubt.
pub(super) fn note_hand_over() {
    with_stack(|stack| stack.hand_overs += 1);
}

/// Begins a section, unless its scope is open already and would be charged twice. It belongs inside [`uncounted`].
#[inline]
pub(super) fn open(events: &Events, local: Rc<Local>, seat: Rc<Seat>, owner: Owner) -> Option<Ticket> {
    let open = |stack: &mut Stack| {
        let mut is_detached = false;
        if owner != Owner::Guard {
            if stack.of(&local).any(|entry| entry.seat.node.is(&seat.node)) {
                return None;
            }
            is_detached = seat.node.ancestors().next().is_some_and(|parent| !stack.counts_for(&local, parent));
        }
        let node = seat.node.current();
        let label =
            node.label.zip(node.path).map(|(own, path)| if is_detached { path.enter_alone() } else { own.enter() });
        stack.last_ticket.0 += 1;
        stack.entries.reserve(1);
        stack.entries.push(Entry {
            ticket: stack.last_ticket,
            owner,
            local,
            seat,
            is_detached,
            is_suspect: false,
            hand_overs: stack.hand_overs,
            inner: None,
            label,
            section: events.begin(),
        });
        Some(stack.last_ticket)
    };
    with_stack(open).flatten()
}

/// Gives all of an open section to another scope beside its own.
#[cfg(feature = "tracing")]
pub(super) fn rename(ticket: Ticket, seat: Rc<Seat>) {
    with_stack(|stack| {
        let Some(entry) = stack.entries.iter_mut().find(|entry| entry.ticket == ticket) else { return };
        let name = if entry.is_detached { seat.node.path } else { seat.node.label };
        if let Some((guard, name)) = entry.label.as_ref().zip(name) {
            guard.rename(name);
        }
        entry.seat = seat;
    });
}

/// A section that has ended, on its way to the sums of its scope.
pub(super) struct Section {
    pub(super) tally: Tally,
    pub(super) stretch: Stretch,
    /// The call is to be counted with it.
    pub(super) is_first: bool,
}

/// Ends a section, unless that has been done. `account` adds it to its call.
#[inline]
pub(super) fn close(ticket: Ticket, account: impl FnOnce(&mut Section)) {
    end(ticket, false, account);
}

#[inline]
pub(super) fn close_guard(ticket: Ticket, is_suspect: bool) {
    end(ticket, is_suspect, |_| {});
}

#[inline]
fn end(ticket: Ticket, is_suspect: bool, account: impl FnOnce(&mut Section)) {
    uncounted(|| {
        let Some((Some(entry), hand_overs)) = with_stack(|stack| (stack.remove(ticket), stack.hand_overs)) else {
            return;
        };
        let Entry { local, seat, inner, label, .. } = entry;
        let mut tally = local.empty_tally();
        let closed = entry.section.end(&mut tally, hand_overs - entry.hand_overs);
        drop(label);
        closed.failure.into_iter().for_each(|doubt| local.note_failure(doubt));
        if is_suspect || entry.is_suspect {
            tally.doubt(Doubt::HeldAcrossAwait);
        }
        let is_whole_call = entry.owner == Owner::Guard;
        let mut section = Section { tally, stretch: closed.stretch, is_first: is_whole_call };
        account(&mut section);

        local.add(&seat.node, is_whole_call.then_some(&section.tally), |share| {
            share.direct.add(&section.tally);
            inner.iter().for_each(|inner| share.inner.add(inner));
            share.calls += u64::from(section.is_first);
        });
        if entry.is_detached {
            add_to_closed_ancestors(&local, &seat.node, &section.tally);
        }
        add_to_enclosing(&local, ticket, &section.tally);
        local.recycle(section.tally);
        inner.into_iter().for_each(|inner| local.recycle(inner));
    });
}

fn add_to_closed_ancestors(local: &Rc<Local>, node: &Arc<Node>, section: &Tally) {
    let is_closed = |outer: &&Arc<Node>| with_stack(|stack| stack.counts_for(local, outer)) != Some(true);
    for outer in node.ancestors().take_while(is_closed) {
        local.add(outer, None, |share| share.elsewhere.add(section));
    }
}

#[inline]
fn add_to_enclosing(local: &Rc<Local>, ticket: Ticket, section: &Tally) {
    with_stack(|stack| {
        let encloses = |entry: &&mut Entry| entry.ticket < ticket && Rc::ptr_eq(&entry.local, local);
        if let Some(outer) = stack.entries.iter_mut().rfind(encloses) {
            outer.inner.get_or_insert_with(|| local.empty_tally()).add(section);
        }
    });
}

/// What was open on the thread before a poll. A guard that the poll opens and does not close is held across an `await`.
#[derive(Debug)]
pub(in crate::measure) struct PollStart {
    scopes: Ticket,
    labels: label::PollMark,
}

impl PollStart {
    #[inline]
    pub(in crate::measure) fn now() -> Self {
        Self::of_future_from(u64::MAX)
    }

    /// For a future that was made at this time. A guard that is younger and open is most likely another task's.
    #[inline]
    pub(in crate::measure) fn of_future_from(created: u64) -> Self {
        let last_ticket = with_stack(|stack| {
            for entry in stack.entries.iter_mut().rev().take_while(|entry| entry.section.began > created) {
                entry.is_suspect |= entry.owner == Owner::Guard;
            }
            stack.last_ticket
        });
        Self { scopes: last_ticket.unwrap_or_default(), labels: label::PollMark::now() }
    }

    /// If the task is suspended, ends the scopes and labels that it has left open, before other tasks run inside them.
    #[inline]
    pub(in crate::measure) fn end<T>(self, outcome: Poll<T>) -> Poll<T> {
        if outcome.is_pending() {
            let left_open = || with_stack(|stack| stack.entries.last().map(|entry| entry.ticket)).flatten();
            while let Some(ticket) = left_open().filter(|&ticket| ticket > self.scopes) {
                close_guard(ticket, true);
            }
            self.labels.end_later_labels();
        }
        outcome
    }
}
