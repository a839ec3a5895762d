//! Register numbers, from each architecture's `asm/perf_regs.h`.
//!
//! A register's number is its bit in `sample_regs_user` and `sample_regs_intr`. Every module is there on every host,
//! so that recordings from other machines can be read. [`Arch::registers`](crate::Arch::registers) has the names.

pub mod arm;
pub mod arm64;
pub mod loongarch;
pub mod mips;
pub mod parisc;
pub mod powerpc;
pub mod riscv;
pub mod s390;
pub mod x86;
