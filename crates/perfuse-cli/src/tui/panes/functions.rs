//! The functions, by their own or their total cost.

use super::{Action, NameColumns, Pane, Scene, Tab};
use crate::tui::list::List;
use crate::tui::terminal::Key;
use crate::tui::text::{COLUMNS, percent, put_top, share};
use perfuse_profile::outline::Item;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::text::Line;
use std::cmp::Reverse;
use std::sync::Arc;

const FIGURES: &str = "    Self   Total";

#[derive(Debug, Default)]
pub(super) struct Functions {
    list: List<Arc<str>>,
    by_total: bool,
}

impl Functions {
    pub(super) fn new(by_total: bool) -> Self {
        Self { by_total, ..Self::default() }
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Vec<&'a Item> {
        let is_wanted =
            |item: &&Item| item.code.is_some() && (scene.search.is_empty() || scene.search.finds_function(item));
        let mut rows: Vec<_> = scene.figures.outline.items.iter().filter(is_wanted).collect();
        rows.sort_by_key(|item| Reverse(if self.by_total { [item.total, item.own] } else { [item.own, item.total] }));
        rows
    }
}

fn ids(rows: &[&Item]) -> Vec<Arc<str>> {
    rows.iter().map(|item| item.unique_name.clone()).collect()
}

impl Pane for Functions {
    fn open(&mut self, function: Option<&Arc<str>>, _: &Scene) {
        self.list.choose(function.cloned());
    }

    fn draw(&mut self, scene: &Scene, mut area: Rect, buffer: &mut Buffer) {
        let columns = NameColumns::new(area, FIGURES);
        put_top(Line::styled(columns.heading(FIGURES), COLUMNS), &mut area, buffer);
        let rows = self.rows(scene);
        if rows.is_empty() && !scene.search.is_empty() {
            put_top("The search finds no function and no binary.", &mut area, buffer);
        }
        let whole = scene.figures.outline.total();
        self.list.draw(&ids(&rows), area, buffer, |row| {
            let item = rows[row];
            columns.row(share(percent(item.own, whole)) + &share(percent(item.total, whole)), item)
        });
    }

    fn press(&mut self, key: Key, scene: &Scene) -> Option<Action> {
        match key {
            Key::Enter | Key::Right => return Some(Action::Open(Tab::Calls)),
            Key::Char('t') => self.by_total = !self.by_total,
            _ => self.list.press(key, &ids(&self.rows(scene))),
        }
        None
    }

    fn pointed_at(&self, scene: &Scene) -> Option<Arc<str>> {
        let ids = ids(&self.rows(scene));
        Some(ids[self.list.cursor(&ids)?].clone())
    }

    fn keys(&self, _: &Scene) -> &'static [&'static str] {
        if self.by_total { &["Enter calls", "t by self"] } else { &["Enter calls", "t by total"] }
    }
}
