//! Which processes have a runtime.

use super::{Candidate, Image, LIBRARY_NAMES, Probe, RECOGNISERS, Recognition, Runtime};
use crate::scripts::Launch;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{Mmap, Record};
use perfuse_stacks::{ModuleId, ModuleKind, Tracker};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Debug, Default)]
pub(crate) struct Runtimes {
    processes: FxHashMap<u32, Process>,
    /// The modules that are no runtime that we can read.
    others: FxHashSet<ModuleId>,
    doubts: Vec<Doubt>,
}

#[derive(Debug)]
struct Process {
    runtime: Box<dyn Runtime>,
    loaded: Loaded,
    launch: Option<Arc<Launch>>,
}

/// A module as a process has it, and so the children that it forks.
#[derive(Clone, Copy, Debug)]
struct Loaded {
    module: ModuleId,
    bias: u64,
}

impl Runtimes {
    /// Follows a record that the tracker has seen.
    pub(crate) fn observe(&mut self, record: &Record, tracker: &Tracker) {
        match record {
            Record::Mmap(mmap) if mmap.executable && !self.processes.contains_key(&mmap.pid) => {
                if let Some(loaded) = self.candidate(mmap, tracker) {
                    self.recognise(mmap.pid, loaded, tracker);
                }
            }
            Record::Comm(comm) if comm.exec => drop(self.processes.remove(&comm.pid)),
            Record::Fork(task) if task.pid != task.parent_pid && !task.synthesized => {
                self.processes.remove(&task.pid);
                if let Some(loaded) = self.processes.get(&task.parent_pid).map(|parent| parent.loaded) {
                    self.recognise(task.pid, loaded, tracker);
                }
            }
            Record::Exit(task) if !tracker.is_alive(task.pid) => drop(self.processes.remove(&task.pid)),
            _ => {}
        }
    }

    fn candidate(&mut self, mmap: &Mmap, tracker: &Tracker) -> Option<Loaded> {
        // The ends of a mapping may be pages that it shares with other segments.
        let middle = mmap.address.wrapping_add(mmap.length / 2);
        let location = tracker.space(mmap.pid).locate(middle);
        let module = tracker.module(location.module());
        if module.kind() != ModuleKind::File || self.others.contains(&module.id()) {
            return None;
        }
        let linked = module.file_address(location.offset())?;
        if !module.is_program() && !LIBRARY_NAMES.iter().any(|name| module.name().contains(name)) {
            self.others.insert(module.id());
            return None;
        }
        Some(Loaded { module: module.id(), bias: middle.wrapping_sub(linked) })
    }

    fn recognise(&mut self, pid: u32, loaded: Loaded, tracker: &Tracker) {
        let candidate = Candidate { pid, image: Image { module: tracker.module(loaded.module), bias: loaded.bias } };
        let mut verdicts = RECOGNISERS.iter().map(|recognise| recognise(&candidate));
        match verdicts.find(|verdict| !matches!(verdict, Recognition::Other)).unwrap_or(Recognition::Other) {
            Recognition::Found(runtime) => {
                self.processes.insert(pid, Process { runtime, loaded, launch: Launch::of(pid).map(Arc::new) });
            }
            Recognition::Unreadable(name) => self.raise(Doubt::new(Kind::UNREADABLE_RUNTIME).detail(name)),
            Recognition::Unsupported(name) => {
                self.others.insert(loaded.module);
                self.raise(Doubt::new(Kind::UNKNOWN_RUNTIME).detail(name));
            }
            Recognition::Other => drop(self.others.insert(loaded.module)),
        }
    }

    fn raise(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    pub(crate) fn of(&mut self, pid: u32) -> Option<&mut dyn Runtime> {
        Some(&mut *self.processes.get_mut(&pid)?.runtime)
    }

    pub(crate) fn launch(&self, pid: u32) -> Option<&Arc<Launch>> {
        self.processes.get(&pid)?.launch.as_ref()
    }

    /// What must be read at the instant of each sample of a process.
    pub(crate) fn probe(&self, pid: u32) -> Option<Arc<dyn Probe>> {
        self.processes.get(&pid)?.runtime.probe()
    }

    /// Whether any living process has a runtime, whose memory should then be read soon after each sample.
    pub(crate) fn any(&self) -> bool {
        !self.processes.is_empty()
    }

    pub(crate) fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }
}
