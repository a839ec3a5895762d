//! The results for people.

use super::results::{Results, Shown, figure_name, shown_unit, shown_value};
use perfuse::count::{Doubt, Status};
use perfuse::records::{Printable, text};
use perfuse::stat::{Figure, Metric, Row, Subject, Table, shared_notes};
use std::io::{self, Write};
use std::time::Duration;

pub(super) fn interval(out: &mut dyn Write, time: Duration, shown: &Shown<'_>) -> io::Result<()> {
    let available: Vec<&Row> = shown.rows.iter().filter(|row| row.count().status() != Status::Unavailable).collect();
    let prefix = format!("{:>10.3} s", time.as_secs_f64());
    write_rows(out, &prefix, &available, shown.table)?;
    write_figures(out, &prefix, &shown.figures)
}

pub(super) fn summary(out: &mut dyn Write, results: &Results, shown: &Shown<'_>) -> io::Result<()> {
    let summary = &results.summary;
    let runs = if summary.runs() > 1 { format!(" (mean of {} runs)", summary.runs()) } else { String::new() };
    writeln!(out, "\n Counts for {}{runs}:\n", Printable(&results.title))?;
    if !shown.rows.is_empty() {
        write_rows(out, "", &Vec::from_iter(shown.rows), shown.table)?;
        writeln!(out)?;
    }
    if !shown.figures.is_empty() {
        write_figures(out, "", &shown.figures)?;
        writeln!(out)?;
    }
    let times =
        [("elapsed", Some(summary.elapsed())), ("user", summary.user_time()), ("system", summary.system_time())];
    for (name, time) in times {
        let Some(time) = time else { continue };
        let error = time.error_percent().map(|percent| format!("  ± {percent:.2}%")).unwrap_or_default();
        writeln!(out, "{:>18.6} seconds {name}{error}", time.mean() / 1e9)?;
    }
    writeln!(out)?;
    shared_notes(&results.doubts()).iter().try_for_each(|note| writeln!(out, "note: {}", Printable(note)))
}

fn subject_column(subject: &Subject) -> String {
    if *subject == Subject::All { String::new() } else { format!(" {subject}") }
}

fn write_figures(out: &mut dyn Write, prefix: &str, figures: &[Figure]) -> io::Result<()> {
    let subjects = figures.iter().map(|figure| subject_column(&figure.subject).chars().count()).max().unwrap_or(0);
    for figure in figures {
        let value = match figure.value {
            None => format!("<{}>", figure.status),
            Some(value) if figure.unit.starts_with('%') => format!("{value:.2}"),
            Some(value) if value != 0.0 && value.abs() < 0.1 => format!("{value:.3e}"),
            Some(value) => text::grouped_decimal(value, 3),
        };
        let subject = subject_column(&figure.subject);
        let mut line = format!("{prefix}{subject:subjects$}{value:>18} {}", Printable(figure_name(figure)));
        if !figure.unit.is_empty() {
            line += &format!("  # {}", figure.unit);
        }
        if matches!(figure.status, Status::Scaled | Status::Partial) {
            line += &format!("  ({})", figure.status);
        }
        writeln!(out, "{line}")?;
    }
    Ok(())
}

fn write_rows(out: &mut dyn Write, prefix: &str, rows: &[&Row], table: &Table) -> io::Result<()> {
    let width = |text: &dyn Fn(&Row) -> String| rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0);
    let subject = |row: &Row| subject_column(row.subject());
    let unit = |row: &Row| Printable(shown_unit(row)).to_string();
    let name = |row: &Row| Printable(row.event().name()).to_string();
    let [subjects, units, names] = [width(&subject), width(&unit), width(&name)];
    for row in rows {
        let count = row.count();
        let value = match (shown_value(row), row.value()) {
            (Some(value), _) => text::grouped_decimal(value, 2),
            (None, Some(value)) => text::grouped(value),
            (None, None) => format!("<{}>", count.status()),
        };
        let mut line =
            format!("{prefix}{:subjects$}{value:>18} {:units$} {:names$}", subject(row), unit(row), name(row));
        if let Some(metric) = Metric::of(row, table) {
            line += &format!("  # {:>8.3} {:16}", metric.value, metric.unit);
        }
        if let Some(percent) = row.spread().error_percent() {
            line += &format!("  ± {percent:.2}%");
        }
        if count.has(Doubt::Multiplexed) {
            line += &format!("  (scaled from {} of the time)", text::share(count.coverage()));
        }
        if count.status() == Status::Partial {
            let lacks_only_kernel =
                count.doubts().all(|it| matches!(it, Doubt::KernelModeLeftOut | Doubt::Multiplexed));
            line += if lacks_only_kernel {
                "  (partial: user mode only)"
            } else if count.has(Doubt::FromAccounts) {
                "  (partial: from the accounts)"
            } else {
                "  (partial)"
            };
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
