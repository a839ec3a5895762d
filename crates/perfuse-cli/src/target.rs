//! The flags that say what to measure, for `stat`, `record` and `profile`.

use crate::{failure::Failure, units};
use perfuse::{Target, system};
use std::{path::PathBuf, time::Duration};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What to measure")]
pub(crate) struct TargetArgs {
    /// Running processes, with all their threads and new children
    #[arg(short, long, value_name = "PID,…", value_delimiter = ',', value_parser = id)]
    #[arg(conflicts_with_all = ["all_cpus", "cgroup"])]
    pid: Vec<u32>,
    /// Running threads
    #[arg(short, long, value_name = "TID,…", value_delimiter = ',', value_parser = id)]
    #[arg(conflicts_with_all = ["all_cpus", "cgroup"])]
    tid: Vec<u32>,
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
}

fn id(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|id| (1..=i32::MAX as u32).contains(id)).ok_or("expected an id above 0, as `ps` shows it")
}

impl TargetArgs {
    pub(crate) fn resolve(&self, has_program: bool) -> Result<Selection, Failure> {
        let cpus = self.cpu.as_deref().map(system::parse_cpu_list).transpose().map_err(Failure::usage)?;
        if cpus.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::usage("-C names no CPU; write a list such as 0,2-5"));
        }

        // Nothing may be named twice, or it would be counted twice.
        let processes: Vec<u32> = self.pid.iter().map(|&pid| system::process_of(pid).unwrap_or(pid)).collect();
        let apart = |tid: &&u32| system::process_of(**tid).is_none_or(|pid| !processes.contains(&pid));
        let named = (processes.iter().copied().map(Target::Process))
            .chain(self.tid.iter().filter(apart).copied().map(Target::Thread))
            .chain(self.cgroup.iter().cloned().map(Target::Cgroup));
        let mut targets = Vec::new();
        for target in named {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        if targets.is_empty() && (self.all_cpus || cpus.is_some()) {
            targets.push(Target::AllCpus);
        }
        if targets.is_empty() && !has_program {
            return Err(Failure::usage("nothing to measure; name a program after --, or use -p, -t, -a, -C or -G"));
        }
        Ok(Selection { targets, cpus, duration: self.duration })
    }
}

impl Selection {
    /// Whether the targets are processes and threads, of which none is left.
    pub(crate) fn has_ended(&self) -> bool {
        let ended = |target: &Target| match *target {
            Target::Thread(tid) => !system::is_alive(tid),
            Target::Process(pid) => {
                !system::is_alive(pid) && !system::threads(pid).is_ok_and(|all| all.into_iter().any(system::is_alive))
            }
            _ => false,
        };
        !self.targets.is_empty() && self.targets.iter().all(ended)
    }
}
