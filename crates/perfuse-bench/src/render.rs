//! Reports for people: a table for the terminal, and Markdown.

use crate::compare::{Against, Pair};
use crate::{Comparison, MAX_RSS, Measurement, Metric, Report, WALL_TIME};
use perfuse::doubt::Doubt;
use perfuse::stat::shared_notes;
use perfuse_records::Printable;
use perfuse_records::text::{counted, quantity};
use std::fmt::{self, Write};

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
        let metric = Printable(label(&self.metric));
        write!(f, "{metric} of {:?} against {}: {}", self.command, self.pair.against.name(&self.baseline), change(self))
    }
}

impl Report {
    /// The header, and a row for each metric of one command.
    fn table(&self, index: usize) -> Vec<Vec<String>> {
        let pairs = self.pairs.iter().copied().filter(|pair| pair.index == index);
        let heading = |pair: Pair| match pair.against {
            Against::First | Against::Earlier => "against the first (95%)",
            Against::Saved => "against the baseline (95%)",
        };
        let header = ["metric", "median", "mean", "stddev", "min", "max"].into_iter().chain(pairs.clone().map(heading));
        let row = |metric: &Metric| {
            let mark = if metric.lacks_an_unknown_part() { " (partial)" } else { "" };
            let figures = [metric.median(), metric.mean(), metric.stddev(), metric.min(), metric.max()];
            let verdict = |pair| self.comparison(pair, &metric.name).map_or("no verdict".into(), change);
            [format!("{}{mark}", label(&metric.name))]
                .into_iter()
                .chain(figures.map(|figure| quantity(figure, &metric.unit)))
                .chain(pairs.clone().map(verdict))
                .collect()
        };
        [header.map(String::from).collect()].into_iter().chain(self.results[index].metrics.iter().map(row)).collect()
    }

    /// Every doubt once, those that matter most first.
    fn all_notes(&self) -> Vec<String> {
        let mut doubts = self.doubts.clone();
        for event in doubts.iter_mut().filter_map(|doubt| doubt.event.as_mut()) {
            *event = label(event).to_owned();
        }
        for (index, result) in self.results.iter().enumerate() {
            for metric in &result.metrics {
                for doubt in &metric.doubts {
                    let has_it =
                        |other: &Measurement| other.metric(&metric.name).is_some_and(|it| it.doubts.contains(doubt));
                    let whose = if self.results.iter().all(has_it) {
                        String::new()
                    } else {
                        format!(" of command {}", index + 1)
                    };
                    if !self.doubts.contains(doubt) {
                        doubts.push(doubt.clone().event(format!("{}{whose}", label(&metric.name))));
                    }
                }
            }
        }
        Doubt::rank(&mut doubts);
        shared_notes(&doubts)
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
    counted(result.runs() as u64, "run")
}

/// Names the slowest few.
fn outliers(result: &Measurement) -> Option<String> {
    const NAMED: usize = 5;
    let times = &result.metrics[0].values;
    let mut outliers = result.outliers();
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
    fn markup_is_escaped() {
        assert_eq!(markdown("a|b <i> `c` [d](e)"), r"a\|b &#60;i&#62; \`c\` \[d\](e)");
    }
}
