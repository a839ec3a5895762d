//! When an ordinary user's reader earns the right to preempt.
//!
//! The scheduler lets a thread finish the last 100 µs of its time slice, unless the one that wakes is owed CPU time. A
//! reader is owed some if it gives way once after its work, and sleeps only when it next has the CPU. That costs the
//! program a second pause for each sample, and some kernels keep the reader waiting past the next sample. So it is done
//! only while it is needed and works.

/// Of the last 64 wakings, this many that came late call for it.
const LATE_WAKINGS: u32 = 3;
/// Of the last 8 yields, this many in which a sample went by rule it out.
const LONG_YIELDS: u32 = 4;
/// For how many wakings either decision stands.
const WAKINGS: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// One bit for each waking, set if it came late.
    Watching {
        late: u64,
    },
    /// One bit for each yield, set if a sample went by.
    Yielding {
        left: u32,
        long: u8,
    },
    Resting {
        left: u32,
    },
}

#[derive(Debug)]
pub(super) struct Credit {
    state: State,
}

impl Credit {
    pub(super) fn new() -> Self {
        Self { state: State::Watching { late: 0 } }
    }

    /// Takes note of a waking, and tells whether to give way after it.
    pub(super) fn is_wanted_after(&mut self, was_at_once: bool) -> bool {
        self.state = match self.state {
            State::Watching { late } => {
                let late = late << 1 | u64::from(!was_at_once);
                if late.count_ones() < LATE_WAKINGS {
                    State::Watching { late }
                } else {
                    State::Yielding { left: WAKINGS, long: 0 }
                }
            }
            State::Yielding { left: 0, .. } | State::Resting { left: 0 } => State::Watching { late: 0 },
            State::Yielding { long, .. } if long.count_ones() >= LONG_YIELDS => State::Resting { left: WAKINGS },
            State::Yielding { left, long } => State::Yielding { left: left - 1, long },
            State::Resting { left } => State::Resting { left: left - 1 },
        };
        matches!(self.state, State::Yielding { .. })
    }

    pub(super) fn yielded(&mut self, missed_sample: bool) {
        if let State::Yielding { long, .. } = &mut self.state {
            *long = *long << 1 | u8::from(missed_sample);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 10,000 wakings end in a yield, if one in so many is late.
    fn yields(one_late_in: u32, yields_are_long: bool) -> u32 {
        let mut credit = Credit::new();
        let mut yields = 0;
        for waking in 0..10_000 {
            if credit.is_wanted_after(waking % one_late_in != 0) {
                credit.yielded(yields_are_long);
                yields += 1;
            }
        }
        yields
    }

    #[test]
    fn a_reader_gives_way_only_while_that_is_needed_and_works() {
        assert_eq!(yields(50, false), 0);
        assert!(yields(14, false) > 9_700);
        assert_eq!(yields(14, true), 5 * LONG_YIELDS);
    }
}
