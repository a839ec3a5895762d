//! The processes and their threads.

use super::module::{Module, ModuleId, ModuleKind};
use super::space::{Mapping, Space};
use crate::find::{Identity, Search, Sighting};
use crate::kernel::{KERNEL_PATH, running};
use perfuse_records::{KsymbolKind, Record, Task};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::time::{ClockId, clock_gettime};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// Forks of forks inherit JIT code through this many generations.
const ANCESTORS: usize = 8;
/// A live record that seems to be older, in nanoseconds, has the time of another clock.
const MAX_AGE: i64 = 60_000_000_000;
/// How many ended threads are remembered. A thread is still sampled for a moment after its exit record.
pub(super) const REMEMBERED: usize = 512;

/// The state of all processes at one point in a stream of records.
///
/// Feed it every record that is not a sample, in time order. It forgets processes some time after they end; modules
/// keep their numbers, so that a [`Location`](crate::Location) can be named at any later time. Their files stay open until
/// they are [released](Self::release).
#[derive(Debug)]
pub struct Tracker {
    pub(super) search: Arc<Search>,
    pub(super) processes: FxHashMap<u32, Process>,
    pub(super) threads: FxHashMap<u32, Thread>,
    ended: VecDeque<u32>,
    pub(super) kernel: Space,
    /// The records that made the kernel's space, by address.
    pub(super) kernel_code: BTreeMap<u64, KernelCode>,
    nothing: Space,
    pub(super) modules: Vec<Module>,
    /// The latest module of each path and identity.
    pub(super) by_identity: FxHashMap<(Vec<u8>, Identity), ModuleId>,
    pub(super) origins: Vec<Arc<Origin>>,
    pub(super) origin_numbers: FxHashMap<Arc<Origin>, u32>,
    pub(super) expected: FxHashMap<Vec<u8>, Vec<u8>>,
    /// A kernel symbol and the address that it had in the recording.
    pub(super) kernel_anchor: Option<(Vec<u8>, u64)>,
    generations: u64,
    /// The paths of the modules whose frames a language's runtime has named.
    pub(crate) runtime_paths: FxHashSet<Vec<u8>>,
    /// The time at which some process's JIT code next changes its meaning.
    pub(super) next_reuse: u64,
}

#[derive(Debug)]
pub(super) struct Process {
    pub(super) space: Space,
    pub(super) parent: Option<u32>,
    pub(super) program: Program,
    /// Differs between any two programs that have had this pid.
    life: u64,
    threads: usize,
    pub(super) jitdump: Option<Mapping>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    /// The process was running before the records began.
    Unknown,
    /// It is the next file to be mapped.
    Next,
    Known(ModuleId),
}

#[derive(Debug)]
pub(super) struct Thread {
    pub(super) pid: u32,
    pub(super) comm: Option<Arc<str>>,
    pub(super) has_ended: bool,
}

/// What the record of a mapping says beside its addresses.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub(super) path: Box<[u8]>,
    pub(super) identity: Identity,
    pub(super) protection: u32,
    pub(super) flags: u32,
}

#[derive(Debug)]
pub(super) enum KernelCode {
    Mapped(Mapping),
    Symbol { length: u32, kind: KsymbolKind, module: ModuleId },
}

impl Tracker {
    /// A tracker that knows no process yet.
    pub fn new(search: Search) -> Self {
        let mut tracker = Self {
            search: Arc::new(search),
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            ended: VecDeque::new(),
            kernel: Space::kernel(),
            kernel_code: BTreeMap::new(),
            nothing: Space::empty(),
            origins: Vec::new(),
            origin_numbers: FxHashMap::default(),
            modules: Vec::new(),
            by_identity: FxHashMap::default(),
            expected: FxHashMap::default(),
            kernel_anchor: None,
            generations: 1,
            runtime_paths: FxHashSet::default(),
            next_reuse: u64::MAX,
        };
        tracker.module_for(ModuleKind::Unknown, b"[unknown]", Identity::Unknown, Sighting::default());
        tracker.module_for(ModuleKind::Kernel, KERNEL_PATH, Identity::Unknown, Sighting::default());
        tracker
    }

    /// Takes note of a record of a mapping, name, fork, exit or kernel symbol, and ignores any other.
    pub fn observe(&mut self, record: &Record<'_>) {
        match record {
            Record::Mmap(mmap) => self.map(mmap, 0),
            Record::Ksymbol(symbol) => self.map_kernel_symbol(symbol),
            Record::Comm(comm) => {
                if comm.exec {
                    self.exec(comm.pid);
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
            Record::Exit(task) => self.exit(task),
            _ => {}
        }
    }

    /// Like [`observe`](Self::observe), for a live record with its time by `CLOCK_MONOTONIC`. That shows if a file has been
    /// overwritten between its mapping and now.
    #[doc(hidden)]
    pub fn observe_at(&mut self, record: &Record<'_>, time: u64) {
        let Record::Mmap(mmap) = record else { return self.observe(record) };
        let now = clock_gettime(ClockId::Monotonic);
        let age = crate::files::nanoseconds(now.tv_sec, now.tv_nsec).saturating_sub_unsigned(time);
        self.map(mmap, if time != 0 && (0..MAX_AGE).contains(&age) { age } else { 0 });
    }

    /// States the build id that a recording's header gives for a path, `[kernel.kallsyms]` or `[vdso]`. A file with
    /// another is not used. An id in a mapping's own record comes first.
    pub fn expect_build_id(&mut self, path: &[u8], id: &[u8]) {
        if id.iter().all(|&byte| byte == 0) {
            return;
        }
        let path = without_deleted(if path.starts_with(KERNEL_PATH) { KERNEL_PATH } else { path });
        for module in self.modules.iter_mut().filter(|module| module.path == path) {
            module.expect_build_id(id);
        }
        self.expected.insert(path.to_vec(), id.to_vec());
    }

    /// States that a language's runtime names the frames of the module with this path, which then needs no perf map.
    #[doc(hidden)]
    pub fn add_runtime_path(&mut self, path: &[u8]) {
        self.runtime_paths.insert(path.to_vec());
    }

    /// States the time of the next sample, by `CLOCK_MONOTONIC`. Where a jitdump shows that several functions have
    /// had one address, this chooses among them; without it the last is taken.
    #[inline]
    #[doc(hidden)]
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
                history.now = time;
                space.generation = self.generations;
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

    /// The path of the program that a process runs, if its start, or that of the parent that it was forked from, is known.
    #[doc(hidden)]
    pub fn program(&self, pid: u32) -> Option<&[u8]> {
        match self.processes.get(&pid)?.program {
            Program::Known(module) => Some(self.module(module).path()),
            Program::Unknown | Program::Next => None,
        }
    }

    /// A number that changes when the process execs or its pid is used again. `None` once it has been forgotten.
    #[doc(hidden)]
    pub fn life(&self, pid: u32) -> Option<u64> {
        self.processes.get(&pid).map(|process| process.life)
    }

    /// Whether the process is known, and not all its threads have ended.
    #[doc(hidden)]
    pub fn is_alive(&self, pid: u32) -> bool {
        self.processes.get(&pid).is_some_and(|process| {
            let has_other_thread = || self.threads.values().any(|thread| thread.pid == pid && !thread.has_ended);
            !self.has_leader_ended(pid) || process.threads > 1 && has_other_thread()
        })
    }

    pub(super) fn living_processes(&self) -> impl Iterator<Item = (u32, &Process)> {
        let running: FxHashSet<_> =
            self.threads.values().filter(|thread| !thread.has_ended).map(|thread| thread.pid).collect();
        let all = self.processes.iter().map(|(&pid, process)| (pid, process));
        all.filter(move |&(pid, _)| running.contains(&pid) || !self.has_leader_ended(pid))
    }

    fn has_leader_ended(&self, pid: u32) -> bool {
        self.threads.get(&pid).is_some_and(|leader| leader.has_ended)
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

    /// A JIT module, then those that it has inherited code from.
    pub(crate) fn jit_lineage(&self, id: ModuleId) -> impl Iterator<Item = &Module> {
        std::iter::successors(Some(self.module(id)), |module| Some(self.module(module.jit_parent?))).take(ANCESTORS)
    }

    pub(crate) fn search(&self) -> &Search {
        &self.search
    }

    pub(crate) fn kernel_anchor(&self) -> Option<(&[u8], u64)> {
        self.kernel_anchor.as_ref().map(|(name, address)| (&name[..], *address))
    }

    /// Whether the records come from the kernel that is running here.
    pub(crate) fn is_this_kernel(&self) -> bool {
        let build_id = self.module(ModuleId::KERNEL).build_id();
        self.search.is_live()
            || self.search.opens_files() && running::is_running(build_id, self.search.kernel_release.as_deref())
    }

    pub(super) fn next_generation(&mut self) -> u64 {
        self.generations += 1;
        self.generations
    }

    pub(super) fn process(&mut self, pid: u32) -> &mut Process {
        self.processes.entry(pid).or_insert_with(|| Process {
            space: Space::empty(),
            parent: None,
            program: Program::Unknown,
            life: 0,
            threads: 0,
            jitdump: None,
        })
    }

    fn thread(&mut self, pid: u32, tid: u32) -> &mut Thread {
        if self.threads.get(&tid).is_none_or(|thread| thread.pid != pid) {
            self.forget(tid);
            self.process(pid).threads += 1;
        }
        self.threads.entry(tid).or_insert(Thread { pid, comm: None, has_ended: false })
    }

    fn restart(&mut self, pid: u32, space: Space, program: Program) {
        let life = self.next_generation();
        let process = self.process(pid);
        *process = Process { space, program, life, jitdump: None, ..*process };
    }

    fn exec(&mut self, pid: u32) {
        self.restart(pid, Space::empty(), Program::Next);
        // A thread that execs takes the leader's id, and its own gets no exit record.
        if self.process(pid).threads > 1 {
            let others = self.threads.iter().filter(|&(&tid, thread)| thread.pid == pid && tid != pid);
            let others: Vec<_> = others.map(|(&tid, _)| tid).collect();
            for tid in others {
                self.end(tid);
            }
        }
    }

    /// A fork that was made up for a running process is followed by that process's own mappings.
    fn fork(&mut self, parent: u32, child: u32, is_made_up: bool) {
        if !is_made_up {
            let program = self.processes.get(&parent).map_or(Program::Unknown, |process| process.program);
            self.restart(child, self.space(parent).clone(), program);
            self.inherit_jit(parent, child);
        } else if self.process(child).program == Program::Unknown {
            self.process(child).program = Program::Next;
        }
        self.process(child).parent = Some(parent);
    }

    fn exit(&mut self, task: &Task) {
        // A process that we know only by its mappings ends too.
        if task.tid == task.pid && self.processes.contains_key(&task.pid) {
            self.thread(task.pid, task.tid);
        }
        self.end(task.tid);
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

pub(super) fn without_deleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}
