//! From targets to the threads, CPUs and cgroups that the kernel takes.

use crate::{Error, ErrorKind, Result, Target, system};
use std::fs::File;

/// What a [`Target`] is to the kernel.
#[derive(Debug)]
pub(crate) enum Scope {
    /// One thread, by its real id.
    Thread(u32),
    /// A single-threaded process before its `exec`: it wants `inherit` and `enable_on_exec`.
    Child(u32),
    /// Each of [`system::threads`], with `inherit`.
    Process(u32),
    /// Any task on each of these CPUs.
    Cpus(Vec<u32>),
    /// The cgroup's folder, on each of these CPUs.
    Cgroup(File, Vec<u32>),
}

impl Scope {
    /// `only` narrows the targets that are made of CPUs.
    pub(crate) fn of(target: &Target, only: Option<&[u32]>) -> Result<Self> {
        let cpus = || only.map_or_else(system::online_cpus, |cpus| Ok(cpus.to_vec()));
        Ok(match target {
            Target::ThisThread => Self::Thread(system::thread_id()),
            Target::ThisProcess => Self::Process(std::process::id()),
            Target::Thread(id) | Target::Process(id) | Target::Child(id) if *id == 0 || *id > i32::MAX as u32 => {
                let message = format!("there is no {target}; `ps -e` lists those that run");
                return Err(Error::new(ErrorKind::NoSuchProcess, message));
            }
            Target::Thread(tid) => Self::Thread(*tid),
            Target::Process(pid) => Self::Process(*pid),
            Target::Child(pid) => Self::Child(*pid),
            Target::Cpu(cpu) => Self::Cpus(vec![*cpu]),
            Target::AllCpus => Self::Cpus(cpus()?),
            Target::Cgroup(name) => {
                let path = system::cgroup_path(name)?;
                let folder = File::open(&path).map_err(|error| Error::os(&format!("cannot open {path:?}"), error))?;
                Self::Cgroup(folder, cpus()?)
            }
        })
    }
}
