//! From a [`Config`] to open events.
//!
//! There are up to three samplers, each with rings of its own. Side-band records are apart from samples, which could
//! crowd them out. The CPU times of exiting tasks are apart too, as the kernel writes those to one CPU's ring from any
//! other, which is only safe while nothing else writes there.

use crate::config::{Config, DEFAULT_FREQUENCY, Group, Rate, Stacks};
use crate::control::Switches;
use crate::model::EventInfo;
use crate::sizes::{self, BURST_DUMP, LARGE_DUMP, SMALL_DUMP, Tuner};
use crate::stages::register_mask;
use crate::streams::{Role, Stream};
use perfuse::event::{Event, Hardware, Software};
use perfuse::sample::{Builder, Fields, Sampler, SideBand};
use perfuse::system::{self, Capability};
use perfuse::{Counter, Error, ErrorKind, Result, Target};
use perfuse_records::Layout;
use perfuse_sys::*;

/// Past this many pairs of a thread and a CPU, the events that only refine a recording are not worth their descriptors.
const MAX_PLACES: usize = 4096;
/// What is assumed of an event whose rate cannot be foreseen.
const BURST_BYTES_PER_SECOND: u64 = 320 << 20;
const CLOCK_RING: u64 = 64 << 10;

/// The samplers, in this order: samples, side band, and perhaps CPU times.
#[derive(Debug)]
pub(crate) struct Opened {
    pub(crate) samplers: Vec<Sampler>,
    pub(crate) anchors: Vec<Counter>,
    /// One for each event of each sampler.
    pub(crate) streams: Vec<Stream>,
    pub(crate) events: Vec<EventInfo>,
    pub(crate) switches: Switches,
    pub(crate) stacks: Stacks,
    pub(crate) tuner: Option<Tuner>,
    /// The nanoseconds of CPU time for which a sample of the first event stands, if it is a timer.
    pub(crate) timer_period: Option<u64>,
    /// Threads are sampled as they leave the CPU.
    pub(crate) sees_leaving: bool,
    pub(crate) notes: Vec<String>,
}

pub(crate) fn open(config: &Config, targets: &[Target]) -> Result<Opened> {
    if targets.is_empty() {
        return Err(Error::new(ErrorKind::InvalidOption, "there is nothing to record; give at least one target"));
    }
    let mut plan = Plan::new(config, targets)?;
    // The small rings come first, so that the large ones shrink to the locked memory that is left. But of two failures,
    // that of the user's own event is the one to report.
    let helpers = plan.open_helpers();
    let (main, roles) = plan.open_main()?;
    let mut samplers = helpers?;
    samplers.insert(0, main);
    // CPU time that passed while the rings were made would look like a gap in the samples.
    if let Some(clock) = samplers.get(2).filter(|_| plan.attaches() && !config.disabled) {
        clock.enable()?;
    }
    Ok(plan.describe(samplers, &roles))
}

/// What a source of the main sampler is for.
enum Purpose {
    Sampled(Event),
    SmallDumps,
    Other(Role),
}

struct Plan<'a> {
    config: &'a Config,
    targets: &'a [Target],
    groups: Vec<Group>,
    stacks: Stacks,
    counts: bool,
    cpus: usize,
    /// All targets are threads and processes, and some of them hand their events down.
    tasks: bool,
    inherits: bool,
    few_places: bool,
    sees_leaving: bool,
    /// The bytes of rings that can be had for each CPU.
    allowance: u64,
    anchors: Vec<Counter>,
    notes: Vec<String>,
}

impl<'a> Plan<'a> {
    fn new(config: &'a Config, targets: &'a [Target]) -> Result<Self> {
        let online = system::online_cpus()?.len().max(1);
        let cpus = config.cpus.as_ref().map_or(online, Vec::len).max(1);
        let threads = |target: &Target| match *target {
            Target::Process(pid) => system::threads(pid).map_or(1, |threads| threads.len()),
            Target::ThisProcess => system::threads(std::process::id()).map_or(1, |threads| threads.len()),
            _ => 1,
        };
        let inherits = |target: &Target| matches!(target, Target::Child(_) | Target::Process(_) | Target::ThisProcess);
        let is_task = |target: &Target| inherits(target) || matches!(target, Target::Thread(_) | Target::ThisThread);
        let paranoid = system::paranoid().unwrap_or(2);
        let limit =
            system::locked_memory_limit().filter(|_| paranoid >= 0 && !system::has_capability(Capability::IpcLock));
        let shared = system::ring_allowance().unwrap_or(0).saturating_mul(online as u64);
        let may_sample_kernel =
            || paranoid < 2 || [Capability::Perfmon, Capability::SysAdmin].into_iter().any(system::has_capability);
        let mut plan = Self {
            config,
            targets,
            groups: config.groups.clone(),
            stacks: config.stacks,
            counts: config.counts,
            cpus,
            tasks: targets.iter().all(is_task),
            inherits: targets.iter().any(inherits),
            few_places: targets.iter().map(threads).sum::<usize>() * cpus <= MAX_PLACES,
            sees_leaving: config.off_cpu && may_sample_kernel(),
            allowance: limit.map_or(u64::MAX, |limit| limit.saturating_add(shared) / cpus as u64),
            anchors: Vec::new(),
            notes: Vec::new(),
        };
        if plan.stacks == Stacks::Unwind && register_mask().is_none() {
            plan.stacks = Stacks::FramePointers;
            plan.notes.push(format!(
                "there is no DWARF unwinder for {}, so stacks are the kernel's call chains; they are whole only in code \
                 that keeps frame pointers (-fno-omit-frame-pointer; on s390x, -mbackchain)",
                std::env::consts::ARCH
            ));
        }
        if config.off_cpu && !plan.sees_leaving {
            plan.notes.push(
                "waits are timed exactly, but have no kernel frames, and those shorter than about 5 ms have no stack: \
                 that takes kernel.perf_event_paranoid=1 or CAP_PERFMON"
                    .into(),
            );
        }
        if plan.inherits {
            // A probe then becomes a tracepoint, whose format must go into the file.
            for group in &mut plan.groups {
                for event in [&mut group.leader].into_iter().chain(&mut group.members) {
                    *event = event.inheritable()?;
                }
            }
        }
        Ok(plan)
    }

    /// Whether all targets run already.
    fn attaches(&self) -> bool {
        !self.targets.iter().any(|target| matches!(target, Target::Child(_)))
    }

    /// Sets what all samplers have in common.
    fn aim(&self, builder: Builder, ring_bytes: u64) -> Builder {
        let mut builder =
            builder.target(self.targets[0].clone()).clock(self.config.clock).ring_bytes(ring_bytes as usize);
        builder = self.targets[1..].iter().cloned().fold(builder, Builder::also);
        builder = self.config.excepted.iter().copied().fold(builder, Builder::except_thread);
        builder = builder.skip_failed_cpus(self.config.skip_failed_cpus);
        builder.wake_after_bytes((ring_bytes.min(self.allowance) / 4).min(4 << 20) as usize)
    }

    fn on_chosen_cpus(&self, builder: Builder) -> Builder {
        self.config.cpus.iter().fold(builder, |builder, cpus| builder.cpus(cpus))
    }

    /// Gives each thread an event that is not inherited. Otherwise the kernel takes its children for its clones, and at a
    /// switch between the two exchanges the per-task counts of events by their places in two lists. Those are in
    /// different orders, so the counts of unrelated events would be mixed up, even those of another tool.
    fn anchor(&mut self) {
        let threads = self.targets.iter().flat_map(|target| match *target {
            Target::Child(pid) => vec![pid],
            Target::Process(pid) => system::threads(pid).unwrap_or_default(),
            Target::ThisProcess => system::threads(std::process::id()).unwrap_or_default(),
            _ => Vec::new(),
        });
        let dummy = Event::from(Software::Dummy).user_only();
        // A thread that has just ended needs none, and any other failure is one that the real events explain.
        let open = |tid| Counter::builder(&dummy).target(Target::Thread(tid)).inherit(false).open().ok();
        self.anchors = threads.filter_map(open).collect();
    }

    fn open_helpers(&mut self) -> Result<Vec<Sampler>> {
        let (config, dummy) = (self.config, || Sampler::builder(Event::from(Software::Dummy).user_only()));
        let side_ring = if config.off_cpu { 2 << 20 } else { 256 << 10 };
        let side_ring = sizes::power_of_two_below(self.allowance / 5).min(side_ring);
        let mut records = SideBand::MMAP | SideBand::BUILD_ID | SideBand::COMM | SideBand::TASK;
        records.set(SideBand::SWITCH, config.off_cpu);
        let side = dummy().fields(Fields::CPU).side_band(records);
        // It is not confined to the chosen CPUs: a process may map its code on one CPU and run it on another.
        let side = self.aim(side, side_ring);
        let mut samplers = vec![side.open()?];
        if config.short_lived && self.tasks && self.few_places {
            self.anchor();
            let clock = if self.inherits { dummy().side_band(SideBand::THREAD_COUNTS) } else { dummy() };
            let clock = self.on_chosen_cpus(self.aim(clock, CLOCK_RING.min(side_ring / 2)));
            match clock.enabled(!config.disabled && !self.attaches()).open() {
                Ok(sampler) => samplers.push(sampler),
                Err(error) => self.notes.push(format!("short-lived tasks may be missed: {error}")),
            }
        }
        let taken = samplers.iter().map(|sampler| sampler.ring_bytes() + system::page_size()).sum::<usize>();
        self.allowance = self.allowance.saturating_sub((taken + system::page_size()) as u64);
        Ok(samplers)
    }

    /// Opens the events that were asked for, or the best that there is.
    fn open_main(&mut self) -> Result<(Sampler, Vec<Purpose>)> {
        let alone = |event: Event| vec![Group { leader: event, members: Vec::new(), follow: false }];
        if self.groups.is_empty() {
            self.groups = alone(Hardware::Cycles.into());
            let why = match system::has_pmu().then(|| self.try_main()) {
                Some(Ok(opened)) => return Ok(opened),
                Some(Err(error)) => error.to_string(),
                None => "this machine has no PMU".into(),
            };
            self.notes.push(format!("cpu-clock is sampled in place of cycles: {why}"));
            self.groups = alone(Software::CpuClock.into());
        }
        let reads = self.counts || self.groups.iter().any(|group| group.follow && !group.members.is_empty());
        let error = match self.try_main() {
            Err(error) if reads && self.inherits && error.raw_os_error() == Some(libc::EINVAL) => error,
            outcome => return outcome,
        };
        self.counts = false;
        self.groups.iter_mut().filter(|group| group.follow).for_each(|group| group.members.clear());
        self.notes.push(
            "samples carry no counts and no followers: for a process and its children, that takes Linux 6.12".into(),
        );
        self.try_main().map_err(|_| error)
    }

    fn rate(&self, event: &Event) -> Rate {
        let encoding = &event.encodings()[0];
        let attr = encoding.attr();
        let each = matches!(attr.type_, PERF_TYPE_TRACEPOINT | PERF_TYPE_BREAKPOINT) || encoding.holds_pointer();
        let each = each || matches!(encoding.pmu(), Some("kprobe" | "uprobe"));
        match attr.sample_period {
            0 => self.config.rate.unwrap_or(if each { Rate::Period(1) } else { Rate::Frequency(DEFAULT_FREQUENCY) }),
            hertz if attr.freq() => Rate::Frequency(hertz),
            period => Rate::Period(period),
        }
    }

    /// The most samples a second on a CPU, if they come at a steady pace.
    fn pace(&self, event: &Event) -> Option<u64> {
        let hertz = match self.rate(event) {
            Rate::Frequency(hertz) => hertz,
            Rate::Period(period) if is_clock(event) => 1_000_000_000 / period.max(1),
            Rate::Period(period) if event.encodings()[0].attr().type_ == PERF_TYPE_HARDWARE => {
                4_000_000_000 / period.max(1)
            }
            Rate::Period(_) => return None,
        };
        Some(hertz.clamp(1, 100_000))
    }

    /// Sets the options of a sampled event, and returns the bytes a second that it may write on a CPU.
    fn sample(&self, builder: Builder, event: &Event, dump: Option<u32>) -> (Builder, u64) {
        let (pace, kind) = (self.pace(event), event.encodings()[0].attr().type_);
        let mut fields = Fields::CPU;
        fields.set(Fields::RAW, kind == PERF_TYPE_TRACEPOINT);
        fields.set(Fields::ADDR, self.config.addresses || kind == PERF_TYPE_BREAKPOINT);
        let builder = match self.rate(event) {
            Rate::Frequency(hertz) => builder.frequency(hertz),
            Rate::Period(period) => builder.period(period),
        };
        let builder = match (self.stacks, self.config.kernel_frames) {
            (Stacks::None, false) => builder,
            (Stacks::None, true) => builder.kernel_callchain_only(),
            (_, false) => builder.user_callchain_only(),
            (_, true) => builder.callchain(),
        };
        let builder = builder.fields(fields);
        let Some(mask) = register_mask().filter(|_| self.stacks == Stacks::Unwind) else {
            return (builder, pace.map_or(BURST_BYTES_PER_SECOND / 8, |hertz| hertz * 1024));
        };
        let dump = self.config.dump_bytes.or(dump).unwrap_or(if pace.is_some() { LARGE_DUMP } else { BURST_DUMP });
        let bytes = pace.map_or(BURST_BYTES_PER_SECOND, |hertz| hertz * u64::from(dump + 1024));
        (builder.user_registers(mask).user_stack(dump), bytes)
    }

    fn try_main(&self) -> Result<(Sampler, Vec<Purpose>)> {
        let (config, first) = (self.config, &self.groups[0]);
        let (mut builder, mut purposes, mut flow) = (Sampler::builder(&first.leader), Vec::new(), 0);
        let mut sample = |builder, event: &Event, dump| {
            let (builder, bytes) = self.sample(builder, event, dump);
            flow += if dump == Some(SMALL_DUMP) { 0 } else { bytes };
            builder
        };
        for group in &self.groups {
            builder =
                sample(if purposes.is_empty() { builder } else { builder.event(&group.leader) }, &group.leader, None);
            if self.counts || (group.follow && !group.members.is_empty()) {
                builder = builder.fields(Fields::READ);
            }
            purposes.push(Purpose::Sampled(group.leader.clone()));
            for member in &group.members {
                builder = builder.member(member);
                if group.follow {
                    purposes.push(Purpose::Other(Role::Follower));
                } else {
                    builder = sample(builder, member, None);
                    purposes.push(Purpose::Sampled(member.clone()));
                }
            }
        }
        let steady = purposes.len() == 1 && !self.counts && self.pace(&first.leader).is_some();
        if steady && self.stacks == Stacks::Unwind && config.dump_bytes.is_none() && self.few_places {
            builder = sample(builder.event(&first.leader), &first.leader, Some(SMALL_DUMP)).standby();
            purposes.push(Purpose::SmallDumps);
        }
        if self.sees_leaving {
            let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
            attr.sample_period = 1;
            let event = Event::from_attr("context-switches", attr);
            builder = sample(builder.event(&event), &event, Some(2 * SMALL_DUMP));
            purposes.push(Purpose::Other(Role::Leaving));
        }
        let ring = match config.ring_pages {
            Some(pages) => (pages as u64).saturating_mul(system::page_size() as u64).min(u32::MAX.into()),
            // Down to 2 MiB a smaller ring does well enough. Below that, the sampler is left to shrink it and say so.
            None => sizes::ring_for(flow, self.cpus).min(sizes::power_of_two_below(self.allowance).max(2 << 20)),
        };
        let builder = self.on_chosen_cpus(self.aim(builder, ring));
        Ok((builder.enabled(!config.disabled).open()?, purposes))
    }

    fn describe(mut self, samplers: Vec<Sampler>, purposes: &[Purpose]) -> Opened {
        let (main, clock, leader) = (&samplers[0], self.config.clock, &self.groups[0].leader);
        let attr = main.events()[0].attr();
        let timer_period = match attr.freq() {
            true if is_clock(leader) || leader.is_hardware(Hardware::Cycles) => {
                1_000_000_000u64.checked_div(attr.sample_period)
            }
            false if is_clock(leader) => Some(attr.sample_period),
            _ => None,
        };
        // The kernel's timer is no faster than this.
        let timer_period = timer_period.filter(|&period| period >= 10_000 && !attr.exclude_user());

        let (mut events, mut streams, mut small) = (Vec::new(), Vec::new(), 0..);
        for event in main.events() {
            let role = match &purposes[event.source()] {
                Purpose::Sampled(source) => {
                    let format = source.tracepoint().and_then(|tracepoint| tracepoint.format().ok());
                    events.push(EventInfo::sampled(events.len(), event, format, clock));
                    Role::Sampled { event: events.len() - 1, timer: event.source() == 0 }
                }
                Purpose::SmallDumps => Role::Sampled { event: small.next().unwrap_or(0), timer: true },
                Purpose::Other(role) => *role,
            };
            streams.push(Stream { layout: Layout::new(event.attr()), role });
        }
        if self.config.off_cpu {
            events.push(EventInfo::off_cpu(
                events.len(),
                self.stacks != Stacks::None || self.config.kernel_frames,
                clock,
            ));
        }
        for (sampler, role) in samplers[1..].iter().zip([Role::Side, Role::Clock]) {
            streams.extend(sampler.events().iter().map(|event| Stream { layout: Layout::new(event.attr()), role }));
        }

        let control = main.control();
        let two_sizes = matches!(purposes.get(1), Some(Purpose::SmallDumps));
        let mut always: Vec<_> = samplers.get(2).map(Sampler::control).into_iter().collect();
        always.extend(if two_sizes { (purposes.len() > 2).then(|| control.only(2)) } else { Some(control.clone()) });
        let sizes = two_sizes.then(|| [0, 1].map(|source| control.only(source)));
        let switches = Switches { on: !self.config.disabled, always, sizes, small: false };
        let tuner = self.pace(leader).filter(|_| two_sizes).map(|hertz| Tuner::new(main.ring_bytes() as u64, hertz));
        self.notes.extend(main.notes());
        let Self { stacks, sees_leaving, anchors, notes, .. } = self;
        Opened { samplers, anchors, streams, events, switches, stacks, tuner, timer_period, sees_leaving, notes }
    }
}

fn is_clock(event: &Event) -> bool {
    event.is_software(Software::CpuClock) || event.is_software(Software::TaskClock)
}
