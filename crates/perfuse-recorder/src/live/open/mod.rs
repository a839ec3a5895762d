//! From a [`Config`] to open events.
//!
//! Every event of a task is inherited, and none has `inherit_stat`. At a switch between two tasks the kernel then only
//! exchanges their sets of events. One event that is not inherited makes it stop and start them all, timers included,
//! which costs several times the switch itself. And with `inherit_stat` it swaps counts by their places in two lists, which
//! mixes up those of unrelated events, even another tool's.

mod own;

use super::config::{Config, Group, Rate, Stacks};
use super::control::Switches;
use super::instant::{Pace, Readers};
use super::partial::{self, Choice, Partial};
use super::share::{Coverage, Demand, Rings, Share};
use super::sizes::{self, BURST_DUMP, DumpTuner, Dumps, MAX_DUMP, SMALLEST_RING};
use super::streams::{self, Role, Samplers, Stream};
use super::waits::Waking;
use super::{stopped, young};
use crate::model::EventInfo;
use crate::stages::register_mask;
use own::{Own, OwnEvents};
use perfuse::event::{Event, Software};
use perfuse::sample::{self, Builder, DEFAULT_FREQUENCY, Fields, Sampler, SideBand};
use perfuse::system;
use perfuse::{Error, ErrorKind, Result, Target};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_sys::*;
use rustix::io::Errno;

/// Past this many pairs of a thread and a CPU, the events that only refine a recording are not worth their descriptors.
const MAX_PLACES: u64 = 4096;
/// What is assumed of an event whose rate cannot be foreseen.
const BURST_BYTES_PER_SECOND: u64 = 320 << 20;
/// The bytes of a sample without its dump, at most.
const SAMPLE_BYTES: u64 = 1024;
/// The side band of a few processes or a few dozen threads, after which young tasks must be sampled.
const PROMPT_WAKE_UP: usize = 4 << 10;
/// Holds the switches of a CPU that does little else, for longer than a prompt pass takes to come.
const SWITCH_RING: u64 = 512 << 10;

/// What takes the samples.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a recording")]
pub(super) enum Sampling {
    Kernel(Samplers),
    Stops(stopped::Settings),
}

#[derive(Debug)]
pub(super) struct Opened {
    pub(super) sampling: Sampling,
    pub(super) streams: Vec<Stream>,
    pub(super) events: Vec<EventInfo>,
    pub(super) switches: Switches,
    /// The events whose times running add up to the CPU time of the targets, if those are tasks.
    pub(super) cpu_time: Vec<sample::Control>,
    pub(super) stacks: Stacks,
    pub(super) tuner: Option<DumpTuner>,
    pub(super) readers: Option<Readers>,
    pub(super) waking: Option<Waking>,
    /// All targets are threads and processes.
    pub(super) follows_tasks: bool,
    /// Only some of their threads have events.
    pub(super) partial: Option<Partial>,
    pub(super) doubts: Vec<Doubt>,
}

pub(super) fn open(config: &Config, targets: &[Target]) -> Result<Opened> {
    if targets.is_empty() {
        return Err(Error::new(ErrorKind::InvalidOption, "there is nothing to record; give at least one target"));
    }
    open_events(config, targets).or_else(|refusal| {
        let stopped::Plan { settings, streams, events, stacks, doubt } = stopped::Plan::new(config, targets, refusal)?;
        Ok(Opened {
            sampling: Sampling::Stops(settings),
            streams,
            events,
            switches: Switches::default(),
            cpu_time: Vec::new(),
            stacks,
            tuner: None,
            readers: None,
            waking: None,
            follows_tasks: true,
            partial: None,
            doubts: vec![doubt],
        })
    })
}

fn open_events(config: &Config, targets: &[Target]) -> Result<Opened> {
    let mut plan = Plan::new(config, targets)?;
    // The small rings come first, so that the large ones get the locked memory that is left. But of two failures, that of
    // the user's own event is the one to report.
    let side_band = plan.open_side_band();
    let (samples, sources) = plan.open_samples()?;
    let side_band = side_band?;
    let readers = plan.open_readers(&samples, &sources);
    plan.own.prepare(config, samples.ring_bytes() as u64, &mut plan.doubts);
    let is_roomy = plan.is_roomy(samples.ring_bytes() as u64);
    Ok(plan.describe(Samplers { samples, side_band, is_roomy }, readers, &sources))
}

/// An event that is given to the sampler of samples.
struct Source {
    event: Event,
    purpose: Purpose,
    /// It joins the group of the one before.
    is_member: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    /// An event that was asked for. If it `reads`, its samples have the counts of its group.
    Sampled {
        reads: bool,
    },
    Follower,
    /// The first event again.
    SmallDumps,
    Young {
        factor: u64,
    },
    Own(Own),
    CpuTime,
}

struct Plan<'a> {
    config: &'a Config,
    targets: &'a [Target],
    /// Empty only where the heap is all that is sampled.
    groups: Vec<Group>,
    stacks: Stacks,
    counts: bool,
    /// How many rings the samples go to.
    rings: usize,
    /// The threads that stand in for the targets, if not all can have events.
    choice: Option<Choice>,
    follows_tasks: bool,
    /// Some target hands its events down.
    inherits: bool,
    has_few_places: bool,
    has_room_for_readers: bool,
    own: OwnEvents,
    /// The bytes of rings that can be had for each CPU, or for each thread that has its own.
    allowance: u64,
    doubts: Vec<Doubt>,
}

impl<'a> Plan<'a> {
    fn new(config: &'a Config, targets: &'a [Target]) -> Result<Self> {
        let online = system::online_cpus()?.len().max(1);
        let inherits = |target: &Target| matches!(target, Target::Child(_) | Target::Process(_) | Target::ThisProcess);
        let is_task = |target: &Target| inherits(target) || matches!(target, Target::Thread(_) | Target::ThisThread);
        let mut doubts = Vec::new();
        let mut plan = Self {
            config,
            targets,
            groups: config.groups.clone(),
            stacks: config.stacks,
            counts: config.counts,
            rings: config.cpus.as_ref().map_or(online, Vec::len).max(1),
            choice: None,
            follows_tasks: targets.iter().all(is_task),
            inherits: targets.iter().any(inherits),
            has_few_places: false,
            has_room_for_readers: false,
            own: OwnEvents::new(config, &mut doubts)?,
            allowance: u64::MAX,
            doubts,
        };
        let is_heap_alone =
            config.heap.is_some() && config.rate.is_none() && !config.off_cpu && config.probes.is_none();
        if plan.groups.is_empty() && !is_heap_alone {
            plan.groups.push(Group { leader: Software::CpuClock.into(), members: Vec::new(), follow: false });
        }
        if plan.stacks == Stacks::Unwind && register_mask().is_none() {
            plan.stacks = Stacks::FramePointers;
            plan.doubts.push(Doubt::new(Kind::NO_UNWINDER).detail(std::env::consts::ARCH));
        }
        if plan.inherits {
            // A probe then becomes a tracepoint, whose format must go into the file.
            for group in &mut plan.groups {
                for event in [&mut group.leader].into_iter().chain(&mut group.members) {
                    *event = event.inheritable()?;
                }
            }
        }
        plan.fit_into(Share::of_process(config))?;
        Ok(plan)
    }

    /// Leaves out what there are no descriptors for.
    fn fit_into(&mut self, share: Share) -> Result<()> {
        let running = partial::running_threads(self.targets, &self.config.excepted);
        let demand = self.demand(running.len())?;
        let coverage = share.cover(&demand)?;
        self.has_few_places = coverage == Coverage::Whole && demand.threads * demand.sampled_cpus <= MAX_PLACES;
        self.has_room_for_readers = matches!(coverage, Coverage::Whole | Coverage::WithoutRefinements);
        let mut ring_bytes = share.ring_bytes;
        if let Coverage::Part(part) = coverage {
            self.choice = Some(Choice::new(self.targets, running, part, &share.shortage(&demand, part)));
            if part.rings == Rings::ByThread {
                self.inherits = false;
                self.rings = part.threads as usize;
                ring_bytes = Some(share.bytes_for_threads());
            }
        }
        if !self.has_room_for_readers && self.stacks == Stacks::Unwind {
            let shortage = system::descriptor_shortage(demand.with_readers(), share.comfortable);
            let detail = format!("deep stacks and an interpreter's frames are not read, as that would take {shortage}");
            self.doubts.push(Doubt::new(Kind::FEW_DESCRIPTORS).detail(detail));
        }
        self.allowance = ring_bytes.map_or(u64::MAX, |bytes| bytes / self.rings as u64);
        Ok(())
    }

    fn demand(&self, running_threads: usize) -> Result<Demand> {
        let asked_for = self.asked_for().into_iter().map(|source| source.event);
        let events: Vec<Event> = asked_for.chain(self.own.all().map(|(event, _)| event)).collect();
        let is_confined = |event: &Event| event.encodings().iter().any(|encoding| encoding.cpus().is_some());
        let other_targets = self.targets.iter().filter(|target| !partial::is_running_task(target)).count();
        let is_one_cpu = |target: &Target| matches!(target, Target::Cpu(_));
        let all_cpus = if self.targets.iter().all(is_one_cpu) { 1 } else { system::present_cpus()?.len().max(1) };
        Ok(Demand {
            threads: (running_threads + other_targets) as u64,
            events: events.len() as u64,
            sampled_cpus: self.config.cpus.as_ref().map_or(all_cpus, Vec::len).min(all_cpus) as u64,
            all_cpus: all_cpus as u64,
            can_leave_threads_out: other_targets == 0,
            can_have_rings_by_thread: self.config.cpus.is_none() && !events.iter().any(is_confined),
            watches_cpus: !self.follows_tasks,
        })
    }

    fn has_rings_by_thread(&self) -> bool {
        self.choice.as_ref().is_some_and(|choice| choice.rings == Rings::ByThread)
    }

    /// Sets what both samplers have in common.
    fn aim(&self, mut builder: Builder, ring_bytes: u64) -> Builder {
        let mut targets = self.targets.to_vec();
        if let Some(choice) = &self.choice {
            targets = choice.threads.iter().copied().map(Target::Thread).collect();
            builder = builder.inherit(self.inherits).skip_ended_threads(true);
        }
        builder = builder.target(targets[0].clone());
        builder = targets[1..].iter().cloned().fold(builder, Builder::also);
        builder = self.config.excepted.iter().copied().fold(builder, Builder::except_thread);
        builder
            .clock(self.config.clock)
            .skip_failed_cpus(self.config.skip_failed_cpus)
            .ring_bytes(ring_bytes as usize)
            .wake_after_bytes((ring_bytes.min(self.allowance) / 4).min(4 << 20) as usize)
    }

    /// It is not confined to the chosen CPUs: a process may map its code on one CPU and run it on another.
    fn open_side_band(&mut self) -> Result<Sampler> {
        let off_cpu = self.config.off_cpu;
        let ring = sizes::power_of_two_below(self.allowance / 5).min(if off_cpu { 2 << 20 } else { 256 << 10 });
        let mut records = SideBand::MMAP | SideBand::BUILD_ID | SideBand::COMM | SideBand::TASK;
        records.set(SideBand::SWITCH, off_cpu);
        let mut builder = self.aim(Sampler::builder(dummy()).fields(Fields::CPU).side_band(records), ring);
        if Pace::watches_for_execs(self.config) {
            builder = builder.wake_after_bytes(Pace::EXEC_BYTES);
        } else if self.young_factor().is_some() && !off_cpu {
            builder = builder.wake_after_bytes(PROMPT_WAKE_UP);
        }
        let sampler = builder.open()?;
        // Each ring has a page of control words.
        self.allowance = self.allowance.saturating_sub((sampler.ring_bytes() + 2 * system::page_size()) as u64);
        Ok(sampler)
    }

    /// Opens the switch records that vouch for readings, on standby. If there are no descriptors or no locked memory left
    /// for them, the doubts count the samples that go without.
    fn open_readers(&self, samples: &Sampler, sources: &[Source]) -> Option<Readers> {
        if self.stacks != Stacks::Unwind || !self.has_room_for_readers {
            return None;
        }
        let left = self.allowance.saturating_sub(samples.ring_bytes() as u64);
        let builder = Sampler::builder(dummy()).side_band(SideBand::SWITCH).standby().rings_by_cpu(true);
        let mut builder = self.aim(builder, sizes::power_of_two_below(left / 2).min(SWITCH_RING));
        if self.targets.iter().any(|target| matches!(target, Target::Cpu(_))) {
            // A thread can come back on any CPU.
            builder = builder.target(Target::AllCpus);
        }
        // Where the readers are targets themselves, they would wake each other with the switches and calls that they make.
        let wakes = |source: &Source| match source.purpose {
            Purpose::Follower | Purpose::CpuTime => false,
            Purpose::Own(own) => self.follows_tasks && own.has_stack(),
            _ => self.follows_tasks || self.pace(&source.event).is_some(),
        };
        let waking: Vec<_> = (0..sources.len()).filter(|&index| wakes(&sources[index])).collect();
        Some(Readers::new(samples, &waking, builder.open().ok()?, self.config.clock))
    }

    fn is_roomy(&self, ring: u64) -> bool {
        Pace::is_roomy(ring, self.bytes_per_second(Dumps::fitting(ring).large))
    }

    /// Opens the events that were asked for, without their counts if the kernel is too old for that.
    fn open_samples(&mut self) -> Result<(Sampler, Vec<Source>)> {
        let reads = self.groups.iter().any(|group| self.reads(group));
        let error = match self.open_fitting() {
            Err(error) if reads && self.inherits && error.raw_os_error() == Some(Errno::INVAL.raw_os_error()) => error,
            outcome => return outcome,
        };
        self.counts = false;
        self.groups.iter_mut().filter(|group| group.follow).for_each(|group| group.members.clear());
        self.doubts.push(Doubt::new(Kind::SAMPLES_WITHOUT_COUNTS));
        self.open_fitting().map_err(|_| error)
    }

    /// The dumps are fixed at the open. So if the rings turn out smaller than was planned, as when another recording
    /// has a part of the user's locked memory, the events are opened again to fit.
    fn open_fitting(&self) -> Result<(Sampler, Vec<Source>)> {
        if let Some(pages) = self.config.ring_pages {
            let ring = (pages as u64).saturating_mul(system::page_size() as u64).min(u32::MAX.into());
            return self.open_with_ring(ring);
        }
        let ring_for = if self.config.unhurried { sizes::unhurried_ring_for } else { sizes::ring_for };
        let wanted = ring_for(self.bytes_per_second(MAX_DUMP), self.rings);
        let mut ring = wanted.min(sizes::power_of_two_below(self.allowance).max(SMALLEST_RING));
        loop {
            ring = match self.open_with_ring(ring) {
                Ok((sampler, _)) if (sampler.ring_bytes() as u64) < ring => sampler.ring_bytes() as u64,
                Err(error) if error.kind() == ErrorKind::LockedMemory && ring > SMALLEST_RING => ring / 2,
                outcome => return outcome,
            };
        }
    }

    fn open_with_ring(&self, ring: u64) -> Result<(Sampler, Vec<Source>)> {
        let dumps = Dumps::fitting(ring.next_power_of_two());
        let sources = self.sources(dumps);
        let mut builder = self.configure(Sampler::builder(&sources[0].event), &sources[0], dumps);
        for source in &sources[1..] {
            builder = if source.is_member { builder.member(&source.event) } else { builder.event(&source.event) };
            builder = self.configure(builder, source, dumps);
        }
        if let Some(cpus) = &self.config.cpus {
            builder = builder.cpus(cpus);
        }
        let builder = builder.rings_by_cpu(self.stacks == Stacks::Unwind && !self.has_rings_by_thread());
        Ok((self.aim(builder, ring).enabled(self.config.enabled).open()?, sources))
    }

    fn reads(&self, group: &Group) -> bool {
        self.counts || (group.follow && !group.members.is_empty())
    }

    fn asked_for(&self) -> Vec<Source> {
        let mut sources = Vec::new();
        for group in &self.groups {
            let purpose = Purpose::Sampled { reads: self.reads(group) };
            sources.push(Source { event: group.leader.clone(), purpose, is_member: false });
            let purpose = if group.follow { Purpose::Follower } else { Purpose::Sampled { reads: false } };
            sources.extend(group.members.iter().map(|event| Source { event: event.clone(), purpose, is_member: true }));
        }
        sources
    }

    /// What was asked for, and then the recorder's own events.
    fn sources(&self, dumps: Dumps) -> Vec<Source> {
        let mut sources = self.asked_for();
        let own = self.own.all().map(|(event, own)| Source { event, purpose: Purpose::Own(own), is_member: false });
        let Some(first) = self.first_event() else { return own.collect() };
        let is_steady = sources.len() == 1 && !self.counts && self.pace(first).is_some();
        let dumps_vary = self.stacks == Stacks::Unwind && self.config.dump_bytes.is_none() && dumps.small < dumps.large;
        let uses_pmu = sources.iter().any(|source| streams::uses_pmu(&source.event.encodings()[0].attr()));
        let mut add = |event, purpose| sources.push(Source { event, purpose, is_member: false });
        if is_steady && dumps_vary && self.has_few_places {
            add(first.clone(), Purpose::SmallDumps);
        }
        if let Some(factor) = self.young_factor() {
            add(first.clone(), Purpose::Young { factor });
        }
        if uses_pmu && !is_clock(first) && self.follows_tasks && self.has_few_places {
            add(dummy(), Purpose::CpuTime);
        }
        sources.extend(own);
        sources
    }

    fn first_event(&self) -> Option<&Event> {
        self.groups.first().map(|group| &group.leader)
    }

    fn young_factor(&self) -> Option<u64> {
        let first = self.groups.first()?;
        let applies =
            self.inherits && self.follows_tasks && self.has_few_places && is_clock(&first.leader) && !self.reads(first);
        young::factor_for(self.pace(&first.leader).filter(|_| applies)?, system::max_sample_rate())
    }

    fn rate(&self, event: &Event) -> Rate {
        let encoding = &event.encodings()[0];
        let attr = encoding.attr();
        let is_probe = encoding.holds_pointer() || matches!(encoding.pmu(), Some("kprobe" | "uprobe"));
        let takes_each = is_probe || matches!(attr.type_, PERF_TYPE_TRACEPOINT | PERF_TYPE_BREAKPOINT);
        let usual = if takes_each { Rate::Period(1) } else { Rate::Frequency(DEFAULT_FREQUENCY) };
        match attr.sample_period {
            0 => self.config.rate.unwrap_or(usual),
            hertz if attr.freq() => Rate::Frequency(hertz),
            period => Rate::Period(period),
        }
    }

    /// The samples a second on a CPU, if they come at a steady pace.
    fn pace(&self, event: &Event) -> Option<u64> {
        let hertz = match self.rate(event) {
            Rate::Frequency(hertz) => hertz,
            Rate::Period(period) if is_clock(event) => 1_000_000_000 / period.max(1),
            Rate::Period(_) => return None,
        };
        Some(hertz.clamp(1, 100_000))
    }

    /// What the events may write on a CPU with dumps of this size. The faster clock is left out, as its dumps are small.
    fn bytes_per_second(&self, dump: u32) -> u64 {
        let unwinds = self.stacks == Stacks::Unwind;
        let dump = if unwinds { self.config.dump_bytes.unwrap_or(dump) } else { 0 };
        let burst = if unwinds { BURST_BYTES_PER_SECOND } else { BURST_BYTES_PER_SECOND / 8 };
        let of =
            |source: &Source| self.pace(&source.event).map_or(burst, |hertz| hertz * (u64::from(dump) + SAMPLE_BYTES));
        let sampled: u64 = self.asked_for().iter().filter(|source| source.purpose != Purpose::Follower).map(of).sum();
        sampled + self.own.bytes_per_second(burst)
    }

    /// Sets the options of the source that was added last.
    fn configure(&self, builder: Builder, source: &Source, dumps: Dumps) -> Builder {
        let event = &source.event;
        match source.purpose {
            Purpose::Sampled { reads } => {
                let dump = if self.pace(event).is_some() { dumps.large } else { BURST_DUMP };
                self.sample(builder, event, dump).fields(if reads { Fields::READ } else { Fields::empty() })
            }
            Purpose::SmallDumps => self.sample(builder, event, dumps.small).standby(),
            Purpose::Young { factor } => {
                let multiply = |attr: &mut perf_event_attr| {
                    let period =
                        if attr.freq() { 1_000_000_000 / attr.sample_period.max(1) } else { attr.sample_period };
                    attr.set_freq(false);
                    attr.sample_period = period / factor;
                };
                self.sample(builder, event, dumps.young).edit_attr(multiply).standby()
            }
            Purpose::Own(own) => own.configure(builder, self.config, self.stacks, dumps),
            Purpose::Follower | Purpose::CpuTime => builder,
        }
    }

    fn sample(&self, builder: Builder, event: &Event, dump: u32) -> Builder {
        let kind = event.encodings()[0].attr().type_;
        let mut fields = Fields::CPU;
        fields.set(Fields::RAW, kind == PERF_TYPE_TRACEPOINT);
        fields.set(Fields::ADDR, self.config.addresses || kind == PERF_TYPE_BREAKPOINT);
        let builder = match self.rate(event) {
            Rate::Frequency(hertz) => builder.fields(fields).frequency(hertz),
            Rate::Period(period) => builder.fields(fields).period(period),
        };
        with_stack(builder, self.stacks, self.config.kernel_frames, self.config.dump_bytes.unwrap_or(dump))
    }

    fn describe(mut self, samplers: Samplers, readers: Option<Readers>, sources: &[Source]) -> Opened {
        let parts = samplers.samples.events();
        let mut events = Vec::new();
        let mut roles = Vec::new();
        let derived = self.own.derived_events(self.config, self.stacks);
        for (index, source) in sources.iter().enumerate() {
            roles.push(match source.purpose {
                Purpose::Sampled { .. } => {
                    // Of an event's parts, those for a kind of core that was not chosen were never opened.
                    let own = parts.iter().filter(|part| part.source() == index);
                    events.extend(
                        own.min_by_key(|part| part.ids().is_empty())
                            .map(|part| streams::sampled_event(&source.event, part)),
                    );
                    Role::Sampled { event: events.len() - 1 }
                }
                Purpose::SmallDumps => Role::Sampled { event: 0 },
                Purpose::Young { factor } => Role::Young { factor },
                Purpose::Own(own) => own.role(events.len(), &derived),
                Purpose::Follower | Purpose::CpuTime => Role::Counter,
            });
        }
        events.extend(derived);
        let mut streams: Vec<_> =
            parts.iter().map(|part| Stream { layout: *part.layout(), role: roles[part.source()] }).collect();
        streams.extend(
            samplers.side_band.events().iter().map(|part| Stream { layout: *part.layout(), role: Role::SideBand }),
        );

        let control = samplers.samples.control();
        let switches = switches(&control, sources);
        let first = self.first_event();
        let times_tasks = |index: &usize| {
            let is_timer = first.is_some_and(is_clock) && roles[*index] == Role::Sampled { event: 0 };
            self.follows_tasks && (is_timer || sources[*index].purpose == Purpose::CpuTime)
        };
        let cpu_time = (0..sources.len()).filter(times_tasks).map(|index| control.only(index)).collect();
        let ring = samplers.samples.ring_bytes() as u64;
        let hertz = first.and_then(|first| self.pace(first));
        let tuner = hertz.filter(|_| switches.small_dumps.is_some()).map(|hertz| DumpTuner::new(ring, hertz));
        self.doubts.extend_from_slice(samplers.samples.doubts());
        let accounts = |choice| Partial::new(choice, self.targets, &self.config.excepted, samplers.side_band.control());
        let partial = self.choice.take().map(accounts);
        let Self { stacks, follows_tasks, doubts, own: OwnEvents { waking, .. }, .. } = self;
        let sampling = Sampling::Kernel(samplers);
        Opened {
            sampling,
            streams,
            events,
            switches,
            cpu_time,
            stacks,
            tuner,
            readers,
            waking,
            follows_tasks,
            partial,
            doubts,
        }
    }
}

fn with_stack(builder: Builder, stacks: Stacks, kernel_frames: bool, dump_bytes: u32) -> Builder {
    let builder = match (stacks, kernel_frames) {
        (Stacks::None, false) => builder,
        (Stacks::None, true) => builder.kernel_callchain_only(),
        (_, false) => builder.user_callchain_only(),
        (_, true) => builder.callchain(),
    };
    match register_mask().filter(|_| stacks == Stacks::Unwind) {
        Some(mask) => builder.user_registers(mask).user_stack(dump_bytes),
        None => builder,
    }
}

fn switches(control: &sample::Control, sources: &[Source]) -> Switches {
    let mut switches = Switches::default();
    for (index, source) in sources.iter().enumerate().rev() {
        let control = control.only(index);
        match source.purpose {
            Purpose::SmallDumps => switches.small_dumps = Some(control),
            Purpose::Young { .. } => switches.young = Some(control),
            Purpose::Own(own) => own.add_switch(control, &mut switches),
            _ if index == 0 && switches.small_dumps.is_some() => switches.large_dumps = Some(control),
            _ => switches.others.push(control),
        }
    }
    switches
}

fn is_clock(event: &Event) -> bool {
    event.is_software(Software::CpuClock) || event.is_software(Software::TaskClock)
}

fn dummy() -> Event {
    Event::from(Software::Dummy).user_only()
}
