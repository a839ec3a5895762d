//! The tracker's state as records, with which a file that starts in mid-recording must begin.

use super::maps::is_anonymous;
use super::module::ModuleKind;
use super::space::Mapping;
use super::tracker::{KernelCode, Process, Program, Thread, Tracker};
use perfuse_records::{Comm, CpuMode, FileId, Ksymbol, Mmap, Record, Task};
use std::collections::BTreeMap;
use std::io;

impl Tracker {
    /// Gives records that bring another reader to the same state: the kernel's code, and the living processes with their
    /// threads and executable mappings.
    ///
    /// # Errors
    /// The first that `emit` returns.
    #[doc(hidden)]
    pub fn describe(&self, mut emit: impl FnMut(&Record<'_>) -> io::Result<()>) -> io::Result<()> {
        for (&address, code) in &self.kernel_code {
            emit(&match code {
                KernelCode::Mapped(mapping) => {
                    let mut mmap = self.record_of(u32::MAX, mapping);
                    mmap.tid = 0;
                    mmap.cpu_mode = CpuMode::Kernel;
                    Record::Mmap(mmap)
                }
                KernelCode::Symbol { length, kind, module } => {
                    Record::Ksymbol(Ksymbol::new(address, *length, *kind, self.module(*module).path()))
                }
            })?;
        }
        let mut living: BTreeMap<u32, BTreeMap<u32, &Thread>> =
            self.living_processes().map(|(pid, _)| (pid, BTreeMap::new())).collect();
        for (&tid, thread) in self.threads.iter().filter(|&(&tid, thread)| !thread.has_ended || tid == thread.pid) {
            if let Some(threads) = living.get_mut(&thread.pid) {
                threads.insert(tid, thread);
            }
        }
        living.iter().try_for_each(|(&pid, threads)| self.describe_process(pid, threads, &mut emit))
    }

    fn describe_process(
        &self,
        pid: u32,
        threads: &BTreeMap<u32, &Thread>,
        emit: &mut impl FnMut(&Record<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Process { space, parent, program, jitdump, .. } = &self.processes[&pid];
        if let Some(parent) = *parent {
            let mut fork = Task::new(pid, pid, parent);
            fork.synthesized = true;
            emit(&Record::Fork(fork))?;
        }
        let leader = threads.get_key_value(&pid);
        for (&tid, thread) in leader.into_iter().chain(threads.iter().filter(|&(&tid, _)| tid != pid)) {
            let Some(name) = &thread.comm else { continue };
            let mut comm = Comm::new(pid, tid, name.as_bytes());
            // Either this or the fork says that the next file is the program.
            comm.exec = tid == pid && parent.is_none() && *program != Program::Unknown;
            emit(&Record::Comm(comm))?;
        }
        let mut mappings: Vec<_> = space.all().chain(*jitdump).collect();
        mappings.sort_by_key(|mapping| *program != Program::Known(mapping.module));
        for mapping in mappings {
            emit(&Record::Mmap(self.record_of(pid, &mapping)))?;
        }
        if leader.is_some_and(|(_, leader)| leader.has_ended) {
            emit(&Record::Exit(Task::new(pid, pid, parent.unwrap_or(0))))?;
        }
        Ok(())
    }

    fn record_of(&self, pid: u32, mapping: &Mapping) -> Mmap<'_> {
        let origin = &self.origins[mapping.origin as usize];
        let mut mmap = Mmap::new(pid, mapping.start, mapping.end - mapping.start, &origin.path);
        mmap.offset = mapping.offset;
        mmap.protection = origin.protection;
        mmap.flags = origin.flags;
        mmap.file = match origin.identity.file_id() {
            // Only the older form of the record, which has no protection, has no inode either.
            FileId::Unknown if origin.protection != 0 => FileId::Inode { major: 0, minor: 0, inode: 0, generation: 0 },
            file => file,
        };
        mmap
    }

    /// The record to store in place of one that has just been observed live, if it needs to differ.
    ///
    /// The kernel gives a file the same id after it has been overwritten in place. Each new content gets a generation of
    /// its own here, so that the reader of a recording keeps them apart as this tracker does.
    /// So does each library in an archive. Code that was moved to anonymous memory is stored as its file's.
    #[doc(hidden)]
    pub fn amended<'a>(&'a self, mmap: &Mmap<'a>) -> Option<Mmap<'a>> {
        let mapping = self.space(mmap.pid).mapping(mmap.address)?;
        let module = Some(self.module(mapping.module)).filter(|module| module.kind() == ModuleKind::File)?;
        let mut amended = *mmap;
        match (mmap.file, module.identity.file_id()) {
            _ if mmap.executable && is_anonymous(mmap.path) => {
                let of_file = self.record_of(mmap.pid, &mapping);
                amended.path = of_file.path;
                amended.file = of_file.file;
                amended.offset = mapping.locate(mmap.address).offset;
            }
            (FileId::Inode { inode: own, .. }, file @ FileId::Inode { inode, .. }) if own == inode => {
                amended.file = file
            }
            _ => {}
        }
        (amended != *mmap).then_some(amended)
    }
}
