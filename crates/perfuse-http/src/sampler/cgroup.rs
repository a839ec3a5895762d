//! The cgroup of a process, and the container that it stands for.

use std::fs;

/// Docker, containerd, CRI-O and Podman all put an id of this many hexadecimal digits into the path.
const ID_DIGITS: usize = 64;

/// The path of a process's cgroup, if the process still exists.
pub(super) fn of_process(pid: u32) -> Option<String> {
    let listing = fs::read(format!("/proc/{pid}/cgroup")).ok()?;
    Some(choose(&String::from_utf8_lossy(&listing)).into())
}

/// Where there are several hierarchies, not all are used. The one that `perf_event_open` goes by comes first.
fn choose(listing: &str) -> &str {
    let path_in = |hierarchy: &str| {
        let entries = listing.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let mut found = entries.filter(|(controllers, _)| controllers.split(',').any(|name| name == hierarchy));
        found.next().map(|(_, path)| path.trim_end_matches(" (deleted)"))
    };
    ["perf_event", "", "name=systemd"].into_iter().filter_map(path_in).find(|&path| path != "/").unwrap_or("/")
}

/// The id of the innermost container in a cgroup's path. Those of its monitor, `conmon`, are outside it.
pub(super) fn container(path: &str) -> Option<&str> {
    let is_id = |word: &&str| word.len() == ID_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let folders = path.rsplit('/').filter(|folder| !folder.contains("conmon"));
    folders.flat_map(|folder| folder.split(['-', '.', ':'])).find(is_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hierarchy_that_is_in_use_is_chosen() {
        assert_eq!(choose("0::/a:b.service (deleted)\n"), "/a:b.service");
        assert_eq!(choose("3:cpu,perf_event:/docker/x\n0::/other\n"), "/docker/x");
        assert_eq!(choose("3:perf_event:/\n2:cpu:/c\n1:name=systemd:/s\n0::/\n"), "/s");
        assert_eq!(choose("0::/\n"), "/");
    }

    #[test]
    fn containers_are_found_in_the_paths_of_each_runtime() {
        let (id, outer) = ("ab".repeat(32), "cd".repeat(32));
        for path in [
            format!("/docker/{outer}/docker/{id}"),
            format!("/system.slice/docker-{id}.scope"),
            format!("/kubepods.slice/kubepods-pod12_34.slice/cri-containerd-{id}.scope"),
            format!("/system.slice/kubepods-pod12.slice:cri-containerd:{id}"),
            format!("/machine.slice/libpod-{id}.scope/container"),
        ] {
            assert_eq!(container(&path), Some(&*id), "{path}");
        }
        assert_eq!(container(&format!("/machine.slice/libpod-conmon-{id}.scope")), None);
        assert_eq!(container("/system.slice/cafe.service"), None);
    }
}
