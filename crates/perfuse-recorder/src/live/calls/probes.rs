//! From the names of functions to two events: one for all their starts, and one for all their ends.

use super::cost::Yardstick;
use perfuse::event::Probe;
use perfuse::system::{self, Capability};
use perfuse::{Error, ErrorKind, Event, Result};
use perfuse_records::Printable;
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_stacks::{ProbedFunction, Program};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

/// Of one name, as overloads and the instances of a generic share theirs.
const MOST_FUNCTIONS: usize = 64;
const MOST_PROBES: usize = 4096;

/// Where functions are looked for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// In a program or a library, and then in the libraries that it is linked with.
    File(&'a Path),
    /// In the files that a running process has mapped.
    Process(u32),
}

/// The functions whose calls are to be timed. That takes root.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    pub(super) functions: Vec<ProbedFunction>,
    /// The names of those that are also inlined.
    inlined: Vec<String>,
}

/// The events of some [`Probes`].
#[derive(Clone, Debug)]
pub(in crate::live) struct ProbeEvents {
    pub(in crate::live) entries: Event,
    pub(in crate::live) exits: Event,
    pub(super) yardstick: Option<Yardstick>,
}

impl Probes {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the functions of a name, such as `parse` for `app::parse` and `Reader::parse(int)`, from the first of the
    /// scopes that has any.
    ///
    /// # Errors
    /// Without the privilege, or if there is no such function, it is only inlined, or a probe could harm it.
    pub fn add(&mut self, function: &str, scopes: &[Scope]) -> Result<()> {
        let refuse = |kind, why: &str| Error::new(kind, format!("cannot time \"{}\": {why}", Printable(function)));
        if !system::has_capability(Capability::SysAdmin) {
            return Err(refuse(ErrorKind::MissingCapability, "probes take root (CAP_SYS_ADMIN); run under sudo"));
        }
        let mut why = "there is no program of x86-64 or AArch64 to look in; name its file, as FILE:FUNCTION";
        for program in scopes.iter().map(|scope| Program::new(&scope.files())).filter(|program| !program.is_empty()) {
            let found =
                program.functions(function, MOST_FUNCTIONS).map_err(|why| refuse(ErrorKind::NoSuchSymbol, &why))?;
            let is_inlined = program.has_inlined(function);
            if found.is_empty() && is_inlined {
                let why = "it is only inlined into other functions, and has no calls; time a caller, or mark it as not \
                           to be inlined";
                return Err(refuse(ErrorKind::NoSuchSymbol, why));
            }
            if found.is_empty() {
                why = "the program and its libraries have no symbol for it: it may be inlined, stripped, or a function \
                       of an interpreted language; one of another program or of a plug-in is named as FILE:FUNCTION";
                continue;
            }
            self.inlined.extend(is_inlined.then(|| function.to_owned()));
            for new in found {
                if self.functions.iter().all(|known| known.entry != new.entry) {
                    self.functions.push(new);
                }
            }
            return Ok(());
        }
        Err(refuse(ErrorKind::NoSuchSymbol, why))
    }

    pub(in crate::live) fn events(&self) -> Result<ProbeEvents> {
        let yardstick = Yardstick::find();
        let entries = self.functions.iter().map(|function| &function.entry);
        let exits: BTreeSet<_> = self.functions.iter().flat_map(|function| &function.exits.instructions).collect();
        if exits.len() > MOST_PROBES {
            let why =
                format!("these functions have {} returns, and {MOST_PROBES} can be probed; time fewer", exits.len());
            return Err(Error::new(ErrorKind::InvalidOption, why));
        }
        let entries = entries.map(|at| (&*at.file, at.offset)).chain(yardstick.map(Yardstick::entry));
        let exits = exits.iter().map(|at| (&*at.file, at.offset)).chain(yardstick.map(Yardstick::exit));
        Ok(ProbeEvents { entries: Probe::event_at_all(entries)?, exits: Probe::event_at_all(exits)?, yardstick })
    }

    pub(in crate::live) fn doubt(&self) -> Option<Doubt> {
        (!self.inlined.is_empty()).then(|| Doubt::new(Kind::INLINED_CALLS).detail(self.inlined.join(", ")))
    }

    /// The names of the functions that may return unseen.
    pub(super) fn with_unseen_exits(&self) -> Vec<Arc<str>> {
        self.functions.iter().filter(|it| it.exits.are_incomplete).map(|it| it.name.clone()).collect()
    }
}

impl Scope<'_> {
    fn files(self) -> Vec<PathBuf> {
        match self {
            Self::File(path) => [path.to_owned()].into_iter().chain(libraries_of(path)).collect(),
            Self::Process(pid) => {
                let own = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
                let mut mappings = system::code_mappings(pid).unwrap_or_default();
                mappings.retain(|mapping| mapping.inode != 0);
                mappings.dedup_by_key(|mapping| mapping.inode);
                mappings.sort_by_key(|mapping| mapping.path != own.as_os_str().as_bytes());
                // These lead to the very files, also in a container or after an upgrade.
                mappings.iter().map(|it| format!("/proc/{pid}/map_files/{:x}-{:x}", it.start, it.end).into()).collect()
            }
        }
    }
}

/// Asks the loader. A static program has none.
fn libraries_of(program: &Path) -> Vec<PathBuf> {
    let listing =
        std::path::absolute(program).and_then(|path| Command::new("ldd").arg(path).stdin(Stdio::null()).output());
    let path_in = |line: &[u8]| {
        let path = line.get(memchr::memmem::find(line, b"=> /")? + 3..memchr::memmem::rfind(line, b" (0x")?)?;
        Some(PathBuf::from(OsStr::from_bytes(path)))
    };
    listing.map(|listing| listing.stdout.split(|&byte| byte == b'\n').filter_map(path_in).collect()).unwrap_or_default()
}
