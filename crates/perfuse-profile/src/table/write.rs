//! A table as text, JSON and CSV.

use super::cell::Cell;
use super::{Key, Row, Table};
use crate::model::{Event, Profile};
use crate::text::{counted, duration, grouped, percent, printable};
use serde::Serialize;
use serde_json::json;
use std::io::{self, BufWriter, Write};

impl Table<'_> {
    /// Writes the table for people: at most `limit` rows for each event, with shares of the event's period. The
    /// profile's notes are not part of it.
    pub fn write_text(&self, mut out: impl Write, limit: Option<usize>) -> io::Result<()> {
        write_text(self, &mut BufWriter::new(&mut out), limit.unwrap_or(usize::MAX))
    }

    /// Writes one JSON document with the totals, the notes and all rows.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        write_json(self, &mut BufWriter::new(&mut out))
    }

    /// Writes all rows as CSV, after a line of headings. A name that a spreadsheet would take for a formula gets an
    /// apostrophe before it.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        write_csv(self, &mut BufWriter::new(&mut out))
    }
}

type Out<'a> = BufWriter<&'a mut dyn Write>;

fn write_text(table: &Table, out: &mut Out, limit: usize) -> io::Result<()> {
    for rows in table.sections() {
        let event = rows[0].event();
        writeln!(out, "{}\n", event.summary())?;
        let totals = !table.profile.self_only;
        let mut grid =
            Grid::new(if totals { &["Self", "Total", "Samples"] } else { &["Self", "Samples"] }, &table.keys);
        let rows: Vec<&Row> = rows.iter().filter(|row| totals || row.samples() > 0).collect();
        for row in rows.iter().take(limit) {
            // Where all periods are zero, only the samples are left to go by.
            let share = |period, samples| match event.period {
                0 => format!("{:.2}%", percent(samples, event.samples)),
                whole => format!("{:.2}%", percent(period, whole)),
            };
            let (own, total) = (share(row.period(), row.samples()), share(row.total_period(), row.total_samples()));
            let cells = table.keys.iter().map(|&key| {
                row.cell(key).shown() + if key == Key::Symbol && row.is_inlined() { " (inlined)" } else { "" }
            });
            let figures = [Some(own), totals.then_some(total), Some(row.samples().to_string())];
            grid.push(figures.into_iter().flatten().chain(cells));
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
    fn summary(&self) -> String {
        let stacks = self.stacks;
        let kinds = [(stacks.complete, "complete"), (stacks.joined, "joined"), (stacks.truncated, "truncated")];
        let kinds = kinds.into_iter().chain([(stacks.none, "not recorded")]).filter(|&(count, _)| count > 0);
        let shares: Vec<_> = kinds.map(|(count, kind)| format!("{} {kind}", grouped(count))).collect();
        let totals = format!("{}, {} lost", counted(self.samples, "sample"), grouped(self.lost));
        if shares.is_empty() || self.self_only { totals } else { format!("{totals}; stacks: {}", shares.join(", ")) }
    }

    /// The fields of a JSON report that describe the recording as a whole.
    pub(crate) fn write_json_totals(&self, object: &mut JsonObject) -> io::Result<()> {
        let events = self.events().map(|it| json!({"name": it.name, "samples": it.samples, "period": it.period}));
        let crate::StackCounts { complete, joined, truncated, none } = self.stacks;
        object.field("samples", &self.samples)?;
        object.field("lost", &self.lost)?;
        object.field("notes", &self.notes())?;
        object.field("events", &events.collect::<Vec<_>>())?;
        object.field("stacks", &json!({"complete": complete, "joined": joined, "truncated": truncated, "none": none}))
    }
}

fn counts(row: &Row) -> [u64; 4] {
    [row.samples(), row.period(), row.total_samples(), row.total_period()]
}

const COUNTS: [&str; 4] = ["samples", "period", "total_samples", "total_period"];

fn write_json(table: &Table, out: &mut Out) -> io::Result<()> {
    let mut document = JsonObject::open(out)?;
    table.profile.write_json_totals(&mut document)?;
    document.objects("rows", &table.rows, |object, row| {
        object.field("event", row.event().name())?;
        table.keys.iter().try_for_each(|&key| object.field(key.name(), &row.cell(key)))?;
        if let Some((path, _)) = row.srcline() {
            object.field("srcfile", path)?;
        }
        if row.is_inlined() {
            object.field("inlined", &true)?;
        }
        COUNTS.iter().zip(counts(row)).try_for_each(|(name, count)| object.field(name, &count))
    })?;
    document.close()?;
    writeln!(out)?;
    out.flush()
}

fn write_csv(table: &Table, out: &mut Out) -> io::Result<()> {
    let headings = ["event"].into_iter().chain(table.keys.iter().map(|key| key.name())).chain(COUNTS);
    writeln!(out, "{}", headings.collect::<Vec<_>>().join(","))?;
    for row in &table.rows {
        let keys = table.keys.iter().map(|&key| row.cell(key));
        let cells = [Cell::Text(row.event().name())].into_iter().chain(keys).chain(counts(row).map(Cell::Number));
        writeln!(out, "{}", cells.map(Cell::csv).collect::<Vec<_>>().join(","))?;
    }
    out.flush()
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

/// Writes a JSON object field by field, in the order given, with a line for each row.
pub(crate) struct JsonObject<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
}

impl<'a> JsonObject<'a> {
    pub(crate) fn open(out: &'a mut dyn Write) -> io::Result<Self> {
        out.write_all(b"{")?;
        Ok(Self { out, separator: "" })
    }

    fn name(&mut self, name: &str) -> io::Result<()> {
        write!(self.out, "{}\"{name}\": ", std::mem::replace(&mut self.separator, ", "))
    }

    pub(crate) fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> io::Result<()> {
        self.name(name)?;
        Ok(serde_json::to_writer(&mut self.out, value)?)
    }

    pub(crate) fn object(&mut self, name: &str) -> io::Result<JsonObject<'_>> {
        self.name(name)?;
        JsonObject::open(self.out)
    }

    pub(crate) fn objects<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        fill: impl Fn(&mut JsonObject, T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.name(name)?;
        self.out.write_all(b"[")?;
        for (index, item) in items.into_iter().enumerate() {
            self.out.write_all(if index == 0 { b"\n " } else { b",\n " })?;
            let mut object = JsonObject::open(self.out)?;
            fill(&mut object, item)?;
            object.close()?;
        }
        self.out.write_all(b"]")
    }

    pub(crate) fn close(self) -> io::Result<()> {
        self.out.write_all(b"}")
    }
}
