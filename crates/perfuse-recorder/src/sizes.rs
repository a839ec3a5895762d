//! How much stack to copy, and how large a ring that takes.

/// The most that the kernel copies.
pub(crate) const LARGE_DUMP: u32 = 65_528;
/// Enough for most programs.
pub(crate) const SMALL_DUMP: u32 = 16_384;
/// For events that may come in bursts at any rate, where a larger dump would cost samples.
pub(crate) const BURST_DUMP: u32 = 8_192;

const MIN_RING: u64 = 512 << 10;
const MAX_RING: u64 = 64 << 20;
const MAX_ALL_RINGS: u64 = if cfg!(target_pointer_width = "64") { 512 << 20 } else { 64 << 20 };

/// The ring that holds a tenth of a second of a CPU's samples, within the limits for one ring and for all.
pub(crate) fn ring_for(bytes_per_second: u64, cpus: usize) -> u64 {
    let share = power_of_two_below(MAX_ALL_RINGS / cpus.max(1) as u64);
    (bytes_per_second / 10).min(MAX_RING).next_power_of_two().min(share).max(MIN_RING)
}

pub(crate) fn power_of_two_below(limit: u64) -> u64 {
    1 << limit.max(1).ilog2()
}

/// Chooses between the two dump sizes.
///
/// A sample takes the whole dump size in the ring, however little of it is stack, and the kernel copies on past the end
/// of a thread's stack for as long as there is memory. So small dumps are cheaper, but a stack that was cut stays cut:
/// a recording starts with large ones, and changes only when that gains something and the program has long been shallow.
#[derive(Debug)]
pub(crate) struct Tuner {
    /// The ring holds too few large dumps to ride out a delay.
    cramped: bool,
    small: bool,
    /// Shallow samples in a row, and the bytes that the kernel copied for them.
    calm: u64,
    copied: u64,
    patience: u64,
}

impl Tuner {
    pub(crate) fn new(ring_bytes: u64, frequency: u64) -> Self {
        let dumps = ring_bytes / u64::from(LARGE_DUMP);
        let cramped = dumps * 1000 < 50 * frequency || frequency > 2500;
        Self { cramped, small: false, calm: 0, copied: 0, patience: if dumps < 16 { 200 } else { 2000 } }
    }

    pub(crate) fn wants_small(&self) -> bool {
        self.small
    }

    pub(crate) fn observe(&mut self, needed: u32, copied: usize) {
        if self.small {
            if needed > SMALL_DUMP / 4 * 3 {
                self.restart();
                self.patience = self.patience.saturating_mul(4);
            }
        } else if needed > SMALL_DUMP / 2 {
            self.restart();
        } else {
            self.calm += 1;
            self.copied += copied as u64;
            self.small = self.calm >= self.patience && (self.cramped || self.copied / self.calm > SMALL_DUMP.into());
        }
    }

    /// Nothing is known of the program any more, as after an `exec`.
    pub(crate) fn restart(&mut self) {
        (self.small, self.calm, self.copied) = (false, 0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(tuner: &mut Tuner, samples: u32, needed: u32, copied: usize) -> bool {
        (0..samples).for_each(|_| tuner.observe(needed, copied));
        tuner.wants_small()
    }

    #[test]
    fn rings_follow_the_rate_within_limits() {
        assert_eq!(ring_for(999 * 65_536, 2), 8 << 20);
        assert_eq!(ring_for(999 * 200, 2), 512 << 10);
        assert_eq!(ring_for(u64::MAX, 1), 64 << 20);
        assert_eq!(ring_for(u64::MAX, 4096), 512 << 10);
        assert!(ring_for(10_000 * 65_536, 96) * 96 <= MAX_ALL_RINGS);
    }

    #[test]
    fn dumps_stay_large_where_small_ones_gain_nothing() {
        assert!(!feed(&mut Tuner::new(8 << 20, 999), 100_000, 500, 9000));
        assert!(feed(&mut Tuner::new(8 << 20, 999), 2000, 500, 60_000));
        assert!(feed(&mut Tuner::new(2 << 20, 999), 2000, 500, 9000));
    }

    #[test]
    fn one_deep_stack_brings_large_dumps_back_for_longer() {
        let mut tuner = Tuner::new(64 << 20, 10_000);
        assert!(!feed(&mut tuner, 1999, 500, 9000));
        assert!(feed(&mut tuner, 1, 500, 9000));
        assert!(!feed(&mut tuner, 1, 13_000, 16_384));
        assert!(!feed(&mut tuner, 7999, 500, 9000));
        assert!(feed(&mut tuner, 1, 500, 9000));
    }
}
