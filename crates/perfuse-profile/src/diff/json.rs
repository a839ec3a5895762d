//! A comparison as JSON.

use super::section::PairedRow;
use super::{Diff, DiffDoubt};
use crate::table::{Key, KeyFields, Row, Totals, write_json};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
struct Document<'a> {
    before: Totals<'a>,
    after: Totals<'a>,
    notes: Vec<String>,
    doubts: &'a [DiffDoubt],
    rows: Vec<JsonRow<'a>>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    event: &'a str,
    #[serde(flatten)]
    keys: KeyFields<'a>,
    before: Side,
    after: Side,
    change: i64,
    total_change: i64,
    /// Of the self share, in points.
    delta: f64,
    significant: bool,
}

/// A row in one of the profiles.
#[derive(Clone, Copy, Default, Serialize)]
struct Side {
    samples: u64,
    period: u64,
    percent: f64,
    total_percent: f64,
}

impl Diff {
    /// Writes one JSON document with both profiles' totals, the doubts and all rows.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let mut rows = Vec::new();
        for section in self.sections() {
            let event = section.events[1].name();
            rows.extend(section.rows.into_iter().map(|row| JsonRow::new(event, &self.keys, row)));
        }
        let [before, after] = self.profiles.each_ref().map(Totals::new);
        write_json(&Document { before, after, notes: self.notes(), doubts: &self.doubts, rows }, &mut out)
    }
}

impl<'a> JsonRow<'a> {
    fn new(event: &'a str, keys: &'a [Key], row: PairedRow<'a>) -> Self {
        let [before, after] = row.sides.map(|side| side.map(Side::new).unwrap_or_default());
        Self {
            event,
            keys: KeyFields { keys, cells: row.cells },
            before,
            after,
            change: row.change.amount().round() as i64,
            total_change: row.total.amount().round() as i64,
            delta: after.percent - before.percent,
            significant: row.change.is_significant(),
        }
    }
}

impl Side {
    fn new(row: Row) -> Self {
        Self {
            samples: row.samples(),
            period: row.period(),
            percent: row.percent(),
            total_percent: row.total_percent(),
        }
    }
}
