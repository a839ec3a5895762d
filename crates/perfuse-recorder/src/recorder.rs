//! A recording in progress.

use crate::drain::Drain;
use crate::existing::Snapshot;
use crate::pipeline::{Outlet, Pipeline};
use crate::queue::{Batch, Merge, Queue};
use crate::stages::{Origin, Stages};
use crate::summary::CpuTime;
use crate::tails::Tails;
use crate::waits::Waits;
use crate::{Config, Context, Control, EventInfo, Loss, LossCause, Sink, Summary, open};
use perfuse::sample::{Clock, Sampler};
use perfuse::{Counter, Error, ErrorKind, Target, system};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{Search, Tracker};
use perfuse_sys::{Arch, PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT};
use std::collections::BTreeMap;
use std::io::{self, PipeWriter, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The read period when the stacks of waiting threads must be caught from outside.
const LOOKING_PERIOD: Duration = Duration::from_millis(4);

/// A recording in progress, made by [`Config::start`]. Dropping it closes all its events and ends its thread.
///
/// It installs no signal handler and prints nothing, and any number can run at once.
#[derive(Debug)]
pub struct Recorder {
    pipeline: Pipeline,
    merge: Merge,
    control: Control,
    bell: PipeWriter,
    drain: Option<JoinHandle<Vec<Sampler>>>,
    anchors: Vec<Counter>,
    clock: Clock,
    /// What ran before the start, until it has been described, and when that was.
    running: Option<(Snapshot, u64)>,
    /// How far the batches have come: in time, and in the requests for them.
    horizon: u64,
    answered: u64,
    ended: bool,
    brimming: bool,
    /// The dump size in use, and for how many more batches to set it.
    small_dumps: (bool, u8),
    clear: Option<(Duration, Instant)>,
    timer_period: Option<u64>,
    cpu_used: Option<Duration>,
    cpu_time: Option<CpuTime>,
}

impl Recorder {
    pub(crate) fn start(config: &Config, targets: &[Target]) -> perfuse::Result<Self> {
        let failed = |error| Error::new(ErrorKind::Io, format!("cannot start the recorder's thread: {error}"));
        let (hand_over, handed) = mpsc::channel::<Drain>();
        let (tell_id, told_id) = mpsc::channel();
        let run = move || {
            _ = tell_id.send(system::thread_id());
            handed.recv().map_or_else(|_| Vec::new(), Drain::run)
        };
        // It starts first, so that it inherits no event and is ready when the first samples come.
        let drain = thread::Builder::new().name("perfuse-drain".into()).spawn(run).map_err(failed)?;
        let mut config = config.clone();
        if targets.iter().any(|target| [Target::ThisProcess, Target::Process(std::process::id())].contains(target)) {
            config.excepted.extend(told_id.recv());
        }
        let opened = io::pipe().map_err(failed).and_then(|pipe| Ok((pipe, open::open(&config, targets)?)));
        let ((bell_end, bell), opened) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                drop(hand_over);
                _ = drain.join();
                return Err(error);
            }
        };

        let (queue, clock) = (Arc::new(Queue::default()), config.clock);
        let start = clock.now();
        let looks = config.off_cpu && !opened.sees_leaving;
        let period = if looks { config.read_period.min(LOOKING_PERIOD) } else { config.read_period };
        let tails = opened.timer_period.filter(|_| opened.samplers.len() > 2).map(Tails::new);
        let (samplers, limit) = (opened.samplers, config.queue_limit);
        _ = hand_over.send(Drain { samplers, queue: queue.clone(), bell: bell_end, clock, period, limit });

        let context = Context::new(Tracker::new(Search::live()), opened.events);
        let pipeline = Pipeline {
            outlet: Outlet::new(Stages::new(context, Arch::HOST, Origin::Live), opened.notes),
            streams: opened.streams,
            stacks: opened.stacks,
            tuner: opened.tuner,
            tails,
            waits: config.off_cpu.then(Waits::default),
            first: (0, 0),
            stack: Default::default(),
            dump: Vec::new(),
        };
        Ok(Self {
            pipeline,
            merge: Merge::default(),
            control: Control { switches: Arc::new(Mutex::new(opened.switches)), queue },
            bell,
            drain: Some(drain),
            anchors: opened.anchors,
            clock,
            running: Some((Snapshot::take(targets, &config.excepted), start)),
            horizon: 0,
            answered: 0,
            ended: false,
            brimming: false,
            small_dumps: (false, 0),
            clear: config.clear_period.map(|period| (period, Instant::now())),
            timer_period: opened.timer_period,
            cpu_used: None,
            cpu_time: None,
        })
    }

    /// The events that samples are delivered for.
    pub fn events(&self) -> &[EventInfo] {
        self.context().events()
    }

    /// What the recorder knows now.
    pub fn context(&self) -> &Context {
        &self.pipeline.outlet.stages.context
    }

    /// Where the recorder does less than was asked. [`Summary::notes`] adds what follows from the accounts.
    pub fn notes(&self) -> &[String] {
        &self.pipeline.outlet.notes
    }

    /// Where the recorder does less than was asked. [`Summary::doubts`] adds what follows from the accounts.
    pub fn doubts(&self) -> Vec<Doubt> {
        self.notes().iter().map(|note| Doubt::new(Kind::RECORDED_NOTE).detail(note)).collect()
    }

    /// Adds a doubt of the caller's own to the notes.
    pub fn add_note(&mut self, note: impl Into<String>) {
        self.pipeline.outlet.notes.push(note.into());
    }

    /// A handle for other threads.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Whether all targets have ended, with all that they started. CPUs and cgroups never do.
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// The accounts so far.
    pub fn summary(&self) -> Summary {
        let outlet = &self.pipeline.outlet;
        let stage_doubts = outlet.stages.doubts().collect();
        Summary { tally: outlet.tally, remarks: self.notes().to_vec(), cpu_time: self.cpu_time, stage_doubts }
    }

    /// States the CPU time that the targets really used, as `wait4` gives it for a child, before
    /// [`finish`](Self::finish) checks the samples against it.
    pub fn set_cpu_time(&mut self, used: Duration) {
        self.cpu_used = Some(used);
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
        let request = self.request(false);
        while self.answered < request && self.deliver(sink, Duration::MAX)? {}
        self.pipeline.cut_waits(sink, self.horizon, true, self.clock)
    }

    /// Stops sampling, delivers the rest, closes the events and settles the accounts.
    ///
    /// # Errors
    /// The sink's.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> io::Result<Summary> {
        self.control.release();
        self.request(true);
        while self.deliver(sink, Duration::MAX)? {}
        let Some(drain) = self.drain.take() else { return Ok(self.summary()) };
        let samplers = drain.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let time = self.horizon;
        self.anchors.clear();
        self.pipeline.cut_waits(sink, time, true, self.clock)?;
        self.pipeline.waits = None;

        // A loss is announced with the next record that fits, so the last ones show only in the events' totals.
        let outlet = &mut self.pipeline.outlet;
        let lost = |sampler: &Sampler| sampler.lost().map_or(0, |lost| lost.records());
        let count = lost(&samplers[0]).saturating_sub(outlet.tally.lost);
        // Newer kernels add to those totals the ticks that a clock's timer has missed, which no ring would have saved.
        if self.brimming || !outlet.stages.context.events.iter().any(EventInfo::is_clock) {
            outlet.lost(sink, Loss { cpu: 0, time, count, cause: LossCause::Kernel })?;
        } else {
            outlet.tally.missed = count;
        }
        outlet.tally.side_lost = outlet.tally.side_lost.max(samplers[1..].iter().map(lost).sum());
        if outlet.tally.lost > 0 && samplers[0].lost().is_ok_and(|lost| !lost.is_exact()) {
            outlet.note(sink, "before Linux 6.0, samples that are lost at the very end cannot be counted".into());
        }
        let tallies = samplers.get(2).and_then(|clock| clock.control().tallies().ok());
        let counted = tallies.map(|tallies| tallies.iter().map(|tally| tally.time_running()).sum());
        self.check_schedule(sink, &samplers[0], counted);
        self.check_cpu_time(sink, counted)?;
        sink.caught_up(time).map(|()| self.summary())
    }

    /// Notes events that were not on the PMU for all of the time `counted`, for which the targets ran.
    fn check_schedule(&mut self, sink: &mut dyn Sink, sampler: &Sampler, counted: Option<Duration>) {
        // An event's parts, for kinds of core and sizes of dump, take turns.
        let mut running = BTreeMap::new();
        for tally in sampler.control().tallies().unwrap_or_default() {
            let event = &sampler.events()[tally.event()];
            if !matches!(event.attr().type_, PERF_TYPE_SOFTWARE | PERF_TYPE_TRACEPOINT) {
                let sum = running.entry(event.name()).or_insert(Some(Duration::ZERO));
                *sum = sum.zip(tally.count()).map(|(sum, _)| sum + tally.time_running());
            }
        }
        for (name, running) in running {
            let note = match (running, counted) {
                (None, _) => format!("{name} lost its place on the PMU, and was not sampled after that"),
                (Some(running), Some(counted)) if running + Duration::from_millis(10) < counted.mul_f64(0.9) => {
                    format!(
                        "{name} was sampled for only {:.0}% of the time, as the PMU has too few counters; record fewer \
                     events at once",
                        100.0 * running.div_duration_f64(counted)
                    )
                }
                _ => continue,
            };
            self.pipeline.outlet.note(sink, note);
        }
    }

    fn check_cpu_time(&mut self, sink: &mut dyn Sink, counted: Option<Duration>) -> io::Result<()> {
        if let Some(unseen) = self.cpu_used.zip(counted).and_then(|(used, counted)| used.checked_sub(counted)) {
            self.pipeline.share_out(sink, unseen.as_nanos() as u64, self.horizon)?;
        }
        let tally = &self.pipeline.outlet.tally;
        // Losses have notes of their own.
        let samples = self.pipeline.first.0 + tally.estimated + tally.lost + tally.dropped + tally.missed;
        let user_only = self.events()[0].attr().exclude_kernel();
        self.cpu_time = self.timer_period.zip(self.cpu_used.or(counted)).map(|(period, used)| {
            let sampled = Duration::from_nanos(samples.saturating_mul(period));
            CpuTime { sampled, used, period: Duration::from_nanos(period), user_only }
        });
        Ok(())
    }

    /// Asks the drain thread for a pass, and returns the number of the request.
    fn request(&mut self, last: bool) -> u64 {
        let mut state = self.control.queue.lock();
        let (request, stopped) = (state.requests + 1, state.stop);
        (state.requests, state.stop) = (request, stopped || last);
        // The lock keeps the thread from ending, and so from closing the other end.
        if !stopped {
            _ = self.bell.write(&[0]);
        }
        request
    }

    /// Returns whether there may be more.
    fn deliver(&mut self, sink: &mut dyn Sink, timeout: Duration) -> io::Result<bool> {
        if let Some((running, start)) = self.running.take() {
            self.pipeline.introduce(sink, &running, start)?;
        }
        let Some(batches) = self.control.queue.wait(timeout) else { return Ok(false) };
        for _ in 0..batches {
            let Some(batch) = self.control.queue.pop() else { break };
            self.take(sink, batch)?;
        }
        if batches > 0 {
            self.pipeline.cut_waits(sink, self.horizon, false, self.clock)?;
            sink.caught_up(self.horizon)?;
        }
        if let Some((_, cleared)) = self.clear.as_mut().filter(|(period, cleared)| cleared.elapsed() >= *period) {
            *cleared = Instant::now();
            self.pipeline.outlet.stages.clear();
        }
        Ok(true)
    }

    fn take(&mut self, sink: &mut dyn Sink, mut batch: Batch) -> io::Result<()> {
        (self.horizon, self.answered, self.ended) = (batch.horizon, batch.answers, batch.targets_ended);
        self.brimming = batch.brimming;
        let outlet = &mut self.pipeline.outlet;
        outlet.tally.side_lost += batch.side_dropped;
        batch.notes.drain(..).for_each(|note| outlet.note(sink, note));
        let dropped = std::mem::take(&mut batch.dropped);
        // Nothing can come after the targets' end, so nothing need be held back.
        batch.last |= batch.targets_ended;
        let spent = self.merge.add(batch, |item, bytes| self.pipeline.take(sink, item, bytes))?;
        self.control.queue.recycle(spent);
        dropped
            .into_iter()
            .try_for_each(|loss| self.pipeline.outlet.lost(sink, Loss { time: self.horizon, ..loss }))?;

        // A thread that is born during the change may inherit a mix of the two states, so it is made twice.
        let wanted = self.pipeline.tuner.as_ref().is_some_and(|tuner| tuner.wants_small());
        if wanted != self.small_dumps.0 {
            self.small_dumps = (wanted, 2);
        }
        if let Some(left) = self.small_dumps.1.checked_sub(1) {
            self.small_dumps.1 = left;
            if let Err(error) = self.control.use_small_dumps(wanted) {
                self.pipeline.outlet.note(sink, format!("samples may be missing: {error}"));
            }
        }
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.control.release();
        self.request(true);
        if let Some(drain) = self.drain.take() {
            _ = drain.join();
        }
    }
}
