//! Hardware breakpoints.

use super::{Encoding, Event, Origin};
use perfuse_sys::*;

/// Accesses to a few bytes of memory, counted exactly by a debug register.
///
/// Most CPUs have four such registers, and watch 1, 2, 4 or 8 bytes at an address that is a multiple of the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Breakpoint {
    pub(super) address: u64,
    pub(super) length: u64,
    pub(super) access: u32,
}

impl Breakpoint {
    /// Stores.
    pub const fn write(address: u64, length: u64) -> Self {
        Self { address, length, access: HW_BREAKPOINT_W }
    }

    /// Loads alone, which x86 cannot watch.
    pub const fn read(address: u64, length: u64) -> Self {
        Self { address, length, access: HW_BREAKPOINT_R }
    }

    /// Loads and stores.
    pub const fn read_write(address: u64, length: u64) -> Self {
        Self { address, length, access: HW_BREAKPOINT_RW }
    }

    /// Executions of the instruction at `address`.
    pub const fn execute(address: u64) -> Self {
        let arm = cfg!(any(target_arch = "arm", target_arch = "aarch64"));
        Self { address, length: if arm { 4 } else { size_of::<usize>() as u64 }, access: HW_BREAKPOINT_X }
    }

    /// Stores to a value of this process.
    pub fn writes_to<T>(value: *const T) -> Self {
        Self::write(value.addr() as u64, size_of::<T>() as u64)
    }

    /// The same, with another length.
    #[must_use]
    pub const fn with_length(self, length: u64) -> Self {
        Self { length, ..self }
    }
}

impl From<Breakpoint> for Event {
    fn from(Breakpoint { address, length, access }: Breakpoint) -> Self {
        let mut attr = perf_event_attr::new(PERF_TYPE_BREAKPOINT, 0);
        attr.bp_type = access;
        attr.set_bp_addr(address);
        attr.set_bp_len(length);
        let letters = match access {
            HW_BREAKPOINT_R => "r",
            HW_BREAKPOINT_W => "w",
            HW_BREAKPOINT_X => "x",
            _ => "rw",
        };
        Self::new(format!("mem:{address:#x}/{length}:{letters}"), Origin::Other, vec![Encoding::new(attr)])
    }
}
