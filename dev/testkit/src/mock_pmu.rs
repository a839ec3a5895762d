//! Machines with a PMU, imitated on one that need not have any.
//!
//! Sysfs is replaced in a mount namespace of the test's own, and `mock_pmu.c` plays the driver. Every hardware event
//! counts page faults, so a program's "cycles" are exactly the pages that it touches. The variable `MOCK_PMU_WEIGHTS`
//! makes counts differ: with `76=10 c1=3`, each fault adds 10 to the event whose config is 0x76, and 3 to 0xc1.

use crate::{cc, machine};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

const PMUS: &str = "/sys/bus/event_source/devices";

/// Each line is a file of [`PMUS`] and its text.
const HYBRID_INTEL: &str = "
    cpu_core/type 4
    cpu_core/cpus 0
    cpu_core/caps/max_precise 3
    cpu_core/format/event config:0-7
    cpu_core/format/umask config:8-15
    cpu_core/format/edge config:18
    cpu_core/format/cmask config:24-31
    cpu_core/events/cpu-cycles event=0x3c
    cpu_core/events/instructions event=0xc0
    cpu_core/events/slots event=0x00,umask=0x4
    cpu_core/events/topdown-retiring event=0x00,umask=0x80
    cpu_core/events/topdown-bad-spec event=0x00,umask=0x81
    cpu_core/events/topdown-fe-bound event=0x00,umask=0x82
    cpu_core/events/topdown-be-bound event=0x00,umask=0x83
    cpu_atom/type 100
    cpu_atom/cpus 1
    cpu_atom/caps/max_precise 3
    cpu_atom/format/event config:0-7
    cpu_atom/format/umask config:8-15
    cpu_atom/events/cpu-cycles event=0x3c
    cpu_atom/events/instructions event=0xc0
    cpu_atom/events/topdown-retiring event=0xc2,umask=0x0
    cpu_atom/events/topdown-bad-spec event=0x73,umask=0x0
    cpu_atom/events/topdown-fe-bound event=0x71,umask=0x0
    cpu_atom/events/topdown-be-bound event=0x74,umask=0x0";

const SKYLAKE: &str = "
    cpu/type 4
    cpu/caps/max_precise 3
    cpu/format/event config:0-7
    cpu/format/umask config:8-15
    cpu/events/cpu-cycles event=0x3c
    cpu/events/topdown-total-slots event=0x3c,umask=0x0
    cpu/events/topdown-total-slots.scale 4
    cpu/events/topdown-slots-issued event=0xe,umask=0x1
    cpu/events/topdown-slots-retired event=0xc2,umask=0x2
    cpu/events/topdown-fetch-bubbles event=0x9c,umask=0x1
    cpu/events/topdown-recovery-bubbles event=0xd,umask=0x1
    cpu/events/topdown-recovery-bubbles.scale 4";

const NEOVERSE: &str = "
    armv8_pmuv3_0/type 4
    armv8_pmuv3_0/cpus 0-1
    armv8_pmuv3_0/format/event config:0-15
    armv8_pmuv3_0/events/cpu_cycles event=0x11";

const AMD: &str = "
    cpu/type 4
    cpu/caps/max_precise 0
    cpu/format/event config:0-7,32-35
    cpu/format/umask config:8-15
    cpu/events/cpu-cycles event=0x76
    cpu/events/instructions event=0xc0
    ibs_op/type 103
    ibs_op/format/cnt_ctl config:19";

const APPLE: &str = "
    apple_firestorm_pmu/type 101
    apple_firestorm_pmu/cpus 0
    apple_firestorm_pmu/format/event config:0-7
    apple_firestorm_pmu/events/cycles event=0x02
    apple_firestorm_pmu/events/instructions event=0x8c
    apple_icestorm_pmu/type 102
    apple_icestorm_pmu/cpus 1
    apple_icestorm_pmu/format/event config:0-7
    apple_icestorm_pmu/events/cycles event=0x02
    apple_icestorm_pmu/events/instructions event=0x8c";

const VM: &str = "
    cpu/type 4
    cpu/caps/max_precise 0
    cpu/format/event config:0-7
    cpu/format/umask config:8-15
    cpu/events/cpu-cycles event=0x3c
    cpu/events/instructions event=0xc0";

/// A machine to imitate. Programs run on its CPUs 0 and 1 alone. Needs [`MockPmu`](crate::Need::MockPmu).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// A laptop whose CPU 0 is a `cpu_core` and CPU 1 a `cpu_atom`. The former's `topdown-*` need a `slots` leader.
    HybridIntel,
    /// An Intel CPU from before PERF_METRICS, with the `topdown-*` events of its time.
    Skylake,
    /// An Arm server, whose events are raw numbers.
    Neoverse,
    /// A server whose precise events go to IBS, which takes none of the `exclude_*` bits.
    Amd,
    /// Two types of core that have only cycles and instructions, and demand `exclude_guest`.
    Apple,
    /// A guest that has only cycles and instructions, and can count but not sample them.
    CountingVm,
    /// A guest in which every hardware event opens, and stays at zero.
    SilentVm,
    /// [`Amd`](Self::Amd) with 17 CPUs and the usual `ulimit -l` of 8 MiB, which leaves an ordinary user rings of
    /// 512 KiB. The allowance of two real CPUs holds no more of those.
    ManyCpus,
}

impl Machine {
    /// Makes this the machine of every program that the test starts from here on.
    pub fn imitate(self) {
        let driver = cc("mock_pmu.so", include_str!("mock_pmu.c"), &["-shared", "-fPIC"]);
        let folder = driver.with_file_name(format!(".{self:?}"));
        self.describe_pmus(&folder.join("pmus"));
        let cpus = folder.join("cpus");
        fs::write(&cpus, if self == Self::ManyCpus { "0-16\n" } else { "0-1\n" }).expect("the list of CPUs");

        machine::unshare_mounts();
        machine::bind_mount(&folder.join("pmus"), Path::new(PMUS));
        for list in ["online", "possible", "present"] {
            machine::bind_mount(&cpus, &Path::new("/sys/devices/system/cpu").join(list));
        }
        machine::pin_to_cpus(&[0, 1]);
        if self == Self::ManyCpus {
            machine::limit(libc::RLIMIT_MEMLOCK as _, 8 << 20);
        }
        // SAFETY: a test has one thread until it starts another.
        unsafe {
            env::set_var("MOCK_PMU", format!("{self:?}"));
            env::set_var("LD_PRELOAD", driver);
        }
    }

    /// Gives a file of procfs or sysfs another text, after [`imitate`](Self::imitate). A missing file stays missing.
    pub fn cover(file: &str, text: &str) {
        let mut paths =
            (0..).map(|number| env::current_dir().expect("the test's folder").join(format!(".cover-{number}")));
        let cover = paths.find(|path| !path.exists()).expect("a free name");
        fs::write(&cover, text).expect("a file to cover another");
        if Path::new(file).exists() {
            machine::bind_mount(&cover, Path::new(file));
        }
    }

    fn describe_pmus(self, folder: &Path) {
        let files = match self {
            Self::HybridIntel => HYBRID_INTEL,
            Self::Amd | Self::ManyCpus => AMD,
            Self::Skylake => SKYLAKE,
            Self::Neoverse => NEOVERSE,
            Self::Apple => APPLE,
            Self::CountingVm | Self::SilentVm => VM,
        };
        for (name, text) in files.lines().filter_map(|line| line.trim().split_once(' ')) {
            let file = folder.join(name);
            fs::create_dir_all(file.parent().expect("a PMU's folder")).expect("a folder of sysfs");
            fs::write(file, format!("{text}\n")).expect("a file of sysfs");
        }
        for name in ["software", "tracepoint", "breakpoint", "uprobe"] {
            if let Ok(real) = Path::new(PMUS).join(name).canonicalize() {
                symlink(real, folder.join(name)).expect("a link to one of the kernel's own PMUs");
            }
        }
    }
}
