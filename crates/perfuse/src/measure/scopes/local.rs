//! One thread's side of a tree of scopes.

use super::node::{Node, Store};
use super::sums::{NO_VALUE, Pending, Share};
use super::{Scopes, Shared, tree::Tree};
use crate::measure::{cost::Setup, tally::Tally};
use crate::{doubt::Doubt, lock};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};

/// How many calls a thread collects before it adds them to the tree's distributions.
const BATCH: usize = 128;

#[derive(Debug)]
pub(super) struct Local {
    scopes: Weak<Shared>,
    setup: Arc<Setup>,
    tree: Arc<Mutex<Tree>>,
    pending: Arc<Mutex<Pending>>,
    pub(super) root: Rc<Seat>,
    /// By the index of the scope.
    seats: RefCell<Vec<Option<Rc<Seat>>>>,
    /// Empty tallies, so that a section allocates nothing.
    spare: RefCell<Vec<Tally>>,
    /// Whether a failure to measure has been noted.
    has_failed: Cell<bool>,
}

/// A scope as one thread holds it, so that using it writes to no memory that threads share.
#[derive(Debug)]
pub(super) struct Seat {
    pub(super) node: Arc<Node>,
    children: RefCell<BTreeMap<Box<str>, Rc<Seat>>>,
}

impl Seat {
    fn new(node: Arc<Node>) -> Rc<Self> {
        Rc::new(Self { node, children: RefCell::default() })
    }
}

impl Local {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        // Filled once, so that its pages do not fault inside a section.
        let mut calls = vec![1; BATCH * (2 + shared.setup.events.len())];
        calls.clear();
        let pending = Arc::new(Mutex::new(Pending { shares: Vec::new(), calls }));
        let mut tree = lock(&shared.tree);
        tree.join(pending.clone());
        Self {
            scopes: Arc::downgrade(shared),
            setup: shared.setup.clone(),
            tree: shared.tree.clone(),
            pending,
            root: Seat::new(tree.root()),
            seats: RefCell::default(),
            spare: RefCell::default(),
            has_failed: Cell::new(false),
        }
    }

    pub(super) fn scopes(&self) -> Option<Scopes> {
        self.scopes.upgrade().map(Scopes)
    }

    #[inline]
    pub(super) fn seat(&self, node: &Arc<Node>) -> Rc<Seat> {
        let node = node.current();
        let Some(index) = node.index() else { return Seat::new(node.clone()) };
        let mut seats = self.seats.borrow_mut();
        if seats.len() <= index {
            seats.resize(index + 1, None);
        }
        seats[index].get_or_insert_with(|| Seat::new(node.clone())).clone()
    }

    /// Finds or makes a scope, unless that would pass a limit.
    #[inline]
    pub(super) fn child(&self, parent: &Seat, name: &str) -> Option<Rc<Seat>> {
        if let Some(known) = parent.children.borrow().get(name) {
            return Some(known.clone());
        }
        let seat = self.seat(&parent.node.child(name, &self.tree)?);
        parent.children.borrow_mut().insert(name.into(), seat.clone());
        Some(seat)
    }

    #[inline]
    pub(super) fn empty_tally(&self) -> Tally {
        self.spare.borrow_mut().pop().unwrap_or_else(|| Tally::new(self.setup.events.len()))
    }

    #[inline]
    pub(super) fn recycle(&self, mut tally: Tally) {
        tally.clear();
        self.spare.borrow_mut().push(tally);
    }

    pub(super) fn note_failure(&self, doubt: Doubt) {
        if !self.has_failed.replace(true) {
            lock(&self.tree).doubt(doubt);
        }
    }

    /// Adds to a scope's sums. `ended` has all sections of a call that ends with this.
    #[inline]
    pub(super) fn add(&self, node: &Arc<Node>, ended: Option<&Tally>, add: impl FnOnce(&mut Share)) {
        let events = self.setup.events.len();
        let figures = ended.map(|call| {
            let value = move |event| self.setup.amount(event, call).value().unwrap_or(NO_VALUE);
            [call.times.wall_nanos()].into_iter().chain((0..events).map(value))
        });
        match node.store() {
            Store::Tree(index) => {
                let mut pending = lock(&self.pending);
                add(pending.share(index, events));
                let Some(figures) = figures else { return };
                pending.calls.push(index as u64);
                figures.for_each(|figure| pending.calls.push(figure));
                if pending.calls.len() >= BATCH * (2 + events) {
                    drop(pending);
                    self.hand_in_calls();
                }
            }
            Store::Draft(mut draft) => {
                add(&mut draft.sums.share);
                figures.into_iter().for_each(|figures| draft.sums.add_call(figures));
            }
            Store::Nowhere => {}
        }
    }

    /// If the tree is busy, as with a report, the calls wait and the thread does not.
    #[cold]
    fn hand_in_calls(&self) {
        if let Some(scopes) = self.scopes.upgrade()
            && let Ok(mut tree) = self.tree.try_lock()
        {
            scopes.events.leave_out(|| tree.empty_calls(&mut lock(&self.pending)));
        }
    }

    /// For calibration: moves the sections of the first scope to `tally`.
    pub(super) fn take_first_scope(&self, tally: &mut Tally) {
        let mut pending = lock(&self.pending);
        let share = pending.share(1, self.setup.events.len());
        tally.add(&share.direct);
        share.clear();
    }
}
