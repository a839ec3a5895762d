//! Tracepoints, as tracefs lists them.

use super::dynamic::{self, Definition};
use super::names::{self, Nearest, quote};
use super::{Encoding, Event, Origin};
use crate::{Error, ErrorKind, Result, system};
use perfuse_sys::{PERF_TYPE_TRACEPOINT, perf_event_attr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io, sync::Arc};

/// A place that the kernel's authors marked for tracing.
#[derive(Clone, Debug)]
pub struct Tracepoint {
    system: String,
    name: String,
    id: u64,
    tracefs: PathBuf,
    /// Keeps a probe's tracepoint in being.
    pub(super) definition: Option<Arc<Definition>>,
    /// Keeps a mount of our own in being.
    _mount: Option<Arc<OwnedFd>>,
}

/// Where tracefs is mounted.
pub fn tracefs() -> Result<PathBuf> {
    let usual = Path::new("/sys/kernel/tracing");
    if usual.join("events/header_page").exists() {
        return Ok(usual.into());
    }
    let mut denied = None;
    for mount in system::mounts() {
        let (folder, certain) = match mount.kind.as_str() {
            "tracefs" => (mount.folder, true),
            "debugfs" => (mount.folder.join("tracing"), false),
            _ => continue,
        };
        match fs::metadata(folder.join("events/header_page")) {
            Ok(_) => return Ok(folder),
            Err(error) if certain && error.kind() == io::ErrorKind::PermissionDenied => {
                denied = denied.or(Some(folder))
            }
            Err(_) => {}
        }
    }
    Err(denied.map_or_else(not_mounted, |folder| closed(&folder)))
}

fn not_mounted() -> Error {
    let cure = "mount it with `sudo mount -t tracefs tracefs /sys/kernel/tracing`";
    Error::new(ErrorKind::TracefsNotMounted, format!("tracepoints need tracefs, which is not mounted; {cure}"))
}

fn closed(tracefs: &Path) -> Error {
    let at = tracefs.display();
    let cure = format!("run as root, or open it to your group with `sudo mount -o remount,mode=750,gid=$(id -g) {at}`");
    Error::new(ErrorKind::TracefsDenied, format!("this user may not read the tracepoints in {at}; {cure}"))
}

impl Tracepoint {
    /// Looks up a tracepoint such as `("sched", "sched_switch")`.
    pub fn find(system: &str, name: &str) -> Result<Self> {
        let tracefs = tracefs()?;
        Self::read(&tracefs, system, name)?.ok_or_else(|| unknown(&tracefs, system, name))
    }

    /// As [`find`](Self::find), but where tracefs is not mounted, through a mount that no other process sees.
    #[doc(hidden)]
    pub fn find_unmounted(system: &str, name: &str) -> Result<Self> {
        let refusal = match Self::find(system, name) {
            Err(error) if error.kind() == ErrorKind::TracefsNotMounted => error,
            found => return found,
        };
        let mount = dynamic::detached_tracefs().map_err(|_| refusal)?;
        let root = system::descriptor_path(mount.as_raw_fd());
        let found = Self::read(&root, system, name)?.ok_or_else(|| unknown(&root, system, name))?;
        Ok(Self { _mount: Some(Arc::new(mount)), ..found })
    }

    pub(super) fn read(tracefs: &Path, system: &str, name: &str) -> Result<Option<Self>> {
        if system.contains('/') || name.contains('/') {
            return Ok(None);
        }
        let path = tracefs.join(format!("events/{system}/{name}/id"));
        let id = match fs::read_to_string(&path) {
            Ok(text) => names::number(text.trim()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(closed(tracefs)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                return Err(Error::os(&format!("cannot read {}", path.display()), error));
            }
            Err(_) => None,
        };
        Ok(id.map(|id| Self {
            system: system.into(),
            name: name.into(),
            id,
            tracefs: tracefs.into(),
            definition: None,
            _mount: None,
        }))
    }

    /// Those that match two patterns, of which there must be some.
    pub(super) fn matching(tracefs: &Path, systems: &str, names: &str) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        if names::is_pattern(systems) || names::is_pattern(names) {
            for (system, name) in names_in(tracefs, systems)?.iter().filter(|found| names::matches(names, &found.1)) {
                found.extend(Self::read(tracefs, system, name)?);
            }
        } else {
            found.extend(Self::read(tracefs, systems, names)?);
        }
        if found.is_empty() { Err(unknown(tracefs, systems, names)) } else { Ok(found) }
    }

    /// The part of the kernel that it belongs to, such as `sched`.
    pub fn system(&self) -> &str {
        &self.system
    }

    /// Its name within that, such as `sched_switch`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its number, which holds until the machine restarts.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The text that describes the fields of its samples.
    pub fn format(&self) -> Result<String> {
        let path = self.tracefs.join(format!("events/{}/{}/format", self.system, self.name));
        match fs::read(&path) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(closed(&self.tracefs)),
            Err(error) => Err(Error::os(&format!("cannot read {}", path.display()), error)),
        }
    }

    /// System calls and uprobes hand the kernel the user's registers, so it takes them for user mode.
    pub(super) fn fires_in_user_mode(&self) -> bool {
        let entry = format!(":{}/{} ", self.system, self.name);
        self.system == "syscalls"
            || names::read(&self.tracefs.join("uprobe_events")).is_some_and(|uprobes| uprobes.contains(&entry))
    }
}

/// The system and name of each tracepoint in the systems that match.
pub(super) fn names_in(tracefs: &Path, systems: &str) -> Result<Vec<(String, String)>> {
    let events = tracefs.join("events");
    if let Err(error) = fs::read_dir(&events) {
        return Err(if error.kind() == io::ErrorKind::PermissionDenied { closed(tracefs) } else { not_mounted() });
    }
    let mut found = Vec::new();
    for system in names::in_folder(&events).iter().filter(|system| names::matches(systems, system)) {
        let names = names::in_folder(&events.join(system)).into_iter();
        found.extend(names.filter(|name| name != "enable" && name != "filter").map(|name| (system.clone(), name)));
    }
    Ok(found)
}

fn unknown(tracefs: &Path, system: &str, name: &str) -> Error {
    let all = match names_in(tracefs, "*") {
        Ok(all) => all,
        Err(error) => return error,
    };
    let wanted = format!("{system}:{name}");
    let system_exists = all.iter().any(|known| known.0 == system);
    let mut nearest = Nearest::new(if system_exists { name } else { &wanted });
    for (known_system, known) in &all {
        let whole = format!("{known_system}:{known}");
        nearest.offer_as(if system_exists { known } else { &whole }, &whole);
    }
    let release = system::kernel_release().unwrap_or_default();
    let hint = nearest.hint(&format!("`perfuse list tracepoint` shows those that Linux {release} has here"));
    let verb = if names::is_pattern(&wanted) { "matches" } else { "is called" };
    Error::new(ErrorKind::UnknownEvent, format!("no tracepoint {verb} {}; {hint}", quote(&wanted)))
}

impl From<Tracepoint> for Event {
    fn from(tracepoint: Tracepoint) -> Self {
        let encoding = Encoding::new(perf_event_attr::new(PERF_TYPE_TRACEPOINT, tracepoint.id));
        let name = format!("{}:{}", tracepoint.system, tracepoint.name);
        Self::new(name, Origin::Tracepoint(Box::new(tracepoint)), vec![encoding])
    }
}
