//! The results in the columns of `perf stat -x`.

use super::results::{Results, Shown, figure_unit, missing_value, shown_unit, shown_value};
use perfuse::records::{Printable, text::csv_cell};
use perfuse::stat::{Metric, Subject, shared_notes};
use std::io::{self, Write};
use std::time::Duration;

pub(super) fn rows(out: &mut dyn Write, separator: &str, time: Option<Duration>, shown: &Shown<'_>) -> io::Result<()> {
    let table = shown.table;
    let is_split = table.rows().iter().any(|row| matches!(row.subject(), Subject::Thread { .. } | Subject::Cpu(_)));
    let first_fields = |subject: &Subject| -> Vec<String> {
        let time = time.map(|time| format!("{:.9}", time.as_secs_f64()));
        time.into_iter().chain(is_split.then(|| csv_cell(subject.to_string()))).collect()
    };
    for row in shown.rows {
        let mut fields = first_fields(row.subject());
        fields.push(match (shown_value(row), row.value()) {
            (Some(value), _) => format!("{value:.2}"),
            (None, Some(value)) => value.to_string(),
            (None, None) => missing_value(row).into(),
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
    // As in perf, a metric's line leaves the columns of a count empty.
    for figure in &shown.figures {
        let mut fields = first_fields(&figure.subject);
        fields.resize(fields.len() + 3, String::new());
        if matches!(figure.subject, Subject::Cgroup(_)) {
            fields.push(csv_cell(figure.subject.to_string()));
        }
        let has_error_column = table.rows().iter().any(|row| row.runs() > 1);
        fields.resize(fields.len() + usize::from(has_error_column) + 2, String::new());
        fields.push(figure.value.map(|value| value.to_string()).unwrap_or_default());
        fields.push(csv_cell(figure_unit(figure)));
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
