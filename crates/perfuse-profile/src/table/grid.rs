//! Columns of text that fit a terminal.

use super::Key;
use crate::shorten::{cut_middle, shorten};
use perfuse_records::text::counted;
use std::borrow::Cow;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

/// The blanks before each column.
const GAP: usize = 2;
/// Where nothing is shortened, a longer name pushes the rest of its own line aside, not every line's.
const WIDEST: usize = 48;

/// Aligned columns: figures to the right, then keys to the left.
pub(crate) struct Grid<'a> {
    figures: usize,
    keys: &'a [Key],
    /// All cells, line by line, and the length of each in bytes.
    text: String,
    lengths: Vec<u32>,
    /// The width of each column's widest cell.
    widest: Vec<usize>,
}

impl<'a> Grid<'a> {
    pub(crate) fn new(figures: &[&str], keys: &'a [Key]) -> Self {
        let headings = figures.iter().copied().chain(keys.iter().map(|key| key.heading()));
        let widest = vec![0; figures.len() + keys.len()];
        let mut grid = Self { figures: figures.len(), keys, text: String::new(), lengths: Vec::new(), widest };
        grid.push(headings.map(String::from));
        grid
    }

    /// Adds a line, which has a cell for each column.
    pub(crate) fn push(&mut self, cells: impl Iterator<Item = String>) {
        for (cell, widest) in cells.zip(&mut self.widest) {
            *widest = cell.width().max(*widest);
            self.lengths.push(cell.len() as u32);
            self.text.push_str(&cell);
        }
    }

    /// Writes the lines, in a terminal of this `width` if there is one, and says how many of `all` rows were left out.
    pub(crate) fn write(&self, out: &mut dyn Write, all: usize, width: Option<usize>) -> io::Result<()> {
        let widths = self.widths(width);
        let lines = self.lengths.chunks(widths.len());
        let hidden = all + 1 - lines.len();
        let mut rest = self.text.as_str();
        for line in lines {
            for (column, (&length, &room)) in line.iter().zip(&widths).enumerate() {
                let cell;
                (cell, rest) = rest.split_at(length as usize);
                let Some(key) = column.checked_sub(self.figures) else {
                    write!(out, "  {cell:>room$}")?;
                    continue;
                };
                let cell = fit(cell, self.keys[key], width.and(Some(room)));
                let padding = if column + 1 < line.len() { room.saturating_sub(cell.width()) } else { 0 };
                write!(out, "  {cell}{:padding$}", "")?;
            }
            writeln!(out)?;
        }
        match hidden {
            0 => writeln!(out),
            more => writeln!(out, "  … and {}\n", counted(more as u64, "more row")),
        }
    }

    /// Takes room from the widest keys until all fit. Functions get the most.
    fn widths(&self, width: Option<usize>) -> Vec<usize> {
        let mut widths: Vec<_> = self.widest.iter().map(|&widest| widest.min(width.unwrap_or(WIDEST))).collect();
        let whole: usize = widths.iter().map(|width| GAP + width).sum();
        for _ in width.unwrap_or(whole)..whole {
            let keys = widths[self.figures..].iter_mut().zip(self.keys).filter(|(room, key)| **room > narrowest(**key));
            if let Some((room, _)) = keys.max_by_key(|(room, key)| **room * if key.is_function() { 1 } else { 3 }) {
                *room -= 1;
            }
        }
        widths
    }
}

/// With less room a value could not be recognized, so its line rather overflows.
fn narrowest(key: Key) -> usize {
    if key.is_function() { 16 } else { 10 }
}

/// The value of a key in as many columns as there is room for.
pub(crate) fn fit(text: &str, key: Key, room: Option<usize>) -> Cow<'_, str> {
    match room.map(|room| room.max(narrowest(key))) {
        None => text.into(),
        Some(room) if key.is_function() => shorten(text, room),
        Some(room) => cut_middle(text, room),
    }
}
