//! The processes of a measurement, as their side-band records tell of them.
//!
//! At the `exec` of a set-user-ID, set-group-ID or unreadable program the kernel takes all events off the process
//! (`begin_new_exec`), and reports that as an exit. It does so after it has reported the new name, and before it maps the
//! program. No process that really ends can do without code in between.

use super::reader::Tally;
use super::tap::{Name, Notice, Step};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

/// No more programs than this are named in a doubt.
const MOST_NAMES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// The program or process that was asked for.
    Target,
    Descendant,
    /// It is left from an earlier run, and so are its children.
    Stranger,
}

#[derive(Debug)]
struct Process {
    role: Role,
    name: Name,
    /// Unknown for a process that ran before the watch, whose main thread then stands for it.
    threads: Option<u32>,
    /// It is inside an `exec`, and has no code yet.
    is_loading: bool,
}

#[derive(Debug)]
pub(super) struct Family {
    /// Those that live, by their ids. A hash table compiles to a third of the code of a B-tree.
    processes: HashMap<u32, Process, BuildHasherDefault<DefaultHasher>>,
    /// Whether new threads and processes inherit the events.
    inherits: bool,
    /// The first few programs at whose start the kernel stopped counting.
    stopped: Vec<Name>,
}

impl Family {
    /// `running` are the targets that will not announce themselves by an `exec`.
    pub(super) fn new(running: impl Iterator<Item = u32>, inherits: bool) -> Self {
        let target = || Process { role: Role::Target, name: Name::default(), threads: None, is_loading: false };
        Self { processes: running.map(|pid| (pid, target())).collect(), inherits, stopped: Vec::new() }
    }

    /// The programs that are not counted.
    pub(super) fn stopped(&self) -> impl Iterator<Item = &Name> {
        self.stopped.iter()
    }

    /// Some descendants that still run, if every target has ended.
    pub(super) fn survivors(&self) -> impl Iterator<Item = &Name> {
        let with_role = |role| self.processes.values().filter(move |process| process.role == role);
        // A target that is not counted only seems to have ended.
        let has_ended = self.stopped.is_empty() && with_role(Role::Target).next().is_none();
        with_role(Role::Descendant).take(if has_ended { MOST_NAMES } else { 0 }).map(|process| &process.name)
    }

    /// Begins another run.
    #[cfg_attr(not(feature = "stat"), expect(dead_code))]
    pub(super) fn disown(&mut self) {
        self.processes.values_mut().for_each(|process| process.role = Role::Stranger);
        self.stopped.clear();
    }

    fn born(&mut self, pid: u32, parent: u32) {
        // A parent that is unknown is the tool's own process, which only starts the program.
        let (role, name) = match self.processes.get(&parent) {
            None => (Role::Target, Name::default()),
            Some(parent) if parent.role == Role::Stranger => (Role::Stranger, parent.name),
            Some(parent) => (Role::Descendant, parent.name),
        };
        self.processes.insert(pid, Process { role, name, threads: Some(1), is_loading: false });
    }

    fn exit(&mut self, pid: u32, tid: u32) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let is_stopped = process.is_loading && process.role != Role::Stranger;
        if is_stopped && self.stopped.len() < MOST_NAMES && !self.stopped.contains(&process.name) {
            self.stopped.push(process.name);
        }
        process.threads = process.threads.map(|threads| threads - 1);
        if process.threads.map_or(tid == pid, |threads| threads == 0) {
            self.processes.remove(&pid);
        }
    }
}

impl Tally for Family {
    fn add(&mut self, Notice { step, pid, tid, .. }: Notice) {
        match (step, self.processes.get_mut(&pid)) {
            (Step::Born { .. }, _) if !self.inherits => {}
            (Step::Born { parent }, _) if tid == pid => self.born(pid, parent),
            (Step::Born { .. }, Some(Process { threads: Some(threads), .. })) => *threads += 1,
            (Step::Exec(name), known) => {
                let role = known.map_or(Role::Target, |process| process.role);
                self.processes.insert(pid, Process { role, name, threads: Some(1), is_loading: true });
            }
            (Step::MappedCode, Some(process)) => process.is_loading = false,
            (Step::Exit, _) => self.exit(pid, tid),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn happen(family: &mut Family, pid: u32, tid: u32, steps: &[Step]) {
        steps.iter().for_each(|&step| family.add(Notice { step, time: 0, pid, tid, cpu: 0, id: 0 }));
    }

    #[test]
    fn a_process_lives_as_long_as_any_thread() {
        let mut family = Family::new([1].into_iter(), true);
        happen(&mut family, 2, 2, &[Step::Born { parent: 1 }, Step::Exec([b'a'; 16]), Step::MappedCode]);
        happen(&mut family, 2, 3, &[Step::Born { parent: 2 }]);
        happen(&mut family, 2, 2, &[Step::Exit]);
        assert_eq!(family.survivors().count(), 0);
        happen(&mut family, 1, 1, &[Step::Exit]);
        assert_eq!(Vec::from_iter(family.survivors()), [&[b'a'; 16]]);
        happen(&mut family, 2, 3, &[Step::Exit]);
        assert!(family.processes.is_empty() && family.stopped.is_empty());
    }
}
