//! A table as text.

use super::{Key, Row, Table};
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
        grid.write(out, rows.len())?;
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
        let totals = format!("{}, {} lost", counted(self.samples, "sample"), grouped(self.lost));
        if shares.is_empty() || self.self_only { totals } else { format!("{totals}; stacks: {}", shares.join(", ")) }
    }
}

/// Aligned columns: figures to the right, then keys to the left.
pub(crate) struct Grid {
    figures: usize,
    lines: Vec<Vec<String>>,
}

impl Grid {
    /// A longer name pushes the rest of its own line aside, not every line's.
    const WIDEST: usize = 48;

    pub(crate) fn new(figures: &[&str], keys: &[Key]) -> Self {
        let headings = figures.iter().copied().chain(keys.iter().map(|key| key.heading()));
        Self { figures: figures.len(), lines: vec![headings.map(String::from).collect()] }
    }

    pub(crate) fn push(&mut self, cells: impl Iterator<Item = String>) {
        self.lines.push(cells.collect());
    }

    /// Writes the lines, and says how many of `all` rows were left out.
    pub(crate) fn write(&self, out: &mut dyn Write, all: usize) -> io::Result<()> {
        let widest = |column: usize| self.lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.lines[0].len()).map(|column| widest(column).min(Self::WIDEST)).collect();
        for line in &self.lines {
            for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
                match column {
                    _ if column < self.figures => write!(out, "  {cell:>width$}")?,
                    _ if column + 1 < line.len() => write!(out, "  {cell:width$}")?,
                    _ => write!(out, "  {cell}")?,
                }
            }
            writeln!(out)?;
        }
        match all + 1 - self.lines.len() {
            0 => writeln!(out),
            more => writeln!(out, "  … and {}\n", counted(more as u64, "more row")),
        }
    }
}
