//! One process: its threads, its program and its mappings.

use super::calls;
use super::output::Output;
use super::rotation::Turn;
use super::thread::{Activity, Thread};
use super::timeline::Switches;
use crate::model::Task;
use perfuse::system::{self, CodeMapping, TaskStat};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::time::{Duration, Instant};

/// For so long a program is expected to be loading its libraries.
const STARTING: Duration = Duration::from_millis(30);
/// After that, its mappings are read again once this many times as long has passed as the last reading took.
const MAPPING_PAUSES: u32 = 100;
const MAX_MAPPING_PAUSE: Duration = Duration::from_millis(200);

/// Why a process is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// It is a target that waits before its `exec`.
    Held,
    /// It is a target.
    Attached,
    /// Some of its threads are targets.
    ChosenThreads,
    /// It descends from a target.
    Born,
}

/// Where a program's code and stack begin, which tells it from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Placement {
    code: u64,
    stack: u64,
}

#[derive(Debug)]
pub(super) struct Program {
    placement: Placement,
    seen_at: Instant,
    /// `None` if it may not be traced.
    pub(super) memory: Option<File>,
    /// In order.
    mappings: Vec<CodeMapping>,
    mappings_read_at: Instant,
    mappings_pause: Duration,
}

impl Program {
    fn new(tid: u32, stat: &TaskStat) -> Self {
        let now = Instant::now();
        let memory = File::options().read(true).write(true).open(format!("/proc/{tid}/task/{tid}/mem")).ok();
        Self {
            placement: Placement::of(stat),
            seen_at: now,
            memory,
            mappings: Vec::new(),
            mappings_read_at: now,
            mappings_pause: Duration::ZERO,
        }
    }

    pub(super) fn maps(&self, address: u64) -> bool {
        let next = self.mappings.partition_point(|mapping| mapping.end <= address);
        self.mappings.get(next).is_some_and(|mapping| mapping.start <= address)
    }

    pub(super) fn vdso(&self) -> Option<Range<u64>> {
        self.mappings.iter().rfind(|mapping| mapping.path == b"[vdso]").map(|mapping| mapping.start..mapping.end)
    }

    /// The calls of a 32-bit program could not be repaired.
    pub(super) fn may_be_stopped(&self) -> bool {
        self.memory.is_some() && self.placement.stack > u32::MAX.into()
    }

    pub(super) fn read_mappings(&mut self, pid: u32, output: &mut Output) {
        let start = Instant::now();
        let Some(mappings) = system::code_mappings(pid).ok().filter(|mappings| !mappings.is_empty()) else { return };
        for mapping in &mappings {
            let known = self.mappings.binary_search_by_key(&mapping.start, |known| known.start);
            if !known.is_ok_and(|index| self.mappings[index] == *mapping) {
                output.mapped(pid, mapping);
            }
        }
        self.mappings = mappings;
        if self.seen_at.elapsed() > STARTING {
            self.mappings_read_at = start;
            self.mappings_pause = (start.elapsed() * MAPPING_PAUSES).min(MAX_MAPPING_PAUSE);
        }
    }

    pub(super) fn read_mappings_if_due(&mut self, pid: u32, turn: Turn, output: &mut Output) {
        if self.mappings_read_at.elapsed() >= turn.stretch(self.mappings_pause) {
            self.read_mappings(pid, output);
        }
    }
}

impl Placement {
    fn of(stat: &TaskStat) -> Self {
        Self { code: stat.code_start, stack: stat.stack_start }
    }
}

/// What one look at the threads is for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Look {
    /// Nanoseconds of CPU time between two samples.
    pub(super) period: u64,
    pub(super) is_enabled: bool,
    pub(super) turn: Turn,
}

/// A thread that has run, or is owed a sample.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) task: Task,
    pub(super) is_due: bool,
}

#[derive(Debug)]
pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) parent: u32,
    /// It tells the process from a later one with the same id.
    pub(super) started: u64,
    pub(super) origin: Origin,
    /// It was cloned so as not to signal its end, as sanitizers and crash reporters do for a child that traces them.
    pub(super) may_trace_parent: bool,
    /// None are left once it has ended.
    pub(super) threads: FxHashMap<u32, Thread>,
    /// Threads that are known only by their ids, until their turn comes.
    pub(super) unmet: Vec<u32>,
    pub(super) program: Option<Program>,
    /// How far its CPU clock was ahead of its threads' accounts when those were all read.
    clock_lead: Option<i64>,
    /// What its ended threads have run while sampling was on.
    counted: u64,
}

impl Process {
    pub(super) fn new(pid: u32, stat: &TaskStat, origin: Origin) -> Self {
        let is_running = matches!(origin, Origin::Attached | Origin::ChosenThreads);
        Self {
            pid,
            parent: stat.parent,
            started: stat.started,
            origin,
            may_trace_parent: stat.exit_signal == 0,
            threads: FxHashMap::default(),
            unmet: Vec::new(),
            program: (is_running && stat.code_start != 0).then(|| Program::new(pid, stat)),
            clock_lead: None,
            counted: 0,
        }
    }

    pub(super) fn counted(&self) -> u64 {
        self.counted + self.threads.values().map(|thread| thread.counted).sum::<u64>()
    }

    pub(super) fn add_thread(&mut self, tid: u32, output: &mut Output) {
        let task = Task { pid: self.pid, tid };
        let mut thread = match Thread::new(task, output.clock.now()) {
            Ok(thread) => thread,
            Err(error) if error.kind() == ErrorKind::NotFound || !system::is_alive(tid) => return,
            Err(_) => return output.left_out(&system::thread_name_bytes(tid).unwrap_or_default()),
        };
        output.born(task, if tid == self.pid { self.parent } else { self.pid });
        thread.follow_name(output);
        self.threads.insert(tid, thread);
    }

    pub(super) fn end_thread(&mut self, tid: u32, output: &mut Output) {
        let Some(thread) = self.threads.remove(&tid) else { return };
        self.counted += thread.counted;
        // A wait counts only once it is over.
        output.switched(thread.task, 0, Switches { returned: Some(output.clock.now()), ..Switches::default() }, None);
        output.ended(thread.task, self.parent);
        if self.threads.is_empty() && self.unmet.is_empty() {
            self.program = None;
        }
    }

    /// Reads the accounts of the threads that are likely to run, and of the others if the process's clock shows that one has.
    pub(super) fn look(&mut self, look: Look, output: &mut Output, found: &mut Vec<Candidate>) {
        let Look { period, is_enabled, turn } = look;
        let met: Vec<_> = self.unmet.extract_if(.., |tid| turn.includes(*tid)).collect();
        for tid in met {
            if !self.threads.contains_key(&tid) {
                self.add_thread(tid, output);
            }
        }
        let now = Instant::now();
        let clock = (self.threads.len() > 1 && turn.is_of_all()).then(|| calls::cpu_time_of(self.pid)).flatten();
        let lead = |threads: &FxHashMap<u32, Thread>| {
            Some(clock? as i64 - threads.values().map(|thread| thread.usage.cpu_time as i64).sum::<i64>())
        };
        let mut ended = Vec::new();
        let mut look = |thread: &mut Thread| match thread.look(is_enabled) {
            Activity::Ended => ended.push(thread.task.tid),
            Activity::Ran { unaccounted } => {
                found.push(Candidate { task: thread.task, is_due: thread.is_due(period, unaccounted) });
            }
            Activity::None if !thread.is_blocked => {
                found.push(Candidate { task: thread.task, is_due: thread.is_due(period, 0) });
            }
            Activity::None => {}
        };
        let mut unlikely = Vec::new();
        for thread in self.threads.values_mut().filter(|thread| turn.includes(thread.task.tid)) {
            if thread.has_run_recently(now) || thread.is_due(period, 0) {
                look(thread);
            } else {
                unlikely.push(thread.task.tid);
            }
        }
        if lead(&self.threads).zip(self.clock_lead).is_none_or(|(lead, known)| lead > known) {
            unlikely.iter().for_each(|tid| self.threads.get_mut(tid).into_iter().for_each(&mut look));
            self.clock_lead = lead(&self.threads);
        }
        ended.into_iter().for_each(|tid| self.end_thread(tid, output));
    }

    /// Notices an `exec` by the `stat` of one of its threads. There is no program while one is being loaded or has ended.
    pub(super) fn follow_program(&mut self, tid: u32, stat: &TaskStat, output: &mut Output) -> Option<&mut Program> {
        if stat.code_start == 0 || (self.origin == Origin::Held && tid == self.pid && stat.is_only_forked) {
            return None;
        }
        if self.program.as_ref().is_none_or(|program| program.placement != Placement::of(stat)) {
            let name = system::thread_name_bytes(self.pid)?;
            output.executed(self.pid, &name);
            self.threads.get_mut(&self.pid).into_iter().for_each(|leader| leader.name.clone_from(&name));
            self.program.insert(Program::new(tid, stat)).read_mappings(self.pid, output);
        }
        self.program.as_mut()
    }
}
