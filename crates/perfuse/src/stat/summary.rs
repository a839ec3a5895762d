//! Means over runs.

use super::table::{Row, Spread, Table, add_doubt};
use super::usage::Usage;
use crate::doubt::{Doubt, Kind};
use crate::event::Timer;
use crate::{Software, count};
use std::time::Duration;

impl Table {
    /// Holds the counts of a whole run of a program against the kernel's accounts, and notes where they fall short.
    #[doc(hidden)]
    pub fn check_against(&mut self, usage: Usage) {
        let used = usage.user + usage.system;
        for Row { event, count, doubts, .. } in &mut self.rows {
            if count.value().is_none() || count.has(count::Doubt::PrivilegedExec) || Timer::of(event).is_some() {
                continue;
            }
            // A little is always missing: the launch, and the last steps of each exit.
            let counted = count.time_enabled();
            if used > 2 * counted + Duration::from_millis(250) {
                let missing = (used - counted).as_nanos() as u64;
                doubts.push(
                    Doubt::new(Kind::CPU_TIME_UNCOUNTED).event(event.name()).part(missing, used.as_nanos() as u64),
                );
            }
            if count.has(count::Doubt::KernelModeLeftOut) && event.is_software(Software::PageFaults) {
                doubts.push(Doubt::new(Kind::FAULTS_IN_BOTH_MODES).event(event.name()).amount(usage.faults));
            }
        }
    }
}

/// All runs together. Its times are in nanoseconds.
#[derive(Debug, Default)]
pub struct Summary {
    table: Table,
    elapsed: Spread,
    user: Option<Spread>,
    system: Option<Spread>,
    doubts: Vec<Doubt>,
}

impl Summary {
    /// Adds a run that took `elapsed`. One with other rows than the first is left out, with a doubt.
    pub fn add(&mut self, mut table: Table, elapsed: Duration, usage: Option<Usage>) {
        if self.runs() > 0 && table.rows.len() != self.table.rows.len() {
            return self.doubt(Doubt::new(Kind::RUN_LEFT_OUT).detail("had other CPUs or counters than the first"));
        }
        for (index, row) in table.rows.iter_mut().enumerate() {
            let value = row.count.value();
            if let Some(earlier) = self.table.rows.get(index) {
                row.absorb(earlier);
                row.runs = earlier.runs + 1;
                row.spread = earlier.spread;
            }
            if let Some(value) = value {
                row.spread.add(value as f64);
            }
        }
        let runs = self.runs() as u32;
        self.table = Table { elapsed: (self.table.elapsed * runs + table.elapsed) / (runs + 1), ..table };
        self.elapsed.add(elapsed.as_nanos() as f64);
        if let Some(usage) = usage {
            self.user.get_or_insert_default().add(usage.user.as_nanos() as f64);
            self.system.get_or_insert_default().add(usage.system.as_nanos() as f64);
        }
    }

    /// Adds a doubt about the runs, unless it is there already.
    pub fn doubt(&mut self, doubt: Doubt) {
        add_doubt(&mut self.doubts, doubt);
    }

    /// The number of runs.
    pub fn runs(&self) -> usize {
        self.elapsed.figures as usize
    }

    /// The rows of all runs, and the mean time for which they counted.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The time from the start of a run to its end.
    pub fn elapsed(&self) -> Spread {
        self.elapsed
    }

    /// The program's CPU time in user mode, if there was a program.
    pub fn user_time(&self) -> Option<Spread> {
        self.user
    }

    /// The program's CPU time in the kernel, if there was a program.
    pub fn system_time(&self) -> Option<Spread> {
        self.system
    }

    /// The doubts that no row has.
    pub fn doubts_about_runs(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Every doubt once: those about the runs, and those of each row and figure.
    pub fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = self.doubts.clone();
        let figures = self.table.figures();
        let of_figures = figures.iter().flat_map(|figure| &figure.doubts);
        for doubt in self.table.rows.iter().flat_map(Row::doubts).chain(of_figures) {
            add_doubt(&mut doubts, doubt.clone());
        }
        doubts
    }
}
