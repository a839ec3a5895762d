//! Reading a counter's register, as its control page directs.

// The instructions that read the counters and the time.
#![allow(unsafe_code)]

use crate::ring::Mapping;
use crate::{event::Encoding, open::Descriptor, system};
use perfuse_sys::*;
use std::{mem::offset_of, os::fd::AsFd};

macro_rules! at {
    ($field:ident) => {
        offset_of!(perf_event_mmap_page, $field)
    };
}

/// Whether the event is one of the CPU's own, on an architecture whose registers this module can read.
pub(super) fn may_be_read_directly(encoding: &Encoding) -> bool {
    let generic = matches!(encoding.attr().type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW);
    cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
        && (generic || encoding.is_core_type() || encoding.pmu().is_some_and(|pmu| pmu.starts_with("armv")))
}

/// AArch64 opens a counter to user space only on request.
pub(super) fn ask_for_user_access(attr: &mut perf_event_attr, encoding: &Encoding) {
    const RDPMC: u64 = 1 << 1;
    if cfg!(target_arch = "aarch64")
        && may_be_read_directly(encoding)
        && system::number("/proc/sys/kernel/perf_user_access") == Some(1)
    {
        attr.config1 |= RDPMC;
    }
}

/// The control page of an event on the calling thread, which must be the only one to use it.
#[derive(Debug)]
pub(super) struct Page(Mapping);

impl Page {
    pub(super) fn map(descriptor: &Descriptor) -> Option<Self> {
        Mapping::new(descriptor.as_fd(), 0, system::page_size(), false).ok().map(Self)
    }

    /// Changes whenever the kernel rewrites the page. It does so only while this thread is interrupted.
    #[inline]
    pub(super) fn lock(&self) -> u32 {
        self.0.load_u32(at!(lock))
    }

    #[inline]
    fn capabilities(&self) -> Capabilities {
        Capabilities { bits: self.0.load(at!(capabilities)) }
    }

    /// `pmc_width` and `time_shift`, which share a word.
    #[inline]
    fn width_and_shift(&self) -> (u32, u32) {
        let [a, b, c, d] = self.0.load_u32(at!(pmc_width)).to_ne_bytes();
        (u16::from_ne_bytes([a, b]).into(), u16::from_ne_bytes([c, d]).into())
    }

    /// The count, or `None` if the event is off the PMU or closed to user space.
    #[inline]
    pub(super) fn value(&self) -> Option<u64> {
        loop {
            let lock = self.lock();
            let register =
                self.0.load_u32(at!(index)).checked_sub(1).filter(|_| self.capabilities().cap_user_rdpmc())?;
            // SAFETY: the page is mapped and says that this thread may read that register.
            let raw = unsafe { cpu::counter(register) }?;
            let value = self.0.load(at!(offset)).wrapping_add(sign_extend(raw, self.width_and_shift().0));
            if self.lock() == lock {
                return Some(value);
            }
        }
    }

    /// The enabled and running times of an event that is on the PMU, to be read under the [`lock`](Self::lock). The page
    /// has them as of its last change; `None` if it gives no way to bring them up to date.
    #[inline]
    pub(super) fn times(&self) -> Option<(u64, u64)> {
        let (enabled, running) = (self.0.load(at!(time_enabled)), self.0.load(at!(time_running)));
        let capabilities = self.capabilities();
        if !capabilities.cap_user_time() {
            // Stale times are harmless as long as they call for no scaling.
            return (enabled == running).then_some((enabled, running));
        }
        let mut ticks = cpu::ticks();
        if capabilities.cap_user_time_short() {
            let base = self.0.load(at!(time_cycles));
            ticks = base.wrapping_add(ticks.wrapping_sub(base) & self.0.load(at!(time_mask)));
        }
        let nanoseconds = to_nanoseconds(ticks, self.0.load_u32(at!(time_mult)), self.width_and_shift().1);
        let since = self.0.load(at!(time_offset)).wrapping_add(nanoseconds);
        Some((enabled.wrapping_add(since), running.wrapping_add(since)))
    }
}

#[inline]
fn sign_extend(value: u64, width: u32) -> u64 {
    let spare = 64 - width.clamp(1, 64);
    ((value << spare) as i64 >> spare) as u64
}

#[inline]
fn to_nanoseconds(ticks: u64, multiplier: u32, shift: u32) -> u64 {
    ((u128::from(ticks) * u128::from(multiplier)) >> shift.min(127)) as u64
}

// None of the assembly is marked `nomem`, so that the compiler keeps it between the two loads of the lock.

#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::asm;

    /// # Safety
    /// The kernel must allow it, or the process gets SIGSEGV.
    #[inline]
    pub(super) unsafe fn counter(register: u32) -> Option<u64> {
        /// Intel's top-down register, which holds fractions and no count.
        const METRICS: u32 = 1 << 29;
        if register & METRICS != 0 {
            return None;
        }
        let (low, high): (u32, u32);
        // SAFETY: the caller vouches for the access; only the two registers change.
        unsafe {
            asm!("rdpmc", in("ecx") register, out("eax") low, out("edx") high, options(nostack, preserves_flags))
        };
        Some(u64::from(high) << 32 | u64::from(low))
    }

    #[inline]
    pub(super) fn ticks() -> u64 {
        let (low, high): (u32, u32);
        // SAFETY: only the two registers change.
        unsafe { asm!("rdtsc", out("eax") low, out("edx") high, options(nostack, preserves_flags)) };
        u64::from(high) << 32 | u64::from(low)
    }
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    use std::arch::asm;

    /// # Safety
    /// The kernel must allow it, or the process gets SIGILL.
    #[inline]
    pub(super) unsafe fn counter(register: u32) -> Option<u64> {
        let value;
        // The register is part of the instruction. The last is the instruction counter, which assemblers may not know.
        macro_rules! read {
            ($($number:literal)*) => {
                match register {
                    $($number => asm!(concat!("mrs {}, pmevcntr", $number, "_el0"), out(reg) value, options(nostack)),)*
                    31 => asm!("mrs {}, pmccntr_el0", out(reg) value, options(nostack)),
                    32 => asm!("mrs {}, S3_3_C9_C4_0", out(reg) value, options(nostack)),
                    _ => return None,
                }
            };
        }
        // SAFETY: the caller vouches for the access; only the one register changes.
        unsafe { read!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30) };
        Some(value)
    }

    #[inline]
    pub(super) fn ticks() -> u64 {
        let ticks;
        // SAFETY: Linux opens this register to every process; only the one register changes.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
}

/// No page is mapped on these.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod cpu {
    pub(super) unsafe fn counter(_: u32) -> Option<u64> {
        None
    }

    pub(super) fn ticks() -> u64 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_register_counts_up_from_below_zero() {
        // The kernel starts a 48-bit register at -1000, and puts 1000 in the offset.
        let after = |events: u64| 1000u64.wrapping_add(sign_extend(events.wrapping_sub(1000) & ((1 << 48) - 1), 48));
        assert_eq!([after(0), after(999), after(1005)], [0, 999, 1005]);
        assert_eq!((sign_extend(0xffff_ffff, 32), sign_extend(u64::MAX, 64)), (u64::MAX, u64::MAX));
    }

    #[test]
    fn years_of_ticks_convert_without_overflow() {
        assert_eq!(to_nanoseconds(1 << 60, 1 << 30, 31), 1 << 59);
    }
}
