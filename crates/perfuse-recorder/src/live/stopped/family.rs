//! The targets, with the threads and processes that they start.

use super::newcomers::Newcomers;
use super::output::Output;
use super::process::{Origin, Process};
use super::request;
use super::rotation::Turn;
use super::thread::Thread;
use crate::model::Task;
use perfuse::Target;
use perfuse::system::{self, TaskStat};
use rustc_hash::FxHashMap;
use rustix::process::{getpid, set_child_subreaper};
use std::time::{Duration, Instant};

/// How often to make up for what the quick looks miss.
const SWEEP_PERIOD: Duration = Duration::from_millis(100);

/// While it exists, a descendant whose parent ends becomes a child of this process. Nothing else would tell that it is a
/// descendant, to us or to the kernel's check of who may trace it.
#[derive(Debug)]
struct Subreaper;

impl Subreaper {
    fn new() -> Option<Self> {
        set_child_subreaper(Some(getpid())).ok().map(|()| Self)
    }
}

impl Drop for Subreaper {
    fn drop(&mut self) {
        _ = set_child_subreaper(None);
    }
}

#[derive(Debug)]
pub(super) struct Family {
    /// Those that have ended stay until they have been waited for.
    pub(super) processes: FxHashMap<u32, Process>,
    excepted: Vec<u32>,
    newcomers: Newcomers,
    /// An id is given out a moment before its task appears, so these are tried once more.
    unborn: Vec<u32>,
    subreaper: Option<Subreaper>,
    swept_at: Instant,
    /// Tasks have been born since then that only a sweep will find.
    has_skipped_births: bool,
    /// What the processes that are gone have run while sampling was on.
    counted: u64,
}

impl Family {
    pub(super) fn new(targets: &[Target], excepted: &[u32], time: u64) -> Self {
        let mut family = Self {
            processes: FxHashMap::default(),
            excepted: excepted.into(),
            newcomers: Newcomers::new(),
            unborn: Vec::new(),
            subreaper: targets.iter().any(|target| matches!(target, Target::Child(_))).then(Subreaper::new).flatten(),
            swept_at: Instant::now(),
            has_skipped_births: false,
            counted: 0,
        };
        for target in targets {
            family.add_target(target, time);
        }
        family
    }

    fn add_target(&mut self, target: &Target, time: u64) -> Option<()> {
        let (pid, tids, origin) = match *target {
            Target::Child(pid) => (pid, vec![pid], Origin::Held),
            Target::Process(pid) => (pid, system::threads(pid).ok()?, Origin::Attached),
            Target::Thread(tid) => (system::process_of(tid)?, vec![tid], Origin::ChosenThreads),
            _ => return None,
        };
        let stat = TaskStat::read(pid)?;
        let process = self.processes.entry(pid).or_insert_with(|| Process::new(pid, &stat, origin));
        if origin != Origin::ChosenThreads {
            process.origin = origin;
        }
        for tid in tids.into_iter().filter(|tid| !self.excepted.contains(tid)) {
            // One that lives on is tried again at the next sweep.
            if let Ok(mut thread) = Thread::new(Task { pid, tid }, time) {
                thread.start_afresh(time);
                process.threads.insert(tid, thread);
            }
        }
        Some(())
    }

    pub(super) fn has_ended(&self) -> bool {
        self.processes.values().all(|process| process.threads.is_empty() && process.unmet.is_empty())
    }

    pub(super) fn counted(&self) -> u64 {
        self.counted + self.processes.values().map(Process::counted).sum::<u64>()
    }

    pub(super) fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.processes.values().flat_map(|process| process.threads.values())
    }

    /// How many threads are not known to be blocked.
    pub(super) fn runnable(&self) -> usize {
        let unmet: usize = self.processes.values().map(|process| process.unmet.len()).sum();
        unmet + self.threads().filter(|thread| !thread.is_blocked).count()
    }

    pub(super) fn thread(&mut self, task: Task) -> Option<&mut Thread> {
        self.processes.get_mut(&task.pid)?.threads.get_mut(&task.tid)
    }

    /// Whether a child of the process may be about to trace it.
    pub(super) fn expects_tracer(&self, pid: u32) -> bool {
        self.processes.values().any(|child| child.may_trace_parent && child.parent == pid && !child.threads.is_empty())
    }

    /// The ids that the machine has given out since the last call.
    pub(super) fn births(&mut self) -> Vec<u32> {
        self.newcomers.by_id()
    }

    /// Finds the threads and processes that have been born. In a crowd that is left to the sweep, which costs less for each.
    pub(super) fn follow(&mut self, births: Vec<u32>, turn: Turn, output: &mut Output) {
        for id in std::mem::take(&mut self.unborn) {
            self.consider(id, output);
        }
        self.has_skipped_births |= !turn.is_of_all() && !births.is_empty();
        for id in births.into_iter().filter(|_| turn.is_of_all()) {
            if self.consider(id, output).is_none() {
                self.unborn.push(id);
            }
        }
        let pause = if self.has_skipped_births { SWEEP_PERIOD } else { turn.stretch(SWEEP_PERIOD) };
        if self.swept_at.elapsed() >= pause {
            self.has_skipped_births = false;
            self.swept_at = Instant::now();
            self.sweep(output);
        }
    }

    /// Follows a task if it is one of the family. `None` if there is no such task.
    fn consider(&mut self, id: u32, output: &mut Output) -> Option<()> {
        if self.processes.contains_key(&id) {
            return Some(());
        }
        let stat = TaskStat::read(id)?;
        let hands_down = |process: &&mut Process| process.origin != Origin::ChosenThreads;
        if stat.exit_signal == TaskStat::NO_LEADER {
            let process = self.processes.get_mut(&system::process_of(id)?).filter(hands_down);
            if let Some(process) =
                process.filter(|process| !process.threads.contains_key(&id) && !self.excepted.contains(&id))
            {
                process.add_thread(id, output);
            }
        } else if self.is_adopted(&stat) || self.processes.get_mut(&stat.parent).filter(hands_down).is_some() {
            let mut process = Process::new(id, &stat, Origin::Born);
            process.add_thread(id, output);
            self.processes.insert(id, process);
        }
        Some(())
    }

    fn is_adopted(&self, stat: &TaskStat) -> bool {
        self.subreaper.is_some() && stat.parent == std::process::id()
    }

    fn sweep(&mut self, output: &mut Output) {
        for pid in self.newcomers.by_listing() {
            self.consider(pid, output);
        }
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            self.sweep_process(pid, output);
        }
    }

    fn sweep_process(&mut self, pid: u32, output: &mut Output) {
        let stat = TaskStat::read(pid);
        let is_adopted = stat.is_some_and(|stat| self.is_adopted(&stat));
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let stat = stat.filter(|stat| stat.started == process.started);
        let mut living = stat.and_then(|_| system::threads(pid).ok()).unwrap_or_default();
        let is_zombie = stat.is_some_and(|stat| stat.state == b'Z');
        living.retain(|&tid| !(tid == pid && is_zombie || self.excepted.contains(&tid)));

        if process.origin != Origin::ChosenThreads {
            process.unmet = living.iter().copied().filter(|tid| !process.threads.contains_key(tid)).collect();
        }
        let ended: Vec<_> = process.threads.keys().copied().filter(|tid| living.binary_search(tid).is_err()).collect();
        ended.into_iter().for_each(|tid| process.end_thread(tid, output));
        if is_zombie && living.is_empty() && is_adopted && process.origin == Origin::Born {
            request::collect(pid);
        }
        if stat.is_none() {
            self.counted += process.counted();
            self.processes.remove(&pid);
        }
    }
}
