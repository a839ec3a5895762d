//! A function's source lines, and its instructions.

use super::{Action, NO_SAMPLES, Pane, Scene, Tab};
use crate::doubts;
use crate::tui::list::List;
use crate::tui::terminal::Key;
use crate::tui::text::{BOLD, COLUMNS, DIM, DOUBT, fit, percent, put_top, put_wrapped, share, untabbed, width};
use crate::tui::view::Source;
use perfuse_profile::{Annotation, Cost, Instruction};
use perfuse_records::doubt::{Cure, Kind};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::{Line, Span};
use std::cmp::Reverse;
use std::sync::Arc;

/// How many columns the arrows move the text by.
const SHIFT: usize = 8;
/// In fewer columns than this, a name says nothing.
const SHORTEST_NAME: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Id {
    Line { file: Arc<str>, line: u32 },
    Instruction { address: u64 },
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    function: Option<Arc<str>>,
    /// That of the present figures, once it has been needed.
    annotation: Option<Annotation>,
    lines: List<Id>,
    instructions: List<Id>,
    /// Whether the cursors have been put on the hottest rows.
    is_placed: bool,
    shift: usize,
}

/// The rows of one tab.
struct Rows {
    ids: Vec<Id>,
    costs: Vec<Cost>,
}

impl Rows {
    fn of(annotation: &Annotation, tab: Tab) -> Self {
        let lines = annotation.lines.iter().map(|row| (Id::Line { file: row.file.clone(), line: row.line }, row.cost));
        let instructions =
            annotation.instructions.iter().map(|row| (Id::Instruction { address: row.address }, row.cost));
        let (ids, costs) = if tab == Tab::Source { lines.unzip() } else { instructions.unzip() };
        Self { ids, costs }
    }

    /// The rows that have samples, hottest first.
    fn hottest(&self) -> Vec<usize> {
        let mut rows: Vec<_> = (0..self.ids.len()).filter(|&row| self.costs[row].total_weight > 0).collect();
        rows.sort_by_key(|&row| Reverse(self.costs[row].total_weight));
        rows
    }
}

impl Listing {
    pub(super) fn forget_figures(&mut self) {
        self.annotation = None;
    }

    fn annotate(&mut self, scene: &Scene) {
        if self.annotation.is_some() {
            return;
        }
        self.annotation = self.function.as_ref().and_then(|name| scene.figures.annotate(name));
        let Some(annotation) = &mut self.annotation else { return };
        for doubt in &mut annotation.doubts {
            if doubt.kind == Kind::NO_LINES && scene.source != Source::Recording && !doubt.cures.is_empty() {
                doubt
                    .cures
                    .push(Cure::other("if a package has installed them, save with s and use `perfuse annotate`"));
            }
        }
        doubts::word(&mut annotation.doubts);
        if !self.is_placed {
            self.is_placed = !annotation.lines.is_empty() || !annotation.instructions.is_empty();
            for (list, tab) in [(&mut self.lines, Tab::Source), (&mut self.instructions, Tab::Instructions)] {
                let rows = Rows::of(annotation, tab);
                list.choose(rows.hottest().first().map(|&row| rows.ids[row].clone()));
            }
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The function, and its shares of the whole. Those of the rows are shares of it.
fn title(name: &str, scene: &Scene, area: Rect) -> Line<'static> {
    let outline = &scene.figures.outline;
    let item = outline.find(name).map(|item| &outline.items[item]).filter(|_| !scene.focus.own_code);
    let figures = item.map_or(" ".repeat(16), |item| {
        share(percent(item.own, outline.total())) + &share(percent(item.total, outline.total()))
    });
    let name = fit(name, usize::from(area.width).saturating_sub(figures.len() + 2));
    Line::styled(format!("{figures}  {name}"), BOLD)
}

fn shares(cost: Cost, whole: Cost) -> String {
    share(cost.percent_of(whole)) + &share(cost.total_percent_of(whole))
}

/// A row's figures, its text from column `shift` on, and at the right the function inlined there, if there is room.
fn row(figures: String, text: &str, inlined: Option<&str>, shift: usize, area: Rect) -> Line<'static> {
    let mut text: String = untabbed(text).chars().skip(shift).collect();
    let room = usize::from(area.width).saturating_sub(width(&figures));
    if width(&text) > room {
        text = text.chars().take(room.saturating_sub(1)).chain(['…']).collect();
    }
    let left = room.saturating_sub(width(&text));
    let name_room = left.checked_sub("  []".len()).filter(|&room| room >= SHORTEST_NAME);
    let remark =
        inlined.zip(name_room).map_or(String::new(), |(name, room)| format!("[{}]", fit(name, room).trim_end()));
    let gap = " ".repeat(left.saturating_sub(width(&remark)));
    Line::from_iter([Span::raw(figures + &text + &gap), Span::styled(remark, DIM)])
}

fn source_row(annotation: &Annotation, number: usize, shift: usize, area: Rect) -> Line<'static> {
    let line = &annotation.lines[number];
    let text = match &line.text {
        Some(text) if line.file == annotation.lines[0].file => text.clone(),
        Some(text) => format!("{}: {}", file_name(&line.file), text.trim_start()),
        None => file_name(&line.file).into(),
    };
    let figures = format!("{} {:5}  ", shares(line.cost, annotation.cost), line.line);
    row(figures, &text, line.inlined.first().map(|name| &**name), shift, area)
}

fn instruction_row(annotation: &Annotation, number: usize, shift: usize, area: Rect) -> Line<'static> {
    let instruction = &annotation.instructions[number];
    let shares = shares(instruction.cost, annotation.cost);
    let line = instruction.line.map_or(String::new(), |line| line.to_string());
    let mark = if instruction.is_target { '→' } else { ' ' };
    let figures = format!("{shares} {line:>5} {:8x} {mark}", instruction.address);
    let inlined = instruction.inlined.last().map(|call| &*call.symbol);
    row(figures, instruction.text.as_deref().unwrap_or(""), inlined, shift, area)
}

/// The hottest instruction of a line, or else its first.
fn instruction_of<'a>(annotation: &'a Annotation, line: &perfuse_profile::Line) -> Option<&'a Instruction> {
    let is_of_line = |row: &&Instruction| row.file.as_ref() == Some(&line.file) && row.line == Some(line.line);
    annotation.instructions.iter().filter(is_of_line).min_by_key(|row| Reverse(row.cost.total_weight))
}

impl Pane for Listing {
    fn open(&mut self, function: Option<&Arc<str>>, _: &Scene) {
        if self.function.as_ref() != function {
            *self = Self { function: function.cloned(), ..Self::default() };
        }
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        self.annotate(scene);
        let Some(name) = &self.function else { return };
        put_top(title(name, scene, area), &mut area, buffer);
        let Some(annotation) = &self.annotation else { return put_top(NO_SAMPLES, &mut area, buffer) };
        for doubt in &annotation.doubts {
            put_wrapped(&format!("note: {doubt}"), DOUBT, 3, &mut area, buffer);
        }
        let ids = Rows::of(annotation, scene.tab).ids;
        let is_source = scene.tab == Tab::Source;
        if ids.is_empty() {
            let lack =
                if is_source { "has no source lines; 6 shows instructions" } else { "has no instructions to show" };
            return put_top(lack, &mut area, buffer);
        }
        let place = if is_source { &*annotation.lines[0].file } else { &annotation.dso };
        let figures = format!("    Self   Total  Line  {}", if is_source { "" } else { "Address  " });
        let heading = fit(place, usize::from(area.width).saturating_sub(figures.len()));
        put_top(Line::styled(figures + &heading, COLUMNS), &mut area, buffer);
        if is_source {
            self.lines.draw(&ids, area, buffer, |number| source_row(annotation, number, self.shift, area));
        } else {
            self.instructions.draw(&ids, area, buffer, |number| instruction_row(annotation, number, self.shift, area));
        }
    }

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action> {
        self.annotate(scene);
        let annotation = self.annotation.as_ref()?;
        let rows = Rows::of(annotation, scene.tab);
        let is_source = scene.tab == Tab::Source;
        let list = if is_source { &mut self.lines } else { &mut self.instructions };
        let cursor = list.cursor(&rows.ids)?;
        match key {
            Key::Left => self.shift = self.shift.saturating_sub(SHIFT),
            Key::Right => self.shift += SHIFT,
            Key::Char(letter @ ('n' | 'N')) => {
                let hottest = rows.hottest();
                let step = if letter == 'n' { 1 } else { hottest.len().saturating_sub(1) };
                let next =
                    hottest.iter().position(|&row| row == cursor).map_or(0, |rank| (rank + step) % hottest.len());
                list.choose(Some(rows.ids[*hottest.get(next)?].clone()));
            }
            Key::Enter if is_source => {
                let address = instruction_of(annotation, &annotation.lines[cursor])?.address;
                self.instructions.choose(Some(Id::Instruction { address }));
                return Some(Action::Open(Tab::Instructions));
            }
            Key::Enter => list.choose(Some(Id::Instruction { address: annotation.instructions[cursor].target? })),
            _ => list.press(key, &rows.ids),
        }
        None
    }

    fn keys(&self, scene: &Scene) -> &'static [&'static str] {
        if scene.tab == Tab::Source {
            &["n next hottest", "Enter instructions"]
        } else {
            &["n next hottest", "Enter jump"]
        }
    }
}
