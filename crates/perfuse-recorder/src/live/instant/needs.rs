//! Which processes need more than their samples, and copying that.

use super::deep::{DeepStack, LastNeeded};
use super::{calls, lock};
use crate::model::Task;
use crate::runtimes::{Memory, Probe};
use crate::stages::Capture;
use perfuse_stacks::{GoScheduler, MachineFrame, Region};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Of one process.
const MAX_STACKS: usize = 1024;
/// Buffers that are kept for the next copy, as fresh memory takes longer to fault in than to fill.
const MAX_SPARES: usize = 16;
const MIN_SPARE_BYTES: usize = 16 << 10;

type Processes = FxHashMap<u32, Process>;

/// The pipeline keeps it up to date, and whoever holds a thread still asks it for a [`Capture`].
///
/// A reader that waits for a lock gives the CPU back to the thread that it is reading. So the table is locked for writing
/// only when it changes, which is seldom.
#[derive(Debug, Default)]
pub(in crate::live) struct Needs {
    processes: RwLock<Processes>,
    is_in_lull: AtomicBool,
    spares: Mutex<Vec<Vec<u8>>>,
}

/// When readers are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    None,
    /// Only for deep stacks, and none has been sampled for a while.
    Later,
    Now,
}

#[derive(Debug, Default)]
struct Process {
    probe: Option<Arc<dyn Probe>>,
    stacks: Vec<DeepStack>,
    go_threads: FxHashMap<u32, GoThread>,
    is_unreadable: bool,
}

/// A thread whose Go scheduler has been seen to grow a goroutine's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct GoThread {
    scheduler: GoScheduler,
    needed: LastNeeded,
}

impl Process {
    fn has_need(&self) -> bool {
        self.probe.is_some() || self.stack_needs().any(LastNeeded::ever)
    }

    fn stack_needs(&self) -> impl Iterator<Item = LastNeeded> {
        self.stacks.iter().map(DeepStack::needed).chain(self.go_threads.values().map(|thread| thread.needed))
    }

    fn stack_at(&self, sp: u64) -> Option<usize> {
        let serving = self.stacks.iter().enumerate().filter(|(_, stack)| stack.serves(sp));
        serving.min_by_key(|(_, stack)| stack.end()).map(|(index, _)| index)
    }
}

impl Needs {
    fn read(&self) -> RwLockReadGuard<'_, Processes> {
        self.processes.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Processes> {
        self.processes.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn demand(&self) -> Demand {
        let processes = self.read();
        let has_runtime = |process: &Process| process.probe.is_some() || !process.go_threads.is_empty();
        if !processes.values().any(Process::has_need) {
            Demand::None
        } else if self.is_in_lull.load(Ordering::Relaxed) && !processes.values().any(has_runtime) {
            Demand::Later
        } else {
            Demand::Now
        }
    }

    pub(in crate::live) fn set_lull(&self, is_on: bool) {
        self.is_in_lull.store(is_on, Ordering::Relaxed);
    }

    pub(in crate::live) fn includes(&self, pid: u32) -> bool {
        self.read().get(&pid).is_some_and(Process::has_need)
    }

    pub(in crate::live) fn set_probe(&self, pid: u32, probe: Arc<dyn Probe>) {
        if self.read().get(&pid).is_none_or(|process| process.probe.is_none()) {
            self.write().entry(pid).or_default().probe = Some(probe);
        }
    }

    /// The process has ended, or runs another program.
    pub(in crate::live) fn forget(&self, pid: u32) {
        if self.read().contains_key(&pid) {
            // It is dropped once the lock is free.
            let _process = self.write().remove(&pid);
        }
    }

    pub(super) fn forget_shallow_stacks(&self) {
        if self.read().values().flat_map(Process::stack_needs).any(LastNeeded::has_lapsed) {
            for process in self.write().values_mut() {
                process.stacks.retain(|stack| !stack.needed().has_lapsed());
                process.go_threads.retain(|_, thread| !thread.needed.has_lapsed());
            }
        }
    }

    /// Learns from a sample whose stack went beyond its dump and its capture.
    pub(in crate::live) fn was_cut(&self, task: Task, dump: Range<u64>, capture: Option<&Capture>) {
        let is_settled = |process: &Process| {
            process.is_unreadable || process.stacks.len() >= MAX_STACKS || process.stack_at(dump.start).is_some()
        };
        if !self.read().get(&task.pid).is_some_and(is_settled) {
            self.add_stack(task, dump.start);
        }
        let last = capture.and_then(|capture| capture.beyond.last());
        let copied_to = last.map_or(dump.end, |region| region.address + region.bytes.len() as u64);
        self.update(task.pid, dump.start, |stack| stack.was_cut(&dump, copied_to));
    }

    /// Learns from a sample that reached its root by way of its capture.
    pub(in crate::live) fn was_whole(&self, pid: u32, sp: u64, frames: &[MachineFrame]) {
        self.update(pid, sp, |stack| stack.was_whole(frames));
    }

    /// Learns from a sample whose callers are on the stack of a goroutine.
    pub(in crate::live) fn grew_go_stack(&self, task: Task, scheduler: GoScheduler) {
        let old = self.read().get(&task.pid).and_then(|process| process.go_threads.get(&task.tid).copied());
        let mut new = GoThread { scheduler, needed: old.map(|thread| thread.needed).unwrap_or_default() };
        new.needed.renew();
        if old != Some(new) && Memory::open(task.tid).is_ok() {
            self.write().entry(task.pid).or_default().go_threads.insert(task.tid, new);
        }
    }

    fn add_stack(&self, task: Task, sp: u64) {
        match Memory::open(task.tid) {
            Ok(_) => {
                let stack = DeepStack::find(task.tid, sp);
                self.write().entry(task.pid).or_default().stacks.extend(stack);
            }
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                self.write().entry(task.pid).or_default().is_unreadable = true;
            }
            // The thread has ended.
            Err(_) => {}
        }
    }

    fn update(&self, pid: u32, sp: u64, change: impl FnOnce(&mut DeepStack)) {
        let find = |process: &Process| Some(process.stacks[process.stack_at(sp)?].clone());
        let Some(old) = self.read().get(&pid).and_then(find) else { return };
        let mut new = old.clone();
        change(&mut new);
        if new != old
            && let Some(process) = self.write().get_mut(&pid)
            && let Some(stack) = process.stacks.iter_mut().find(|stack| **stack == old)
        {
            *stack = new;
        }
    }

    /// Reads what a sample needs besides its dump, if anything. The thread must not run meanwhile.
    pub(in crate::live) fn capture(&self, task: Task, sp: u64, dump_bytes: usize) -> Option<Capture> {
        let processes = self.read();
        let process = processes.get(&task.pid)?;
        let probe = process.probe.clone();
        let dump = sp..sp.saturating_add(dump_bytes as u64);
        let parts = process.stack_at(sp).map(|index| process.stacks[index].parts(&dump)).unwrap_or_default();
        let scheduler = process.go_threads.get(&task.tid).map(|thread| thread.scheduler);
        drop(processes);

        let mut words = Vec::new();
        let probed = probe.is_some_and(|probe| probe.read(task.tid, sp, &mut words)).then_some(words);
        let beyond: Vec<_> = match scheduler.filter(|scheduler| scheduler.runs_at(sp)) {
            Some(scheduler) => scheduler.copy_goroutine(|part| self.copy(task.tid, part)),
            None => parts.into_iter().map(|part| self.copy(task.tid, part)).collect(),
        };
        (probed.is_some() || !beyond.is_empty()).then_some(Capture { beyond, probed })
    }

    fn copy(&self, tid: u32, part: Range<u64>) -> Region {
        let length = (part.end - part.start) as usize;
        let spare = || self.spares.try_lock().ok()?.pop();
        let mut bytes = if length >= MIN_SPARE_BYTES { spare().unwrap_or_default() } else { Vec::new() };
        calls::read_memory(tid, part.start, length, &mut bytes);
        Region { address: part.start, bytes }
    }

    /// Takes back the memory of a capture.
    pub(in crate::live) fn recycle(&self, capture: Capture) {
        for region in capture.beyond.into_iter().filter(|region| region.bytes.capacity() >= MIN_SPARE_BYTES) {
            let mut spares = lock(&self.spares);
            if spares.len() < MAX_SPARES {
                spares.push(region.bytes);
            }
        }
    }
}
