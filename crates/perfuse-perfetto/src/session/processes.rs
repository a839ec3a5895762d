//! The command line of each sampled process, and whether it is in scope.
//!
//! The kernel's records have no arguments, so those come from `/proc`. For a process that has gone, or has moved on to
//! another program, the file that it executed stands in.

use crate::config::Filter;
use crate::procfs;
use perfuse_records::Record;
use perfuse_stacks::Tracker;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A process is sampled for a while after its exit record, so this many of the last to exit are kept.
const LINGERING: usize = 256;

#[derive(Debug, Default)]
struct Process {
    /// The best guess until `in_scope` is decided. Empty from an exec until the program is mapped.
    arguments: Vec<String>,
    in_scope: Option<bool>,
    /// Whether the next file to be mapped is the program.
    starting: bool,
    exited: bool,
}

#[derive(Debug)]
pub(super) struct Processes {
    filter: Filter,
    known: FxHashMap<u32, Process>,
    exited: VecDeque<u32>,
}

impl Processes {
    pub(super) fn new(filter: Filter) -> Self {
        Self { filter, known: FxHashMap::default(), exited: VecDeque::new() }
    }

    /// Returns the id of a task whose names in the trace no longer hold.
    pub(super) fn observe(&mut self, record: &Record<'_>) -> Option<u32> {
        match record {
            Record::Fork(task) if task.pid == task.tid => {
                let parent = self.known.get(&task.parent_pid).filter(|_| !task.synthesized);
                let arguments = parent.map(|parent| parent.arguments.clone()).unwrap_or_default();
                self.known.insert(task.pid, Process { arguments, starting: task.synthesized, ..Process::default() });
                return Some(task.pid);
            }
            Record::Comm(comm) if comm.exec => {
                self.known.insert(comm.pid, Process { starting: true, ..Process::default() });
                return Some(comm.pid);
            }
            Record::Comm(comm) if comm.pid == comm.tid => self.known.get_mut(&comm.pid)?.in_scope = None,
            Record::Mmap(map) if map.path.starts_with(b"/") && !map.path.starts_with(b"//") => {
                let process = self.known.get_mut(&map.pid).filter(|process| process.starting)?;
                *process = Process { arguments: vec![String::from_utf8_lossy(map.path).into()], ..Process::default() };
                return Some(map.pid);
            }
            Record::Exit(task) if task.pid == task.tid => {
                self.known.entry(task.pid).or_default().exited = true;
                self.exited.push_back(task.pid);
                if self.exited.len() > LINGERING {
                    let oldest = self.exited.pop_front()?;
                    self.known.get(&oldest).filter(|process| process.exited)?;
                    self.known.remove(&oldest);
                }
            }
            _ => {}
        }
        None
    }

    pub(super) fn in_scope(&mut self, pid: u32, tracker: &Tracker) -> bool {
        let process = self.known.entry(pid).or_default();
        *process.in_scope.get_or_insert_with(|| {
            let name = tracker.comm(pid).map_or("", |name| name);
            // A program that was started through a link has the link's name, which is more like its `argv[0]`.
            let fits = |program: &String| program.rsplit('/').next().is_some_and(|file| file.starts_with(name));
            if let Some(arguments) = procfs::command_line(pid, name) {
                process.arguments = arguments;
            } else if !process.arguments.first().is_some_and(fits) {
                process.arguments = vec![name.into()];
            }
            self.filter.admits(pid, &process.arguments[0])
        })
    }

    pub(super) fn arguments(&self, pid: u32) -> &[String] {
        self.known.get(&pid).map_or(&[], |process| &process.arguments)
    }
}
