//! How many stacks are taken of waits and of timed calls, which can come at any rate.
//!
//! A stack costs the program microseconds. Past the budget the recorder changes to sparse events, which still time every
//! wait and call, until the rate has been low for long enough to fill the budget again.

use super::streams::Role;

/// While waits are sparse, one switch in this many is sampled. It is a prime, so that no short cycle falls in step.
pub(super) const SPARSE_SWITCHES: u64 = 97;

/// So many stacks may come at once.
const BURST: f64 = 4096.0;
/// And so many each second, on each CPU that has any.
const PER_SECOND: f64 = 20_000.0;
/// One thread unwinds them all.
const MOST_CPUS: u32 = 3;

/// Which events are sparse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sparse {
    pub(super) waits: bool,
    pub(super) calls: bool,
}

#[derive(Debug, Default)]
pub(super) struct Budgets {
    waits: Budget,
    calls: Budget,
    /// The time of the last pass.
    settled_at: u64,
}

#[derive(Debug, Default)]
struct Budget {
    spent: f64,
    /// A bit for each CPU that has spent any in this pass.
    cpus: u64,
    is_sparse: bool,
}

impl Budgets {
    pub(super) fn spend(&mut self, role: Role, cpu: u32) {
        let (budget, stacks) = match role {
            // A wait also has the stack of its waker.
            Role::Leaving { switches, .. } => (&mut self.waits, 2 * switches),
            Role::Returning { .. } => (&mut self.calls, 1),
            _ => return,
        };
        budget.spent += stacks as f64;
        budget.cpus |= 1 << (cpu % u64::BITS);
    }

    pub(super) fn sparse(&self) -> Sparse {
        Sparse { waits: self.waits.is_sparse, calls: self.calls.is_sparse }
    }

    pub(super) fn end_pass(&mut self, time: u64) {
        let seconds = time.saturating_sub(std::mem::replace(&mut self.settled_at, time)) as f64 * 1e-9;
        for budget in [&mut self.waits, &mut self.calls] {
            let cpus = std::mem::take(&mut budget.cpus).count_ones().clamp(1, MOST_CPUS);
            budget.spent = (budget.spent - seconds * PER_SECOND * f64::from(cpus)).clamp(0.0, BURST);
            budget.is_sparse = if budget.is_sparse { budget.spent > 0.0 } else { budget.spent >= BURST };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_a_flood_is_sparse_until_it_has_ebbed() {
        let mut budgets = Budgets::default();
        let mut time = 0;
        let mut pass = |calls| {
            (0..calls).for_each(|_| budgets.spend(Role::Returning { event: 0, has_stack: true }, 0));
            time += 100_000_000;
            budgets.end_pass(time);
            assert!(!budgets.sparse().waits);
            budgets.sparse().calls
        };
        assert_eq!([4000, 2000, 9000, 2000, 0, 0, 0].map(&mut pass), [false, false, true, true, true, true, false]);
    }
}
