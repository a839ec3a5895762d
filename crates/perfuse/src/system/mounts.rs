//! Mounted file systems, and the cgroups among them.

use super::read_text;
use crate::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

/// A file system that this process sees.
pub(crate) struct Mount {
    pub(crate) folder: PathBuf,
    /// Such as `tracefs`.
    pub(crate) kind: String,
    options: String,
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ').skip(1);
        let folder = fields.next()?.replace("\\040", " ").into();
        Some(Self { folder, kind: fields.next()?.into(), options: fields.next()?.into() })
    }
}

pub(crate) fn mounts() -> Vec<Mount> {
    read_text("/proc/self/mounts").unwrap_or_default().lines().filter_map(Mount::parse).collect()
}

/// The folder of a cgroup. `name` is that folder, or its path below the root of the hierarchy, as `perf -G` takes it
/// and `/proc/PID/cgroup` shows it.
///
/// # Errors
/// [`ErrorKind::NoSuchCgroup`] if there is none.
#[doc(hidden)]
pub fn cgroup_path(name: &Path) -> Result<PathBuf> {
    let is_cgroup = |path: &Path| path.join("cgroup.procs").exists();
    if name.is_absolute() && is_cgroup(name) {
        return Ok(name.into());
    }
    let missing = |why: &str| Error::new(ErrorKind::NoSuchCgroup, format!("there is no cgroup {name:?}: {why}"));
    let root = cgroup_root(mounts())
        .ok_or_else(|| missing("no hierarchy is mounted; run `mount -t cgroup2 none /sys/fs/cgroup`"))?;
    let path = root.join(name.strip_prefix("/").unwrap_or(name));
    if is_cgroup(&path) { Ok(path) } else { Err(missing(&format!("give its path below {}", root.display()))) }
}

/// The hierarchy that has the `perf_event` controller: one of version 1 if that has claimed it.
fn cgroup_root(mounts: Vec<Mount>) -> Option<PathBuf> {
    let has_claimed = |mount: &&Mount| mount.kind == "cgroup" && mount.options.split(',').any(|it| it == "perf_event");
    let root = mounts.iter().find(has_claimed).or_else(|| mounts.iter().find(|mount| mount.kind == "cgroup2"))?;
    Some(root.folder.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hierarchy_with_the_controller_is_chosen() {
        let root = |text: &str| cgroup_root(text.lines().filter_map(Mount::parse).collect());
        let unified = "none /cg\\040two cgroup2 rw 0 0\ncgroup /cg/cpu cgroup rw,cpu 0 0\n";
        assert_eq!(root(unified), Some("/cg two".into()));
        assert_eq!(root(&format!("{unified}cgroup /cg/pe cgroup rw,perf_event 0 0\n")), Some("/cg/pe".into()));
        assert_eq!(root("proc /proc proc rw 0 0\n"), None);
    }
}
