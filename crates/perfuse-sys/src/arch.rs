//! What differs between architectures, as data that any host can use.

use crate::regs::{arm, arm64, loongarch, mips, parisc, powerpc, riscv, s390, x86};
use crate::request::{Directions, Ioctls};

/// A Linux user-space ABI. Byte order is apart from it, since several of these run in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// 32-bit x86.
    X86,
    /// x86-64.
    X86_64,
    /// x86-64 with 32-bit pointers.
    X32,
    /// 32-bit Arm, EABI.
    Arm,
    /// 64-bit Arm.
    Aarch64,
    /// PA-RISC.
    Hppa,
    /// 32-bit MIPS.
    MipsO32,
    /// 64-bit MIPS with 32-bit pointers.
    MipsN32,
    /// 64-bit MIPS.
    MipsN64,
    /// 32-bit PowerPC.
    PowerPc,
    /// 64-bit PowerPC.
    PowerPc64,
    /// 32-bit RISC-V.
    RiscV32,
    /// 64-bit RISC-V.
    RiscV64,
    /// IBM Z.
    S390x,
    /// 32-bit SPARC.
    Sparc,
    /// 64-bit SPARC.
    Sparc64,
    /// 64-bit LoongArch.
    LoongArch64,
}

use Arch::*;

impl Arch {
    /// Every architecture that has tables here.
    pub const ALL: &[Self] = &[
        X86,
        X86_64,
        X32,
        Arm,
        Aarch64,
        Hppa,
        MipsO32,
        MipsN32,
        MipsN64,
        PowerPc,
        PowerPc64,
        RiscV32,
        RiscV64,
        S390x,
        Sparc,
        Sparc64,
        LoongArch64,
    ];

    /// The architecture that this is compiled for. The calls also work on Linux targets that have no table here.
    pub const HOST: Option<Self> = {
        let wide = cfg!(target_pointer_width = "64");
        match () {
            _ if cfg!(target_arch = "x86") => Some(X86),
            _ if cfg!(target_arch = "x86_64") => Some(if wide { X86_64 } else { X32 }),
            _ if cfg!(target_arch = "arm") => Some(Arm),
            _ if cfg!(target_arch = "aarch64") && wide => Some(Aarch64),
            _ if cfg!(any(target_arch = "mips", target_arch = "mips32r6")) => Some(MipsO32),
            _ if cfg!(any(target_arch = "mips64", target_arch = "mips64r6")) => {
                Some(if wide { MipsN64 } else { MipsN32 })
            }
            _ if cfg!(target_arch = "powerpc") => Some(PowerPc),
            _ if cfg!(target_arch = "powerpc64") => Some(PowerPc64),
            _ if cfg!(target_arch = "riscv32") => Some(RiscV32),
            _ if cfg!(target_arch = "riscv64") => Some(RiscV64),
            _ if cfg!(target_arch = "s390x") => Some(S390x),
            _ if cfg!(target_arch = "sparc") => Some(Sparc),
            _ if cfg!(target_arch = "sparc64") => Some(Sparc64),
            _ if cfg!(target_arch = "loongarch64") => Some(LoongArch64),
            _ => None,
        }
    };

    /// The architecture of a machine name as `uname -m` prints it and `perf.data` stores it.
    pub fn from_machine(machine: &str) -> Option<Self> {
        Some(match machine {
            "i386" | "i486" | "i586" | "i686" | "x86" => X86,
            "x86_64" | "amd64" => X86_64,
            "aarch64" | "aarch64_be" | "arm64" => Aarch64,
            "parisc" | "parisc64" | "hppa" => Hppa,
            "mips" => MipsO32,
            "mips64" => MipsN64,
            "ppc" | "ppcle" | "powerpc" => PowerPc,
            "ppc64" | "ppc64le" => PowerPc64,
            "riscv32" => RiscV32,
            "riscv64" => RiscV64,
            "s390x" => S390x,
            "sparc" => Sparc,
            "sparc64" => Sparc64,
            "loongarch64" => LoongArch64,
            _ if machine.starts_with("arm") => Arm,
            _ => return None,
        })
    }

    /// A machine name that `uname -m` prints there. x32 and MIPS n32 have the name of their 64-bit kernels.
    pub const fn machine(self) -> &'static str {
        match self {
            X86 => "i686",
            X86_64 | X32 => "x86_64",
            Arm => "armv7l",
            Aarch64 => "aarch64",
            Hppa => "parisc",
            MipsO32 => "mips",
            MipsN32 | MipsN64 => "mips64",
            PowerPc => "ppc",
            PowerPc64 => "ppc64",
            RiscV32 => "riscv32",
            RiscV64 => "riscv64",
            S390x => "s390x",
            Sparc => "sparc",
            Sparc64 => "sparc64",
            LoongArch64 => "loongarch64",
        }
    }

    /// The size of a pointer and of a C `long`, in bytes.
    pub const fn pointer_size(self) -> usize {
        match self {
            X86 | X32 | Arm | Hppa | MipsO32 | MipsN32 | PowerPc | RiscV32 | Sparc => 4,
            X86_64 | Aarch64 | MipsN64 | PowerPc64 | RiscV64 | S390x | Sparc64 | LoongArch64 => 8,
        }
    }

    /// The number of the `perf_event_open` system call.
    #[doc(hidden)]
    pub const fn syscall_number(self) -> u32 {
        match self {
            X86 => 336,
            X86_64 => 298,
            X32 => 0x4000_0000 + 298,
            Arm => 364,
            Aarch64 | RiscV32 | RiscV64 | LoongArch64 => 241,
            Hppa => 318,
            MipsO32 => 4333,
            MipsN32 => 6296,
            MipsN64 => 5292,
            PowerPc | PowerPc64 => 319,
            S390x => 331,
            Sparc | Sparc64 => 327,
        }
    }

    /// The numbers of the ioctls.
    #[doc(hidden)]
    pub const fn ioctls(self) -> Ioctls {
        let directions = match self {
            Hppa => Directions::HPPA,
            MipsO32 | MipsN32 | MipsN64 | PowerPc | PowerPc64 | Sparc | Sparc64 => Directions::THREE_BITS,
            X86 | X86_64 | X32 | Arm | Aarch64 | RiscV32 | RiscV64 | S390x | LoongArch64 => Directions::GENERIC,
        };
        Ioctls::new(directions, self.pointer_size() as u32)
    }

    /// The number and lower-case name of every register in the header, by rising number. SPARC has none.
    pub const fn registers(self) -> &'static [(u32, &'static str)] {
        match self {
            X86 | X86_64 | X32 => x86::NAMES,
            Arm => arm::NAMES,
            Aarch64 => arm64::NAMES,
            Hppa => parisc::NAMES,
            MipsO32 | MipsN32 | MipsN64 => mips::NAMES,
            PowerPc | PowerPc64 => powerpc::NAMES,
            RiscV32 | RiscV64 => riscv::NAMES,
            S390x => s390::NAMES,
            Sparc | Sparc64 => &[],
            LoongArch64 => loongarch::NAMES,
        }
    }

    /// The name of the register with this number.
    pub fn register_name(self, number: u32) -> Option<&'static str> {
        self.registers().iter().find(|register| register.0 == number).map(|register| register.1)
    }

    /// The number of the register with this name, in either case.
    pub fn register_number(self, name: &str) -> Option<u32> {
        self.registers().iter().find(|register| register.1.eq_ignore_ascii_case(name)).map(|register| register.0)
    }

    /// The mask of the registers that any event can sample.
    pub const fn general_registers(self) -> u64 {
        const fn below(end: u32) -> u64 {
            (1 << end) - 1
        }
        // A 64-bit x86 kernel does not save these, and refuses to be asked for them.
        const DATA_SEGMENTS: u64 = 0b1111 << x86::PERF_REG_X86_DS;
        match self {
            X86 => below(x86::PERF_REG_X86_32_MAX) & !DATA_SEGMENTS,
            X86_64 | X32 => below(x86::PERF_REG_X86_64_MAX) & !DATA_SEGMENTS,
            Arm => below(arm::PERF_REG_ARM_MAX),
            Aarch64 => below(arm64::PERF_REG_ARM64_MAX),
            Hppa => below(parisc::PERF_REG_PARISC_MAX),
            MipsO32 | MipsN32 | MipsN64 => below(mips::PERF_REG_MIPS_MAX),
            PowerPc | PowerPc64 => powerpc::PERF_REG_PMU_MASK,
            RiscV32 | RiscV64 => below(riscv::PERF_REG_RISCV_MAX),
            S390x => below(s390::PERF_REG_S390_MAX),
            Sparc | Sparc64 => 0,
            LoongArch64 => below(loongarch::PERF_REG_LOONGARCH_MAX),
        }
    }

    /// The number of the register that holds the address of the instruction.
    pub const fn instruction_pointer(self) -> Option<u32> {
        Some(match self {
            X86 | X86_64 | X32 => x86::PERF_REG_X86_IP,
            Arm => arm::PERF_REG_ARM_PC,
            Aarch64 => arm64::PERF_REG_ARM64_PC,
            Hppa => parisc::PERF_REG_PARISC_IAOQ0,
            MipsO32 | MipsN32 | MipsN64 => mips::PERF_REG_MIPS_PC,
            PowerPc | PowerPc64 => powerpc::PERF_REG_POWERPC_NIP,
            RiscV32 | RiscV64 => riscv::PERF_REG_RISCV_PC,
            S390x => s390::PERF_REG_S390_PC,
            Sparc | Sparc64 => return None,
            LoongArch64 => loongarch::PERF_REG_LOONGARCH_PC,
        })
    }

    /// The number of the stack pointer.
    pub const fn stack_pointer(self) -> Option<u32> {
        Some(match self {
            X86 | X86_64 | X32 => x86::PERF_REG_X86_SP,
            Arm => arm::PERF_REG_ARM_SP,
            Aarch64 => arm64::PERF_REG_ARM64_SP,
            Hppa => parisc::PERF_REG_PARISC_R30,
            MipsO32 | MipsN32 | MipsN64 => mips::PERF_REG_MIPS_R29,
            PowerPc | PowerPc64 => powerpc::PERF_REG_POWERPC_R1,
            RiscV32 | RiscV64 => riscv::PERF_REG_RISCV_SP,
            S390x => s390::PERF_REG_S390_R15,
            Sparc | Sparc64 => return None,
            LoongArch64 => loongarch::PERF_REG_LOONGARCH_R3,
        })
    }
}
