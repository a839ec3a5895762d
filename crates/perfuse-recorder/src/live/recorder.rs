//! A recording in progress.

use super::audit::{self, Totals};
use super::calls::Calls;
use super::delivery::{Delivery, Moment};
use super::drain::{self, Copier, Drain};
use super::existing::Snapshot;
use super::heap::Allocations;
use super::instant::{Lull, Pace, Readers};
use super::open::{self, Opened, Sampling};
use super::partial::Partial;
use super::pipeline::{CpuTimeReading, Pipeline};
use super::queue::{Batch, Progress, Queue, Tag};
use super::short_lived::ShortLived;
use super::streams::{Samplers, Timer, steady_rate};
use super::tops::Tops;
use super::unsampled::{EarlierChildren, RevokedExecs};
use super::waits::Waits;
use super::{Config, Control, Stacks, Summary, priority, stopped};
use crate::model::{Context, EventInfo, LossCause, Sink, Task};
use crate::stages::{Origin, Stages};
use perfuse::sample::{self, Round, Span, TimeOrder};
use perfuse::{Error, ErrorKind, Target, system};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{Search, Tracker};
use perfuse_sys::Arch;
use rustix::event::EventfdFlags;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How often the time of short-lived tasks is settled.
const SETTLING_PERIOD: Duration = Duration::from_secs(1);
/// Other threads help to unwind a batch that has this many bytes waiting behind it, or is this large, so many records at
/// a time.
const BACKLOG: usize = 4 << 20;
const LARGE_BATCH: usize = 16 << 20;
const RECORDS_AT_ONCE: usize = 1024;
/// The doubts that name the cause if there are no samples.
const EXPLAIN_NO_SAMPLES: [Kind; 7] = [
    Kind::HEAP_UNWATCHED,
    Kind::HEAP_ELSEWHERE,
    Kind::UNTRACEABLE,
    Kind::CHILDREN_LEFT_OUT,
    Kind::PRIVILEGED_EXEC,
    Kind::EVENT_SILENT,
    Kind::NO_REGION,
];

/// A recording in progress, made by [`Config::start`]. Dropping it closes all its events and ends its thread.
///
/// It installs no signal handler and prints nothing, and any number can run at once.
#[derive(Debug)]
pub struct Recorder {
    pipeline: Pipeline,
    order: TimeOrder<Tag>,
    queue: Arc<Queue>,
    control: Control,
    /// The eventfd that asks the drain thread for a pass.
    requests: Arc<OwnedFd>,
    drain: Option<JoinHandle<Option<Totalled>>>,
    /// That of the last batch.
    progress: Progress,
    /// What ran before the start, until it has been described.
    snapshot: Option<Snapshot>,
    earlier_children: Option<EarlierChildren>,
    partial: Option<Partial>,
    /// The first target, if it is a held child.
    launched: Option<u32>,
    /// The first event, if its samples are checked against the targets' CPU time.
    timer: Option<Timer>,
    /// The events whose times running add up to that.
    cpu_time: Vec<sample::Control>,
    /// The same by the caller's word, in nanoseconds.
    stated_cpu_time: Option<u64>,
    settling: Periodic,
    clearing: Option<Periodic>,
    /// Until it has done so.
    may_raise_priority: bool,
}

/// What the recorder's own thread does.
type Work = Box<dyn FnOnce() -> Totalled + Send>;

/// What it leaves, for the accounts to be checked against.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a recording")]
enum Totalled {
    Kernel(Samplers),
    Stops(stopped::CpuTotals),
}

/// Something that is done now and then.
#[derive(Debug)]
struct Periodic {
    period: Duration,
    last: Instant,
}

impl Periodic {
    fn new(period: Duration) -> Self {
        Self { period, last: Instant::now() }
    }

    /// Whether to do it now.
    fn take_turn(&mut self) -> bool {
        let is_due = self.last.elapsed() >= self.period;
        if is_due {
            self.last = Instant::now();
        }
        is_due
    }
}

fn cannot_start(error: impl Into<io::Error>) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start the recorder's thread: {}", error.into()))
}

impl Recorder {
    pub(super) fn start(config: &Config, targets: &[Target]) -> perfuse::Result<Self> {
        let requests = Arc::new(rustix::event::eventfd(0, EventfdFlags::CLOEXEC).map_err(cannot_start)?);
        let (work_sender, work_receiver) = mpsc::channel::<Work>();
        let (tid_sender, tid_receiver) = mpsc::channel();
        let run = move || {
            _ = tid_sender.send(system::thread_id());
            work_receiver.recv().ok().map(|work| work())
        };
        // It starts first, so that it inherits no event and is ready when the first samples come.
        let thread = thread::Builder::new().name("perfuse-drain".into()).spawn(run).map_err(cannot_start)?;
        let mut config = config.clone();
        if targets.iter().any(|target| [Target::ThisProcess, Target::Process(std::process::id())].contains(target)) {
            config.excepted.extend(tid_receiver.recv());
        }
        let earlier_children = EarlierChildren::find(targets);
        let opened = match open::open(&config, targets) {
            Ok(opened) => opened,
            Err(error) => {
                drop(work_sender);
                _ = thread.join();
                return Err(error);
            }
        };
        let Opened {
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
        } = opened;

        let clock = config.clock;
        let start = clock.now();
        let queue = Arc::new(Queue::default());
        let control = Control::new(switches, queue.clone(), &config);
        let readings = readers.as_ref().map(Readers::readings);
        let needs = readings.as_ref().map(|readings| readings.needs.clone()).unwrap_or_default();
        let tops = Arc::<Tops>::default();
        let has_events = matches!(sampling, Sampling::Kernel(_));
        let work: Work = match sampling {
            Sampling::Kernel(samplers) => {
                let drain = Drain {
                    samplers,
                    copier: Copier::new(streams.clone(), tops.clone(), config.queue_limit),
                    queue: queue.clone(),
                    control: control.clone(),
                    requests: requests.clone(),
                    clock,
                    pace: Pace::new(&config),
                    readers,
                    heap: config.heap.clone(),
                };
                Box::new(move || Totalled::Kernel(drain.run()))
            }
            Sampling::Stops(settings) => {
                let links = stopped::Links {
                    queue: queue.clone(),
                    control: control.clone(),
                    requests: requests.clone(),
                    needs: needs.clone(),
                };
                let sampler = stopped::Sampler::new(settings, &config, targets, links);
                Box::new(move || Totalled::Stops(sampler.run()))
            }
        };
        work_sender.send(work).map_err(|_| cannot_start(io::ErrorKind::BrokenPipe))?;

        let timer = Timer::of(&events[0]).filter(|_| follows_tasks);
        let period_everywhere = timer.filter(|_| has_events && config.cpus.is_none()).map(|timer| timer.period);
        let timer = timer.filter(|_| config.short_lived && (has_events || config.cpus.is_none()));
        let lull = Lull::new(steady_rate(&events[0]).unwrap_or(0));
        let context = Context::new(Tracker::new(Search::live()), events);
        let pipeline = Pipeline {
            delivery: Delivery::new(Stages::new(context, Arch::HOST, Origin::Live), doubts),
            streams,
            stacks,
            clock,
            tuner,
            waits: config.off_cpu.then(|| Waits::new(config.enabled.then_some(start), period_everywhere)),
            waking,
            calls: config.probes.as_ref().map(Calls::new),
            allocations: config.heap.as_ref().map(Allocations::new),
            short_lived: timer.filter(|_| has_events).map(|timer| ShortLived::new(timer.period)),
            revoked: (has_events && follows_tasks).then(RevokedExecs::default),
            needs,
            readings,
            lull,
            tops,
            early_readings: Default::default(),
            captures: Default::default(),
            follows_tasks,
            follows_births: partial.as_ref().is_none_or(Partial::inherits),
            toggles: Default::default(),
            reading: None,
            stack: Default::default(),
            dump: Vec::new(),
        };
        Ok(Self {
            pipeline,
            order: TimeOrder::default(),
            queue,
            control,
            requests,
            drain: Some(thread),
            progress: Progress::default(),
            snapshot: Some(Snapshot::take(targets, &config.excepted, partial.as_ref())),
            partial,
            earlier_children,
            launched: if let [Target::Child(pid), ..] = *targets { Some(pid) } else { None },
            timer,
            cpu_time,
            stated_cpu_time: None,
            settling: Periodic::new(SETTLING_PERIOD),
            clearing: config.clear_period.map(Periodic::new),
            may_raise_priority: config.may_raise_priority,
        })
    }

    /// The events that samples are delivered for.
    pub fn events(&self) -> &[EventInfo] {
        self.context().events()
    }

    /// What the recorder knows now.
    pub fn context(&self) -> &Context {
        &self.pipeline.delivery.stages.context
    }

    /// Where the recorder does less than was asked. [`Summary::doubts`] adds what follows from the accounts.
    pub fn doubts(&self) -> Vec<Doubt> {
        let raised = self.pipeline.delivery.summary.raised.iter().cloned();
        raised.chain(self.partial.as_ref().map(Partial::doubt)).collect()
    }

    /// Adds a doubt of the caller's own.
    #[doc(hidden)]
    pub fn add_doubt(&mut self, doubt: Doubt) {
        self.pipeline.delivery.summary.raised.push(doubt);
    }

    /// A handle for other threads.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Whether all targets have ended, with all that they started. CPUs and cgroups never do.
    pub fn ended(&self) -> bool {
        self.progress.targets_ended
    }

    /// The accounts so far.
    pub fn summary(&self) -> Summary {
        let mut summary = self.pipeline.delivery.summary.clone();
        summary.raised.extend(self.pipeline.delivery.stages.doubts());
        summary.raised.extend(self.pipeline.revoked.as_ref().and_then(RevokedExecs::doubt));
        summary.raised.extend(self.partial.as_ref().map(Partial::doubt));
        summary
    }

    /// The doubt about the targets' earlier children as it stands, which otherwise comes only at the end.
    #[doc(hidden)]
    pub fn doubt_about_children(&mut self) -> Option<Doubt> {
        self.earlier_children.as_ref()?;
        let counted = self.counted_cpu_time();
        self.earlier_children.as_mut()?.doubt(counted)
    }

    /// States the CPU time that the targets really used, as `wait4` gives it for a child, before
    /// [`finish`](Self::finish) checks the samples against it.
    #[doc(hidden)]
    pub fn set_cpu_time(&mut self, used: Duration) {
        self.stated_cpu_time = Some(used.as_nanos() as u64);
    }

    /// States the most bytes that any one of the targets had resident, which `finish` checks a sampled heap against.
    #[doc(hidden)]
    pub fn set_peak_memory(&mut self, bytes: u64) {
        self.pipeline.allocations.iter_mut().for_each(|allocations| allocations.resident = Some(bytes));
    }

    /// Waits for the next read of the rings, for `timeout` or for [`Control::wake`], and delivers what is there.
    ///
    /// # Errors
    /// The sink's.
    pub fn pump(&mut self, sink: &mut dyn Sink, timeout: Duration) -> io::Result<()> {
        self.deliver(sink, timeout).map(drop)
    }

    /// Delivers all that has happened up to now.
    ///
    /// # Errors
    /// The sink's.
    pub fn flush(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        let request = self.request_pass();
        while self.progress.answered < request && self.deliver(sink, Duration::MAX)? {}
        self.pipeline.with_waits(sink, |waits, deliver| waits.deliver_all(self.progress.horizon, deliver))
    }

    /// Stops sampling, delivers the rest, closes the events and settles the accounts.
    ///
    /// # Errors
    /// The sink's.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> io::Result<Summary> {
        self.partial.iter_mut().for_each(Partial::look);
        self.stop();
        while self.deliver(sink, Duration::MAX)? {}
        let joined = self.drain.take().map_or(Ok(None), JoinHandle::join);
        if let Some(totalled) = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            self.settle_accounts(&totalled, sink)?;
            sink.caught_up(self.progress.horizon)?;
        }
        self.cpu_time.clear();
        Ok(self.summary())
    }

    fn settle_accounts(&mut self, totalled: &Totalled, sink: &mut dyn Sink) -> io::Result<()> {
        let time = self.progress.horizon;
        self.pipeline.with_waits(sink, |waits, deliver| waits.deliver_all(time, deliver))?;
        self.pipeline.waits = None;
        self.pipeline.finish_explaining(time, sink)?;
        let counted = match totalled {
            Totalled::Kernel(samplers) => self.settle_events(samplers, sink)?,
            Totalled::Stops(totals) => Some(self.settle_stops(*totals, sink)?),
        };
        if let Some(doubt) = self.earlier_children.take().and_then(|mut children| children.doubt(counted)) {
            self.pipeline.delivery.raise(doubt, sink);
        }
        if let Some(partial) = self.partial.take() {
            self.pipeline.delivery.raise(partial.doubt(), sink);
        }

        let summary = self.summary();
        if summary.samples() == 0 && !summary.raised.iter().any(|doubt| EXPLAIN_NO_SAMPLES.contains(&doubt.kind)) {
            self.pipeline.delivery.raise(Doubt::new(Kind::NO_SAMPLES), sink);
        }
        Ok(())
    }

    /// Returns the targets' CPU time, if that was counted.
    fn settle_events(&mut self, samplers: &Samplers, sink: &mut dyn Sink) -> io::Result<Option<u64>> {
        let time = self.progress.horizon;
        let counted = self.counted_cpu_time();
        let pipeline = &mut self.pipeline;
        let totals = Totals::read(samplers, &pipeline.streams);
        totals.settle_losses(&mut pipeline.delivery, self.progress.ring_was_full, time, sink)?;
        let events = pipeline.delivery.stages.context.events().iter().enumerate();
        let mut doubts: Vec<_> =
            events.filter_map(|(index, event)| totals.check_schedule(index, event, counted)).collect();

        if let Some((timer, counted)) = self.timer.zip(counted) {
            let used = self.stated_cpu_time.unwrap_or(counted);
            pipeline.settle(counted);
            pipeline.finish_short_lived(used.saturating_sub(counted), time, sink)?;
            doubts.extend(audit::check_cpu_time(timer, &pipeline.delivery.summary.accounts[0], used));
        }
        doubts.into_iter().for_each(|doubt| pipeline.delivery.raise(doubt, sink));
        Ok(counted)
    }

    /// Tasks that live for less than a period are seldom seen at all. Their time is known only from that of the launched
    /// program as a whole, in whose name it is delivered. Returns the CPU time that was seen.
    fn settle_stops(&mut self, totals: stopped::CpuTotals, sink: &mut dyn Sink) -> io::Result<u64> {
        let Some(timer) = self.timer else { return Ok(totals.counted) };
        let timer = Timer { is_user_only: false, ..timer };
        let used = totals.counted.max(self.stated_cpu_time.unwrap_or(0)).saturating_sub(totals.left_out);
        let delivery = &mut self.pipeline.delivery;
        if let Some(doubt) = audit::check_cpu_time(timer, &delivery.summary.accounts[0], used) {
            match self.launched.zip(doubt.amount) {
                _ if totals.fell_behind => {
                    delivery.raise(Doubt::new(Kind::STOPS_LATE).part(doubt.amount.unwrap_or(0), used), sink)
                }
                Some((pid, missing)) => {
                    let moment = Moment { task: Task { pid, tid: pid }, cpu: 0, time: self.progress.horizon };
                    delivery.estimates(moment, missing / timer.period, sink)?;
                }
                None => delivery.raise(doubt, sink),
            }
        }
        Ok(totals.counted)
    }

    /// The nanoseconds for which the targets have run while sampling was on, if they are tasks.
    fn counted_cpu_time(&self) -> Option<u64> {
        let mut total = None;
        for control in &self.cpu_time {
            let running: Duration = control.tallies().ok()?.iter().map(|tally| tally.time_running()).sum();
            *total.get_or_insert(0) += running.as_nanos() as u64;
        }
        total
    }

    /// Returns the number of the request.
    fn request_pass(&self) -> u64 {
        let request = self.queue.request();
        // It fails only if 2^64 requests are waiting.
        _ = rustix::io::write(&self.requests, &1u64.to_ne_bytes());
        request
    }

    fn stop(&self) {
        self.control.release();
        self.queue.stop();
        self.request_pass();
    }

    /// Returns whether there may be more.
    fn deliver(&mut self, sink: &mut dyn Sink, timeout: Duration) -> io::Result<bool> {
        if let Some(snapshot) = self.snapshot.take() {
            self.pipeline.introduce(&snapshot, sink)?;
        }
        let Some(batches) = self.queue.wait(timeout) else { return Ok(false) };
        for _ in 0..batches {
            let Some(batch) = self.queue.pop() else { break };
            self.take(batch, sink)?;
        }
        if batches > 0 {
            let horizon = self.progress.horizon;
            self.pipeline.with_waits(sink, |waits, deliver| waits.deliver_due(horizon, deliver))?;
            self.pipeline.look_for_stacks();
            sink.caught_up(horizon)?;
        }
        self.pipeline.delivery.stages.release(sink);
        if self.queue.set_prompt(self.pipeline.delivery.stages.runtimes().any()) {
            self.request_pass();
        }
        self.do_periodic_work();
        Ok(true)
    }

    fn take(&mut self, mut batch: Batch, sink: &mut dyn Sink) -> io::Result<()> {
        self.progress = batch.progress;
        let Progress { horizon, targets_ended, is_last, .. } = batch.progress;
        if let Some(short_lived) = &mut self.pipeline.short_lived {
            short_lived.set_young_factor(batch.progress.young_factor);
        }
        self.pipeline.waits.iter_mut().for_each(|waits| waits.set_sparse(batch.progress.waits_were_sparse));
        self.pipeline.toggles.extend(self.control.take_toggles());
        self.pipeline.captures.extend(batch.captures);
        for doubt in batch.doubts {
            self.pipeline.delivery.raise(doubt, sink);
        }

        // No record is held back twice, so that a clock which is set back stalls nothing.
        let due = if is_last || targets_ended { u64::MAX } else { horizon.max(self.order.newest_held().unwrap_or(0)) };
        self.order.pass(&mut batch.records, due);
        let Round { bytes, spans } = &batch.records;
        for spans in spans.chunks(RECORDS_AT_ONCE) {
            let is_behind = self.queue.bytes() >= BACKLOG || bytes.len() >= LARGE_BATCH;
            if is_behind && std::mem::take(&mut self.may_raise_priority) {
                priority::raise();
            }
            if is_behind && self.pipeline.stacks == Stacks::Unwind {
                self.pipeline.walk_ahead(spans, bytes);
            }
            let mut take =
                |span: &Span<Tag>| self.pipeline.take(span.time, span.origin, &bytes[span.bytes.clone()], sink);
            let taken = spans.iter().try_for_each(&mut take);
            self.pipeline.end_walks();
            taken?;
        }
        self.queue.recycle(batch.records);
        for (tag, count) in batch.dropped {
            self.pipeline.lose(tag, horizon, count, LossCause::Queue, sink)?;
        }
        self.pipeline.reach(horizon, sink)?;

        if let Some(tuner) = &self.pipeline.tuner
            && let Err(error) = self.control.set_dump_size(tuner.size())
        {
            self.pipeline.delivery.raise(drain::failure(error), sink);
        }
        Ok(())
    }

    fn do_periodic_work(&mut self) {
        let has_unsettled =
            |pipeline: &Pipeline| pipeline.short_lived.as_ref().is_some_and(|stage| stage.unsettled() > 0);
        if self.pipeline.reading.is_none() && self.settling.take_turn() && has_unsettled(&self.pipeline) {
            let cpu_time = self.counted_cpu_time();
            self.pipeline.reading =
                cpu_time.map(|cpu_time| CpuTimeReading { time: self.pipeline.clock.now(), cpu_time });
        }
        if self.clearing.as_mut().is_some_and(Periodic::take_turn) {
            self.pipeline.delivery.stages.clear();
        }
        self.earlier_children.iter_mut().for_each(EarlierChildren::look_if_due);
        self.partial.iter_mut().for_each(Partial::look_if_due);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.stop();
        if let Some(drain) = self.drain.take() {
            _ = drain.join();
        }
    }
}
