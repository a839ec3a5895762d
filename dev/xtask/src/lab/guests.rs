//! The machines of the lab.

use crate::debian::NEWEST;

pub(super) struct Guest {
    pub(super) name: &'static str,
    /// Debian's name for the architecture, the suite of the kernel, and its flavour.
    pub(super) debian: &'static str,
    pub(super) suite: &'static str,
    pub(super) flavour: &'static str,
    /// The end of QEMU's name, and its options.
    pub(super) qemu: &'static str,
    pub(super) qemu_package: &'static str,
    pub(super) append: &'static str,
    /// Without it, the guest runs the binaries of this machine, which must be x86-64.
    pub(super) cross: Option<Cross>,
    /// Whether it gets Debian's `perf`, as a peer.
    pub(super) perf: bool,
    /// Whether unit tests run too: on one big-endian and one 32-bit machine.
    pub(super) unit_tests: bool,
}

pub(super) struct Cross {
    pub(super) target: &'static str,
    pub(super) prefix: &'static str,
}

const X86_64: Guest = Guest {
    name: "x86_64",
    debian: "amd64",
    suite: NEWEST,
    flavour: "amd64",
    // With a thread for each CPU, one may run a stale translation of code that the kernel has patched, and panic.
    qemu: "x86_64 -machine q35 -cpu max -smp 2 -accel tcg,thread=single",
    qemu_package: "qemu-system-x86",
    // A kernel that distrusts the time stamp counter misses most clock samples just after boot.
    append: "console=ttyS0 tsc=reliable mitigations=off",
    cross: None,
    perf: false,
    unit_tests: false,
};

pub(super) const GUESTS: &[Guest] = &[
    X86_64,
    Guest { name: "x86_64-5.10", suite: "bullseye", ..X86_64 },
    Guest {
        name: "aarch64",
        debian: "arm64",
        flavour: "arm64",
        // Counting instructions gives the PMU exact counts: two cycles, or 2 ns, for each.
        qemu: "aarch64 -machine virt -cpu max,pauth-impdef=on -smp 1 -icount shift=1,sleep=off",
        qemu_package: "qemu-system-arm",
        append: "console=ttyAMA0 mitigations=off",
        cross: Some(Cross { target: "aarch64-unknown-linux-gnu", prefix: "aarch64-linux-gnu" }),
        perf: true,
        ..X86_64
    },
    Guest {
        name: "s390x",
        debian: "s390x",
        suite: "bookworm",
        flavour: "s390x",
        qemu: "s390x -machine s390-ccw-virtio -cpu max -smp 2",
        qemu_package: "qemu-system-misc",
        append: "console=ttysclp0",
        cross: Some(Cross { target: "s390x-unknown-linux-gnu", prefix: "s390x-linux-gnu" }),
        perf: true,
        unit_tests: true,
    },
    Guest {
        name: "i686",
        debian: "i386",
        suite: "bookworm",
        flavour: "686-pae",
        qemu: "i386 -machine q35 -cpu max -smp 2 -accel tcg,thread=single",
        cross: Some(Cross { target: "i686-unknown-linux-gnu", prefix: "i686-linux-gnu" }),
        unit_tests: true,
        ..X86_64
    },
    Guest {
        name: "armv7",
        debian: "armhf",
        suite: "bookworm",
        flavour: "armmp",
        qemu: "arm -machine virt,highmem=off -cpu cortex-a15,pmu=off -smp 2",
        qemu_package: "qemu-system-arm",
        append: "console=ttyAMA0",
        cross: Some(Cross { target: "armv7-unknown-linux-gnueabihf", prefix: "arm-linux-gnueabihf" }),
        ..X86_64
    },
    Guest {
        name: "ppc64le",
        debian: "ppc64el",
        suite: "bookworm",
        flavour: "powerpc64le",
        qemu: "ppc64 -machine pseries -cpu power9 -smp 2",
        qemu_package: "qemu-system-ppc",
        // The emulated PMU opens events and never overflows, so the kernel is kept from registering it.
        append: "console=hvc0 initcall_blacklist=init_ppc64_pmu",
        cross: Some(Cross { target: "powerpc64le-unknown-linux-gnu", prefix: "powerpc64le-linux-gnu" }),
        ..X86_64
    },
    Guest {
        name: "riscv64",
        debian: "riscv64",
        suite: "trixie",
        flavour: "riscv64",
        qemu: "riscv64 -machine virt -cpu rv64 -smp 2",
        qemu_package: "qemu-system-misc",
        // Nor does this one sample.
        append: "console=ttyS0 initcall_blacklist=pmu_sbi_devinit,rvpmu_devinit,riscv_pmu_legacy_devinit",
        cross: Some(Cross { target: "riscv64gc-unknown-linux-gnu", prefix: "riscv64-linux-gnu" }),
        ..X86_64
    },
];
