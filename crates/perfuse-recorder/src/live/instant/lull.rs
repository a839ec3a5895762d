//! When the readers rest although some stack is deeper than its dump.
//!
//! Every sample wakes them, also while the deep thread is blocked, as a compiler's is while others generate the code. A
//! rest that ends costs the deep samples of a few milliseconds, so each takes a longer lull than the last.

/// How many shallow samples in a row make the first lull.
const FIRST_LULL: u64 = 2000;

#[derive(Debug)]
pub(in crate::live) struct Lull {
    /// The samples since the last deep one, if there has been one.
    shallow: Option<u64>,
    required: u64,
}

impl Lull {
    pub(in crate::live) fn new() -> Self {
        Self { shallow: None, required: FIRST_LULL }
    }

    pub(in crate::live) fn is_on(&self) -> bool {
        self.shallow >= Some(self.required)
    }

    /// Takes note of a sample, and tells whether a lull has begun or ended with it.
    pub(in crate::live) fn changes_with(&mut self, is_deep: bool) -> bool {
        let was_on = self.is_on();
        if is_deep && was_on {
            self.required = self.required.saturating_mul(4);
        }
        self.shallow = if is_deep { Some(0) } else { self.shallow.map(|shallow| shallow + 1) };
        self.is_on() != was_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_samples_that_come_now_and_then_soon_end_all_rest() {
        let mut lull = Lull::new();
        let changes: Vec<_> = (0..100_000).filter(|sample| lull.changes_with(sample % 10_000 == 5000)).collect();
        assert_eq!(changes, [7000, 15_000, 23_000, 25_000]);
    }
}
