//! The flame graph, with its root at the top.

use super::{Action, Pane, Scene};
use crate::tui::terminal::Key;
use crate::tui::text::{BOLD, CURSOR, DIM, FOUND, colour, fit, percent, put_bottom};
use perfuse_profile::CodeKind;
use perfuse_profile::outline::Outline;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Style;
use ratatui_core::text::{Line, Span};
use std::ops::Range;
use std::sync::Arc;

/// How many rows are kept in sight above and below the cursor.
const MARGIN: usize = 3;
/// How many rows PgUp and PgDn move it by.
const PAGE: usize = 10;
/// What stands for frames that are narrower than a cell.
const NARROW: &str = "░";

/// A call, by the unique names on the way from the root.
#[derive(Clone, Debug, Default)]
struct Path(Vec<Arc<str>>);

impl Path {
    fn to(call: usize, outline: &Outline) -> Self {
        let name = |call: usize| outline.items[outline.calls[call].item].unique_name.clone();
        let mut names: Vec<_> = ancestry(call, outline).map(name).collect();
        names.pop();
        names.reverse();
        Self(names)
    }

    /// The last call on the way that the outline has.
    fn follow(&self, outline: &Outline) -> usize {
        let mut call = 0;
        for name in &self.0 {
            match outline.children(call).find(|&child| outline.items[outline.calls[child].item].unique_name == *name) {
                Some(child) => call = child,
                None => break,
            }
        }
        call
    }
}

/// A call and those above it, up to the root.
fn ancestry(call: usize, outline: &Outline) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(call), |&call| outline.calls[call].parent)
}

#[derive(Clone, Debug)]
struct Frame {
    call: usize,
    depth: usize,
    /// Empty for one that is too narrow.
    cells: Range<u16>,
}

/// The frames from `root` down, row by row and from left to right. Nothing is below one that is too narrow.
fn lay_out(outline: &Outline, root: usize, width: u16) -> Vec<Frame> {
    let cells_in = |weight: u64| weight as f64 * f64::from(width) / outline.calls[root].total.max(1) as f64;
    let mut frames = vec![Frame { call: root, depth: 0, cells: 0..width }];
    // For each frame, the weight to the left of it.
    let mut offsets = vec![0u64];
    let mut next = 0;
    while let Some(parent) = frames.get(next).cloned() {
        let mut offset = offsets[next];
        for call in outline.children(parent.call).filter(|_| !parent.cells.is_empty()) {
            let total = outline.calls[call].total;
            let start = cells_in(offset).round() as u16;
            let end = if cells_in(total) < 1.0 { start } else { cells_in(offset.saturating_add(total)).round() as u16 };
            frames.push(Frame { call, depth: parent.depth + 1, cells: start..end });
            offsets.push(offset);
            offset = offset.saturating_add(total);
        }
        next += 1;
    }
    frames
}

#[derive(Debug)]
pub(super) struct Flame {
    /// The roots that have been zoomed to, and last the present one.
    zooms: Vec<Path>,
    cursor: Path,
    has_moved: bool,
    /// The first depth that is shown.
    top: usize,
    width: u16,
}

impl Default for Flame {
    fn default() -> Self {
        Self { zooms: Vec::new(), cursor: Path::default(), has_moved: false, top: 0, width: 80 }
    }
}

impl Flame {
    fn frames(&self, outline: &Outline) -> Vec<Frame> {
        lay_out(outline, self.zooms.last().map_or(0, |root| root.follow(outline)), self.width)
    }

    /// The frame of the cursor's call or, if that is not drawn, the nearest above it.
    fn cursor<'a>(&self, frames: &'a [Frame], outline: &Outline) -> &'a Frame {
        let wanted = self.cursor.follow(outline);
        let holds_cursor = |frame: &&Frame| (frame.call..outline.calls[frame.call].end).contains(&wanted);
        frames.iter().filter(|frame| !frame.cells.is_empty()).rfind(holds_cursor).unwrap_or(&frames[0])
    }
}

/// What is written in a frame. In a narrow one, the start of the name's last part says more than both its ends.
fn label(name: &str, cells: usize) -> String {
    match cells {
        0 => NARROW.into(),
        1..4 => format!("{:cells$}", "▏"),
        4..12 => {
            let short = fit(name, 60);
            format!("▏{:cells$}", short.rsplit("::").find(|part| !part.starts_with('<')).unwrap_or(&short))
        }
        _ => format!("▏{}", fit(name, cells - 1)),
    }
}

/// The colours, and what the search has found.
fn legend(scene: &Scene, found: &[bool]) -> Line<'static> {
    let kinds = [CodeKind::Own, CodeKind::Library, CodeKind::Runtime, CodeKind::Kernel];
    let mut line: Line = kinds.map(|kind| Span::styled(format!(" {kind} "), colour(Some(kind)))).into_iter().collect();
    line.push_span(Span::styled(format!(" {NARROW} too narrow "), DIM));
    if !scene.search.is_empty() {
        let outline = &scene.figures.outline;
        let share = percent(outline.weight_through(found), outline.total());
        line.push_span(Span::styled(format!(" found: {share:.2}% "), FOUND));
    }
    line
}

impl Pane for Flame {
    fn open(&mut self, function: Option<&Arc<str>>, scene: &Scene) {
        let outline = &scene.figures.outline;
        let item = function.and_then(|name| outline.find(name));
        let calls = (0..outline.calls.len()).filter(|&call| Some(outline.calls[call].item) == item);
        let cursor_is_on_it = Some(outline.calls[self.cursor.follow(outline)].item) == item;
        if let Some(heaviest) = calls.rev().max_by_key(|&call| outline.calls[call].total).filter(|_| !cursor_is_on_it) {
            self.cursor = Path::to(heaviest, outline);
        }
        self.has_moved = false;
        // As much as possible of what is below the cursor is shown.
        self.top = usize::MAX;
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        let outline = &scene.figures.outline;
        self.width = area.width;
        let frames = self.frames(outline);
        let cursor = self.cursor(&frames, outline);
        let found: Vec<_> = outline.items.iter().map(|item| scene.search.finds_function(item)).collect();

        put_bottom(legend(scene, &found), &mut area, buffer);
        let call = outline.calls[cursor.call];
        let share = format!("{:.2}%  ", percent(call.total, outline.total()));
        let name = fit(&outline.items[call.item].unique_name, usize::from(area.width).saturating_sub(share.len()));
        put_bottom(Line::styled(share + &name, BOLD), &mut area, buffer);

        let height = usize::from(area.height);
        let margin = MARGIN.min(height.saturating_sub(1) / 2);
        let rows = frames.last().map_or(0, |frame| frame.depth) + 1;
        self.top = self.top.max((cursor.depth + margin + 1).saturating_sub(height));
        self.top = self.top.min(cursor.depth.saturating_sub(margin)).min(rows.saturating_sub(height));

        let seen = frames.iter().filter(|frame| (self.top..self.top + height).contains(&frame.depth));
        let (narrow, wide): (Vec<_>, Vec<_>) = seen.partition(|frame| frame.cells.is_empty());
        for frame in narrow.into_iter().chain(wide) {
            let x = area.x + frame.cells.start.min(area.width - 1);
            let y = area.y + (frame.depth - self.top) as u16;
            let number = outline.calls[frame.call].item;
            let item = &outline.items[number];
            let style = if found[number] { FOUND } else { colour(item.code.as_ref().map(|code| code.kind)) };
            let style = if frame.call == cursor.call { BOLD.patch(CURSOR) } else { style };
            let label = label(&item.name, frame.cells.len());
            buffer.set_stringn(x, y, label, frame.cells.len().max(1), Style::reset().patch(style));
        }
    }

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action> {
        let outline = &scene.figures.outline;
        let frames = self.frames(outline);
        let cursor = self.cursor(&frames, outline);
        let mut drawn = frames.iter().filter(|frame| !frame.cells.is_empty());
        let is_beside = |frame: &&Frame| frame.depth == cursor.depth;
        let heaviest_child = |call| {
            let children = frames.iter().filter(|frame| outline.calls[frame.call].parent == Some(call));
            children
                .filter(|frame| !frame.cells.is_empty())
                .map(|frame| frame.call)
                .max_by_key(|&call| outline.calls[call].total)
        };
        let heaviest_way = std::iter::successors(heaviest_child(cursor.call), |&call| heaviest_child(call));
        let call = match key {
            Key::Left => drawn.rfind(|frame| is_beside(frame) && frame.call < cursor.call)?.call,
            Key::Right => drawn.find(|frame| is_beside(frame) && frame.call > cursor.call)?.call,
            Key::Up => ancestry(cursor.call, outline).nth(cursor.depth.min(1))?,
            Key::PageUp => ancestry(cursor.call, outline).nth(cursor.depth.min(PAGE))?,
            Key::Home => frames[0].call,
            Key::Down => heaviest_child(cursor.call)?,
            Key::PageDown => heaviest_way.take(PAGE).last()?,
            Key::End => heaviest_way.last()?,
            Key::Enter if cursor.depth > 0 => {
                self.zooms.push(Path::to(cursor.call, outline));
                cursor.call
            }
            _ => return None,
        };
        self.cursor = Path::to(call, outline);
        self.has_moved = true;
        None
    }

    fn go_back(&mut self) -> bool {
        self.zooms.pop().is_some()
    }

    fn pointed_at(&self, scene: &Scene) -> Option<Arc<str>> {
        let outline = &scene.figures.outline;
        let item = &outline.items[outline.calls[self.cursor(&self.frames(outline), outline).call].item];
        (self.has_moved && item.code.is_some()).then(|| item.unique_name.clone())
    }

    fn keys(&self, _: &Scene) -> &'static [&'static str] {
        &["Enter zoom", "Esc back", "a source"]
    }
}
