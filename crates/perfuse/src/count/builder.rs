//! The options of counters and groups.

use super::{Counter, Group, LocalGroup, Member};
use crate::{Result, Target, event::Event};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

/// The options of a [`Counter`] or a [`Group`]. One builder can open any number of them.
///
/// By default the events count the calling thread, in user and kernel mode, and start disabled. Modes, pinning and
/// filters belong to each [`Event`]; if one event of a group is pinned or exclusive, the group is.
#[derive(Debug)]
#[must_use = "a builder does nothing until it is opened"]
pub struct Builder<T> {
    options: Options,
    opens: PhantomData<fn() -> T>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    /// Ties [`Member`]s to the groups of this builder.
    pub(super) id: u32,
    pub(super) events: Vec<Event>,
    pub(super) targets: Vec<Target>,
    pub(super) cpus: Option<Vec<u32>>,
    pub(super) enabled: bool,
    pub(super) inherit: Option<bool>,
    pub(super) enable_on_exec: Option<bool>,
    pub(super) strict: bool,
    pub(super) skip_unavailable: bool,
    pub(super) watch_execs: Option<bool>,
    /// It is for a [`LocalGroup`].
    pub(super) local: bool,
}

impl<T> Builder<T> {
    pub(super) fn new(events: Vec<Event>) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self {
            options: Options { id, events, targets: vec![Target::ThisThread], ..Options::default() },
            opens: PhantomData,
        }
    }

    /// Whose events to count.
    pub fn target(mut self, target: impl Into<Target>) -> Self {
        self.options.targets.clear();
        self.also(target)
    }

    #[cfg(feature = "stat")]
    pub(crate) fn targets(mut self, targets: &[Target]) -> Self {
        self.options.targets = targets.into();
        self
    }

    /// Adds another target to the sum. What two targets share is counted twice.
    pub fn also(mut self, target: impl Into<Target>) -> Self {
        self.options.targets.push(target.into());
        self
    }

    /// Counts only what the targets do on these CPUs.
    pub fn cpus(mut self, cpus: &[u32]) -> Self {
        self.options.cpus = Some(cpus.into());
        self
    }

    /// Counts from the moment at which `open` returns.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.options.enabled = enabled;
        self
    }

    /// Whether to count the threads and processes that the targets start from now on. That is the default for
    /// processes, and not for threads.
    pub fn inherit(mut self, inherit: bool) -> Self {
        self.options.inherit = Some(inherit);
        self
    }

    /// Whether the target's next `exec` enables the events. That is the default only for [`Target::Child`].
    pub fn enable_on_exec(mut self, enable: bool) -> Self {
        self.options.enable_on_exec = Some(enable);
        self
    }

    /// Whether to watch for [`Doubt::PrivilegedExec`](super::Doubt::PrivilegedExec) and
    /// [`Doubt::ChildrenRunning`](super::Doubt::ChildrenRunning). That is the default for the threads of other processes.
    /// It takes a thread, a small ring for each CPU, and a descriptor for each CPU and each thread of the targets.
    pub fn watch_execs(mut self, watch: bool) -> Self {
        self.options.watch_execs = Some(watch);
        self
    }

    /// Fails if kernel mode is forbidden. By default user mode is then counted, with
    /// [`Doubt::KernelModeLeftOut`](super::Doubt::KernelModeLeftOut).
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.strict = strict;
        self
    }
}

impl Builder<Counter> {
    /// Opens the counter.
    pub fn open(&self) -> Result<Counter> {
        Group::from_options(&self.options).map(Counter::new)
    }
}

impl Builder<Group> {
    /// Adds an event, and returns the handle by which its count is found.
    pub fn add(&mut self, event: impl Into<Event>) -> Member {
        self.options.events.push(event.into());
        Member { builder: self.options.id, index: self.options.events.len() - 1 }
    }

    /// Goes on without the events that cannot be opened, as long as one can. Their counts are
    /// [`Unavailable`](super::Status::Unavailable), and [`Group::error`] says why.
    pub fn skip_unavailable(mut self, skip: bool) -> Self {
        self.options.skip_unavailable = skip;
        self
    }

    /// Opens the group.
    pub fn open(&self) -> Result<Group> {
        Group::from_options(&self.options)
    }

    /// Opens the group for user-space reads. The target must be the calling thread alone.
    pub fn open_local(&self) -> Result<LocalGroup> {
        LocalGroup::from_options(self.options.clone())
    }
}

impl<T> Clone for Builder<T> {
    fn clone(&self) -> Self {
        Self { options: self.options.clone(), opens: PhantomData }
    }
}
