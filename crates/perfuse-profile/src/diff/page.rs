//! A comparison as one page, with the flame graph above the table.

use super::Diff;
use super::section::{PairedRow, Section};
use super::text::{FIGURES, LEGEND, Units};
use crate::export::flame::Xml;
use crate::weight::Weight;
use base64::prelude::{BASE64_STANDARD, Engine};
use perfuse_records::text::counted;
use std::io::{self, BufWriter, Write};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

impl Diff {
    /// Writes a page that needs no other file and no network: the [flame graph](Self::write_flame_graph) by this weight,
    /// the doubts, and the table with at most `limit` rows for each event.
    pub fn write_html(&self, weight: Weight, title: &str, limit: Option<usize>, out: impl Write) -> io::Result<()> {
        let mut picture = Vec::new();
        self.draw(weight, title, &[], &mut picture)?;
        let picture = BASE64_STANDARD.encode(picture);
        let title = Xml(title);
        let mut out = BufWriter::new(out);
        write!(
            out,
            r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
<figure><iframe title="Flame graph" data-svg="{picture}"></iframe></figure>
<main tabindex="0">
"#
        )?;
        for note in self.notes() {
            writeln!(out, r#"<p class="note">note: {}</p>"#, Xml(&note))?;
        }
        for section in self.sections(&self.tables()) {
            self.write_section(&section, limit.unwrap_or(usize::MAX), &mut out)?;
        }
        writeln!(out, "<p>{LEGEND}</p>\n</main>\n<script>\n{SCRIPT}</script>\n</html>")?;
        out.flush()
    }

    fn write_section(&self, section: &Section, limit: usize, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "<table>\n<caption>")?;
        section.heading().iter().try_for_each(|line| writeln!(out, "{}", Xml(line)))?;
        write!(out, "</caption>\n<thead><tr>")?;
        FIGURES.iter().try_for_each(|heading| write!(out, r#"<th class="figure">{heading}</th>"#))?;
        self.keys.iter().try_for_each(|key| write!(out, "<th>{}</th>", key.heading()))?;
        writeln!(out, "</tr></thead>")?;
        let units = Units::of_rows(section);
        for row in section.rows.iter().take(limit) {
            write!(out, r#"<tr class="{}">"#, class(row))?;
            units.figures(row).iter().try_for_each(|figure| write!(out, r#"<td class="figure">{figure}</td>"#))?;
            row.cells(&self.keys).try_for_each(|cell| write!(out, "<td>{}</td>", Xml(&cell.shown())))?;
            writeln!(out, "</tr>")?;
        }
        writeln!(out, "</table>")?;
        match section.rows.len().saturating_sub(limit) {
            0 => Ok(()),
            more => writeln!(out, "<p>… and {}</p>", counted(more as u64, "more row")),
        }
    }
}

fn class(row: &PairedRow) -> &'static str {
    match row.change.is_significant() {
        true if row.change.amount() > 0.0 => "grew",
        true => "shrank",
        false => "same",
    }
}
