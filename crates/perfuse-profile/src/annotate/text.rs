//! An annotation as text: source and instructions side by side, or one below the other where that does not fit.

use super::model::sum;
use super::{Annotation, Cost, Instruction, Line};
use crate::shorten;
use crate::text::{file_name, printable};
use perfuse_records::text::{counted, grouped};
use std::io::{self, Write};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The fewest columns that take two panes.
const SIDE_BY_SIDE: usize = 140;
const DIVIDER: &str = " │ ";
/// A pane with no more rows than this is shown whole.
const SHORT_PANE: usize = 60;
/// In a longer one, the rows that have this percentage are shown, and in any case the hottest few, with their neighbours.
const HOT_PERCENT: f64 = 0.5;
const HOTTEST_ROWS: usize = 10;
const NEIGHBOURS: usize = 3;
/// Less room than this is not worth a name.
const SHORTEST_NAME: usize = 16;

/// One line or instruction.
struct Row {
    cost: Cost,
    text: String,
    /// Names that follow the text, as far as there is room.
    inlined: Option<String>,
    call: Option<Call>,
    /// A row without shares that comes before it.
    heading: Option<String>,
}

/// What matters of a call that does not fit.
struct Call {
    /// The row up to the mnemonic.
    head: String,
    callee: String,
}

struct Pane {
    header: String,
    /// What a row is.
    noun: &'static str,
    rows: Vec<Row>,
}

impl Annotation {
    /// Writes it in at most `width` columns. Unless it is to be `whole`, the cold parts of a long function are summed up.
    #[doc(hidden)]
    pub fn write_text(&self, mut out: impl Write, width: usize, whole: bool) -> io::Result<()> {
        self.write_heading(&mut out, width)?;
        let draw = |pane: &Pane, width| pane.draw(self.cost, width, whole);
        let (source, code) = (self.source_pane(), self.instruction_pane());
        if width < SIDE_BY_SIDE || source.rows.is_empty() || code.rows.is_empty() {
            for pane in [source, code].iter().filter(|pane| !pane.rows.is_empty()) {
                writeln!(out, "\n{}", draw(pane, width).join("\n"))?;
            }
            return Ok(());
        }
        let left = draw(&source, (width - DIVIDER.width()) / 2);
        let left_width = left.iter().map(|row| row.width()).max().unwrap_or(0);
        let right = draw(&code, width - DIVIDER.width() - left_width);
        writeln!(out)?;
        for index in 0..left.len().max(right.len()) {
            let [left, right] = [&left, &right].map(|rows| rows.get(index).map_or("", String::as_str));
            let row = format!("{left}{}{DIVIDER}{right}", " ".repeat(left_width - left.width()));
            writeln!(out, "{}", row.trim_end())?;
        }
        Ok(())
    }

    fn write_heading(&self, out: &mut impl Write, width: usize) -> io::Result<()> {
        let copies = if self.is_inlined { ", inlined" } else { "" };
        let place = format!(" ({}{copies})", printable(&self.dso));
        let name =
            shorten(&printable(&self.symbol), width.saturating_sub(place.width()).max(SHORTEST_NAME)).into_owned();
        writeln!(out, "{name}{place}")?;
        write!(out, "{}, {:.2}% of the profile", counted(self.cost.samples, "sample"), self.percent)?;
        if has_callees(self.cost) {
            write!(out, "; {} with its callees", grouped(self.cost.total_samples))?;
        }
        writeln!(out)
    }

    fn source_pane(&self) -> Pane {
        let texts: Vec<_> = self.lines.iter().map(|line| visible(line.text.as_deref().unwrap_or(""))).collect();
        let written = texts.iter().filter(|text| !text.is_empty());
        let margin = written.map(|text| text.bytes().take_while(|&byte| byte == b' ').count()).min().unwrap_or(0);
        let digits = digits(self.lines.iter().map(|line| line.line));
        let mut rows = Vec::new();
        let mut previous: Option<&Line> = None;
        for (line, text) in self.lines.iter().zip(&texts) {
            let heading = previous.filter(|previous| previous.file != line.file).map(|_| printable(&line.file).into());
            let text = format!("{:digits$}  {}", line.line, text.get(margin..).unwrap_or(""));
            let inlined = line.inlined.first().map(|name| printable(name).into());
            rows.push(Row { cost: line.cost, text, inlined, call: None, heading });
            previous = Some(line);
        }
        let without_line = self.cost.without(sum(self.lines.iter().map(|line| line.cost)));
        if !rows.is_empty() && without_line.total_samples > 0 {
            let text = format!("{:digits$}  (code without a line)", "");
            rows.push(Row { cost: without_line, text, inlined: None, call: None, heading: None });
        }
        let file = self.lines.first().map_or("", |line| file_name(&line.file));
        Pane { header: format!("{:>digits$}  {}", "Line", printable(file)), noun: "line", rows }
    }

    fn instruction_pane(&self) -> Pane {
        let address_of = |instruction: &Instruction| match instruction.text {
            Some(_) => format!("{:x}", instruction.address),
            None => format!("+{:#x}", instruction.address),
        };
        let places = self.instructions.last().map_or(0, |last| address_of(last).len()).max("Address".len());
        let digits = digits(self.instructions.iter().filter_map(|instruction| instruction.line));
        let line_column = |line: &str| if self.lines.is_empty() { String::new() } else { format!("{line:>digits$}  ") };
        let row = |instruction: &Instruction| {
            let line = line_column(&instruction.line.map(|line| line.to_string()).unwrap_or_default());
            let landing = if instruction.is_target { '→' } else { ' ' };
            let jump = instruction.target.map_or(' ', |target| if target > instruction.address { '↓' } else { '↑' });
            let text = printable(instruction.text.as_deref().unwrap_or(""));
            let margin = format!("{line}{:>places$} {landing}{jump} ", address_of(instruction));
            let head = || format!("{margin}{}", text.split(' ').next().unwrap_or_default());
            Row {
                cost: instruction.cost,
                text: format!("{margin}{text}"),
                call: instruction.callee.as_ref().map(|callee| Call { head: head(), callee: printable(callee).into() }),
                inlined: instruction.inlined.last().map(|call| printable(&call.symbol).into()),
                heading: None,
            }
        };
        let header = format!("{}{:>places$}    Instruction", line_column("Line"), "Address");
        Pane { header, noun: "instruction", rows: self.instructions.iter().map(row).collect() }
    }
}

impl Pane {
    fn draw(&self, function: Cost, width: usize, whole: bool) -> Vec<String> {
        let shares = |own: String, total: String| {
            if has_callees(function) { format!("{own:>7} {total:>7}  ") } else { format!("{own:>7}  ") }
        };
        let columns = |own, total, text: &str| cut((shares(own, total) + text).trim_end(), width);
        let with_shares = |cost: Cost, text: &str| {
            let share = |samples, percent: f64| if samples == 0 { String::new() } else { format!("{percent:.2}%") };
            let own = share(cost.samples, cost.percent_of(function));
            columns(own, share(cost.total_samples, cost.total_percent_of(function)), text)
        };
        let room = width.saturating_sub(shares(String::new(), String::new()).len());
        let is_shown = if whole { vec![true; self.rows.len()] } else { self.near_hot_rows(function) };
        let rows: Vec<_> = self.rows.iter().zip(is_shown).collect();
        let mut drawn = vec![columns("Self".into(), "Total".into(), &self.header)];
        for run in rows.chunk_by(|(_, first), (next, second)| first == second && next.heading.is_none()) {
            let (first, is_shown) = run[0];
            drawn.extend(first.heading.iter().map(|heading| with_shares(Cost::default(), heading)));
            if is_shown || run.len() == 1 {
                drawn.extend(run.iter().map(|(row, _)| with_shares(row.cost, &row.fitted(room))));
            } else {
                let cold = format!("   … {}", counted(run.len() as u64, self.noun));
                drawn.push(with_shares(sum(run.iter().map(|(row, _)| row.cost)), &cold));
            }
        }
        drawn
    }

    /// For each row, whether it is worth showing.
    fn near_hot_rows(&self, function: Cost) -> Vec<bool> {
        let heat = |row: &Row| row.cost.percent_of(function).max(row.cost.total_percent_of(function));
        let mut heats: Vec<_> = self.rows.iter().map(heat).filter(|&heat| heat > 0.0).collect();
        heats.sort_by(|a, b| b.total_cmp(a));
        let least = heats.iter().take(HOTTEST_ROWS).copied().fold(HOT_PERCENT, f64::min);
        let mut is_shown = vec![self.rows.len() <= SHORT_PANE; self.rows.len()];
        for (index, _) in self.rows.iter().enumerate().filter(|(_, row)| heat(row) >= least) {
            is_shown[index.saturating_sub(NEIGHBOURS)..self.rows.len().min(index + NEIGHBOURS + 1)].fill(true);
        }
        is_shown
    }
}

impl Row {
    /// The text and the mark of an inlined call. What goes first is the inlined name, then a call's operand.
    fn fitted(&self, width: usize) -> String {
        const MARK: &str = "  [inlined ]";
        const SHORT_MARK: &str = " [i]";
        let for_text = width.saturating_sub(if self.inlined.is_some() { SHORT_MARK.len() } else { 0 });
        let text = match &self.call {
            Some(Call { head, callee }) if self.text.width() > for_text => {
                format!("{head} <{}>", shorten(callee, for_text.saturating_sub(head.width() + " <>".len())))
            }
            _ => self.text.clone(),
        };
        let Some(name) = &self.inlined else { return text };
        match width.checked_sub(text.width() + MARK.len()) {
            Some(room) if room >= SHORTEST_NAME.min(name.width()) => {
                format!("{text}  [inlined {}]", shorten(name, room))
            }
            Some(_) => format!("{text}  [inlined]"),
            None => cut(&text, for_text) + SHORT_MARK,
        }
    }
}

fn has_callees(function: Cost) -> bool {
    function.total_samples > function.samples
}

/// The width of a column of line numbers.
fn digits(numbers: impl Iterator<Item = u32>) -> usize {
    numbers.max().unwrap_or(0).to_string().len().max("Line".len())
}

/// Source as a terminal can show it.
fn visible(text: &str) -> String {
    printable(&text.trim_end().replace('\t', "    ")).into_owned()
}

/// As much of the start as fits.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
