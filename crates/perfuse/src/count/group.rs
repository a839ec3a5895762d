//! Events that count together.

use super::builder::{Builder, Options};
use super::counts::{Counts, Member, Roster};
use super::plan::{Plan, Planned, Refusal, Source};
use super::site::{Opener, Site, inherits};
use super::{Doubt, reader, reader::Reader, switches::Switches, watch::Watch};
use crate::{Error, ErrorKind, Result, Target, doubt, event::Event, lock, open, system};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Events that are on the PMU at the same times, so that their ratios mean something, and are read in one call.
///
/// ```
/// use perfuse::{Group, event::Software};
///
/// let mut builder = Group::builder();
/// let time = builder.add(Software::TaskClock);
/// let faults = builder.add(Software::PageFaults);
/// let group = builder.open()?;
///
/// let (_, counts) = group.measure(|| vec![1u8; 1 << 20])?;
/// println!("{} faults in {} ns", counts[faults], counts[time]);
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// A group that needs more counters than the PMU has free may open and never count. Its counts then say so.
#[derive(Debug)]
pub struct Group {
    // The descriptors close before the plan's events go, which may own the tracepoints that they are on.
    pub(super) sites: Vec<Site>,
    pub(super) switches: Option<Reader<Switches>>,
    pub(super) watch: Option<Watch>,
    /// What the watch said at the last reading.
    pub(super) watch_doubts: AtomicU32,
    pub(super) plan: Plan,
    pub(super) roster: Arc<Roster>,
    /// The reading at the last reset. The kernel's own reset leaves the times, and the counts of ended children.
    pub(super) baseline: Vec<u64>,
    /// Room for the next baseline.
    pub(super) spare: Vec<u64>,
    /// One bundle has all the events, and its answer needs no adjustment.
    pub(super) plain: bool,
    pub(super) ever_enabled: AtomicBool,
    pub(super) enabled: AtomicBool,
    /// Only for CPUs and cgroups, whose events fall behind it when a CPU goes offline.
    pub(super) stopwatch: Option<Mutex<Stopwatch>>,
    /// The child of a `fork` shares the descriptors, and must not switch its parent's events.
    generation: u32,
    /// The thread that opened it, if that is the only target.
    own_thread: Option<ThreadId>,
}

/// A lower bound on the time for which the events have been enabled.
#[derive(Debug, Default)]
pub(super) struct Stopwatch {
    before: Duration,
    since: Option<Instant>,
}

impl Stopwatch {
    pub(super) fn total(&self) -> Duration {
        self.before + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Group {
    /// Starts a group with no events.
    pub fn builder() -> Builder<Self> {
        Builder::new(Vec::new())
    }

    /// Opens these events on the calling thread, disabled.
    pub fn open(events: impl IntoIterator<Item = impl Into<Event>>) -> Result<Self> {
        Builder::<Self>::new(events.into_iter().map(Into::into).collect()).open()
    }

    pub(super) fn from_options(options: &Options) -> Result<Self> {
        let mut options = options.clone();
        if let Some(cpus) = &mut options.cpus {
            cpus.sort_unstable();
            cpus.dedup();
        }
        let no_cpus = options.cpus.as_ref().is_some_and(Vec::is_empty);
        for (empty, what) in [(options.events.is_empty(), "event"), (no_cpus, "CPU")] {
            if empty {
                return Err(Error::new(
                    ErrorKind::InvalidOption,
                    format!("there is no {what} to count; give at least one"),
                ));
            }
        }
        let mut plan = Plan::new(&options, options.targets.iter().any(|target| inherits(&options, target)))?;
        loop {
            let mut errors = plan.members.iter().filter_map(|member| member.error());
            if let Some(first) = errors.next()
                && (!options.skip_unavailable || errors.count() + 1 == plan.members.len())
            {
                return Err(first.clone());
            }
            plan.arrange()?;
            let mut opener =
                Opener { options: &options, plan: &mut plan, sites: Vec::new(), switches: None, threads_missed: false };
            let opened = options.targets.iter().try_for_each(|target| opener.open(target));
            match opened.and_then(|()| opener.check_coverage()) {
                Ok(()) => {
                    let Opener { sites, switches, threads_missed, .. } = opener;
                    for member in plan.members.iter_mut().filter(|_| threads_missed) {
                        member.doubts |= Doubt::ThreadsMissed.bit();
                    }
                    return Self::assemble(options, plan, sites, switches);
                }
                Err(Refusal { member: Some(member), error })
                    if !concerns_all(error.kind(), &opener.plan.members[member]) =>
                {
                    drop(opener);
                    plan.members[member].source = Source::Unavailable(error);
                }
                Err(Refusal { error, .. }) => return Err(error),
            }
        }
    }

    fn assemble(
        options: Options,
        plan: Plan,
        mut sites: Vec<Site>,
        switches: Option<Reader<Switches>>,
    ) -> Result<Self> {
        let (mut words, mut bundles) = (0, 0);
        for bundle in sites.iter_mut().flat_map(|site| &mut site.bundles) {
            bundle.offset = words;
            words += bundle.len();
            bundles += 1;
        }
        // Switch records add a word, for their losses.
        words += usize::from(switches.is_some());
        let watch = watch(&options);
        let on_cpus = sites.iter().any(|site| !site.is_thread());
        let ordinary = plan.members.iter().all(|member| member.source == Source::Kernel && !member.confined);
        let own_thread = (options.targets == [Target::ThisThread]).then(|| thread::current().id());
        let mut group = Self {
            plain: bundles == 1 && ordinary && sites[0].is_thread() && watch.is_none(),
            baseline: vec![0; words],
            spare: vec![0; words],
            roster: Arc::new(Roster { builder: options.id, events: options.events }),
            ever_enabled: AtomicBool::new(false),
            enabled: AtomicBool::new(false),
            stopwatch: on_cpus.then(Mutex::default),
            generation: system::fork_generation(),
            own_thread,
            sites,
            switches,
            watch,
            watch_doubts: AtomicU32::new(0),
            plan,
        };
        if options.enabled {
            group.enable()?;
            group.reset()?;
        }
        Ok(group)
    }

    pub(super) fn stopwatch(&self) -> Option<MutexGuard<'_, Stopwatch>> {
        self.stopwatch.as_ref().map(lock)
    }

    /// Fails in the child of a `fork`.
    #[inline]
    pub(super) fn check_process(&self) -> Result<()> {
        if self.generation == system::fork_generation() { Ok(()) } else { Err(reader::forked()) }
    }

    /// Starts or resumes counting. A pinned group that lost its place tries for it again.
    ///
    /// # Errors
    /// [`ErrorKind::Forked`] in the child of a `fork`, as the events are still the parent's.
    pub fn enable(&self) -> Result<()> {
        self.check_process()?;
        self.ever_enabled.store(true, Relaxed);
        if !self.enabled.swap(true, Relaxed)
            && let Some(switches) = &self.switches
        {
            switches.current()?.tally.forget_cpus();
        }
        self.sites.iter().try_for_each(Site::enable)?;
        if let Some(mut stopwatch) = self.stopwatch() {
            stopwatch.since.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    /// Stops counting. The counts stay.
    ///
    /// # Errors
    /// As [`enable`](Self::enable).
    pub fn disable(&self) -> Result<()> {
        self.check_process()?;
        if let Some(mut stopwatch) = self.stopwatch() {
            *stopwatch = Stopwatch { before: stopwatch.total(), since: None };
        }
        self.sites.iter().try_for_each(Site::disable)?;
        self.enabled.store(false, Relaxed);
        Ok(())
    }

    /// Sets the counts and their times to zero.
    pub fn reset(&mut self) -> Result<()> {
        let mut spare = std::mem::take(&mut self.spare);
        let result = self.read_raw(&mut spare).map(|()| std::mem::swap(&mut self.baseline, &mut spare));
        self.spare = spare;
        result
    }

    /// The counts since the group was opened or reset.
    pub fn read(&self) -> Result<Counts> {
        let mut counts = Counts::default();
        self.read_into(&mut counts).map(|()| counts)
    }

    /// Like [`read`](Self::read), but allocates nothing when `counts` has held a reading of this group before.
    #[inline]
    pub fn read_into(&self, counts: &mut Counts) -> Result<()> {
        counts.prepare(&self.roster, self.raw_len());
        self.read_raw(&mut counts.words)?;
        self.interpret(&self.baseline, counts);
        Ok(())
    }

    /// The counts of each [thread](Target::Thread), [CPU](Target::Cpu) or cgroup. A thread or process that was started
    /// after the group was opened is part of the thread that it descends from.
    pub fn read_each(&self) -> Result<Vec<(Target, Counts)>> {
        self.read().map(|total| self.split(&total))
    }

    /// Reads and resets in one step, so that no event falls between two intervals.
    pub fn take(&mut self) -> Result<Counts> {
        let counts = self.read()?;
        self.baseline.iter_mut().zip(&counts.words).for_each(|(base, since)| *base += since);
        Ok(counts)
    }

    /// [`take`](Self::take), split as by [`read_each`](Self::read_each).
    #[doc(hidden)]
    pub fn take_each(&mut self) -> Result<Vec<(Target, Counts)>> {
        self.take().map(|total| self.split(&total))
    }

    /// Enables the group, runs `work`, disables it, and gives the counts of that stretch alone.
    /// [`measure`](mod@crate::measure) also takes off the cost of measuring.
    ///
    /// # Errors
    /// [`ErrorKind::Forked`] in the child of a `fork`, and [`ErrorKind::OtherThread`] if the group counts only the thread
    /// that opened it and this is another. `work` is then not run.
    pub fn measure<R>(&self, work: impl FnOnce() -> R) -> Result<(R, Counts)> {
        self.check_process()?;
        let doubt = self.check_thread()?;
        let (mut before, mut counts) = (vec![0; self.raw_len()], self.read()?);
        self.read_raw(&mut before)?;
        self.enable()?;
        let result = work();
        self.disable()?;
        self.read_raw(&mut counts.words)?;
        self.interpret(&before, &mut counts);
        if let Some(doubt) = doubt {
            counts.counts.iter_mut().for_each(|count| *count = count.with_doubt(doubt));
        }
        Ok((result, counts))
    }

    /// Whether a group on [`Target::ThisThread`] covers the caller. The kernel does not tell who has inherited it.
    fn check_thread(&self) -> Result<Option<Doubt>> {
        if self.own_thread.is_none_or(|thread| thread == thread::current().id()) {
            return Ok(None);
        }
        if self.sites[0].flags.inherit {
            return Ok(Some(Doubt::OtherThread));
        }
        let message = "cannot measure here: the events count only the thread that opened them; open others on this \
                       thread, or give them a target such as `Target::ThisProcess`";
        Err(Error::new(ErrorKind::OtherThread, message))
    }

    /// The handles of the events, in the order in which they were added.
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + use<> {
        let builder = self.roster.builder;
        (0..self.roster.events.len()).map(move |index| Member { builder, index })
    }

    /// Why an event was [skipped](Builder::skip_unavailable), if it was.
    pub fn error(&self, member: Member) -> Option<&Error> {
        self.plan.members[self.roster.index(member)].error()
    }

    /// A doubt of an event's count, with all that the group knows of its cause and cure.
    pub fn explain(&self, member: Member, doubt: Doubt) -> doubt::Doubt {
        let plain = doubt::Doubt::from(doubt).event(self.roster.events[self.roster.index(member)].name());
        match (doubt, self.error(member), &self.watch) {
            (Doubt::Unavailable, Some(error), _) => plain.detail(error.reason()),
            (Doubt::KernelModeLeftOut, ..) => plain.detail(open::kernel_mode_cure()),
            (Doubt::PrivilegedExec | Doubt::ChildrenRunning | Doubt::ExecsUnwatched, _, Some(watch)) => {
                plain.detail(watch.detail(doubt))
            }
            _ => plain,
        }
    }

    /// What opening an event has shown, with the cause and cure: that it is unavailable, or lacks kernel mode.
    pub fn doubts(&self, member: Member) -> impl Iterator<Item = doubt::Doubt> {
        let planned = &self.plan.members[self.roster.index(member)];
        let unavailable = planned.error().map(|_| Doubt::Unavailable);
        let user_only = Some(Doubt::KernelModeLeftOut).filter(|doubt| planned.doubts & doubt.bit() != 0);
        unavailable.or(user_only).into_iter().map(move |doubt| self.explain(member, doubt))
    }

    /// The descriptors of an event, one for each thread, CPU and PMU, for calls that this crate does not make.
    pub fn descriptors(&self, member: Member) -> Vec<BorrowedFd<'_>> {
        self.parts(self.roster.index(member))
            .map(|(_, bundle, position)| bundle.descriptors[position].as_fd())
            .collect()
    }

    /// The kernel's ids of those descriptors.
    pub fn ids(&self, member: Member) -> Result<Vec<u64>> {
        self.parts(self.roster.index(member)).map(|(_, bundle, position)| bundle.descriptors[position].id()).collect()
    }
}

/// A watch on those targets that call for one. It comes after the events, which have the first claim on descriptors.
fn watch(options: &Options) -> Option<Watch> {
    let is_wanted = |target: &&Target| match **target {
        Target::ThisThread | Target::ThisProcess => options.watch_execs == Some(true),
        Target::Child(_) => options.watch_execs != Some(false),
        Target::Thread(id) | Target::Process(id) => {
            options.watch_execs.unwrap_or_else(|| system::process_of(id) != Some(std::process::id()))
        }
        Target::Cpu(_) | Target::AllCpus | Target::Cgroup(_) => false,
    };
    let targets: Vec<Target> = options.targets.iter().filter(is_wanted).cloned().collect();
    (!targets.is_empty()).then(|| Watch::open(&targets, targets.iter().any(|target| inherits(options, target))))
}

/// Whether a failure is the target's or the process's, so that no other event would fare better.
fn concerns_all(kind: ErrorKind, member: &Planned) -> bool {
    use ErrorKind::*;
    match kind {
        FileLimit => !member.is_derived(),
        _ => matches!(kind, NoSuchProcess | NoSuchCpu | CpuOffline | NoSuchCgroup | NotOwner | Seccomp),
    }
}
