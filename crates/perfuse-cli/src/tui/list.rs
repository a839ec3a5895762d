//! Rows with a cursor, which stays on its row when new figures change their order.

use super::terminal::Key;
use super::text::{CURSOR, put_top};
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::Line;

/// Where a key takes a cursor or a page, between 0 and `last`. `None` if it is no such key.
pub(super) fn moved(position: usize, key: Key, page: usize, last: usize) -> Option<usize> {
    let position = match key {
        Key::Up => position.saturating_sub(1),
        Key::Down => position + 1,
        Key::PageUp => position.saturating_sub(page),
        Key::PageDown => position + page,
        Key::Home => 0,
        Key::End => last,
        _ => return None,
    };
    Some(position.min(last))
}

/// The rows are not kept here. Each call is given their identities, in order.
#[derive(Debug)]
pub(super) struct List<Id> {
    /// Without one, or if it is gone, the cursor is on the first row.
    chosen: Option<Id>,
    /// The first row that is shown; `None` to have the cursor in the middle.
    top: Option<usize>,
    height: usize,
}

impl<Id> Default for List<Id> {
    fn default() -> Self {
        Self { chosen: None, top: None, height: 1 }
    }
}

impl<Id: Clone + PartialEq> List<Id> {
    pub(super) fn choose(&mut self, id: Option<Id>) {
        self.chosen = id;
        self.top = None;
    }

    /// The row of the cursor, if there is any row.
    pub(super) fn cursor(&self, ids: &[Id]) -> Option<usize> {
        let chosen = ids.iter().position(|id| Some(id) == self.chosen.as_ref());
        chosen.or((!ids.is_empty()).then_some(0))
    }

    pub(super) fn press(&mut self, key: Key, ids: &[Id]) {
        if let Some(row) = self.cursor(ids).and_then(|row| moved(row, key, self.height, ids.len() - 1)) {
            self.chosen = (key != Key::Home).then(|| ids[row].clone());
        }
    }

    /// Asks `line` only for the rows that are seen.
    pub(super) fn draw(
        &mut self,
        ids: &[Id],
        mut area: Rect,
        buffer: &mut Buffer,
        line: impl Fn(usize) -> Line<'static>,
    ) {
        let Some(cursor) = self.cursor(ids) else { return };
        self.height = usize::from(area.height).max(1);
        let top = self.top.unwrap_or(cursor.saturating_sub(self.height / 2));
        let top =
            top.min(ids.len().saturating_sub(self.height)).clamp((cursor + 1).saturating_sub(self.height), cursor);
        self.top = Some(top);
        for row in (top..ids.len()).take(self.height) {
            let line = if row == cursor { line(row).patch_style(CURSOR) } else { line(row) };
            put_top(line, &mut area, buffer);
        }
    }
}
