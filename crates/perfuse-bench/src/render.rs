//! Reports for people: a table for the terminal, and Markdown.

use crate::report::add_note;
use crate::{Comparison, MAX_RSS, Measurement, Metric, Report, WALL_TIME};
use perfuse_records::Printable;
use std::fmt::{self, Write};

/// A value in a unit that leaves it about four digits.
fn quantity(value: f64, unit: &str) -> String {
    let (step, units): (f64, &[&str]) = match unit {
        "ns" => (1000.0, &["ns", "µs", "ms", "s"]),
        "bytes" => (1024.0, &["B", "KiB", "MiB", "GiB"]),
        "" if value < 1e5 && value.fract() == 0.0 => return value.to_string(),
        "" => (1000.0, &["", "k", "M", "G", "T"]),
        _ => (1.0, &[unit]),
    };
    let power = (1..units.len()).take_while(|&power| value >= step.powi(power as i32)).count();
    let value = value / step.powi(power as i32);
    let decimals = 1 + usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {}", units[power]).trim_end().into()
}

fn label(metric: &str) -> &str {
    match metric {
        WALL_TIME => "wall time",
        MAX_RSS => "peak memory",
        event => event,
    }
}

fn change(comparison: &Comparison) -> String {
    let verdict = comparison.verdict().name();
    match (comparison.ratio(), comparison.interval().map(std::ops::RangeInclusive::into_inner)) {
        (Some(ratio), Some((low, high))) if high < 1e4 => format!("{ratio:.3}× ({low:.3} to {high:.3}) {verdict}"),
        (Some(ratio), Some((low, high))) => format!("{ratio:.3}× ({low:.3} to {high:.1e}) {verdict}"),
        (Some(ratio), None) => format!("{ratio:.3}× (no interval)"),
        (None, _) => format!("from zero: {verdict}"),
    }
}

/// A line such as `wall time of "b" against "a": 1.210× (1.180 to 1.240) worse`.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (metric, saved) = (Printable(label(&self.metric)), if self.saved { "the saved " } else { "" });
        write!(f, "{metric} of {:?} against {saved}{:?}: {}", self.command, self.baseline, change(self))
    }
}

impl Report {
    /// The header, and a row for each metric of one command.
    fn table(&self, index: usize) -> Vec<Vec<String>> {
        let own: Vec<_> = self.comparisons.iter().filter(|comparison| comparison.index == index).collect();
        let kinds = [(false, "against the first (95%)"), (true, "against the baseline (95%)")];
        let kinds = kinds.into_iter().filter(|kind| own.iter().any(|comparison| comparison.saved == kind.0));
        let header =
            ["metric", "median", "mean", "stddev", "min", "max"].into_iter().chain(kinds.clone().map(|kind| kind.1));
        let row = |metric: &Metric| {
            let figures = [metric.median(), metric.mean(), metric.stddev(), metric.min(), metric.max()];
            let against = |(saved, _)| own.iter().find(|it| it.saved == saved && it.metric == metric.name);
            [label(&metric.name).into()]
                .into_iter()
                .chain(figures.map(|figure| quantity(figure, &metric.unit)))
                .chain(kinds.clone().map(|kind| against(kind).map(|it| change(it)).unwrap_or_default()))
                .collect()
        };
        [header.map(String::from).collect()].into_iter().chain(self.results[index].metrics.iter().map(row)).collect()
    }

    /// Every doubt, once.
    fn all_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (index, result) in self.results.iter().enumerate() {
            for metric in &result.metrics {
                for note in &metric.notes {
                    let shared =
                        |other: &Measurement| other.metric(&metric.name).is_some_and(|it| it.notes.contains(note));
                    let whose = if self.results.iter().all(shared) {
                        String::new()
                    } else {
                        format!(" of command {}", index + 1)
                    };
                    add_note(&mut notes, format!("{}{whose}: {note}", label(&metric.name)));
                }
            }
        }
        notes.extend(self.notes.iter().cloned());
        notes
    }

    /// A section with a table for each command.
    pub fn to_markdown(&self) -> String {
        let mut text = String::new();
        for (index, result) in self.results.iter().enumerate() {
            _ = writeln!(text, "**{}. {}** ({})\n", index + 1, markdown(result.command.trim()), runs(result));
            for (number, row) in self.table(index).iter().enumerate() {
                _ = writeln!(text, "| {} |", row.iter().map(|cell| markdown(cell)).collect::<Vec<_>>().join(" | "));
                if number == 0 {
                    _ = writeln!(text, "|---|{}{}", "--:|".repeat(5), "---|".repeat(row.len() - 6));
                }
            }
            _ = writeln!(text, "{}", outliers(result).map(|line| format!("\n{line}\n")).unwrap_or_default());
        }
        self.all_notes().iter().for_each(|note| _ = writeln!(text, "- {}", markdown(note)));
        text
    }
}

/// Text that stays text: no markup, table cell, tag or mention can start in it.
fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in Printable(text).to_string().chars() {
        match c {
            '<' | '>' | '&' | '@' | '$' => _ = write!(escaped, "&#{};", u32::from(c)),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn runs(result: &Measurement) -> String {
    format!("{} run{}", result.runs(), if result.runs() == 1 { "" } else { "s" })
}

/// Names the slowest few.
fn outliers(result: &Measurement) -> Option<String> {
    const NAMED: usize = 5;
    let (mut outliers, times) = (result.outliers(), &result.metrics[0].values);
    outliers.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
    let named: Vec<_> =
        outliers.iter().take(NAMED).map(|&at| format!("run {} ({})", at + 1, quantity(times[at], "ns"))).collect();
    let more = if outliers.len() > NAMED { format!(" and {} more", outliers.len() - NAMED) } else { String::new() };
    (!outliers.is_empty()).then(|| format!("outliers: {}{more}", named.join(", ")))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printable = |row: Vec<String>| row.iter().map(|cell| Printable(cell).to_string()).collect::<Vec<_>>();
        let tables: Vec<Vec<_>> =
            (0..self.results.len()).map(|index| self.table(index).into_iter().map(printable).collect()).collect();
        let mut widths = [0; 8];
        for (column, cell) in tables.iter().flatten().flat_map(|row| row.iter().enumerate()) {
            widths[column] = widths[column].max(cell.chars().count()).min(200);
        }
        for (index, (result, table)) in self.results.iter().zip(&tables).enumerate() {
            writeln!(
                f,
                "{}{}. {} ({})",
                if index > 0 { "\n" } else { "" },
                index + 1,
                Printable(&result.command),
                runs(result)
            )?;
            for row in table {
                let cell = |(column, (cell, width)): (usize, (&String, usize))| match column {
                    1..=5 => format!("  {cell:>width$}"),
                    _ => format!("   {cell:width$}"),
                };
                writeln!(f, "{}", row.iter().zip(widths).enumerate().map(cell).collect::<String>().trim_end())?;
            }
            if let Some(line) = outliers(result) {
                writeln!(f, "   {line}")?;
            }
        }
        for (index, note) in self.all_notes().iter().enumerate() {
            writeln!(f, "{}note: {}", if index == 0 { "\n" } else { "" }, Printable(note))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_get_a_fitting_unit() {
        let cases = [
            (1_234_567.0, "ns"),
            (4.5e12, "ns"),
            (3_145_728.0, "bytes"),
            (101.0, ""),
            (0.25, ""),
            (2.5e7, ""),
            (12.5, "Joules"),
        ];
        let shown = cases.map(|(value, unit)| quantity(value, unit));
        assert_eq!(shown, ["1.235 ms", "4500.0 s", "3.000 MiB", "101", "0.250", "25.00 M", "12.50 Joules"]);
    }

    #[test]
    fn markup_is_escaped() {
        assert_eq!(markdown("a|b <i> `c` [d](e)"), r"a\|b &#60;i&#62; \`c\` \[d\](e)");
    }
}
