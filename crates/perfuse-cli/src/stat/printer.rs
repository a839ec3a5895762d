//! The results' destination, in the chosen form.

use super::args::{Args, Format};
use super::results::{Results, Shown};
use super::{csv, json, json_lines, text};
use crate::failure::Failure;
use crate::output::Output;
use perfuse::stat::Table;
use std::io::{self, Write};
use std::time::Duration;

pub(super) struct Printer {
    out: Output,
    style: Style,
    metric_only: bool,
    pub(super) intervals: u32,
}

enum Style {
    Text,
    Csv(String),
    JsonLines,
    /// The intervals so far, which have to wait for the one document.
    Json(Vec<json::Interval>),
}

impl Printer {
    pub(super) fn open(args: &Args) -> Result<Self, Failure> {
        let out = match args.output.as_deref() {
            Some(path) if args.append => Output::appending(path)?,
            path => Output::or_stderr(path)?,
        };
        let style = match (&args.field_separator, args.format()) {
            _ if args.json_output => Style::JsonLines,
            (Some(separator), _) => Style::Csv(separator.clone()),
            (None, Format::Csv) => Style::Csv(",".into()),
            (None, Format::Json) => Style::Json(Vec::new()),
            (None, Format::Text) => Style::Text,
        };
        Ok(Self { out, style, metric_only: args.metric_only, intervals: 0 })
    }

    pub(super) fn interval(&mut self, time: Duration, table: &Table) -> io::Result<()> {
        self.intervals += 1;
        let shown = Shown::new(table, self.metric_only);
        match &mut self.style {
            Style::Text => text::interval(&mut self.out, time, &shown)?,
            Style::Csv(separator) => csv::rows(&mut self.out, separator, Some(time), &shown)?,
            Style::JsonLines => json_lines::rows(&mut self.out, Some(time), &shown)?,
            Style::Json(intervals) => intervals.push(json::Interval::new(time, &shown)),
        }
        self.out.flush()
    }

    pub(super) fn finish(mut self, results: &Results) -> io::Result<Output> {
        let shown = Shown::new(results.summary.table(), self.metric_only);
        match self.style {
            Style::Text => text::summary(&mut self.out, results, &shown)?,
            Style::Csv(separator) => {
                if self.intervals == 0 {
                    csv::rows(&mut self.out, &separator, None, &shown)?;
                }
                csv::notes(&mut self.out, results)?;
            }
            Style::JsonLines if self.intervals == 0 => json_lines::summary(&mut self.out, results, &shown)?,
            Style::JsonLines => {}
            Style::Json(intervals) => json::document(&mut self.out, results, &shown, intervals)?,
        }
        self.out.flush().map(|()| self.out)
    }
}
