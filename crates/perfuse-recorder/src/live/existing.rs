//! Records for what was there before the events were opened, of which the kernel says nothing.

use super::partial::Partial;
use crate::model::Task;
use perfuse::Target;
use perfuse::system::{self, CodeMapping, KernelModule, KernelSymbol, TaskStat};
use perfuse_records::{Comm, CpuMode, FileId, Mmap, Record};
use std::collections::{BTreeMap, BTreeSet};
use std::io;

/// The process id of the kernel's own mappings.
const KERNEL_PID: u32 = u32::MAX;
const KERNEL_NAME: &str = "[kernel.kallsyms]";

/// The targets as they were just after the events were opened. It is read at once, as threads may end at any time.
#[derive(Debug)]
pub(super) struct Snapshot {
    held_children: Vec<u32>,
    processes: Vec<Process>,
}

#[derive(Debug)]
struct Process {
    pid: u32,
    parent: u32,
    /// The main thread is the first.
    threads: Vec<Thread>,
    /// `None` if they may not be read.
    mappings: Option<Vec<CodeMapping>>,
}

#[derive(Debug)]
struct Thread {
    tid: u32,
    name: Vec<u8>,
    is_sampled: bool,
}

impl Snapshot {
    pub(super) fn take(targets: &[Target], excepted: &[u32], partial: Option<&Partial>) -> Self {
        let has_events = |tid| !excepted.contains(&tid) && partial.is_none_or(|partial| partial.includes(tid));
        let held = |target: &Target| if let Target::Child(pid) = *target { Some(pid) } else { None };
        let read = |(pid, threads)| Process::read(pid, &threads, has_events);
        Self {
            held_children: targets.iter().filter_map(held).collect(),
            processes: running_threads(targets).into_iter().filter_map(read).collect(),
        }
    }

    pub(super) fn describe(&self, mut emit: impl FnMut(&Record) -> io::Result<()>) -> io::Result<()> {
        for &pid in &self.held_children {
            // Events start in the middle of the `exec`, a moment before the kernel reports the program's name.
            emit(&Record::Comm(Comm::new(pid, pid, b"perfuse-exec")))?;
        }
        self.processes.iter().try_for_each(|process| process.describe(&mut emit))
    }

    pub(super) fn sampled_threads(&self) -> impl Iterator<Item = Task> {
        self.processes.iter().flat_map(|process| {
            let sampled = process.threads.iter().filter(|thread| thread.is_sampled);
            sampled.map(|thread| Task { pid: process.pid, tid: thread.tid })
        })
    }

    /// The number of processes whose mappings may not be read.
    pub(super) fn hidden(&self) -> u64 {
        self.processes.iter().filter(|process| process.mappings.is_none()).count() as u64
    }
}

/// The threads among the targets that run already, by process.
fn running_threads(targets: &[Target]) -> BTreeMap<u32, BTreeSet<u32>> {
    let all_of = |pid| system::threads(pid).unwrap_or_default().into_iter().map(move |tid| Task { pid, tid });
    let only = |tid| system::process_of(tid).map(|pid| Task { pid, tid });
    let mut tasks = Vec::new();
    for target in targets {
        match *target {
            Target::Child(_) => {}
            Target::ThisThread => tasks.extend(only(system::thread_id())),
            Target::Thread(tid) => tasks.extend(only(tid)),
            Target::ThisProcess => tasks.extend(all_of(std::process::id())),
            Target::Process(pid) => tasks.extend(all_of(pid)),
            // Any process may be moved into a cgroup later.
            _ => {
                tasks = system::processes().into_iter().flat_map(all_of).collect();
                break;
            }
        }
    }
    let mut by_process = BTreeMap::<_, BTreeSet<_>>::new();
    for task in tasks {
        by_process.entry(task.pid).or_default().insert(task.tid);
    }
    by_process
}

impl Process {
    fn read(pid: u32, chosen: &BTreeSet<u32>, has_events: impl Fn(u32) -> bool) -> Option<Self> {
        let parent = TaskStat::read(pid)?.parent;
        let thread = |tid| {
            // Only a main thread stays listed after its end.
            let is_sampled = chosen.contains(&tid) && has_events(tid) && (tid != pid || system::is_alive(tid));
            Some(Thread { tid, name: system::thread_name_bytes(tid)?, is_sampled })
        };
        let others = chosen.iter().copied().filter(|&tid| tid != pid);
        let threads = [pid].into_iter().chain(others).filter_map(thread).collect();
        let mappings = match system::code_mappings(pid) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            mappings => Some(mappings.unwrap_or_default()),
        };
        Some(Self { pid, parent, threads, mappings })
    }

    fn describe(&self, mut emit: impl FnMut(&Record) -> io::Result<()>) -> io::Result<()> {
        let mut fork = perfuse_records::Task::new(self.pid, self.pid, self.parent);
        fork.synthesized = true;
        emit(&Record::Fork(fork))?;
        for thread in &self.threads {
            emit(&Record::Comm(Comm::new(self.pid, thread.tid, &thread.name)))?;
        }
        self.mappings.iter().flatten().try_for_each(|mapping| emit(&record_of(self.pid, mapping)))
    }
}

pub(super) fn record_of(pid: u32, mapping: &CodeMapping) -> Record<'_> {
    let mut record = Mmap::new(pid, mapping.start, mapping.end.saturating_sub(mapping.start), &mapping.path);
    record.offset = mapping.offset;
    record.protection = mapping.protection;
    record.flags = mapping.flags;
    record.file = FileId::Inode { major: mapping.major, minor: mapping.minor, inode: mapping.inode, generation: 0 };
    Record::Mmap(record)
}

/// Where the kernel's code is.
#[derive(Debug)]
pub(super) struct Kernel {
    text: KernelSymbol,
    modules: Vec<KernelModule>,
}

impl Kernel {
    /// `None` if this user may not know.
    pub(super) fn find() -> Option<Self> {
        Some(Self { text: system::kernel_text()?, modules: system::kernel_modules() })
    }

    pub(super) fn describe_text(&self, emit: impl FnOnce(&Record) -> io::Result<()>) -> io::Result<()> {
        let start = self.text.address;
        let end = self.modules.iter().map(|module| module.address).find(|&address| address > start).unwrap_or(u64::MAX);
        let name = format!("{KERNEL_NAME}{}", self.text.name);
        let mut record = kernel_mapping(start, end - start, &name);
        // From the address of the symbol, perf works out where the kernel was loaded.
        record.offset = start;
        emit(&Record::Mmap(record))
    }

    pub(super) fn describe_modules(&self, mut emit: impl FnMut(&Record) -> io::Result<()>) -> io::Result<()> {
        self.modules.iter().try_for_each(|module| {
            emit(&Record::Mmap(kernel_mapping(module.address, module.size, &format!("[{}]", module.name))))
        })
    }
}

fn kernel_mapping(address: u64, length: u64, name: &str) -> Mmap<'_> {
    let mut record = Mmap::new(KERNEL_PID, address, length, name.as_bytes());
    record.tid = 0;
    record.cpu_mode = CpuMode::Kernel;
    record
}
