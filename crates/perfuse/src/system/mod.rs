//! Facts about the machine and the process that decide what can be measured. Each is read anew when it is asked for.

mod calls;
mod cpus;
mod privileges;
mod tasks;

pub(crate) use calls::file_limits;
pub(crate) use calls::fork_generation;
pub use calls::{locked_memory_limit, page_size, raise_file_limit, thread_id};
pub(crate) use cpus::present_cpus;
pub use cpus::{format_cpu_list, online_cpus, parse_cpu_list, possible_cpus};
pub(crate) use privileges::has_seccomp_filter;
pub use privileges::{Capability, has_capability};
pub use tasks::{cgroup_path, is_alive, process_of, thread_name, threads};
pub(crate) use tasks::{has_run, run_time, status_field, thread_state};

use std::{fs, path::Path, str::FromStr};

/// Where sysfs lists the PMUs.
pub(crate) const PMUS: &str = "/sys/bus/event_source/devices";

/// The number in a file of procfs or sysfs.
pub(crate) fn number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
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
pub fn ring_allowance() -> Option<u64> {
    number::<u64>("/proc/sys/kernel/perf_event_mlock_kb").map(|kib| kib.saturating_mul(1024))
}

/// The kernel's release, as `uname -r` prints it.
pub fn kernel_release() -> Option<String> {
    Some(fs::read_to_string("/proc/sys/kernel/osrelease").ok()?.trim().into())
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
pub fn is_virtual_machine() -> bool {
    #[cfg(target_arch = "x86_64")]
    if calls::hypervisor_bit() {
        return true;
    }
    let mentions = |path: &str, words: &[&str]| {
        fs::read_to_string(path).is_ok_and(|text| words.iter().any(|word| text.contains(word)))
    };
    Path::new("/sys/hypervisor/type").exists()
        || mentions("/sys/class/dmi/id/sys_vendor", &["QEMU", "Amazon EC2", "Google", "VMware", "Xen", "Parallels"])
        || mentions("/proc/device-tree/compatible", &["dummy-virt", "qemu", "virtio"])
        || mentions("/proc/sysinfo", &["VM00"])
        || (cfg!(target_arch = "x86") && mentions("/proc/cpuinfo", &[" hypervisor"]))
}
