//! The whole ABI by name, for comparing it with what a C compiler makes of the headers. Not covered by semver.

use crate::constants::{branch, event, memory, record, sample};
use crate::order::BitField;
use crate::regs::{arm, arm64, loongarch, mips, parisc, powerpc, riscv, s390, x86};
use crate::*;

/// A C struct or union.
#[derive(Debug)]
#[non_exhaustive]
pub struct Layout {
    /// Its type in C.
    pub name: &'static str,
    /// Its size.
    pub size: usize,
    /// Lists of each field's name, offset and size.
    pub fields: &'static [&'static [(&'static str, usize, usize)]],
    /// The name of each field that holds bit fields, with them.
    pub words: &'static [(&'static str, &'static [BitField])],
    /// Whether the bit fields' positions are shifts that hold in both byte orders.
    pub fixed_bits: bool,
}

macro_rules! layout {
    ($kind:literal $name:ident, [$($more:expr),*], [$($word:literal = $bits:expr),*]) => {
        Layout {
            name: concat!($kind, " ", stringify!($name)),
            size: size_of::<$name>(),
            fields: &[$name::FIELDS, $($more),*],
            words: &[$(($word, $bits)),*],
            fixed_bits: matches!($kind.as_bytes(), b"union"),
        }
    };
}

/// Every struct and union.
pub const LAYOUTS: &[Layout] = &[
    layout!(
        "struct" perf_event_attr,
        [perf_event_attr::OTHER_NAMES],
        ["flags" = perf_event_attr::FLAGS, "aux_action" = perf_event_attr::AUX_ACTION]
    ),
    layout!("struct" perf_event_mmap_page, [], ["capabilities" = Capabilities::BITS]),
    layout!("struct" perf_event_header, [], []),
    layout!("struct" perf_ns_link_info, [], []),
    layout!("struct" perf_event_query_bpf, [], []),
    layout!("struct" perf_branch_entry, [], ["flags" = perf_branch_entry::FLAGS]),
    layout!("union" perf_mem_data_src, [], ["val" = perf_mem_data_src::PARTS]),
    layout!("union" perf_sample_weight, [], ["full" = perf_sample_weight::PARTS]),
];

/// Every constant of an architecture, with its ioctls and registers.
pub fn constants(arch: Arch) -> impl Iterator<Item = (&'static str, u64)> {
    use Arch::*;
    let (numbers, limits) = match arch {
        X86 | X86_64 | X32 => (x86::NUMBERS, x86::CONSTANTS),
        Arm => (arm::NUMBERS, arm::CONSTANTS),
        Aarch64 => (arm64::NUMBERS, arm64::CONSTANTS),
        Hppa => (parisc::NUMBERS, parisc::CONSTANTS),
        MipsO32 | MipsN32 | MipsN64 => (mips::NUMBERS, mips::CONSTANTS),
        PowerPc | PowerPc64 => (powerpc::NUMBERS, powerpc::CONSTANTS),
        RiscV32 | RiscV64 => (riscv::NUMBERS, riscv::CONSTANTS),
        S390x => (s390::NUMBERS, s390::CONSTANTS),
        Sparc | Sparc64 => (&[][..], &[][..]),
        LoongArch64 => (loongarch::NUMBERS, loongarch::CONSTANTS),
    };
    [event::CONSTANTS, sample::CONSTANTS, branch::CONSTANTS, record::CONSTANTS, memory::CONSTANTS, numbers, limits]
        .into_iter()
        .flatten()
        .copied()
        .chain(arch.ioctls().named())
}
