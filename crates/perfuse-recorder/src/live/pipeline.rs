//! What becomes of each record, once it has its turn.

use super::Stacks;
use super::calls::Calls;
use super::control::Toggle;
use super::delivery::{Delivery, Moment};
use super::existing::Snapshot;
use super::heap::Allocations;
use super::instant::{Lull, Needs, Readings};
use super::queue::{SampleKey, Tag};
use super::short_lived::ShortLived;
use super::sizes::DumpTuner;
use super::streams::{self, Role, Stream};
use super::tops::Tops;
use super::unsampled::RevokedExecs;
use super::unwinding::{Unwound, task_of};
use super::waits::{Deliver, WaitStack, Waits, Waking};
use crate::model::{Loss, LossCause, Sample, Sink, Stack, Task, Value};
use crate::stages::Capture;
use perfuse::sample::Clock;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Comm, RawRecord, Record};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

/// The targets' CPU time at a moment that the records have yet to reach.
#[derive(Clone, Copy, Debug)]
pub(super) struct CpuTimeReading {
    pub(super) time: u64,
    pub(super) cpu_time: u64,
}

/// A sample of the kernel's, and where it came from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Taken<'a> {
    pub(super) record: &'a perfuse_records::Sample<'a>,
    pub(super) moment: Moment,
    /// The event that it serves.
    pub(super) event: usize,
    pub(super) tag: Tag,
}

#[derive(Debug)]
pub(super) struct Pipeline {
    pub(super) delivery: Delivery,
    pub(super) streams: Vec<Stream>,
    pub(super) stacks: Stacks,
    pub(super) clock: Clock,
    pub(super) tuner: Option<DumpTuner>,
    pub(super) waits: Option<Waits>,
    pub(super) waking: Option<Waking>,
    pub(super) calls: Option<Calls>,
    pub(super) allocations: Option<Allocations>,
    pub(super) short_lived: Option<ShortLived>,
    pub(super) revoked: Option<RevokedExecs>,
    pub(super) needs: Arc<Needs>,
    pub(super) readings: Option<Arc<Readings>>,
    pub(super) lull: Lull,
    pub(super) tops: Arc<Tops>,
    /// The readings that were taken before their samples' turn.
    pub(super) early_readings: FxHashMap<SampleKey, Capture>,
    /// Those that came with their samples.
    pub(super) captures: FxHashMap<SampleKey, Capture>,
    /// All targets are threads and processes, so every process with a runtime is likely to be sampled.
    pub(super) follows_tasks: bool,
    pub(super) follows_births: bool,
    /// What the recorder has learnt ahead of the records.
    pub(super) toggles: VecDeque<Toggle>,
    pub(super) reading: Option<CpuTimeReading>,
    /// Room for a stack, and for the memory of a blocked thread.
    pub(super) stack: Stack,
    pub(super) dump: Vec<u8>,
}

impl Pipeline {
    /// Describes what ran before the start.
    pub(super) fn introduce(&mut self, snapshot: &Snapshot, sink: &mut dyn Sink) -> io::Result<()> {
        self.delivery.describe_kernel(sink)?;
        snapshot.describe(|record| {
            self.delivery.synthesized(record, None, sink)?;
            self.follow_needs(record);
            Ok(())
        })?;
        if snapshot.hidden() > 0 {
            self.delivery.raise(Doubt::new(Kind::MAPPINGS_HIDDEN).amount(snapshot.hidden()), sink);
        }
        if let Some(waits) = &mut self.waits {
            snapshot.sampled_threads().for_each(|task| waits.existed(task));
        }
        self.look_for_stacks();
        Ok(())
    }

    /// Acts on what was learnt of the time up to `time`.
    pub(super) fn reach(&mut self, time: u64, sink: &mut dyn Sink) -> io::Result<()> {
        while let Some(&toggle) = self.toggles.front().filter(|toggle| toggle.time <= time) {
            self.toggles.pop_front();
            self.with_waits(sink, |waits, deliver| waits.set_enabled(toggle.enabled, toggle.time, deliver))?;
            self.abandon_calls(None, toggle.time, sink)?;
        }
        if let Some(reading) = self.reading.take_if(|reading| reading.time <= time) {
            self.settle(reading.cpu_time);
        }
        Ok(())
    }

    /// Shares out to short-lived tasks what the samples so far do not cover.
    pub(super) fn settle(&mut self, cpu_time: u64) {
        let account = &self.delivery.summary.accounts[0];
        if let Some(short_lived) = &mut self.short_lived {
            short_lived.settle(cpu_time, account.periods() + account.filled_in);
        }
    }

    pub(super) fn with_waits(
        &mut self,
        sink: &mut dyn Sink,
        act: impl FnOnce(&mut Waits, Deliver) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(waits) = &mut self.waits else { return Ok(()) };
        act(waits, &mut |interval| self.delivery.interval(interval, sink))
    }

    pub(super) fn take(&mut self, time: u64, tag: Tag, bytes: &[u8], sink: &mut dyn Sink) -> io::Result<()> {
        self.reach(time, sink)?;
        let Stream { layout, role } = self.streams[tag.stream as usize];
        let Ok((raw, record)) = RawRecord::new(bytes, &layout).and_then(|raw| Ok((raw, raw.parse()?))) else {
            return self.lose(tag, time, 1, LossCause::Queue, sink);
        };
        match record {
            Record::Sample(sample) => self.sample(&sample, time, tag, sink),
            Record::Lost(perfuse_records::Lost { count, .. }) | Record::LostSamples(count) => {
                self.lose(tag, time, count, LossCause::Kernel, sink)
            }
            Record::Switch(switch) => self.with_waits(sink, |waits, deliver| match raw.sample_id().tid {
                Some(tid) if switch.out => waits.switched_out(tid, tag.cpu, time, switch.preempted, deliver),
                Some(tid) => waits.switched_in(tid, tag.cpu, time, deliver),
                None => Ok(()),
            }),
            Record::Throttle(_) | Record::Unthrottle(_) => {
                let account = &mut self.delivery.summary.accounts[role.event().unwrap_or(0)];
                account.throttled += u64::from(matches!(record, Record::Throttle(_)));
                self.delivery.stages.record(&record, raw.sample_id(), sink)
            }
            // Nothing more is heard of a task that inherits no event, not even its end.
            Record::Fork(_) if !self.follows_births => Ok(()),
            Record::Mmap(_) | Record::Comm(_) | Record::Fork(_) | Record::Exit(_) if role == Role::SideBand => {
                self.follow(&record, time, tag.cpu, sink)?;
                self.delivery.stages.record(&record, raw.sample_id(), sink)?;
                self.follow_needs(&record);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Accounts for records of a stream that will never come.
    pub(super) fn lose(
        &mut self,
        tag: Tag,
        time: u64,
        records: u64,
        cause: LossCause,
        sink: &mut dyn Sink,
    ) -> io::Result<()> {
        let role = self.streams[tag.stream as usize].role;
        let Some(event) = role.event() else {
            self.delivery.summary.side_band_lost += records;
            self.revoked.iter_mut().for_each(RevokedExecs::records_lost);
            return Ok(());
        };
        self.abandon_calls(None, time, sink)?;
        // What reaches the queue has been drawn already.
        let count = if cause == LossCause::Kernel { role.samples_in(records) } else { records };
        self.delivery.lost(event, Loss { cpu: tag.cpu, time, count, cause }, sink)
    }

    /// Tells the stages that follow tasks of a mapping, a name, a fork or an exit.
    fn follow(&mut self, record: &Record, time: u64, cpu: u32, sink: &mut dyn Sink) -> io::Result<()> {
        self.revoked.iter_mut().for_each(|revoked| revoked.observe(record));
        self.allocations.iter_mut().for_each(|allocations| allocations.observe(record));
        match *record {
            Record::Fork(fork) => {
                self.waits.iter_mut().for_each(|waits| waits.born(Task { pid: fork.pid, tid: fork.tid }));
                self.short_lived.iter_mut().for_each(|short_lived| short_lived.born(fork.tid, time));
            }
            Record::Comm(comm) if comm.exec => {
                self.waits.iter_mut().for_each(|waits| waits.executed(Task { pid: comm.pid, tid: comm.tid }, time));
                self.tuner.iter_mut().for_each(DumpTuner::restart);
                self.abandon_calls(Some(comm.pid), time, sink)?;
            }
            Record::Exit(exit) => {
                self.with_waits(sink, |waits, deliver| waits.exited(exit.tid, time, deliver))?;
                if exit.pid == exit.tid {
                    self.abandon_calls(Some(exit.pid), time, sink)?;
                }
                if let Some(short_lived) = &mut self.short_lived {
                    let task = Task { pid: exit.pid, tid: exit.tid };
                    let name = self.delivery.stages.context.processes().comm(task.tid).cloned().unwrap_or_default();
                    self.delivery.estimates(Moment { task, cpu, time }, short_lived.exited(task, &name, time), sink)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn sample(&mut self, record: &perfuse_records::Sample, time: u64, tag: Tag, sink: &mut dyn Sink) -> io::Result<()> {
        let role = self.streams[tag.stream as usize].role;
        let Some(event) = role.event() else { return Ok(()) };
        let task = task_of(record);
        let taken = Taken { record, moment: Moment { task, cpu: record.cpu().unwrap_or(tag.cpu), time }, event, tag };
        match role {
            Role::Waking { .. } => self.wakeup(taken, sink),
            Role::Entering { .. } => self.call_begins(taken, sink),
            Role::Returning { has_stack, .. } => self.call_ends(taken, has_stack, sink),
            Role::Heap { .. } => self.heap_message(taken, sink),
            _ => self.plain_sample(taken, role, sink),
        }
    }

    fn plain_sample(&mut self, taken: Taken, role: Role, sink: &mut dyn Sink) -> io::Result<()> {
        let Taken { record, moment: Moment { task, cpu, time }, event, tag } = taken;
        let Unwound { outcome, has_left_cpu } = self.unwind(taken, sink);
        let skipped = self.stack.skipped;
        let dump_bytes = record.user_stack().map_or(0, <[u8]>::len) + usize::from(tag.trimmed);

        let stated_period = match role {
            Role::Leaving { .. } => {
                if let Some(waits) = self.waits.as_mut().filter(|_| skipped.is_none()) {
                    waits.leaving(task.tid, time, WaitStack { stack: self.stack.clone(), outcome, kind: None });
                }
                return Ok(());
            }
            // Each of their samples stands for a period of the usual clock.
            Role::Young { .. } | Role::Stopped => None,
            _ => {
                if let Some((tuner, needed)) = self.tuner.as_mut().zip(outcome.dump_needed) {
                    tuner.observe(needed, dump_bytes);
                }
                record.period()
            }
        };
        let samples = if role == Role::Stopped { record.period().unwrap_or(1) } else { 1 };
        let amount = streams::period_of(&self.delivery.stages.context.events()[event], stated_period);
        let values = [Value { event, amount }];
        for time in (time..).take(samples as usize) {
            self.delivery.summary.accounts[event].taken += 1;
            if let Some(waits) = &mut self.waits {
                let has_time = waits.sampled(task.tid, time, event == 0);
                if has_left_cpu && skipped.is_none() {
                    waits.leaving(task.tid, time, WaitStack { stack: self.stack.clone(), outcome, kind: None });
                }
                if !has_time {
                    continue;
                }
            }
            self.delivery.stages.count(event, &self.stack, outcome);
            let sample = Sample {
                task: Some(task),
                cpu: Some(cpu),
                time: Some(time),
                ..Sample::of(record, &values, &self.stack)
            };
            self.delivery.sample(&sample, sink)?;
        }
        Ok(())
    }

    /// Delivers the last estimates. `unseen` is CPU time that no event saw.
    pub(super) fn finish_short_lived(&mut self, unseen: u64, time: u64, sink: &mut dyn Sink) -> io::Result<()> {
        for remainder in self.short_lived.take().map(|short_lived| short_lived.finish(unseen)).unwrap_or_default() {
            // A reader has long forgotten the task's name.
            let task = remainder.task;
            let name = Record::Comm(Comm::new(task.pid, task.tid, remainder.name.as_bytes()));
            self.delivery.synthesized(&name, Some(time), sink)?;
            self.delivery.estimates(Moment { task, cpu: 0, time }, remainder.samples, sink)?;
        }
        Ok(())
    }
}
