//! Context switches and migrations for a user who may not count in the kernel, where those events fire.

use super::reader::Tally;
use super::tap::{Notice, Step, Tap};

/// What the records of one tap come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) switches: u64,
    pub(super) migrations: u64,
}

/// Both lists are sorted vectors, which keep their room: a reading must not allocate.
#[derive(Debug, Default)]
pub(super) struct Switches {
    /// By the id of the tap.
    totals: Vec<(u64, Totals)>,
    /// By the id of the thread.
    last_cpu: Vec<(u32, u32)>,
}

impl Tally for Switches {
    fn add(&mut self, notice: Notice) {
        match notice.step {
            Step::In => {
                let moved = self.see_on_cpu(notice.tid, notice.cpu);
                self.totals_mut(notice.id).migrations += u64::from(moved);
            }
            Step::Out => {
                self.see_on_cpu(notice.tid, notice.cpu);
                self.totals_mut(notice.id).switches += 1;
            }
            Step::Exit => self.last_cpu.retain(|&(tid, _)| tid != notice.tid),
            _ => {}
        }
    }
}

impl Switches {
    /// Remembers where a thread is, and tells whether it was last seen elsewhere.
    fn see_on_cpu(&mut self, tid: u32, cpu: u32) -> bool {
        match self.last_cpu.binary_search_by_key(&tid, |&(tid, _)| tid) {
            Ok(place) => std::mem::replace(&mut self.last_cpu[place], (tid, cpu)) != (tid, cpu),
            Err(place) => {
                self.last_cpu.insert(place, (tid, cpu));
                false
            }
        }
    }

    fn totals_mut(&mut self, id: u64) -> &mut Totals {
        let place = self.totals.binary_search_by_key(&id, |&(id, _)| id).unwrap_or_else(|place| {
            self.totals.insert(place, (id, Totals::default()));
            place
        });
        &mut self.totals[place].1
    }

    pub(super) fn of(&self, tap: &Tap) -> Totals {
        let mut sum = Totals::default();
        for place in tap.ids.iter().filter_map(|id| self.totals.binary_search_by_key(id, |&(id, _)| id).ok()) {
            let (_, part) = self.totals[place];
            sum.switches += part.switches;
            sum.migrations += part.migrations;
        }
        sum
    }

    /// To be called after a pause, in which threads may have moved unseen.
    pub(super) fn forget_cpus(&mut self) {
        self.last_cpu.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::count::reader::settle;

    #[test]
    fn records_of_several_rings_are_counted_in_order_of_time() {
        let switch = |time, cpu, step| Notice { step, time, pid: 7, tid: 7, cpu, id: 1 };
        let mut tally = Switches::default();
        let mut pending = vec![switch(1, 0, Step::Out), switch(4, 0, Step::In), switch(5, 0, Step::Exit)];
        // The last is another thread that has been given the same id.
        pending.extend([switch(2, 1, Step::In), switch(3, 1, Step::Out), switch(6, 1, Step::In)]);
        settle(&mut pending, 2, &mut tally);
        assert_eq!(tally.totals, [(1, Totals { switches: 1, migrations: 1 })]);
        settle(&mut pending, 6, &mut tally);
        assert_eq!(tally.totals, [(1, Totals { switches: 2, migrations: 2 })]);
    }
}
