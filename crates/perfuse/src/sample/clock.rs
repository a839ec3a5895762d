//! The clocks of timestamps.

use super::calls;
use crate::ring::Mapping;
use perfuse_sys::{Capabilities, perf_event_mmap_page as Page};
use std::{
    mem::offset_of,
    time::{Duration, SystemTime},
};

/// The clock that stamps records. Without one, the kernel uses its scheduler's clock, which no system call reads; see
/// [`CycleClock`] for that.
#[doc(alias = "clockid")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// `CLOCK_MONOTONIC`, the clock of [`Instant`](std::time::Instant). It works with every event.
    Monotonic,
    /// `CLOCK_MONOTONIC_RAW`, which NTP does not adjust. It works with every event.
    MonotonicRaw,
    /// `CLOCK_REALTIME`. Like the two that follow, it is refused for events that may fire in a non-maskable interrupt.
    Realtime,
    /// `CLOCK_BOOTTIME`, which goes on during suspend.
    Boottime,
    /// `CLOCK_TAI`.
    Tai,
}

impl Clock {
    /// The clock's `clockid_t`.
    pub fn id(self) -> i32 {
        match self {
            Self::Monotonic => libc::CLOCK_MONOTONIC,
            Self::MonotonicRaw => libc::CLOCK_MONOTONIC_RAW,
            Self::Realtime => libc::CLOCK_REALTIME,
            Self::Boottime => libc::CLOCK_BOOTTIME,
            Self::Tai => libc::CLOCK_TAI,
        }
    }

    /// The clock with this `clockid_t`, if records can be stamped by it.
    #[doc(hidden)]
    pub fn from_id(id: i32) -> Option<Self> {
        [Self::Monotonic, Self::MonotonicRaw, Self::Realtime, Self::Boottime, Self::Tai]
            .into_iter()
            .find(|clock| clock.id() == id)
    }

    /// The timestamp that a record would get now, in nanoseconds.
    pub fn now(self) -> u64 {
        calls::clock_now(self.id())
    }

    /// Converts a timestamp of this clock to another, by the distance that they have now.
    pub fn convert(self, time: u64, to: Self) -> u64 {
        if self == to {
            return time;
        }
        // The narrowest of a few tries is the one that was not interrupted.
        let (_, here, there) = (0..5).fold((u64::MAX, 0, 0), |best, _| {
            let (before, there, after) = (self.now(), to.now(), self.now());
            best.min((after.abs_diff(before), before.midpoint(after), there))
        });
        if time >= here { there.saturating_add(time - here) } else { there.saturating_sub(here - time) }
    }

    /// The date of a timestamp of this clock.
    pub fn to_system_time(self, time: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.convert(time, Self::Realtime))
    }
}

/// Converts between the CPU's time counter (`rdtsc`, `CNTVCT_EL0`) and the timestamps of a sampler that has no
/// [`Clock`]. Hardware traces are stamped by that counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CycleClock {
    shift: u32,
    multiplier: u32,
    zero: u64,
    /// A reading of a counter that is narrower than 64 bits, and the mask of its bits.
    narrow: Option<(u64, u64)>,
}

impl CycleClock {
    pub(super) fn read(page: &Mapping) -> Option<Self> {
        loop {
            let sequence = page.load_u32(offset_of!(Page, lock));
            let capabilities = Capabilities { bits: page.load(offset_of!(Page, capabilities)) };
            let [_, _, shift @ ..] = page.load_u32(offset_of!(Page, pmc_width)).to_ne_bytes();
            let narrow = (page.load(offset_of!(Page, time_cycles)), page.load(offset_of!(Page, time_mask)));
            let clock = Self {
                shift: u16::from_ne_bytes(shift).into(),
                multiplier: page.load_u32(offset_of!(Page, time_mult)),
                zero: page.load(offset_of!(Page, time_zero)),
                narrow: capabilities.cap_user_time_short().then_some(narrow),
            };
            if sequence.is_multiple_of(2) && sequence == page.load_u32(offset_of!(Page, lock)) {
                return Some(clock)
                    .filter(|_| capabilities.cap_user_time_zero() && clock.multiplier > 0 && clock.shift < 64);
            }
            std::hint::spin_loop();
        }
    }

    /// The timestamp at a value of the counter.
    pub fn to_time(&self, cycles: u64) -> u64 {
        let cycles = self.narrow.map_or(cycles, |(base, mask)| base.wrapping_add(cycles.wrapping_sub(base) & mask));
        self.zero.wrapping_add(((u128::from(cycles) * u128::from(self.multiplier)) >> self.shift) as u64)
    }

    /// The value of the counter at a timestamp.
    pub fn to_cycles(&self, time: u64) -> u64 {
        (u128::from(time.wrapping_sub(self.zero)) << self.shift).div_ceil(self.multiplier.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_convert_without_overflow() {
        // A counter of 4 GHz, whose time began 1,000 ns after it.
        let clock = CycleClock { shift: 31, multiplier: 1 << 29, zero: 1000u64.wrapping_neg(), narrow: None };
        assert_eq!(clock.to_time(1 << 60), (1 << 58) - 1000);
        assert_eq!(clock.to_cycles((1 << 58) - 1000), 1 << 60);
    }

    #[test]
    fn a_narrow_counter_is_followed_past_its_wrap() {
        let clock = CycleClock { shift: 0, multiplier: 1, zero: 0, narrow: Some((0x1_ffff_fff0, 0xffff_ffff)) };
        assert_eq!(clock.to_time(0x10), 0x2_0000_0010);
    }
}
