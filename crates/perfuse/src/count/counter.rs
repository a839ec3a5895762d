//! One event.

use super::{Builder, Count, Doubt, Group, Member};
use crate::event::{Breakpoint, Event};
use crate::{Error, ErrorKind, Result, doubt, lock};
use perfuse_sys::{PERF_TYPE_BREAKPOINT, PERF_TYPE_TRACEPOINT};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Mutex, atomic::Ordering::Relaxed};

/// Counts one event.
///
/// ```
/// use perfuse::{Counter, Target, event::Software};
///
/// let faults = Counter::builder(Software::PageFaults).target(Target::ThisProcess).enabled(true).open()?;
/// std::thread::spawn(|| vec![1u8; 1 << 20]).join().unwrap();
/// assert!(faults.read()?.value() > Some(0));
/// # Ok::<(), perfuse::Error>(())
/// ```
#[derive(Debug)]
pub struct Counter {
    group: Group,
    /// Room for a reading that is too long for the stack.
    words: Mutex<Vec<u64>>,
}

impl Counter {
    /// Starts a counter for any target.
    pub fn builder(event: impl Into<Event>) -> Builder<Self> {
        Builder::new(vec![event.into()])
    }

    /// Opens the event on the calling thread, disabled.
    pub fn open(event: impl Into<Event>) -> Result<Self> {
        Self::builder(event).open()
    }

    pub(super) fn new(group: Group) -> Self {
        Self { words: Mutex::new(vec![0; group.raw_len()]), group }
    }

    fn member(&self) -> Member {
        Member { builder: self.group.roster.builder, index: 0 }
    }

    /// Starts or resumes counting.
    pub fn enable(&self) -> Result<()> {
        self.group.enable()
    }

    /// Stops counting. The count stays.
    pub fn disable(&self) -> Result<()> {
        self.group.disable()
    }

    /// Sets the count and its times to zero.
    pub fn reset(&mut self) -> Result<()> {
        self.group.reset()
    }

    /// The count since the counter was opened or reset. It allocates nothing.
    #[inline]
    pub fn read(&self) -> Result<Count> {
        if self.group.plain { self.read_with(&mut [0; 3]) } else { self.read_many() }
    }

    fn read_many(&self) -> Result<Count> {
        self.read_with(&mut lock(&self.words))
    }

    #[inline(always)]
    fn read_with(&self, words: &mut [u64]) -> Result<Count> {
        self.group.read_raw(words)?;
        for (word, earlier) in words.iter_mut().zip(&self.group.baseline) {
            *word = word.saturating_sub(*earlier);
        }
        Ok(self.group.count_of(0, words))
    }

    /// Enables the counter, runs `work`, disables it, and gives the count of that stretch alone.
    /// [`measure`](mod@crate::measure) also takes off the cost of measuring.
    ///
    /// # Errors
    /// As [`Group::measure`].
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Result<(R, Count)> {
        self.group.measure(work).map(|(result, counts)| (result, counts[0]))
    }

    /// See [`Group::explain`].
    pub fn explain(&self, doubt: Doubt) -> doubt::Doubt {
        self.group.explain(self.member(), doubt)
    }

    /// Its descriptors, one for each thread, CPU and PMU, for calls that this crate does not make.
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.group.descriptors(self.member())
    }

    /// The kernel's ids of those descriptors.
    pub fn ids(&self) -> Result<Vec<u64>> {
        self.group.ids(self.member())
    }

    /// Makes a breakpoint watch another address, length or kind of access. The count goes on.
    ///
    /// Before Linux 5.13, threads that have inherited the breakpoint keep the old one.
    #[doc(alias = "PERF_EVENT_IOC_MODIFY_ATTRIBUTES")]
    pub fn set_breakpoint(&self, breakpoint: Breakpoint) -> Result<()> {
        self.group.check_process()?;
        let event = Event::from(breakpoint);
        let new = event.encodings()[0].attr();
        // A reading notices if an `exec` has enabled the counter.
        self.read()?;
        for (site, bundle, position) in self.group.parts(0) {
            let mut attr = self.group.plan.attr(bundle.lane, position, site.flags);
            if attr.type_ != PERF_TYPE_BREAKPOINT {
                let message = "cannot change the event: only a breakpoint can change while it is open; open a new one";
                return Err(Error::new(ErrorKind::UnsupportedOption, message));
            }
            attr.bp_type = new.bp_type;
            attr.config1 = new.bp_addr();
            attr.config2 = new.bp_len();
            attr.set_disabled(!self.group.enabled.load(Relaxed));
            // All else must be as the kernel has it now, and an `exec` clears this flag.
            let descriptor = &bundle.descriptors[position];
            let changed = descriptor.modify(&attr).or_else(|error| {
                attr.set_enable_on_exec(false);
                if site.flags.enable_on_exec { descriptor.modify(&attr) } else { Err(error) }
            });
            // The kernel stops the event for the change, and may leave it so after refusing.
            if changed.is_err() && !attr.disabled() {
                descriptor.enable(false)?;
            }
            changed?;
        }
        Ok(())
    }

    /// Runs a loaded BPF program at each hit of this tracepoint or probe, until the counter is dropped. A hit for which
    /// it returns 0 is not counted. On a tracepoint it runs for every process, not only for the target.
    #[doc(alias = "PERF_EVENT_IOC_SET_BPF")]
    pub fn attach_bpf(&self, program: impl AsFd) -> Result<()> {
        // A tracepoint has one list of programs, however many events are on it.
        let shared = self.group.plan.members[0].event.encodings()[0].attr().type_ == PERF_TYPE_TRACEPOINT;
        let mut parts = self.group.parts(0).take(if shared { 1 } else { usize::MAX });
        parts.try_for_each(|(_, bundle, position)| bundle.descriptors[position].set_bpf(program.as_fd()))
    }

    /// The ids of all the BPF programs on this tracepoint, whoever attached them.
    #[doc(alias = "PERF_EVENT_IOC_QUERY_BPF")]
    pub fn bpf_programs(&self) -> Result<Vec<u32>> {
        self.group
            .parts(0)
            .next()
            .map_or(Ok(Vec::new()), |(_, bundle, position)| bundle.descriptors[position].query_bpf())
    }
}
