//! Named scopes, summed over threads.
//!
//! | module | job |
//! |---|---|
//! | `stack` | the sections that are open on a thread, and what becomes of one that ends |
//! | `call`, `spawned`, `layer` | calls that run in several sections: futures, spawned work, spans |
//! | `local` | a thread's own sums, and its cache of the tree |
//! | `node`, `tree`, `sums`, `distribution` | the scopes that all threads share, and their sums |
//! | `report`, `table` | the sums at one moment, as values, JSON and text |

mod call;
mod distribution;
#[cfg(feature = "tracing")]
mod layer;
mod local;
mod node;
mod report;
mod spawned;
mod stack;
mod sums;
mod table;
mod tree;

pub use call::Call;
pub use distribution::Distribution;
#[cfg(feature = "tracing")]
pub use layer::ScopeLayer;
pub use report::{Report, ScopeCost};
pub use spawned::{InCurrentScope, in_current_scope};
pub(super) use stack::PollStart;

use super::{Events, allocator::uncounted, calibrate::calibrate, cost::Setup, per_thread::PerThread};
use crate::lock;
use local::Local;
use stack::{Owner, Ticket};
use std::{
    marker::PhantomData,
    rc::Rc,
    sync::{Arc, Mutex},
};
use tree::Tree;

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
/// A scope includes those inside it, but not the cost of measuring them. Threads keep sums of their own, so they do not
/// wait for each other. There can be 10,000 scopes, 64 deep; those beyond count only in the ones around them.
#[derive(Clone, Debug)]
pub struct Scopes(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    events: Events,
    setup: Arc<Setup>,
    tree: Arc<Mutex<Tree>>,
    threads: PerThread<Local>,
}

impl Scopes {
    /// An empty tree. It finds out what a scope costs, which takes a moment.
    pub fn new(events: &Events) -> Self {
        uncounted(|| Self::calibrated(events))
    }

    fn calibrated(events: &Events) -> Self {
        let trial = Self::with_setup(events, events.setup.clone());
        let overheads = calibrate(events.setup.events.len(), false, true, &mut |nested, tally| {
            let outer = trial.enter("calibration");
            if nested {
                drop(trial.enter("calibration"));
            }
            drop(outer);
            trial.local().take_first_scope(tally);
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
        self.0.threads.get(|| Local::new(&self.0))
    }

    /// Opens a scope below the one that is open on this thread, until the guard is dropped. For a future, use
    /// [`in_scope`](super::MeasureExt::in_scope).
    #[inline(never)]
    pub fn enter(&self, name: &str) -> Scope {
        let ticket = uncounted(|| {
            let local = self.local();
            let seat = local.child(&stack::innermost(&local), name)?;
            stack::open(&self.0.events, local, seat, Owner::Guard)
        });
        Scope { ticket, stays_on_its_thread: PhantomData }
    }

    /// Begins a call of a scope below the one that is open on this thread. It is for writing wrappers, such as one for a
    /// stream; [`enter`](Self::enter) and [`in_scope`](super::MeasureExt::in_scope) are shorter.
    pub fn call(&self, name: &str) -> Call {
        uncounted(|| {
            let local = self.local();
            let seat = local.child(&stack::innermost(&local), name);
            Call::new(self.clone(), seat.map(|seat| seat.node.clone()))
        })
    }

    /// Begins a call whose name is known only later, such as a request that has yet to be routed. It is in no report
    /// until it is [renamed](Call::rename), or dropped, which makes `name` final. Until then its samples have `name` as
    /// their label.
    ///
    /// ```
    /// let scopes = perfuse::measure::Scopes::new(&perfuse::measure::Events::new("page-faults")?);
    /// let mut request = scopes.draft("unrouted");
    /// let route = request.run(|| "GET /cart");
    /// request.rename(route);
    /// drop(request);
    /// assert_eq!(scopes.report().scopes()[0].name(), "GET /cart");
    /// # Ok::<(), perfuse::Error>(())
    /// ```
    pub fn draft(&self, name: &str) -> Call {
        uncounted(|| Call::draft(self.clone(), &stack::innermost(&self.local()).node, name))
    }

    /// The sums since the start. A scope that is still open has yet to add its present entry or poll.
    pub fn report(&self) -> Report {
        Report::new(lock(&self.0.tree).since_start(), &self.0.setup)
    }

    /// The sums since the last call of this method, on any clone. Each section is in exactly one such report, that of
    /// the interval in which it ended. It does not change what [`report`](Self::report) gives.
    pub fn take(&self) -> Report {
        Report::new(lock(&self.0.tree).take_interval(), &self.0.setup)
    }
}

/// An [open](Scopes::enter) scope.
///
/// Held across an `await`, it would be charged for other tasks. It cannot leave its thread, so such a task cannot be
/// spawned on a pool:
///
/// ```compile_fail,E0277
/// # fn test(scopes: perfuse::measure::Scopes) {
/// let scope = scopes.enter("request");
/// std::thread::spawn(move || drop(scope));
/// # }
/// ```
///
/// On one thread, its counts get [`Doubt::HeldAcrossAwait`](crate::count::Doubt::HeldAcrossAwait) if it outlasts the poll
/// of a measured future, if an older measured future is polled inside it, if it and another scope do not end in the
/// reverse order of their starts, or if it is dropped where it lies on the heap, as in a task. These signs can
/// miss one, which Clippy's `await_holding_invalid_type` does not.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct Scope {
    ticket: Option<Ticket>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Scope {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            stack::close_guard(ticket, !is_on_stack(self));
        }
    }
}

/// Whether a value lies in the frame of a caller. The variables that a task keeps across an `await` do not.
#[inline(always)]
fn is_on_stack<T>(value: &T) -> bool {
    const LARGEST_FRAMES: usize = 1 << 20;
    let here = 0u8;
    std::ptr::from_ref(value).addr().wrapping_sub(std::ptr::from_ref(&here).addr()) < LARGEST_FRAMES
}
