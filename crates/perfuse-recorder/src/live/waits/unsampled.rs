//! The waits of a thread that were timed but not sampled, while switches come too fast to sample them all.
//!
//! Their time goes to the next sampled wait of about the same length. Were all lengths pooled, a place with many short
//! waits would get the time of one with a few long ones.

/// In nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Total {
    pub(super) blocked: u64,
    pub(super) runnable: u64,
}

/// By the number of bits in the length.
#[derive(Debug, Default)]
pub(super) struct UnsampledWaits(Vec<Total>);

impl UnsampledWaits {
    fn like(&mut self, length: u64, is_runnable: bool) -> Option<&mut u64> {
        let total = self.0.get_mut(length.ilog2() as usize)?;
        Some(if is_runnable { &mut total.runnable } else { &mut total.blocked })
    }

    pub(super) fn add(&mut self, length: u64, is_runnable: bool) {
        self.0.resize(self.0.len().max(length.ilog2() as usize + 1), Total::default());
        self.like(length, is_runnable).into_iter().for_each(|total| *total += length);
    }

    pub(super) fn take_like(&mut self, length: u64, is_runnable: bool) -> u64 {
        self.like(length, is_runnable).map_or(0, std::mem::take)
    }

    pub(super) fn take_all(&mut self) -> Total {
        self.0.drain(..).fold(Total::default(), |all, total| Total {
            blocked: all.blocked + total.blocked,
            runnable: all.runnable + total.runnable,
        })
    }
}
