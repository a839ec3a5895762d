//! A comparison as text and as JSON.

use super::{Change, Diff, DiffDoubt, Section, Side};
use crate::table::{Grid, KeyFields, Totals, write_json};
use serde::Serialize;
use std::io::{self, BufWriter, Write};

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
    delta: f64,
    significant: bool,
}

impl Diff {
    /// Writes at most `limit` rows for each event. A star marks a change that sampling noise does not explain.
    pub fn write_text(&self, out: impl Write, limit: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        for Section { events: [before, after], changes } in self.sections() {
            writeln!(out, "before  {}\nafter   {}\n", before.summary(), after.summary())?;
            let mut grid = Grid::new(&["Before", "After", "Change ", "Total", "Cost"], &self.keys);
            for change in changes.iter().take(limit.unwrap_or(usize::MAX)) {
                grid.push(figures(change).into_iter().chain(change.cells.iter().map(|cell| cell.shown())));
            }
            grid.write(&mut out, changes.len())?;
        }
        writeln!(out, "Change: of the self share, in points (* beyond sampling noise). Total: the same with callees.")?;
        writeln!(out, "Cost: the self period after, over that before.")?;
        out.flush()
    }

    /// Writes one JSON document with both profiles' totals, the doubts and all rows.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let mut rows = Vec::new();
        for Section { events: [_, later], changes } in self.sections() {
            rows.extend(changes.into_iter().map(|change| JsonRow {
                event: later.name(),
                before: change.before,
                after: change.after,
                delta: change.delta(),
                significant: change.is_significant,
                keys: KeyFields { keys: &self.keys, cells: change.cells },
            }));
        }
        let [before, after] = self.profiles.each_ref().map(Totals::new);
        write_json(&Document { before, after, notes: self.notes(), doubts: &self.doubts, rows }, &mut out)
    }
}

fn figures(change: &Change) -> [String; 5] {
    let cost = match (change.before.period, change.after.period) {
        (0, 0) => "-".into(),
        (0, _) => "new".into(),
        (_, 0) => "gone".into(),
        (before, after) => format!("{:.2}×", after as f64 / before as f64),
    };
    [
        format!("{:.2}%", change.before.percent),
        format!("{:.2}%", change.after.percent),
        format!("{:+.2}{}", change.delta(), if change.is_significant { '*' } else { ' ' }),
        format!("{:+.2}", change.total_delta()),
        cost,
    ]
}
