//! The runs of the command, and what all forms of its output share.

use crate::{doubts, failure::Failure, launch::Ending};
use perfuse::count::{Status, is_clock};
use perfuse::doubt::{Doubt, Kind};
use perfuse::stat::{Figure, Row, Summary, Table, Usage};

#[derive(Debug, Default)]
pub(super) struct Results {
    pub(super) command: Vec<String>,
    /// What was measured, in words.
    pub(super) title: String,
    pub(super) summary: Summary,
    /// The runs, with those that are left out of the summary.
    pub(super) attempts: u32,
    /// That of the first run to fail.
    pub(super) exit_code: u8,
    /// What cut the runs short, to be told after their results.
    pub(super) hook_failure: Option<Failure>,
}

/// What is printed of a table.
pub(super) struct Shown<'a> {
    pub(super) table: &'a Table,
    pub(super) rows: &'a [Row],
    pub(super) figures: Vec<Figure>,
}

impl<'a> Shown<'a> {
    pub(super) fn new(table: &'a Table, metric_only: bool) -> Self {
        Self { table, rows: if metric_only { &[] } else { table.rows() }, figures: table.figures() }
    }
}

impl Results {
    pub(super) fn new(command: Vec<String>, title: String) -> Self {
        Self { command, title, ..Self::default() }
    }

    pub(super) fn add(&mut self, table: Table, ending: &Ending) {
        let is_repeated = self.attempts > 0;
        self.attempts += 1;
        if self.exit_code == 0 {
            self.exit_code = ending.exit_code();
        }
        if is_repeated && ending.interrupted {
            return self.summary.doubt(Doubt::new(Kind::RUN_LEFT_OUT).detail("was interrupted"));
        }
        if let Some(doubt) = ending.doubt() {
            self.summary.doubt(doubt);
        } else if is_repeated && self.exit_code != 0 {
            let detail = format!("the program failed with status {} in at least one run", self.exit_code);
            self.summary.doubt(Doubt::new(Kind::PROGRAM_FAILED).detail(detail));
        }
        self.summary.add(table, ending.elapsed, usage(ending));
    }

    /// Every doubt once, those that matter most first.
    pub(super) fn doubts(&self) -> Vec<Doubt> {
        worded(self.summary.doubts())
    }
}

pub(super) fn worded(mut doubts: Vec<Doubt>) -> Vec<Doubt> {
    doubts::word(&mut doubts);
    doubts
}

pub(super) fn usage(ending: &Ending) -> Option<Usage> {
    ending.exit.map(|exit| Usage {
        user: exit.user,
        system: exit.system,
        faults: exit.faults,
        major_faults: exit.major_faults,
        switches: exit.switches,
    })
}

/// The value as perf shows it, if it is no plain count: the clocks in milliseconds, and a PMU's events in their units.
pub(super) fn shown_value(row: &Row) -> Option<f64> {
    let scale = if is_clock(row.event()) { 1e-6 } else { row.event().scale()? };
    Some(row.value()? as f64 * scale)
}

/// perf's words for a count that has no value.
pub(super) fn missing_value(row: &Row) -> &'static str {
    if row.count().status() == Status::Unavailable { "<not supported>" } else { "<not counted>" }
}

/// A figure's name, with the type of core if there are several.
pub(super) fn figure_name(figure: &Figure) -> String {
    match figure.pmu {
        None | Some("cpu") => figure.name.clone(),
        Some(pmu) => format!("{pmu}/{}/", figure.name),
    }
}

/// perf has one field for a metric's unit and its name.
pub(super) fn figure_unit(figure: &Figure) -> String {
    format!("{}{}", if figure.unit.starts_with('%') { "%  " } else { "" }, figure_name(figure))
}

pub(super) fn shown_unit(row: &Row) -> &str {
    if is_clock(row.event()) { "msec" } else { row.unit().unwrap_or_default() }
}
