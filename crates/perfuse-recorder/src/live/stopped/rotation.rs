//! Taking threads in turns, where there are too many to look at each time.
//!
//! Without privilege the sampler gets no more of a CPU than each thread that it competes with. Among hundreds, one look
//! at all would use up its share of a second, and that second would be judged by one moment. So it then attends to a
//! few at each look, which spreads the same stops evenly over the time.

use std::time::Duration;

/// How many threads a look in a crowd attends to.
const THREADS_PER_LOOK: usize = 4;
/// A crowd has gone once so many looks in a row have met no sign of it.
const CALM_LOOKS: u32 = 20;
/// In a crowd, what is read again in case it has changed is read this many times less often.
const PATIENCE: u32 = 10;
/// The circle on which threads have their places.
const CIRCLE: u64 = 1 << 32;
/// The golden section of the circle, which spreads consecutive ids evenly.
const SPREAD: u32 = 0x9e37_79b9;

/// The threads that one look attends to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    start: u32,
    width: u64,
}

impl Turn {
    const OF_ALL: Self = Self { start: 0, width: CIRCLE };

    pub(super) fn includes(self, tid: u32) -> bool {
        u64::from(tid.wrapping_mul(SPREAD).wrapping_sub(self.start)) < self.width
    }

    pub(super) fn is_of_all(self) -> bool {
        self.width == CIRCLE
    }

    /// The pause between two readings of something that seldom changes.
    pub(super) fn stretch(self, pause: Duration) -> Duration {
        if self.is_of_all() { pause } else { pause * PATIENCE }
    }
}

#[derive(Debug)]
pub(super) struct Rotation {
    pub(super) turn: Turn,
    calm_looks: u32,
    /// The recent time between two looks.
    interval: Duration,
}

impl Rotation {
    pub(super) fn new() -> Self {
        Self { turn: Turn::OF_ALL, calm_looks: CALM_LOOKS, interval: Duration::ZERO }
    }

    /// Moves on to the next look's turn. `runnable` threads are not known to be blocked.
    pub(super) fn advance(&mut self, is_crowded: bool, runnable: usize, since_last_look: Duration) {
        self.calm_looks = if is_crowded { 0 } else { self.calm_looks.saturating_add(1) };
        self.interval = (self.interval * 3 + since_last_look) / 4;
        self.turn = if self.calm_looks >= CALM_LOOKS || runnable <= THREADS_PER_LOOK {
            Turn::OF_ALL
        } else {
            let start = self.turn.start.wrapping_add(self.turn.width as u32);
            Turn { start, width: CIRCLE * THREADS_PER_LOOK as u64 / runnable as u64 }
        };
    }

    /// How long it takes until a thread's turn comes again, if threads take turns.
    pub(super) fn round(&self) -> Option<Duration> {
        (!self.turn.is_of_all()).then(|| self.interval.mul_f64(CIRCLE as f64 / self.turn.width as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_millis(20);

    #[test]
    fn in_a_crowd_every_thread_has_one_turn_in_a_round() {
        let mut rotation = Rotation::new();
        let mut attended = Vec::new();
        for _ in 0..64 {
            rotation.advance(true, 256, INTERVAL);
            let before = attended.len();
            attended.extend((1000..1256).filter(|&tid| rotation.turn.includes(tid)));
            assert!(attended.len() - before <= 2 * THREADS_PER_LOOK);
        }
        attended.sort_unstable();
        assert_eq!(attended, (1000..1256).collect::<Vec<_>>());
        assert!(rotation.round().unwrap().abs_diff(64 * INTERVAL) < INTERVAL);

        (0..CALM_LOOKS).for_each(|_| rotation.advance(false, 256, INTERVAL));
        assert!(rotation.round().is_none() && (1000..1256).all(|tid| rotation.turn.includes(tid)));
    }
}
