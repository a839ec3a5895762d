//! A table as text with one level for each key.

use super::grid::fit;
use super::{Key, Row, Table};
use perfuse_records::text::counted;
use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

/// How far each level is indented.
const INDENT: usize = 4;

/// The rows that agree in the keys so far.
struct Level<'r, 'a> {
    rows: &'r mut [Row<'a>],
    samples: u64,
    period: u64,
}

struct Line {
    depth: usize,
    percent: f64,
    samples: u64,
    text: String,
}

impl Table<'_> {
    /// Writes the rows' own cost nested by the keys: the first key's values, within each of them the second's, and so on.
    /// It leaves out what is below `min_percent`, and stops after `limit` lines for each event.
    pub fn write_hierarchy(&self, out: impl Write, min_percent: f64, limit: Option<usize>) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let headings: Vec<_> = self.keys.iter().map(|key| key.heading()).collect();
        for rows in self.rows.chunk_by(|a, b| a.group.event == b.group.event) {
            writeln!(out, "{}\n", rows[0].event().summary())?;
            writeln!(out, "  {:>7}  {:>8}  {}", "Self", "Samples", headings.join(" / "))?;
            let mut sampled: Vec<_> = rows.iter().copied().filter(|row| row.samples() > 0).collect();
            let mut lines = Vec::new();
            nest(&mut sampled, &self.keys, 0, &mut lines);
            lines.retain(|line| line.percent >= min_percent);
            let hidden = lines.split_off(limit.unwrap_or(usize::MAX).min(lines.len()));
            for Line { depth, percent, samples, text } in lines {
                let figures = format!("  {percent:>6.2}%  {samples:>8}  {:indent$}", "", indent = depth * INDENT);
                let room = self.width.map(|width| width.saturating_sub(figures.len()));
                writeln!(out, "{figures}{}", fit(&text, self.keys[depth], room))?;
            }
            if !hidden.is_empty() {
                writeln!(out, "  … and {}", counted(hidden.len() as u64, "more row"))?;
            }
            writeln!(out)?;
        }
        writeln!(out, "{}", self.profile.summary())?;
        out.flush()
    }
}

fn nest(rows: &mut [Row], keys: &[Key], depth: usize, lines: &mut Vec<Line>) {
    let Some(&key) = keys.get(depth) else { return };
    rows.sort_by_key(|row| row.cell(key));
    let mut levels: Vec<_> = (rows.chunk_by_mut(|a, b| a.cell(key) == b.cell(key)))
        .map(|rows| Level {
            samples: rows.iter().map(Row::samples).sum(),
            period: rows.iter().map(Row::period).fold(0, u64::saturating_add),
            rows,
        })
        .collect();
    levels.sort_by_key(|level| Reverse((level.period, level.samples)));
    for Level { rows, samples, period } in levels {
        let percent = rows[0].event().percent_of(samples, period);
        lines.push(Line { depth, percent, samples, text: rows[0].cell(key).shown() });
        nest(rows, keys, depth + 1, lines);
    }
}
