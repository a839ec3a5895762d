//! What becomes of each record, once it has its turn.

use crate::existing::{self, Snapshot};
use crate::queue::Item;
use crate::sample::{Facts, Stack};
use crate::sizes::Tuner;
use crate::streams::{Role, Stream};
use crate::summary::Tally;
use crate::tails::{Tails, Task};
use crate::unwind::Walker;
use crate::waits::{Wait, Waits};
use crate::{Context, Loss, LossCause, Sample, Sink, Skip};
use perfuse::sample::Clock;
use perfuse_records::{Comm, CpuMode, RawRecord, Record, SampleId};
use std::io;

/// The last step: hands things to the sink, and keeps the accounts.
#[derive(Debug)]
pub(crate) struct Outlet {
    pub(crate) context: Context,
    pub(crate) tally: Tally,
    pub(crate) notes: Vec<String>,
    /// The event that waits are samples of.
    off_cpu: usize,
    kernel_described: bool,
    scratch: Vec<u8>,
}

impl Outlet {
    pub(crate) fn new(context: Context, notes: Vec<String>) -> Self {
        let off_cpu = context.events.len() - 1;
        Self { context, tally: Tally::default(), notes, off_cpu, kernel_described: false, scratch: Vec::new() }
    }

    pub(crate) fn note(&mut self, sink: &mut dyn Sink, note: String) {
        if !self.notes.contains(&note) {
            sink.note(&note);
            self.notes.push(note);
        }
    }

    pub(crate) fn lost(&mut self, sink: &mut dyn Sink, loss: Loss) -> io::Result<()> {
        *(if loss.cause == LossCause::Kernel { &mut self.tally.lost } else { &mut self.tally.dropped }) += loss.count;
        if loss.count > 0 { sink.lost(&loss) } else { Ok(()) }
    }

    fn record(&mut self, sink: &mut dyn Sink, record: &Record, origin: SampleId) -> io::Result<()> {
        self.context.tracker.observe(record);
        let first = &self.context.events[0];
        self.scratch.clear();
        let encoded = record.encode(&first.layout, &SampleId { id: Some(first.id()), ..origin }, &mut self.scratch);
        match encoded.and_then(|()| RawRecord::new(&self.scratch, &first.layout)) {
            Ok(raw) => sink.record(raw, record, &self.context),
            Err(_) => {
                self.tally.side_lost += 1;
                Ok(())
            }
        }
    }

    fn sample(&mut self, sink: &mut dyn Sink, facts: Facts, stack: &Stack) -> io::Result<()> {
        if !self.kernel_described && (stack.mode == CpuMode::Kernel || !stack.kernel().is_empty()) {
            self.kernel_described = true;
            let origin = SampleId { time: Some(facts.time), ..SampleId::default() };
            if !existing::describe_kernel(|record| self.record(sink, record, origin))? {
                let cure = "that takes CAP_SYSLOG, or kernel.kptr_restrict=0 with kernel.perf_event_paranoid=1";
                self.note(sink, format!("kernel frames have no names, as /proc/kallsyms hides its addresses; {cure}"));
            }
        }
        let sample = Sample { facts, stack, info: &self.context.events[facts.event] };
        self.tally.samples += 1;
        self.tally.estimated += u64::from(facts.estimated);
        self.tally.not_unwound += u64::from(facts.skipped == Some(Skip::QueueFull));
        sink.sample(&sample, &self.context)
    }

    fn wait(&mut self, sink: &mut dyn Sink, wait: Wait) -> io::Result<()> {
        let Wait { pid, tid, cpu, end: time, length: period, stack, inferred: borrowed } = wait;
        self.tally.wait_ns += period;
        self.tally.blind_wait_ns += if stack.is_none() { period } else { 0 };
        let facts = Facts { event: self.off_cpu, pid, tid, cpu, time, period, borrowed, ..Facts::default() };
        self.sample(sink, facts, stack.unwrap_or(&nowhere()))
    }

    fn estimates(&mut self, sink: &mut dyn Sink, task: Task, time: u64, period: u64, count: u64) -> io::Result<()> {
        let Task { pid, tid, cpu } = task;
        let facts = Facts { pid, tid, cpu, time, period, estimated: true, ..Facts::default() };
        (0..count).try_for_each(|_| self.sample(sink, facts, &nowhere()))
    }
}

fn nowhere() -> Stack {
    Stack { mode: CpuMode::User, ..Stack::default() }
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) outlet: Outlet,
    pub(crate) streams: Vec<Stream>,
    pub(crate) walker: Walker,
    pub(crate) tuner: Option<Tuner>,
    pub(crate) tails: Option<Tails>,
    pub(crate) waits: Option<Waits>,
    /// Timestamps are on the clock that JIT dumps use.
    pub(crate) monotonic: bool,
    /// The number of real samples of the first event, and the sum of their periods.
    pub(crate) first: (u64, u64),
    pub(crate) stack: Stack,
    pub(crate) counts: Vec<u64>,
}

impl Pipeline {
    /// Describes the processes that ran before `start`.
    pub(crate) fn introduce(&mut self, sink: &mut dyn Sink, snapshot: &Snapshot, start: u64) -> io::Result<()> {
        snapshot.replay(|record| self.outlet.record(sink, record, SampleId::default()))?;
        if let Some(waits) = &mut self.waits {
            // A thread that is in fact running ends this wait with its first sample or switch.
            for &(pid, tid) in &snapshot.threads {
                waits.alive(pid, tid);
                waits.switched_out(tid, 0, start, false);
            }
        }
        let hidden = snapshot.hidden;
        if hidden > 0 {
            let what =
                format!("the mappings of {hidden} running processes may not be read, so their code has no names");
            self.outlet.note(sink, format!("{what}; that takes their owner, or CAP_SYS_PTRACE"));
        }
        Ok(())
    }

    pub(crate) fn take(&mut self, sink: &mut dyn Sink, item: &Item, bytes: &[u8]) -> io::Result<()> {
        let Stream { layout, role } = self.streams[item.stream as usize];
        let Ok((raw, record)) = RawRecord::new(bytes, &layout).and_then(|raw| Ok((raw, raw.parse()?))) else {
            self.outlet.note(sink, "the kernel wrote records that could not be decoded, and were left out".into());
            return Ok(());
        };
        let (time, cpu) = (item.time, item.cpu);
        match (record, role) {
            (Record::Sample(sample), _) => self.sample(sink, item, &sample, role),
            (Record::Lost(lost), Role::Side | Role::Clock) => {
                self.outlet.tally.side_lost += lost.count;
                Ok(())
            }
            (Record::Lost(perfuse_records::Lost { count, .. }) | Record::LostSamples(count), _) => {
                self.outlet.lost(sink, Loss { cpu, time, count, cause: LossCause::Kernel })
            }
            (Record::Read(read), Role::Clock) => {
                let task = Task { pid: read.pid, tid: read.tid, cpu };
                let used = read.counts.time_running().map(|time| time.as_nanos() as u64);
                let comm = self.outlet.context.tracker.comm(task.tid).cloned().unwrap_or_default();
                let due = self.tails.as_mut().zip(used).map_or(0, |(tails, used)| tails.ended(task, &comm, used));
                self.outlet.estimates(sink, task, time, self.usual_period(), due)
            }
            (Record::Switch(switch), _) => {
                let (Some(waits), Some(tid)) = (&mut self.waits, raw.sample_id().tid) else { return Ok(()) };
                if switch.out {
                    waits.switched_out(tid, cpu, time, switch.preempted);
                    return Ok(());
                }
                waits.running(tid, time, |wait| self.outlet.wait(sink, wait))
            }
            (Record::Mmap(_) | Record::Comm(_) | Record::Fork(_) | Record::Exit(_), Role::Side)
            | (Record::Throttle(_) | Record::Unthrottle(_), _) => {
                self.follow(&record);
                self.outlet.record(sink, &record, raw.sample_id())
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, record: &Record) {
        match (*record, &mut self.waits) {
            (Record::Fork(task), Some(waits)) => waits.alive(task.pid, task.tid),
            (Record::Comm(comm), Some(waits)) if comm.exec => waits.alive(comm.pid, comm.tid),
            (Record::Exit(task), Some(waits)) => waits.exited(task.tid),
            _ => {}
        }
        match *record {
            Record::Comm(comm) if comm.exec => self.tuner.iter_mut().for_each(Tuner::restart),
            Record::Throttle(_) => self.outlet.tally.throttled += 1,
            Record::Exit(task) if task.pid == task.tid => {
                if let (Some(tails), Some(comm)) = (&mut self.tails, self.outlet.context.tracker.comm(task.tid)) {
                    tails.process_ended(comm);
                }
            }
            _ => {}
        }
    }

    fn sample(
        &mut self,
        sink: &mut dyn Sink,
        item: &Item,
        sample: &perfuse_records::Sample,
        role: Role,
    ) -> io::Result<()> {
        let (pid, tid, time) = (sample.pid().unwrap_or(0), sample.tid().unwrap_or(0), item.time);
        if self.monotonic {
            self.outlet.context.tracker.advance(time);
        }
        let context = &self.outlet.context;
        let skipped =
            if sink.wants(pid, context) { item.stripped.then_some(Skip::QueueFull) } else { Some(Skip::Unwanted) };
        let needed = self.walker.walk(&context.tracker, sample, skipped.is_none(), &mut self.stack);
        let Role::Sampled { event, timer } = role else {
            if let (Role::Leaving, Some(waits), None) = (role, &mut self.waits, skipped) {
                waits.leaving(tid, &self.stack);
            }
            return Ok(());
        };
        let period = sample.period().unwrap_or(context.events[event].attr().sample_period);
        let cpu = sample.cpu().unwrap_or(item.cpu);
        if let (Some(tuner), Some(needed)) = (&mut self.tuner, needed) {
            tuner.observe(needed, sample.user_stack().map_or(0, <[u8]>::len));
        }
        if timer {
            self.first = (self.first.0 + 1, self.first.1.saturating_add(period));
            self.tails.iter_mut().for_each(|tails| tails.sampled(tid, cpu));
        }
        if let Some(waits) = &mut self.waits {
            waits.running(tid, time, |wait| self.outlet.wait(sink, wait))?;
            waits.sampled(tid, &self.stack);
        }
        self.counts.clear();
        self.counts.extend(sample.counts().iter().flat_map(|counts| counts.iter()).map(|count| count.value));
        let (address, raw, exact_ip, counts) = (sample.address(), sample.raw(), sample.is_exact_ip(), &self.counts);
        let facts =
            Facts { event, pid, tid, cpu, time, period, address, raw, counts, skipped, exact_ip, ..Facts::default() };
        self.outlet.sample(sink, facts, &self.stack)
    }

    /// The period of an estimate: that of the first event's real samples, in cycles if it counts those.
    fn usual_period(&self) -> u64 {
        self.first.1.checked_div(self.first.0).or(self.tails.as_ref().map(Tails::period)).unwrap_or(1)
    }

    /// Delivers the waits that go on at `time`, all or the long ones, and looks for the stacks that waits lack.
    pub(crate) fn cut_waits(&mut self, sink: &mut dyn Sink, time: u64, all: bool, clock: Clock) -> io::Result<()> {
        let Some(waits) = &mut self.waits else { return Ok(()) };
        waits.cut(time, all, |wait| self.outlet.wait(sink, wait))?;
        let tracker = &self.outlet.context.tracker;
        waits.look_for_stacks(|pid, tid| self.walker.look(tracker, pid, tid, || clock.now()));
        Ok(())
    }

    /// Gives CPU time that no event saw to the short-lived processes, in whose teardown it was spent.
    pub(crate) fn share_out(&mut self, sink: &mut dyn Sink, unseen_ns: u64, time: u64) -> io::Result<()> {
        for (task, name, count) in self.tails.as_mut().map(|tails| tails.teardown(unseen_ns)).unwrap_or_default() {
            // A reader has long forgotten the task's name.
            let comm = Comm::new(task.pid, task.tid, name.as_bytes());
            self.outlet.record(sink, &Record::Comm(comm), SampleId { time: Some(time), ..SampleId::default() })?;
            self.outlet.estimates(sink, task, time, self.usual_period(), count)?;
        }
        Ok(())
    }
}
