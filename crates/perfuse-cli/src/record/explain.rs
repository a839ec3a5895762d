//! The flags for what is not CPU time: timed calls, and the heap.

use crate::failure::Failure;
use crate::target::Selection;
use perfuse::Target;
use perfuse_recorder::{Config, Heap, Probes, Scope};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug, clap::Args)]
pub(super) struct Explain {
    /// Time every call of this function, with the waits during it; may be repeated. It takes root
    #[arg(long, value_name = "[FILE:]FUNCTION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    latency: Vec<String>,
    /// Sample the allocations of the program and its children, in place of the CPU clock
    #[arg(long, requires = "program", conflicts_with_all = ["delay", "regions"])]
    heap: bool,
    /// Take the stack of every wait and timed call, however fast they come
    #[arg(long)]
    every_stack: bool,
}

impl Explain {
    pub(super) fn times_calls(&self) -> bool {
        !self.latency.is_empty()
    }

    /// Adds to the configuration, and to the command that is to be launched.
    pub(super) fn apply(
        &self,
        mut config: Config,
        selection: &Selection,
        program: &[OsString],
        command: Option<&mut Command>,
    ) -> Result<Config, Failure> {
        if self.heap && !selection.targets.is_empty() {
            return Err(Failure::usage("--heap is for a program that perfuse starts; leave the other targets out"));
        }
        if let Some(command) = command.filter(|_| self.heap) {
            let heap = Heap::new()?;
            heap.preload_into(command);
            config = config.heap(heap);
        }
        if self.times_calls() {
            config = config.latency(self.probes(selection, program.first())?).off_cpu(true);
        }
        Ok(config.every_stack(self.every_stack))
    }

    fn probes(&self, selection: &Selection, program: Option<&OsString>) -> Result<Probes, Failure> {
        let launched = program.map(|name| find_program(name)).transpose()?;
        let process_of = |target: &Target| match *target {
            Target::Process(id) | Target::Thread(id) => Some(Scope::Process(id)),
            _ => None,
        };
        let usual: Vec<_> =
            selection.targets.iter().filter_map(process_of).chain(launched.as_deref().map(Scope::File)).collect();
        let mut probes = Probes::new();
        for name in &self.latency {
            match split_file(name) {
                Some((file, _)) if !file.is_file() => {
                    return Err(Failure::new(format!("cannot time {name:?}: there is no file {file:?}")));
                }
                Some((file, function)) => probes.add(function, &[Scope::File(file)])?,
                None => probes.add(name, &usual)?,
            }
        }
        Ok(probes)
    }
}

/// One colon ends a file's name, and two are part of a function's.
fn split_file(name: &str) -> Option<(&Path, &str)> {
    let (file, function) = name.split_once(':').filter(|(_, function)| !function.starts_with(':'))?;
    Some((Path::new(file), function))
}

fn find_program(name: &OsStr) -> Result<PathBuf, Failure> {
    which::which(name).map_err(|_| Failure::new(format!("cannot find the program {name:?}; check its name and PATH")))
}
