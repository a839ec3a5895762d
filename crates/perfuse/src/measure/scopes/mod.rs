//! Named scopes, summed over threads.

#[cfg(feature = "tracing")]
mod layer;
mod report;
pub(super) mod tree;

#[cfg(feature = "tracing")]
pub use layer::ScopeLayer;
pub use report::{Report, ScopeCost};

use super::{
    Events, LabelGuard,
    calibrate::calibrate,
    cost::Setup,
    events::{Open, unmeasured},
    per_thread::PerThread,
};
use crate::lock;
use std::{
    cell::RefCell,
    collections::BTreeMap,
    rc::Rc,
    sync::{Arc, Mutex},
};
use tree::{Cell, Place, Share, Tree};

const ROOT: usize = 0;

/// A tree of named scopes, each with the sum of its costs on all threads. Clones share it.
///
/// ```
/// use perfuse::measure::{Events, Scopes};
///
/// let scopes = Scopes::new(&Events::new("task-clock,page-faults")?);
/// for _ in 0..3 {
///     let _request = scopes.enter("request");
///     let _parse = scopes.enter("parse");
///     std::hint::black_box(vec![1u8; 1 << 20]);
/// }
/// let report = scopes.report();
/// println!("{report}");
/// assert_eq!(report.get(&["request", "parse"]).unwrap().calls(), 3);
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// A scope includes those inside it, but not the cost of measuring them. Only a thread's first entry to a scope
/// allocates and locks. There can be 10,000 scopes, 64 deep; those beyond count only in the ones around them.
#[derive(Clone, Debug)]
pub struct Scopes(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    events: Events,
    setup: Arc<Setup>,
    tree: Arc<Mutex<Tree>>,
    threads: PerThread<Local>,
}

/// One thread's side of the tree.
#[derive(Debug)]
struct Local {
    tree: Arc<Mutex<Tree>>,
    state: RefCell<State>,
}

#[derive(Debug, Default)]
struct State {
    /// The nodes of the open scopes.
    open: Vec<usize>,
    /// By the index of the node.
    nodes: Vec<LocalNode>,
    /// Whether a failure to measure has been noted.
    failed: bool,
}

#[derive(Debug, Default)]
struct LocalNode {
    children: BTreeMap<Box<str>, Place>,
    share: Option<(Share, Arc<Cell>)>,
}

impl State {
    #[inline]
    fn node(&mut self, index: usize) -> &mut LocalNode {
        if self.nodes.len() <= index {
            self.nodes.resize_with(index + 1, LocalNode::default);
        }
        &mut self.nodes[index]
    }
}

impl Scopes {
    /// An empty tree. It finds out what a scope costs, which takes a moment.
    pub fn new(events: &Events) -> Self {
        let (trial, count) = (Self::with_setup(events, events.setup.clone()), events.setup.events.len());
        let overheads = calibrate(count, false, true, &mut |nested, tally| {
            let outer = trial.enter("calibration");
            if nested {
                drop(trial.enter("calibration"));
            }
            drop(outer);
            if let Some((share, _)) = &mut trial.local().state.borrow_mut().node(ROOT + 1).share {
                tally.add(&share.tally);
                share.tally.clear();
            }
            Ok(())
        });
        let Setup { events: list, doubts, overheads: of_polls } = &*events.setup;
        let overheads = overheads.unwrap_or_else(|_| of_polls.clone());
        Self::with_setup(events, Arc::new(Setup { events: list.clone(), overheads, doubts: doubts.clone() }))
    }

    fn with_setup(events: &Events, setup: Arc<Setup>) -> Self {
        let tree = Arc::new(Mutex::new(Tree::new(setup.events.len())));
        Self(Arc::new(Shared { events: events.clone(), setup, tree, threads: PerThread::new() }))
    }

    #[inline]
    fn local(&self) -> Rc<Local> {
        self.0.threads.get(|| Local { tree: self.0.tree.clone(), state: RefCell::default() })
    }

    /// Opens a scope below the one that is open on this thread, until the guard is dropped. For a future, use
    /// [`in_scope`](super::MeasureExt::in_scope): a guard held across an `await` would be charged for other tasks.
    #[inline(never)]
    pub fn enter(&self, name: &str) -> Scope {
        let local = self.local();
        let place = {
            let mut state = local.state.borrow_mut();
            let parent = state.open.last().copied().unwrap_or(ROOT);
            let children = &mut state.node(parent).children;
            children.get(name).copied().or_else(|| {
                let place = lock(&local.tree).child(parent, name)?;
                children.insert(name.into(), place);
                Some(place)
            })
        };
        self.open(local, place, 1)
    }

    /// The node of the innermost scope that is open on this thread.
    pub(super) fn current(&self) -> usize {
        self.local().state.borrow().open.last().copied().unwrap_or(ROOT)
    }

    /// Counts a call of a scope that will be [resumed](Self::resume) any number of times.
    pub(super) fn call(&self, parent: usize, name: &str) -> Option<Place> {
        let mut tree = lock(&self.0.tree);
        tree.child(parent, name).inspect(|place| tree.nodes[place.index].calls += 1)
    }

    pub(super) fn resume(&self, place: Option<Place>) -> Scope {
        let local = self.local();
        // One that is open already would be charged twice.
        let place = place.filter(|place| !local.state.borrow().open.contains(&place.index));
        self.open(local, place, 0)
    }

    #[inline]
    fn open(&self, local: Rc<Local>, place: Option<Place>, calls: u64) -> Scope {
        let Some(Place { index, label }) = place else { return Scope(None) };
        {
            let mut state = local.state.borrow_mut();
            state.open.push(index);
            let first = || (Share::new(self.0.setup.events.len()), lock(&local.tree).cell(index));
            state.node(index).share.get_or_insert_with(first).0.calls += calls;
        }
        Scope(Some(Entered { _label: label.enter(), local, index, section: self.0.events.begin() }))
    }

    /// The sums so far. A scope that is still open has yet to add its present entry.
    pub fn report(&self) -> Report {
        Report::new(&lock(&self.0.tree), &self.0.setup)
    }
}

/// An [open](Scopes::enter) scope. It cannot leave its thread, so a task that holds one across an `await` cannot be
/// spawned on a pool:
///
/// ```compile_fail,E0277
/// # fn test(scopes: perfuse::measure::Scopes) {
/// let scope = scopes.enter("request");
/// std::thread::spawn(move || drop(scope));
/// # }
/// ```
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct Scope(Option<Entered>);

#[derive(Debug)]
struct Entered {
    _label: LabelGuard,
    local: Rc<Local>,
    index: usize,
    section: Open,
}

impl Drop for Scope {
    #[inline(never)]
    fn drop(&mut self) {
        let Some(Entered { _label, local, index, section }) = self.0.take() else { return };
        let state = &mut *local.state.borrow_mut();
        if let Some((share, cell)) = &mut state.nodes[index].share {
            if let Err(error) = section.end(&mut share.tally)
                && !std::mem::replace(&mut state.failed, true)
            {
                lock(&local.tree).doubt(unmeasured(&error));
            }
            cell.write(share);
        }
        if let Some(position) = state.open.iter().rposition(|&open| open == index) {
            state.open.remove(position);
        }
    }
}
