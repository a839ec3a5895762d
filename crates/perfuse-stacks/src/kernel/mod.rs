//! The kernel's own lists of its symbols.

mod kallsyms;
pub(crate) mod running;

pub(crate) use kallsyms::Kallsyms;

pub(crate) const KERNEL_PATH: &[u8] = b"[kernel.kallsyms]";
