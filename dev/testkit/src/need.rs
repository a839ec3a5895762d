//! What a test can ask of the machine.

use crate::machine;
use std::{env, fs, path::Path};

/// A condition without which a test is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The superuser. Tests of what an ordinary user gets need it too, to become one.
    Root,
    /// A PMU that counts cycles and instructions.
    Pmu,
    /// A machine without one.
    NoPmu,
    /// A CPU that is not one of Intel's hybrid ones, on which a generic event stands for two.
    OneCoreType,
    /// QEMU's AArch64 PMU, whose counts are exact and which has six counters beside the cycle counter.
    EmulatedPmu,
    /// What it takes to imitate a [`Machine`](crate::Machine): root, two CPUs and a C compiler, on the host.
    MockPmu,
    /// A guest of the lab, where a test may sample the whole system, set sysctls, use kprobes and unplug CPUs.
    Guest,
    /// A machine that is not emulated: for tests of timing, and heavy ones.
    Native,
    /// At least two online CPUs.
    TwoCpus,
    /// Write breakpoints that count exactly.
    Breakpoints,
    /// The `uprobe` PMU and the right to use it.
    Uprobes,
    /// The `kprobe` PMU, in a guest.
    Kprobes,
    /// Tracepoints. The harness mounts tracefs for the test, in a mount namespace of its own.
    Tracefs,
    /// This kernel version or a later one.
    Linux(u32, u32),
    /// One of these values of `std::env::consts::ARCH`.
    Arch(&'static [&'static str]),
    /// A program that [`which`](crate::which) finds.
    Tool(&'static str),
    /// A file or folder, by absolute path.
    File(&'static str),
    /// A file or folder of the public test data, by its path for [`shared`](crate::shared).
    Shared(&'static str),
    /// A variable of the environment.
    Variable(&'static str),
    /// No condition: asks the lab to run a test in every guest although the host runs it too.
    Lab,
    /// No condition: the test holds shares of time to a margin, which a busy machine makes it miss now and then, so it
    /// gets three tries. A test of anything else gets one, or a race in the product would pass.
    TimeShares,
}

impl Need {
    /// What is lacking, if anything.
    pub(crate) fn lacking(self) -> Option<String> {
        let has_pmu = |name: &str| Path::new("/sys/bus/event_source/devices").join(name).exists();
        let arch = env::consts::ARCH;
        let root = machine::is_root();
        let guest = machine::in_guest();
        let (met, what) = match self {
            Self::Root => (root, "root".into()),
            // QEMU's PMUs of the other architectures open, and count nonsense.
            Self::Pmu => (machine::counts_cycles() && (!guest || arch == "aarch64"), "a PMU".into()),
            Self::NoPmu => (!machine::counts_cycles(), "a machine without a PMU".into()),
            Self::OneCoreType => (!has_pmu("cpu_atom"), "one type of core".into()),
            Self::EmulatedPmu => (guest && arch == "aarch64", "the emulated PMU".into()),
            Self::MockPmu => {
                return [Self::Root, Self::Native, Self::TwoCpus, Self::Tool("cc")].into_iter().find_map(Self::lacking);
            }
            Self::Guest => (guest, "a guest".into()),
            Self::Native => (!guest, "a machine that is not emulated".into()),
            Self::TwoCpus => (std::thread::available_parallelism().is_ok_and(|n| n.get() > 1), "two CPUs".into()),
            Self::Breakpoints => {
                (has_pmu("breakpoint") && ["x86_64", "x86", "aarch64"].contains(&arch), "breakpoints".into())
            }
            Self::Uprobes => (root && has_pmu("uprobe"), "uprobes".into()),
            Self::Kprobes => (guest && has_pmu("kprobe"), "kprobes in a guest".into()),
            Self::Tracefs => (root && has_pmu("tracepoint"), "tracefs".into()),
            Self::Linux(major, minor) => (kernel_version() >= (major, minor), format!("Linux {major}.{minor}")),
            Self::Arch(names) => (names.contains(&arch), names.join(" or ")),
            Self::Tool(name) => (machine::which(name).is_some(), format!("the program {name}")),
            Self::File(path) => (Path::new(path).exists(), format!("the file {path}")),
            Self::Shared(path) => (machine::shared(path).exists(), "the public test data".into()),
            Self::Variable(name) => (env::var_os(name).is_some(), format!("the variable {name}")),
            Self::Lab | Self::TimeShares => return None,
        };
        (!met).then_some(what)
    }

    /// Whether guests are the place for a test with this need.
    pub(crate) fn calls_for_guest(self) -> bool {
        matches!(self, Self::Lab | Self::Guest | Self::Kprobes | Self::Pmu | Self::NoPmu | Self::EmulatedPmu)
    }
}

fn kernel_version() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").expect("procfs is mounted");
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
