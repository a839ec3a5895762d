//! A table as CSV.

use super::{Cell, Table};
use perfuse_records::text::csv_cell;
use std::io::{self, Write};

impl Table<'_> {
    /// Writes all rows as CSV, after a line of headings. A name that a spreadsheet would take for a formula gets an
    /// apostrophe before it.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        // The library's own conversion hides an error's kind, and a closed pipe has to be told from a full disk.
        self.write_records(&mut out).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    fn write_records(&self, out: &mut dyn Write) -> csv::Result<()> {
        // A field with the comment character is quoted. In some locales a spreadsheet ends a field at a semicolon.
        let mut csv = csv::WriterBuilder::new().comment(Some(b';')).from_writer(out);
        let keys = self.keys.iter().map(|key| key.name());
        csv.write_record(["event"].into_iter().chain(keys).chain([
            "samples",
            "period",
            "total_samples",
            "total_period",
        ]))?;
        for row in &self.rows {
            let keys = self.keys.iter().map(|&key| row.cell(key));
            let counts = [row.samples(), row.period(), row.total_samples(), row.total_period()].map(Cell::Number);
            csv.write_record([Cell::Text(row.event().name())].into_iter().chain(keys).chain(counts).map(field))?;
        }
        Ok(csv.flush()?)
    }
}

fn field(cell: Cell) -> String {
    match cell {
        Cell::Absent => String::new(),
        Cell::Number(number) => number.to_string(),
        Cell::Text(text) => csv_cell(text),
        Cell::Line(..) => csv_cell(cell.shown()),
    }
}
