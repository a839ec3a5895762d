//! The flags that say what to measure, for `stat`, `record` and `profile`.

mod search;

use crate::{failure::Failure, units};
use perfuse::{Target, system};
use perfuse_records::doubt::{Doubt, Kind};
use std::{collections::BTreeSet, path::PathBuf, time::Duration};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What to measure")]
#[command(group = clap::ArgGroup::new("processes").multiple(true).conflicts_with_all(["all_cpus", "cgroup"]))]
pub(crate) struct TargetArgs {
    /// Running processes, with all their threads and new children
    #[arg(short, long, value_name = "PID,…", value_parser = ids, group = "processes")]
    pid: Vec<Ids>,
    /// All running processes of this name
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new(), group = "processes")]
    process: Vec<String>,
    /// With -p or --process, also the children that they have already, and theirs
    #[arg(long, requires = "processes")]
    tree: bool,
    /// Running threads
    #[arg(short, long, value_name = "TID,…", value_parser = ids)]
    #[arg(conflicts_with_all = ["all_cpus", "cgroup"])]
    tid: Vec<Ids>,
    /// All that runs, on every CPU
    #[arg(short, long)]
    all_cpus: bool,
    /// All that runs on these CPUs, such as 0,2-5; with -p, -t or -G, what those do on these CPUs
    #[arg(short = 'C', long, value_name = "CPUS")]
    cpu: Option<String>,
    /// Cgroups, by their paths below the root of the hierarchy
    #[arg(short = 'G', long, value_name = "NAME,…", value_delimiter = ',')]
    cgroup: Vec<PathBuf>,
    /// Stop after this long, such as 2s or 500ms; a program is then ended
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,
}

/// What the flags come to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    /// Empty if the program itself is to be measured. `-C` alone gives [`Target::AllCpus`].
    pub(crate) targets: Vec<Target>,
    /// The CPUs to which the targets are confined.
    pub(crate) cpus: Option<Vec<u32>>,
    pub(crate) duration: Option<Duration>,
    /// The ids that the user gave, and those of them that were too late.
    named: Vec<u32>,
    ended: Vec<u32>,
    /// The processes that were found, and that this user may not measure.
    forbidden: Vec<u32>,
}

/// The ids in one argument.
#[derive(Clone, Debug)]
struct Ids(Vec<u32>);

/// Parses ids between commas or white space, as `pgrep` and `pidof` print them.
fn ids(text: &str) -> Result<Ids, &'static str> {
    let id = |word: &str| word.parse().ok().filter(|id| (1..=i32::MAX as u32).contains(id));
    let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    match words.map(id).collect::<Option<Vec<_>>>() {
        None => Err("expected ids above 0, as `ps` shows them; for a name, use --process"),
        Some(ids) if ids.is_empty() => Err("the list is empty; did the command that was to fill it find no process?"),
        Some(ids) => Ok(Ids(ids)),
    }
}

fn flatten(lists: &[Ids]) -> impl Iterator<Item = u32> {
    lists.iter().flat_map(|list| list.0.iter().copied())
}

impl TargetArgs {
    pub(crate) fn resolve(&self, has_program: bool) -> Result<Selection, Failure> {
        let cpus = self.cpu.as_deref().map(system::parse_cpu_list).transpose().map_err(Failure::usage)?;
        if cpus.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::usage("-C names no CPU; write a list such as 0,2-5"));
        }
        let mut selection = Selection { cpus, duration: self.duration, ..Selection::default() };

        // Nothing may be a target twice, or it would be counted twice.
        let mut processes: Vec<u32> = flatten(&self.pid).map(|pid| system::process_of(pid).unwrap_or(pid)).collect();
        selection.named = processes.iter().copied().chain(flatten(&self.tid)).collect();
        let mut found = self.find(&processes)?;
        // If nothing else is left, opening them fails with the cause and the cure.
        if !selection.named.is_empty() || found.iter().any(|&pid| search::may_measure(pid)) {
            selection.forbidden = found.extract_if(.., |pid| !search::may_measure(*pid)).collect();
        }
        processes.append(&mut found);
        let apart = |&tid: &u32| system::process_of(tid).is_none_or(|pid| !processes.contains(&pid));
        let chosen = (processes.iter().copied().map(Target::Process))
            .chain(flatten(&self.tid).filter(apart).map(Target::Thread))
            .chain(self.cgroup.iter().cloned().map(Target::Cgroup));
        for target in chosen {
            if !selection.targets.contains(&target) {
                selection.targets.push(target);
            }
        }
        selection.drop_ended();

        if selection.targets.is_empty() && (self.all_cpus || selection.cpus.is_some()) {
            selection.targets.push(Target::AllCpus);
        }
        if selection.targets.is_empty() && !has_program {
            return Err(Failure::usage(
                "nothing to measure; name a program after --, or use -p, --process, -t, -a, -C or -G",
            ));
        }
        Ok(selection)
    }

    /// The processes that `--process` and `--tree` add to the given ones.
    fn find(&self, given: &[u32]) -> Result<Vec<u32>, Failure> {
        let mut found = BTreeSet::new();
        for name in &self.process {
            let named = search::named(name);
            if named.is_empty() {
                return Err(Failure::new(format!("there is no process called {name:?}; `ps -e` lists those that run")));
            }
            found.extend(named);
        }
        if self.tree {
            let roots: Vec<u32> = given.iter().chain(&found).copied().collect();
            found.extend(search::descendants(&roots));
        }
        Ok(found.into_iter().filter(|pid| !given.contains(pid)).collect())
    }
}

impl Selection {
    /// Opens events on the targets or, if there are none, on the program. Targets that end meanwhile are left out.
    pub(crate) fn attach<T>(
        &mut self,
        program: Option<Target>,
        mut open: impl FnMut(&[Target]) -> perfuse::Result<T>,
    ) -> perfuse::Result<T> {
        if self.targets.is_empty() {
            return open(program.as_slice());
        }
        loop {
            let before = self.targets.len();
            let error = match open(&self.targets) {
                Err(error) => error,
                opened => return opened,
            };
            self.drop_ended();
            if self.targets.len() == before {
                return Err(error);
            }
        }
    }

    /// Leaves out the processes and threads that have ended, unless all have: that is a failure, when they are opened.
    fn drop_ended(&mut self) {
        let (ended, running): (Vec<_>, Vec<_>) = self.targets.iter().cloned().partition(has_ended);
        if running.is_empty() {
            return;
        }
        self.targets = running;
        self.ended.extend(ended.iter().filter_map(task_id).filter(|id| self.named.contains(id)));
    }

    /// What was asked for and is not among the targets.
    pub(crate) fn doubts(&self) -> Vec<Doubt> {
        let about = |kind, ids: &[u32]| {
            let list = ids.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
            (!ids.is_empty()).then(|| Doubt::new(kind).amount(ids.len() as u64).detail(list))
        };
        let doubts = [about(Kind::TARGETS_ENDED, &self.ended), about(Kind::TARGETS_FORBIDDEN, &self.forbidden)];
        doubts.into_iter().flatten().collect()
    }

    /// Whether the targets are processes and threads, of which none is left.
    pub(crate) fn has_ended(&self) -> bool {
        !self.targets.is_empty() && self.targets.iter().all(has_ended)
    }
}

fn task_id(target: &Target) -> Option<u32> {
    if let Target::Process(id) | Target::Thread(id) = *target { Some(id) } else { None }
}

fn has_ended(target: &Target) -> bool {
    match *target {
        Target::Thread(tid) => !system::is_alive(tid),
        Target::Process(pid) => search::has_ended(pid),
        _ => false,
    }
}
