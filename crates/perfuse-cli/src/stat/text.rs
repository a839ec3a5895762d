//! The results for people.

use super::metrics;
use super::results::{Row, Subject, Summary, Table};
use perfuse::count::{Doubt, Status};
use perfuse::records::Printable;
use std::io::{self, Write};
use std::time::Duration;

pub(super) fn interval(out: &mut dyn Write, time: Duration, table: &Table) -> io::Result<()> {
    let mut table = table.clone();
    table.rows.retain(|row| row.count.status() != Status::Unavailable);
    rows(out, &format!("{:>10.3} s", time.as_secs_f64()), &table)
}

pub(super) fn summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let runs = if summary.runs() > 1 { format!(" (mean of {} runs)", summary.runs()) } else { String::new() };
    writeln!(out, "\n Counts for {}{runs}:\n", Printable(summary.title.as_str()))?;
    rows(out, "", &summary.table)?;

    writeln!(out)?;
    let cpu_times = summary.cpu_times.iter().flatten().zip(["user", "system"]);
    for (time, name) in [(&summary.elapsed, "elapsed")].into_iter().chain(cpu_times) {
        let error = time.error_percent().map(|percent| format!("  ± {percent:.2}%")).unwrap_or_default();
        writeln!(out, "{:>18.6} seconds {name}{error}", time.mean / 1e9)?;
    }
    writeln!(out)?;
    summary.all_notes().iter().try_for_each(|note| writeln!(out, "note: {}", Printable(note.as_str())))
}

fn rows(out: &mut dyn Write, prefix: &str, table: &Table) -> io::Result<()> {
    let width =
        |text: &dyn Fn(&Row) -> String| table.rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0);
    let subject = |row: &Row| if row.subject == Subject::All { String::new() } else { format!(" {}", row.subject) };
    let unit = |row: &Row| Printable(row.unit()).to_string();
    let name = |row: &Row| Printable(row.event.name()).to_string();
    let (subjects, units, names) = (width(&subject), width(&unit), width(&name));
    for row in &table.rows {
        let value = match (row.in_units(), row.value()) {
            (Some(value), _) => grouped(&format!("{value:.2}")),
            (None, Some(value)) => grouped(&value.to_string()),
            (None, None) => format!("<{}>", row.count.status()),
        };
        let mut line =
            format!("{prefix}{:subjects$}{value:>18} {:units$} {:names$}", subject(row), unit(row), name(row));
        if let Some(metric) = metrics::of(row, table) {
            line += &format!("  # {:>8.3} {:16}", metric.value, metric.unit);
        }
        if let Some(percent) = row.spread.error_percent() {
            line += &format!("  ± {percent:.2}%");
        }
        if row.count.has(Doubt::Multiplexed) {
            line += &format!("  (scaled from {:.1}% of the time)", 100.0 * row.count.coverage());
        }
        if row.count.status() == Status::Partial {
            line += if row.count.has(Doubt::KernelModeLeftOut) { "  (partial: user mode only)" } else { "  (partial)" };
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Puts commas between the thousands.
fn grouped(number: &str) -> String {
    let mut text = number.to_owned();
    let whole = number.find('.').unwrap_or(number.len());
    for at in (1..whole).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_grouped() {
        let numbers = ["0", "999", "1000", "123456", "1234567.89"];
        assert_eq!(numbers.map(super::grouped), ["0", "999", "1,000", "123,456", "1,234,567.89"]);
    }
}
