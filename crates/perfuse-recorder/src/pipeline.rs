//! What becomes of each record, once it has its turn.

use crate::existing::{self, Snapshot};
use crate::model::{Frame, Loss, LossCause, Marker, Sample, Sink, Skip, Stack, Task as Thread, Value};
use crate::queue::Item;
use crate::sizes::Tuner;
use crate::stages::{Extent, Stages};
use crate::streams::{Role, Stream};
use crate::summary::Tally;
use crate::tails::{Tails, Task};
use crate::waits::{Wait, Waits};
use crate::{Stacks, procfs};
use perfuse::sample::Clock;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Comm, CpuMode, RawRecord, Record, SampleId};
use perfuse_stacks::Status;
use std::io;

/// The last step: hands things to the sink, and keeps the accounts.
#[derive(Debug)]
pub(crate) struct Outlet {
    pub(crate) stages: Stages,
    pub(crate) tally: Tally,
    pub(crate) notes: Vec<String>,
    /// The event that waits are samples of.
    off_cpu: usize,
    kernel_described: bool,
}

impl Outlet {
    pub(crate) fn new(stages: Stages, notes: Vec<String>) -> Self {
        let off_cpu = stages.context.events.len() - 1;
        Self { stages, tally: Tally::default(), notes, off_cpu, kernel_described: false }
    }

    pub(crate) fn note(&mut self, sink: &mut dyn Sink, note: String) {
        if !self.notes.contains(&note) {
            sink.doubt(&Doubt::new(Kind::RECORDED_NOTE).detail(&note));
            self.notes.push(note);
        }
    }

    pub(crate) fn lost(&mut self, sink: &mut dyn Sink, loss: Loss) -> io::Result<()> {
        *(if loss.cause == LossCause::Kernel { &mut self.tally.lost } else { &mut self.tally.dropped }) += loss.count;
        if loss.count > 0 { sink.lost(&loss) } else { Ok(()) }
    }

    fn record(&mut self, sink: &mut dyn Sink, record: &Record, origin: SampleId) -> io::Result<()> {
        self.stages.record(record, origin, sink)
    }

    fn sample(&mut self, sink: &mut dyn Sink, sample: &Sample) -> io::Result<()> {
        let leaf = sample.stack.leaf();
        if !self.kernel_described && leaf.mode() == Some(CpuMode::Kernel) {
            self.kernel_described = true;
            let origin = SampleId { time: sample.time, ..SampleId::default() };
            if !existing::describe_kernel(|record| self.record(sink, record, origin))? {
                let cure = "that takes CAP_SYSLOG, or kernel.kptr_restrict=0 with kernel.perf_event_paranoid=1";
                self.note(sink, format!("kernel frames have no names, as /proc/kallsyms hides its addresses; {cure}"));
            }
        }
        self.tally.samples += 1;
        self.tally.estimated += u64::from(leaf == Frame::Marker(Marker::ShortLived));
        self.tally.not_unwound += u64::from(sample.stack.skipped == Some(Skip::QueueFull));
        sink.sample(sample, &self.stages.context)
    }

    fn wait(&mut self, sink: &mut dyn Sink, wait: Wait) -> io::Result<()> {
        self.tally.wait_ns += wait.length;
        self.tally.blind_wait_ns += if wait.stack.is_none() { wait.length } else { 0 };
        let mut stack = wait.stack.cloned().unwrap_or_else(|| Stack::marker(Marker::NoStack));
        if wait.inferred {
            stack.mark_inferred();
        }
        let values = [Value { event: self.off_cpu, amount: wait.length }];
        let task = Some(Thread { pid: wait.pid, tid: wait.tid });
        self.sample(sink, &Sample { task, cpu: Some(wait.cpu), time: Some(wait.end), ..Sample::new(&values, &stack) })
    }

    fn estimates(&mut self, sink: &mut dyn Sink, task: Task, time: u64, period: u64, count: u64) -> io::Result<()> {
        if count == 0 {
            return Ok(());
        }
        let stack = Stack::marker(Marker::ShortLived);
        let values = [Value { event: 0, amount: period }];
        let thread = Some(Thread { pid: task.pid, tid: task.tid });
        let sample = Sample { task: thread, cpu: Some(task.cpu), time: Some(time), ..Sample::new(&values, &stack) };
        (0..count).try_for_each(|_| self.sample(sink, &sample))
    }
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) outlet: Outlet,
    pub(crate) streams: Vec<Stream>,
    pub(crate) stacks: Stacks,
    pub(crate) tuner: Option<Tuner>,
    pub(crate) tails: Option<Tails>,
    pub(crate) waits: Option<Waits>,
    /// The number of samples of the first event, and the sum of their periods.
    pub(crate) first: (u64, u64),
    pub(crate) stack: Stack,
    /// The stack memory of a blocked thread.
    pub(crate) dump: Vec<u8>,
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
                let comm = self.outlet.stages.context.tracker.comm(task.tid).cloned().unwrap_or_default();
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
                if let (Some(tails), Some(comm)) = (&mut self.tails, self.outlet.stages.context.tracker.comm(task.tid))
                {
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
        let stages = &mut self.outlet.stages;
        let skipped = match sink.wants(pid, &stages.context) {
            true => item.stripped.then_some(Skip::QueueFull),
            false => Some(Skip::Unwanted),
        };
        let extent = if skipped.is_some() || self.stacks == Stacks::None { Extent::Kernel } else { Extent::Whole };
        let Role::Sampled { event, timer } = role else {
            if let (Role::Leaving, Some(waits), None) = (role, &mut self.waits, skipped) {
                stages.unwind(self.outlet.off_cpu, sample, extent, &mut self.stack);
                waits.leaving(tid, &self.stack);
            }
            return Ok(());
        };
        let needed = stages.unwind(event, sample, extent, &mut self.stack);
        self.stack.skipped = skipped;
        let period = sample.period().unwrap_or_else(|| stages.context.events[event].default_period());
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
        let values = [Value { event, amount: period }];
        let task = Some(Thread { pid, tid });
        let sample = Sample { task, cpu: Some(cpu), time: Some(time), ..Sample::of(sample, &values, &self.stack) };
        self.outlet.sample(sink, &sample)
    }

    /// The period of an estimate: that of the first event's real samples, in cycles if it counts those.
    fn usual_period(&self) -> u64 {
        self.first.1.checked_div(self.first.0).or(self.tails.as_ref().map(Tails::period)).unwrap_or(1)
    }

    /// Delivers the waits that go on at `time`, all or the long ones, and looks for the stacks that waits lack.
    pub(crate) fn cut_waits(&mut self, sink: &mut dyn Sink, time: u64, all: bool, clock: Clock) -> io::Result<()> {
        let Some(waits) = &mut self.waits else { return Ok(()) };
        waits.cut(time, all, |wait| self.outlet.wait(sink, wait))?;
        waits.look_for_stacks(|pid, tid| {
            let (time, sp, pc) = procfs::blocked_stack(pid, tid, &mut self.dump, || clock.now())?;
            let mut stack = self.outlet.stages.unwind_blocked(pid, pc, sp, &self.dump);
            if self.stacks == Stacks::None {
                stack = Stack::new(vec![stack.leaf()], Status::None);
            }
            Some((time, stack))
        });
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
