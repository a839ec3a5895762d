//! Following processes: their names, their forks and execs, and what they map.

mod maps;
mod module;
mod space;

pub use module::{Module, ModuleId, ModuleKind};
pub use space::{Location, Mapping, Space};

use crate::find::{Identity, Search, Sighting};
use crate::kernel::{self, KERNEL_PATH};
use perfuse_records::Record;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::sync::Arc;

/// How many ended threads are remembered. A thread is still sampled for a moment after its exit record.
const REMEMBERED: usize = 512;

/// The state of all processes at one point in a stream of records.
///
/// Feed it every record that is not a sample, in time order. It forgets processes some time after they end; modules
/// stay, so that a [`Location`] can be named at any later time.
#[derive(Debug)]
pub struct Tracker {
    search: Arc<Search>,
    processes: FxHashMap<u32, Process>,
    threads: FxHashMap<u32, Thread>,
    ended: VecDeque<u32>,
    kernel: Space,
    nothing: Space,
    modules: Vec<Module>,
    by_identity: FxHashMap<(Vec<u8>, Identity), ModuleId>,
    expected: FxHashMap<Vec<u8>, Vec<u8>>,
    /// A kernel symbol and the address that it had in the recording.
    kernel_anchor: Option<(Vec<u8>, u64)>,
    generations: u64,
    /// The time at which some process's JIT code next changes its meaning.
    next_reuse: u64,
}

#[derive(Debug)]
struct Process {
    space: Space,
    parent: Option<u32>,
    /// Differs between any two programs that have had this pid.
    life: u64,
    threads: usize,
    jit: Option<ModuleId>,
}

#[derive(Debug)]
struct Thread {
    pid: u32,
    comm: Option<Arc<str>>,
    has_ended: bool,
}

impl Tracker {
    /// A tracker that knows no process yet.
    pub fn new(search: Search) -> Self {
        let mut tracker = Self {
            search: Arc::new(search),
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            ended: VecDeque::new(),
            kernel: Space { generation: 1, elsewhere: ModuleId::KERNEL, ..Space::empty() },
            nothing: Space::empty(),
            modules: Vec::new(),
            by_identity: FxHashMap::default(),
            expected: FxHashMap::default(),
            kernel_anchor: None,
            generations: 1,
            next_reuse: u64::MAX,
        };
        tracker.module_for(ModuleKind::Unknown, b"[unknown]", Identity::Unknown, Sighting::default());
        tracker.module_for(ModuleKind::Kernel, KERNEL_PATH, Identity::Unknown, Sighting::default());
        tracker
    }

    /// Takes note of a record of a mapping, name, fork, exit or kernel symbol, and ignores any other.
    pub fn observe(&mut self, record: &Record<'_>) {
        match record {
            Record::Mmap(mmap) => self.map(mmap),
            Record::Ksymbol(symbol) => self.map_kernel_symbol(symbol),
            Record::Comm(comm) => {
                if comm.exec {
                    self.restart(comm.pid, Space::empty());
                }
                let thread = self.thread(comm.pid, comm.tid);
                thread.comm = Some(String::from_utf8_lossy(comm.name).into());
                // A thread that execs takes the place of the leader, whose exit has been reported.
                thread.has_ended &= !comm.exec;
            }
            Record::Fork(task) => {
                let comm = self.comm(task.parent_tid).cloned();
                if task.pid != task.parent_pid && task.pid == task.tid {
                    self.fork(task.parent_pid, task.pid, task.synthesized);
                }
                let thread = self.thread(task.pid, task.tid);
                thread.has_ended = false;
                if !task.synthesized || thread.comm.is_none() {
                    thread.comm = comm;
                }
            }
            Record::Exit(task) => self.end(task.tid),
            _ => {}
        }
    }

    /// States the build id that a recording's header gives for a path, `[kernel.kallsyms]` or `[vdso]`. A file with
    /// another is not used. An id in a mapping's own record comes first.
    pub fn expect_build_id(&mut self, path: &[u8], id: &[u8]) {
        if id.iter().all(|&byte| byte == 0) {
            return;
        }
        let path = maps::without_deleted(if path.starts_with(KERNEL_PATH) { KERNEL_PATH } else { path });
        for module in
            self.modules.iter_mut().filter(|module| module.path == path && module.identity.build_id().is_none())
        {
            module.expected = Some(Identity::BuildId(id.to_vec()));
            module.files.take();
        }
        self.expected.insert(path.to_vec(), id.to_vec());
    }

    /// States the time of the next sample, by `CLOCK_MONOTONIC`. Where a jitdump shows that several functions have
    /// had one address, this chooses among them; without it the last is taken.
    #[inline]
    pub fn advance(&mut self, time: u64) {
        if time >= self.next_reuse {
            self.pass_reuses(time);
        }
    }

    #[cold]
    fn pass_reuses(&mut self, time: u64) {
        self.next_reuse = u64::MAX;
        for space in self.processes.values_mut().map(|process| &mut process.space) {
            let Some(history) = &mut space.history else { continue };
            if history.now == u64::MAX || history.table.next_reuse(history.now) <= time {
                self.generations += 1;
                (history.now, space.generation) = (time, self.generations);
            }
            self.next_reuse = self.next_reuse.min(history.table.next_reuse(time));
        }
    }

    /// The name of a thread. That of a process is the name of the thread whose id is the pid.
    pub fn comm(&self, tid: u32) -> Option<&Arc<str>> {
        self.threads.get(&tid)?.comm.as_ref()
    }

    /// The process that forked this one.
    pub fn parent(&self, pid: u32) -> Option<u32> {
        self.processes.get(&pid)?.parent
    }

    /// What a process has mapped: nothing, if it is not known.
    #[inline]
    pub fn space(&self, pid: u32) -> &Space {
        self.processes.get(&pid).map_or(&self.nothing, |process| &process.space)
    }

    /// The kernel and its modules.
    #[inline]
    pub fn kernel(&self) -> &Space {
        &self.kernel
    }

    /// The module with this number; the unknown module if this tracker has no such number.
    #[inline]
    pub fn module(&self, id: ModuleId) -> &Module {
        self.modules.get(id.index()).unwrap_or(&self.modules[0])
    }

    /// All modules that have been mapped so far, by number.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = &Module> {
        self.modules.iter()
    }

    /// Closes the files, and frees the tables, of modules that no process maps any more. They are looked for again
    /// when needed, so name their locations first if the files may be deleted.
    pub fn close_unused_files(&mut self) {
        let mappings = self.processes.values().flat_map(|process| process.space.mappings.iter());
        let used: FxHashSet<_> = mappings.map(|mapping| mapping.module).collect();
        for module in self.modules.iter_mut().filter(|module| !used.contains(&module.id)) {
            module.files.take();
            module.jit.iter_mut().for_each(|jit| jit.close());
        }
    }

    pub(crate) fn search(&self) -> &Search {
        &self.search
    }

    pub(crate) fn kernel_anchor(&self) -> Option<(&[u8], u64)> {
        self.kernel_anchor.as_ref().map(|(name, address)| (&name[..], *address))
    }

    /// Whether the records come from the kernel that is running here.
    pub(crate) fn is_this_kernel(&self) -> bool {
        self.search.is_live
            || kernel::is_running(self.module(ModuleId::KERNEL).build_id(), self.search.kernel_release.as_deref())
    }

    /// Changes when the process execs or its pid is used again.
    pub(crate) fn life(&self, pid: u32) -> u64 {
        self.processes.get(&pid).map_or(0, |process| process.life)
    }

    fn next_generation(&mut self) -> u64 {
        self.generations += 1;
        self.generations
    }

    fn process(&mut self, pid: u32) -> &mut Process {
        let new = || Process { space: Space::empty(), parent: None, life: 0, threads: 0, jit: None };
        self.processes.entry(pid).or_insert_with(new)
    }

    fn thread(&mut self, pid: u32, tid: u32) -> &mut Thread {
        if self.threads.get(&tid).is_none_or(|thread| thread.pid != pid) {
            self.forget(tid);
            self.process(pid).threads += 1;
        }
        self.threads.entry(tid).or_insert(Thread { pid, comm: None, has_ended: false })
    }

    fn restart(&mut self, pid: u32, space: Space) {
        let life = self.next_generation();
        let process = self.process(pid);
        (process.space, process.life, process.jit) = (space, life, None);
    }

    /// A fork that was made up for a running process is followed by that process's own mappings.
    fn fork(&mut self, parent: u32, child: u32, is_made_up: bool) {
        if !is_made_up {
            self.restart(child, self.space(parent).clone());
            self.inherit_jit(parent, child);
        }
        self.process(child).parent = Some(parent);
    }

    fn end(&mut self, tid: u32) {
        let Some(thread) = self.threads.get_mut(&tid).filter(|thread| !thread.has_ended) else { return };
        thread.has_ended = true;
        self.ended.push_back(tid);
        if self.ended.len() > REMEMBERED
            && let Some(oldest) = self.ended.pop_front()
            && let Some(thread) = self.threads.get(&oldest).filter(|thread| thread.has_ended)
        {
            // The leader names its process for as long as another thread runs.
            let pid = thread.pid;
            if pid != oldest || self.processes.get(&pid).is_none_or(|process| process.threads == 1) {
                self.forget(oldest);
                let is_last = self.processes.get(&pid).is_some_and(|process| process.threads == 1);
                if is_last
                    && self.threads.get(&pid).is_some_and(|leader| leader.has_ended)
                    && !self.ended.contains(&pid)
                {
                    self.forget(pid);
                }
            }
        }
    }

    fn forget(&mut self, tid: u32) {
        let Some(Thread { pid, .. }) = self.threads.remove(&tid) else { return };
        let process = self.process(pid);
        process.threads = process.threads.saturating_sub(1);
        // With no leader on record there may be threads that we have not heard of.
        if process.threads == 0 && tid == pid {
            self.processes.remove(&pid);
        }
    }
}

#[cfg(test)]
mod tests;
