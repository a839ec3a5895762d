//! Opening a group on each thread, CPU or cgroup of its targets.

use super::builder::Options;
use super::plan::{Flags, Plan, Refusal};
use super::tap::{Rings, Tap, Topic};
use super::{attach, prctl, reader::Reader, switches::Switches};
use crate::open::{Descriptor, Request, Scope, Task};
use crate::{Error, ErrorKind, Result, Target, system};
use perfuse_records::text;
use perfuse_sys::PERF_FORMAT_TOTAL_TIME_ENABLED;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, atomic::AtomicU32};

/// The events of one lane on one thread or CPU: a group in the kernel's sense.
#[derive(Debug)]
pub(super) struct Bundle {
    /// The leader is the first.
    pub(super) descriptors: Arc<[Descriptor]>,
    pub(super) lane: usize,
    /// Where its answer lies among the words of a reading.
    pub(super) offset: usize,
    /// What readings have found wrong with it.
    pub(super) doubts: AtomicU32,
}

impl Bundle {
    /// The kernel's answer is the value and two times for a lone event, and for a group its size, two times and the
    /// values.
    #[inline]
    pub(super) fn len(&self) -> usize {
        if self.descriptors.len() == 1 { 3 } else { 3 + self.descriptors.len() }
    }

    /// The word of a reading that holds the value of the event at `position`.
    #[inline]
    pub(super) fn value_at(&self, position: usize) -> usize {
        self.offset + if self.descriptors.len() == 1 { 0 } else { 3 + position }
    }
}

/// Bundles that share one stretch of time: all those of a thread, of which one runs at a time, or a single one on a CPU.
#[derive(Debug)]
pub(super) struct Site {
    pub(super) subject: Target,
    pub(super) flags: Flags,
    pub(super) bundles: Vec<Bundle>,
    pub(super) tap: Option<Tap>,
    /// A cgroup's time passes only while it runs, so it takes an event on the whole CPU to show that this went offline.
    pub(super) witness: Option<Descriptor>,
}

impl Site {
    pub(super) fn is_thread(&self) -> bool {
        matches!(self.subject, Target::Thread(_))
    }

    /// A thread may have a tap, and a cgroup has a witness.
    fn helpers(&self) -> &[Descriptor] {
        self.tap.as_ref().map_or(self.witness.as_slice(), |tap| &tap.descriptors)
    }

    /// Refuses a process of whose threads this is the first, if the others cannot have the same.
    fn check_room(&self, threads: u64) -> Result<()> {
        let Some(first) = self.bundles.first() else { return Ok(()) };
        let events: usize = self.bundles.iter().map(|bundle| bundle.descriptors.len()).sum();
        let for_each_thread = (events + self.helpers().len()) as u64;
        // The kernel gives out the lowest number that is free.
        let newest = self.helpers().last().unwrap_or(&first.descriptors[0]).as_fd().as_raw_fd() as u64;
        let open_before = newest.saturating_sub(self.helpers().len() as u64);
        let available = system::file_limits().soft.saturating_sub(open_before + system::reserved_descriptors());
        let needed = threads * for_each_thread;
        if needed <= available.min(system::MOST_DESCRIPTORS) {
            return Ok(());
        }
        let threads = text::counted(threads, "thread");
        let shortage = system::descriptor_shortage(needed, available);
        Err(Error::new(ErrorKind::FileLimit, format!("counting on {threads} takes {shortage}")))
    }

    pub(super) fn enable(&self) -> Result<()> {
        self.helpers().iter().try_for_each(|descriptor| descriptor.enable(false))?;
        // The `prctl` may have stopped the members too. They go first, since the kernel does not schedule a member of
        // another PMU that is enabled after its leader, which is the order of its own call for a whole group.
        self.bundles.iter().flat_map(|bundle| bundle.descriptors.iter().rev()).try_for_each(|one| one.enable(false))
    }

    pub(super) fn disable(&self) -> Result<()> {
        self.bundles.iter().try_for_each(|bundle| bundle.descriptors[0].disable(false))?;
        self.helpers().iter().try_for_each(|descriptor| descriptor.disable(false))
    }
}

/// One attempt at opening all that a plan calls for.
pub(super) struct Opener<'a> {
    pub(super) options: &'a Options,
    pub(super) plan: &'a mut Plan,
    pub(super) sites: Vec<Site>,
    pub(super) switches: Option<Reader<Switches>>,
    pub(super) threads_missed: bool,
}

pub(super) fn inherits(options: &Options, target: &Target) -> bool {
    match target {
        Target::ThisThread | Target::Thread(_) => options.inherit == Some(true),
        Target::ThisProcess | Target::Process(_) | Target::Child(_) => options.inherit != Some(false),
        _ => false,
    }
}

impl Opener<'_> {
    pub(super) fn open(&mut self, target: &Target) -> Result<(), Refusal> {
        let enable_on_exec = self.options.enable_on_exec.unwrap_or(matches!(target, Target::Child(_)));
        let flags = Flags { inherit: inherits(self.options, target), enable_on_exec };
        match Scope::of(target, self.options.cpus.as_deref())? {
            Scope::Thread(tid) | Scope::Child(tid) => {
                let site = self.thread(tid, flags)?;
                self.sites.push(site);
            }
            Scope::Process(pid) => {
                let mut last = None;
                let mut unchecked = Some(system::thread_count(pid));
                let attached = attach::process(pid, flags.inherit, &mut |tid| {
                    let site = self.thread(tid, flags).and_then(|site| match unchecked.take() {
                        Some(threads) => {
                            site.check_room(threads).map(|()| site).map_err(|error| self.blame_taps(error))
                        }
                        None => Ok(site),
                    });
                    site.map_err(|refusal| last.insert(refusal).error.clone())
                });
                let attached =
                    attached.map_err(|error| last.filter(|last| last.error == error).unwrap_or(error.into()))?;
                self.threads_missed |= !attached.complete;
                self.sites.extend(attached.sites);
            }
            Scope::Cpus(cpus) => self.cpus(None, Task::Any, &cpus)?,
            Scope::Cgroup(folder, cpus) => self.cpus(Some(target), Task::Cgroup(folder.as_fd()), &cpus)?,
        }
        Ok(())
    }

    /// Taps take a descriptor for each CPU, so the events that need them are the first to go.
    fn blame_taps(&self, error: Error) -> Refusal {
        Refusal { member: self.plan.members.iter().position(|member| member.is_derived()), error }
    }

    fn bundle(&mut self, lane: usize, task: Task<'_>, cpu: Option<u32>, flags: Flags) -> Result<Bundle, Refusal> {
        // A thread that forks while its group is half built leaves the child a part of it, after which the kernel may
        // refuse to add to the group or to read it. Closing the group takes the child's copy away.
        let mut tries_left = if flags.inherit && self.plan.lanes[lane].parts.len() > 1 { 20 } else { 0 };
        let torn = |group: &[Descriptor]| group[0].is_torn(&mut vec![0; 3 + group.len()]);
        let descriptors = loop {
            match self.plan.open_lane(lane, task, cpu, flags) {
                Ok(group) if tries_left > 0 && torn(&group) => {}
                Err(Refusal { error, .. }) if tries_left > 0 && error.kind() == ErrorKind::InvalidGroup => {}
                other => break other?,
            }
            tries_left -= 1;
        };
        let descriptors = descriptors.into();
        prctl::remember(&descriptors);
        Ok(Bundle { descriptors, lane, offset: 0, doubts: AtomicU32::new(0) })
    }

    fn thread(&mut self, tid: u32, flags: Flags) -> Result<Site, Refusal> {
        let cpus = self.plan.cpus.as_ref().map_or(vec![None], |cpus| cpus.iter().copied().map(Some).collect());
        let mut site = Site { subject: Target::Thread(tid), flags, bundles: Vec::new(), tap: None, witness: None };
        for &cpu in &cpus {
            for lane in 0..self.plan.lanes.len() {
                if self.plan.lanes[lane].covers(cpu) {
                    site.bundles.push(self.bundle(lane, Task::Thread(tid), cpu, flags)?);
                }
            }
        }
        if self.plan.needs_switch_records() && !self.options.local {
            site.tap = Some(self.tap(tid, flags).map_err(|error| self.blame_taps(error))?);
        }
        // At once, since a thread that is being born while its parent's events are enabled can miss that.
        if self.options.enabled {
            site.enable()?;
        }
        Ok(site)
    }

    fn tap(&mut self, tid: u32, flags: Flags) -> Result<Tap> {
        let switches = match &mut self.switches {
            Some(switches) => switches,
            none => {
                let alone = matches!(self.options.targets[..], [Target::ThisThread | Target::Thread(_)]);
                let only_thread = (alone && !flags.inherit && self.plan.cpus.is_none()).then_some(tid);
                let rings = Rings::open(Topic::Switches, only_thread, self.plan.cpus.as_deref())?;
                none.insert(Reader::start(rings, Switches::default())?)
            }
        };
        switches.tap(tid, flags, false)
    }

    fn cpus(&mut self, cgroup: Option<&Target>, task: Task<'_>, cpus: &[u32]) -> Result<(), Refusal> {
        for &cpu in cpus {
            for lane in 0..self.plan.lanes.len() {
                if self.plan.lanes[lane].covers(Some(cpu)) {
                    let flags = Flags::default();
                    let bundles = vec![self.bundle(lane, task, Some(cpu), flags)?];
                    let subject = cgroup.cloned().unwrap_or(Target::Cpu(cpu));
                    let mut witness = Request::dummy(Task::Any, Some(cpu));
                    witness.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
                    let witness = cgroup.map(|_| witness.open()).transpose()?;
                    self.sites.push(Site { subject, flags, bundles, tap: None, witness });
                }
            }
        }
        Ok(())
    }

    /// Refuses an event whose PMU has none of the chosen CPUs, as it would pass for a count of zero.
    pub(super) fn check_coverage(&self) -> Result<(), Refusal> {
        for (index, member) in self.plan.members.iter().enumerate().filter(|(_, member)| member.error().is_none()) {
            let has_it = |lane: usize| self.plan.lanes[lane].parts.iter().any(|part| part.member == index);
            if !self.sites.iter().flat_map(|site| &site.bundles).any(|bundle| has_it(bundle.lane)) {
                let mut cpus = Vec::new();
                for lane in (0..self.plan.lanes.len()).filter(|&lane| has_it(lane)) {
                    cpus.extend_from_slice(self.plan.lanes[lane].cpus.as_deref().unwrap_or_default());
                }
                let (name, cpus) = (member.event.name().escape_debug(), system::format_cpu_list(&cpus));
                let message =
                    format!("cannot open {name}: its PMU counts only on the CPUs {cpus}; include one of them");
                return Err(Refusal { member: Some(index), error: Error::new(ErrorKind::NeedsCpu, message) });
            }
        }
        Ok(())
    }
}
