//! A table as text.

use super::{Grid, Key, Row, Table};
use crate::event::Event;
use crate::model::Profile;
use crate::text::printable;
use perfuse_recorder::model::Unit;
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
        let event = rows[0].event();
        writeln!(out, "{}{}\n", event.summary(), kinds_of_wait(table.profile, event))?;
        let figures = Figure::all_of(event, has_totals);
        let keys: Vec<_> = table.keys.iter().copied().filter(|&key| key != Key::Wait || event.is_off_cpu()).collect();
        let mut grid = Grid::new(&figures.iter().map(|figure| figure.heading()).collect::<Vec<_>>(), &keys);
        let rows: Vec<&Row> = rows.iter().filter(|row| has_totals || row.samples() > 0).collect();
        for row in rows.iter().take(limit) {
            let cells = keys.iter().map(|&key| {
                row.cell(key).shown() + if key == Key::Symbol && row.is_inlined() { " (inlined)" } else { "" }
            });
            grid.push(figures.iter().map(|figure| figure.of(row)).chain(cells));
        }
        grid.write(out, rows.len(), table.width)?;
    }
    if let Some(heap) = table.profile.heap_summary() {
        writeln!(out, "{heap}")?;
    }
    writeln!(out, "{}", table.profile.summary())?;
    out.flush()
}

/// A further line for the heading of waits: `lock 1.00 s, sleep 20.00 ms`.
fn kinds_of_wait(profile: &Profile, event: &Event) -> String {
    let waits = if event.is_off_cpu() { profile.waits() } else { Vec::new() };
    let kinds: Vec<_> = waits.iter().map(|&(kind, total)| format!("{kind} {}", duration(total))).collect();
    if kinds.is_empty() { String::new() } else { format!("\n  {}", kinds.join(", ")) }
}

/// A column of numbers.
#[derive(Clone, Copy)]
enum Figure {
    Own,
    Total,
    Samples,
    Time,
    Bytes,
    Error,
}

impl Figure {
    fn all_of(event: &Event, has_totals: bool) -> Vec<Self> {
        let amounts: &[_] = match event.unit {
            Unit::Bytes => &[Self::Bytes, Self::Error],
            Unit::OffCpuTime | Unit::CallTime => &[Self::Time, Self::Samples],
            _ => &[Self::Samples],
        };
        [Self::Own].into_iter().chain(has_totals.then_some(Self::Total)).chain(amounts.iter().copied()).collect()
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Own => "Self",
            Self::Total => "Total",
            Self::Samples => "Samples",
            Self::Time => "Time",
            Self::Bytes => "Bytes",
            Self::Error => "±",
        }
    }

    fn of(self, row: &Row) -> String {
        match self {
            Self::Own => format!("{:.2}%", row.percent()),
            Self::Total => format!("{:.2}%", row.total_percent()),
            Self::Samples => row.samples().to_string(),
            Self::Time | Self::Bytes | Self::Error if row.samples() == 0 => "-".into(),
            Self::Time | Self::Bytes => row.event().describe(row.period()),
            Self::Error => row.event().describe(row.error().unwrap_or(0)),
        }
    }
}

impl Event {
    pub(crate) fn summary(&self) -> String {
        let period = match self.heap {
            Some(part) => format!("about {} {}", self.describe(self.period), part.phrase()),
            None => self.describe(self.period),
        };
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
