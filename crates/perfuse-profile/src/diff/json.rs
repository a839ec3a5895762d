//! A comparison as JSON.

use super::section::{PairedRow, Section};
use super::{Diff, DiffDoubt};
use crate::table::{Key, KeyFields, Row, Totals, write_json};
use serde::{Serialize, Serializer};
use std::io::{self, Write};

#[derive(Serialize)]
struct Document<'a> {
    before: Totals<'a>,
    after: Totals<'a>,
    notes: Vec<String>,
    doubts: &'a [DiffDoubt],
    rows: Rows<'a>,
}

/// Makes each row only as it is written.
struct Rows<'a> {
    sections: &'a [Section<'a>],
    keys: &'a [Key],
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.sections.iter().flat_map(|section| {
                section.rows.iter().map(|row| JsonRow::new(section.events[1].name(), self.keys, row))
            }),
        )
    }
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
        let tables = self.tables();
        let rows = Rows { sections: &self.sections(&tables), keys: &self.keys };
        let [before, after] = self.profiles.each_ref().map(Totals::new);
        write_json(&Document { before, after, notes: self.notes(), doubts: &self.doubts, rows }, &mut out)
    }
}

impl<'a> JsonRow<'a> {
    fn new(event: &'a str, keys: &'a [Key], row: &PairedRow<'a>) -> Self {
        let [before, after] = row.sides.map(|side| side.map(Side::new).unwrap_or_default());
        Self {
            event,
            keys: KeyFields { keys, cells: row.cells(keys).collect() },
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
    fn new(row: &Row) -> Self {
        Self {
            samples: row.samples(),
            period: row.period(),
            percent: row.percent(),
            total_percent: row.total_percent(),
        }
    }
}
