//! How much stack to copy, and how large a ring that takes.

/// The most that the kernel copies.
pub(super) const MAX_DUMP: u32 = 65_528;
/// For events that may come in bursts at any rate, where a larger dump would cost samples.
pub(super) const BURST_DUMP: u32 = 8 << 10;

/// How many times as long samples wait in the rings of an unhurried recorder.
pub(super) const UNHURRIED: u32 = 4;

/// No ring of samples is made smaller than this to fit in locked memory.
pub(super) const SMALLEST_RING: u64 = 32 << 10;
const MIN_RING: u64 = 512 << 10;
const MAX_RING: u64 = 64 << 20;
pub(super) const MAX_ALL_RINGS: u64 = if cfg!(target_pointer_width = "64") { 512 << 20 } else { 64 << 20 };

/// The ring that holds a tenth of a second of a CPU's samples, within the limits for one ring and for all.
pub(super) fn ring_for(bytes_per_second: u64, cpus: usize) -> u64 {
    let share = power_of_two_below(MAX_ALL_RINGS / cpus.max(1) as u64);
    (bytes_per_second / 10).min(MAX_RING).next_power_of_two().min(share).max(MIN_RING)
}

/// A ring that is read less often, as far as all of them together stay small.
pub(super) fn unhurried_ring_for(bytes_per_second: u64, cpus: usize) -> u64 {
    let larger = ring_for(bytes_per_second.saturating_mul(UNHURRIED.into()), cpus);
    let share = power_of_two_below(MAX_RING / cpus.max(1) as u64);
    larger.min(share).max(ring_for(bytes_per_second, cpus))
}

/// The least locked memory for a thread that has rings of its own, given the sizes that the user has chosen.
pub(super) fn least_for_thread(page: u64, ring: Option<u64>, dump: Option<u32>) -> u64 {
    let for_dumps = dump.map_or(0, |dump| 4 * u64::from(dump));
    let samples = ring.unwrap_or(for_dumps.max(SMALLEST_RING)).clamp(page, u32::MAX.into()).next_power_of_two();
    let side_band = (samples / 4).max(page);
    // Each ring has a page of control words.
    samples + side_band + 2 * page
}

pub(super) fn power_of_two_below(limit: u64) -> u64 {
    1 << limit.max(1).ilog2()
}

/// The bytes of stack that samples copy. A sample takes that much of the ring, however little of it is stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dumps {
    /// For samples that come at a steady pace.
    pub(super) large: u32,
    /// For the same, while the program is shallow.
    pub(super) small: u32,
    /// For the faster samples of young tasks.
    pub(super) young: u32,
    /// For a thread that leaves the CPU.
    pub(super) leaving: u32,
}

impl Dumps {
    /// The sizes with which a ring rides out a reader that is some milliseconds late.
    pub(super) fn fitting(ring_bytes: u64) -> Self {
        let part = |samples: u64, least: u32, most: u32| (ring_bytes / samples).clamp(least.into(), most.into()) as u32;
        Self {
            large: part(16, BURST_DUMP, MAX_DUMP),
            small: part(64, BURST_DUMP, 16 << 10),
            young: part(64, 4 << 10, 16 << 10),
            leaving: part(64, BURST_DUMP, 32 << 10),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DumpSize {
    Large,
    Small,
}

/// Chooses between the two dump sizes.
///
/// The kernel copies on past the end of a thread's stack for as long as there is memory. So small dumps are cheaper, but
/// a stack that was cut stays cut: a recording starts with large ones, and changes only when that gains something and
/// the program has long been shallow.
#[derive(Debug)]
pub(super) struct DumpTuner {
    small_bytes: u32,
    /// The ring holds too few large dumps to ride out a long delay.
    is_cramped: bool,
    size: DumpSize,
    /// Shallow samples in a row.
    shallow: u64,
    /// The bytes that the kernel copied for those.
    copied: u64,
    /// How many of them it takes to change to small dumps.
    required: u64,
}

impl DumpTuner {
    pub(super) fn new(ring_bytes: u64, frequency: u64) -> Self {
        let dumps = Dumps::fitting(ring_bytes);
        let capacity = ring_bytes / u64::from(dumps.large);
        Self {
            small_bytes: dumps.small,
            is_cramped: capacity * 1000 < 50 * frequency || frequency > 2500,
            size: DumpSize::Large,
            shallow: 0,
            copied: 0,
            required: if dumps.large < MAX_DUMP { 200 } else { 2000 },
        }
    }

    pub(super) fn size(&self) -> DumpSize {
        self.size
    }

    pub(super) fn observe(&mut self, needed: u32, copied: usize) {
        match self.size {
            DumpSize::Small if needed > self.small_bytes / 4 * 3 => {
                self.restart();
                self.required = self.required.saturating_mul(4);
            }
            DumpSize::Small => {}
            DumpSize::Large if needed > self.small_bytes / 2 => self.restart(),
            DumpSize::Large => {
                self.shallow += 1;
                self.copied += copied as u64;
                let gains = self.is_cramped || self.copied / self.shallow > self.small_bytes.into();
                if gains && self.shallow >= self.required {
                    self.size = DumpSize::Small;
                }
            }
        }
    }

    /// Nothing is known of the program any more, as after an `exec`.
    pub(super) fn restart(&mut self) {
        self.size = DumpSize::Large;
        self.shallow = 0;
        self.copied = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::DumpSize::*;
    use super::*;

    fn feed(tuner: &mut DumpTuner, samples: u32, needed: u32, copied: usize) -> DumpSize {
        (0..samples).for_each(|_| tuner.observe(needed, copied));
        tuner.size()
    }

    #[test]
    fn rings_follow_the_rate_within_limits() {
        assert_eq!(ring_for(1000 * 65_536, 2), 8 << 20);
        assert_eq!(ring_for(1000 * 200, 2), 512 << 10);
        assert_eq!(ring_for(u64::MAX, 1), 64 << 20);
        assert_eq!(ring_for(u64::MAX, 4096), 512 << 10);
        assert!(ring_for(10_000 * 65_536, 96) * 96 <= MAX_ALL_RINGS);
    }

    #[test]
    fn dumps_shrink_with_the_ring() {
        assert_eq!(Dumps::fitting(8 << 20), Dumps { large: MAX_DUMP, small: 16_384, young: 16_384, leaving: 32_768 });
        assert_eq!(Dumps::fitting(512 << 10), Dumps { large: 32_768, small: 8192, young: 8192, leaving: 8192 });
    }

    #[test]
    fn dumps_stay_large_where_small_ones_gain_nothing() {
        assert_eq!(feed(&mut DumpTuner::new(8 << 20, 1000), 100_000, 500, 9000), Large);
        assert_eq!(feed(&mut DumpTuner::new(8 << 20, 1000), 2000, 500, 60_000), Small);
        assert_eq!(feed(&mut DumpTuner::new(2 << 20, 1000), 2000, 500, 9000), Small);
    }

    #[test]
    fn one_deep_stack_brings_large_dumps_back_for_longer() {
        let mut tuner = DumpTuner::new(64 << 20, 10_000);
        assert_eq!(feed(&mut tuner, 1999, 500, 9000), Large);
        assert_eq!(feed(&mut tuner, 1, 500, 9000), Small);
        assert_eq!(feed(&mut tuner, 1, 13_000, 16_384), Large);
        assert_eq!(feed(&mut tuner, 7999, 500, 9000), Large);
        assert_eq!(feed(&mut tuner, 1, 500, 9000), Small);
    }
}
