//! The results in the columns of `perf stat -x`.

use super::results::{Results, shown_unit, shown_value};
use perfuse::count::Status;
use perfuse::records::{Printable, text::csv_cell};
use perfuse::stat::{Metric, Subject, Table, shared_notes};
use std::io::{self, Write};
use std::time::Duration;

pub(super) fn rows(out: &mut dyn Write, separator: &str, time: Option<Duration>, table: &Table) -> io::Result<()> {
    let is_split = table.rows().iter().any(|row| matches!(row.subject(), Subject::Thread { .. } | Subject::Cpu(_)));
    for row in table.rows() {
        let mut fields = Vec::from_iter(time.map(|time| format!("{:.9}", time.as_secs_f64())));
        if is_split {
            fields.push(csv_cell(row.subject().to_string()));
        }
        fields.push(match (shown_value(row), row.value()) {
            (Some(value), _) => format!("{value:.2}"),
            (None, Some(value)) => value.to_string(),
            _ if row.count().status() == Status::Unavailable => "<not supported>".into(),
            _ => "<not counted>".into(),
        });
        fields.extend([shown_unit(row), row.event().name()].map(csv_cell));
        if matches!(row.subject(), Subject::Cgroup(_)) {
            fields.push(csv_cell(row.subject().to_string()));
        }
        if row.runs() > 1 {
            fields.push(format!("{:.2}%", row.spread().error_percent().unwrap_or(0.0)));
        }
        fields.extend([row.time_running().as_nanos().to_string(), format!("{:.2}", 100.0 * row.count().coverage())]);
        let metric = Metric::of(row, table);
        let metric = metric.map(|metric| [format!("{:.3}", metric.value), metric.unit.trim_start_matches("% ").into()]);
        fields.extend(metric.unwrap_or_default());
        write_record(out, separator.as_bytes(), &fields)?;
    }
    Ok(())
}

/// perf's separator may have several bytes, and the `csv` crate's has one. So it quotes each field by itself.
fn write_record(out: &mut dyn Write, separator: &[u8], fields: &[String]) -> io::Result<()> {
    let quote = |field: &String| -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        if !field.is_empty() {
            csv::WriterBuilder::new().delimiter(separator[0]).from_writer(&mut line).write_record([field])?;
            line.pop();
        }
        Ok(line)
    };
    out.write_all(&fields.iter().map(quote).collect::<io::Result<Vec<_>>>()?.join(separator))?;
    writeln!(out)
}

/// perf has no column for doubts, so they follow as comments.
pub(super) fn notes(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    shared_notes(&results.doubts()).iter().try_for_each(|note| writeln!(out, "# {}", Printable(note)))
}
