//! Whether a running process is in a config's scope, and what the trace calls it.
//!
//! The kernel's records have no arguments, so those come from `/proc`. For a process that has gone, or has moved on to
//! another program, the file that it executed stands in.

use crate::config::Filter;
use perfuse::system;
use perfuse_stacks::Tracker;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Longer command lines are cut.
const MAX_COMMAND_LINE: u64 = 4096;
/// Below this many, the programs of processes that have gone are not looked for.
const FEW_PROGRAMS: usize = 256;

/// What the tracker knows of a process. When that changes, its scope is decided anew.
#[derive(Debug, PartialEq, Eq)]
struct Identity {
    life: Option<u64>,
    name: Option<Arc<str>>,
    /// False from an `exec` until the program is mapped.
    has_file: bool,
}

/// What a process runs.
#[derive(Debug)]
pub(super) struct Program {
    identity: Identity,
    /// Differs between any two.
    pub(super) edition: u64,
    /// As much of it as may be shown.
    pub(super) command_line: Vec<String>,
    in_scope: bool,
}

#[derive(Debug)]
pub(crate) struct Scope {
    filter: Filter,
    shows_arguments: bool,
    /// By process.
    programs: FxHashMap<u32, Program>,
    editions: u64,
    /// The number of programs at which those that the tracker has forgotten are let go.
    prune_at: usize,
}

impl Scope {
    pub(crate) fn new(filter: Filter, shows_arguments: bool) -> Self {
        Self { filter, shows_arguments, programs: FxHashMap::default(), editions: 0, prune_at: FEW_PROGRAMS }
    }

    pub(super) fn admits(&mut self, pid: u32, tracker: &Tracker) -> bool {
        let identity = Identity {
            life: tracker.life(pid),
            name: tracker.comm(pid).cloned(),
            has_file: tracker.program(pid).is_some(),
        };
        if let Some(program) = self.programs.get(&pid).filter(|program| program.identity == identity) {
            return program.in_scope;
        }
        let name = identity.name.as_deref().unwrap_or_default();
        let mut command_line = self.command_line(pid, name, tracker);
        let in_scope = self.filter.admits(pid, &command_line[0]);
        if !self.shows_arguments {
            // A program that sets its own title puts all its arguments into the first.
            let program = command_line.into_iter().next().filter(|first| !first.contains(' '));
            command_line = vec![program.unwrap_or_else(|| name.into())];
        }
        if self.programs.len() >= self.prune_at {
            self.programs.retain(|&pid, _| tracker.life(pid).is_some());
            self.prune_at = FEW_PROGRAMS.max(2 * self.programs.len());
        }
        self.editions += 1;
        self.programs.insert(pid, Program { identity, edition: self.editions, command_line, in_scope });
        in_scope
    }

    /// It has at least one word.
    fn command_line(&self, pid: u32, name: &str, tracker: &Tracker) -> Vec<String> {
        // Under another name, the arguments may be another program's.
        let present = system::command_line(pid, MAX_COMMAND_LINE);
        if let Some(arguments) = present.filter(|_| system::thread_name(pid).is_some_and(|now| now == name)) {
            return arguments;
        }
        let file = tracker.program(pid);
        let forked_from = tracker.parent(pid).filter(|&parent| file.is_some() && tracker.program(parent) == file);
        let inherited = forked_from.and_then(|parent| self.programs.get(&parent)?.command_line.first().cloned());
        let executed = file.map(|path| String::from_utf8_lossy(path).into_owned());
        // A program that was started through a link has the link's name, which is more like its `argv[0]`.
        let fits = |program: &String| program.rsplit('/').next().is_some_and(|file| file.starts_with(name));
        vec![inherited.into_iter().chain(executed).find(fits).unwrap_or_else(|| name.into())]
    }

    pub(super) fn program(&self, pid: u32) -> Option<&Program> {
        self.programs.get(&pid)
    }
}
