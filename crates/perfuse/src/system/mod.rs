//! Facts about the machine and the process that decide what can be measured. Each is read anew when it is asked for.

mod calls;
mod cpus;
mod descriptors;
mod kernel;
mod mounts;
mod privileges;
#[cfg(any(feature = "sample", feature = "stat"))]
mod survey;
mod tasks;

#[cfg(feature = "stat")]
pub(crate) use calls::process_cpu_time;
pub(crate) use calls::{FileLimits, file_limits, fork_generation, touch_fresh_page};
#[cfg(feature = "measure")]
pub(crate) use calls::{ThreadSwitches, own_switches, thread_cpu_time};
pub use calls::{locked_memory_limit, page_size, raise_file_limit, thread_id};
#[doc(hidden)]
pub use cpus::present_cpus;
pub use cpus::{format_cpu_list, online_cpus, parse_cpu_list, possible_cpus};
pub(crate) use descriptors::reserved_descriptors;
#[doc(hidden)]
pub use descriptors::{MOST_DESCRIPTORS, descriptor_shortage, free_descriptors};
#[doc(hidden)]
pub use kernel::{KernelSymbol, kernel_symbols};
pub use mounts::cgroup_path;
pub(crate) use mounts::mounts;
pub(crate) use privileges::has_seccomp_filter;
pub use privileges::{Capability, has_capability};
#[cfg(any(feature = "sample", feature = "stat"))]
#[doc(hidden)]
pub use survey::*;
#[doc(hidden)]
pub use tasks::{TaskStat, run_time, thread_name_bytes};
pub(crate) use tasks::{has_run, thread_count, thread_state};
pub use tasks::{is_alive, process_of, thread_name, threads};

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Where sysfs lists the PMUs.
pub(crate) const PMUS: &str = "/sys/bus/event_source/devices";

/// A file of procfs or sysfs, without the space around it. Names in it need not be UTF-8.
fn read_text(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().into())
}

/// The number in a file of procfs or sysfs.
pub(crate) fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    read_text(path)?.parse().ok()
}

/// The value on the first line `name: value` of a file. No more is read, as the kernel works for every line.
fn field(path: impl AsRef<Path>, name: &str) -> Option<String> {
    let mut lines = BufReader::with_capacity(2048, File::open(path).ok()?).split(b'\n').map_while(Result::ok);
    lines.find_map(|line| {
        let value = line.strip_prefix(name.as_bytes())?.trim_ascii_start().strip_prefix(b":")?;
        Some(String::from_utf8_lossy(value.trim_ascii()).into())
    })
}

/// How often a thread has left a CPU, if it exists.
#[cfg(feature = "stat")]
pub(crate) fn thread_switches(tid: u32) -> Option<u64> {
    let switches = |name| tasks::status_field(tid, name)?.parse::<u64>().ok();
    Some(switches("voluntary_ctxt_switches")? + switches("nonvoluntary_ctxt_switches")?)
}

/// A path that opens what a descriptor of this process has open.
#[doc(hidden)]
pub fn descriptor_path(descriptor: RawFd) -> PathBuf {
    format!("/proc/self/fd/{descriptor}").into()
}

/// The machine's name.
#[doc(hidden)]
pub fn host_name() -> Option<String> {
    read_text("/proc/sys/kernel/hostname")
}

/// `kernel.perf_event_paranoid`, or `None` if the kernel has no perf events or procfs is hidden.
///
/// | level | an ordinary user may measure |
/// |---|---|
/// | 3 and up | nothing (Debian and Ubuntu) |
/// | 2 | user mode of their own processes |
/// | 1 | kernel mode too |
/// | 0 | whole CPUs and cgroups too |
/// | -1 | raw tracepoint data too, with no limit on locked memory |
pub fn paranoid() -> Option<i32> {
    number("/proc/sys/kernel/perf_event_paranoid")
}

/// The most samples a second. The kernel lowers this by itself when its interrupts take too long.
pub fn max_sample_rate() -> Option<u64> {
    number("/proc/sys/kernel/perf_event_max_sample_rate")
}

/// The most frames in a call chain that the kernel collects.
pub fn max_stack() -> Option<u32> {
    number("/proc/sys/kernel/perf_event_max_stack")
}

/// The bytes of rings that a user may have for each online CPU, before [`locked_memory_limit`] applies.
#[doc(hidden)]
pub fn ring_allowance() -> Option<u64> {
    number::<u64>("/proc/sys/kernel/perf_event_mlock_kb").map(|kib| kib.saturating_mul(1024))
}

/// The bytes that this process's rings may have in all, if there is a limit. The user's other processes share a part of it.
#[doc(hidden)]
pub fn ring_memory_limit() -> Option<u64> {
    if paranoid().is_some_and(|level| level < 0) || has_capability(Capability::IpcLock) {
        return None;
    }
    let cpus = online_cpus().map_or(1, |cpus| cpus.len().max(1));
    let for_rings = ring_allowance().unwrap_or(0).saturating_mul(cpus as u64);
    Some(locked_memory_limit()?.saturating_add(for_rings))
}

/// The kernel's release, as `uname -r` prints it.
#[doc(hidden)]
pub fn kernel_release() -> Option<String> {
    read_text("/proc/sys/kernel/osrelease")
}

/// Whether the kernel has a driver for the CPU's own counters.
pub fn has_pmu() -> bool {
    let is_core = |pmu: fs::DirEntry| {
        let by_name = matches!(pmu.file_name().to_str(), Some("cpu" | "cpum_cf"));
        by_name || pmu.path().join("cpus").exists() || number(pmu.path().join("type")) == Some(4)
    };
    fs::read_dir(PMUS).is_ok_and(|pmus| pmus.flatten().any(is_core))
}

/// Whether there are signs of a hypervisor. Their absence proves nothing.
#[doc(hidden)]
pub fn is_virtual_machine() -> bool {
    #[cfg(target_arch = "x86_64")]
    if calls::hypervisor_bit() {
        return true;
    }
    let mentions =
        |path: &str, words: &[&str]| read_text(path).is_some_and(|text| words.iter().any(|word| text.contains(word)));
    Path::new("/sys/hypervisor/type").exists()
        || mentions("/sys/class/dmi/id/sys_vendor", &["QEMU", "Amazon EC2", "Google", "VMware", "Xen", "Parallels"])
        || mentions("/proc/device-tree/compatible", &["dummy-virt", "qemu", "virtio"])
        || mentions("/proc/sysinfo", &["VM00"])
        || (cfg!(target_arch = "x86") && mentions("/proc/cpuinfo", &[" hypervisor"]))
}
