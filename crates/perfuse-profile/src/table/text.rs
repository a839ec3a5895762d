//! A table as text.

use super::{Grid, Key, Row, Table};
use crate::event::Event;
use crate::model::Profile;
use crate::text::printable;
use perfuse_records::text::{counted, duration, grouped};
use std::io::{self, BufWriter, Write};

impl Table<'_> {
    /// Writes the table for people: at most `limit` rows for each event, with shares of the event's period. The
    /// profile's doubts are not part of it.
    pub fn write_text(&self, mut out: impl Write, limit: Option<usize>) -> io::Result<()> {
        write_text(self, &mut BufWriter::new(&mut out), limit.unwrap_or(usize::MAX))
    }
}

fn write_text(table: &Table, out: &mut dyn Write, limit: usize) -> io::Result<()> {
    let has_totals = !table.profile.self_only;
    for rows in table.rows.chunk_by(|a, b| a.group.event == b.group.event) {
        writeln!(out, "{}\n", rows[0].event().summary())?;
        let mut grid =
            Grid::new(if has_totals { &["Self", "Total", "Samples"] } else { &["Self", "Samples"] }, &table.keys);
        let rows: Vec<&Row> = rows.iter().filter(|row| has_totals || row.samples() > 0).collect();
        for row in rows.iter().take(limit) {
            let own = format!("{:.2}%", row.percent());
            let total = has_totals.then(|| format!("{:.2}%", row.total_percent()));
            let cells = table.keys.iter().map(|&key| {
                row.cell(key).shown() + if key == Key::Symbol && row.is_inlined() { " (inlined)" } else { "" }
            });
            grid.push([own].into_iter().chain(total).chain([row.samples().to_string()]).chain(cells));
        }
        grid.write(out, rows.len(), table.width)?;
    }
    writeln!(out, "{}", table.profile.summary())?;
    out.flush()
}

impl Event {
    pub(crate) fn summary(&self) -> String {
        let period = if self.is_time() { duration(self.period) } else { format!("{} events", grouped(self.period)) };
        format!("{}: {}, {period}", printable(&self.name), counted(self.samples, "sample"))
    }
}

impl Profile {
    pub(super) fn summary(&self) -> String {
        let stacks = self.stacks;
        let kinds = [(stacks.complete, "complete"), (stacks.joined, "joined"), (stacks.truncated, "truncated")];
        let kinds = kinds.into_iter().chain([(stacks.none, "not recorded")]).filter(|&(count, _)| count > 0);
        let shares: Vec<_> = kinds.map(|(count, kind)| format!("{} {kind}", grouped(count))).collect();
        let charged = if self.is_charged { " charged to your own code" } else { "" };
        let totals = format!("{}{charged}, {} lost", counted(self.samples, "sample"), grouped(self.lost));
        if shares.is_empty() || self.self_only { totals } else { format!("{totals}; stacks: {}", shares.join(", ")) }
    }
}
