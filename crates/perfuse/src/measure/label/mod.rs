//! Labels: what a thread is doing, in the program's own words.

mod log;
mod names;

pub use log::LabelLog;

use crate::system::fork_generation;
use log::Tracked;
use names::{NONE, names};
use std::{cell::RefCell, collections::BTreeMap, fmt, marker::PhantomData};

/// A name for the samples that the in-process profiler takes while it is entered, such as a kind of request.
///
/// Scopes and the spans of the `tracing` layer are labels too. Nested labels make a path, `checkout > parse`, of up to
/// 16 parts. A process can have 65,536 labels and paths, of up to 256 bytes a part, and they are never freed: name
/// kinds of work, not single requests.
///
/// ```
/// let _label = perfuse::measure::Label::new("checkout").enter();
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);

impl Label {
    /// Finds or makes the label. This takes a lock, so keep the label for a hot path.
    pub fn new(name: &str) -> Self {
        Self(names().intern(NONE, names::shortened(name)))
    }

    /// Labels the calling thread until the guard is dropped. For a future, use
    /// [`labelled`](super::MeasureExt::labelled).
    pub fn enter(self) -> LabelGuard {
        let ticket = STACK.try_with(|stack| stack.borrow_mut().push(self)).unwrap_or(0);
        LabelGuard { ticket, stays_on_its_thread: PhantomData }
    }
}

impl From<&str> for Label {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = names().text(self.0);
        text.fmt(f)
    }
}

/// An [entered](Label::enter) label.
#[derive(Debug)]
#[must_use = "the label ends when this is dropped"]
pub struct LabelGuard {
    ticket: u64,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for LabelGuard {
    fn drop(&mut self) {
        _ = STACK.try_with(|stack| stack.borrow_mut().remove(self.ticket));
    }
}

thread_local! {
    static STACK: RefCell<Stack> = RefCell::default();
}

#[derive(Default)]
struct Stack {
    entered: Vec<Entered>,
    tickets: u64,
    /// The paths that this thread has met, by their two parts.
    paths: BTreeMap<(u32, u32), u32>,
    /// With the process that it was made in.
    tracked: Option<(u32, Tracked)>,
}

struct Entered {
    ticket: u64,
    label: Label,
    path: u32,
}

impl Stack {
    fn push(&mut self, label: Label) -> u64 {
        self.tickets += 1;
        let path = self.path(self.entered.len(), label);
        self.entered.push(Entered { ticket: self.tickets, label, path });
        self.publish();
        self.tickets
    }

    /// Guards may be dropped in any order.
    fn remove(&mut self, ticket: u64) {
        let Some(position) = self.entered.iter().rposition(|entered| entered.ticket == ticket) else { return };
        self.entered.remove(position);
        for position in position..self.entered.len() {
            self.entered[position].path = self.path(position, self.entered[position].label);
        }
        self.publish();
    }

    /// The path of a label at a position of the stack. Direct recursion adds nothing to it.
    fn path(&mut self, position: usize, label: Label) -> u32 {
        match self.entered[..position].last() {
            None => label.0,
            Some(outer) if outer.label == label => outer.path,
            Some(outer) => {
                if self.paths.len() > names::MOST {
                    self.paths.clear();
                }
                *self.paths.entry((outer.path, label.0)).or_insert_with(|| names().below(outer.path, label.0))
            }
        }
    }

    fn publish(&mut self) {
        let generation = fork_generation();
        self.tracked.take_if(|(made_in, _)| *made_in != generation);
        let (_, tracked) = self.tracked.get_or_insert_with(|| (generation, Tracked::new()));
        tracked.change(self.entered.last().map_or(NONE, |entered| entered.path), generation);
    }
}
