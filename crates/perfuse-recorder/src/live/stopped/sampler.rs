//! The thread that looks at the targets, and stops those that are due a sample.

use super::family::Family;
use super::output::{Observation, Output};
use super::pending::{Finding, Pending};
use super::plan::Settings;
use super::process::{Candidate, Look, Origin, Process};
use super::registers::Registers;
use super::request::{Answer, Collector, Request};
use super::rotation::Rotation;
use super::tally::Tally;
use super::thread::{Activity, Thread};
use super::tracee::Tracee;
use super::{calls, privileges, remainder, repair};
use crate::live::drain::CloseOnDrop;
use crate::live::instant::Needs;
use crate::live::priority::{self, Preemption};
use crate::live::queue::Queue;
use crate::live::{Config, Control};
use crate::model::Task;
use perfuse::Target;
use perfuse::system::{self, TaskStat};
use perfuse_records::doubt::{Doubt, Kind};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::time::{ClockId, clock_gettime};
use std::num::NonZeroU64;
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// A thread that has a CPU stops within this time, for which it is not worth going to sleep.
const SPIN: Duration = Duration::from_micros(60);
/// While this many threads wait for a CPU, the next is unlikely to have one.
const CROWD: usize = 16;
/// A sampler that wakes later than this has not taken a CPU at its alarm, but got it where a thread gave way.
const PROMPT: Duration = Duration::from_micros(100);
const MIN_PAUSE: Duration = Duration::from_micros(30);
/// Even at the lowest rate, births and waits must be noticed.
const MAX_PAUSE: Duration = Duration::from_millis(20);
/// After a look, this many times its cost passes before the next, however many threads there are.
const PAUSES_PER_LOOK: u32 = 20;
/// A thread that is watched is looked at this often, which is less than any turn on a busy CPU lasts.
const WATCH_PERIOD: Duration = Duration::from_micros(600);
const MAX_WATCHED: usize = 32;
/// Records are sent this soon, as the runtimes read more of a process while they unwind it.
const SEND_PERIOD: Duration = Duration::from_millis(5);
/// How long stops are still waited for at the end.
const LAST_WAIT: Duration = Duration::from_secs(1);
/// Up to this many nanoseconds of CPU time, a forked child may be a debugger's, and about to ask to be traced.
const FORK_GRACE: u64 = 3_000_000;

/// What a sampler shares with its recorder.
#[derive(Debug)]
pub(in crate::live) struct Links {
    pub(in crate::live) queue: Arc<Queue>,
    pub(in crate::live) control: Control,
    /// An eventfd that asks for the records now.
    pub(in crate::live) requests: Arc<OwnedFd>,
    pub(in crate::live) needs: Arc<Needs>,
}

/// Nanoseconds for which the threads that were seen have run while sampling was on.
#[derive(Clone, Copy, Debug)]
pub(in crate::live) struct CpuTotals {
    pub(in crate::live) counted: u64,
    /// Of that, in threads that may not be traced, or in a mode that is not wanted.
    pub(in crate::live) left_out: u64,
    /// The sampler was late for most of the time, so tasks that lived long may have gone unsampled too.
    pub(in crate::live) fell_behind: bool,
}

#[derive(Debug)]
pub(in crate::live) struct Sampler {
    settings: Settings,
    off_cpu: bool,
    cpus: Option<Vec<u32>>,
    links: Links,
    family: Family,
    output: Output,
    pending: Vec<Pending>,
    /// Threads that were found [preempted](Finding::Preempted), and are to be stopped as soon as they run again.
    watched: Vec<Task>,
    collector: Arc<Collector>,
    left_out: u64,
    /// By how much the last look came later than it should. A sampler that is kept waiting can watch no thread.
    looked_late: Duration,
    /// The same for all looks.
    lateness: Duration,
    looked_at: Instant,
    preemption: Preemption,
    rotation: Rotation,
    tally: Tally,
}

impl Sampler {
    pub(in crate::live) fn new(settings: Settings, config: &Config, targets: &[Target], links: Links) -> Self {
        Self {
            settings,
            off_cpu: config.off_cpu,
            cpus: config.cpus.clone(),
            family: Family::new(targets, &config.excepted, config.clock.now()),
            output: Output::new(links.queue.clone(), config.queue_limit, settings.layout, config.clock),
            links,
            pending: Vec::new(),
            watched: Vec::new(),
            collector: Arc::default(),
            left_out: 0,
            looked_late: Duration::ZERO,
            lateness: Duration::ZERO,
            looked_at: Instant::now(),
            preemption: Preemption::Likely,
            rotation: Rotation::new(),
            tally: Tally::default(),
        }
    }

    /// Runs until it is asked to stop. The kernel lets go of any tracee that is left when the thread ends.
    pub(in crate::live) fn run(mut self) -> CpuTotals {
        let _close = CloseOnDrop(self.links.queue.clone());
        let (_lives, tracer_lives) = mpsc::channel();
        let collector = self.collector.clone();
        let spawned =
            std::thread::Builder::new().name("perfuse-collect".into()).spawn(move || collector.run(tracer_lives));
        if let Err(error) = spawned {
            self.output.raise(Doubt::new(Kind::SAMPLING_FAILED).detail(format_args!("cannot start a thread: {error}")));
            self.family.processes.clear();
        }
        self.preemption = priority::preempt();
        _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));

        let started = Instant::now();
        let mut next_look = started;
        let mut next_watch = Instant::now();
        let mut sent_at = Instant::now();
        // Time stops with the targets, as it does for the kernel's events.
        let mut end = None;
        loop {
            let alarm = self.alarm(if self.watched.is_empty() { next_look } else { next_look.min(next_watch) });
            let is_requested = self.sleep_until(alarm);
            let woke = Instant::now();
            let timer_fired = (woke < alarm + PROMPT).then_some(woke);
            self.take_answers();
            if woke >= next_watch {
                next_watch = woke + WATCH_PERIOD;
                self.watch(timer_fired);
            }
            if woke >= next_look {
                self.looked_late = woke - next_look;
                self.lateness += self.looked_late;
                next_look = self.look(woke, timer_fired);
            }
            if !is_requested && !self.output.is_urgent && sent_at.elapsed() < SEND_PERIOD {
                continue;
            }
            sent_at = Instant::now();
            let mut batch = self.links.queue.begin();
            let is_last = batch.progress.is_last;
            if is_last {
                self.finish();
            }
            let now = self.output.clock.now();
            end = self.family.has_ended().then(|| end.unwrap_or(now));
            batch.progress.targets_ended = end.is_some();
            self.output.send(batch, end.unwrap_or(now));
            if is_last {
                let fell_behind = self.lateness > started.elapsed().mul_f64(0.75);
                return CpuTotals { counted: self.family.counted(), left_out: self.left_out, fell_behind };
            }
        }
    }

    /// When to wake, which is sooner while a stop is awaited. In a crowd a thread waits far longer for a CPU than for us.
    fn alarm(&self, latest: Instant) -> Instant {
        if !self.rotation.turn.is_of_all() {
            return latest;
        }
        let now = Instant::now();
        // The longer a thread has waited for a CPU, the less it loses by waiting for us.
        let pauses = self.pending.iter().map(|pending| ((now - pending.request.made) / 4).max(MIN_PAUSE));
        pauses.map(|pause| now + pause).fold(latest, Instant::min)
    }

    /// Wakes sooner if the recorder asks for the records, and tells whether it has.
    fn sleep_until(&self, alarm: Instant) -> bool {
        let pause = alarm.saturating_duration_since(Instant::now());
        let mut watched = [PollFd::new(&self.links.requests, PollFlags::IN)];
        // A signal only makes the pause a short one.
        _ = rustix::event::poll(&mut watched, Timespec::try_from(pause).ok().as_ref());
        !watched[0].revents().is_empty() && rustix::io::read(&self.links.requests, &mut [0; 8]).is_ok()
    }

    fn finish(&mut self) {
        let give_up = Instant::now() + LAST_WAIT;
        while !self.pending.is_empty() && Instant::now() < give_up {
            self.sleep_until(self.alarm(Instant::now() + WATCH_PERIOD));
            self.take_answers();
        }
        for doubt in self.tally.doubts() {
            self.output.raise(doubt);
        }
    }

    /// Whether threads are so many that the sampler would use up its share of a CPU.
    fn is_crowded(&self) -> bool {
        self.preemption == Preemption::Likely && (self.looked_late > MAX_PAUSE || self.pending.len() >= CROWD)
    }

    /// Returns when to look again.
    fn look(&mut self, woke: Instant, timer_fired: Option<Instant>) -> Instant {
        let before = own_cpu_time();
        let period = self.settings.period;
        let is_enabled = self.links.control.is_enabled();
        let births = self.family.births();
        let is_crowded = self.is_crowded() || self.preemption == Preemption::Likely && births.len() >= CROWD;
        let runnable = self.family.runnable() + births.len();
        self.rotation.advance(is_crowded, runnable, woke.saturating_duration_since(self.looked_at));
        self.looked_at = woke;
        let look = Look { period, is_enabled, turn: self.rotation.turn };
        self.family.follow(births, look.turn, &mut self.output);
        let mut candidates = Vec::new();
        for process in self.family.processes.values_mut() {
            process.look(look, &mut self.output, &mut candidates);
        }
        let cost = own_cpu_time().saturating_sub(before);
        for candidate in candidates {
            if look.turn.is_of_all() && self.pending.len() >= CROWD && self.is_crowded() {
                break;
            }
            let is_due = candidate.is_due && is_enabled;
            if (is_due || self.off_cpu) && !self.is_pending(candidate.task) && !self.watched.contains(&candidate.task) {
                self.examine(Candidate { is_due, ..candidate }, timer_fired);
            }
        }

        // A thread that runs in short bursts is seldom found running. The sooner it is, the less of its time goes to
        // whatever it does next.
        let is_elusive =
            |thread: &Thread| thread.is_blocked && thread.is_overdue(period) && thread.has_run_recently(woke);
        let pause = if is_enabled && self.family.threads().any(is_elusive) { period / 4 } else { period };
        // No program can keep step with pauses of random length.
        let pause = Duration::from_nanos(pause).min(MAX_PAUSE).mul_f64(0.75 + fastrand::f64() / 2.0);
        woke + pause.max(cost * PAUSES_PER_LOOK)
    }

    fn watch(&mut self, timer_fired: Option<Instant>) {
        let is_enabled = self.links.control.is_enabled();
        let mut resumed = Vec::new();
        self.watched.retain(|&task| {
            let Some(thread) = self.family.thread(task) else { return false };
            let still_waits = thread.look(is_enabled) != Activity::Ended && !thread.has_resumed();
            resumed.extend((!still_waits).then_some(task));
            still_waits
        });
        for task in resumed {
            self.examine(Candidate { task, is_due: is_enabled }, timer_fired);
        }
    }

    fn is_pending(&self, task: Task) -> bool {
        self.pending.iter().any(|pending| pending.request.task == task)
    }

    /// Notes that a thread is blocked, or asks it to stop.
    fn examine(&mut self, candidate: Candidate, timer_fired: Option<Instant>) -> Option<()> {
        let task = candidate.task;
        let expects_tracer = self.family.expects_tracer(task.pid);
        let process = self.family.processes.get_mut(&task.pid)?;
        let stat = TaskStat::read(task.tid)?;
        if stat.state == b'Z' {
            process.end_thread(task.tid, &mut self.output);
            return None;
        }
        let is_runnable = stat.state == b'R';
        process.threads.get_mut(&task.tid)?.is_blocked = !is_runnable;
        if stat.is_exiting || !(if is_runnable { candidate.is_due } else { self.off_cpu }) {
            return None;
        }
        let program = process.follow_program(task.tid, &stat, &mut self.output)?;
        program.read_mappings_if_due(task.pid, self.rotation.turn, &mut self.output);
        let may_be_stopped = program.may_be_stopped();
        let is_own_child = process.origin != Origin::Born && stat.parent == std::process::id();
        let thread = process.threads.get_mut(&task.tid)?;
        thread.follow_name(&mut self.output);
        if !is_runnable {
            let switches = thread.timeline.advance(self.output.clock.now(), thread.usage.cpu_time, true);
            self.output.switched(task, stat.cpu, switches, None);
            return None;
        }
        let is_just_forked = task.tid == task.pid && stat.is_only_forked && thread.usage.cpu_time < FORK_GRACE;
        if is_just_forked || expects_tracer {
            return None;
        }

        let others = self.pending.iter().map(|pending| pending.request.task);
        self.collector.watch(others.filter(|other| other.tid != other.pid).map(|other| other.tid).collect());
        thread.look(true);
        let Some(request) = may_be_stopped.then(|| Request::make(task, is_own_child).ok()).flatten() else {
            if TaskStat::read(task.tid).is_some_and(|stat| !stat.is_exiting) {
                self.left_out += thread.write_off();
                self.output.left_out(&thread.name);
            }
            return None;
        };
        let shares_cpu = stat.cpu as usize == rustix::thread::sched_getcpu();
        let mut pending = Pending { request, usage: thread.usage, displaced_at: timer_fired.filter(|_| shares_cpu) };
        let is_in_crowd = self.pending.len() >= CROWD || !self.rotation.turn.is_of_all();
        let spin = if shares_cpu || is_in_crowd { Duration::ZERO } else { SPIN };
        while !self.take_answer(&mut pending) {
            if request.made.elapsed() >= spin {
                self.pending.push(pending);
                break;
            }
        }
        Some(())
    }

    fn take_answers(&mut self) {
        let mut waiting = std::mem::take(&mut self.pending);
        waiting.retain_mut(|pending| !self.take_answer(pending));
        self.pending = waiting;
    }

    /// Returns whether the request is over.
    fn take_answer(&mut self, pending: &mut Pending) -> bool {
        match pending.request.answer() {
            Answer::None => false,
            Answer::Stopped { signal } => self.visit(pending, signal),
            Answer::Ended => true,
        }
    }

    /// Reads a stopped thread and lets it go. Returns false if it has been killed meanwhile, and has yet to be collected.
    fn visit(&mut self, pending: &Pending, signal: Option<i32>) -> bool {
        let task = pending.request.task;
        let seen = self.read(pending, signal);
        let time = self.output.clock.now();
        let is_released = calls::detach(task.tid, signal).is_ok();
        if let Some(thread) = self.family.thread(task) {
            if self.off_cpu {
                let mut switches = thread.timeline.advance(time, thread.usage.cpu_time, false);
                switches.was_preempted = !thread.sleeps();
                // One that does not sleep was stopped where it had been waiting for a CPU.
                let waited_at = seen.as_ref().filter(|_| pending.had_no_cpu(thread) && !thread.sleeps());
                self.output.switched(task, seen.as_ref().map_or(0, |seen| seen.cpu), switches, waited_at);
            }
            if let Some(seen) = seen {
                let periods = thread.take_periods(self.settings.period, self.rotation.round());
                self.tally.add_stop(periods, seen.had_given_way);
                if self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&seen.cpu)) {
                    self.output.sampled(&seen, time, periods);
                }
            }
            thread.released(self.output.clock.now());
        }
        is_released
    }

    /// Repairs what the stop has done, and then copies the thread's state if that shows where its time goes.
    fn read(&mut self, pending: &Pending, signal: Option<i32>) -> Option<Observation> {
        let task = pending.request.task;
        let registers = Registers::read(task.tid)?;
        let stat = TaskStat::read(task.tid)?;
        let process = self.family.processes.get_mut(&task.pid)?;
        process.follow_program(task.tid, &stat, &mut self.output)?;
        let Process { program: Some(program), threads, .. } = process else { return None };
        if !program.maps(registers.pc()) {
            program.read_mappings(task.pid, &mut self.output);
        }
        let mut tracee =
            Tracee { tid: task.tid, signal, registers, memory: program.memory.as_ref(), vdso: program.vdso() };

        let call =
            if remainder::is_in_stub(&tracee) { Some(remainder::leave_stub(&mut tracee)?) } else { tracee.call() };
        // Procfs shows 0 for the stack of a program that may not be read.
        let has_just_started = [registers.sp(), 0].contains(&stat.stack_start) && registers.arguments() == [0; 6];
        let repaired = match call {
            _ if has_just_started => privileges::restore(&tracee),
            Some(call) => repair::repair(&tracee, call),
            None => Ok(()),
        };
        if repaired.is_err() && system::is_alive(task.tid) {
            self.tally.disturbed += 1;
        }

        let is_enabled = self.links.control.is_enabled();
        let thread = threads.get_mut(&task.tid)?;
        thread.look(is_enabled);
        let registers = tracee.registers;
        let finding = call.map_or(Finding::Work, |call| pending.finding(thread, call, registers.abi));
        let can_watch =
            self.watched.len() < MAX_WATCHED && self.looked_late < MAX_PAUSE && self.rotation.turn.is_of_all();
        match finding {
            _ if !is_enabled => return None,
            Finding::Woken => return None,
            Finding::Preempted if can_watch => {
                self.watched.push(task);
                return None;
            }
            Finding::Preempted | Finding::Work => {}
        }
        if call.is_some() && self.settings.is_user_only {
            self.left_out += thread.write_off();
            return None;
        }
        let dump = tracee.dump(self.settings.dump_bytes);
        let capture = self.links.needs.capture(task, registers.sp(), dump.len());
        let values = registers.sampled(self.settings.register_mask);
        let had_given_way = finding == Finding::Preempted;
        Some(Observation { task, cpu: stat.cpu, pc: registers.pc(), registers: values, dump, capture, had_given_way })
    }
}

fn own_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
