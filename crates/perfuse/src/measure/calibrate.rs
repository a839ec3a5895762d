//! What measuring costs.

use super::tally::Tally;
use crate::Result;

const WARM_UP: usize = 3;
const TRIALS: usize = 31;

/// For one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Overhead {
    /// What an empty section counts.
    pub(super) own: u64,
    /// What a section adds to the one around it.
    pub(super) nested: u64,
    /// How far off `own` may be. It is 0 for an event that gave the same in each trial.
    pub(super) noise: u64,
}

/// The typical value of some trials and their noise. The slowest are those that were interrupted, and are left out.
fn summarize(mut values: Vec<u64>, shared: bool) -> (u64, u64) {
    values.sort_unstable();
    // What other threads did meanwhile is not the cost of measuring, so then the least is the best guess.
    let typical = values[if shared { 0 } else { values.len() / 2 }];
    let spread = values[values.len() * 9 / 10] - values[0];
    // Trials run with warm caches, and real sections do not.
    (typical, if spread == 0 { 0 } else { spread.saturating_mul(2).max(typical / 2) })
}

/// `trial` adds one empty section to the tally. With `nests`, it is also called with `true`, for a section that holds
/// another. `shared` says that the counts include other threads.
pub(super) fn calibrate(
    events: usize,
    shared: bool,
    nests: bool,
    trial: &mut dyn FnMut(bool, &mut Tally) -> Result<()>,
) -> Result<Vec<Overhead>> {
    let mut series = |nested: bool| -> Result<Vec<(u64, u64)>> {
        let (mut tally, mut values) = (Tally::new(events), vec![Vec::with_capacity(TRIALS); events]);
        for turn in 0..WARM_UP + TRIALS {
            tally.clear();
            trial(nested, &mut tally)?;
            if turn >= WARM_UP {
                values.iter_mut().zip(&tally.counts).for_each(|(values, count)| values.push(count.raw()));
            }
        }
        Ok(values.into_iter().map(|values| summarize(values, shared)).collect())
    };
    let alone = series(false)?;
    let around = if nests { series(true)? } else { alone.clone() };
    let overhead = |((own, noise), (both, _)): (_, (u64, _))| Overhead { own, nested: both.saturating_sub(own), noise };
    Ok(alone.into_iter().zip(around).map(overhead).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_trial_changes_nothing() {
        let mut values = vec![40; TRIALS];
        values[7] = 90_000;
        assert_eq!(summarize(values, false), (40, 0));
    }

    #[test]
    fn varying_trials_give_their_median_and_a_noise() {
        let values: Vec<u64> = (0..TRIALS as u64).map(|trial| 100 + 10 * trial).collect();
        assert_eq!(summarize(values.clone(), false), (250, 540));
        assert_eq!(summarize(values, true).0, 100);
    }
}
