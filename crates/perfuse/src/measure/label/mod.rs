//! Labels: what a thread is doing, in the program's own words.

mod log;
mod names;

pub use log::LabelLog;

use super::allocator::uncounted;
use crate::system::fork_generation;
use log::{State, Tracked};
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
        Self(uncounted(|| names().intern(NONE, names::shortened(name))))
    }

    /// Labels the calling thread until the guard is dropped. For a future, use
    /// [`labelled`](super::MeasureExt::labelled).
    pub fn enter(self) -> LabelGuard {
        self.push(false)
    }

    /// Enters a whole path, in place of the labels that the thread has.
    pub(super) fn enter_alone(self) -> LabelGuard {
        self.push(true)
    }

    fn push(self, is_alone: bool) -> LabelGuard {
        let ticket = with_stack(|stack| stack.push(self, is_alone)).unwrap_or(0);
        LabelGuard { ticket, stays_on_its_thread: PhantomData }
    }

    /// The path of the calling thread's labels.
    pub(super) fn current() -> Option<Self> {
        with_stack(|stack| stack.entered.last().map(|entered| Self(entered.path))).flatten()
    }

    /// The path of this label inside another path.
    pub(super) fn below(self, outer: Self) -> Self {
        Self(names().below(outer.0, self.0))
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

impl LabelGuard {
    /// Changes the label from now on.
    #[cfg(feature = "tracing")]
    pub(super) fn rename(&self, label: Label) {
        with_stack(|stack| {
            if let Some(position) = stack.position(self.ticket) {
                stack.entered[position].label = label;
                stack.renew_paths(position);
            }
        });
    }
}

impl Drop for LabelGuard {
    fn drop(&mut self) {
        with_stack(|stack| stack.remove(self.ticket));
    }
}

/// Lasts as long as a poll, and tells the labels that were entered before it from those that it enters.
#[derive(Debug)]
pub(super) struct PollMark {
    last_ticket: u64,
    /// This is the outermost poll, and a profiler has been told of it.
    is_published: bool,
}

impl Drop for PollMark {
    #[inline]
    fn drop(&mut self) {
        if self.is_published {
            with_stack(|stack| stack.set_polling(false));
        }
    }
}

impl PollMark {
    #[inline]
    pub(super) fn now() -> Self {
        let begin = |stack: &mut Stack| {
            let is_published = log::watches_polls() && !stack.is_polling;
            if is_published {
                stack.set_polling(true);
            }
            Self { last_ticket: stack.tickets, is_published }
        };
        with_stack(begin).unwrap_or(Self { last_ticket: u64::MAX, is_published: false })
    }

    /// Their guards then do nothing.
    #[inline]
    pub(super) fn end_later_labels(&self) {
        with_stack(|stack| {
            while let Some(later) = stack.entered.last().filter(|entered| entered.ticket > self.last_ticket) {
                stack.remove(later.ticket);
            }
        });
    }
}

/// There is no stack while the thread is ending.
#[inline]
fn with_stack<T>(act: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    uncounted(|| STACK.try_with(|stack| act(&mut stack.borrow_mut())).ok())
}

thread_local! {
    static STACK: RefCell<Stack> = RefCell::default();
}

#[derive(Default)]
struct Stack {
    entered: Vec<Entered>,
    tickets: u64,
    is_polling: bool,
    /// The paths that this thread has met, by their two parts.
    paths: BTreeMap<(u32, u32), u32>,
    /// With the process that it was made in.
    tracked: Option<(u32, Tracked)>,
}

struct Entered {
    ticket: u64,
    label: Label,
    /// The label is the whole path.
    is_alone: bool,
    path: u32,
}

impl Stack {
    fn push(&mut self, label: Label, is_alone: bool) -> u64 {
        self.tickets += 1;
        self.entered.push(Entered { ticket: self.tickets, label, is_alone, path: NONE });
        self.renew_paths(self.entered.len() - 1);
        self.tickets
    }

    fn position(&self, ticket: u64) -> Option<usize> {
        self.entered.iter().rposition(|entered| entered.ticket == ticket)
    }

    /// Guards may be dropped in any order.
    fn remove(&mut self, ticket: u64) {
        if let Some(position) = self.position(ticket) {
            self.entered.remove(position);
            self.renew_paths(position);
        }
    }

    fn renew_paths(&mut self, first: usize) {
        for position in first..self.entered.len() {
            let Entered { label, is_alone, .. } = self.entered[position];
            self.entered[position].path = if is_alone { label.0 } else { self.path(position, label) };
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

    fn set_polling(&mut self, is_polling: bool) {
        self.is_polling = is_polling;
        self.publish();
    }

    fn publish(&mut self) {
        let generation = fork_generation();
        self.tracked.take_if(|(made_in, _)| *made_in != generation);
        let (_, tracked) = self.tracked.get_or_insert_with(|| (generation, Tracked::new()));
        let path = self.entered.last().map_or(NONE, |entered| entered.path);
        tracked.change(State { path, is_polling: self.is_polling }, generation);
    }
}
