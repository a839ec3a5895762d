//! Processes, threads and cgroups.

use crate::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A line of `/proc/TASK/status`.
pub(crate) fn status_field(task: &str, name: &str) -> Option<String> {
    // The task's name is in the file too, and need not be UTF-8.
    let status = fs::read(format!("/proc/{task}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

/// The letter that `ps` shows for a thread's state.
pub(crate) fn thread_state(tid: u32) -> Option<u8> {
    status_field(&tid.to_string(), "State")?.bytes().next()
}

/// Whether a thread exists and has not ended. One that has ended stays listed until it is waited for.
pub fn is_alive(tid: u32) -> bool {
    !matches!(thread_state(tid), None | Some(b'Z' | b'X'))
}

/// A thread's CPU time in nanoseconds as of its last tick or switch, or 0 if it has ended.
pub(crate) fn run_time(tid: u32) -> u64 {
    let read = |file: &str| {
        String::from_utf8_lossy(&fs::read(format!("/proc/{tid}/task/{tid}/{file}")).unwrap_or_default()).into_owned()
    };
    let precise = read("schedstat").split(' ').next().and_then(|time| time.parse().ok()).filter(|&time| time > 0);
    precise.unwrap_or_else(|| {
        // User and system time, in hundredths of a second, follow the name and eleven more fields.
        let stat = read("stat");
        let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        times.filter_map(|time| time.parse::<u64>().ok()).sum::<u64>() * 10_000_000
    })
}

/// Whether a thread has been on a CPU yet.
pub(crate) fn has_run(tid: u32) -> bool {
    let switched = |field| status_field(&tid.to_string(), field).is_some_and(|switches| switches != "0");
    run_time(tid) > 0 || switched("voluntary_ctxt_switches") || switched("nonvoluntary_ctxt_switches")
}

/// The threads that a process has now, in order of their ids.
///
/// # Errors
/// [`ErrorKind::NoSuchProcess`] if it does not exist.
pub fn threads(pid: u32) -> Result<Vec<u32>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH) {
            Error::new(ErrorKind::NoSuchProcess, format!("there is no process {pid}; `ps -e` lists those that run"))
        } else {
            Error::os(&format!("cannot list the threads of process {pid}"), error)
        }
    })?;
    let mut threads: Vec<u32> = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    threads.sort_unstable();
    Ok(threads)
}

/// The process that a thread belongs to, if the thread exists.
pub fn process_of(tid: u32) -> Option<u32> {
    status_field(&tid.to_string(), "Tgid")?.parse().ok()
}

/// The name of a thread, if it exists. The thread chose it, so it may hold any character.
pub fn thread_name(tid: u32) -> Option<String> {
    let name = fs::read(format!("/proc/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into())
}

/// The folder of a cgroup. `name` is that folder, or its path below the root of the hierarchy, as `perf -G` takes it
/// and `/proc/PID/cgroup` shows it.
///
/// # Errors
/// [`ErrorKind::NoSuchCgroup`] if there is none.
pub fn cgroup_path(name: &Path) -> Result<PathBuf> {
    let is_cgroup = |path: &Path| path.join("cgroup.procs").exists();
    if name.is_absolute() && is_cgroup(name) {
        return Ok(name.into());
    }
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let missing = |why: &str| Error::new(ErrorKind::NoSuchCgroup, format!("there is no cgroup {name:?}: {why}"));
    let root = cgroup_root(&String::from_utf8_lossy(&mounts))
        .ok_or_else(|| missing("no hierarchy is mounted; run `mount -t cgroup2 none /sys/fs/cgroup`"))?;
    let path = Path::new(&root).join(name.strip_prefix("/").unwrap_or(name));
    if is_cgroup(&path) { Ok(path) } else { Err(missing(&format!("give its path below {root}"))) }
}

/// The hierarchy that has the `perf_event` controller: one of version 1 if that has claimed it.
fn cgroup_root(mounts: &str) -> Option<String> {
    let mut unified = None;
    for line in mounts.lines() {
        let mut fields = line.split(' ').skip(1);
        match (fields.next().map(|path| path.replace("\\040", " ")), fields.next(), fields.next()) {
            (path, Some("cgroup"), Some(options)) if options.split(',').any(|o| o == "perf_event") => return path,
            (path, Some("cgroup2"), _) => unified = unified.or(path),
            _ => {}
        }
    }
    unified
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hierarchy_with_the_controller_is_chosen() {
        let unified = "none /cg\\040two cgroup2 rw 0 0\ncgroup /cg/cpu cgroup rw,cpu 0 0\n";
        assert_eq!(cgroup_root(unified).unwrap(), "/cg two");
        assert_eq!(cgroup_root(&format!("{unified}cgroup /cg/pe cgroup rw,perf_event 0 0\n")).unwrap(), "/cg/pe");
        assert_eq!(cgroup_root("proc /proc proc rw 0 0\n"), None);
    }
}
