//! Where samples come from: a process, in a cgroup, in a container.

use super::cgroup;
use perfuse_recorder::model::{Context, Label};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A process may be moved, and no record says so.
const READ_AGAIN: Duration = Duration::from_secs(1);
const FORGET: Duration = Duration::from_secs(3);
/// How many generations are asked for the cgroup of a process that has ended.
const ANCESTORS: usize = 16;

/// What is unknown is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub(super) process: Arc<str>,
    pub(super) cgroup: Arc<str>,
    pub(super) container: Arc<str>,
    /// Whether the process ended before its cgroup could be read, so that an ancestor's stands in.
    pub(super) is_inherited: bool,
}

impl Origin {
    pub(super) fn labels(&self) -> [(&'static str, &str); 4] {
        [
            ("process", &self.process),
            ("cgroup", &self.cgroup),
            ("container", &self.container),
            ("cgroup_from", if self.is_inherited { "parent" } else { "" }),
        ]
    }

    pub(super) fn sample_labels(&self) -> Vec<Label<'_>> {
        let known = self.labels().into_iter().filter(|(_, value)| !value.is_empty());
        known.map(|(key, value)| Label { key, value }).collect()
    }

    fn in_cgroup(path: &str, is_inherited: bool) -> Self {
        let container = cgroup::container(path).unwrap_or_default().into();
        Self { process: Arc::default(), cgroup: path.into(), container, is_inherited }
    }
}

#[derive(Debug)]
struct Known {
    origin: Origin,
    /// The tracker's number for the program that the process ran.
    life: Option<u64>,
    read_at: Instant,
}

/// The origins of the processes that were sampled lately.
#[derive(Debug, Default)]
pub(super) struct Origins(HashMap<u32, Known>);

impl Origins {
    pub(super) fn of(&mut self, pid: u32, context: &Context) -> Origin {
        let life = context.processes().life(pid);
        let origin = match self.0.get(&pid) {
            Some(known) if known.life == life && known.read_at.elapsed() < READ_AGAIN => known.origin.clone(),
            _ => {
                let origin = self.read(pid, context);
                self.0.insert(pid, Known { origin: origin.clone(), life, read_at: Instant::now() });
                origin
            }
        };
        Origin { process: context.processes().comm(pid).cloned().unwrap_or_default(), ..origin }
    }

    fn read(&self, pid: u32, context: &Context) -> Origin {
        if let Some(path) = cgroup::of_process(pid) {
            return Origin::in_cgroup(&path, false);
        }
        let processes = context.processes();
        if let Some(known) = self.0.get(&pid).filter(|known| known.life == processes.life(pid)) {
            return known.origin.clone();
        }
        let ancestors = std::iter::successors(processes.parent(pid), |&child| processes.parent(child));
        let inherited = ancestors.take(ANCESTORS).find_map(cgroup::of_process);
        inherited.map(|path| Origin::in_cgroup(&path, true)).unwrap_or_default()
    }

    pub(super) fn forget_old(&mut self) {
        self.0.retain(|_, known| known.read_at.elapsed() < FORGET);
    }
}
