//! The sampler: open events, their rings, and the wait for records.

use super::{
    AuxData, Batch, Builder, Control, CycleClock, Peek, SampledEvent,
    attach::Attacher,
    builder::Wake,
    calls::{Poller, Waker},
    catalog::Catalog,
    control::{Settings, Shared, State},
    hotplug::Sentinels,
    order::DelayedOrder,
    plan::Plan,
    rings,
};
use crate::ring::{self, Ring};
use crate::{Error, ErrorKind, Result, Target, event::Event, open::Scope, system};
use perfuse_records::Record;
use perfuse_records::doubt::{self, Doubt};
use std::{
    mem,
    os::fd::{AsFd, BorrowedFd},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

/// The token of the waker. Those of events are their indices.
const WAKER: u64 = u64::MAX;

/// Events that write samples and other records into rings.
///
/// ```
/// use perfuse::{Sampler, event::Software};
/// use std::time::Duration;
///
/// let mut sampler = Sampler::builder(Software::CpuClock).callchain().open()?;
/// std::hint::black_box((0..1_000_000u64).map(std::hint::black_box).sum::<u64>());
/// if let Some(batch) = sampler.wait(Duration::ZERO)? {
///     for sample in batch.iter().filter_map(|entry| entry.sample()) {
///         println!("{:x?} at {:?}", sample.ip(), sample.time());
///     }
/// }
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// For an event loop, the descriptor is readable when [`wait`](Self::wait) would not block; then call that with no
/// timeout.
#[derive(Debug)]
pub struct Sampler {
    pub(super) rings: Vec<Ring>,
    pub(super) catalog: Catalog,
    pub(super) control: Control,
    plan: Plan,
    poller: Poller,
    /// The number of rings to which something can still write. One descriptor of each is in the poller.
    live: usize,
    order: Option<DelayedOrder>,
    sentinels: Sentinels,
    /// The sum of the `LOST` records, on kernels that keep no count.
    reported_lost: u64,
}

/// The number of records that found a ring full or paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lost {
    records: u64,
    exact: bool,
}

impl Lost {
    /// The number, of records of all types.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether there can have been no more. Before Linux 6.0, a loss is told only with the next record that fits, so
    /// one at the very end is not.
    pub fn is_exact(&self) -> bool {
        self.exact
    }
}

fn cannot_wait(error: std::io::Error) -> Error {
    Error::os("cannot wait for records", error)
}

impl Sampler {
    /// Begins a sampler of one event. More can be added.
    pub fn builder(event: impl Into<Event>) -> Builder {
        Builder::new(event.into())
    }

    pub(super) fn open(options: Builder) -> Result<Self> {
        let mut plan = Plan::new(options)?;
        let scopes = mem::take(&mut plan.scopes);
        let mut sentinels = Sentinels::default();
        for scope in &scopes {
            if let Scope::Cpus(cpus) | Scope::Cgroup(_, cpus) = scope {
                // A failure is one that the events themselves will meet and explain.
                cpus.iter().for_each(|&cpu| _ = sentinels.post(cpu));
            }
        }
        let (opened, owners, mut rings) = loop {
            let mut attacher = Attacher::new(&mut plan);
            attacher.all(&scopes)?;
            let opened = attacher.opened;
            let owners = rings::owners(&opened);
            let rings = rings::map(&mut plan, &opened, &owners)?;
            // The wake-ups are fixed at the open, and a ring that has shrunk may now be full before one comes.
            if !plan.settle_wake_ups() {
                break (opened, owners, rings);
            }
        };
        plan.scopes = scopes;
        rings::connect(&plan, &opened, 0, &owners, &mut rings)?;

        let mut catalog = Catalog::default();
        catalog.events = plan.parts.iter().map(|part| plan.describe(part)).collect();
        opened.iter().for_each(|opened| catalog.add_id(opened.part, opened.id));
        let poller = Poller::new().map_err(cannot_wait)?;
        let waker = Waker::new().map_err(cannot_wait)?;
        poller.add(waker.as_fd(), WAKER).map_err(cannot_wait)?;
        for &owner in &owners {
            poller.add(opened[owner].descriptor.as_fd(), owner as u64).map_err(cannot_wait)?;
        }
        let settings = plan.options.sources.iter().map(|source| {
            let enabled = !source.standby && !plan.options.disabled;
            Settings { event: source.event.clone(), enabled, period: None, breakpoint: None, programs: Vec::new() }
        });
        let attrs = plan.parts.iter().map(|part| part.attr).collect();
        let state = State { opened, owners, attrs, settings: settings.collect(), paused: false };
        let control = Control { shared: Arc::new(Shared { state: Mutex::new(state), waker }), only: None };
        let live = rings.len();
        let order = plan.options.order.map(DelayedOrder::new);
        let sampler = Self { rings, catalog, control, plan, poller, live, order, sentinels, reported_lost: 0 };
        start(&sampler.control.state(), 0)?;
        Ok(sampler)
    }

    /// The events as the kernel took them.
    pub fn events(&self) -> &[SampledEvent] {
        &self.catalog.events
    }

    /// The index in [`events`](Self::events) of the event with this id, which is how an owned record names it.
    #[doc(hidden)]
    pub fn event_of(&self, id: u64) -> Option<usize> {
        self.catalog.event_of(id)
    }

    /// Where the sampler does less than was asked: kernel mode left out, a lower rate, smaller rings, a skipped CPU.
    pub fn doubts(&self) -> &[Doubt] {
        &self.plan.doubts
    }

    /// The [doubts](Self::doubts) as sentences.
    pub fn notes(&self) -> Vec<String> {
        doubt::notes(self.doubts())
    }

    /// The size that each ring really has.
    pub fn ring_bytes(&self) -> usize {
        self.rings[0].size()
    }

    /// A handle for all that can be done to open events, which may go to another thread.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// A view for another thread of each ring that belongs to a CPU.
    #[doc(hidden)]
    pub fn peeks(&self) -> Vec<Peek> {
        let catalog = Arc::new(self.catalog.clone());
        self.rings.iter().filter_map(|ring| Peek::new(ring, catalog.clone())).collect()
    }

    /// Starts all events.
    pub fn enable(&self) -> Result<()> {
        self.control.enable()
    }

    /// Stops all events. Their last records are still to be [drained](Self::drain).
    pub fn disable(&self) -> Result<()> {
        self.control.disable()
    }

    /// Waits until a ring asks to be read, and lends the records of all rings. After `timeout`, a signal or
    /// [`Control::wake`] it lends what there is, which may be nothing. `None` means that the targets have ended, with
    /// all that they started, and that every record has been lent.
    ///
    /// # Errors
    /// In the child of a `fork`, and if a ring was damaged.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<Batch<'_>>> {
        self.rings[0].check_process()?;
        // Whoever polls a ring takes its readiness away, and the caller's event loop may have.
        let enough = match self.plan.options.wake {
            Wake::Samples(1) => 1,
            Wake::Bytes(bytes) => bytes.min(self.ring_bytes() / 2),
            _ => self.ring_bytes() / 2,
        };
        let ready = self.live == 0 || self.rings.iter().any(|ring| ring.waiting() >= enough);
        let due = self.order.as_ref().and_then(DelayedOrder::due);
        let timeout = due.map_or(timeout, |due| timeout.min(due.saturating_duration_since(Instant::now())));
        let mut timeout = if ready { Duration::ZERO } else { timeout };
        while self.poll(timeout)? {
            timeout = Duration::ZERO;
        }
        let ended = self.live == 0;
        if ended {
            // An event loop must come back for the `None`.
            self.control.wake();
        }
        Ok(Some(self.batch(ended)?).filter(|batch| !(ended && batch.is_empty())))
    }

    /// Returns whether a descriptor has hung up. Another of its ring is then watched in its place.
    fn poll(&mut self, timeout: Duration) -> Result<bool> {
        let mut changed = false;
        for (token, hung_up) in self.poller.wait(timeout).map_err(cannot_wait)? {
            if token == WAKER {
                self.control.shared.waker.reset();
            } else if hung_up {
                let opened = &self.control.state().opened;
                let index = token as usize;
                self.poller.remove(opened[index].descriptor.as_fd()).map_err(cannot_wait)?;
                match (index + 1..opened.len()).find(|&next| opened[next].home == opened[index].home) {
                    Some(next) => self.poller.add(opened[next].descriptor.as_fd(), next as u64).map_err(cannot_wait)?,
                    None => self.live -= 1,
                }
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Lends all records that are there now, without a system call. An [ordered](Builder::time_ordered) sampler holds
    /// none back.
    ///
    /// # Errors
    /// As [`wait`](Self::wait).
    pub fn drain(&mut self) -> Result<Batch<'_>> {
        self.batch(true)
    }

    fn batch(&mut self, everything: bool) -> Result<Batch<'_>> {
        self.rings.iter_mut().try_for_each(Ring::acquire)?;
        let catalog = &self.catalog;
        let records = self.rings.iter().flat_map(|ring| {
            let records = ring.runs().into_iter().flat_map(ring::split);
            records.filter_map(|bytes| Some((ring.cpu, catalog.identify(bytes)?.1)))
        });
        if !self.plan.counts_lost {
            for (_, raw) in records.clone().filter(|(_, raw)| raw.kind() == perfuse_records::RecordType::LOST) {
                if let Ok(Record::Lost(lost)) = raw.parse() {
                    self.reported_lost += lost.count;
                }
            }
        }
        let sorted = self.order.as_mut().map(|order| {
            order.begin_round();
            records.for_each(|(cpu, raw)| order.push(raw.time(), cpu, raw.bytes()));
            order.end_round(Instant::now(), everything)
        });
        Ok(Batch { catalog, rings: &mut self.rings, sorted })
    }

    /// The records that were lost so far. With those received, they add up to all that were made.
    ///
    /// For `cpu-clock` and `task-clock`, recent kernels also count timer expiries that came too late for a sample.
    pub fn lost(&self) -> Result<Lost> {
        let tallies = self.control.tallies()?;
        let counted: u64 = tallies.iter().filter_map(|tally| tally.lost()).sum();
        Ok(Lost { records: counted + self.reported_lost, exact: tallies.iter().all(|tally| tally.lost().is_some()) })
    }

    /// How many records an [ordered](Builder::time_ordered) sampler has lent after a newer one.
    pub fn late(&self) -> u64 {
        self.order.as_ref().map_or(0, DelayedOrder::late)
    }

    /// The conversion between the CPU's time counter and timestamps. `None` if the sampler has a
    /// [`Clock`](super::Clock), or the kernel offers none, as in most virtual machines.
    pub fn cycle_clock(&self) -> Option<CycleClock> {
        let page = &self.rings[0].mapping;
        (self.plan.options.clock.is_none() && page.is_present()).then(|| CycleClock::read(page))?
    }

    /// Gives `each` a copy of each [overwriting AUX area](Builder::aux_snapshot_bytes). The trace stops meanwhile.
    ///
    /// # Errors
    /// If there is no such area.
    pub fn aux_snapshot(&mut self, mut each: impl FnMut(AuxData<'_>)) -> Result<()> {
        self.rings[0].check_process()?;
        let Some(area) = self.plan.options.area.filter(|area| area.overwrites) else {
            let message = "the sampler has no AUX area to take a snapshot of; open it with `aux_snapshot_bytes`";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        };
        let control = self.control.only(area.source);
        let was_enabled = control.state().settings[area.source].enabled;
        control.disable()?;
        let mut bytes = Vec::new();
        for (ring, trace) in self.rings.iter().filter_map(|ring| Some((ring, ring.trace.as_ref()?))) {
            bytes.clear();
            let offset = trace.snapshot(&ring.mapping, &mut bytes);
            each(AuxData { cpu: ring.cpu, offset, bytes: &bytes });
        }
        if was_enabled { control.enable() } else { Ok(()) }
    }

    /// Opens the events on CPUs that have come online, or come back, since the last call, and returns those CPUs. Call
    /// it now and then if a target is made of CPUs or is a cgroup; threads and processes need no such care.
    ///
    /// # Errors
    /// If the events cannot be opened on such a CPU. The next call tries again.
    pub fn follow_cpus(&mut self) -> Result<Vec<u32>> {
        self.rings[0].check_process()?;
        if !self.plan.scopes.iter().any(|scope| matches!(scope, Scope::Cpus(_) | Scope::Cgroup(..))) {
            return Ok(Vec::new());
        }
        let scopes = mem::take(&mut self.plan.scopes);
        let outcome = self.follow(&scopes);
        self.plan.scopes = scopes;
        outcome
    }

    fn follow(&mut self, scopes: &[Scope]) -> Result<Vec<u32>> {
        let mut added = Vec::new();
        for cpu in system::online_cpus()? {
            let allowed = self.plan.options.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu));
            let wanting = scopes.iter().zip(&self.plan.options.targets).filter(|(_, target)| match target {
                Target::Cpu(only) => *only == cpu,
                target => allowed && matches!(target, Target::AllCpus | Target::Cgroup(_)),
            });
            let wanting: Vec<&Scope> = wanting.map(|(scope, _)| scope).collect();
            if wanting.is_empty() || self.sentinels.is_alive(cpu)? {
                continue;
            }
            match self.add_cpu(&wanting, cpu).inspect_err(|_| self.sentinels.withdraw(cpu)) {
                Err(error) if error.kind() == ErrorKind::CpuOffline => {}
                outcome => added.push(outcome.map(|()| cpu)?),
            }
        }
        Ok(added)
    }

    fn add_cpu(&mut self, scopes: &[&Scope], cpu: u32) -> Result<()> {
        self.sentinels.post(cpu)?;
        let mut attacher = Attacher::new(&mut self.plan);
        scopes.iter().try_for_each(|scope| attacher.cpu(scope, cpu))?;
        let mut opened = attacher.opened;
        let state = &mut *self.control.state();
        let first = state.opened.len();
        if !opened.is_empty() && self.rings.iter().all(|ring| ring.cpu != Some(cpu)) {
            let mut ring = rings::map(&mut self.plan, &opened, &[0])?;
            opened[0].descriptor.pause_output(state.paused)?;
            self.poller.add(opened[0].descriptor.as_fd(), first as u64).map_err(cannot_wait)?;
            self.rings.append(&mut ring);
            state.owners.push(first);
            self.live += 1;
        }
        opened.iter().for_each(|opened| self.catalog.add_id(opened.part, opened.id));
        state.opened.append(&mut opened);
        rings::connect(&self.plan, &state.opened, first, &state.owners, &mut self.rings)?;
        start(state, first)
    }
}

/// Brings the descriptors from `first` on to the state of their sources.
fn start(state: &State, first: usize) -> Result<()> {
    for opened in state.opened[first..].iter().rev() {
        let settings = &state.settings[opened.source];
        let descriptor = &opened.descriptor;
        settings.programs.iter().try_for_each(|program| descriptor.set_bpf(program.as_fd()))?;
        if let Some(period) = settings.period.filter(|_| state.attrs[opened.part].sample_period != 0) {
            descriptor.set_period(period)?;
        }
        if let Some(new) = &settings.breakpoint {
            settings.move_breakpoint(opened, state.attrs[opened.part], new)?;
        }
        if settings.enabled && !opened.awaits_exec {
            descriptor.enable(false)?;
        }
    }
    Ok(())
}

impl AsFd for Sampler {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // In the child of a fork, the lock may be held by a thread that is not there.
        if self.rings[0].mapping.is_present() {
            // A mapping keeps its event open, and a temporary probe cannot be removed before its events are closed.
            self.rings.clear();
            let mut state = self.control.state();
            state.owners.clear();
            state.opened.clear();
        }
    }
}
