//! The results in the columns of `perf stat -x`.

use super::metrics;
use super::results::{Subject, Summary, Table};
use perfuse::count::Status;
use perfuse::records::Printable;
use std::io::{self, Write};
use std::time::Duration;

pub(super) fn rows(out: &mut dyn Write, separator: &str, time: Option<Duration>, table: &Table) -> io::Result<()> {
    let split = table.rows.iter().any(|row| matches!(row.subject, Subject::Thread(..) | Subject::Cpu(_)));
    for row in &table.rows {
        let mut fields = Vec::from_iter(time.map(|time| format!("{:.9}", time.as_secs_f64())));
        if split {
            fields.push(as_text(row.subject.to_string()));
        }
        fields.push(match (row.in_units(), row.value()) {
            (Some(value), _) => format!("{value:.2}"),
            (None, Some(value)) => value.to_string(),
            _ if row.count.status() == Status::Unavailable => "<not supported>".into(),
            _ => "<not counted>".into(),
        });
        fields.extend([row.unit(), row.event.name()].map(|name| as_text(Printable(name).to_string())));
        if matches!(row.subject, Subject::Cgroup(_)) {
            fields.push(as_text(row.subject.to_string()));
        }
        if row.runs > 1 {
            fields.push(format!("{:.2}%", row.spread.error_percent().unwrap_or(0.0)));
        }
        fields.extend([row.times().1.to_string(), format!("{:.2}", 100.0 * row.count.coverage())]);
        let metric = metrics::of(row, table);
        let metric = metric.map(|metric| [format!("{:.3}", metric.value), metric.unit.trim_start_matches("% ").into()]);
        fields.extend(metric.unwrap_or_default());

        let quote = |field: String| {
            if field.contains(separator) || field.contains('"') {
                format!("\"{}\"", field.replace('"', "\"\""))
            } else {
                field
            }
        };
        writeln!(out, "{}", fields.into_iter().map(quote).collect::<Vec<_>>().join(separator))?;
    }
    Ok(())
}

/// perf has no column for doubts, so they follow as comments.
pub(super) fn notes(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    summary.all_notes().iter().try_for_each(|note| writeln!(out, "# {}", Printable(note.as_str())))
}

/// Keeps a spreadsheet from taking a name for a formula, and a parser from taking it for a comment.
fn as_text(name: String) -> String {
    if name.starts_with(['=', '+', '-', '@', '#']) { format!("'{name}") } else { name }
}
